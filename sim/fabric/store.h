/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A port's store of parcels. Its books are private, so no peer can spoil them.
 */
#ifndef FABRIC_STORE_H
#define FABRIC_STORE_H

#include <sys/queue.h>

#include "fabric/layout.h"

enum {
	PARCEL_SIZES = 4
};

struct link;
struct slab;

struct stored_parcel {
	struct parcel parcel;
	TAILQ_ENTRY(stored_parcel) entry; /* among the free, or in its link */
	struct link *link; /* while it is away */
	struct slab *slab;
	struct cell *cell;
	uint32_t number; /* of the cell */
};

TAILQ_HEAD(parcel_list, stored_parcel);

struct store {
	struct fabric *fabric;
	uint32_t port;
	struct parcel_list free[PARCEL_SIZES];
	LIST_HEAD(, slab) slabs;
	struct slab **by_index; /* of the fabric's slabs; NULL if not ours */
	uint32_t index_end;
	uint32_t num_slabs;
	size_t free_bytes; /* in parcels that are not small */
	uint32_t slabs_to_be_had; /* an estimate */
	uint64_t trimmed_at;
};

/* Returns 0, ENOMEM, or ENOSPC if shared memory is full. */
int store_open(struct store *store, struct fabric *fabric, uint32_t port);
/* Frees only the books. Others take the slabs, once their parcels are done. */
void store_close(struct store *store);

struct stored_parcel *store_get(struct store *store, size_t length);
void store_put(struct store *store, struct stored_parcel *parcel);
size_t store_room(const struct store *store);
/* The parcel whose cell has that number, or NULL. */
struct stored_parcel *store_find(const struct store *store, uint32_t number);
/* Gives back the slabs that have long been idle. */
void store_tend(struct store *store, uint64_t now);

#endif
