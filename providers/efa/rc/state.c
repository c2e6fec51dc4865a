// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * How a QP stops: the way to ERR, and the settling before RESET or destruction.
 *
 * A failing QP first tells its peer why. Then the card flushes the link, and
 * only when it has let go of every buffer does the caller get its completions.
 */
#include "cq.h"

/* A card would have sent a QP's last requests before that is destroyed. */
#define LAST_REQUESTS (50 * RC_MILLISECOND)

static void begin_step(struct rc_qp *qp, enum rc_health health)
{
	qp->health = health;
	qp->step_ends = rc_now() + RC_LONGEST_WAIT;
}

void rc_fail(struct rc_qp *qp)
{
	if (qp->health == RC_WORKING)
		begin_step(qp, RC_TELLING);
}

void rc_fail_loudly(struct rc_qp *qp, enum ibv_event_type event)
{
	if (qp->health != RC_WORKING)
		return;
	qp->owes_fatal_event = true;
	qp->fatal_event = event;
	rc_fail(qp);
}

static bool owes_peer(const struct rc_qp *qp)
{
	const struct rc_connection *connection = &qp->connection;

	return qp->link.can_post && (connection->owed || connection->controls ||
				     connection->responses);
}

/* The completion that has the cause goes first, as both may share a CQ. */
static void flush(struct rc_qp *qp)
{
	if (qp->responder.receive_status)
		rc_responder_flush(qp);
	rc_requester_flush(qp);
	rc_responder_flush(qp);
}

static void enter_error(struct rc_qp *qp)
{
	qp->link.is_open = false;
	qp->responder.is_refusing = true;
	qp->health = RC_FAILED;
	qp->attr.qp_state = IBV_QPS_ERR;
	flush(qp);
	if (qp->owes_fatal_event)
		rc_async_raise(qp->engine, &qp->ibv.qp, qp->fatal_event,
			       &qp->events);
	if (qp->srq)
		rc_async_raise(qp->engine, &qp->ibv.qp,
			       IBV_EVENT_QP_LAST_WQE_REACHED, &qp->events);
}

void rc_advance_failure(struct rc_qp *qp)
{
	struct rc_link *link = &qp->link;

	if (qp->health == RC_FAILED)
		return flush(qp);
	if (qp->health == RC_TELLING &&
	    (!owes_peer(qp) || rc_now() >= qp->step_ends)) {
		begin_step(qp, RC_DRAINING);
		if (link->is_open) {
			rc_link_stop(link);
			rc_collect(qp->engine);
			rc_responder_execute(qp);
		}
	}
	if (qp->health == RC_DRAINING &&
	    (!link->is_open || link->free_count == RC_SLOTS ||
	     rc_now() >= qp->step_ends))
		enter_error(qp);
	else
		rc_thread_watch(qp->engine);
}

void rc_fail_all(struct rc_engine *engine)
{
	struct rc_qp *qp;

	rc_progress(engine);
	list_for_each(&engine->qps, qp, link_all) {
		if (qp->attr.qp_state == IBV_QPS_RESET)
			continue;
		qp->link.is_open = qp->link.can_post = false;
		rc_fail(qp);
		rc_advance(qp);
	}
}

static bool is_settled(const struct rc_qp *qp, uint64_t waited,
		       uint64_t patience)
{
	if (qp->health != RC_WORKING)
		return qp->health == RC_FAILED;
	if (owes_peer(qp))
		return waited >= RC_LONGEST_WAIT;
	return waited >= patience || !qp->link.is_open ||
	       qp->requester.placed == qp->requester.posted;
}

void rc_settle(struct rc_qp *qp, uint64_t patience)
{
	struct rc_engine *engine = qp->engine;
	uint64_t start = rc_now();

	for (rc_progress(engine);; rc_pause(engine)) {
		rc_advance(qp);
		if (is_settled(qp, rc_now() - start, patience))
			return;
	}
}

void rc_forget(struct rc_qp *qp)
{
	struct rc_requester *requester = &qp->requester;
	struct rc_receive_queue own;

	rc_settle(qp, LAST_REQUESTS);
	qp->link.is_open = qp->link.can_post = false;
	rc_cq_remove(qp->send_cq, qp);
	rc_cq_remove(qp->recv_cq, qp);
	*requester = (struct rc_requester){ .requests = requester->requests,
					    .mask = requester->mask,
					    .stride = requester->stride };
	qp->batch_end = 0;
	own = qp->responder.own;
	own.taken = own.posted = 0;
	own.room = UINT32_MAX;
	qp->responder = (struct rc_responder){ .own = own };
	qp->connection = (struct rc_connection){};
	qp->owes_drained_event = qp->owes_fatal_event = false;
	/* Until the kernel has let go of the link */
	qp->health = RC_FAILED;
	qp->attr = (struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR };
}
