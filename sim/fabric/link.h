/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The insides of a port: its links to peers. The port's caller guards them. */
#ifndef FABRIC_LINK_H
#define FABRIC_LINK_H

#include "fabric/store.h"

struct link {
	struct shared_port *shared; /* the peer's */
	uint32_t peer;
	struct parcel_list away; /* ours, oldest first */
	uint32_t kept; /* theirs, not yet answered */
	uint16_t sent, received; /* counts of parcels, which wrap */
	bool seen_dead;
	/* In port->unheeded, if the peer may not have looked since we sent. */
	bool is_unheeded;
	LIST_ENTRY(link) entry;
};

struct port {
	struct fabric *fabric;
	struct shared_port *shared;
	uint32_t id;
	struct tenancy tenancy;
	struct store store;
	/* The oldest cell that port_next() has yet to give. */
	uint32_t collected;
	uint64_t collected_at;
	bool has_withdrawals;
	struct parcel_list returned; /* from the dead, also for port_next() */
	LIST_HEAD(, link) unheeded;
	struct link *links[FABRIC_MAX_PORTS];
};

/* Finds or makes it. NULL if there is no such peer, or no memory. */
struct link *link_to(struct port *port, uint32_t peer);

/* Wakes a peer that listens, or with @insist, also one that stands by. */
void bell_ring(struct shared_port *shared, bool insist);

#endif
