// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Receive queues, a QP's own and shared ones. The card sees neither. */
#include <stdlib.h>

#include "qp.h"

EFA_INLINE size_t receive_size(uint32_t sges)
{
	return offsetof(struct rc_receive, sge) + sges * sizeof(struct ibv_sge);
}

EFA_INLINE struct rc_receive *receive_at(const struct rc_receive_queue *queue,
					 uint32_t count)
{
	return queue->receives +
	       (count & (queue->depth - 1)) * receive_size(queue->max_sge);
}

int rc_receive_queue_init(struct rc_receive_queue *queue, struct ibv_pd *pd,
			  uint32_t depth, uint32_t max_sge)
{
	*queue = (struct rc_receive_queue){
		.pd = pd,
		.depth = depth ? efa_pow2_above(depth) : 0,
		.max_sge = max_sge ?: 1,
		.room = UINT32_MAX,
	};
	if (!depth)
		return 0;
	queue->receives = malloc(queue->depth * receive_size(queue->max_sge));
	return queue->receives ? 0 : ENOMEM;
}

static void check_limit(struct rc_engine *engine, struct rc_srq *srq)
{
	if (srq->queue.posted - srq->queue.taken >= srq->limit)
		return;
	srq->limit = 0;
	rc_async_raise(engine, &srq->ibv, IBV_EVENT_SRQ_LIMIT_REACHED,
		       &srq->events);
}

bool rc_receive_take(struct rc_qp *qp)
{
	struct rc_srq *srq = qp->srq;
	struct rc_receive_queue *queue = srq ? &srq->queue : &qp->responder.own;
	struct rc_receive *to = &qp->responder.receive;
	const struct rc_receive *from;

	if (queue->taken == queue->posted) {
		if (srq) {
			srq->is_awaited = true;
			check_limit(qp->engine, srq);
		}
		return false;
	}
	from = receive_at(queue, queue->taken++);
	memcpy(to, from, receive_size(1));
	for (uint32_t i = 1; i < from->sges; i++)
		to->sge[i] = from->sge[i];
	if (!srq)
		return true;
	/* The peer hears of a shared receive only once it has been used. */
	qp->responder.own.posted++;
	check_limit(qp->engine, srq);
	return true;
}

EFA_INLINE int post_one(struct rc_engine *engine,
			struct rc_receive_queue *queue,
			const struct ibv_recv_wr *wr)
{
	struct rc_buffers list = { queue->pd, wr->sg_list, wr->num_sge };
	struct rc_receive *receive;
	uint64_t length = 0;

	if (unlikely(list.count > queue->max_sge))
		return rc_refuse(
			engine, EINVAL,
			"%d SGEs in a receive, and its queue takes %u; use fewer, or create it with more",
			wr->num_sge, queue->max_sge);
	if (unlikely(queue->posted - queue->taken == queue->depth))
		return ENOMEM;
	receive = receive_at(queue, queue->posted++);
	for (uint32_t i = 0; i < list.count; i++) {
		rc_copy_sge(&receive->sge[i], &list.sge[i]);
		length += list.sge[i].length;
	}
	receive->wr_id = wr->wr_id;
	receive->sges = list.count;
	receive->length = min_t(uint64_t, length, RC_MAX_MESSAGE);
	/* The peer must not count on one that is going to fail. */
	if (unlikely(rc_buffers_check(engine, list, IBV_ACCESS_LOCAL_WRITE) !=
		     RC_REACHABLE))
		queue->room = 0;
	queue->room = min(queue->room, receive->length);
	return 0;
}

EFA_INLINE int post_list(struct rc_engine *engine,
			 struct rc_receive_queue *queue, struct ibv_recv_wr *wr,
			 struct ibv_recv_wr **bad_wr)
{
	for (; wr; wr = wr->next) {
		int err = post_one(engine, queue, wr);

		if (unlikely(err)) {
			*bad_wr = wr;
			return err;
		}
	}
	return 0;
}

static int rc_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr,
			struct ibv_recv_wr **bad_wr)
{
	struct rc_qp *qp = to_rc_qp(ibv);
	int err;

	if (ibv->qp_type != IBV_QPT_RC)
		return efa_recv_ops.post_recv(ibv, wr, bad_wr);
	rc_lock(qp->engine);
	if (unlikely(qp->srq || qp->attr.qp_state == IBV_QPS_RESET)) {
		*bad_wr = wr;
		err = EINVAL;
		rc_qp_explain(
			qp, "%s",
			qp->srq ?
				"it has a shared receive queue; use ibv_post_srq_recv" :
				"a receive in RESET; take the QP to INIT first");
	} else {
		err = post_list(qp->engine, &qp->responder.own, wr, bad_wr);
		if (unlikely(qp->responder.is_starved ||
			     qp->health == RC_FAILED))
			rc_advance(qp);
	}
	rc_unlock(qp->engine);
	return err;
}

/* Gives the QPs that wait for a shared receive their turn, the oldest first. */
static void feed(struct rc_engine *engine, struct rc_srq *srq)
{
	struct rc_qp *qp, *fed = NULL;

	srq->is_awaited = false;
	list_for_each(&engine->qps, qp, link_all) {
		if (qp->srq != srq || !qp->responder.is_starved)
			continue;
		if (srq->queue.posted != srq->queue.taken)
			fed = qp;
		rc_advance(qp);
	}
	/* So that one busy QP cannot keep every receive from the others */
	if (fed) {
		list_del(&fed->link_all);
		list_add_tail(&engine->qps, &fed->link_all);
	}
}

static int rc_post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr,
			    struct ibv_recv_wr **bad_wr)
{
	struct rc_engine *engine = to_rc_engine(ibv->context);
	struct rc_srq *srq = to_rc_srq(ibv);
	int err;

	rc_lock(engine);
	err = post_list(engine, &srq->queue, wr, bad_wr);
	if (unlikely(srq->is_awaited))
		feed(engine, srq);
	rc_unlock(engine);
	return err;
}

static struct ibv_srq *rc_create_srq(struct ibv_pd *pd,
				     struct ibv_srq_init_attr *init)
{
	struct rc_engine *engine = to_rc_engine(pd->context);
	struct ibv_srq_attr *attr = &init->attr;
	struct rc_srq *srq;

	if (!attr->max_wr || attr->max_wr > RC_MAX_DEPTH ||
	    attr->max_sge > RC_MAX_SGE)
		return efa_fail(rc_refuse(
			engine, EINVAL,
			"an SRQ with max_wr = %u and max_sge = %u: ask for 1 to %u, and at most %u",
			attr->max_wr, attr->max_sge, RC_MAX_DEPTH, RC_MAX_SGE));
	srq = calloc(1, sizeof(*srq));
	if (!srq || rc_receive_queue_init(&srq->queue, pd, attr->max_wr,
					  attr->max_sge)) {
		free(srq);
		return efa_fail(ENOMEM);
	}
	srq->ibv.context = pd->context;
	srq->ibv.srq_context = init->srq_context;
	srq->ibv.pd = pd;
	pthread_mutex_init(&srq->ibv.mutex, NULL);
	pthread_cond_init(&srq->ibv.cond, NULL);
	to_efa_pd(pd)->users++;
	attr->max_wr = srq->queue.depth;
	attr->max_sge = srq->queue.max_sge;
	return &srq->ibv;
}

static struct ibv_srq *rc_create_srq_ex(struct ibv_context *context,
					struct ibv_srq_init_attr_ex *attr)
{
	struct ibv_srq_init_attr basic = { attr->srq_context, attr->attr };
	struct ibv_srq *srq;

	if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) || !attr->pd)
		return efa_fail(rc_refuse(to_rc_engine(context), EINVAL,
					  "an SRQ needs a PD"));
	if (attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE &&
	    attr->srq_type != IBV_SRQT_BASIC)
		return efa_fail(rc_refuse(
			to_rc_engine(context), EOPNOTSUPP,
			"EFA_RC has only basic SRQs, with no XRC or tag matching"));
	srq = rc_create_srq(attr->pd, &basic);
	attr->attr = basic.attr;
	return srq;
}

static int rc_modify_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr,
			 int mask)
{
	struct rc_engine *engine = to_rc_engine(ibv->context);
	struct rc_srq *srq = to_rc_srq(ibv);

	if (mask & ~IBV_SRQ_LIMIT)
		return rc_refuse(
			engine, EINVAL,
			"only an SRQ's limit can change; create it at its full size");
	if (!mask)
		return 0;
	if (attr->srq_limit > srq->queue.depth)
		return rc_refuse(engine, EINVAL,
				 "a limit of %u on an SRQ that holds %u",
				 attr->srq_limit, srq->queue.depth);
	rc_lock(engine);
	srq->limit = attr->srq_limit;
	/* Waiting sends take a refill at once, before its owner can arm it. */
	if (srq->is_awaited)
		feed(engine, srq);
	rc_unlock(engine);
	return 0;
}

static int rc_query_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr)
{
	struct rc_engine *engine = to_rc_engine(ibv->context);
	struct rc_srq *srq = to_rc_srq(ibv);

	rc_lock(engine);
	*attr = (struct ibv_srq_attr){ srq->queue.depth, srq->queue.max_sge,
				       srq->limit };
	rc_unlock(engine);
	return 0;
}

static int rc_destroy_srq(struct ibv_srq *ibv)
{
	struct rc_engine *engine = to_rc_engine(ibv->context);
	struct rc_srq *srq = to_rc_srq(ibv);

	if (srq->users)
		return rc_refuse(
			engine, EBUSY,
			"an SRQ is still in use; destroy its QPs first");
	rc_async_finish(engine, ibv, srq->events);
	to_efa_pd(ibv->pd)->users--;
	free(srq->queue.receives);
	free(srq);
	return 0;
}

const struct verbs_context_ops rc_receive_ops = {
	.create_srq = rc_create_srq,
	.create_srq_ex = rc_create_srq_ex,
	.destroy_srq = rc_destroy_srq,
	.modify_srq = rc_modify_srq,
	.post_recv = rc_post_recv,
	.post_srq_recv = rc_post_srq_recv,
	.query_srq = rc_query_srq,
};
