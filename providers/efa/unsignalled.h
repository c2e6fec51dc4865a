/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Unsignalled sends, on a card that completes everything, in any order.
 *
 * A run of unsignalled requests and the signalled one that ends it are a group.
 * An unsignalled completion frees its slot, is counted for its group, and
 * vanishes unless it failed. A signalled one waits until its group and all
 * before it are complete, since callers take it as leave to reuse their
 * buffers. When no group is left, requests go untracked again.
 *
 * One entry of the ring may thus release several completions. It stays in the
 * ring until the last has gone, so that polling sees work to do.
 */
#ifndef EFA_UNSIGNALLED_H
#define EFA_UNSIGNALLED_H

#include "qp.h"

/* In efa_track.state, above the number of the request's group. */
enum {
	EFA_TRACK_HIDDEN = 1 << 15
};

EFA_INLINE struct efa_track *efa_track_group(const struct efa_wq *wq,
					     uint32_t number)
{
	return &wq->track[number & wq->id_mask];
}

uint32_t efa_track_end_group(struct efa_sq *sq, uint32_t id);

/* For an unsignalled request, and any while tracking. Gives the id to send. */
EFA_INLINE uint32_t efa_track_post(struct efa_sq *sq, uint32_t id,
				   bool signalled)
{
	struct efa_wq *wq = sq->poster.wq;

	if (signalled)
		return efa_track_end_group(sq, id);
	if (!sq->group_size++) {
		efa_track_group(wq, sq->group)->done = 0;
		sq->mode |= EFA_SQ_TRACKING;
	}
	wq->track[id & wq->id_mask].state =
		EFA_TRACK_HIDDEN | (uint16_t)sq->group;
	return id | EFA_ID_TRACKED;
}

bool efa_track_release(struct efa_wq *wq, uint64_t *head);
bool efa_track_signalled(struct efa_wq *wq, uint64_t *head);

/*
 * Takes in the completion of the tracked request in @slot. Returns whether
 * there is one to report, which @head then describes, and whose id is still to
 * be freed.
 */
EFA_INLINE bool efa_track_complete(struct efa_wq *wq, uint32_t slot,
				   uint64_t *head)
{
	if (likely(!wq->releasing)) {
		uint32_t state = wq->track[slot].state;

		if (!(state & EFA_TRACK_HIDDEN))
			return efa_track_signalled(wq, head);
		efa_track_group(wq, state)->done++;
		if (unlikely((uint8_t)(*head >> EFA_HEAD_STATUS_SHIFT)))
			return true;
		efa_wq_retire(wq, slot, slot | wq->generation);
	}
	return wq->held && efa_track_release(wq, head);
}

/* After reporting one: whether the same entry lets another go. */
bool efa_track_has_more(struct efa_wq *wq);

#endif
