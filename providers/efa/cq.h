/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A completion queue is one hardware CQ, which is one ring for each of the
 * card's sub-CQs. The poller sees them as a circle.
 */
#ifndef EFA_CQ_H
#define EFA_CQ_H

#include "wq.h"

/* Fields of a completion's first eight bytes, read as one word. */
enum {
	EFA_HEAD_STATUS_SHIFT = 16,
	EFA_HEAD_FLAGS_SHIFT = 24,
	EFA_HEAD_QP_SHIFT = 32,
	EFA_HEAD_LENGTH_SHIFT = 48,
};

#define EFA_HEAD_FLAGS(flags) ((uint64_t)(flags) << EFA_HEAD_FLAGS_SHIFT)
#define EFA_HEAD_RECV \
	EFA_HEAD_FLAGS(EFA_IO_RECV_QUEUE << EFA_IO_CQE_QUEUE_SHIFT)
#define EFA_HEAD_TAG                                                  \
	(EFA_HEAD_FLAGS(EFA_IO_CQE_QUEUE_MASK) | (uint64_t)UINT16_MAX \
							 << EFA_HEAD_QP_SHIFT)
/* Far from the tag of any completion. */
#define EFA_NO_TAG (1ULL << 63)

/* The queues that complete on one ring, by the low bits of their tags. */
struct efa_wq_table {
	struct efa_retired retired;
	size_t mask;
	struct efa_wq *_Atomic slots[]; /* never NULL */
};

/* Both locks guard only the writers. */
struct efa_ring {
	uint8_t *entries;
	_Atomic uint64_t consumed; /* under the CQ's lock */
	uint32_t mask;
	uint32_t phase_factor; /* moves the lap's bit of a place to the phase */
	struct efa_ring *next;
	/* Under the context's rings_mutex */
	struct efa_wq_table *_Atomic table;
	uint64_t stale_until; /* departed queues' hidden entries end here */
};

/* A completion, out of the ring. Words as struct efa_io_cqe has them. */
struct efa_completion {
	uint64_t head;
	uint64_t source;
	uint64_t extra[2];
};

struct efa_cq {
	struct verbs_cq ibv;
	struct efadv_cq dv;

	struct efa_lock lock EFA_CACHE_ALIGNED;
	/* Written under lock */
	bool ran_dry; /* the open poll has returned ENOENT */
	uint8_t opcode; /* of current, since everyone asks */
	struct efa_ring *_Atomic ring; /* whose turn it is */
	struct efa_completion current;
	atomic_uint events; /* read so far, as the doorbell has them; no lock */
	uint32_t *doorbell; /* or NULL; constant */

	/* Written under rings_mutex */
	atomic_bool can_hide EFA_CACHE_ALIGNED; /* see efa_cq_check_room() */
	uint64_t hiding_slots; /* of send queues that may hide completions */
	uint64_t other_slots; /* of all its other queues */
	struct efa_retired *retired;

	/* Constant */
	uint32_t depth; /* of each ring; the caller knows only of ibv.cq.cqe */
	bool external; /* the rings may be device memory, or out of reach */
	bool with_sgid;
	uint8_t *buffer; /* the rings, or NULL if the CPU cannot see them */
	struct efa_pd *domain;
	struct rc_cq *rc; /* NULL unless it can serve RC queues too */
	struct efa_mapping ring_map, doorbell_map;
	struct efa_ring rings[] EFA_CACHE_ALIGNED;
};

static inline struct efa_cq *to_efa_cq(struct ibv_cq *cq)
{
	return container_of(cq, struct efa_cq, ibv.cq);
}

static inline struct efa_context *efa_cq_context(struct efa_cq *cq)
{
	return to_efa_context(cq->ibv.cq.context);
}

/* Tells the card how many entries have been consumed, over all rings. */
EFA_INLINE void efa_cq_doorbell(struct efa_cq *cq, uint32_t arm)
{
	const struct efa_ring *ring = cq->rings;
	uint16_t count = efa_load(&ring->consumed);

	while (unlikely((ring = ring->next) != cq->rings))
		count += efa_load(&ring->consumed);
	mmio_write32(cq->doorbell, count | efa_load(&cq->events) | arm);
}

EFA_INLINE const void *efa_ring_entry(const struct efa_ring *ring,
				      uint64_t position)
{
	return ring->entries + (position & ring->mask) * EFA_IO_CQE_SIZE;
}

/* Whether the card has written the entry at @position. Gives its head if so. */
EFA_INLINE bool efa_ring_peek(const struct efa_ring *ring, uint64_t position,
			      uint64_t *head)
{
	*head = efa_load_acquire(
		(const _Atomic uint64_t *)efa_ring_entry(ring, position));
	return ((uint32_t)*head ^ (uint32_t)position * ring->phase_factor) &
	       EFA_HEAD_FLAGS(EFA_IO_CQE_PHASE);
}

/* Whether any ring has an entry to poll. Needs no lock, and so may be stale. */
EFA_INLINE bool efa_cq_has_entry(const struct efa_cq *cq)
{
	const struct efa_ring *ring = cq->rings;
	uint64_t head;

	while (!efa_ring_peek(ring, efa_load(&ring->consumed), &head)) {
		ring = ring->next;
		if (likely(ring == cq->rings))
			return false;
	}
	return true;
}

/*
 * Multiplying by 66 moves the receive-queue bit from 26 up to 32, and makes the
 * QP number, which starts there, even. So each queue gets its own index. An id
 * in the low 16 bits of @tag is too small to change it.
 */
EFA_INLINE size_t efa_table_index(size_t mask, uint64_t tag)
{
	return tag * 66 >> EFA_HEAD_QP_SHIFT & mask;
}

/* The only queue that an entry can belong to. The caller compares tags. */
EFA_INLINE struct efa_wq *efa_ring_lookup(const struct efa_ring *ring,
					  uint64_t tag)
{
	struct efa_wq_table *table = efa_load_acquire(&ring->table);

	return efa_load_acquire(
		&table->slots[efa_table_index(table->mask, tag)]);
}

/* cq.c. The ring gets @headroom entries more than the caller is told of. */
struct ibv_cq_ex *efa_cq_create(struct ibv_context *context,
				struct ibv_cq_init_attr_ex *attr,
				const struct efadv_cq_init_attr *efa,
				uint32_t headroom);

/* rc/completion.c. Lets a new CQ, or NULL, serve RC too, or destroys it. */
struct ibv_cq_ex *rc_cq_adopt(struct ibv_cq_ex *cq, bool has_channel);

/* ring.c */
int efa_rings_init(struct efa_cq *cq);
void efa_rings_free(struct efa_cq *cq);
/* Lists @wq under its tag, in the place of any queue that had it before. */
int efa_cq_attach(struct efa_cq *cq, struct efa_wq *wq, struct efa_ring *ring,
		  uint64_t tag);
/* Unlists @wq if it is listed, and frees it once no poll can be reading it. */
void efa_cq_release(struct efa_cq *cq, struct efa_wq *wq);
/* Notes that queues with so many slots have come, or if negative have gone. */
void efa_cq_reserve(struct efa_cq *cq, int64_t hiding, int64_t others);
/*
 * Whether hidden completions are sure to fit: 0; ENOMEM, until the CQ has been
 * polled; or EINVAL, with the depth that its queues can fill in @needed.
 */
int efa_cq_check_room(struct efa_cq *cq, uint64_t *needed);

/* poll.c */
void efa_poll_init(struct efa_cq *cq);

#endif
