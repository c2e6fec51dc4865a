/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The caller's regions, for what the CPU does in place of the card. */
#ifndef EFA_RC_REGION_H
#define EFA_RC_REGION_H

#include "engine.h"

/* The first member, which is all that a search compares, is the key. */
struct rc_key {
	uint32_t key;
	struct rc_region *region;
};

struct rc_region {
	struct rc_key lkey, rkey;
	uint32_t pd_handle; /* which a parent domain shares with its PD */
	unsigned int access;
	uint64_t iova, length;
	uint8_t *memory; /* NULL if the CPU cannot reach it */
};

struct rc_key *rc_keys_search(struct rc_keys *keys, uint32_t key);

EFA_INLINE struct rc_key **rc_keys_cached(struct rc_keys *keys, uint32_t key)
{
	return &keys->cache[(key ^ key >> 8) % RC_KEY_CACHE];
}

/* The region that lets @pd have that access to those bytes, or NULL. */
EFA_INLINE const struct rc_region *rc_region_find(struct rc_keys *keys,
						  const struct ibv_pd *pd,
						  const struct ibv_sge *range,
						  unsigned int access)
{
	const struct rc_key *entry = *rc_keys_cached(keys, range->lkey);
	const struct rc_region *region;

	if (unlikely(!entry || entry->key != range->lkey))
		entry = rc_keys_search(keys, range->lkey);
	if (unlikely(!entry))
		return NULL;
	region = entry->region;
	if (unlikely(region->pd_handle != pd->handle ||
		     access & ~region->access ||
		     range->length > region->length ||
		     range->addr - region->iova >
			     region->length - range->length))
		return NULL;
	return region;
}

/* Where @addr of the region is in this process, or NULL. */
EFA_INLINE void *rc_region_at(const struct rc_region *region, uint64_t addr)
{
	return region && region->memory ?
		       region->memory + (addr - region->iova) :
		       NULL;
}

/* At the context's end, without the lock. */
void rc_regions_free(struct rc_engine *engine);

#endif
