// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A port's life, and its links, from first contact until the peer's death. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/link.h"
#include "fabric/pool.h"

struct port *port_open(struct fabric *fabric)
{
	struct port *port = calloc(1, sizeof(*port));
	int err;

	if (!port)
		return NULL;
	port->fabric = fabric;
	TAILQ_INIT(&port->returned);
	err = pool_claim_port(fabric, &port->tenancy, &port->id);
	if (!err) {
		/* No peer knows of it until it owns a QP. */
		port->shared = &fabric->shared->ports[port_index(port->id)];
		memset(port->shared, 0, sizeof(*port->shared));
		err = store_open(&port->store, fabric, port->id);
	}
	if (!err)
		return port;
	port_close(port);
	errno = err;
	return NULL;
}

void port_close(struct port *port)
{
	tenancy_end(&port->tenancy);
	store_close(&port->store);
	for (uint32_t i = 0; i < FABRIC_MAX_PORTS; i++)
		free(port->links[i]);
	free(port);
}

void port_for_each_away(struct port *port,
			void (*visit)(void *arg, struct parcel *parcel),
			void *arg)
{
	struct stored_parcel *parcel;

	for (uint32_t i = 0; i < FABRIC_MAX_PORTS; i++)
		if (port->links[i])
			TAILQ_FOREACH(parcel, &port->links[i]->away, entry)
				visit(arg, &parcel->parcel);
}

uint32_t port_id(const struct port *port)
{
	return port->id;
}

static void mark_link(struct shared_port *shared, uint32_t peer)
{
	uint64_t bit = 1ULL << peer % 64;

	if (!(shared->links[peer / 64] & bit))
		shared->links[peer / 64] |= bit;
}

struct link *link_to(struct port *port, uint32_t peer)
{
	struct link *link = port->links[peer];
	struct shared_port *shared;

	if (link)
		return link;
	shared = pool_port(port->fabric, peer);
	link = shared ? calloc(1, sizeof(*link)) : NULL;
	if (!link)
		return NULL;
	link->shared = shared;
	link->peer = peer;
	TAILQ_INIT(&link->away);
	mark_link(port->shared, peer);
	return port->links[peer] = link;
}

/* Our bit comes first: a peer that lives after that keeps its slot. */
bool port_connect(struct port *port, uint32_t id)
{
	struct link *link = link_to(port, port_index(id));

	if (!link || !port_is_alive(port->fabric, id))
		return false;
	mark_link(link->shared, port_index(port->id));
	return true;
}

static void unlink_peer(struct port *port, struct link *link)
{
	if (link->is_unheeded)
		LIST_REMOVE(link, entry);
	port->shared->pushed[link->peer] = 0;
	port->shared->links[link->peer / 64] &= ~(1ULL << link->peer % 64);
	port->links[link->peer] = NULL;
	free(link);
}

/*
 * A process dies one thread at a time, so the first sight of it is only noted.
 * The second sight comes after all that it sent has been taken in.
 */
static void tend_link(struct port *port, uint32_t peer)
{
	bool lives = tenant_lives(port->fabric->shared->port_tenants[peer]);
	struct link *link = lives ? port->links[peer] : link_to(port, peer);
	struct stored_parcel *parcel;

	if (!link)
		return;
	if (lives || !link->seen_dead) {
		link->seen_dead = !lives;
		return;
	}
	TAILQ_FOREACH(parcel, &link->away, entry)
		parcel->link = NULL;
	TAILQ_CONCAT(&port->returned, &link->away, entry);
	if (!link->kept)
		unlink_peer(port, link);
}

void port_tend(struct port *port, uint64_t now)
{
	for (uint32_t word = 0; word < LINK_WORDS; word++)
		for (uint64_t bits = port->shared->links[word]; bits;
		     bits &= bits - 1)
			tend_link(port, word * 64 + __builtin_ctzll(bits));
	store_tend(&port->store, now);
}
