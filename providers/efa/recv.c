// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ibv_post_recv. Descriptors are written in place: the card reads none until a
 * doorbell covers it, so those of a refused request are simply not counted. The
 * quick instance of the one body takes requests of one SGE.
 */
#include "probe.h"
#include "qp.h"

enum problem {
	FINE,
	FULL,
	STATE,
	SGES
};

static EFA_COLD int refuse(struct efa_qp *qp, const struct ibv_recv_wr *wr,
			   enum problem problem)
{
	struct efa_context *ctx = efa_qp_context(qp);
	uint32_t qp_num = qp->ibv.qp.qp_num;

	if (problem == STATE)
		return efa_refuse(
			ctx, EINVAL,
			"QP %u: a receive in RESET or ERR; take the QP to INIT first",
			qp_num);
	return efa_refuse(
		ctx, EINVAL,
		"QP %u: %d SGEs in a receive, and max_recv_sge is %u; use fewer, or create the QP with more",
		qp_num, wr->num_sge, qp->rq.max_sge);
}

/*
 * The card has no way to say "no SGE", and is only known to take an empty one
 * under a valid key. A QP gets a region for that when it first needs one.
 */
static EFA_COLD bool make_empty_sge(struct efa_qp *qp, struct ibv_sge *sge)
{
	static uint8_t untouched;
	struct efa_rq *rq = &qp->rq;

	*sge = (struct ibv_sge){ .addr = (uintptr_t)&untouched };
	if (!rq->empty_mr)
		rq->empty_mr = efa_reg_mr(qp->ibv.qp.pd, &untouched, 1,
					  sge->addr, IBV_ACCESS_LOCAL_WRITE);
	if (rq->empty_mr)
		sge->lkey = rq->empty_mr->lkey;
	return rq->empty_mr;
}

/* @ends has the first and last bits. Only a first descriptor has an @id. */
EFA_INLINE void put_descriptor(struct efa_rq *rq, uint32_t index,
			       const struct ibv_sge *sge, uint32_t id,
			       uint32_t ends)
{
	struct efa_io_rx_desc *desc = &rq->ring[index & rq->mask];

	desc->addr = sge->addr;
	desc->req_id = id;
	desc->length = min_t(uint32_t, sge->length, UINT16_MAX);
	desc->lkey_ctrl = (sge->lkey & EFA_IO_LKEY_MASK) | ends;
}

EFA_INLINE enum problem post_one(struct efa_qp *qp,
				 const struct ibv_recv_wr *wr, uint32_t posted,
				 uint32_t *descriptors, bool general)
{
	const struct ibv_sge *sge = wr->sg_list;
	uint32_t count = wr->num_sge, index = *descriptors;
	struct efa_rq *rq = &qp->rq;
	struct ibv_sge empty;
	uint32_t id, ends = EFA_IO_RX_FIRST;

	/* A queue that has any room at all takes one SGE. */
	if (unlikely(efa_wq_is_full(&rq->poster, posted)))
		return FULL;
	if (unlikely(general ? count > rq->max_sge : count != 1))
		return SGES;
	id = efa_wq_take_id(&rq->poster, efa_wq_next_id(&rq->poster, posted),
			    wr->wr_id);
	if (!count) {
		if (!make_empty_sge(qp, &empty))
			return FULL;
		sge = &empty;
	}
	for (; count > 1; count--, sge++, id = ends = 0)
		put_descriptor(rq, index++, sge, id, ends);
	put_descriptor(rq, index, sge, id, ends | EFA_IO_RX_LAST);
	*descriptors = index + 1;
	efa_probe_post_recv(qp->ibv.qp.qp_num, wr->wr_id);
	return FINE;
}

EFA_INLINE void finish(struct efa_rq *rq, uint32_t posted, uint32_t descriptors)
{
	rq->poster.posted = posted;
	rq->descriptors = descriptors;
	efa_rq_doorbell(rq->doorbell, descriptors);
	efa_unlock(&rq->poster.lock);
}

static int post_general(struct efa_qp *qp, struct ibv_recv_wr *wr,
			struct ibv_recv_wr **bad_wr, uint32_t posted,
			uint32_t descriptors);

EFA_INLINE int post_body(struct efa_qp *qp, struct ibv_recv_wr *wr,
			 struct ibv_recv_wr **bad_wr, uint32_t posted,
			 uint32_t descriptors, bool general)
{
	struct efa_rq *rq = &qp->rq;
	enum problem problem;

	while (likely(
		!(problem = post_one(qp, wr, posted, &descriptors, general)))) {
		posted++;
		wr = wr->next;
		if (!wr) {
			finish(rq, posted, descriptors);
			return 0;
		}
	}
	if (!general && problem != FULL)
		return post_general(qp, wr, bad_wr, posted, descriptors);
	if (posted != rq->poster.posted)
		finish(rq, posted, descriptors);
	else
		efa_unlock(&rq->poster.lock);
	*bad_wr = wr;
	return problem == FULL ? ENOMEM : refuse(qp, wr, problem);
}

static EFA_NOINLINE int post_general(struct efa_qp *qp, struct ibv_recv_wr *wr,
				     struct ibv_recv_wr **bad_wr,
				     uint32_t posted, uint32_t descriptors)
{
	return post_body(qp, wr, bad_wr, posted, descriptors, true);
}

static int efa_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr,
			 struct ibv_recv_wr **bad_wr)
{
	struct efa_qp *qp = to_efa_qp(ibv);
	struct efa_rq *rq = &qp->rq;

	if (unlikely(!wr))
		return 0;
	if (unlikely(ibv->state < IBV_QPS_INIT || ibv->state >= IBV_QPS_ERR)) {
		*bad_wr = wr;
		return refuse(qp, wr, STATE);
	}
	efa_lock(&rq->poster.lock);
	return post_body(qp, wr, bad_wr, rq->poster.posted, rq->descriptors,
			 false);
}

const struct verbs_context_ops efa_recv_ops = {
	.post_recv = efa_post_recv,
};
