// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posting and polling, the same way through either interface. */
#include <endian.h>
#include <errno.h>
#include <sched.h>

#include "lib/rig.h"

enum {
	PATIENCE_MS = 20000
};

struct rig_wr rig_wr(const struct rig_ep *ep, enum ibv_wr_opcode opcode,
		     uint64_t id, size_t offset, uint32_t length)
{
	return (struct rig_wr){
		.id = id,
		.opcode = opcode,
		.flags = IBV_SEND_SIGNALED,
		.num_sge = 1,
		.sge = { rig_sge(ep->mr, offset, length) },
		.ah = ep->ah,
		.qp_num = ep->peer.qp_num,
		.qkey = RIG_QKEY,
		.rkey = ep->peer.rkey,
		.remote_addr = ep->peer.mem + offset,
	};
}

static void add_payload(struct ibv_qp_ex *qp, const struct rig_wr *wr)
{
	const struct ibv_sge *sge = wr->sge;
	struct ibv_data_buf bufs[RIG_MAX_SGE];

	if (!(wr->flags & IBV_SEND_INLINE)) {
		if (wr->num_sge == 1)
			ibv_wr_set_sge(qp, sge->lkey, sge->addr, sge->length);
		else
			ibv_wr_set_sge_list(qp, wr->num_sge, sge);
		return;
	}
	for (int i = 0; i < wr->num_sge; i++)
		bufs[i] = (struct ibv_data_buf){ (void *)(uintptr_t)sge[i].addr,
						 sge[i].length };
	if (wr->num_sge == 1)
		ibv_wr_set_inline_data(qp, bufs->addr, bufs->length);
	else
		ibv_wr_set_inline_data_list(qp, wr->num_sge, bufs);
}

void rig_wr_add(struct ibv_qp_ex *qp, const struct rig_wr *wr)
{
	qp->wr_id = wr->id;
	qp->wr_flags = wr->flags & ~IBV_SEND_INLINE;
	switch (wr->opcode) {
	case IBV_WR_SEND_WITH_IMM:
		ibv_wr_send_imm(qp, htobe32(wr->imm));
		break;
	case IBV_WR_RDMA_READ:
		ibv_wr_rdma_read(qp, wr->rkey, wr->remote_addr);
		break;
	case IBV_WR_RDMA_WRITE:
		ibv_wr_rdma_write(qp, wr->rkey, wr->remote_addr);
		break;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		ibv_wr_rdma_write_imm(qp, wr->rkey, wr->remote_addr,
				      htobe32(wr->imm));
		break;
	default:
		RIG_MUST(wr->opcode == IBV_WR_SEND);
		ibv_wr_send(qp);
	}
	add_payload(qp, wr);
	ibv_wr_set_ud_addr(qp, wr->ah, wr->qp_num, wr->qkey);
}

int rig_post_list(struct ibv_qp *qp, const struct rig_wr *wrs, int count,
		  int *posted)
{
	struct ibv_send_wr list[RIG_MAX_LIST], *bad = NULL;
	int err;

	RIG_MUST(count > 0 && count <= RIG_MAX_LIST);
	for (int i = 0; i < count; i++)
		list[i] = (struct ibv_send_wr){
			.wr_id = wrs[i].id,
			.next = i + 1 < count ? &list[i + 1] : NULL,
			.sg_list = (struct ibv_sge *)wrs[i].sge,
			.num_sge = wrs[i].num_sge,
			.opcode = wrs[i].opcode,
			.send_flags = wrs[i].flags,
			.imm_data = htobe32(wrs[i].imm),
			.wr.ud = { wrs[i].ah, wrs[i].qp_num, wrs[i].qkey },
		};
	err = ibv_post_send(qp, list, &bad);
	RIG_MUST(!err || bad);
	if (posted)
		*posted = err ? bad - list : count;
	return err;
}

static bool has_rdma(const struct rig_wr *wrs, int count)
{
	for (int i = 0; i < count; i++)
		if (wrs[i].opcode == IBV_WR_RDMA_READ ||
		    wrs[i].opcode == IBV_WR_RDMA_WRITE ||
		    wrs[i].opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
			return true;
	return false;
}

int rig_post(const struct rig_ep *ep, const struct rig_wr *wrs, int count,
	     int *posted)
{
	struct ibv_qp_ex *qp;
	int err;

	if (!ep->attr.extended && !has_rdma(wrs, count))
		return rig_post_list(ep->qp, wrs, count, posted);

	RIG_MUST(qp = ibv_qp_to_qp_ex(ep->qp));
	ibv_wr_start(qp);
	for (int i = 0; i < count; i++)
		rig_wr_add(qp, &wrs[i]);
	err = ibv_wr_complete(qp);
	if (posted)
		*posted = err ? 0 : count;
	return err;
}

int rig_post_recv(const struct rig_ep *ep, uint64_t id, size_t offset,
		  uint32_t length)
{
	struct ibv_sge sge = rig_sge(ep->mr, offset, length);
	struct ibv_recv_wr wr = { .wr_id = id, .sg_list = &sge, .num_sge = 1 };
	struct ibv_recv_wr *bad;

	return ibv_post_recv(ep->qp, &wr, &bad);
}

static void read_completion(struct ibv_cq_ex *cq, struct ibv_wc *wc)
{
	*wc = (struct ibv_wc){
		.wr_id = cq->wr_id,
		.status = cq->status,
		.opcode = ibv_wc_read_opcode(cq),
		.vendor_err = ibv_wc_read_vendor_err(cq),
		.byte_len = ibv_wc_read_byte_len(cq),
		.qp_num = ibv_wc_read_qp_num(cq),
		.wc_flags = ibv_wc_read_wc_flags(cq),
	};
	if (wc->wc_flags & IBV_WC_WITH_IMM)
		wc->imm_data = ibv_wc_read_imm_data(cq);
	if (wc->opcode & IBV_WC_RECV) {
		wc->src_qp = ibv_wc_read_src_qp(cq);
		wc->slid = ibv_wc_read_slid(cq);
		wc->sl = ibv_wc_read_sl(cq);
		wc->dlid_path_bits = ibv_wc_read_dlid_path_bits(cq);
	}
}

int rig_poll(struct ibv_cq_ex *cq, bool extended, int count, struct ibv_wc *wc)
{
	struct ibv_poll_cq_attr attr = { 0 };
	int got = 0, err;

	if (!extended)
		return ibv_poll_cq(ibv_cq_ex_to_cq(cq), count, wc);
	if (!count)
		return 0;

	err = ibv_start_poll(cq, &attr);
	if (err)
		return err == ENOENT ? 0 : -err;
	do
		read_completion(cq, &wc[got++]);
	while (got < count && !ibv_next_poll(cq));
	ibv_end_poll(cq);
	return got;
}

void rig_wait(const struct rig_ep *ep, int count, struct ibv_wc *wc)
{
	uint64_t deadline = rig_now_ms() + PATIENCE_MS;

	while (count) {
		int got = rig_poll(ep->cq, ep->attr.extended, count, wc);

		RIG_MUST(got >= 0);
		if (!got) {
			RIG_MUST(rig_now_ms() < deadline);
			sched_yield();
		}
		count -= got;
		wc += got;
	}
}
