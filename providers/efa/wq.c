// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The memory behind a queue's request ids. */
#include <string.h>

#include "wq.h"

enum {
	IDS_PER_WORD = sizeof(uint64_t) / sizeof(uint16_t)
};

/* Numbers them upwards, four to a store, since a queue may have 32768. */
static void free_all_ids(struct efa_wq *wq)
{
	const uint64_t ones = 0x0001000100010001ULL, step = ones * IDS_PER_WORD;
	uint64_t ids = ones * wq->generation + 0x0003000200010000ULL;

	for (uint32_t i = 0; i < wq->depth; i += IDS_PER_WORD, ids += step)
		memcpy(wq->ids + i, &ids, sizeof(ids));
}

struct efa_wq *efa_wq_create(uint32_t depth, bool tracks)
{
	uint32_t ids = efa_pow2_above(depth ?: 1);
	size_t id_bytes = align(ids, IDS_PER_WORD) * sizeof(uint16_t);
	size_t each = sizeof(uint64_t) + tracks * sizeof(struct efa_track);
	struct efa_wq *wq = efa_zalloc(sizeof(*wq), id_bytes + depth * each);

	if (!wq)
		return NULL;
	wq->ids = (void *)(wq + 1);
	wq->wr_ids = (void *)wq->ids + id_bytes;
	wq->track = tracks ? (void *)(wq->wr_ids + depth) : NULL;
	wq->id_mask = ids - 1;
	wq->depth = depth;
	efa_store(&wq->limit, depth);
	return wq;
}

void efa_wq_adopt(struct efa_poster *poster, struct efa_wq *wq)
{
	free_all_ids(wq);
	*poster = (struct efa_poster){
		.lock.needed = poster->lock.needed,
		.limit = wq->depth,
		.id_mask = wq->id_mask,
		.ids = wq->ids,
		.wr_ids = (uintptr_t)wq->wr_ids -
			  wq->generation * sizeof(uint64_t),
		.wq = wq,
	};
}
