// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads and writes the entries of the admin interface's queues. */
#include <string.h>

#include "pci/ring.h"

bool ring_init(struct ring *ring, const struct guest_memory *mem, uint64_t addr,
	       uint32_t depth, uint32_t entry_size)
{
	*ring = (struct ring){ .depth = depth, .entry_size = entry_size };
	if (__builtin_popcount(depth) == 1)
		ring->entries = guest_memory_at(
			mem, addr, (uint64_t)depth * entry_size, 8);
	return ring->entries != NULL;
}

uint8_t ring_phase(const struct ring *ring)
{
	return !(ring->position & ring->depth);
}

static uint8_t *next_slot(struct ring *ring)
{
	size_t index = ring->position++ & (ring->depth - 1);

	return ring->entries + index * ring->entry_size;
}

void ring_pop(struct ring *ring, void *entry)
{
	memcpy(entry, next_slot(ring), ring->entry_size);
}

void ring_push(struct ring *ring, const void *entry, const uint8_t *phase)
{
	size_t before = phase - (const uint8_t *)entry;
	uint8_t *slot = next_slot(ring);

	memcpy(slot, entry, before);
	memcpy(slot + before + 1, phase + 1, ring->entry_size - before - 1);
	__atomic_store_n(slot + before, *phase, __ATOMIC_RELEASE);
}
