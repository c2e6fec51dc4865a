/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A queue pair. Each queue's poster lock guards the rest of its struct. */
#ifndef EFA_QP_H
#define EFA_QP_H

#include "cq.h"

/*
 * A request of an open batch. Each field is stored and loaded whole, since
 * reading across narrower stores would stall.
 */
struct efa_staged {
	uint64_t wr_id;
	uint64_t control; /* the first word, less id, phase and QP */
	uint64_t options; /* the second word, less the AH */
	uint32_t qkey;
	uint16_t qp_num, ahn;
	uint64_t body[]; /* 4 words, or 12 in a wide queue */
};

/* Why a send queue needs the general instances of the posting verbs. */
enum efa_sq_mode {
	EFA_SQ_WIDE = 1 << 0,
	EFA_SQ_TRACKING = 1 << 1, /* see unsignalled.h */
	EFA_SQ_ODD_BATCH = 1 << 2, /* it has failed, or is unsignalled */
	EFA_SQ_UNUSED = 1 << 3, /* efa_wq.is_used is yet to be set */
};

enum {
	EFA_BODY_WORDS = 4,
	EFA_BODY_WORDS_WIDE = 12,
};

struct efa_sq {
	struct efa_poster poster;
	void *ring;
	uint32_t *doorbell;
	uint32_t phase_factor; /* moves the lap's bit of a count to the phase */
	uint16_t max_batch;
	uint8_t mode; /* enum efa_sq_mode */
	uint8_t max_sge;
	/* A signalled request's flags leave flag_value under flag_mask. */
	uint32_t flag_mask, flag_value;

	uint32_t max_inline;
	bool sig_all, inline_write;
	/* Unsignalled requests join this group, which has so many so far. */
	uint32_t group;
	uint64_t group_size;

	/* Between ibv_wr_start() and its end */
	struct efa_staged *staged; /* the last; before the first, a dummy */
	struct efa_staged *stage_end; /* the last that is known to have room */
	struct efa_staged *stage; /* the dummy, and then a full queue's worth */
	size_t stride;
	int error;
} EFA_CACHE_ALIGNED;

struct efa_rq {
	struct efa_poster poster;
	struct efa_io_rx_desc *ring;
	uint32_t *doorbell;
	uint32_t descriptors; /* posted so far */
	uint32_t mask, max_sge;
	struct ibv_mr *empty_mr; /* for receives with no SGE, or NULL */
} EFA_CACHE_ALIGNED;

struct efa_qp {
	struct verbs_qp ibv;
	struct efadv_qp dv;
	struct efa_sq sq;
	struct efa_rq rq;
	struct efa_mapping sq_map, sq_doorbell_map, rq_map, rq_doorbell_map;
	/* What each queue has reserved in its CQ */
	uint32_t send_slots, recv_slots;
};

static inline struct efa_qp *to_efa_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct efa_qp, ibv.qp);
}

static inline struct efa_context *efa_qp_context(struct efa_qp *qp)
{
	return to_efa_context(qp->ibv.qp.context);
}

static inline struct efa_qp *efa_sq_qp(struct efa_sq *sq)
{
	return container_of(sq, struct efa_qp, sq);
}

#define EFA_NO_SRQ \
	"EFA has no shared receive queues; post receives to each QP (one SRD QP reaches every peer), or set EFA_RC=1 and use RC QPs"

/* What a request for a QP comes to. */
struct efa_qp_shape {
	struct ibv_qp_cap cap; /* as granted */
	uint32_t wqe_size, max_batch, rq_descriptors;
	uint64_t send_ops;
};

/* qp.c. @efa is NULL for a UD QP. */
struct ibv_qp *efa_qp_create(struct ibv_context *context,
			     struct ibv_qp_init_attr_ex *attr,
			     const struct efadv_qp_init_attr *efa);
struct ibv_qp_init_attr_ex efa_qp_attr_ex(struct ibv_pd *pd,
					  const struct ibv_qp_init_attr *attr);

/* qp_caps.c. Each explains what it refuses. */
int efa_check_limit(struct efa_context *ctx, const char *name, uint32_t asked,
		    uint32_t limit);
int efa_check_options(struct efa_context *ctx, const char *name, uint64_t asked,
		      uint64_t allowed);
int efa_check_objects(struct efa_context *ctx,
		      const struct ibv_qp_init_attr_ex *attr);
int efa_qp_shape(struct efa_context *ctx,
		 const struct ibv_qp_init_attr_ex *attr,
		 const struct efadv_qp_init_attr *efa,
		 struct efa_qp_shape *shape);

/* wr.c */
int efa_wr_init(struct efa_qp *qp, uint64_t send_ops);

#endif
