// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ibv_post_recv. Descriptors are written in place: the card reads none until a
 * doorbell covers it, so those of a refused request are simply not counted.
 */
#include "probe.h"
#include "qp.h"

enum problem {
	FINE,
	FULL,
	STATE,
	SGES,
	LKEY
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
	if (problem == SGES)
		return efa_refuse(
			ctx, EINVAL,
			"QP %u: %d SGEs in a receive, and max_recv_sge is %u; use fewer, or create the QP with more",
			qp_num, wr->num_sge, qp->rq.max_sge);
	return efa_refuse(
		ctx, EINVAL,
		"QP %u: an lkey has more than 24 bits; use the one that ibv_reg_mr gave",
		qp_num);
}

/* @marks are the id and the first and last bits, in their places. */
EFA_INLINE void put_descriptor(struct efa_rq *rq, uint32_t index,
			       const struct ibv_sge *sge, uint64_t marks)
{
	uint64_t *words = (uint64_t *)&rq->ring[index & rq->mask];
	uint64_t length = min_t(uint32_t, sge->length, UINT16_MAX);

	words[0] = sge->addr;
	words[1] = marks | length << 16 | (uint64_t)sge->lkey << 32;
}

#define FIRST ((uint64_t)EFA_IO_RX_FIRST << 32)
#define LAST ((uint64_t)EFA_IO_RX_LAST << 32)

EFA_INLINE enum problem post_one(struct efa_rq *rq,
				 const struct ibv_recv_wr *wr, uint32_t posted,
				 uint32_t *descriptors)
{
	static const struct ibv_sge empty;
	const struct ibv_sge *sge = wr->sg_list;
	uint32_t count = wr->num_sge, index = *descriptors;
	uint64_t marks;

	if (unlikely(count > rq->max_sge))
		return SGES;
	if (unlikely(efa_wq_is_full(&rq->poster, &rq->wq, posted)))
		return FULL;
	marks = efa_wq_take_id(&rq->poster, posted, wr->wr_id) | FIRST;
	if (unlikely(count != 1)) {
		/* The card has no way to say "no SGE". */
		if (!count)
			sge = &empty;
		for (; count > 1; count--, sge++, marks = 0) {
			if (unlikely(sge->lkey > EFA_IO_LKEY_MASK))
				return LKEY;
			put_descriptor(rq, index++, sge, marks);
		}
	}
	if (unlikely(sge->lkey > EFA_IO_LKEY_MASK))
		return LKEY;
	put_descriptor(rq, index, sge, marks | LAST);
	*descriptors = index + 1;
	efa_probe_post_recv(rq->poster.qp_num, wr->wr_id);
	return FINE;
}

static int efa_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr,
			 struct ibv_recv_wr **bad_wr)
{
	struct efa_qp *qp = to_efa_qp(ibv);
	struct efa_rq *rq = &qp->rq;
	enum problem problem = FINE;
	uint32_t posted, descriptors;

	if (unlikely(!wr))
		return 0;
	if (unlikely(ibv->state == IBV_QPS_RESET ||
		     ibv->state == IBV_QPS_ERR)) {
		*bad_wr = wr;
		return refuse(qp, wr, STATE);
	}
	efa_lock(&rq->poster.lock);
	posted = rq->poster.posted;
	descriptors = rq->descriptors;
	do {
		problem = post_one(rq, wr, posted, &descriptors);
		if (unlikely(problem))
			break;
		posted++;
	} while ((wr = wr->next));
	if (likely(!problem) || posted != rq->poster.posted) {
		rq->poster.posted = posted;
		rq->descriptors = descriptors;
		efa_rq_doorbell(rq->doorbell, descriptors);
	}
	efa_unlock(&rq->poster.lock);
	if (likely(!problem))
		return 0;
	*bad_wr = wr;
	return problem == FULL ? ENOMEM : refuse(qp, wr, problem);
}

const struct verbs_context_ops efa_recv_ops = {
	.post_recv = efa_post_recv,
};
