// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Routes each request, and acts on the answers to its packets.
 *
 * A request that has a route is the wire's: its receiver carries out delays,
 * losses and retries. Only one that has nowhere to go waits here, and times
 * out. A UD request goes the same way, but succeeds whatever its fate.
 */
#include <sys/param.h>

#include "nic/sender.h"
#include "nic/verdict.h"
#include "os/clock.h"

/* For the last answers of a peer whose host has just ended. */
#define LAST_WORDS_TIME (100 * MILLISECOND)

static struct report *report_of(const struct sender *sender)
{
	return sender->qps->report;
}

/* Nothing more of it is sent, and nobody waits for what has been. */
static void abandon(struct sender *sender, struct request *request)
{
	struct journey *journey = &request->journey;

	tree_remove(&sender->timers, &journey->timer);
	lanes_remove(&sender->lanes, request);
	if (journey->final_parcel)
		parcel_withdraw(sender->lanes.port, journey->final_parcel);
	journey->final_parcel = NULL;
}

static void finish(struct sender *sender, struct request *request,
		   uint8_t status, const char *rule)
{
	abandon(sender, request);
	request_complete(&sender->requests, request, status, rule);
}

static void fail(struct sender *sender, struct request *request,
		 enum verdict verdict)
{
	uint8_t status = request->qp->attr.srd ? verdict_status(verdict) : 0;

	if (status && verdict_is_loss(verdict)) {
		report_count(report_of(sender),
			     NIC_STAT_unresponsive_remote_events, 1);
		if (!ah_was_heard(sender->requests.rules.addresses,
				  request->ah))
			status = EFA_IO_UNREACH_REMOTE;
	}
	finish(sender, request, status, verdict_rule(verdict));
}

/* Counts attempts at a packet that its first sending does not cover. */
static void count_attempts(struct sender *sender, const struct request *request,
			   uint32_t attempts)
{
	struct report *report = report_of(sender);
	uint64_t length = MIN(request->work.length, report->model->mtu);

	report_count(report, NIC_STAT_tx_pkts, attempts);
	if (request->work.op != EFA_IO_RDMA_READ)
		report_count(report, NIC_STAT_tx_bytes, attempts * length);
}

static void note_retries(struct sender *sender, const struct request *request,
			 uint32_t retries, const char *why)
{
	count_attempts(sender, request, retries);
	request->qp->stats.retries += retries;
	trace_retries(sender->requests.trace, request->qp, &request->work,
		      retries, why);
}

static void note_losses(struct sender *sender, const struct request *request,
			uint32_t losses)
{
	struct report *report = report_of(sender);
	uint64_t length = MIN(request->work.length, report->model->mtu);

	report_count(report, NIC_STAT_retrans_timeout_events, losses);
	report_count(report, NIC_STAT_retrans_pkts, losses);
	report_count(report, NIC_STAT_retrans_bytes, losses * length);
	note_retries(sender, request, losses, "packet lost");
}

/* An attempt has found nobody to send to. */
static void lose(struct sender *sender, struct request *request,
		 enum verdict why)
{
	struct journey *journey = &request->journey;

	if (!request->qp->attr.srd ||
	    losses_add(&journey->losses, &journey->fate, sender->now)) {
		count_attempts(sender, request, 1);
		return fail(sender, request, why);
	}
	note_losses(sender, request, 1);
	journey->timer.key =
		sender->now + fate_backoff(journey->losses.count - 1);
	tree_insert(&sender->timers, &journey->timer);
}

static enum verdict why_no_route(struct sender *sender, const uint8_t gid[16])
{
	if (fabric_reach(sender->fabric, sender->lanes.gid, sender->now) ==
	    FABRIC_CUT_OFF)
		return VERDICT_SENDER_CUT_OFF;
	switch (fabric_reach(sender->fabric, gid, sender->now)) {
	case FABRIC_REACHABLE:
		return VERDICT_NO_QP;
	case FABRIC_CUT_OFF:
		return VERDICT_TARGET_CUT_OFF;
	case FABRIC_UNPLUGGED:
		return VERDICT_TARGET_UNPLUGGED;
	default:
		return fabric_gid_kind(sender->fabric, gid) ==
				       FABRIC_GID_EMPTY ?
			       VERDICT_EMPTY_GID :
			       VERDICT_NO_HOST;
	}
}

static void route(struct sender *sender, struct request *request)
{
	const struct work *work = &request->work;
	struct fabric_route way =
		fabric_route(sender->fabric, work->gid,
			     work->wqe.meta.dest_qp_num, sender->now);
	enum verdict why;

	if (way.port && !request->journey.is_doomed)
		return lanes_send(&sender->lanes, request, way, sender->now);
	why = why_no_route(sender, work->gid);
	if (why != VERDICT_NO_QP)
		return lose(sender, request, why);
	/* That QP runs in no process, so this one answers for its card. */
	count_attempts(sender, request, 1);
	fabric_note_stray(sender->fabric, work->gid);
	ah_note_heard(sender->requests.rules.addresses, work->gid);
	fail(sender, request, why);
}

/* It starts again, perhaps for the QP number's next owner, once all is back. */
static void lose_target(struct sender *sender, struct request *request)
{
	struct journey *journey = &request->journey;

	lanes_remove(&sender->lanes, request);
	journey->must_restart = journey->parcels;
	if (!journey->parcels)
		lose(sender, request, VERDICT_TARGET_ENDED);
}

static void bounce(struct lanes *lanes, struct request *request,
		   const char *rule)
{
	struct sender *sender = TREE_OWNER(lanes, struct sender, lanes);

	if (rule)
		finish(sender, request, EFA_IO_INVALID_LKEY, rule);
	else
		lose_target(sender, request);
}

void sender_init(struct sender *sender, struct qps *qps, struct sq_rules rules,
		 struct trace *trace)
{
	struct report *report = qps->report;
	struct lanes *lanes = &sender->lanes;

	sender->qps = qps;
	sender->fabric = nic_host_fabric(report->host);
	requests_init(&sender->requests, rules, trace);
	lanes->requests = &sender->requests;
	lanes->report = report;
	lanes->bounce = bounce;
	nic_host_gid(report->host, report->device, lanes->gid);
	TAILQ_INIT(&lanes->starved);
}

void sender_forget(struct sender *sender, struct parcel *parcel)
{
	struct request *request = parcel->owner;

	request->journey.parcels--;
	request_release(&sender->requests, request);
}

void sender_close(struct sender *sender)
{
	lanes_close(&sender->lanes);
	requests_close(&sender->requests);
}

void sender_fetch(struct sender *sender, struct qp *qp)
{
	struct requests *requests = &sender->requests;
	uint32_t posted =
		sq_count_posted(qp, requests->queues[qp->index].outstanding);

	for (; posted; posted--, sender->fetched++) {
		struct request *request;

		if (!request_take(requests, qp, &request))
			return sq_postpone(qp);
		if (!request)
			continue;
		request->journey.fate =
			fate_draw(qp, request->work.number,
				  requests->rules.faults, sender->now);
		route(sender, request);
	}
}

static void fetch(void *sender, struct qp *qp)
{
	sender_fetch(sender, qp);
}

static void check_and_fetch(void *sender, struct qp *qp)
{
	sq_check_batch(qp);
	sender_fetch(sender, qp);
}

bool sender_scan(struct sender *sender, bool saw_every_doorbell)
{
	return qps_scan_doorbells(sender->qps,
				  saw_every_doorbell ? check_and_fetch : fetch,
				  sender);
}

static void heed_answer(struct sender *sender, struct request *request,
			const struct parcel *parcel, struct answer answer)
{
	enum verdict verdict = MIN(answer.verdict, VERDICT_NO_SENSE);
	struct journey *journey = &request->journey;
	const char *rule;

	if (answer.losses)
		note_losses(sender, request, answer.losses);
	if (answer.rnr_retries)
		note_retries(sender, request, answer.rnr_retries,
			     "receiver not ready");
	if (!verdict_is_loss(verdict))
		ah_note_heard(sender->requests.rules.addresses,
			      request->work.gid);
	if (verdict)
		return fail(sender, request, verdict);
	if (request->work.op == EFA_IO_RDMA_READ) {
		report_packets(report_of(sender), NIC_STAT_rx_pkts,
			       parcel->length);
		report_count(report_of(sender), NIC_STAT_rx_bytes,
			     parcel->length);
		rule = request_dma(&sender->requests, request,
				   journey->answered, parcel->length,
				   parcel->payload);
		if (rule)
			return finish(sender, request, EFA_IO_INVALID_LKEY,
				      rule);
	}
	journey->answered += parcel->length;
	if (journey->answered == request->work.length)
		finish(sender, request, EFA_IO_OK, NULL);
	else if (journey->must_restart)
		lose_target(sender, request);
}

void sender_take_answer(struct sender *sender, const struct port_event *event)
{
	struct parcel *parcel = event->parcel;
	struct request *request = parcel->owner;
	struct journey *journey = &request->journey;
	struct lane *lane = journey->lane;

	journey->parcels--;
	if (journey->final_parcel == parcel)
		journey->final_parcel = NULL;
	if (event->kind == PORT_ANSWER && event->answer.waited_in_vain)
		patience_spend(&sender->lanes.patience, sender->now);

	if (request->has_ended || journey->is_doomed)
		request_release(&sender->requests, request);
	else if (event->kind == PORT_NO_ANSWER)
		lose_target(sender, request);
	else
		heed_answer(sender, request, parcel, event->answer);
	lanes_take_back(&sender->lanes, lane, parcel, sender->now);
}

uint64_t sender_deadline(const struct sender *sender)
{
	return tree_first_key(&sender->timers);
}

bool sender_run_timers(struct sender *sender)
{
	struct tree_node *timer;
	bool any = false;

	for (; (timer = tree_take(&sender->timers, sender->now)); any = true)
		route(sender, TREE_OWNER(timer, struct request, journey.timer));
	return any;
}

/* Calls @act for each request that has not ended, which it may end. */
static void for_all(struct sender *sender,
		    void (*act)(struct sender *, struct request *,
				const void *),
		    const void *arg)
{
	for (uint32_t i = 0; i < sender->qps->end; i++)
		if (sender->qps->by_index[i])
			FOR_EACH_REQUEST(&sender->requests,
					 sender->qps->by_index[i])
				act(sender, request, arg);
}

static void doom(struct sender *sender, struct request *request,
		 const void *arg)
{
	const struct peer *peer = arg;
	struct journey *journey = &request->journey;

	if (journey->port != peer->port || journey->is_doomed ||
	    !(journey->parcels || journey->is_queued))
		return;
	abandon(sender, request);
	journey->is_doomed = true;
	route(sender, request);
}

void sender_tend(struct sender *sender)
{
	struct peer *peer;

	LIST_FOREACH(peer, &sender->lanes.busy, in_busy) {
		if (fabric_reach(sender->fabric, peer->gid, sender->now) <
		    FABRIC_UNPLUGGED) {
			peer->gone_since = 0;
		} else if (!peer->gone_since) {
			peer->gone_since = sender->now;
		} else if (peer->gone_since != NEVER &&
			   sender->now - peer->gone_since > LAST_WORDS_TIME) {
			for_all(sender, doom, peer);
			peer->gone_since = NEVER;
		}
	}
	lanes_feed_starved(&sender->lanes, sender->now);
}

void sender_fail_qp(struct sender *sender, struct qp *qp)
{
	FOR_EACH_REQUEST(&sender->requests, qp)
		finish(sender, request, EFA_IO_FLUSHED,
		       "the QP is in the error state");
}

static void fail_if_on_region(struct sender *sender, struct request *request,
			      const void *mr)
{
	if (!request_uses_key(request, ((const struct mr *)mr)->key))
		return;
	report_misuse(
		report_of(sender),
		"QP %u: a region was deregistered while in use by a request",
		request->qp->qpn);
	finish(sender, request, EFA_IO_INVALID_LKEY,
	       "its region was deregistered");
}

void sender_fail_region(struct sender *sender, const struct mr *mr)
{
	if (mr->requests)
		for_all(sender, fail_if_on_region, mr);
}

static void fail_if_to_address(struct sender *sender, struct request *request,
			       const void *ah)
{
	if (request->ah == ah)
		finish(sender, request, EFA_IO_FLUSHED,
		       request->journey.is_unsent ?
			       "its address handle was destroyed before there was room for it on the wire, so it was discarded" :
			       "its address handle was destroyed");
}

void sender_fail_address(struct sender *sender, const struct ah *ah)
{
	if (ah->requests)
		for_all(sender, fail_if_to_address, ah);
}

void sender_discard_unsent(struct sender *sender, struct qp *qp,
			   const char *occasion)
{
	uint32_t unsent = sender->requests.queues[qp->index].unsent;

	if (!unsent)
		return;
	report_explain(
		qp->report,
		"QP %u: %u request%s discarded at %s: there had not yet been room on the wire; wait for completions first",
		qp->qpn, unsent, unsent > 1 ? "s were" : " was", occasion);
	FOR_EACH_REQUEST(&sender->requests, qp)
		lanes_remove(&sender->lanes, request);
}

void sender_forget_qp(struct sender *sender, struct qp *qp, bool flush,
		      uint64_t due)
{
	FOR_EACH_REQUEST(&sender->requests, qp) {
		if (request->journey.timer.serial)
			report_explain(
				qp->report,
				"QP %u: %s to QP %u at %s was discarded with its queue: %s",
				qp->qpn, op_name(request->work.op),
				request->work.wqe.meta.dest_qp_num,
				gid_text(request->work.gid).text,
				verdict_rule(why_no_route(sender,
							  request->work.gid)));
		abandon(sender, request);
	}
	requests_forget(&sender->requests, qp, flush, due);
}
