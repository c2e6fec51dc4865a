// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Slots and slabs go to whoever asks, lowest first, so the used part of the
 * file stays short. Those of a dead port are taken over once no living port has
 * a link to it: until then, parcels that it sent may be on their way.
 */
#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "fabric/pool.h"

static void raise_to(_Atomic uint32_t *mark, uint32_t value)
{
	uint32_t old = *mark;

	while (old < value && !atomic_compare_exchange_weak(mark, &old, value))
		;
}

/* Whether element @index of a shared array is in use, and accessible here. */
static bool reach(void *array, size_t size, uint32_t index,
		  _Atomic uint32_t *exposed, const _Atomic uint32_t *end)
{
	if (index < *exposed)
		return true;
	if (index >= *end || fabric_expose(array, (index + 1) * size))
		return false;
	raise_to(exposed, index + 1);
	return true;
}

struct shared_port *pool_port(struct fabric *fabric, uint32_t index)
{
	struct shared_fabric *shared = fabric->shared;

	return reach(shared->ports, sizeof(*shared->ports), index,
		     &fabric->exposed_ports, &shared->ports_end) ?
		       &shared->ports[index] :
		       NULL;
}

struct cell *pool_cell(struct fabric *fabric, uint32_t number)
{
	struct shared_fabric *shared = fabric->shared;
	uint32_t slab = slab_of(number);

	if (slab >= FABRIC_MAX_SLABS ||
	    !reach(slab_cells(fabric, 0), SLAB_SIZE, slab,
		   &fabric->exposed_slabs, &shared->slabs_end))
		return NULL;
	return slab_cells(fabric, slab) + (number - 1) % CELLS_PER_SLAB;
}

static bool is_linked(struct fabric *fabric, uint32_t index)
{
	uint32_t end = MIN(fabric->shared->ports_end, FABRIC_MAX_PORTS);

	for (uint32_t i = 0; i < end; i++) {
		const struct shared_port *port = pool_port(fabric, i);

		if (port && tenant_lives(fabric->shared->port_tenants[i]) &&
		    port->links[index / 64] >> index % 64 & 1)
			return true;
	}
	return false;
}

int pool_claim_port(struct fabric *fabric, struct tenancy *tenancy,
		    uint32_t *id)
{
	struct shared_fabric *shared = fabric->shared;

	for (uint32_t i = 0; i < FABRIC_MAX_PORTS; i++) {
		uint64_t old = shared->port_tenants[i];
		uint32_t generation;
		int err;

		if (tenant_lives(old) || is_linked(fabric, i))
			continue;
		err = fabric_reserve(fabric, &shared->ports[i],
				     sizeof(*shared->ports));
		if (err)
			return err;
		raise_to(&shared->ports_end, i + 1);
		generation =
			tenancy_begin(tenancy, &shared->port_tenants[i], old);
		*id = generation * FABRIC_MAX_PORTS + i;
		if (generation)
			return 0;
	}
	return EUSERS;
}

void pool_set_limit(struct fabric *fabric)
{
	struct statfs fs;
	struct stat st;
	uint64_t room = UINT64_MAX;

	/* A file system with no limit on its size reports no blocks. */
	if (!fstatfs(fabric->fd, &fs) && !fstat(fabric->fd, &st) && fs.f_blocks)
		room = fs.f_bavail * fs.f_bsize + st.st_blocks * DEV_BSIZE;
	fabric->shared->slab_limit =
		MIN(room / 2 / SLAB_SIZE, FABRIC_MAX_SLABS);
}

static bool is_abandoned(struct fabric *fabric, uint32_t owner)
{
	uint64_t tenant = fabric->shared->port_tenants[port_index(owner)];

	if (tenant_generation(tenant) != owner / FABRIC_MAX_PORTS)
		return true;
	return !tenant_lives(tenant) && !is_linked(fabric, port_index(owner));
}

int pool_claim_slab(struct fabric *fabric, uint32_t id, bool past_limit)
{
	struct shared_fabric *shared = fabric->shared;
	uint32_t end = past_limit ? FABRIC_MAX_SLABS : shared->slab_limit;
	uint32_t keeps_its_slabs = id;

	for (uint32_t i = 0; i < MIN(end, FABRIC_MAX_SLABS); i++) {
		uint32_t owner = shared->slab_owners[i];

		if (owner && (owner == keeps_its_slabs ||
			      !is_abandoned(fabric, owner))) {
			keeps_its_slabs = owner;
			continue;
		}
		if (!atomic_compare_exchange_strong(&shared->slab_owners[i],
						    &owner, id))
			continue;
		if (fabric_reserve(fabric, slab_cells(fabric, i), SLAB_SIZE)) {
			pool_release_slab(fabric, i);
			return -1;
		}
		raise_to(&shared->slabs_end, i + 1);
		return (int)i;
	}
	return -1;
}

/* A bare system call, because MPI libraries take locks in their hooks. */
void pool_release_slab(struct fabric *fabric, uint32_t slab)
{
	syscall(SYS_madvise, slab_cells(fabric, slab), SLAB_SIZE, MADV_REMOVE);
	fabric->shared->slab_owners[slab] = 0;
}
