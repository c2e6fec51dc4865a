// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The sending side of the wire: routing, cutting requests into packets, and
 * what follows from each answer, loss or silence.
 *
 * Each target port has a queue, so one that is slow holds up no other. A UD
 * request goes the same way as an SRD one, but succeeds whatever its fate.
 */
#include <string.h>

#include "nic/card.h"

enum {
	MAX_PACKET_SLOTS = 14,
	/* Time alone could pass while this process was not running. */
	MIN_LOSSES_FOR_TIMEOUT = 8,
	MAX_BACKOFF_SHIFT = 7,
};

#define RETRY_DELAY (100 * MICROSECOND)
#define STALL_TIME (100 * MILLISECOND)

static const struct {
	uint8_t status;
	const char *rule;
} verdicts[] = {
#define VERDICT(name, status, rule) { EFA_IO_##status, rule },
	VERDICTS(VERDICT)
#undef VERDICT
};

static void fail(struct nic *nic, struct request *request, uint8_t status,
		 const char *rule)
{
	request_complete(nic, request, request->qp->attr.srd ? status : 0,
			 rule);
}

static void wait_for(struct nic *nic, struct request *request, uint64_t delay)
{
	request->due = nic->now + delay;
	nic->next_due = min_u64(nic->next_due, request->due);
	request_wait_on(request, &nic->timed);
}

static void retry(struct nic *nic, struct request *request, uint32_t attempt,
		  const char *why)
{
	request->qp->stats.retries++;
	trace_retry(nic, request, why);
	wait_for(nic, request,
		 RETRY_DELAY << min_u64(attempt, MAX_BACKOFF_SHIFT));
}

static void count_sent(struct nic *nic, const struct request *request,
		       uint32_t length)
{
	count(nic, NIC_STAT_tx_pkts, wire_packets(nic, length));
	if (request->op != EFA_IO_RDMA_READ)
		count(nic, NIC_STAT_tx_bytes, length);
}

/* With --in-order the next request has waited as long, though never sent. */
static void pass_on_losses(const struct request *request)
{
	struct request *next;

	TAILQ_FOREACH(next, &request->qp->held, link)
		if (next != request &&
		    next->wqe.meta.ah == request->wqe.meta.ah) {
			next->losses = request->losses;
			next->first_loss = request->first_loss;
			return;
		}
}

/* The request's next packet got no answer, for the reason @why. */
static void lose(struct nic *nic, struct request *request, const char *why)
{
	uint32_t length =
		min_u64(request->length - request->sent, nic->model->mtu);

	count_sent(nic, request, length);
	if (!request->losses++)
		request->first_loss = nic->now;
	if (!request->qp->attr.srd) {
		request_complete(nic, request, EFA_IO_OK, why);
	} else if (request->losses >= MIN_LOSSES_FOR_TIMEOUT &&
		   nic->now - request->first_loss >=
			   nic->model->timeout_ms * MILLISECOND) {
		count(nic, NIC_STAT_unresponsive_remote_events, 1);
		if (nic->config->in_order)
			pass_on_losses(request);
		request_complete(nic, request,
				 ah_was_heard(nic, request->wqe.meta.ah) ?
					 EFA_IO_UNRESP_REMOTE :
					 EFA_IO_UNREACH_REMOTE,
				 why);
	} else {
		count(nic, NIC_STAT_retrans_timeout_events, 1);
		count(nic, NIC_STAT_retrans_pkts, 1);
		count(nic, NIC_STAT_retrans_bytes, length);
		retry(nic, request, request->losses - 1, why);
	}
}

static void note_answer(struct nic *nic, struct request *request)
{
	ah_note_heard(nic, request->gid);
	request->losses = 0;
}

/* Its process may live on, but will never answer again. */
static bool target_is_gone(const struct nic *nic, const struct request *request)
{
	const struct fabric_card *card =
		fabric_find_card(nic->host->fabric, request->gid);

	return !card || nic->now >= card->unplugged_at;
}

static const char *find_cut(const struct nic *nic,
			    const struct request *request)
{
	if (card_is_cut_off(nic->card, nic->now))
		return "this host is cut off by a partition";
	if (card_is_cut_off(request->card, nic->now))
		return "the peer is cut off by a partition, or unplugged";
	return target_is_gone(nic, request) ? "the peer's host has ended" :
					      NULL;
}

static void enqueue(struct nic *nic, struct request *request)
{
	struct peer *peer = peer_of(nic, request->port);

	if (!peer->is_busy) {
		TAILQ_INIT(&peer->queue);
		TAILQ_INSERT_TAIL(&nic->busy_peers, peer, link);
		peer->is_busy = true;
	}
	request_wait_on(request, &peer->queue);
}

static void route(struct nic *nic, struct request *request)
{
	struct fabric *fabric = nic->host->fabric;
	uint32_t index, port;

	request->card = fabric_find_card(fabric, request->gid);
	if (!request->card) {
		lose(nic, request,
		     fabric_gid_kind(fabric, request->gid) == FABRIC_GID_EMPTY ?
			     "its address handle has an empty GID" :
			     "no host on the fabric has that GID");
		return;
	}
	index = qp_index(request->card, request->wqe.meta.dest_qp_num);
	port = index < FABRIC_MAX_QPS ? request->card->qp_owner[index] : 0;
	/* Another process has the QP number now, and has seen none of this. */
	if (port != request->port) {
		flight_abandon(nic, request);
		request->port = port;
		request->sent = 0;
	}
	if (port_alive(fabric, request->port)) {
		enqueue(nic, request);
	} else if (find_cut(nic, request)) {
		lose(nic, request, find_cut(nic, request));
	} else {
		/* That card runs in no process, so this one answers for it. */
		count_sent(nic, request,
			   min_u64(request->length, nic->model->mtu));
		request->card->counters[NIC_STAT_rx_drops]++;
		note_answer(nic, request);
		fail(nic, request, verdicts[VERDICT_NO_QP].status,
		     verdicts[VERDICT_NO_QP].rule);
	}
}

void transport_start(struct nic *nic, struct request *request)
{
	const struct nic_faults *faults = &nic->faults;
	double spread = (double)(faults->delay_max - faults->delay_min);

	if (faults->delay_max)
		wait_for(nic, request,
			 faults->delay_min +
				 (uint64_t)(request_choice(nic, request) *
					    spread));
	else
		route(nic, request);
}

bool transport_run_timers(struct nic *nic)
{
	bool any = false;

	if (nic->now < nic->next_due)
		return false;
	nic->next_due = NIC_NEVER;
	FOR_EACH_REQUEST_SAFE(&nic->timed, link) {
		if (request->due > nic->now) {
			nic->next_due = min_u64(nic->next_due, request->due);
			continue;
		}
		route(nic, request);
		any = true;
	}
	return any;
}

static struct packet make_packet(const struct nic *nic,
				 const struct request *request, uint32_t length)
{
	const struct efa_io_tx_wqe *wqe = &request->wqe;
	const struct nic_qp_attr *attr = &request->qp->attr;
	struct packet packet = {
		.request = request->serial,
		.total = request->length,
		.offset = request->sent,
		.length = length,
		.qkey = wqe->meta.qkey,
		.imm = wqe->meta.imm,
		.src_qpn = request->qp->qpn,
		.dest_qpn = wqe->meta.dest_qp_num,
		.op = request->op,
		.flags =
			(attr->srd ? PACKET_SRD : 0) |
			(wqe->meta.ctrl1 & EFA_IO_TX_HAS_IMM ? PACKET_IMM : 0) |
			(attr->unsolicited_write_recv ? PACKET_UNSOLICITED : 0),
	};

	memcpy(packet.src_gid, nic->gid, sizeof(nic->gid));
	if (request->op != EFA_IO_SEND) {
		packet.addr = wqe->rdma.remote.addr;
		packet.rkey = wqe->rdma.remote.key;
	}
	return packet;
}

/* Moves a packet's bytes from or to the local buffers, or fails the request. */
static bool move_payload(struct nic *nic, struct request *request,
			 uint32_t offset, uint32_t length, unsigned int slot)
{
	const struct efa_io_tx_wqe *wqe = &request->wqe;
	payload_t payload = port_payload(nic->port, slot);
	bool read = request->op == EFA_IO_RDMA_READ;
	enum mr_problem problem = MR_FINE;
	unsigned int n;

	if (wqe->meta.ctrl1 & EFA_IO_TX_INLINE)
		memcpy(port_map(nic->port, payload),
		       request->op == EFA_IO_SEND ? wqe->send.data :
						    wqe->rdma.data,
		       length);
	else
		problem = mr_dma(nic, request->qp, request_buffers(request, &n),
				 read ? NIC_ACCESS_LOCAL_WRITE : 0, offset,
				 length, payload,
				 read ? DMA_TO_MEMORY : DMA_FROM_MEMORY);
	if (problem)
		request_complete(nic, request, EFA_IO_INVALID_LKEY,
				 mr_local_problems[problem]);
	return !problem;
}

/* Sends the request's next packet, or else deals with it. False if no room. */
static bool send_packet(struct nic *nic, struct peer *peer,
			struct request *request)
{
	uint32_t length = request->length - request->sent;
	unsigned int slot,
		slots = length ? (length - 1) / PORT_SLOT_SIZE + 1 : 1;
	const char *loss = find_cut(nic, request);
	struct packet packet;

	slots = min_u64(slots, MAX_PACKET_SLOTS);
	if (!loss && !flight_find_slots(nic, peer, &slot, &slots))
		return false;
	if (!loss && nic->faults.drop &&
	    request_choice(nic, request) < nic->faults.drop)
		loss = "--fault drop lost the packet";
	if (loss) {
		lose(nic, request, loss);
		return true;
	}
	length = min_u64(length, (uint64_t)slots * PORT_SLOT_SIZE);
	if (request->op != EFA_IO_RDMA_READ &&
	    !move_payload(nic, request, request->sent, length, slot))
		return true;

	packet = make_packet(nic, request, length);
	port_send(nic->port, slot, request->port, &packet);
	port_alert(nic->port, request->port, nic->now);
	flight_begin(nic, request, slot, slots, length);
	count_sent(nic, request, length);
	request->sent += length;
	request->all_sent = request->sent == request->length;
	if (request->all_sent)
		request_wait_on(request, NULL);
	return true;
}

bool transport_transmit(struct nic *nic)
{
	struct peer *peer, *next, *first_served = NULL;

	for (peer = TAILQ_FIRST(&nic->busy_peers); peer; peer = next) {
		struct request *request;
		bool served = false;

		next = TAILQ_NEXT(peer, link);
		while ((request = TAILQ_FIRST(&peer->queue)) &&
		       send_packet(nic, peer, request))
			served = true;
		if (served && !first_served)
			first_served = peer;
		if (!request) {
			TAILQ_REMOVE(&nic->busy_peers, peer, link);
			peer->is_busy = false;
		}
	}
	/* The first to be served gets the most slots, so they take turns. */
	if (first_served && first_served->is_busy) {
		TAILQ_REMOVE(&nic->busy_peers, first_served, link);
		TAILQ_INSERT_TAIL(&nic->busy_peers, first_served, link);
	}
	return first_served;
}

/* That packet, and whatever followed it, has to go again. */
static void rewind_to(struct request *request, const struct flight *flight)
{
	request->sent = min_u64(request->sent, flight->offset);
	request->all_sent = false;
}

/* A card from before the setting existed does not retry at all. */
static bool may_retry(const struct nic *nic, const struct request *request)
{
	const struct qp *qp = request->qp;

	return qp->attr.srd && nic->model->rnr_retry &&
	       (qp->params.rnr_retry == RNR_RETRY_FOREVER ||
		request->rnr_retries < qp->params.rnr_retry);
}

static void take_answer(struct nic *nic, struct request *request,
			unsigned int slot, enum verdict verdict)
{
	const struct flight *flight = &nic->flights[slot];

	note_answer(nic, request);
	if (verdict == VERDICT_WAIT ||
	    (verdict == VERDICT_NO_RECEIVE && may_retry(nic, request))) {
		rewind_to(request, flight);
		retry(nic, request, request->rnr_retries++,
		      "receiver not ready");
		return;
	}
	if (verdict) {
		fail(nic, request, verdicts[verdict].status,
		     verdicts[verdict].rule);
		return;
	}
	if (request->op == EFA_IO_RDMA_READ) {
		count(nic, NIC_STAT_rx_pkts, wire_packets(nic, flight->length));
		count(nic, NIC_STAT_rx_bytes, flight->length);
		if (!move_payload(nic, request, flight->offset, flight->length,
				  slot))
			return;
	}
	if (request->all_sent && !request->on_wire)
		request_complete(nic, request, EFA_IO_OK, NULL);
}

/*
 * A process that is stopped loses nothing, and is not timed out: its card would
 * have gone on. But it may keep only one packet, or a few such would take all;
 * and if there are many such, they take turns.
 */
static void recall_from_stalled(struct nic *nic, unsigned int slot)
{
	const struct flight *flight = &nic->flights[slot];
	struct peer *peer = peer_of(nic, flight->port);
	struct request *request = flight->request;

	if (peer->stalled && peer->slots == 1 && flight_may_probe(nic))
		return;
	peer->stalled = true;
	/* A request's last packet first: its packets must arrive in order. */
	if ((request && flight->offset + flight->length != request->sent) ||
	    !port_recall(nic->port, slot, flight->port))
		return;
	flight_end(nic, slot);
	if (!request)
		return;
	rewind_to(request, flight);
	route(nic, request);
}

/* The slots stay on loan, unless the packet can be taken back. */
static void give_up_on(struct nic *nic, unsigned int slot)
{
	struct flight *flight = &nic->flights[slot];
	struct request *request = flight->request;

	request->on_wire--;
	flight->request = NULL;
	if (port_recall(nic->port, slot, flight->port))
		flight_end(nic, slot);
	rewind_to(request, flight);
	lose(nic, request,
	     "the peer's host has ended, or its card is unplugged");
}

bool transport_collect(struct nic *nic)
{
	bool any = false;

	FOR_EACH_FLIGHT(nic) {
		const struct flight *flight = &nic->flights[slot];
		bool stalled = nic->now - flight->since > STALL_TIME;
		/* Judged first, so that an answer just before that counts. */
		bool hopeless = stalled && flight->request &&
				target_is_gone(nic, flight->request);
		struct request *request;
		uint8_t answer;
		enum port_reply reply =
			port_reply(nic->port, slot, flight->port, &answer);

		if (reply == PORT_PENDING) {
			port_alert(nic->port, flight->port, nic->now);
			if (hopeless)
				give_up_on(nic, slot);
			else if (stalled && !TAILQ_EMPTY(&nic->busy_peers))
				recall_from_stalled(nic, slot);
			continue;
		}
		any = true;
		peer_of(nic, flight->port)->stalled = false;
		request = flight_end(nic, slot);
		if (!request)
			continue;
		if (reply == PORT_ANSWERED) {
			take_answer(nic, request, slot,
				    min_u64(answer, VERDICT_NO_SENSE));
		} else {
			rewind_to(request, flight);
			lose(nic, request, "the peer's process has ended");
		}
	}
	return any;
}
