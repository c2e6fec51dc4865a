/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A completion queue is one hardware CQ, or more (see ring.c), and each of
 * those is one ring for each of the card's sub-CQs. The poller sees only a
 * circle of rings.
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
/* Matches no completion. */
#define EFA_NO_TAG UINT64_MAX

/* The queues that complete on one ring, by the low bits of their tags. */
struct efa_wq_table {
	struct efa_wq_table *older; /* a poller may still be looking at it */
	size_t mask;
	struct efa_wq *_Atomic slots[]; /* never NULL */
};

/*
 * The CQ's lock guards consumed and stale_until, and the context's rings_mutex
 * guards table and next. All four are also read without them.
 */
struct efa_ring {
	uint8_t *entries;
	_Atomic uint64_t consumed;
	uint32_t mask;
	uint32_t phase_factor; /* moves the lap's bit of a place to the phase */
	struct efa_wq_table *_Atomic table;
	struct efa_ring *_Atomic next;
	struct efa_hw_cq *hw;
	_Atomic uint64_t stale_until; /* where departed queues' entries end */
	bool is_visible; /* to the CPU; if not, it polls as empty */
};

struct efa_hw_cq {
	/* Under the CQ's lock */
	uint32_t *doorbell; /* or NULL */
	uint32_t consumed, reported; /* over all its rings */
	bool was_waiting; /* at the last arming, entries were still to be polled
			   */
	/* A CQ with no further ones takes in an event without it. */
	atomic_uint
		fires_at; /* the count of entries that the arming answers to */
	atomic_uint announced; /* the count that its events have stood for */
	atomic_uint events;
	atomic_bool armed;

	/* Under rings_mutex */
	struct efa_hw_cq *_Atomic next;
	atomic_uint committed; /* entries that its queues could fill at once */
	uint32_t hiders; /* send queues that may hide completions */

	uint32_t depth, handle;
	struct efa_ring *rings;
	struct efa_mapping ring_map, doorbell_map;
};

/* A completion, out of the ring. Words as struct efa_io_cqe has them. */
struct efa_completion {
	uint64_t head;
	uint64_t source; /* for a read, the length is where imm would be */
	uint64_t extra[2];
};

struct efa_cq {
	struct verbs_cq ibv;
	struct efadv_cq dv;

	struct efa_lock lock EFA_CACHE_ALIGNED;
	/* Under lock. The first two are also read without it. */
	struct efa_ring *_Atomic ring; /* whose turn it is */
	const void *_Atomic poller; /* the thread between start and end_poll */
	struct efa_completion current;
	enum ibv_wc_opcode opcode; /* of that, since everyone asks */
	/* One hardware CQ, with a doorbell and no channel. Only ever cleared.
	 */
	atomic_bool plain;
	struct efa_hw_cq main;

	/* Under rings_mutex */
	uint32_t queues;
	atomic_bool has_hidden; /* some queue, now or once, could hide
				   completions */
	atomic_bool exposed; /* the caller may be polling the ring itself */

	bool external; /* the ring may be device memory */
	uint8_t create_flags;
	int comp_vector;
	struct efa_pd *domain;
};

static inline struct efa_cq *to_efa_cq(struct ibv_cq *cq)
{
	return container_of(cq, struct efa_cq, ibv.cq);
}

static inline struct efa_context *efa_cq_context(struct efa_cq *cq)
{
	return to_efa_context(cq->ibv.cq.context);
}

#define efa_for_each_hw_cq(hw, cq) \
	for ((hw) = &(cq)->main; hw; (hw) = efa_load_acquire(&(hw)->next))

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

EFA_INLINE void efa_ring_consume_to(struct efa_ring *ring, uint64_t position,
				    uint32_t count)
{
	efa_store(&ring->consumed, position);
	ring->hw->consumed += count;
}

/*
 * One multiplication makes 66 times the QP number, plus 1 for a receive queue.
 * That is as unique in its low bits as twice the number would be.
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

/* The queue of an entry, or NULL if that has been destroyed or reset since. */
EFA_INLINE struct efa_wq *efa_ring_owner(const struct efa_ring *ring,
					 uint64_t position, uint64_t head)
{
	struct efa_wq *wq = efa_ring_lookup(ring, head & EFA_HEAD_TAG);

	return wq->tag == (head & EFA_HEAD_TAG) && position >= wq->birth ? wq :
									   NULL;
}

/* Its address names the calling thread. */
extern __thread char efa_thread __attribute__((tls_model("initial-exec")));

/* For verbs that a thread may call inside its own open poll. */
static inline bool efa_cq_enter(struct efa_cq *cq)
{
	if (!cq->lock.needed || efa_load(&cq->poller) == &efa_thread)
		return false;
	efa_lock(&cq->lock);
	return true;
}

static inline void efa_cq_leave(struct efa_cq *cq, bool entered)
{
	if (entered)
		efa_unlock(&cq->lock);
}

/* cq.c */
/* Returns 0, or an errno; then @by_kernel says whether the card has no more. */
int efa_cq_grow(struct efa_cq *cq, uint32_t depth, struct efa_hw_cq **hw,
		bool *by_kernel);

/* ring.c */
int efa_rings_init(struct efa_cq *cq, struct efa_hw_cq *hw, uint8_t *entries);
void efa_rings_link(struct efa_cq *cq, struct efa_hw_cq *hw);
void efa_rings_unlink(struct efa_cq *cq, struct efa_hw_cq *hw);
void efa_rings_free(struct efa_cq *cq, struct efa_hw_cq *hw);
/* Chooses wq->hw for wq->share entries. It may clear wq->hides. */
int efa_cq_place(struct efa_cq *cq, struct efa_wq *wq);
int efa_cq_attach(struct efa_cq *cq, struct efa_wq *wq, uint32_t sub_cq,
		  uint32_t qp_num, enum efa_io_queue type);
/* Where the card will write next. The CQ must be entered. */
uint64_t efa_ring_end(const struct efa_ring *ring);
/* For each entry without an owner, as it is consumed. */
void efa_ring_skip(struct efa_ring *ring, uint64_t head);
/* Disowns the entries that @wq has in its ring. The CQ must be entered. */
void efa_cq_restart(struct efa_cq *cq, struct efa_wq *wq);
/* Undoes as much of placing and attaching as was done. */
void efa_cq_detach(struct efa_cq *cq, struct efa_wq *wq);

/* event.c. The CQ must be locked or entered. */
void efa_cq_report(struct efa_cq *cq);
void efa_cq_arm_like_main(struct efa_cq *cq, struct efa_hw_cq *hw);

/* poll.c */
void efa_poll_init(struct efa_cq *cq);

#endif
