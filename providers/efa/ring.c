// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Which queue completes on which ring.
 *
 * The card completes every send, but a caller sizes its CQ for the signalled
 * ones alone, and the card does not guard against overflow. So a hardware CQ
 * that may hold hidden completions never serves queues that could fill more
 * than all of it. What does not fit goes to a further hardware CQ.
 *
 * QP numbers are reused at once, and rings are read-only. So each queue notes
 * where its ring ended when it was born, and disowns what lies before that.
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
	table->older = NULL;
	table->mask = size - 1;
	for (size_t i = 0; i < size; i++)
		atomic_init(&table->slots[i], &nobody);
	return table;
}

int efa_rings_init(struct efa_cq *cq, struct efa_hw_cq *hw, uint8_t *entries)
{
	static uint64_t never_written;
	uint32_t count = efa_cq_context(cq)->sub_cqs;
	size_t size = (size_t)hw->depth * EFA_IO_CQE_SIZE;

	hw->rings = calloc(count, sizeof(*hw->rings));
	if (!hw->rings)
		return ENOMEM;
	for (uint32_t i = 0; i < count; i++) {
		struct efa_ring *ring = &hw->rings[i];

		ring->is_visible = entries;
		ring->entries = entries ? entries + i * size :
					  (uint8_t *)&never_written;
		ring->mask = hw->depth - 1;
		ring->phase_factor =
			EFA_HEAD_FLAGS(EFA_IO_CQE_PHASE) / hw->depth;
		ring->hw = hw;
		efa_store(&ring->next, &hw->rings[(i + 1) % count]);
		efa_store(&ring->table, new_table(2));
		if (!efa_load(&ring->table))
			return ENOMEM;
	}
	return 0;
}

static struct efa_ring *last_ring(struct efa_cq *cq, struct efa_hw_cq *hw)
{
	return &hw->rings[efa_cq_context(cq)->sub_cqs - 1];
}

/* Its rings go right after the main ones, as it does among the hardware CQs. */
void efa_rings_link(struct efa_cq *cq, struct efa_hw_cq *hw)
{
	struct efa_ring *before = last_ring(cq, &cq->main);

	efa_store(&last_ring(cq, hw)->next, efa_load(&before->next));
	efa_store_release(&before->next, hw->rings);
}

void efa_rings_unlink(struct efa_cq *cq, struct efa_hw_cq *hw)
{
	efa_store(&last_ring(cq, &cq->main)->next,
		  efa_load(&last_ring(cq, hw)->next));
	efa_store(&cq->ring, cq->main.rings);
}

void efa_rings_free(struct efa_cq *cq, struct efa_hw_cq *hw)
{
	for (uint32_t i = 0; hw->rings && i < efa_cq_context(cq)->sub_cqs; i++)
		for (struct efa_wq_table *table = efa_load(&hw->rings[i].table),
					 *older;
		     table; table = older) {
			older = table->older;
			free(table);
		}
	free(hw->rings);
}

/* No fewer than there are. */
static uint64_t stale_entries(struct efa_cq *cq, struct efa_hw_cq *hw)
{
	uint64_t count = 0;

	for (uint32_t i = 0; i < efa_cq_context(cq)->sub_cqs; i++) {
		uint64_t stale_until = efa_load(&hw->rings[i].stale_until);
		uint64_t consumed = efa_load(&hw->rings[i].consumed);

		if (stale_until > consumed)
			count += stale_until - consumed;
	}
	return count;
}

static bool has_room(struct efa_cq *cq, struct efa_hw_cq *hw, uint32_t share)
{
	return stale_entries(cq, hw) + hw->committed + share <= hw->depth;
}

/* Whether the main ring may hold, or come to hold, hidden completions. */
static bool main_hides(struct efa_cq *cq)
{
	return cq->main.hiders ||
	       (cq->has_hidden && stale_entries(cq, &cq->main));
}

static int choose_hw(struct efa_cq *cq, struct efa_wq *wq)
{
	struct efa_context *ctx = efa_cq_context(cq);
	uint32_t further = 0;
	bool impossible = true;
	struct efa_hw_cq *hw;
	int err = ENOMEM;

	wq->hw = &cq->main;
	if (efa_load(&cq->exposed))
		wq->hides = false;
	if (efa_load(&cq->exposed) || !wq->share ||
	    (!wq->hides && !main_hides(cq)))
		return 0;
	efa_for_each_hw_cq(hw, cq) {
		wq->hw = hw;
		if (has_room(cq, hw, wq->share))
			return 0;
		if (hw != &cq->main)
			further = min(further + hw->depth, ctx->max_cqe);
	}

	/* Doubling keeps the rings few, and so an empty poll cheap. */
	if (wq->share <= ctx->max_cqe)
		err = efa_cq_grow(cq, efa_pow2_above(max(wq->share, further)),
				  &wq->hw, &impossible);
	if (!err)
		return 0;
	if (!impossible || main_hides(cq)) {
		wq->hw = NULL;
		return efa_refuse(
			ctx, err,
			"no further ring for a queue of %u entries; make its CQ large enough for all its queues, or set sq_sig_all",
			wq->share);
	}
	/* Such a QP still serves a caller that signals everything. */
	wq->hw = &cq->main;
	wq->hides = false;
	return 0;
}

int efa_cq_place(struct efa_cq *cq, struct efa_wq *wq)
{
	struct efa_context *ctx = efa_cq_context(cq);
	int err;

	pthread_mutex_lock(&ctx->rings_mutex);
	err = choose_hw(cq, wq);
	if (!err) {
		wq->hw->committed += wq->share;
		wq->hw->hiders += wq->hides;
		if (wq->hides)
			cq->has_hidden = true;
		cq->queues++;
	}
	pthread_mutex_unlock(&ctx->rings_mutex);

	if (!err && wq->hw != &cq->main) {
		bool entered = efa_cq_enter(cq);

		efa_cq_arm_like_main(cq, wq->hw);
		efa_cq_leave(cq, entered);
	}
	return err;
}

uint64_t efa_ring_end(const struct efa_ring *ring)
{
	uint64_t start = efa_load(&ring->consumed), end = start, head;

	while (end - start <= ring->mask && efa_ring_peek(ring, end, &head))
		end++;
	return end;
}

/* Whatever a queue that the kernel has let go of left, lies before this. */
static void mark_end(struct efa_cq *cq, struct efa_ring *ring)
{
	bool entered = efa_cq_enter(cq);

	efa_store(&ring->stale_until, efa_ring_end(ring));
	efa_cq_leave(cq, entered);
}

static struct efa_wq *_Atomic *slot_of(struct efa_wq_table *table, uint64_t tag)
{
	return &table->slots[efa_table_index(table->mask, tag)];
}

/*
 * Grows the table until @tag has a slot to itself. Live QPs differ in as many
 * bits as max_qp has, so one that still collides then is being destroyed.
 */
static int make_slot(struct efa_context *ctx, struct efa_ring *ring,
		     uint64_t tag)
{
	struct efa_wq_table *old = efa_load(&ring->table), *table;
	const struct efa_wq *other = efa_load(slot_of(old, tag));
	size_t widest = 2 * (size_t)efa_pow2_above(ctx->max_qp) - 1;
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
	table->older = old;
	efa_store_release(&ring->table, table);
	return 0;
}

int efa_cq_attach(struct efa_cq *cq, struct efa_wq *wq, uint32_t sub_cq,
		  uint32_t qp_num, enum efa_io_queue type)
{
	struct efa_context *ctx = efa_cq_context(cq);
	struct efa_ring *ring;
	bool has_namesake;
	int err;

	if (sub_cq >= ctx->sub_cqs || qp_num > UINT16_MAX)
		return efa_bad_reply(ctx, "sub-CQ or QP number");
	ring = &wq->hw->rings[sub_cq];
	wq->tag = EFA_HEAD_FLAGS(type << EFA_IO_CQE_QUEUE_SHIFT) |
		  (uint64_t)qp_num << EFA_HEAD_QP_SHIFT;
	wq->fast_tag = EFA_NO_TAG;
	/* Another thread may be halfway through destroying its namesake. */
	pthread_mutex_lock(&ctx->rings_mutex);
	has_namesake = efa_ring_lookup(ring, wq->tag)->tag == wq->tag;
	pthread_mutex_unlock(&ctx->rings_mutex);
	if (has_namesake)
		mark_end(cq, ring);
	wq->birth = efa_load(&ring->stale_until);

	pthread_mutex_lock(&ctx->rings_mutex);
	err = make_slot(ctx, ring, wq->tag);
	if (!err) {
		wq->ring = ring;
		efa_store_release(slot_of(efa_load(&ring->table), wq->tag), wq);
	}
	pthread_mutex_unlock(&ctx->rings_mutex);
	return err;
}

void efa_ring_skip(struct efa_ring *ring, uint64_t head)
{
	struct efa_wq *wq = efa_ring_lookup(ring, head & EFA_HEAD_TAG);

	if (wq->tag == (head & EFA_HEAD_TAG) && wq->withheld)
		efa_wq_retire(wq, wq->depth - wq->withheld--);
}

/* Stale entries take up room that the caller does not reckon with. */
static void drop_stale(struct efa_cq *cq, struct efa_ring *ring)
{
	uint64_t start = efa_load(&ring->consumed), position = start, head;

	while (!efa_load(&cq->exposed) &&
	       position < efa_load(&ring->stale_until) &&
	       efa_ring_peek(ring, position, &head) &&
	       !efa_ring_owner(ring, position, head)) {
		efa_ring_skip(ring, head);
		position++;
	}
	if (position == start)
		return;
	efa_ring_consume_to(ring, position, position - start);
	efa_cq_report(cq);
}

void efa_cq_restart(struct efa_cq *cq, struct efa_wq *wq)
{
	struct efa_ring *ring = wq->ring;
	uint64_t head;

	wq->fast_tag = EFA_NO_TAG;
	wq->withheld = 0;
	wq->birth = efa_ring_end(ring);
	efa_store(&ring->stale_until, wq->birth);
	drop_stale(cq, ring);
	if (!cq->has_hidden || efa_load(&cq->exposed) ||
	    has_room(cq, wq->hw, 0))
		return;
	/* Those behind live ones keep their queue slots, or the ring overflows.
	 */
	for (uint64_t at = efa_load(&ring->consumed); at < wq->birth; at++)
		if (efa_ring_peek(ring, at, &head) && wq->withheld < wq->depth)
			wq->withheld += (head & EFA_HEAD_TAG) == wq->tag;
}

void efa_cq_detach(struct efa_cq *cq, struct efa_wq *wq)
{
	struct efa_context *ctx = efa_cq_context(cq);
	struct efa_ring *ring = wq->ring;

	if (ring) {
		struct efa_wq *_Atomic *slot;
		bool entered;

		mark_end(cq, ring);
		pthread_mutex_lock(&ctx->rings_mutex);
		slot = slot_of(efa_load(&ring->table), wq->tag);
		/* A new QP may have this number already. */
		if (efa_load(slot) == wq)
			efa_store_release(slot, &nobody);
		pthread_mutex_unlock(&ctx->rings_mutex);

		/* This also waits out a poller that had found the queue. */
		entered = efa_cq_enter(cq);
		drop_stale(cq, ring);
		efa_cq_leave(cq, entered);
	}
	if (wq->hw) {
		pthread_mutex_lock(&ctx->rings_mutex);
		wq->hw->committed -= wq->share;
		wq->hw->hiders -= wq->hides;
		cq->queues--;
		pthread_mutex_unlock(&ctx->rings_mutex);
	}
}
