// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Parcels on their way there and back. Only the number of a parcel's cell
 * moves: into the receiver's inbox, and with the answer into the sender's.
 */
#include "fabric/link.h"
#include "fabric/pool.h"
#include "os/clock.h"

static struct stored_parcel *stored(struct parcel *parcel)
{
	return (struct stored_parcel *)parcel;
}

struct parcel *parcel_get(struct port *port, size_t length)
{
	return (struct parcel *)store_get(&port->store, length);
}

void parcel_put(struct port *port, struct parcel *parcel)
{
	store_put(&port->store, stored(parcel));
}

size_t port_room(const struct port *port)
{
	return store_room(&port->store);
}

static void set_stage(struct cell *cell, enum cell_stage stage)
{
	atomic_store_explicit(&cell->stage, stage, memory_order_release);
}

static void post(struct shared_port *to, struct cell *cell, uint32_t number)
{
	/* Mostly right, and a load first would fetch the cache line twice. */
	uint32_t top = 0;

	do
		atomic_store_explicit(&cell->next, top, memory_order_relaxed);
	while (!atomic_compare_exchange_weak(&to->inbox, &top, number));
	bell_ring(to, false);
}

static void expect_heed(struct port *port, struct link *link)
{
	if (!link->is_unheeded)
		LIST_INSERT_HEAD(&port->unheeded, link, entry);
	link->is_unheeded = true;
}

void parcel_send(struct port *port, struct parcel *parcel, uint32_t peer,
		 const struct packet *packet)
{
	struct link *link = port->links[peer];
	struct cell *cell = stored(parcel)->cell;

	parcel->length = packet->length;
	cell->packet = *packet;
	atomic_store_explicit(&cell->withdrawn, false, memory_order_relaxed);
	set_stage(cell, CELL_SENT);
	stored(parcel)->link = link;
	TAILQ_INSERT_TAIL(&link->away, stored(parcel), entry);
	link->sent++;
	expect_heed(port, link);
	post(link->shared, cell, stored(parcel)->number);
}

void parcel_withdraw(struct port *port, struct parcel *parcel)
{
	struct link *link = stored(parcel)->link;

	if (!link)
		return;
	stored(parcel)->cell->withdrawn = true;
	link->shared->withdrawals = true;
	bell_ring(link->shared, true);
}

void port_push(struct port *port, uint32_t peer)
{
	struct link *link = port->links[peer];

	if (!link || TAILQ_EMPTY(&link->away))
		return;
	port->shared->pushed[peer] = link->sent;
	expect_heed(port, link);
	bell_ring(link->shared, false);
}

bool port_is_pushed(const struct port *port, uint32_t peer, uint16_t sequence)
{
	const struct link *link = port->links[peer];
	uint16_t pushed = link->shared->pushed[port_index(port->id)];

	return (uint16_t)(pushed - sequence) <=
	       (uint16_t)(link->received - sequence);
}

/* The inbox has the newest on top, so it is turned over. Even a loop ends. */
bool port_collect(struct port *port)
{
	struct shared_port *shared = port->shared;
	uint32_t number =
		shared->inbox ? atomic_exchange(&shared->inbox, 0) : 0;
	struct cell *cell;

	if (number)
		port->collected_at = clock_now();
	while (number && (cell = pool_cell(port->fabric, number))) {
		uint32_t older = cell->next;

		atomic_store_explicit(&cell->next, port->collected,
				      memory_order_relaxed);
		port->collected = number;
		number = older;
	}
	if (shared->withdrawals)
		port->has_withdrawals =
			atomic_exchange(&shared->withdrawals, 0);
	return port->collected || port->has_withdrawals ||
	       !TAILQ_EMPTY(&port->returned);
}

uint64_t port_collected_at(const struct port *port)
{
	return port->collected_at;
}

static bool take_delivery(struct port *port, uint32_t number, struct cell *cell,
			  struct port_event *event)
{
	struct delivery *delivery = &event->delivery;
	uint32_t sender = port->fabric->shared->slab_owners[slab_of(number)];
	uint32_t cells_after =
		CELLS_PER_SLAB - 1 - (number - 1) % CELLS_PER_SLAB;
	struct link *link = sender ? link_to(port, port_index(sender)) : NULL;

	/* A copy, which the sender cannot change once it is checked. */
	delivery->packet = cell->packet;
	set_stage(cell, CELL_TAKEN);
	atomic_signal_fence(memory_order_seq_cst);
	if (!link || delivery->packet.length > cells_after * CELL_SIZE)
		return false;
	delivery->sequence = ++link->received;
	link->kept++;
	delivery->payload = cell + 1;
	delivery->peer = link->peer;
	delivery->cell = number;
	event->kind = PORT_DELIVERY;
	return true;
}

static bool take_answer(struct port *port, uint32_t number,
			struct port_event *event)
{
	struct stored_parcel *parcel = store_find(&port->store, number);

	if (!parcel || !parcel->link)
		return false;
	TAILQ_REMOVE(&parcel->link->away, parcel, entry);
	parcel->link = NULL;
	set_stage(parcel->cell, CELL_TAKEN);
	event->kind = PORT_ANSWER;
	event->parcel = &parcel->parcel;
	event->answer = parcel->cell->answer;
	return true;
}

static bool take_returned(struct port *port, struct port_event *event)
{
	struct stored_parcel *parcel = TAILQ_FIRST(&port->returned);

	if (!parcel)
		return false;
	TAILQ_REMOVE(&port->returned, parcel, entry);
	event->kind = parcel->cell->stage >= CELL_PROMISED ? PORT_ANSWER :
							     PORT_NO_ANSWER;
	event->parcel = &parcel->parcel;
	event->answer = parcel->cell->answer;
	return true;
}

bool port_next(struct port *port, struct port_event *event)
{
	if (port->has_withdrawals) {
		port->has_withdrawals = false;
		event->kind = PORT_WITHDRAWAL;
		return true;
	}
	if (port->collected) {
		uint32_t number = port->collected;
		struct cell *cell = pool_cell(port->fabric, number);
		uint8_t stage = cell ? cell->stage : 0;

		port->collected = cell ? cell->next : 0;
		if (stage == CELL_SENT ?
			    take_delivery(port, number, cell, event) :
			    stage == CELL_ANSWERED &&
				    take_answer(port, number, event))
			return true;
		/* Only a corrupt peer leads here, and may have made a loop. */
		port->collected = 0;
	}
	return take_returned(port, event);
}

static struct cell *cell_of(const struct delivery *delivery)
{
	return (struct cell *)delivery->payload - 1;
}

bool delivery_is_withdrawn(const struct port *port,
			   const struct delivery *delivery)
{
	return cell_of(delivery)->withdrawn;
}

bool delivery_has_sender(const struct port *port,
			 const struct delivery *delivery)
{
	return tenant_lives(port->fabric->shared->port_tenants[delivery->peer]);
}

void delivery_promise(struct port *port, const struct delivery *delivery,
		      struct answer answer)
{
	cell_of(delivery)->answer = answer;
	set_stage(cell_of(delivery), CELL_PROMISED);
}

void delivery_answer(struct port *port, const struct delivery *delivery,
		     struct answer answer)
{
	struct link *link = port->links[delivery->peer];

	cell_of(delivery)->answer = answer;
	set_stage(cell_of(delivery), CELL_ANSWERED);
	link->kept--;
	post(link->shared, cell_of(delivery), delivery->cell);
}
