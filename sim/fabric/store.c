// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Parcels come in a few sizes, each cut from slabs of its own. A port starts
 * with two slabs, which carry any traffic, and takes more only as it needs
 * them.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "fabric/store.h"
#include "fabric/pool.h"
#include "os/clock.h"

#define IDLE_TIME SECOND

enum {
	TINY,
	SMALL,
	MEDIUM,
	LARGE,
	/* 64 MiB, so that one port cannot take the whole fabric */
	MAX_PORT_SLABS = 1024,
	FIRST_SLABS = 2,
};

static const uint32_t rooms[PARCEL_SIZES] = { CELL_SIZE, PARCEL_SMALL,
					      PARCEL_MEDIUM, PARCEL_LARGE };

_Static_assert(PORT_LEAST_KIB * 1024 ==
		       FIRST_SLABS * SLAB_SIZE + sizeof(struct shared_port),
	       "what the message says");

struct slab {
	LIST_ENTRY(slab) entry;
	uint32_t index;
	unsigned int size; /* of its parcels, as an index of rooms[] */
	unsigned int in_use;
	bool was_used; /* since the last trim */
	bool is_first;
	struct stored_parcel parcels[];
};

static unsigned int cells_per_parcel(unsigned int size)
{
	return 1 + rooms[size] / CELL_SIZE;
}

static unsigned int parcels_per_slab(unsigned int size)
{
	return CELLS_PER_SLAB / cells_per_parcel(size);
}

static size_t counted_room(unsigned int size)
{
	return size > SMALL ? rooms[size] : 0;
}

static void shelve(struct store *store, struct stored_parcel *parcel)
{
	/* In front, where it is used again while the cache still has it. */
	TAILQ_INSERT_HEAD(&store->free[parcel->slab->size], parcel, entry);
	store->free_bytes += counted_room(parcel->slab->size);
}

static void unshelve(struct store *store, struct stored_parcel *parcel)
{
	TAILQ_REMOVE(&store->free[parcel->slab->size], parcel, entry);
	store->free_bytes -= counted_room(parcel->slab->size);
}

static bool make_index(struct store *store, uint32_t index)
{
	uint32_t end = 2 * index + 1;
	struct slab **by_index;

	if (index < store->index_end)
		return true;
	by_index = reallocarray(store->by_index, end, sizeof(*by_index));
	if (!by_index)
		return false;
	memset(by_index + store->index_end, 0,
	       (end - store->index_end) * sizeof(*by_index));
	store->by_index = by_index;
	store->index_end = end;
	return true;
}

static void cut(struct store *store, struct slab *slab)
{
	for (unsigned int i = parcels_per_slab(slab->size); i--;) {
		struct stored_parcel *parcel = &slab->parcels[i];
		uint32_t place = i * cells_per_parcel(slab->size);

		parcel->slab = slab;
		parcel->number = slab->index * CELLS_PER_SLAB + place + 1;
		parcel->cell = slab_cells(store->fabric, slab->index) + place;
		parcel->parcel.payload = parcel->cell + 1;
		parcel->parcel.room = rooms[slab->size];
		shelve(store, parcel);
	}
}

static int grow(struct store *store, unsigned int size)
{
	uint32_t limit = store->fabric->shared->slab_limit;
	bool is_first = store->num_slabs < FIRST_SLABS;
	int index = pool_claim_slab(store->fabric, store->port,
				    is_first || size <= SMALL);
	struct slab *slab;

	store->slabs_to_be_had =
		index >= 0 && index < limit ? limit - index : 0;
	if (index < 0)
		return ENOSPC;
	slab = calloc(1, sizeof(*slab) + parcels_per_slab(size) *
						 sizeof(*slab->parcels));
	if (!slab || !make_index(store, index)) {
		pool_release_slab(store->fabric, index);
		free(slab);
		return ENOMEM;
	}
	slab->index = index;
	slab->size = size;
	slab->is_first = is_first;
	LIST_INSERT_HEAD(&store->slabs, slab, entry);
	store->by_index[index] = slab;
	store->num_slabs++;
	cut(store, slab);
	return 0;
}

int store_open(struct store *store, struct fabric *fabric, uint32_t port)
{
	*store = (struct store){ .fabric = fabric, .port = port };
	for (unsigned int size = 0; size < PARCEL_SIZES; size++)
		TAILQ_INIT(&store->free[size]);
	return grow(store, TINY) ?: grow(store, MEDIUM);
}

void store_close(struct store *store)
{
	for (uint32_t i = 0; i < store->index_end; i++)
		free(store->by_index[i]);
	free(store->by_index);
}

static bool may_grow(const struct store *store, unsigned int size)
{
	return size <= SMALL ? store->num_slabs < 2 * MAX_PORT_SLABS :
			       store->num_slabs < MAX_PORT_SLABS &&
				       store->slabs_to_be_had;
}

struct stored_parcel *store_get(struct store *store, size_t length)
{
	struct stored_parcel *parcel = NULL;
	unsigned int size = TINY;

	while (rooms[size] < length)
		size++;
	if (TAILQ_EMPTY(&store->free[size]) && may_grow(store, size))
		grow(store, size);
	while (size < PARCEL_SIZES && !parcel)
		parcel = TAILQ_FIRST(&store->free[size++]);
	if (!parcel)
		return NULL;
	unshelve(store, parcel);
	parcel->slab->in_use++;
	parcel->slab->was_used = true;
	return parcel;
}

void store_put(struct store *store, struct stored_parcel *parcel)
{
	parcel->slab->in_use--;
	shelve(store, parcel);
}

size_t store_room(const struct store *store)
{
	size_t slabs = MAX_PORT_SLABS - MIN(store->num_slabs, MAX_PORT_SLABS);

	return store->free_bytes +
	       MIN(slabs, store->slabs_to_be_had) * SLAB_SIZE;
}

struct stored_parcel *store_find(const struct store *store, uint32_t number)
{
	uint32_t index = slab_of(number), place = (number - 1) % CELLS_PER_SLAB;
	struct slab *slab =
		index < store->index_end ? store->by_index[index] : NULL;

	if (!slab)
		return NULL;
	place /= cells_per_parcel(slab->size);
	return place < parcels_per_slab(slab->size) ? &slab->parcels[place] :
						      NULL;
}

static void give_back(struct store *store, struct slab *slab)
{
	for (unsigned int i = 0; i < parcels_per_slab(slab->size); i++)
		unshelve(store, &slab->parcels[i]);
	LIST_REMOVE(slab, entry);
	store->by_index[slab->index] = NULL;
	store->num_slabs--;
	pool_release_slab(store->fabric, slab->index);
	free(slab);
}

void store_tend(struct store *store, uint64_t now)
{
	/* Worth one more try: others may have given some back. */
	store->slabs_to_be_had = store->slabs_to_be_had ?: 1;
	if (now - store->trimmed_at < IDLE_TIME)
		return;
	store->trimmed_at = now;
	for (struct slab *slab = LIST_FIRST(&store->slabs), *next; slab;
	     slab = next) {
		next = LIST_NEXT(slab, entry);
		if (!slab->in_use && !slab->was_used && !slab->is_first)
			give_back(store, slab);
		else
			slab->was_used = false;
	}
}
