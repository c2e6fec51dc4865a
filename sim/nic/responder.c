// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The checks on an arriving packet, and its effect.
 *
 * A program may end the moment that it sees a packet land. A card would have
 * answered by then, so the answer is promised before anything shows.
 */
#include "nic/responder.h"

static const enum verdict of_problem[] = {
	[MR_FINE] = VERDICT_OK,
	[MR_BAD_KEY] = VERDICT_BAD_RKEY,
	[MR_BAD_RANGE] = VERDICT_BAD_RANGE,
	[MR_BAD_RIGHTS] = VERDICT_BAD_RIGHTS,
	[MR_UNMAPPED] = VERDICT_UNMAPPED,
};

static bool is_last(const struct packet *packet)
{
	return packet->offset + packet->length == packet->total;
}

static bool notifies(const struct packet *packet)
{
	return packet->op == EFA_IO_RDMA_WRITE && packet->flags & PACKET_IMM;
}

static struct efa_io_buf range_of(const struct packet *packet)
{
	return (struct efa_io_buf){ packet->total, packet->rkey, packet->addr };
}

static unsigned int access_of(const struct packet *packet)
{
	return packet->op == EFA_IO_RDMA_READ ? NIC_ACCESS_REMOTE_READ :
						NIC_ACCESS_REMOTE_WRITE;
}

static bool makes_sense(const struct packet *packet)
{
	if (packet->op == EFA_IO_SEND)
		return !packet->offset && packet->length == packet->total &&
		       packet->length <= PARCEL_MEDIUM;
	return packet->op <= EFA_IO_RDMA_WRITE && packet->flags & PACKET_SRD &&
	       packet->offset <= packet->total &&
	       packet->length <= packet->total - packet->offset;
}

static enum verdict check_target(const struct qp *qp,
				 const struct packet *packet)
{
	if (!qp)
		return VERDICT_NO_QP;
	if (qp->params.state < NIC_QPS_RTR || qp->params.state == NIC_QPS_ERR)
		return VERDICT_NOT_READY;
	if (qp->attr.srd != !!(packet->flags & PACKET_SRD))
		return VERDICT_WRONG_TYPE;
	return qp->params.qkey == packet->qkey ? VERDICT_OK :
						 VERDICT_WRONG_QKEY;
}

static enum verdict check_rdma(const struct rq_parts *parts,
			       const struct qp *qp, const struct packet *packet)
{
	const struct nic_model *model = qp->report->model;
	struct efa_io_buf range = range_of(packet);

	if (!(packet->op == EFA_IO_RDMA_READ ? model->rdma_read :
					       model->rdma_write))
		return VERDICT_NO_FEATURE;
	if (ah_find(parts->addresses, qp->attr.pdn, packet->src_gid) ==
	    EFA_IO_NO_AH)
		return VERDICT_NO_AH;
	if (notifies(packet) && qp->attr.unsolicited_write_recv !=
					!!(packet->flags & PACKET_UNSOLICITED))
		return VERDICT_UNSOLICITED;
	/* The whole range each time, so that a bad request touches nothing. */
	return range.length ? of_problem[mr_check(parts->regions, qp, &range,
						  access_of(packet))] :
			      VERDICT_OK;
}

enum verdict responder_admit(const struct responder *responder,
			     const struct packet *packet, struct qp **qp)
{
	enum verdict verdict;

	*qp = qp_find(responder->qps, packet->dest_qpn);
	verdict = makes_sense(packet) ? check_target(*qp, packet) :
					VERDICT_NO_SENSE;
	if (verdict || packet->op == EFA_IO_SEND)
		return verdict;
	return check_rdma(&responder->parts, *qp, packet);
}

bool responder_needs_receive(const struct qp *qp, const struct packet *packet)
{
	return packet->op == EFA_IO_SEND ||
	       (notifies(packet) && is_last(packet) &&
		!qp->attr.unsolicited_write_recv);
}

static enum verdict deliver(const struct responder *responder, struct qp *qp,
			    const struct delivery *delivery,
			    struct answer answer)
{
	struct efa_io_cqe cqe;

	answer.verdict = rq_accept(&responder->parts, qp, delivery, &cqe);
	delivery_promise(responder->port, delivery, answer);
	rq_complete(&responder->parts, qp, &cqe, delivery->packet.total);
	return answer.verdict;
}

static void account(struct qp *qp, const struct packet *packet)
{
	bool read = packet->op == EFA_IO_RDMA_READ;
	struct report *report = qp->report;

	if (read) {
		report_count(report, NIC_STAT_rdma_read_resp_bytes,
			     packet->length);
		report_count(report, NIC_STAT_tx_bytes, packet->length);
		report_packets(report, NIC_STAT_tx_pkts, packet->length);
		qp->stats.tx_bytes += packet->length;
	} else {
		report_count(report, NIC_STAT_rdma_write_recv_bytes,
			     packet->length);
		qp->stats.rx_bytes += packet->length;
	}
	if (is_last(packet))
		counter_count(&qp->counters,
			      read ? NIC_COUNT_REMOTE_READ :
				     NIC_COUNT_REMOTE_WRITE,
			      false);
}

enum verdict responder_serve(const struct responder *responder, struct qp *qp,
			     const struct delivery *delivery,
			     struct answer answer)
{
	const struct packet *packet = &delivery->packet;
	struct efa_io_buf range = range_of(packet);
	struct dma dma = { &range, access_of(packet), packet->offset,
			   packet->length, delivery->payload };
	enum verdict verdict;

	if (packet->op == EFA_IO_SEND)
		return deliver(responder, qp, delivery, answer);
	if (packet->op == EFA_IO_RDMA_WRITE)
		delivery_promise(responder->port, delivery, answer);
	verdict = of_problem[mr_dma(responder->parts.regions, qp, dma)];
	if (verdict)
		return verdict;
	if (packet->op == EFA_IO_RDMA_READ)
		delivery_promise(responder->port, delivery, answer);
	account(qp, packet);
	return notifies(packet) && is_last(packet) ?
		       deliver(responder, qp, delivery, answer) :
		       VERDICT_OK;
}
