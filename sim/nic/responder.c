// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The receiving side of the wire: whether a packet may do what it asks. */
#include <stdlib.h>

#include "nic/card.h"
#include "nic/text.h"

/*
 * A UD packet that finds no receive is dropped. But a busy receiver that merely
 * lost its core would then lose packets that it would not on a real machine.
 */
#define UD_GRACE (200 * MILLISECOND)

/*
 * A sender's latest requests that failed before their last packet. The rest of
 * one may be on its way, and must not complete it. The sender has stopped
 * before it has used all of its slots twice more.
 */
struct failures {
	uint64_t count;
	struct failure {
		uint64_t request;
		enum verdict verdict;
	} latest[2 * PORT_SLOTS];
};

static bool is_last(const struct packet *packet)
{
	return packet->offset + packet->length == packet->total;
}

static enum verdict earlier_failure(const struct nic *nic,
				    const struct packet *packet)
{
	const struct failures *failures = nic->peers[packet->sender].failures;

	if (!failures || !packet->offset)
		return VERDICT_OK;
	for (size_t i = 0; i < ARRAY_SIZE(failures->latest); i++)
		if (failures->latest[i].request == packet->request)
			return failures->latest[i].verdict;
	return VERDICT_OK;
}

static void note_failure(struct nic *nic, const struct packet *packet,
			 enum verdict verdict)
{
	struct peer *peer = &nic->peers[packet->sender];
	struct failures *failures;

	if (!peer->failures)
		peer->failures = calloc(1, sizeof(*peer->failures));
	failures = peer->failures;
	if (failures)
		failures->latest[failures->count++ %
				 ARRAY_SIZE(failures->latest)] =
			(struct failure){ packet->request, verdict };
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
	bool last = is_last(packet);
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

static enum verdict serve(struct nic *nic, const struct packet *packet,
			  payload_t payload)
{
	struct qp *qp = qp_find(nic, packet->dest_qpn);
	enum verdict verdict = makes_sense(packet) ? check_target(qp, packet) :
						     VERDICT_NO_SENSE;

	if (verdict)
		return verdict;
	if (packet->op != EFA_IO_SEND)
		return serve_rdma(nic, qp, packet, payload);
	verdict = check_ready(nic, qp);
	return verdict ? verdict : rq_deliver(nic, qp, packet, payload);
}

static uint8_t serve_packet(void *arg, const struct packet *packet,
			    payload_t payload)
{
	struct nic *nic = arg;
	enum verdict verdict = earlier_failure(nic, packet);

	/*
	 * A reply proves that what it answers has arrived, and libfabric frees
	 * the buffers on that. Their sends must be checked before it sees one.
	 */
	if (nic->config->check)
		transport_collect(nic);
	ah_note_heard(nic, packet->src_gid);
	count(nic, NIC_STAT_rx_pkts, wire_packets(nic, packet->length));
	if (packet->op != EFA_IO_RDMA_READ)
		count(nic, NIC_STAT_rx_bytes, packet->length);

	if (!verdict) {
		verdict = serve(nic, packet, payload);
		if (verdict && !is_last(packet))
			note_failure(nic, packet, verdict);
	}
	if (verdict && verdict != VERDICT_WAIT)
		count(nic, NIC_STAT_rx_drops, 1);
	return verdict;
}

bool responder_serve(struct nic *nic)
{
	return port_receive(nic->port, serve_packet, nic, nic->now);
}
