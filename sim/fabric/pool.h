/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The fabric's slots for ports, and the slabs that ports cut parcels from. */
#ifndef FABRIC_POOL_H
#define FABRIC_POOL_H

#include "fabric/layout.h"

/* Returns 0, EUSERS if the fabric is full, or ENOSPC if shared memory is. */
int pool_claim_port(struct fabric *fabric, struct tenancy *tenancy,
		    uint32_t *id);
/* NULL if that slot never had a tenant. */
struct shared_port *pool_port(struct fabric *fabric, uint32_t index);

/* Leaves half of the room in shared memory to others. For a member. */
void pool_set_limit(struct fabric *fabric);
/* The lowest slab that can be had for the port @id, or -1. */
int pool_claim_slab(struct fabric *fabric, uint32_t id, bool past_limit);
void pool_release_slab(struct fabric *fabric, uint32_t slab);
/* NULL if @number names no cell. */
struct cell *pool_cell(struct fabric *fabric, uint32_t number);

static inline uint32_t slab_of(uint32_t cell_number)
{
	return (cell_number - 1) / CELLS_PER_SLAB;
}

#endif
