// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Setting up, posting to and polling one end of an RC connection. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rc/side.h"

static int by_name(const void *a, const void *b)
{
	return strverscmp(ibv_get_device_name(*(struct ibv_device **)a),
			  ibv_get_device_name(*(struct ibv_device **)b));
}

/* A negative @index counts from the last card. With too few, they repeat. */
struct ibv_context *side_open_card(int index)
{
	int count = 0;
	struct ibv_device **list = ibv_get_device_list(&count);
	struct ibv_context *context;

	RIG_MUST(list && count);
	qsort(list, count, sizeof(*list), by_name);
	context = ibv_open_device(list[(index + count) % count]);
	ibv_free_device_list(list);
	return context;
}

static struct ibv_cq_ex *make_cq(const struct side *side)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = side->attr.cq_depth ?: 2 * side->attr.depth,
		.channel = side->channel,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
	};
	struct ibv_cq_ex *cq = side->attr.extended ?
				       ibv_create_cq_ex(side->context, &attr) :
				       (struct ibv_cq_ex *)ibv_create_cq(
					       side->context, attr.cqe, NULL,
					       side->channel, 0);

	RIG_MUST(cq);
	return cq;
}

static struct ibv_qp *make_qp(const struct side *side)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = ibv_cq_ex_to_cq(side->send_cq),
		.recv_cq = ibv_cq_ex_to_cq(side->recv_cq),
		.srq = side->srq,
		.cap = { side->attr.depth, side->attr.depth, MAX_SGE, MAX_SGE,
			 MAX_INLINE },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = side->attr.sig_all,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD |
			(side->attr.extended ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS :
					       0),
		.pd = side->pd,
		.send_ops_flags = 2 * IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD - 1,
	};
	struct ibv_qp *qp = ibv_create_qp_ex(side->context, &attr);

	RIG_MUST(qp);
	return qp;
}

void side_open(struct side *side, struct side_attr attr)
{
	attr.depth = attr.depth ?: 256;
	*side = (struct side){ .attr = attr,
			       .context = side_open_card(attr.card) };
	RIG_MUST(side->context);
	RIG_MUST(side->pd = ibv_alloc_pd(side->context));
	if (attr.events)
		RIG_MUST(side->channel =
				 ibv_create_comp_channel(side->context));
	if (attr.shared) {
		struct ibv_srq_init_attr init = { .attr = { attr.depth,
							    MAX_SGE } };

		RIG_MUST(side->srq = ibv_create_srq(side->pd, &init));
	}
	side->send_cq = make_cq(side);
	side->recv_cq = attr.one_cq ? side->send_cq : make_cq(side);
	side->qp = make_qp(side);
	side->mr = rig_mr_create(side->pd, attr.size ?: 1 << 20, ALL_ACCESS);
	side->mem = side->mr->addr;
}

void side_close(struct side *side)
{
	RIG_MUST(!side->qp || !ibv_destroy_qp(side->qp));
	RIG_MUST(!side->srq || !ibv_destroy_srq(side->srq));
	RIG_MUST(!ibv_destroy_cq(ibv_cq_ex_to_cq(side->send_cq)));
	RIG_MUST(side->attr.one_cq ||
		 !ibv_destroy_cq(ibv_cq_ex_to_cq(side->recv_cq)));
	RIG_MUST(!side->channel || !ibv_destroy_comp_channel(side->channel));
	rig_mr_destroy(side->mr);
	RIG_MUST(!ibv_dealloc_pd(side->pd));
	RIG_MUST(!ibv_close_device(side->context));
}

struct side side_sibling(const struct side *side)
{
	struct side sibling = *side;

	sibling.qp = make_qp(side);
	return sibling;
}

struct side_address side_address(const struct side *side)
{
	struct side_address address = { .qp_num = side->qp->qp_num,
					.rkey = side->mr->rkey,
					.mem = (uintptr_t)side->mem };

	RIG_MUST(!ibv_query_gid(side->context, 1, side->attr.gid_index,
				&address.gid));
	return address;
}

int side_init(struct side *side, unsigned int access)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT,
				    .qp_access_flags = access,
				    .port_num = 1 };

	return ibv_modify_qp(side->qp, &attr,
			     IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				     IBV_QP_ACCESS_FLAGS);
}

int side_listen(struct side *side, struct side_address peer)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer.qp_num,
		.ah_attr = { .grh = { .dgid = peer.gid,
				      .sgid_index = side->attr.gid_index,
				      .hop_limit = 1 },
			     .is_global = 1,
			     .port_num = 1 },
		.max_dest_rd_atomic = 16,
		.min_rnr_timer = 12,
	};

	side->peer = peer;
	return ibv_modify_qp(side->qp, &attr,
			     IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
				     IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				     IBV_QP_MAX_DEST_RD_ATOMIC |
				     IBV_QP_MIN_RNR_TIMER);
}

int side_start(struct side *side)
{
	bool impatient = side->attr.impatient;
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS,
				    .max_rd_atomic = 16,
				    .timeout = impatient ? 12 : 20,
				    .retry_cnt = impatient ? 1 : 7,
				    .rnr_retry = impatient ? 0 : 7 };

	return ibv_modify_qp(side->qp, &attr,
			     IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				     IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
				     IBV_QP_MAX_QP_RD_ATOMIC);
}

void side_connect(struct side *side, struct side_address peer)
{
	RIG_MUST(!side_init(side, ALL_REMOTE));
	RIG_MUST(!side_listen(side, peer));
	RIG_MUST(!side_start(side));
}

void side_open_pair(struct side *a, struct side *b, struct side_attr attr)
{
	side_open(a, attr);
	attr.card++;
	side_open(b, attr);
	side_connect(a, side_address(b));
	side_connect(b, side_address(a));
}

enum ibv_qp_state side_state(const struct side *side)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	RIG_MUST(!ibv_query_qp(side->qp, &attr, IBV_QP_STATE, &init));
	return attr.qp_state;
}

struct request side_request(const struct side *side, enum ibv_wr_opcode opcode,
			    uint64_t id, size_t here, size_t there,
			    uint32_t length)
{
	struct request request = {
		.wr = { .wr_id = id,
			.num_sge = 1,
			.opcode = opcode,
			.send_flags = IBV_SEND_SIGNALED,
			.imm_data = id },
		.sge = { rig_sge(side->mr, here, length) },
	};

	if (opcode > IBV_WR_RDMA_READ) {
		request.wr.wr.atomic.remote_addr = side->peer.mem + there;
		request.wr.wr.atomic.rkey = side->peer.rkey;
	} else {
		request.wr.wr.rdma.remote_addr = side->peer.mem + there;
		request.wr.wr.rdma.rkey = side->peer.rkey;
	}
	return request;
}

static void add_to_batch(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	uint64_t addr = wr->wr.rdma.remote_addr;
	struct ibv_data_buf pieces[MAX_SGE];
	uint32_t rkey = wr->wr.rdma.rkey;

	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags & ~IBV_SEND_INLINE;
	if (wr->opcode == IBV_WR_SEND)
		ibv_wr_send(qp);
	else if (wr->opcode == IBV_WR_SEND_WITH_IMM)
		ibv_wr_send_imm(qp, wr->imm_data);
	else if (wr->opcode == IBV_WR_RDMA_WRITE)
		ibv_wr_rdma_write(qp, rkey, addr);
	else if (wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		ibv_wr_rdma_write_imm(qp, rkey, addr, wr->imm_data);
	else if (wr->opcode == IBV_WR_RDMA_READ)
		ibv_wr_rdma_read(qp, rkey, addr);
	else if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey, addr,
					wr->wr.atomic.compare_add);
	else
		ibv_wr_atomic_cmp_swp(qp, wr->wr.atomic.rkey, addr,
				      wr->wr.atomic.compare_add,
				      wr->wr.atomic.swap);

	if (!(wr->send_flags & IBV_SEND_INLINE)) {
		if (wr->num_sge != 1)
			return ibv_wr_set_sge_list(qp, wr->num_sge,
						   wr->sg_list);
		return ibv_wr_set_sge(qp, wr->sg_list->lkey, wr->sg_list->addr,
				      wr->sg_list->length);
	}
	for (int i = 0; i < wr->num_sge; i++)
		pieces[i] = (struct ibv_data_buf){
			(void *)(uintptr_t)wr->sg_list[i].addr,
			wr->sg_list[i].length
		};
	if (wr->num_sge == 1)
		ibv_wr_set_inline_data(qp, pieces->addr, pieces->length);
	else
		ibv_wr_set_inline_data_list(qp, wr->num_sge, pieces);
}

int side_post(const struct side *side, struct request *requests, int count)
{
	struct ibv_send_wr *bad;
	struct ibv_qp_ex *qp;

	for (int i = 0; i < count; i++) {
		requests[i].wr.sg_list = requests[i].sge;
		requests[i].wr.next =
			i + 1 < count ? &requests[i + 1].wr : NULL;
	}
	if (!side->attr.extended)
		return ibv_post_send(side->qp, &requests->wr, &bad);
	qp = ibv_qp_to_qp_ex(side->qp);
	ibv_wr_start(qp);
	for (int i = 0; i < count; i++)
		add_to_batch(qp, &requests[i].wr);
	return ibv_wr_complete(qp);
}

void side_do(const struct side *side, enum ibv_wr_opcode opcode, uint64_t id,
	     size_t here, size_t there, uint32_t length)
{
	struct request request =
		side_request(side, opcode, id, here, there, length);

	RIG_MUST(!side_post(side, &request, 1));
}

int side_post_receive(const struct side *side, uint64_t id, struct ibv_sge *sge,
		      int count)
{
	struct ibv_recv_wr wr = { id, NULL, sge, count }, *bad;

	return side->srq ? ibv_post_srq_recv(side->srq, &wr, &bad) :
			   ibv_post_recv(side->qp, &wr, &bad);
}

void side_receive(const struct side *side, uint64_t id, size_t offset,
		  uint32_t length)
{
	struct ibv_sge sge = rig_sge(side->mr, offset, length);

	RIG_MUST(!side_post_receive(side, id, &sge, 1));
}

int side_poll(const struct side *side, struct ibv_cq_ex *cq, struct ibv_wc *wc)
{
	return rig_poll(cq, side->attr.extended, 1, wc);
}

struct ibv_wc side_wait(const struct side *side, struct ibv_cq_ex *cq)
{
	struct ibv_wc wc;

	WAIT_UNTIL(side_poll(side, cq, &wc));
	return wc;
}

static struct ibv_wc expect(struct ibv_wc wc, uint64_t id,
			    enum ibv_wc_status status)
{
	if (wc.wr_id != id || wc.status != status)
		fprintf(stderr, "request %llu: %s; expected %llu: %s\n",
			(unsigned long long)wc.wr_id,
			ibv_wc_status_str(wc.status), (unsigned long long)id,
			ibv_wc_status_str(status));
	RIG_MUST(wc.wr_id == id && wc.status == status);
	return wc;
}

struct ibv_wc side_sent(const struct side *side, uint64_t id,
			enum ibv_wc_status status)
{
	return expect(side_wait(side, side->send_cq), id, status);
}

struct ibv_wc side_received(const struct side *side, uint64_t id,
			    enum ibv_wc_status status)
{
	return expect(side_wait(side, side->recv_cq), id, status);
}

bool is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1,
		    timeout_ms) == 1;
}

void side_expect_event(const struct side *side, enum ibv_event_type type)
{
	struct ibv_async_event event;

	RIG_MUST(is_readable(side->context->async_fd, PATIENCE_MS));
	RIG_MUST(!ibv_get_async_event(side->context, &event));
	RIG_MUST(event.event_type == type);
	if (type == IBV_EVENT_SRQ_LIMIT_REACHED)
		RIG_MUST(event.element.srq == side->srq);
	else if (type != IBV_EVENT_DEVICE_FATAL)
		RIG_MUST(event.element.qp == side->qp);
	ibv_ack_async_event(&event);
}
