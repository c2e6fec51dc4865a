// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating and destroying an RC queue pair. */
#include <stdlib.h>

#include "cq.h"

#define SEND_OPS                                                          \
	(IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM |             \
	 IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | \
	 IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |   \
	 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)

static int check_caps(struct efa_context *ctx, const struct ibv_qp_cap *cap,
		      bool has_srq)
{
	const struct {
		const char *name;
		uint32_t asked, limit;
	} caps[] = {
		{ "max_send_wr", cap->max_send_wr, RC_MAX_DEPTH },
		{ "max_send_sge", cap->max_send_sge, RC_MAX_SGE },
		{ "max_inline_data", cap->max_inline_data, RC_MAX_INLINE },
		{ "max_recv_wr", has_srq ? 0 : cap->max_recv_wr, RC_MAX_DEPTH },
		{ "max_recv_sge", has_srq ? 0 : cap->max_recv_sge, RC_MAX_SGE },
	};
	int err = 0;

	for (size_t i = 0; i < sizeof(caps) / sizeof(*caps) && !err; i++)
		err = efa_check_limit(ctx, caps[i].name, caps[i].asked,
				      caps[i].limit);
	return err;
}

static int check_attr(struct efa_context *ctx,
		      const struct ibv_qp_init_attr_ex *attr)
{
	uint32_t mask = attr->comp_mask;
	int err;

	if (mask & IBV_QP_INIT_ATTR_CREATE_FLAGS && !attr->create_flags)
		mask &= ~IBV_QP_INIT_ATTR_CREATE_FLAGS;
	err = efa_check_options(ctx, "comp_mask", mask,
				IBV_QP_INIT_ATTR_PD |
					IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);
	if (!err && mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		err = efa_check_options(ctx, "send_ops_flags",
					attr->send_ops_flags, SEND_OPS);
	if (!err)
		err = efa_check_objects(ctx, attr);
	if (err)
		return err;
	if (attr->srq && attr->srq->context != &ctx->ibv.context)
		return efa_refuse(ctx, EINVAL,
				  "a QP needs an SRQ of its own context");
	if (!to_rc_cq(attr->send_cq) || !to_rc_cq(attr->recv_cq))
		return efa_refuse(
			ctx, EOPNOTSUPP,
			"a CQ in external memory cannot serve an RC QP");
	return check_caps(ctx, &attr->cap, attr->srq);
}

static int make_queues(struct rc_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	struct rc_receive_queue *own = &qp->responder.own;
	struct rc_requester *requester = &qp->requester;
	const struct ibv_qp_cap *asked = &attr->cap;
	uint32_t sges = asked->max_send_sge ?: 1;
	/* A request's SGEs and its inline data share their place. */
	uint32_t body = max_t(uint32_t, sges * sizeof(struct ibv_sge),
			      align(asked->max_inline_data, sizeof(uint64_t)));
	int err = rc_receive_queue_init(own, attr->pd,
					attr->srq ? 0 : asked->max_recv_wr,
					asked->max_recv_sge);

	qp->cap = (struct ibv_qp_cap){
		.max_send_wr = efa_pow2_above(asked->max_send_wr ?: 1),
		.max_recv_wr = own->depth,
		.max_send_sge = sges,
		.max_recv_sge = attr->srq ? 0 : own->max_sge,
		.max_inline_data = body,
	};
	requester->mask = qp->cap.max_send_wr - 1;
	requester->stride = sizeof(struct rc_request) + body;
	requester->requests =
		malloc((size_t)qp->cap.max_send_wr * requester->stride);
	return requester->requests ? err : ENOMEM;
}

static void free_qp(struct rc_qp *qp)
{
	free(qp->requester.requests);
	free(qp->responder.own.receives);
	free(qp);
}

/* What libibverbs' own command would have filled in. */
static void describe(struct rc_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	const struct ibv_qp *srd = &qp->link.srd->qp_base;

	qp->ibv.qp = (struct ibv_qp){
		.context = srd->context,
		.qp_context = attr->qp_context,
		.pd = attr->pd,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.handle = srd->handle,
		.qp_num = srd->qp_num,
		.qp_type = IBV_QPT_RC,
	};
	pthread_mutex_init(&qp->ibv.qp.mutex, NULL);
	pthread_cond_init(&qp->ibv.qp.cond, NULL);
	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		rc_wr_init(qp);
}

/* Under control */
static int attach(struct rc_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	int err = rc_cq_attach(qp->send_cq);

	if (err)
		return err;
	err = rc_cq_attach(qp->recv_cq);
	if (err)
		goto err_send_cq;
	err = rc_link_create(qp, attr->pd);
	if (err)
		goto err_recv_cq;
	describe(qp, attr);
	if (qp->srq)
		qp->srq->users++;
	rc_lock(qp->engine);
	list_add_tail(&qp->engine->qps, &qp->link_all);
	rc_unlock(qp->engine);
	/* On a card with no events, the thread has to start looking. */
	if (!qp->engine->channel)
		rc_thread_wake(qp->engine);
	return 0;

err_recv_cq:
	rc_cq_detach(qp->recv_cq);
err_send_cq:
	rc_cq_detach(qp->send_cq);
	return err;
}

static struct ibv_qp *rc_create_qp_ex(struct ibv_context *context,
				      struct ibv_qp_init_attr_ex *attr)
{
	struct rc_engine *engine = to_rc_engine(context);
	struct rc_qp *qp;
	int err;

	if (attr->qp_type != IBV_QPT_RC)
		return efa_qp_create(context, attr, NULL);
	err = check_attr(engine->ctx, attr);
	if (err)
		return efa_fail(err);
	qp = efa_zalloc(sizeof(*qp), 0);
	if (!qp)
		return NULL;
	qp->engine = engine;
	qp->send_cq = to_rc_cq(attr->send_cq);
	qp->recv_cq = to_rc_cq(attr->recv_cq);
	qp->srq = attr->srq ? to_rc_srq(attr->srq) : NULL;
	qp->sig_all = attr->sq_sig_all;
	pthread_mutex_lock(&engine->control);
	err = make_queues(qp, attr) ?: attach(qp, attr);
	pthread_mutex_unlock(&engine->control);
	if (err) {
		free_qp(qp);
		return efa_fail(err);
	}
	attr->cap = qp->cap;
	return &qp->ibv.qp;
}

static struct ibv_qp *rc_create_qp(struct ibv_pd *pd,
				   struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex ex = efa_qp_attr_ex(pd, attr);
	struct ibv_qp *qp = rc_create_qp_ex(pd->context, &ex);

	attr->cap = ex.cap;
	return qp;
}

/* Under control. If the kernel refuses, the QP is left in ERR. */
static int detach(struct rc_qp *qp)
{
	struct rc_engine *engine = qp->engine;
	int err;

	rc_lock(engine);
	rc_forget(qp);
	rc_unlock(engine);
	err = rc_link_destroy(qp);
	if (err)
		return err;
	/* This also waits for a poll that has met its last completions. */
	rc_lock(engine);
	list_del(&qp->link_all);
	rc_progress(engine);
	rc_unlock(engine);
	if (qp->srq)
		qp->srq->users--;
	rc_cq_detach(qp->send_cq);
	rc_cq_detach(qp->recv_cq);
	return 0;
}

static int rc_destroy_qp(struct ibv_qp *ibv)
{
	struct rc_engine *engine = to_rc_engine(ibv->context);
	struct rc_qp *qp = to_rc_qp(ibv);
	int err;

	if (ibv->qp_type != IBV_QPT_RC)
		return efa_qp_ops.destroy_qp(ibv);
	pthread_mutex_lock(&engine->control);
	err = detach(qp);
	pthread_mutex_unlock(&engine->control);
	if (err)
		return err;
	rc_async_finish(engine, ibv, qp->events);
	free_qp(qp);
	return 0;
}

void rc_qps_free(struct rc_engine *engine)
{
	struct rc_qp *qp, *next;

	/* A child's copy of the context names its parent's QPs. */
	list_for_each_safe(&engine->qps, qp, next, link_all)
		if (!engine->is_forked && !detach(qp))
			free_qp(qp);
}

const struct verbs_context_ops rc_qp_ops = {
	.create_qp = rc_create_qp,
	.create_qp_ex = rc_create_qp_ex,
	.destroy_qp = rc_destroy_qp,
};
