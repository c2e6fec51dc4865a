// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Lending packets between ports, and waking whoever has to look at them. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fabric/layout.h"

/*
 * The sender posts. Then either it recalls, or the receiver claims and answers.
 * A packet that is posted outlives its sender, as one on a wire would.
 */
enum stage {
	STAGE_IDLE,
	STAGE_POSTED,
	STAGE_CLAIMED,
	STAGE_ANSWERED,
};

struct port {
	struct fabric *fabric;
	struct shared_port *shared;
	uint32_t id;
	uint32_t sequence;
	struct tenancy tenancy;
};

static uint64_t state_of(uint32_t receiver, enum stage stage)
{
	return (uint64_t)receiver << 32 | stage;
}

static struct shared_port *find_port(const struct port *port, uint32_t id)
{
	return &port->fabric->shared->ports[port_index(id)];
}

uint32_t port_id(const struct port *port)
{
	return port->id;
}

bool port_alive(const struct fabric *fabric, uint32_t id)
{
	return tenant_is(&fabric->shared->port_tenants[port_index(id)],
			 id / FABRIC_MAX_PORTS);
}

/* Whether a living receiver may still touch what a former tenant lent it. */
static bool still_lent(const struct port *port)
{
	for (unsigned int i = 0; i < PORT_SLOTS; i++) {
		uint64_t state = atomic_load(&port->shared->packets[i].state);
		uint32_t stage = (uint32_t)state;

		if ((stage == STAGE_POSTED || stage == STAGE_CLAIMED) &&
		    port_alive(port->fabric, state >> 32))
			return true;
	}
	return false;
}

struct port *port_open(struct fabric *fabric)
{
	struct port *port = calloc(1, sizeof(*port));
	int err = 0;

	if (!port)
		return NULL;
	port->fabric = fabric;
	for (uint32_t i = 0; i < FABRIC_MAX_PORTS && !err; i++) {
		uint32_t generation = tenancy_begin(
			&port->tenancy, &fabric->shared->port_tenants[i]);

		if (!generation)
			continue;
		port->id = generation * FABRIC_MAX_PORTS + i;
		port->shared = find_port(port, port->id);
		err = fabric_reserve(fabric, port->shared,
				     sizeof(*port->shared));
		if (!err && !still_lent(port)) {
			port_attend(port, 0);
			port_wake(port, PORT_POLLER);
			return port;
		}
		tenancy_end(&port->tenancy);
	}
	port_close(port);
	errno = err ? err : EUSERS;
	return NULL;
}

void port_close(struct port *port)
{
	tenancy_end(&port->tenancy);
	free(port);
}

static payload_t payload_at(const struct port *port, const uint8_t *slot)
{
	return slot - (const uint8_t *)port->fabric->shared;
}

payload_t port_payload(const struct port *port, unsigned int slot)
{
	return payload_at(port, port->shared->slots[slot]);
}

void *port_map(const struct port *port, payload_t payload)
{
	return (uint8_t *)port->fabric->shared + payload;
}

/* Bare system calls, because libc's are cancellation points. */
bool port_load(const struct port *port, payload_t to, const void *from,
	       size_t length)
{
	return syscall(SYS_pwrite64, port->fabric->fd, from, length, to) ==
	       (long)length;
}

bool port_store(const struct port *port, void *to, payload_t from,
		size_t length)
{
	return syscall(SYS_pread64, port->fabric->fd, to, length, from) ==
	       (long)length;
}

void port_send(struct port *port, unsigned int slot, uint32_t to,
	       const struct packet *packet)
{
	struct shared_packet *shared = &port->shared->packets[slot];
	struct shared_port *receiver = find_port(port, to);
	uint32_t me = port_index(port->id);

	shared->packet = *packet;
	atomic_store_explicit(&shared->sequence, port->sequence++,
			      memory_order_relaxed);
	atomic_store_explicit(&shared->state, state_of(to, STAGE_POSTED),
			      memory_order_release);
	atomic_fetch_or(&receiver->inbox[me], 1ULL << slot);
	atomic_fetch_or(&receiver->groups, 1ULL << me / SENDERS_PER_GROUP);
}

enum port_reply port_reply(struct port *port, unsigned int slot, uint32_t to,
			   uint8_t *answer)
{
	struct shared_packet *shared = &port->shared->packets[slot];
	/* Read first, so that an answer just before its death counts. */
	bool alive = port_alive(port->fabric, to);

	if (atomic_load(&shared->state) != state_of(to, STAGE_ANSWERED))
		return alive ? PORT_PENDING : PORT_GONE;
	*answer = atomic_load_explicit(&shared->answer, memory_order_relaxed);
	return PORT_ANSWERED;
}

static bool take_posted(struct shared_packet *shared, uint32_t receiver,
			enum stage next)
{
	uint64_t posted = state_of(receiver, STAGE_POSTED);

	return atomic_compare_exchange_strong(&shared->state, &posted,
					      state_of(receiver, next));
}

bool port_recall(struct port *port, unsigned int slot, uint32_t to)
{
	return take_posted(&port->shared->packets[slot], to, STAGE_IDLE);
}

/* Lists the slots in @mask, oldest packet first. */
static unsigned int sort_slots(const struct shared_port *sender, uint64_t mask,
			       uint8_t *slots)
{
	uint32_t sequences[PORT_SLOTS];
	unsigned int count = 0;

	for (; mask; mask &= mask - 1) {
		unsigned int slot = __builtin_ctzll(mask), i = count++;
		uint32_t sequence = atomic_load_explicit(
			&sender->packets[slot].sequence, memory_order_relaxed);

		for (; i && (int32_t)(sequences[i - 1] - sequence) > 0; i--) {
			sequences[i] = sequences[i - 1];
			slots[i] = slots[i - 1];
		}
		sequences[i] = sequence;
		slots[i] = slot;
	}
	return count;
}

static void receive_from(struct port *port, uint32_t index,
			 port_handler *handle, void *arg, uint64_t now)
{
	struct shared_port *sender = find_port(port, index);
	uint8_t slots[PORT_SLOTS];
	unsigned int count = sort_slots(
		sender, atomic_exchange(&port->shared->inbox[index], 0), slots);

	for (unsigned int i = 0; i < count; i++) {
		struct shared_packet *shared = &sender->packets[slots[i]];
		uint32_t room = (PORT_SLOTS - slots[i]) * PORT_SLOT_SIZE;
		payload_t payload = payload_at(port, sender->slots[slots[i]]);
		uint8_t answer = PORT_NO_SENSE;
		struct packet packet;

		if (!take_posted(shared, port->id, STAGE_CLAIMED))
			continue;
		/* A copy, which the sender cannot change once it is checked. */
		packet = shared->packet;
		atomic_signal_fence(memory_order_seq_cst);
		if (packet.length <= room)
			answer = handle(arg, &packet, payload);
		atomic_store_explicit(&shared->answer, answer,
				      memory_order_relaxed);
		atomic_store(&shared->state,
			     state_of(port->id, STAGE_ANSWERED));
		port_alert(port, index, now);
	}
}

bool port_receive(struct port *port, port_handler *handle, void *arg,
		  uint64_t now)
{
	struct shared_port *shared = port->shared;

	if (!atomic_load(&shared->groups))
		return false;
	for (uint64_t groups = atomic_exchange(&shared->groups, 0); groups;
	     groups &= groups - 1) {
		uint32_t first = __builtin_ctzll(groups) * SENDERS_PER_GROUP;

		/* A slot that never had a tenant has no memory to read. */
		for (uint32_t i = first; i < first + SENDERS_PER_GROUP; i++)
			if (atomic_load(&shared->inbox[i]) &&
			    atomic_load(&port->fabric->shared->port_tenants[i]))
				receive_from(port, i, handle, arg, now);
	}
	return true;
}

void port_attend(struct port *port, uint64_t until)
{
	atomic_store(&port->shared->attended_until, until);
}

void port_doze(struct port *port, enum port_sleeper who)
{
	atomic_store(&port->shared->asleep[who], 1);
}

void port_sleep(struct port *port, enum port_sleeper who, uint64_t ns)
{
	struct timespec limit = { (time_t)(ns / 1000000000),
				  (long)(ns % 1000000000) };
	_Atomic uint32_t *asleep = &port->shared->asleep[who];

	if (ns)
		syscall(SYS_futex, asleep, FUTEX_WAIT, 1, &limit, NULL, 0);
	atomic_store(asleep, 0);
}

static bool wake(struct shared_port *shared, enum port_sleeper who)
{
	_Atomic uint32_t *asleep = &shared->asleep[who];

	if (!atomic_load(asleep) || !atomic_exchange(asleep, 0))
		return false;
	syscall(SYS_futex, asleep, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
	return true;
}

bool port_wake(struct port *port, enum port_sleeper who)
{
	return wake(port->shared, who);
}

void port_alert(struct port *port, uint32_t id, uint64_t now)
{
	struct shared_port *shared = find_port(port, id);

	if (!wake(shared, PORT_POLLER) &&
	    atomic_load(&shared->attended_until) < now)
		wake(shared, PORT_THREAD);
}
