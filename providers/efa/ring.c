// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Which queue completes on which ring, and whether the rings have room.
 *
 * A destroyed or reset queue leaves entries behind: rings are read-only, and a
 * card flushes what was outstanding. QP numbers are reused at once. So a new
 * queue disowns what its ring already holds, and its generation tells its
 * entries from those that come late.
 *
 * Nothing here waits for the CQ's lock, since a poll may stay open for long.
 */
#include <stdlib.h>

#include "cq.h"

/* Fills the empty slots, so that the poller need not test for one. */
static struct efa_wq nobody = { .fast_tag = EFA_NO_TAG, .tag = EFA_NO_TAG };

static struct efa_wq_table *new_table(size_t size)
{
	struct efa_wq_table *table =
		malloc(sizeof(*table) + size * sizeof(*table->slots));

	if (!table)
		return NULL;
	table->mask = size - 1;
	for (size_t i = 0; i < size; i++)
		atomic_init(&table->slots[i], &nobody);
	return table;
}

int efa_rings_init(struct efa_cq *cq)
{
	static uint64_t never_written;
	uint32_t count = efa_cq_context(cq)->sub_cqs;
	size_t size = (size_t)cq->depth * EFA_IO_CQE_SIZE;

	for (uint32_t i = 0; i < count; i++) {
		struct efa_ring *ring = &cq->rings[i];

		/* A ring that the CPU cannot see polls as empty. */
		ring->entries = cq->buffer ? cq->buffer + i * size :
					     (uint8_t *)&never_written;
		ring->mask = cq->depth - 1;
		ring->phase_factor =
			EFA_HEAD_FLAGS(EFA_IO_CQE_PHASE) / cq->depth;
		ring->next = &cq->rings[(i + 1) % count];
		efa_store(&ring->table, new_table(2));
		if (!efa_load(&ring->table))
			return ENOMEM;
	}
	efa_store(&cq->ring, cq->rings);
	return 0;
}

static void free_retired(struct efa_cq *cq)
{
	for (struct efa_retired *next; cq->retired; cq->retired = next) {
		next = cq->retired->next;
		free(cq->retired);
	}
}

void efa_rings_free(struct efa_cq *cq)
{
	for (uint32_t i = 0; i < efa_cq_context(cq)->sub_cqs; i++)
		free(efa_load(&cq->rings[i].table));
	free_retired(cq);
}

/* Frees @memory now if no poll is under way, and else on a later call. */
static void retire(struct efa_cq *cq, struct efa_retired *memory)
{
	memory->next = cq->retired;
	cq->retired = memory;
	if (efa_is_free(&cq->lock))
		free_retired(cq);
}

/*
 * Where the card will write next; a poll under way can make it come out lower.
 * Only the caller knows whether the CPU may read external memory, so there
 * this looks no further than polls have.
 */
static uint64_t ring_end(const struct efa_cq *cq, const struct efa_ring *ring)
{
	uint64_t start = efa_load(&ring->consumed), end = start, head;

	while (!cq->external && end - start <= ring->mask &&
	       efa_ring_peek(ring, end, &head))
		end++;
	return end;
}

/*
 * The card completes every send and does not guard against overflow, but a
 * caller sizes its CQ for the completions that it will see. So the rings must
 * also hold every request of the queues that may hide theirs.
 */
static int count_room(struct efa_cq *cq)
{
	uint64_t filled = cq->hiding_slots +
			  min_t(uint64_t, cq->other_slots, cq->ibv.cq.cqe);
	int err = filled > cq->depth ? EINVAL : 0;

	for (uint32_t i = 0; i < efa_cq_context(cq)->sub_cqs; i++) {
		uint64_t consumed = efa_load(&cq->rings[i].consumed);

		filled += max(cq->rings[i].stale_until, consumed) - consumed;
	}
	efa_store(&cq->can_hide, filled <= cq->depth);
	return err ?: filled > cq->depth ? ENOMEM : 0;
}

int efa_cq_check_room(struct efa_cq *cq, uint64_t *needed)
{
	struct efa_context *ctx = efa_cq_context(cq);
	int err;

	pthread_mutex_lock(&ctx->rings_mutex);
	err = count_room(cq);
	*needed = cq->hiding_slots + cq->other_slots;
	pthread_mutex_unlock(&ctx->rings_mutex);
	return err;
}

void efa_cq_reserve(struct efa_cq *cq, int64_t hiding, int64_t others)
{
	struct efa_context *ctx = efa_cq_context(cq);

	pthread_mutex_lock(&ctx->rings_mutex);
	cq->hiding_slots += hiding;
	cq->other_slots += others;
	count_room(cq);
	pthread_mutex_unlock(&ctx->rings_mutex);
}

static struct efa_wq *_Atomic *slot_of(struct efa_wq_table *table, uint64_t tag)
{
	return &table->slots[efa_table_index(table->mask, tag)];
}

/*
 * Grows the table until @tag has a slot to itself. Live QPs differ in as many
 * bits as max_qp has, so one that still collides then is being destroyed.
 */
static int make_slot(struct efa_cq *cq, struct efa_ring *ring, uint64_t tag)
{
	struct efa_wq_table *old = efa_load(&ring->table), *table;
	const struct efa_wq *other = efa_load(slot_of(old, tag));
	size_t widest = efa_cq_context(cq)->queue_mask;
	size_t difference = efa_table_index(widest, tag) ^
			    efa_table_index(widest, other->tag);

	if (other == &nobody || !difference)
		return 0;
	table = new_table((size_t)2 << __builtin_ctzl(difference));
	if (!table)
		return ENOMEM;
	for (size_t i = 0; i <= old->mask; i++) {
		struct efa_wq *wq = efa_load(&old->slots[i]);

		if (wq != &nobody)
			efa_store(slot_of(table, wq->tag), wq);
	}
	efa_store_release(&ring->table, table);
	retire(cq, &old->retired);
	return 0;
}

/* Successive queues of one tag take successive ranges of the card's ids. */
static uint32_t next_generation(struct efa_context *ctx,
				const struct efa_wq *wq)
{
	uint16_t *next =
		&ctx->next_ids[efa_table_index(ctx->queue_mask, wq->tag)];
	uint32_t mask =
		wq->tag & EFA_HEAD_RECV ? UINT16_MAX : EFA_ID_TRACKED - 1;
	uint32_t generation = align(*next, wq->id_mask + 1) & mask;

	*next = generation + wq->id_mask + 1;
	return generation;
}

int efa_cq_attach(struct efa_cq *cq, struct efa_wq *wq, struct efa_ring *ring,
		  uint64_t tag)
{
	struct efa_context *ctx = efa_cq_context(cq);
	int err;

	wq->tag = tag;
	wq->fast_tag = EFA_NO_TAG;
	wq->birth = ring_end(cq, ring);
	pthread_mutex_lock(&ctx->rings_mutex);
	err = make_slot(cq, ring, tag);
	if (!err) {
		wq->ring = ring;
		wq->generation = next_generation(ctx, wq);
		efa_store_release(slot_of(efa_load(&ring->table), tag), wq);
	}
	pthread_mutex_unlock(&ctx->rings_mutex);
	return err;
}

void efa_cq_release(struct efa_cq *cq, struct efa_wq *wq)
{
	struct efa_context *ctx = efa_cq_context(cq);
	struct efa_ring *ring = wq->ring;

	pthread_mutex_lock(&ctx->rings_mutex);
	/* A new queue may have this tag already. */
	if (ring && efa_ring_lookup(ring, wq->tag) == wq)
		efa_store_release(slot_of(efa_load(&ring->table), wq->tag),
				  &nobody);
	if (ring && wq->track) {
		ring->stale_until = ring_end(cq, ring);
		count_room(cq);
	}
	retire(cq, &wq->retired);
	pthread_mutex_unlock(&ctx->rings_mutex);
}
