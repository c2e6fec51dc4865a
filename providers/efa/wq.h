/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The request ids of a send or receive queue.
 *
 * Requests complete in any order, so each carries an id, under which its wr_id
 * is kept. Free ids go from the poller back to the poster through a ring with
 * one writer and one reader. Neither ever takes the other's lock, and each has
 * a cache line of its own.
 *
 * The low bits of an id are its slot in the queue's arrays. Those above hold
 * the queue's generation, which differs from that of the last queues that had
 * its QP number.
 */
#ifndef EFA_WQ_H
#define EFA_WQ_H

#include "efa.h"

/* Set in the id of a send whose completion may be hidden or held back. */
enum {
	EFA_ID_TRACKED = 1 << 15
};

/* The poster's half. Its lock guards it. */
struct efa_poster {
	struct efa_lock lock;
	uint32_t posted; /* and covered by a doorbell */
	uint32_t limit; /* the poller's, as last seen */
	uint32_t id_mask;
	uint16_t *ids;
	uintptr_t wr_ids; /* where that array would start if ids indexed it */
	struct efa_wq *wq;
};

/* Element i of an array of these describes slot i, and also group i. */
struct efa_track {
	uint16_t state; /* of the request; the poster's until it is posted */
	uint16_t done; /* unsignalled completions in the group so far */
	/* Once the group has ended: its size, and its signalled request's slot
	 */
	uint16_t size, last;
};

/* Heads memory that is out of use, but that a poll under way may be reading. */
struct efa_retired {
	struct efa_retired *next;
};

/*
 * The poller's half, with the arrays behind it. The lock of the queue's CQ
 * guards it. RESET replaces it with a new one, and so needs no lock.
 */
struct efa_wq {
	struct efa_retired retired;
	/* A completion with these bits needs no more thought; see poll.c. */
	uint64_t fast_tag;
	uint16_t *ids;
	uint64_t *wr_ids;
	uint32_t id_mask;
	uint32_t depth;
	/* How far posted may go. The poster reads it without the lock. */
	_Atomic uint32_t limit;

	/* Constant from efa_cq_attach() on */
	uint32_t generation;
	uint64_t tag; /* the QP number and queue type, as in a completion */
	uint64_t birth; /* entries before this place in the ring are stale */
	struct efa_ring *ring;

	/* See unsignalled.h. */
	struct efa_track *track; /* NULL if every request is signalled */
	_Atomic uint32_t first_group; /* the poster reads it without the lock */
	_Atomic uint32_t open_group; /* the poster writes it, under its own */
	uint32_t held; /* signalled completions that wait */
	bool releasing; /* the ring's next entry has been taken into account */

	/*
	 * The caller has the address of a send ring that takes 64-bit ids, and
	 * has posted through verbs. Each is only ever set, without the lock.
	 */
	atomic_bool is_shown, is_used;
};

/* Returns NULL if there is no memory. */
struct efa_wq *efa_wq_create(uint32_t depth, bool tracks);
/* Starts the poster afresh, on a queue that has been attached to its CQ. */
void efa_wq_adopt(struct efa_poster *poster, struct efa_wq *wq);

/* A card that repeats a completion cannot make the queue any deeper. */
EFA_INLINE void efa_wq_refresh(struct efa_poster *poster)
{
	struct efa_wq *wq = poster->wq;

	poster->limit =
		poster->posted +
		min(efa_load_acquire(&wq->limit) - poster->posted, wq->depth);
}

EFA_INLINE bool efa_wq_is_full(struct efa_poster *poster, uint32_t posted)
{
	if (likely(posted != poster->limit))
		return false;
	efa_wq_refresh(poster);
	return posted == poster->limit;
}

/* Where request number @posted finds its id. */
EFA_INLINE const uint16_t *efa_wq_next_id(const struct efa_poster *poster,
					  uint32_t posted)
{
	return &poster->ids[posted & poster->id_mask];
}

/* Until its request is counted as posted, the id is still free. */
EFA_INLINE uint32_t efa_wq_take_id(struct efa_poster *poster,
				   const uint16_t *next_id, uint64_t wr_id)
{
	uint32_t id = *next_id;

	*(uint64_t *)(poster->wr_ids + id * sizeof(wr_id)) = wr_id;
	return id;
}

/* Frees @id, whose slot is @slot, and returns the wr_id that it stood for. */
EFA_INLINE uint64_t efa_wq_retire(struct efa_wq *wq, size_t slot, uint16_t id)
{
	uint32_t limit = efa_load(&wq->limit);
	uint64_t wr_id = wq->wr_ids[slot];

	wq->ids[limit & wq->id_mask] = id;
	efa_store_release(&wq->limit, limit + 1);
	return wr_id;
}

#endif
