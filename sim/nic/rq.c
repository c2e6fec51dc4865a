// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The receive ring: taking descriptors from it, and completing them. */
#include <string.h>

#include "nic/card.h"

struct receive {
	struct efa_io_buf bufs[MAX_RX_SGE];
	uint32_t room;
	uint16_t req_id;
};

static uint32_t ring_entries(const struct qp *qp)
{
	return qp->attr.rq_ring_size / sizeof(struct efa_io_rx_desc);
}

static uint16_t available(const struct qp *qp)
{
	return (uint16_t)(*qp_doorbell(qp, UAR_RQ_PAGE) - qp->rq_fetched);
}

bool rq_is_empty(struct nic *nic, struct qp *qp)
{
	uint32_t entries = available(qp);

	if (*qp_doorbell(qp, UAR_RQ_PAGE) > UINT16_MAX)
		report_misuse(nic,
			      "QP %u: the receive doorbell exceeds 16 bits",
			      qp->qpn);
	if (entries <= ring_entries(qp))
		return !entries;
	report_misuse(
		nic,
		"QP %u: receive ring overrun: the doorbell covers more than its %u entries",
		qp->qpn, ring_entries(qp));
	return true;
}

/* Takes one request from a ring that is not empty. Returns a breach, or NULL.
 */
static const char *take_receive(struct nic *nic, struct qp *qp,
				struct receive *receive)
{
	const uint32_t known =
		EFA_IO_LKEY_MASK | EFA_IO_RX_FIRST | EFA_IO_RX_LAST;
	const struct efa_io_rx_desc *ring = qp->attr.rq_ring;
	uint32_t limit = min_u64(available(qp), nic->model->max_rq_sge);
	const char *breach = NULL;

	/* Only the last bit delimits: libfabric marks all of them as first. */
	for (uint32_t i = 0; i < limit; i++) {
		struct efa_io_rx_desc desc =
			ring[qp->rq_fetched++ & (ring_entries(qp) - 1)];

		tap(nic, EFASIM_TAP_RECV, qp, &desc, sizeof(desc));
		if (!i)
			receive->req_id = desc.req_id;
		if (!i && !(desc.lkey_ctrl & EFA_IO_RX_FIRST))
			breach = "a receive lacks its first bit";
		if (desc.lkey_ctrl & ~known)
			breach =
				"reserved bits are set in a receive descriptor";
		receive->bufs[i] = (struct efa_io_buf){
			.length = desc.length,
			.key = desc.lkey_ctrl & EFA_IO_LKEY_MASK,
			.addr = desc.addr,
		};
		receive->room += desc.length;
		if (desc.lkey_ctrl & EFA_IO_RX_LAST)
			return breach;
	}
	return "a receive has no last bit within max_rq_sge descriptors";
}

static void complete(struct nic *nic, struct qp *qp, struct efa_io_cqe *cqe,
		     uint32_t length)
{
	cqe->flags |= EFA_IO_RECV_QUEUE << EFA_IO_CQE_QUEUE_SHIFT;
	qp->stats.receives++;
	if (!(cqe->flags & EFA_IO_CQE_UNSOLICITED))
		counter_count(nic, qp, NIC_COUNT_RECV, cqe->status);
	trace_receive(nic, qp, length, cqe->status);
	cq_push(nic, qp, cqe);
}

static struct efa_io_cqe take_flushed(struct nic *nic, struct qp *qp)
{
	struct receive receive = {};

	take_receive(nic, qp, &receive);
	return (struct efa_io_cqe){
		.req_id = receive.req_id,
		.status = EFA_IO_FLUSHED,
		.flags = EFA_IO_RECV_QUEUE << EFA_IO_CQE_QUEUE_SHIFT,
	};
}

void rq_flush(struct nic *nic, struct qp *qp)
{
	while (!rq_is_empty(nic, qp)) {
		struct efa_io_cqe cqe = take_flushed(nic, qp);

		nic_explain(
			nic,
			"QP %u: a receive was flushed: the QP is in the error state",
			qp->qpn);
		complete(nic, qp, &cqe, 0);
	}
}

void rq_flush_at_destroy(struct nic *nic, struct qp *qp)
{
	while (!rq_is_empty(nic, qp)) {
		struct efa_io_cqe cqe = take_flushed(nic, qp);

		cq_flush(nic, qp, &cqe);
	}
}

static uint32_t offset_of(const struct qp *qp)
{
	return qp->attr.srd ? 0 : EFA_IO_UD_OFFSET;
}

static uint8_t place(struct nic *nic, struct qp *qp,
		     const struct receive *receive, const struct packet *packet,
		     payload_t payload, const char **rule)
{
	*rule = "the buffer is too small for the message";
	if (receive->room < offset_of(qp) + packet->length) {
		if (receive->room >= packet->length)
			report_misuse(
				nic,
				"QP %u: a UD receive buffer has no room for its 40 leading bytes",
				qp->qpn);
		return EFA_IO_BAD_LENGTH;
	}
	/* A message of no bytes moves none, yet its receive needs a key. */
	*rule = mr_local_problems[packet->length ?
					  mr_dma(nic, qp, receive->bufs,
						 NIC_ACCESS_LOCAL_WRITE,
						 offset_of(qp), packet->length,
						 payload, DMA_TO_MEMORY) :
					  mr_check(nic, qp, receive->bufs, 0)];
	if (*rule)
		return EFA_IO_INVALID_LKEY;
	count(nic, NIC_STAT_recv_wrs, 1);
	count(nic, NIC_STAT_recv_bytes, packet->length);
	qp->stats.rx_bytes += packet->length;
	return EFA_IO_OK;
}

static struct efa_io_cqe describe(struct nic *nic, const struct qp *qp,
				  const struct packet *packet)
{
	struct efa_io_cqe cqe = {
		.flags = packet->op << EFA_IO_CQE_OP_SHIFT,
		.rx.length = packet->total + offset_of(qp),
		.rx.ah = ah_find(nic, qp->attr.pdn, packet->src_gid),
		.rx.src_qp_num = packet->src_qpn,
	};

	if (packet->flags & PACKET_IMM) {
		cqe.flags |= EFA_IO_CQE_HAS_IMM;
		cqe.imm = packet->imm;
	}
	if (packet->op == EFA_IO_RDMA_WRITE)
		cqe.length_hi = packet->total >> 16;
	else if (cqe.rx.ah == EFA_IO_NO_AH && qp->recv_cq->attr.sgid)
		memcpy(cqe.src_gid, packet->src_gid, sizeof(cqe.src_gid));
	return cqe;
}

enum verdict rq_deliver(struct nic *nic, struct qp *qp,
			const struct packet *packet, payload_t payload)
{
	struct efa_io_cqe cqe = describe(nic, qp, packet);
	struct receive receive = {};
	const char *rule = NULL;
	uint8_t status = EFA_IO_OK;

	if (packet->op == EFA_IO_RDMA_WRITE && qp->attr.unsolicited_write_recv)
		cqe.flags |= EFA_IO_CQE_UNSOLICITED;
	else
		rule = take_receive(nic, qp, &receive);
	if (rule) {
		report_misuse(nic, "QP %u: %s", qp->qpn, rule);
		status = EFA_IO_QP_INTERNAL_ERROR;
	} else if (packet->op == EFA_IO_SEND) {
		status = place(nic, qp, &receive, packet, payload, &rule);
	}
	if (status)
		nic_explain(
			nic,
			"QP %u: a receive from QP %u at %s failed with status %u (%s): %s",
			qp->qpn, packet->src_qpn,
			gid_text(packet->src_gid).text, status,
			status_name(status), rule);
	cqe.req_id = receive.req_id;
	cqe.status = status;
	qp->last_receive = nic->now;
	complete(nic, qp, &cqe, packet->total);
	if (status == EFA_IO_BAD_LENGTH)
		return VERDICT_SHORT_BUFFER;
	return status ? VERDICT_BAD_RECEIVE : VERDICT_OK;
}
