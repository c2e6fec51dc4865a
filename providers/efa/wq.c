// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The memory behind a queue's request ids. */
#include <stdlib.h>

#include "wq.h"

int efa_wq_init(struct efa_poster *poster, struct efa_wq *wq, uint32_t depth,
		bool reads)
{
	uint32_t ids = efa_pow2_above(depth ?: 1);
	size_t lengths = reads ? depth : 0, tracks = wq->hides ? depth : 0;
	void *next =
		malloc(depth * sizeof(*wq->wr_ids) +
		       lengths * sizeof(*wq->read_lengths) +
		       tracks * sizeof(*wq->track) + ids * sizeof(*wq->ids));

	if (!next)
		return ENOMEM;
	poster->wr_ids = wq->wr_ids = next;
	next += depth * sizeof(*wq->wr_ids);
	wq->read_lengths = lengths ? next : NULL;
	next += lengths * sizeof(*wq->read_lengths);
	wq->track = tracks ? next : NULL;
	next += tracks * sizeof(*wq->track);
	poster->ids = wq->ids = next;
	poster->id_mask = wq->id_mask = ids - 1;
	wq->depth = depth;
	efa_wq_reset(poster, wq);
	return 0;
}

void efa_wq_reset(struct efa_poster *poster, struct efa_wq *wq)
{
	for (uint32_t id = 0; id < wq->depth; id++)
		wq->ids[id] = id;
	poster->posted = 0;
	poster->limit = wq->depth - wq->withheld;
	efa_store(&wq->limit, poster->limit);
	efa_store(&wq->track_head, 0);
	efa_store(&wq->track_tail, 0);
	wq->releasing = false;
}

void efa_wq_free(struct efa_wq *wq)
{
	free(wq->wr_ids);
}
