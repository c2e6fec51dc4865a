// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Holding back signalled completions behind unsignalled requests. */
#include "unsignalled.h"

/* A signalled request's state. Its outcome is as a completion's head has it. */
enum {
	OUTCOME = UINT8_MAX | EFA_IO_CQE_OP_MASK << 8,
	DONE = 1 << 8,
	FREE_TO_GO = 1 << 9, /* nothing holds it up any more */
};

uint32_t efa_track_end_group(struct efa_sq *sq, uint32_t id)
{
	struct efa_wq *wq = sq->poster.wq;
	struct efa_track *group = efa_track_group(wq, sq->group);

	if (!sq->group_size) {
		if (sq->group == efa_load_acquire(&wq->first_group)) {
			sq->mode &= ~EFA_SQ_TRACKING;
			return id;
		}
		group->done = 0;
	}
	group->size = sq->group_size;
	group->last = id & wq->id_mask;
	wq->track[group->last].state = 0;
	sq->group_size = 0;
	efa_store_release(&wq->open_group, ++sq->group);
	return id | EFA_ID_TRACKED;
}

/* Passes complete groups, up to one whose last request waits to be reported. */
static struct efa_track *advance(struct efa_wq *wq)
{
	uint32_t open = efa_load_acquire(&wq->open_group);

	for (uint32_t first = efa_load(&wq->first_group); first != open;) {
		struct efa_track *group = efa_track_group(wq, first);

		if (group->done != group->size)
			break;
		if (wq->track[group->last].state & DONE)
			return group;
		wq->track[group->last].state = FREE_TO_GO;
		efa_store_release(&wq->first_group, ++first);
	}
	return NULL;
}

bool efa_track_release(struct efa_wq *wq, uint64_t *head)
{
	const struct efa_track *group = advance(wq);
	uint64_t outcome;

	wq->releasing = false;
	if (!group)
		return false;
	outcome = wq->track[group->last].state & OUTCOME;
	*head &= ~(UINT16_MAX | (uint64_t)OUTCOME << EFA_HEAD_STATUS_SHIFT);
	*head |= group->last | outcome << EFA_HEAD_STATUS_SHIFT;
	wq->held--;
	efa_store_release(&wq->first_group, efa_load(&wq->first_group) + 1);
	return true;
}

bool efa_track_signalled(struct efa_wq *wq, uint64_t *head)
{
	uint16_t *state = &wq->track[*head & wq->id_mask].state;

	if (*state & FREE_TO_GO)
		return true;
	*state = DONE | (*head >> EFA_HEAD_STATUS_SHIFT & OUTCOME);
	wq->held++;
	return efa_track_release(wq, head);
}

bool efa_track_has_more(struct efa_wq *wq)
{
	wq->releasing = wq->held && advance(wq);
	return wq->releasing;
}
