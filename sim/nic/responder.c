// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The receiving side of the wire: whether a packet may do what it asks. */
#include "nic/card.h"

/*
 * A UD packet that finds no receive is dropped. But a busy receiver that merely
 * lost its core would then lose packets that it would not on a real machine.
 */
#define UD_GRACE (200 * MILLISECOND)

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

static enum verdict check_ready(struct nic *nic, struct qp *qp)
{
	qp->arrivals++;
	if (nic->faults.rnr &&
	    seeded_choice(nic, qp, qp->arrivals, 0) < nic->faults.rnr)
		return VERDICT_NO_RECEIVE;
	if (!rq_is_empty(nic, qp))
		return VERDICT_OK;
	return !qp->attr.srd && qp->last_receive &&
			       nic->now - qp->last_receive < UD_GRACE ?
		       VERDICT_WAIT :
		       VERDICT_NO_RECEIVE;
}

static enum verdict check_rdma(struct nic *nic, struct qp *qp,
			       const struct packet *packet, bool notifies)
{
	const struct nic_model *model = nic->model;

	if (!(packet->op == EFA_IO_RDMA_READ ? model->rdma_read :
					       model->rdma_write))
		return VERDICT_NO_FEATURE;
	if (ah_find(nic, qp->attr.pdn, packet->src_gid) == EFA_IO_NO_AH)
		return VERDICT_NO_AH;
	if (notifies && qp->attr.unsolicited_write_recv !=
				!!(packet->flags & PACKET_UNSOLICITED))
		return VERDICT_UNSOLICITED;
	return VERDICT_OK;
}

static enum verdict serve_rdma(struct nic *nic, struct qp *qp,
			       const struct packet *packet, payload_t payload)
{
	static const enum verdict of_problem[] = {
		[MR_FINE] = VERDICT_OK,
		[MR_BAD_KEY] = VERDICT_BAD_RKEY,
		[MR_BAD_RANGE] = VERDICT_BAD_RANGE,
		[MR_BAD_RIGHTS] = VERDICT_BAD_RIGHTS,
		[MR_UNMAPPED] = VERDICT_UNMAPPED,
	};
	struct efa_io_buf range = { packet->total, packet->rkey, packet->addr };
	bool read = packet->op == EFA_IO_RDMA_READ;
	bool notifies = !read && packet->flags & PACKET_IMM;
	bool last = packet->offset + packet->length == packet->total;
	unsigned int access =
		read ? NIC_ACCESS_REMOTE_READ : NIC_ACCESS_REMOTE_WRITE;
	enum verdict verdict = check_rdma(nic, qp, packet, notifies);

	/* The whole range each time, so that a bad request touches nothing. */
	if (!verdict && range.length)
		verdict = of_problem[mr_check(nic, qp, &range, access)];
	if (!verdict && notifies && last && !qp->attr.unsolicited_write_recv)
		verdict = check_ready(nic, qp);
	if (!verdict)
		verdict = of_problem[mr_dma(
			nic, qp, &range, access, packet->offset, packet->length,
			payload, read ? DMA_FROM_MEMORY : DMA_TO_MEMORY)];
	if (verdict)
		return verdict;

	if (read) {
		count(nic, NIC_STAT_rdma_read_resp_bytes, packet->length);
		count(nic, NIC_STAT_tx_bytes, packet->length);
		count(nic, NIC_STAT_tx_pkts, wire_packets(nic, packet->length));
		qp->stats.tx_bytes += packet->length;
	} else {
		count(nic, NIC_STAT_rdma_write_recv_bytes, packet->length);
		qp->stats.rx_bytes += packet->length;
	}
	if (last)
		counter_count(nic, qp,
			      read ? NIC_COUNT_REMOTE_READ :
				     NIC_COUNT_REMOTE_WRITE,
			      false);
	return notifies && last ? rq_deliver(nic, qp, packet, payload) :
				  VERDICT_OK;
}

static bool makes_sense(const struct packet *packet)
{
	if (packet->op == EFA_IO_SEND)
		return !packet->offset && packet->length == packet->total &&
		       packet->length <= PORT_SLOT_SIZE;
	return packet->op <= EFA_IO_RDMA_WRITE && packet->flags & PACKET_SRD &&
	       packet->offset <= packet->total &&
	       packet->length <= packet->total - packet->offset;
}

static uint8_t serve_packet(void *arg, const struct packet *packet,
			    payload_t payload)
{
	struct nic *nic = arg;
	struct qp *qp = qp_find(nic, packet->dest_qpn);
	struct fabric_host_id host = fabric_gid_host(packet->src_gid);
	enum verdict verdict = makes_sense(packet) ? check_target(qp, packet) :
						     VERDICT_NO_SENSE;

	nic->heard[host.index] = host.generation;
	count(nic, NIC_STAT_rx_pkts, wire_packets(nic, packet->length));
	if (packet->op != EFA_IO_RDMA_READ)
		count(nic, NIC_STAT_rx_bytes, packet->length);

	if (!verdict && packet->op != EFA_IO_SEND) {
		verdict = serve_rdma(nic, qp, packet, payload);
	} else if (!verdict) {
		verdict = check_ready(nic, qp);
		if (!verdict)
			verdict = rq_deliver(nic, qp, packet, payload);
	}
	if (verdict && verdict != VERDICT_WAIT)
		count(nic, NIC_STAT_rx_drops, 1);
	return verdict;
}

bool responder_serve(struct nic *nic)
{
	return port_receive(nic->port, serve_packet, nic, nic->now);
}
