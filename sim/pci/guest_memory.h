/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The guest's memory, as the card reaches it by DMA.
 *
 * All of it appears in one window of our address space, at its bus address.
 * Memory that the guest takes away is replaced by blank pages, so a pointer
 * from guest_memory_at() stays safe to use until guest_memory_close().
 */
#ifndef PCI_GUEST_MEMORY_H
#define PCI_GUEST_MEMORY_H

#include <stddef.h>
#include <stdint.h>

#define GUEST_ADDRESS_BITS 40
#define GUEST_MAX_RANGES 64

struct guest_range {
	uint64_t start;
	uint64_t end;
};

struct guest_memory {
	uint8_t *window;
	struct guest_range ranges[GUEST_MAX_RANGES];
	unsigned int num_ranges;
};

/* These return 0 or a positive errno. */
int guest_memory_open(struct guest_memory *mem);
int guest_memory_add(struct guest_memory *mem, uint64_t addr, uint64_t size,
		     int fd, uint64_t offset);
/* Takes away every range that lies within the given one. */
int guest_memory_remove(struct guest_memory *mem, uint64_t addr, uint64_t size);

void guest_memory_close(struct guest_memory *mem);

/* NULL unless @addr is a multiple of @align and every byte is guest memory. */
void *guest_memory_at(const struct guest_memory *mem, uint64_t addr,
		      uint64_t size, size_t align);

#endif
