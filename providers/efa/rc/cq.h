/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The RC side of a CQ. The hardware CQ goes on serving UD and SRD queues, and
 * RC completions wait beside it, in a ring in the heap.
 */
#ifndef EFA_RC_CQ_H
#define EFA_RC_CQ_H

#include "qp.h"

#define RC_NO_BELL UINT32_MAX

struct rc_completion {
	struct ibv_wc wc;
	struct rc_qp *qp;
	uint32_t frees; /* a send's: the queue is free up to this count */
};

struct rc_cq {
	/* Constant */
	struct rc_engine *engine;
	struct efa_cq *hardware;
	struct ibv_cq_ex native; /* only for its functions */
	bool has_channel;

	struct rc_completion *ring;
	uint32_t size; /* a power of two, or 0 */
	struct rc_completion lost; /* takes one for which there is no memory */
	/* Also read without the lock */
	_Atomic uint32_t polled, added;
	atomic_uint users; /* RC queues; under control */
	struct ibv_qp *bell; /* see bell.c; or NULL */
	atomic_uint bell_qp_num; /* or RC_NO_BELL */
	bool is_armed, only_solicited;

	/* The hardware CQ filled the last poll. A race only costs fairness. */
	atomic_bool software_first;
	/* An extended poll holds this from start to end, and owns the rest. */
	struct efa_lock poll_lock;
	bool native_is_open, current_is_native;
	struct ibv_wc current;
};

static inline struct rc_cq *to_rc_cq(struct ibv_cq *cq)
{
	return to_efa_cq(cq)->rc;
}

/* completion.c */
/* For a full ring. If there is no memory, @qp fails. */
EFA_COLD bool rc_cq_make_room(struct rc_cq *cq, struct rc_qp *qp);
/* Raises the event that the CQ is armed for. */
void rc_cq_notify(struct rc_cq *cq);
/* Under control only: counts an RC queue among those that it serves. */
int rc_cq_attach(struct rc_cq *cq);
void rc_cq_detach(struct rc_cq *cq);
/* Takes up to @wanted completions. It takes the lock, and makes progress. */
int rc_cq_take(struct rc_cq *cq, int wanted, struct ibv_wc *wc);
void rc_cq_remove(struct rc_cq *cq, const struct rc_qp *qp);

/* polling.c */
int rc_poll_cq(struct ibv_cq *cq, int wanted, struct ibv_wc *wc);
void rc_poll_init(struct rc_cq *cq);

/* bell.c. Only the second runs under the lock. */
int rc_bell_create(struct rc_cq *cq);
void rc_bell_ring(struct rc_cq *cq);
int rc_bell_destroy(struct rc_cq *cq);
void rc_bells_free(struct rc_engine *engine);

EFA_INLINE struct rc_completion *rc_completion_at(const struct rc_cq *cq,
						  uint32_t count)
{
	return &cq->ring[count & (cq->size - 1)];
}

/*
 * Adds a completion for the caller to fill in, which has @qp's number and is
 * otherwise zero. @is_urgent is for one that is solicited or has failed.
 */
EFA_INLINE struct rc_completion *rc_cq_add(struct rc_cq *cq, struct rc_qp *qp,
					   bool is_urgent)
{
	uint32_t added = efa_load(&cq->added);
	struct rc_completion *completion;

	if (unlikely(added - efa_load(&cq->polled) == cq->size) &&
	    !rc_cq_make_room(cq, qp))
		return &cq->lost;
	completion = rc_completion_at(cq, added);
	*completion = (struct rc_completion){ .wc.qp_num = qp->ibv.qp.qp_num,
					      .qp = qp };
	efa_store(&cq->added, added + 1);
	if (unlikely(cq->is_armed) && (is_urgent || !cq->only_solicited))
		rc_cq_notify(cq);
	return completion;
}

#endif
