// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Carries out each packet's fate: its delay, its losses, and its retries when
 * it finds no receive. None of that needs its sender to run, or to live.
 */
#include <sys/param.h>

#include "nic/receiver.h"
#include "os/clock.h"

#define REVIEW_INTERVAL (200 * MICROSECOND)

void receiver_init(struct receiver *receiver, struct qps *qps,
		   struct rq_parts parts, const struct nic_faults *faults)
{
	struct report *report = qps->report;

	arrivals_init(&receiver->arrivals);
	receiver->responder = (struct responder){ .parts = parts, .qps = qps };
	receiver->report = report;
	receiver->fabric = nic_host_fabric(report->host);
	receiver->faults = faults;
	nic_host_gid(report->host, report->device, receiver->gid);
}

void receiver_attach(struct receiver *receiver, struct port *port)
{
	receiver->arrivals.port = receiver->responder.port = port;
}

static const struct packet *packet_of(const struct arrival *arrival)
{
	return &arrival->delivery.packet;
}

static bool is_withdrawn(const struct receiver *receiver,
			 const struct arrival *arrival)
{
	return delivery_is_withdrawn(receiver->arrivals.port,
				     &arrival->delivery);
}

static void explain(const struct receiver *receiver,
		    const struct arrival *arrival, const char *what,
		    const char *why)
{
	const struct packet *packet = packet_of(arrival);

	report_explain(receiver->report, "QP %u: %s from QP %u at %s %s: %s",
		       packet->dest_qpn, op_name(packet->op), packet->src_qpn,
		       gid_text(packet->src_gid).text, what, why);
}

static void finish(struct receiver *receiver, struct arrival *arrival,
		   enum verdict verdict)
{
	if (verdict && !verdict_is_loss(verdict))
		report_count(receiver->report, NIC_STAT_rx_drops, 1);
	/* Otherwise the sender says so. Of a read, nobody misses anything. */
	if (verdict && packet_of(arrival)->op != EFA_IO_RDMA_READ &&
	    (is_withdrawn(receiver, arrival) ||
	     !delivery_has_sender(receiver->arrivals.port, &arrival->delivery)))
		explain(receiver, arrival,
			"was discarded after its sender had left",
			verdict == VERDICT_NO_RECEIVE ?
				"there was no receive for it" :
				verdict_rule(verdict));
	arrival->answer.verdict = verdict;
	arrivals_answer(&receiver->arrivals, arrival);
}

static void try_at(struct receiver *receiver, struct arrival *arrival,
		   uint64_t time)
{
	arrival->timer.key = time;
	tree_insert(&receiver->timers, &arrival->timer);
}

static enum verdict find_loss(const struct receiver *receiver,
			      const struct arrival *arrival)
{
	const struct packet *packet = packet_of(arrival);
	const struct answer *answer = &arrival->answer;

	if (fabric_reach(receiver->fabric, packet->src_gid, receiver->now) ==
	    FABRIC_CUT_OFF)
		return VERDICT_SENDER_CUT_OFF;
	if (fabric_reach(receiver->fabric, receiver->gid, receiver->now) ==
	    FABRIC_CUT_OFF)
		return VERDICT_TARGET_CUT_OFF;
	return fate_drops(&packet->fate, packet->offset,
			  answer->losses + answer->rnr_retries) ?
		       VERDICT_DROPPED :
		       VERDICT_OK;
}

static void lose(struct receiver *receiver, struct arrival *arrival,
		 enum verdict why)
{
	const struct packet *packet = packet_of(arrival);

	if (!(packet->flags & PACKET_SRD) ||
	    losses_add(&arrival->losses, &packet->fate, receiver->now))
		return finish(receiver, arrival, why);
	arrival->answer.losses++;
	try_at(receiver, arrival,
	       receiver->now + fate_backoff(arrival->losses.count - 1));
}

static bool retries_for_ever(const struct arrival *arrival)
{
	return packet_of(arrival)->fate.rnr_retries == RNR_RETRY_FOREVER;
}

static uint64_t timeout_of(const struct arrival *arrival)
{
	return packet_of(arrival)->fate.timeout_ms * MILLISECOND;
}

static void explain_wait(const struct receiver *receiver,
			 const struct arrival *arrival, const char *why)
{
	explain(receiver, arrival,
		"is still waiting after timeout_ms, and with rnr_retry = 7 will wait for ever",
		why);
}

static void refuse_for_now(struct receiver *receiver, struct arrival *arrival)
{
	struct answer *answer = &arrival->answer;

	if (!retries_for_ever(arrival) &&
	    answer->rnr_retries >= packet_of(arrival)->fate.rnr_retries)
		return finish(receiver, arrival, VERDICT_NO_RECEIVE);
	if (retries_for_ever(arrival) && !receiver->explained_refusals &&
	    receiver->now - arrival->due > timeout_of(arrival) &&
	    answer->rnr_retries > RNR_RETRY_FOREVER) {
		explain_wait(receiver, arrival,
			     "--fault rnr keeps refusing it");
		receiver->explained_refusals = true;
	}
	report_count(receiver->report, NIC_STAT_rx_drops, 1);
	try_at(receiver, arrival,
	       receiver->now + fate_backoff(answer->rnr_retries++));
}

static void enter_room(struct receiver *receiver, struct qp *qp,
		       struct arrival *arrival, bool patient)
{
	struct waiting_room *room = &receiver->rooms[qp->index];

	if (!room->qp) {
		*room = (struct waiting_room){ .qp = qp };
		TAILQ_INIT(&room->patient);
		TAILQ_INIT(&room->brief);
		LIST_INSERT_HEAD(&receiver->occupied, room, entry);
	}
	if (patient && TAILQ_EMPTY(&room->patient))
		room->explain_at = receiver->now + timeout_of(arrival);
	TAILQ_INSERT_TAIL(patient ? &room->patient : &room->brief, arrival,
			  entry);
}

static bool is_loopback(const struct receiver *receiver,
			const struct arrival *arrival)
{
	return arrival->delivery.peer ==
	       port_index(port_id(receiver->arrivals.port));
}

/*
 * A card drops what nobody will send again. But on a real machine the program
 * would have had a core of its own, and might have posted in time.
 */
static void find_no_receive(struct receiver *receiver, struct qp *qp,
			    struct arrival *arrival)
{
	bool srd = qp->attr.srd;

	if (srd && !is_withdrawn(receiver, arrival)) {
		if (!retries_for_ever(arrival))
			return refuse_for_now(receiver, arrival);
		report_count(receiver->report, NIC_STAT_rx_drops, 1);
		arrival->answer.rnr_retries++;
		return enter_room(receiver, qp, arrival, true);
	}
	if (srd ? is_loopback(receiver, arrival) : !qp->has_received)
		return finish(receiver, arrival, VERDICT_NO_RECEIVE);
	enter_room(receiver, qp, arrival, false);
}

static void serve(struct receiver *receiver, struct qp *qp,
		  struct arrival *arrival)
{
	const struct packet *packet = packet_of(arrival);

	receiver->latest_qpn = qp->qpn;
	receiver->flags_written += packet->op == EFA_IO_RDMA_WRITE &&
				   !(packet->flags & PACKET_IMM) &&
				   packet->total <= PARCEL_MEDIUM;
	finish(receiver, arrival,
	       responder_serve(&receiver->responder, qp, &arrival->delivery,
			       arrival->answer));
}

/* What is in a QP's room gets its receives first, in the order that it came. */
static bool serve_room(struct receiver *receiver, struct waiting_room *room,
		       bool has_changed)
{
	bool any = false;

	for (;; any = true) {
		struct arrival_list *list = TAILQ_EMPTY(&room->brief) ?
						    &room->patient :
						    &room->brief;
		struct arrival *arrival = TAILQ_FIRST(list);
		enum verdict verdict;
		struct qp *qp;

		if (!arrival || (!has_changed && rq_is_empty(room->qp)))
			break;
		verdict = responder_admit(&receiver->responder,
					  packet_of(arrival), &qp);
		if (!verdict && rq_is_empty(qp))
			break;
		TAILQ_REMOVE(list, arrival, entry);
		room->explain_at = receiver->now + timeout_of(arrival);
		room->lag_mark = 0;
		if (verdict)
			finish(receiver, arrival, verdict);
		else
			serve(receiver, qp, arrival);
	}
	if (TAILQ_EMPTY(&room->brief) && TAILQ_EMPTY(&room->patient)) {
		LIST_REMOVE(room, entry);
		room->qp = NULL;
	}
	return any;
}

static void attempt(struct receiver *receiver, struct arrival *arrival)
{
	const struct packet *packet = packet_of(arrival);
	enum verdict verdict = find_loss(receiver, arrival);
	struct waiting_room *room;
	struct qp *qp;

	if (verdict)
		return lose(receiver, arrival, verdict);
	arrival->losses.count = 0;
	ah_note_heard(receiver->responder.parts.addresses, packet->src_gid);
	report_packets(receiver->report, NIC_STAT_rx_pkts, packet->length);
	if (packet->op != EFA_IO_RDMA_READ)
		report_count(receiver->report, NIC_STAT_rx_bytes,
			     packet->length);

	verdict = responder_admit(&receiver->responder, packet, &qp);
	if (verdict)
		return finish(receiver, arrival, verdict);
	if (!responder_needs_receive(qp, packet))
		return serve(receiver, qp, arrival);
	if (fate_refuses(qp, receiver->faults))
		return refuse_for_now(receiver, arrival);
	room = &receiver->rooms[qp->index];
	if (room->qp)
		serve_room(receiver, room, false);
	if (room->qp || rq_is_empty(qp))
		return find_no_receive(receiver, qp, arrival);
	serve(receiver, qp, arrival);
}

static bool run_ready(struct receiver *receiver)
{
	struct arrival_list *ready = &receiver->arrivals.ready;
	struct arrival *arrival;
	bool any = false;

	for (; (arrival = TAILQ_FIRST(ready)); any = true) {
		TAILQ_REMOVE(ready, arrival, entry);
		if (arrival->answer.verdict)
			arrivals_answer(&receiver->arrivals, arrival);
		else if (packet_of(arrival)->fate.delay)
			try_at(receiver, arrival, arrival->due);
		else
			attempt(receiver, arrival);
	}
	return any;
}

void receiver_take(struct receiver *receiver, const struct delivery *delivery)
{
	if (arrivals_add(&receiver->arrivals, delivery, receiver->now))
		run_ready(receiver);
	else
		delivery_answer(receiver->arrivals.port, delivery,
				(struct answer){ .verdict = VERDICT_NO_SENSE });
}

void receiver_take_withdrawals(struct receiver *receiver)
{
	struct waiting_room *room;

	LIST_FOREACH(room, &receiver->occupied, entry)
		for (struct arrival *arrival = TAILQ_FIRST(&room->patient),
				    *next;
		     arrival; arrival = next) {
			next = TAILQ_NEXT(arrival, entry);
			if (!is_withdrawn(receiver, arrival))
				continue;
			TAILQ_REMOVE(&room->patient, arrival, entry);
			find_no_receive(receiver, room->qp, arrival);
		}
}

static bool review_room(struct receiver *receiver, struct waiting_room *room)
{
	struct arrival *arrival = TAILQ_FIRST(&room->patient);

	if (arrival && receiver->now >= room->explain_at) {
		explain_wait(receiver, arrival,
			     "this QP has no receive posted");
		room->explain_at = NEVER;
	}
	if (TAILQ_EMPTY(&room->brief) || receiver->now < room->review_at)
		return false;
	room->review_at = receiver->now + REVIEW_INTERVAL;
	/* It may have posted just before it stopped lagging. */
	if (receiver->lags(receiver->lag_arg, room->qp->recv.cq,
			   &room->lag_mark) ||
	    !rq_is_empty(room->qp))
		return false;
	while ((arrival = TAILQ_FIRST(&room->brief))) {
		TAILQ_REMOVE(&room->brief, arrival, entry);
		finish(receiver, arrival, VERDICT_NO_RECEIVE);
	}
	return true;
}

bool receiver_run(struct receiver *receiver)
{
	struct tree_node *timer;
	bool any = false;

	arrivals_release(&receiver->arrivals, receiver->now);
	do {
		any |= run_ready(receiver);
		timer = tree_take(&receiver->timers, receiver->now);
		if (timer)
			attempt(receiver,
				TREE_OWNER(timer, struct arrival, timer));
		any |= !!timer;
	} while (timer);
	for (struct waiting_room *room = LIST_FIRST(&receiver->occupied), *next;
	     room; room = next) {
		next = LIST_NEXT(room, entry);
		any |= serve_room(receiver, room, false);
		if (room->qp)
			any |= review_room(receiver, room);
	}
	return run_ready(receiver) || any;
}

uint64_t receiver_deadline(const struct receiver *receiver)
{
	uint64_t deadline = MIN(arrivals_deadline(&receiver->arrivals),
				tree_first_key(&receiver->timers));
	const struct waiting_room *room;

	LIST_FOREACH(room, &receiver->occupied, entry)
		if (!TAILQ_EMPTY(&room->brief))
			deadline = MIN(deadline, room->review_at);
	return deadline;
}

bool receiver_warm(struct receiver *receiver)
{
	struct qp *qp = qp_find(receiver->responder.qps, receiver->latest_qpn);

	return qp && rq_warm(&receiver->responder.parts, qp);
}

void receiver_catch_up(struct receiver *receiver)
{
	arrivals_release_all(&receiver->arrivals);
	run_ready(receiver);
}

void receiver_review(struct receiver *receiver, uint32_t qp_index)
{
	if (receiver->rooms[qp_index].qp)
		serve_room(receiver, &receiver->rooms[qp_index], true);
	run_ready(receiver);
}

void receiver_close(struct receiver *receiver)
{
	struct tree_node *timer;

	receiver_catch_up(receiver);
	while ((timer = tree_take(&receiver->timers, NEVER))) {
		finish(receiver, TREE_OWNER(timer, struct arrival, timer),
		       VERDICT_NO_QP);
		run_ready(receiver);
	}
	arrivals_close(&receiver->arrivals);
}
