/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A queue pair. Each queue's poster lock guards the rest of its struct. */
#ifndef EFA_QP_H
#define EFA_QP_H

#include "cq.h"

/* A send descriptor without its fourth word, which is always zero. */
struct efa_staged {
	uint64_t header[3];
	uint64_t body[]; /* 4 words, or 12 in a wide queue */
};

enum {
	EFA_BODY_WORDS = 4,
	EFA_BODY_WORDS_WIDE = 12,
};

struct efa_sq {
	struct efa_poster poster;
	uint8_t *ring;
	uint32_t *doorbell;
	/* Send flags need no more thought if flag_mask leaves flag_value. */
	uint32_t flag_mask, flag_value;

	uint32_t rung; /* what the doorbell has covered, of poster.posted */
	uint32_t max_batch;
	uint32_t max_sge, max_inline;
	bool wide, sig_all, inline_write;

	/* Between ibv_wr_start() and its end */
	int error;
	bool has_tracked;
	struct efa_staged *staged; /* the last; before the first, a dummy */
	struct efa_staged
		*stage; /* the dummy, and then room for a full queue */
	uint32_t stride;

	uint32_t track_next; /* the poller's track_tail, once it is published */
	struct efa_wq wq;
} EFA_CACHE_ALIGNED;

struct efa_rq {
	struct efa_poster poster;
	struct efa_io_rx_desc *ring;
	uint32_t *doorbell;
	uint32_t descriptors; /* posted so far */
	uint16_t mask, max_sge;
	struct efa_wq wq;
} EFA_CACHE_ALIGNED;

struct efa_qp {
	struct verbs_qp ibv;
	struct efadv_qp dv;
	struct efa_sq sq;
	struct efa_rq rq;
	struct efa_mapping sq_map, sq_doorbell_map, rq_map, rq_doorbell_map;
};

static inline struct efa_qp *to_efa_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct efa_qp, ibv.qp);
}

static inline struct efa_context *efa_qp_context(struct efa_qp *qp)
{
	return to_efa_context(qp->ibv.qp.context);
}

#define EFA_NO_SRQ \
	"EFA has no shared receive queues; post receives to each QP (one SRD QP reaches every peer)"

/* What a request for a QP comes to. */
struct efa_qp_shape {
	struct ibv_qp_cap cap; /* as granted */
	uint32_t wqe_size, max_batch, rq_descriptors;
	uint64_t send_ops;
};

/* qp_caps.c */
int efa_qp_shape(struct efa_context *ctx,
		 const struct ibv_qp_init_attr_ex *attr,
		 const struct efadv_qp_init_attr *efa,
		 struct efa_qp_shape *shape);

/* wr.c */
int efa_wr_init(struct efa_qp *qp, uint64_t send_ops);

/* unsignalled.c */
void efa_track_reset(struct efa_sq *sq);
/* For a request that is not plainly signalled. Returns the id to send. */
uint32_t efa_track_post(struct efa_sq *sq, uint32_t id, unsigned int flags);

/* Lets the poller see the tracked requests. It must precede their doorbell. */
EFA_INLINE void efa_track_publish(struct efa_sq *sq)
{
	efa_store_release(&sq->wq.track_tail, sq->track_next);
}

#endif
