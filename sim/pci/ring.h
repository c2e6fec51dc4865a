/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A queue of the admin interface, in guest memory. Each entry has a phase bit,
 * which is 1 on the first lap and flips with every lap.
 */
#ifndef PCI_RING_H
#define PCI_RING_H

#include <stdbool.h>

#include "pci/guest_memory.h"

struct ring {
	uint8_t *entries; /* NULL until it is set up */
	uint32_t depth;
	uint32_t entry_size;
	uint32_t position; /* how many entries the card has passed */
};

/* Fails unless @depth is a power of two and the ring is in guest memory. */
bool ring_init(struct ring *ring, const struct guest_memory *mem, uint64_t addr,
	       uint32_t depth, uint32_t entry_size);

/* The phase of the entry that comes next. */
uint8_t ring_phase(const struct ring *ring);

/*
 * Copies the next entry out, so that the guest cannot change it while in use.
 */
void ring_pop(struct ring *ring, void *entry);

/* Copies @entry in. Its byte at @phase arrives last. */
void ring_push(struct ring *ring, const void *entry, const uint8_t *phase);

#endif
