// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Unsignalled sends, on a card that completes everything, in any order.
 *
 * From an unsignalled request on, requests are tracked in a list in posting
 * order, until that list is empty again. The poller works from its head: a
 * finished request that is unsignalled vanishes, unless it failed, and a
 * signalled one is reported. An unfinished one that is unsignalled holds up the
 * rest, since callers take a later completion as leave to reuse its buffer.
 *
 * One entry of the ring may thus release several completions. It stays in the
 * ring until the last has gone, so that polling and arming see work to do.
 */
#include "qp.h"

/* efa_track.state: the status, then the operation as completions have it. */
enum {
	OUTCOME = UINT8_MAX | EFA_IO_CQE_OP_MASK << 8,
	HIDDEN = 1 << 8,
	DONE = 1 << 9,
	PASSED = 1 << 10, /* signalled, and nothing holds it up any more */
};

uint32_t efa_track_post(struct efa_sq *sq, uint32_t id, bool signalled)
{
	struct efa_wq *wq = &sq->wq;
	uint32_t tail = efa_load(&wq->track_tail);

	if (signalled && tail == efa_load_acquire(&wq->track_head)) {
		sq->mode &= ~EFA_SQ_TRACKING;
		return id;
	}
	sq->mode |= EFA_SQ_TRACKING;
	wq->track[id].state = signalled ? 0 : HIDDEN;
	wq->track[tail & sq->poster.id_mask].order = id;
	efa_store_release(&wq->track_tail, tail + 1);
	return id | EFA_ID_TRACKED;
}

/* Moves the head up to the next request to report. Returns its id, or -1. */
static int advance(struct efa_wq *wq)
{
	uint32_t tail = efa_load_acquire(&wq->track_tail);
	uint32_t head = efa_load(&wq->track_head);
	int found = -1;

	for (; head != tail; head++) {
		uint32_t id = wq->track[head & wq->id_mask].order;
		uint16_t state = wq->track[id].state;

		if (state == (HIDDEN | DONE | (state & OUTCOME & ~UINT8_MAX))) {
			efa_wq_retire(wq, id);
		} else if (!(state & (DONE | HIDDEN))) {
			wq->track[id].state = PASSED;
		} else {
			found = state & DONE ? (int)id : -1;
			break;
		}
	}
	efa_store_release(&wq->track_head, head);
	return found;
}

bool efa_track_complete(struct efa_wq *wq, uint64_t *head)
{
	const uint64_t replaced = UINT16_MAX | (uint64_t)OUTCOME
						       << EFA_HEAD_STATUS_SHIFT;
	int id = *head & (EFA_ID_TRACKED - 1);

	/* What the poster wrote about this request is visible after this. */
	(void)efa_load_acquire(&wq->track_tail);
	if (!wq->releasing) {
		if (wq->track[id].state & PASSED) {
			*head &= ~(uint64_t)EFA_ID_TRACKED;
			return true;
		}
		wq->track[id].state |=
			DONE | (*head >> EFA_HEAD_STATUS_SHIFT & OUTCOME);
	}
	wq->releasing = false;
	id = advance(wq);
	if (id < 0)
		return false;
	efa_store_release(&wq->track_head, efa_load(&wq->track_head) + 1);
	*head = (*head & ~replaced) | id |
		(uint64_t)(wq->track[id].state & OUTCOME)
			<< EFA_HEAD_STATUS_SHIFT;
	return true;
}

bool efa_track_has_more(struct efa_wq *wq)
{
	wq->releasing = advance(wq) >= 0;
	return wq->releasing;
}
