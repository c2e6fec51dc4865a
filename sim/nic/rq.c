// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The receive ring: taking descriptors from it, and completing them. */
#include <string.h>
#include <sys/param.h>

#include "nic/rq.h"

enum {
	MAX_RX_SGE = 16,
	/* A few MiB of full packets, which the last level of cache can hold */
	MAX_WARM_RECEIVES = 512,
};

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

bool rq_is_empty(struct qp *qp)
{
	uint32_t entries = available(qp);

	if (*qp_doorbell(qp, UAR_RQ_PAGE) > UINT16_MAX)
		report_misuse(qp->report,
			      "QP %u: the receive doorbell exceeds 16 bits",
			      qp->qpn);
	if (entries <= ring_entries(qp))
		return !entries;
	report_misuse(
		qp->report,
		"QP %u: receive ring overrun: the doorbell covers more than its %u entries",
		qp->qpn, ring_entries(qp));
	return true;
}

/*
 * Takes one request from a ring that is not empty. Returns a breach, or NULL.
 */
static const char *take_receive(struct qp *qp, struct receive *receive)
{
	const uint32_t known =
		EFA_IO_LKEY_MASK | EFA_IO_RX_FIRST | EFA_IO_RX_LAST;
	const struct efa_io_rx_desc *ring = qp->attr.rq_ring;
	uint32_t limit = MIN(available(qp), qp->report->model->max_rq_sge);
	const char *breach = NULL;

	/* Only the last bit delimits: libfabric marks all of them as first. */
	for (uint32_t i = 0; i < limit; i++) {
		struct efa_io_rx_desc desc =
			ring[qp->rq_fetched++ & (ring_entries(qp) - 1)];

		tap_show(qp->tap, EFASIM_TAP_RECV, qp->qpn, &desc,
			 sizeof(desc));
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

void rq_complete(const struct rq_parts *parts, struct qp *qp,
		 struct efa_io_cqe *cqe, uint32_t length)
{
	qp->stats.receives++;
	if (!(cqe->flags & EFA_IO_CQE_UNSOLICITED))
		counter_count(&qp->counters, NIC_COUNT_RECV, cqe->status);
	trace_receive(parts->trace, qp, length, cqe->status);
	qp_complete(qp, cqe);
}

static struct efa_io_cqe take_flushed(struct qp *qp)
{
	struct receive receive = {};

	take_receive(qp, &receive);
	return (struct efa_io_cqe){
		.req_id = receive.req_id,
		.status = EFA_IO_FLUSHED,
		.flags = EFA_IO_RECV_QUEUE << EFA_IO_CQE_QUEUE_SHIFT,
	};
}

void rq_flush(const struct rq_parts *parts, struct qp *qp)
{
	while (!rq_is_empty(qp)) {
		struct efa_io_cqe cqe = take_flushed(qp);

		report_explain(
			qp->report,
			"QP %u: a receive was flushed: the QP is in the error state",
			qp->qpn);
		rq_complete(parts, qp, &cqe, 0);
	}
}

void rq_flush_at(struct qp *qp, uint64_t due)
{
	while (!rq_is_empty(qp)) {
		struct efa_io_cqe cqe = take_flushed(qp);

		qp_flush(qp, &cqe, due);
	}
}

/*
 * libfabric goes through tens of MiB of receive buffers in turn, so each is
 * cold when its packet comes. Fetching it takes longer than the copy.
 */
bool rq_warm(const struct rq_parts *parts, struct qp *qp)
{
	const struct efa_io_rx_desc *ring = qp->attr.rq_ring;
	uint32_t posted = MIN(available(qp), ring_entries(qp));
	uint32_t ahead = qp->rq_warmed - qp->rq_fetched;
	struct efa_io_rx_desc desc;

	if (ahead > posted)
		ahead = 0;
	if (!qp->long_messages || ahead >= MIN(posted, MAX_WARM_RECEIVES))
		return false;
	qp->long_messages--;
	qp->rq_warmed = qp->rq_fetched + ahead;
	desc = ring[qp->rq_warmed++ & (ring_entries(qp) - 1)];
	mr_prefetch(parts->regions, desc.lkey_ctrl & EFA_IO_LKEY_MASK,
		    desc.addr, MIN(desc.length, qp->report->model->mtu));
	return true;
}

static uint32_t offset_of(const struct qp *qp)
{
	return qp->attr.srd ? 0 : EFA_IO_UD_OFFSET;
}

static uint8_t place(const struct regions *regions, struct qp *qp,
		     const struct receive *receive,
		     const struct delivery *delivery, const char **rule)
{
	uint32_t length = delivery->packet.length;
	struct dma dma = { receive->bufs, NIC_ACCESS_LOCAL_WRITE, offset_of(qp),
			   length, delivery->payload };

	*rule = "the buffer is too small for the message";
	if (receive->room < offset_of(qp) + length) {
		if (receive->room >= length)
			report_misuse(
				qp->report,
				"QP %u: a UD receive buffer has no room for its 40 leading bytes",
				qp->qpn);
		return EFA_IO_BAD_LENGTH;
	}
	/* A message of no bytes moves none, yet its receive needs a key. */
	*rule = mr_local_problems[length ? mr_dma(regions, qp, dma) :
					   mr_check(regions, qp, dma.bufs, 0)];
	if (*rule)
		return EFA_IO_INVALID_LKEY;
	report_count(qp->report, NIC_STAT_recv_wrs, 1);
	report_count(qp->report, NIC_STAT_recv_bytes, length);
	qp->stats.rx_bytes += length;
	if (length > qp->report->model->mtu / 2)
		qp->long_messages =
			MIN(qp->long_messages + 1, MAX_WARM_RECEIVES);
	return EFA_IO_OK;
}

static void describe(const struct addresses *addresses, const struct qp *qp,
		     const struct packet *packet, struct efa_io_cqe *cqe)
{
	*cqe = (struct efa_io_cqe){
		.flags = packet->op << EFA_IO_CQE_OP_SHIFT |
			 EFA_IO_RECV_QUEUE << EFA_IO_CQE_QUEUE_SHIFT,
		.rx.length = packet->total + offset_of(qp),
		.rx.ah = ah_find(addresses, qp->attr.pdn, packet->src_gid),
		.rx.src_qp_num = packet->src_qpn,
	};
	if (packet->flags & PACKET_IMM) {
		cqe->flags |= EFA_IO_CQE_HAS_IMM;
		cqe->imm = packet->imm;
	}
	if (packet->op == EFA_IO_RDMA_WRITE)
		cqe->length_hi = packet->total >> 16;
	else if (cqe->rx.ah == EFA_IO_NO_AH && qp->recv.cq->attr.sgid)
		memcpy(cqe->src_gid, packet->src_gid, sizeof(cqe->src_gid));
}

enum verdict rq_accept(const struct rq_parts *parts, struct qp *qp,
		       const struct delivery *delivery, struct efa_io_cqe *cqe)
{
	const struct packet *packet = &delivery->packet;
	const char *rule = NULL;
	struct receive receive;

	receive.room = receive.req_id = 0;
	describe(parts->addresses, qp, packet, cqe);
	if (packet->op == EFA_IO_RDMA_WRITE && qp->attr.unsolicited_write_recv)
		cqe->flags |= EFA_IO_CQE_UNSOLICITED;
	else
		rule = take_receive(qp, &receive);
	if (rule) {
		report_misuse(qp->report, "QP %u: %s", qp->qpn, rule);
		cqe->status = EFA_IO_QP_INTERNAL_ERROR;
	} else if (packet->op == EFA_IO_SEND) {
		cqe->status =
			place(parts->regions, qp, &receive, delivery, &rule);
	}
	cqe->req_id = receive.req_id;
	qp->has_received = true;
	if (!cqe->status)
		return VERDICT_OK;
	report_explain(
		qp->report,
		"QP %u: a receive from QP %u at %s failed with status %u (%s): %s",
		qp->qpn, packet->src_qpn, gid_text(packet->src_gid).text,
		cqe->status, status_name(cqe->status), rule);
	return cqe->status == EFA_IO_BAD_LENGTH ? VERDICT_SHORT_BUFFER :
						  VERDICT_BAD_RECEIVE;
}
