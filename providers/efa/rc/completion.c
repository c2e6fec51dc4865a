// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The RC side of a CQ: its life, its ring of completions, and arming it. */
#include <stdlib.h>

#include "cq.h"

enum {
	FIRST_SIZE = 64
};

/* The ring takes what it needs, whatever depth the caller has asked for. */
static bool grow(struct rc_cq *cq)
{
	uint32_t size = cq->size ? 2 * cq->size : FIRST_SIZE;
	struct rc_completion *ring = size ? malloc(size * sizeof(*ring)) : NULL;

	if (!ring)
		return false;
	for (uint32_t i = efa_load(&cq->polled); i != efa_load(&cq->added); i++)
		ring[i & (size - 1)] = *rc_completion_at(cq, i);
	free(cq->ring);
	cq->ring = ring;
	cq->size = size;
	return true;
}

static void disarm(struct rc_cq *cq)
{
	cq->engine->armed_cqs -= cq->is_armed;
	cq->is_armed = false;
}

bool rc_cq_make_room(struct rc_cq *cq, struct rc_qp *qp)
{
	if (grow(cq))
		return true;
	rc_qp_explain(qp, "no memory for a completion, so it goes to ERR");
	rc_fail_loudly(qp, IBV_EVENT_QP_FATAL);
	return false;
}

void rc_cq_notify(struct rc_cq *cq)
{
	disarm(cq);
	rc_bell_ring(cq);
}

int rc_cq_take(struct rc_cq *cq, int wanted, struct ibv_wc *wc)
{
	struct rc_engine *engine = cq->engine;
	uint32_t polled;
	int count;

	if (!efa_load(&engine->is_polled))
		efa_store(&engine->is_polled, true);
	if (efa_load(&cq->added) == efa_load(&cq->polled) &&
	    !rc_has_completions(engine))
		return 0;
	rc_lock(engine);
	polled = efa_load(&cq->polled);
	if (efa_load(&cq->added) - polled < wanted)
		rc_progress(engine);
	count = min_t(uint32_t, wanted, efa_load(&cq->added) - polled);
	for (int i = 0; i < count; i++) {
		const struct rc_completion *completion =
			rc_completion_at(cq, polled++);

		wc[i] = completion->wc;
		if (!(completion->wc.opcode & IBV_WC_RECV))
			efa_store_release(&completion->qp->requester.freed,
					  completion->frees);
	}
	efa_store(&cq->polled, polled);
	rc_unlock(engine);
	return count;
}

void rc_cq_remove(struct rc_cq *cq, const struct rc_qp *qp)
{
	uint32_t first = efa_load(&cq->added);

	/* Those that stay move towards the end, so no count ever goes back. */
	for (uint32_t i = first; i != efa_load(&cq->polled); i--)
		if (rc_completion_at(cq, i - 1)->qp != qp)
			*rc_completion_at(cq, --first) =
				*rc_completion_at(cq, i - 1);
	efa_store(&cq->polled, first);
}

int rc_cq_attach(struct rc_cq *cq)
{
	int err = cq->has_channel && !cq->bell ? rc_bell_create(cq) : 0;

	if (!err)
		cq->users++;
	return err;
}

void rc_cq_detach(struct rc_cq *cq)
{
	cq->users--;
}

struct ibv_cq_ex *rc_cq_adopt(struct ibv_cq_ex *ex, bool has_channel)
{
	struct efa_cq *hardware = ex ? to_efa_cq(ibv_cq_ex_to_cq(ex)) : NULL;
	struct rc_cq *cq;

	/* Whoever reads such a ring would miss the completions beside it. */
	if (!hardware || hardware->external)
		return ex;
	cq = efa_zalloc(sizeof(*cq), 0);
	if (!cq) {
		efa_cq_ops.destroy_cq(ibv_cq_ex_to_cq(ex));
		return efa_fail(ENOMEM);
	}
	cq->engine = to_rc_engine(ex->context);
	cq->hardware = hardware;
	cq->has_channel = has_channel;
	cq->bell_qp_num = RC_NO_BELL;
	hardware->rc = cq;
	rc_poll_init(cq);
	return ex;
}

static struct ibv_cq_ex *rc_create_cq_ex(struct ibv_context *context,
					 struct ibv_cq_init_attr_ex *attr)
{
	return rc_cq_adopt(efa_cq_ops.create_cq_ex(context, attr),
			   attr->channel);
}

static struct ibv_cq *rc_create_cq(struct ibv_context *context, int cqe,
				   struct ibv_comp_channel *channel,
				   int comp_vector)
{
	struct ibv_cq *cq =
		efa_cq_ops.create_cq(context, cqe, channel, comp_vector);

	return ibv_cq_ex_to_cq(rc_cq_adopt((struct ibv_cq_ex *)cq, channel));
}

static int rc_destroy_cq(struct ibv_cq *ibv)
{
	struct rc_cq *cq = to_rc_cq(ibv);
	int err;

	if (!cq)
		return efa_cq_ops.destroy_cq(ibv);
	if (cq->users)
		return rc_refuse(cq->engine, EBUSY,
				 "a CQ is still in use; destroy its QPs first");
	err = rc_bell_destroy(cq) ?: efa_cq_ops.destroy_cq(ibv);
	if (err)
		return err;
	rc_lock(cq->engine);
	disarm(cq);
	rc_unlock(cq->engine);
	free(cq->ring);
	free(cq);
	return 0;
}

/*
 * The card has no solicited events, so on a CQ that also serves UD or SRD their
 * every completion raises one.
 */
static int rc_req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
	struct rc_cq *cq = to_rc_cq(ibv);
	int err;

	if (!cq)
		return efa_event_ops.req_notify_cq(ibv, solicited_only);
	if (!cq->has_channel)
		return 0;
	err = efa_event_ops.req_notify_cq(ibv, 0);
	if (err)
		return err;
	rc_lock(cq->engine);
	cq->only_solicited =
		solicited_only && (!cq->is_armed || cq->only_solicited);
	cq->engine->armed_cqs += !cq->is_armed;
	cq->is_armed = true;
	rc_arm(cq->engine);
	rc_unlock(cq->engine);
	return 0;
}

const struct verbs_context_ops rc_cq_ops = {
	.create_cq = rc_create_cq,
	.create_cq_ex = rc_create_cq_ex,
	.destroy_cq = rc_destroy_cq,
	.poll_cq = rc_poll_cq,
	.req_notify_cq = rc_req_notify_cq,
};
