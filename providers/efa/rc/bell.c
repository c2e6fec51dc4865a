// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Completion events for RC. Only the kernel can write to a completion channel,
 * and only for the card. So a CQ with a channel gets a bell: a UD QP that sends
 * an empty message to itself. The send completes in the caller's hardware CQ,
 * which raises the event, and polls leave that completion out.
 */
#include <stdlib.h>

#include "cq.h"

enum {
	DEPTH = 16,
	QKEY = 1,
	SINK_DEPTH = 4096,
};

/* What all bells of a context share */
struct rc_bells {
	struct ibv_pd *pd;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	struct ibv_cq *sink; /* of their receives */
	uint8_t inbox[EFA_IO_UD_OFFSET]; /* only the card touches it */
};

static void free_bells(struct rc_bells *bells)
{
	if (bells->sink)
		efa_cq_ops.destroy_cq(bells->sink);
	if (bells->mr)
		efa_dereg_mr(verbs_get_mr(bells->mr));
	if (bells->ah)
		ibv_destroy_ah(bells->ah);
	if (bells->pd)
		ibv_dealloc_pd(bells->pd);
	free(bells);
}

void rc_bells_free(struct rc_engine *engine)
{
	if (engine->bells && !engine->is_forked)
		free_bells(engine->bells);
}

static bool fill_bells(struct rc_bells *bells, struct efa_context *ctx)
{
	struct ibv_cq_init_attr_ex sink = { .cqe = min_t(uint32_t, SINK_DEPTH,
							 ctx->max_cqe) };
	struct ibv_ah_attr self = { .is_global = 1, .port_num = 1 };
	struct ibv_context *context = &ctx->ibv.context;

	bells->pd = ibv_alloc_pd(context);
	if (!bells->pd || ibv_query_gid(context, 1, 0, &self.grh.dgid))
		return false;
	bells->ah = ibv_create_ah(bells->pd, &self);
	if (!bells->ah)
		return false;
	bells->mr = efa_reg_mr(bells->pd, bells->inbox, sizeof(bells->inbox),
			       (uintptr_t)bells->inbox, IBV_ACCESS_LOCAL_WRITE);
	if (!bells->mr)
		return false;
	bells->sink = ibv_cq_ex_to_cq(efa_cq_create(
		context, &sink, &(struct efadv_cq_init_attr){}, 0));
	if (bells->sink)
		verbs_init_cq(bells->sink, context, NULL, NULL);
	return bells->sink;
}

static struct rc_bells *make_bells(struct efa_context *ctx)
{
	struct rc_bells *bells = calloc(1, sizeof(*bells));
	int err;

	if (!bells || fill_bells(bells, ctx))
		return bells;
	err = errno;
	free_bells(bells);
	return efa_fail(err);
}

static struct ibv_sge inbox(const struct rc_bells *bells, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)bells->inbox, length,
				 bells->mr->lkey };
}

/* Keeps the receive queue full, so that the card has nothing to drop. */
static void refill(struct rc_bells *bells, struct ibv_qp *bell)
{
	struct ibv_sge sge = inbox(bells, sizeof(bells->inbox));
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;
	struct ibv_wc wc[DEPTH];

	while (efa_poll_ops.poll_cq(bells->sink, DEPTH, wc) == DEPTH)
		;
	while (!efa_recv_ops.post_recv(bell, &wr, &bad))
		;
}

int rc_bell_create(struct rc_cq *cq)
{
	struct rc_engine *engine = cq->engine;
	struct ibv_qp_init_attr attr = {
		.send_cq = &cq->hardware->ibv.cq,
		.cap = { DEPTH, DEPTH, 1, 1 },
		.qp_type = IBV_QPT_UD,
		.sq_sig_all = 1,
	};
	struct ibv_qp *bell;
	int err;

	if (!engine->bells)
		engine->bells = make_bells(engine->ctx);
	if (!engine->bells)
		return errno;
	attr.recv_cq = engine->bells->sink;
	bell = efa_qp_ops.create_qp(engine->bells->pd, &attr);
	if (!bell)
		return errno;
	err = rc_native_start(bell, QKEY);
	if (err) {
		ibv_destroy_qp(bell);
		return err;
	}
	rc_lock(engine);
	cq->bell = bell;
	efa_store(&cq->bell_qp_num, bell->qp_num);
	rc_unlock(engine);
	return 0;
}

/*
 * The queue can only be full of completions that the caller has not polled
 * since they raised their events.
 */
void rc_bell_ring(struct rc_cq *cq)
{
	struct rc_bells *bells = cq->engine->bells;
	struct ibv_sge nothing = inbox(bells, 0);
	struct ibv_send_wr *bad, wr = {
		.sg_list = &nothing,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.wr.ud = { bells->ah, cq->bell->qp_num, QKEY },
	};

	if (cq->engine->is_forked)
		return;
	refill(bells, cq->bell);
	ibv_post_send(cq->bell, &wr, &bad);
}

int rc_bell_destroy(struct rc_cq *cq)
{
	int err = cq->bell ? ibv_destroy_qp(cq->bell) : 0;

	if (err)
		return err;
	cq->bell = NULL;
	efa_store(&cq->bell_qp_num, RC_NO_BELL);
	return 0;
}
