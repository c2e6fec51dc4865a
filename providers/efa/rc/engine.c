// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Progress: taking in the card's completions, and advancing their QPs. */
#include <sched.h>

#include "qp.h"

enum {
	BATCH = 16,
	CQ_DEPTH = 4096,
	/* How a waiter for the lock passes the time, before it takes naps */
	SPINS = 200,
	YIELDS = 20,
	/* For a refusal of the card's that a moment may cure */
	RESENDS = 7,
};

/* The holder may have lost its core, and may need ours. */
void rc_lock_slowly(struct rc_lock *lock)
{
	for (unsigned int tries = 0;; tries++) {
		if (!efa_load(&lock->held) &&
		    !atomic_exchange_explicit(&lock->held, 1,
					      memory_order_acquire))
			return;
		if (tries < SPINS)
			efa_cpu_relax();
		else if (tries < SPINS + YIELDS)
			sched_yield();
		else
			rc_nap(20 * RC_MICROSECOND);
	}
}

static void advance(struct rc_qp *qp)
{
	if (rc_responder_next(qp)->buffer)
		rc_responder_execute(qp);
	if (likely(qp->health == RC_WORKING))
		rc_requester_advance(qp);
	if (qp->connection.owed)
		rc_connection_send_owed(qp);
	if (unlikely(rc_link_flush(&qp->link)))
		rc_fail_loudly(qp, IBV_EVENT_QP_FATAL);
	if (unlikely(qp->health != RC_WORKING))
		rc_advance_failure(qp);
	else if (rc_requester_waits(qp))
		rc_thread_watch(qp->engine);
}

EFA_INLINE void catch_up(struct rc_engine *engine)
{
	struct rc_qp *qp;

	while ((qp = list_pop(&engine->busy_qps, struct rc_qp, link_busy))) {
		qp->is_busy = false;
		advance(qp);
	}
}

void rc_advance(struct rc_qp *qp)
{
	advance(qp);
	/* A QP that fails collects completions, which may be others'. */
	catch_up(qp->engine);
}

/* Neither refusal has delivered anything. */
static bool may_resend(const struct rc_slot *slot, const struct ibv_wc *wc)
{
	return slot->qp->link.can_post &&
	       (wc->vendor_err == EFA_IO_REMOTE_RNR ||
		(wc->vendor_err == EFA_IO_REMOTE_UNKNOWN_PEER &&
		 slot->retries < RESENDS));
}

static void take_sent(struct rc_slot *slot, const struct ibv_wc *wc)
{
	struct rc_qp *qp = slot->qp;

	if (unlikely(wc->status) && may_resend(slot, wc)) {
		slot->retries++;
		rc_link_post(&qp->link, slot);
		return;
	}
	if (slot->purpose == RC_FOR_REQUEST)
		rc_requester_sent(qp, slot, wc);
	else
		rc_connection_sent(qp, slot, wc);
	rc_link_give_slot(&qp->link, slot);
}

static void take(struct rc_engine *engine, const struct ibv_wc *wc)
{
	struct rc_buffer *buffer = (void *)(uintptr_t)wc->wr_id;
	struct rc_slot *slot = (void *)(uintptr_t)wc->wr_id;
	struct rc_qp *qp = wc->opcode & IBV_WC_RECV ? buffer->qp : slot->qp;

	if (unlikely(!qp->link.is_open))
		return;
	if (wc->opcode & IBV_WC_RECV)
		rc_connection_receive(qp, buffer, wc);
	else
		take_sent(slot, wc);
	if (!qp->is_busy) {
		qp->is_busy = true;
		list_add_tail(&engine->busy_qps, &qp->link_busy);
	}
}

/* This ends, since the card gets nothing new before a QP is advanced. */
void rc_collect(struct rc_engine *engine)
{
	uint32_t cqs = efa_load_acquire(&engine->cq_count);
	struct ibv_wc wc[BATCH];

	for (uint32_t i = 0; i < cqs; i++) {
		int count;

		do {
			count = efa_poll_ops.poll_cq(engine->cqs[i], BATCH, wc);
			for (int j = 0; j < count; j++)
				take(engine, &wc[j]);
		} while (count == BATCH);
	}
}

void rc_progress(struct rc_engine *engine)
{
	rc_collect(engine);
	catch_up(engine);
}

void rc_pause(struct rc_engine *engine)
{
	rc_unlock(engine);
	rc_nap(20 * RC_MICROSECOND);
	rc_lock(engine);
	rc_progress(engine);
}

bool rc_has_completions(struct rc_engine *engine)
{
	uint32_t cqs = efa_load_acquire(&engine->cq_count);

	for (uint32_t i = 0; i < cqs; i++)
		if (efa_cq_has_entry(to_efa_cq(engine->cqs[i])))
			return true;
	return false;
}

void rc_arm(struct rc_engine *engine)
{
	uint32_t cqs = efa_load_acquire(&engine->cq_count);

	if (engine->is_armed || !engine->channel)
		return;
	engine->is_armed = true;
	for (uint32_t i = 0; i < cqs; i++)
		ibv_req_notify_cq(engine->cqs[i], 0);
	rc_progress(engine);
}

static struct ibv_cq *add_cq(struct rc_engine *engine, uint32_t depth)
{
	struct ibv_context *context = &engine->ctx->ibv.context;
	struct ibv_cq_init_attr_ex attr = { .cqe = depth,
					    .channel = engine->channel };
	struct ibv_cq *cq = ibv_cq_ex_to_cq(efa_cq_create(
		context, &attr, &(struct efadv_cq_init_attr){}, 0));
	uint32_t index = engine->cq_count;

	if (!cq)
		return NULL;
	verbs_init_cq(cq, context, engine->channel, NULL);
	engine->cqs[index] = cq;
	engine->cq_users[index] = 1;
	rc_lock(engine);
	efa_store_release(&engine->cq_count, index + 1);
	engine->is_armed = false;
	rc_arm(engine);
	rc_unlock(engine);
	return cq;
}

struct ibv_cq *rc_claim_cq(struct rc_engine *engine)
{
	uint32_t depth = min_t(uint32_t, CQ_DEPTH, engine->ctx->max_cqe);
	/* One link's share stays free, for what departed QPs leave behind. */
	int users = (int)(depth / RC_LINK_ENTRIES) - 1;

	for (uint32_t i = 0; i < engine->cq_count; i++) {
		if (engine->cq_users[i] < users) {
			engine->cq_users[i]++;
			return engine->cqs[i];
		}
	}
	if (users < 1 || engine->cq_count == RC_MAX_HARDWARE_CQS)
		return efa_fail(rc_refuse(
			engine, ENOMEM,
			"this card's CQs are too small for one more RC QP"));
	return add_cq(engine, depth);
}

void rc_release_cq(struct rc_engine *engine, struct ibv_cq *cq)
{
	for (uint32_t i = 0; i < engine->cq_count; i++)
		engine->cq_users[i] -= engine->cqs[i] == cq;
}
