/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Checking a list of the caller's buffers, and copying through it. */
#ifndef EFA_RC_BUFFERS_H
#define EFA_RC_BUFFERS_H

#include "region.h"

/* A list, and the PD that its lkeys must belong to. */
struct rc_buffers {
	struct ibv_pd *pd;
	const struct ibv_sge *sge;
	uint32_t count;
};

enum rc_reach {
	RC_INVALID, /* a key, a range or a right is wrong */
	RC_CARD_ONLY,
	RC_REACHABLE,
};

/* Field by field, since a wide load stalls on the stores that made @from. */
EFA_INLINE void rc_copy_sge(struct ibv_sge *to, const struct ibv_sge *from)
{
	const volatile struct ibv_sge *narrow = from;

	*to = (struct ibv_sge){ narrow->addr, narrow->length, narrow->lkey };
}

/* The worst among the buffers. One of no bytes needs no key. */
EFA_INLINE enum rc_reach rc_buffers_check(struct rc_engine *engine,
					  struct rc_buffers list,
					  unsigned int access)
{
	enum rc_reach reach = RC_REACHABLE;

	for (uint32_t i = 0; i < list.count; i++) {
		const struct rc_region *region;

		if (unlikely(!list.sge[i].length))
			continue;
		region = rc_region_find(&engine->lkeys, list.pd, &list.sge[i],
					access);
		if (unlikely(!region))
			return RC_INVALID;
		if (unlikely(!region->memory))
			reach = RC_CARD_ONLY;
	}
	return reach;
}

/* Up to @size bytes of the buffer that holds byte @offset of the list */
EFA_INLINE struct ibv_sge rc_buffers_piece(struct rc_buffers list,
					   uint32_t offset, uint32_t size)
{
	const struct ibv_sge *sge = list.sge;

	for (; unlikely(offset >= sge->length); sge++)
		offset -= sge->length;
	return (struct ibv_sge){ sge->addr + offset,
				 min(sge->length - offset, size), sge->lkey };
}

/* @access is IBV_ACCESS_LOCAL_WRITE to copy into the list, and 0 out of it. */
EFA_INLINE bool rc_buffers_copy(struct rc_engine *engine,
				struct rc_buffers list, uint32_t offset,
				void *bytes, uint32_t size, unsigned int access)
{
	while (size) {
		struct ibv_sge piece = rc_buffers_piece(list, offset, size);
		void *memory = rc_region_at(
			rc_region_find(&engine->lkeys, list.pd, &piece, access),
			piece.addr);

		if (unlikely(!memory))
			return false;
		memcpy(access ? memory : bytes, access ? bytes : memory,
		       piece.length);
		bytes += piece.length;
		offset += piece.length;
		size -= piece.length;
	}
	return true;
}

/* Both move the list's @size bytes from @offset on, or return false. */
EFA_INLINE bool rc_buffers_read(struct rc_engine *engine,
				struct rc_buffers list, uint32_t offset,
				void *to, uint32_t size)
{
	return rc_buffers_copy(engine, list, offset, to, size, 0);
}

EFA_INLINE bool rc_buffers_write(struct rc_engine *engine,
				 struct rc_buffers list, uint32_t offset,
				 const void *from, uint32_t size)
{
	return rc_buffers_copy(engine, list, offset, (void *)from, size,
			       IBV_ACCESS_LOCAL_WRITE);
}

#endif
