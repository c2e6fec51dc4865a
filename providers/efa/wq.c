// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The memory behind a queue's request ids. */
#include <string.h>

#include "wq.h"

enum {
	IDS_PER_WORD = sizeof(uint64_t) / sizeof(uint16_t)
};

static uint32_t id_ring_size(uint32_t depth)
{
	return efa_pow2_above(depth ?: 1);
}

static size_t id_ring_bytes(uint32_t depth)
{
	return align(id_ring_size(depth), IDS_PER_WORD) * sizeof(uint16_t);
}

size_t efa_wq_memory_size(uint32_t depth, bool reads, bool tracks)
{
	size_t each = sizeof(uint64_t) + tracks * sizeof(struct efa_track) +
		      reads * sizeof(uint32_t);

	return id_ring_bytes(depth) + align(depth * each, sizeof(uint64_t));
}

void efa_wq_init(struct efa_poster *poster, struct efa_wq *wq, void *memory,
		 uint32_t depth, bool reads)
{
	poster->ids = wq->ids = memory;
	poster->wr_ids = wq->wr_ids = memory + id_ring_bytes(depth);
	memory = wq->wr_ids + depth;
	if (wq->hides) {
		wq->track = memory;
		memory = wq->track + depth;
	}
	wq->read_lengths = reads ? memory : NULL;
	poster->id_mask = wq->id_mask = id_ring_size(depth) - 1;
	wq->depth = depth;
	efa_wq_reset(poster, wq);
}

void efa_wq_reset(struct efa_poster *poster, struct efa_wq *wq)
{
	const uint64_t step = 0x0001000100010001ULL * IDS_PER_WORD;
	uint64_t ids = 0x0003000200010000ULL;

	for (uint32_t i = 0; i < wq->depth; i += IDS_PER_WORD, ids += step)
		memcpy(wq->ids + i, &ids, sizeof(ids));
	poster->posted = 0;
	poster->limit = wq->depth - wq->withheld;
	efa_store(&wq->limit, poster->limit);
	efa_store(&wq->first_group, 0);
	efa_store(&wq->open_group, 0);
	wq->held = 0;
	wq->releasing = false;
}
