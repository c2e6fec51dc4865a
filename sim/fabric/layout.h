/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The contents of a fabric's file. All zeroes is an empty fabric. */
#ifndef FABRIC_LAYOUT_H
#define FABRIC_LAYOUT_H

#include <sys/param.h>

#include "fabric/port.h"
#include "fabric/tenancy.h"
#include "os/fd.h"

/* Change it with any change to this file or to what packets mean. */
#define FABRIC_MAGIC 0x356d6973616665ULL

enum {
	CELL_SIZE = 128,
	SLAB_SIZE = 65536,
	CELLS_PER_SLAB = SLAB_SIZE / CELL_SIZE,
	FABRIC_MAX_SLABS = 16384,
	LINK_WORDS = FABRIC_MAX_PORTS / 64,
};

/* Any process of its host writes it. */
struct fabric_card {
	_Atomic uint64_t cut_from, cut_until, unplugged_at;
	_Atomic uint64_t started_at;
	_Atomic uint32_t first_qpn; /* the number of QP 0 below */
	/* The id of the port that owns each QP, or 0. Claimed by CAS. */
	_Atomic uint32_t qp_owner[FABRIC_MAX_QPS];
	_Alignas(64) _Atomic uint64_t counters[FABRIC_MAX_COUNTERS];
	_Atomic uint64_t strays; /* counted by senders */
};

enum cell_stage {
	CELL_SENT = 1,
	CELL_TAKEN,
	CELL_PROMISED, /* the answer stands if the receiver dies */
	CELL_ANSWERED,
};

/*
 * The head of a parcel, which its payload follows. Cells are numbered from 1
 * through all slabs. The sender writes one until it is sent, and then the
 * receiver until it is answered.
 */
struct cell {
	_Alignas(CELL_SIZE) _Atomic uint32_t next; /* in an inbox, or 0 */
	_Atomic uint8_t stage;
	_Atomic uint8_t withdrawn; /* always the sender's to write */
	struct answer answer;
	struct packet packet;
};

_Static_assert(sizeof(struct cell) == CELL_SIZE, "layout");

struct shared_port {
	/*
	 * A stack of cells, both deliveries and answers. One CAS adds a cell,
	 * so a peer that dies leaves it whole. The owner takes them all at
	 * once.
	 */
	_Alignas(4096) _Atomic uint32_t inbox;
	_Atomic uint32_t rest; /* an enum port_rest, and a futex */
	_Atomic uint32_t withdrawals; /* set by peers, cleared by the owner */
	/*
	 * A bit for each peer that may share parcels with this port. Either
	 * side sets it, and the owner clears it once the peer is dead and
	 * nothing of theirs is left. Until then, the peer's slot and slabs stay
	 * as they are.
	 */
	_Alignas(128) _Atomic uint64_t links[LINK_WORDS];
	/* How many parcels the owner had sent each peer at its latest push. */
	_Alignas(128) _Atomic uint16_t pushed[FABRIC_MAX_PORTS];
};

/*
 * A card, port or slab gets its memory when it is claimed; the rest, at once.
 */
struct shared_fabric {
	_Atomic uint64_t magic;
	/* None beyond these was ever claimed. */
	_Atomic uint32_t ports_end, slabs_end;
	_Atomic uint32_t slab_limit; /* beyond it, only for small parcels */
	tenant_t host_tenants[FABRIC_MAX_HOSTS];
	tenant_t port_tenants[FABRIC_MAX_PORTS];
	_Atomic uint8_t host_devices[FABRIC_MAX_HOSTS];
	_Atomic uint32_t slab_owners[FABRIC_MAX_SLABS]; /* port ids, by CAS */
	struct fabric_card cards[FABRIC_MAX_HOSTS][FABRIC_MAX_DEVICES];
	struct shared_port ports[FABRIC_MAX_PORTS];
};

/* The slabs follow, each on whole pages of any machine. */
#define SLABS_OFFSET roundup(sizeof(struct shared_fabric), SLAB_SIZE)
#define FABRIC_FILE_SIZE (SLABS_OFFSET + (size_t)FABRIC_MAX_SLABS * SLAB_SIZE)

struct fabric {
	struct shared_fabric *shared;
	int fd; /* only a member keeps one */
	struct file_id id;
	uint32_t name_hash; /* of the user and the name */
	bool member; /* holds a shared flock, which keeps the file in place */
	struct tenancy host;
	/* How much this process has made accessible, at least. No lock. */
	_Atomic uint32_t exposed_ports, exposed_slabs;
	_Atomic uint8_t exposed_cards[FABRIC_MAX_HOSTS];
	char path[256];
};

static inline struct cell *slab_cells(const struct fabric *fabric,
				      uint32_t slab)
{
	return (struct cell *)((uint8_t *)fabric->shared + SLABS_OFFSET +
			       (size_t)slab * SLAB_SIZE);
}

static inline bool port_is_alive(const struct fabric *fabric, uint32_t id)
{
	uint64_t tenant = fabric->shared->port_tenants[port_index(id)];

	return tenant_lives(tenant) &&
	       tenant_generation(tenant) == id / FABRIC_MAX_PORTS;
}

/* Makes that part of the file accessible here. Both return 0 or an errno. */
int fabric_expose(void *start, size_t length);
/* Also backs it, so that touching it cannot raise SIGBUS. */
int fabric_reserve(const struct fabric *fabric, void *start, size_t length);

#endif
