// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Lending packets between ports, and waking whoever has to look at them. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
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

/* A state is the receiver's id, then the sender's count, then the stage. */
enum {
	STAGE_BITS = 2,
	STAGE_MASK = (1 << STAGE_BITS) - 1
};

static enum stage stage_of(uint64_t state)
{
	return state & STAGE_MASK;
}

static uint32_t receiver_of(uint64_t state)
{
	return state >> 32;
}

static uint64_t at_stage(uint64_t state, enum stage stage)
{
	return state >> STAGE_BITS << STAGE_BITS | stage;
}

static bool is_at(uint64_t state, uint32_t receiver, enum stage stage)
{
	return receiver_of(state) == receiver && stage_of(state) == stage;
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

/*
 * A process dies one thread at a time, so after its tenancy has ended another
 * thread may still be inside a copy. A lock on one byte of the file tells when
 * none can be: only a mapping holds it, and that goes with the last thread.
 */
static struct flock slot_lock(uint32_t index, short type)
{
	return (struct flock){ .l_type = type, .l_start = index, .l_len = 1 };
}

static bool lock_slot(int fd, uint32_t index, short type)
{
	struct flock lock = slot_lock(index, type);

	return !fcntl(fd, F_OFD_SETLK, &lock);
}

static bool has_tenant(const struct fabric *fabric, uint32_t index)
{
	return fabric->shared->port_tenants[index] & FUTEX_TID_MASK;
}

static bool is_still_dying(const struct fabric *fabric, uint32_t id)
{
	struct flock lock = slot_lock(port_index(id), F_WRLCK);
	int fd = has_tenant(fabric, port_index(id)) ? -1 :
						      fabric_borrow_fd(fabric);
	bool locked;

	if (fd < 0)
		return false;
	locked = !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
	fabric_return_fd(fd);
	return locked;
}

/* Whether the receiver of a packet may yet touch its slots. */
static bool is_on_loan(const struct fabric *fabric, uint64_t state)
{
	enum stage stage = stage_of(state);

	if (stage != STAGE_POSTED && stage != STAGE_CLAIMED)
		return false;
	return port_alive(fabric, receiver_of(state)) ||
	       (stage == STAGE_CLAIMED &&
		is_still_dying(fabric, receiver_of(state)));
}

static void ring(struct port *port, unsigned int slot, uint32_t to)
{
	struct shared_port *receiver = find_port(port, to);
	uint32_t me = port_index(port->id);

	atomic_fetch_or(&receiver->inbox[me], 1ULL << slot);
	atomic_fetch_or(&receiver->groups, 1ULL << me / SENDERS_PER_GROUP);
}

/* A former tenant may have died before it told the receiver of a packet. */
static bool still_lent(struct port *port)
{
	bool any = false;

	for (unsigned int i = 0; i < PORT_SLOTS; i++) {
		uint64_t state = atomic_load(&port->shared->packets[i].state);

		if (is_on_loan(port->fabric, state)) {
			ring(port, i, receiver_of(state));
			any = true;
		}
	}
	return any;
}

/* With the slot's byte locked. Returns 0, EUSERS if it is in use, or ENOSPC. */
static int occupy(struct port *port, int fd, uint32_t index)
{
	struct fabric *fabric = port->fabric;
	uint32_t generation;
	int err;

	port->id = index;
	port->shared = find_port(port, index);
	err = fabric_reserve(fabric, fd, port->shared, sizeof(*port->shared));
	if (err)
		return err;
	if (still_lent(port))
		return EUSERS;
	generation = tenancy_begin(&port->tenancy,
				   &fabric->shared->port_tenants[index]);
	port->id += generation * FABRIC_MAX_PORTS;
	return generation ? 0 : EUSERS;
}

static int find_place(struct port *port, int fd)
{
	int err = EUSERS;

	port->anchor = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
	if (port->anchor == MAP_FAILED)
		return errno;
	madvise(port->anchor, 1, MADV_DONTFORK);
	for (uint32_t i = 0; i < FABRIC_MAX_PORTS && err == EUSERS; i++) {
		if (has_tenant(port->fabric, i) || !lock_slot(fd, i, F_WRLCK))
			continue;
		err = occupy(port, fd, i);
		if (err)
			lock_slot(fd, i, F_UNLCK);
	}
	return err;
}

struct port *port_open(struct fabric *fabric)
{
	struct port *port = malloc(sizeof(*port));
	int fd, err;

	if (!port)
		return NULL;
	*port = (struct port){ .fabric = fabric,
			       .tid = gettid(),
			       .anchor = MAP_FAILED };
	fd = fabric_borrow_fd(fabric);
	err = fd < 0 ? errno : find_place(port, fd);
	if (fd >= 0)
		fabric_return_fd(fd);
	if (err) {
		port_close(port);
		errno = err;
		return NULL;
	}
	port_attend(port, 0);
	port_wake(port, PORT_POLLER);
	return port;
}

void port_close(struct port *port)
{
	tenancy_end(&port->tenancy);
	if (port->anchor != MAP_FAILED)
		munmap(port->anchor, 1);
	free(port);
}

void port_send(struct port *port, unsigned int slot, uint32_t to,
	       const struct packet *packet)
{
	struct shared_packet *shared = &port->shared->packets[slot];
	uint32_t low = port->sequence++ << STAGE_BITS | STAGE_POSTED;

	shared->packet = *packet;
	atomic_store_explicit(&shared->state, (uint64_t)to << 32 | low,
			      memory_order_release);
	ring(port, slot, to);
}

enum port_reply port_reply(struct port *port, unsigned int slot, uint32_t to,
			   uint8_t *answer)
{
	struct shared_packet *shared = &port->shared->packets[slot];
	/* Read first, so that an answer just before its death counts. */
	bool alive = port_alive(port->fabric, to);
	uint64_t state = atomic_load(&shared->state);

	if (!is_at(state, to, STAGE_ANSWERED))
		return alive || is_on_loan(port->fabric, state) ? PORT_PENDING :
								  PORT_GONE;
	*answer = atomic_load_explicit(&shared->answer, memory_order_relaxed);
	return PORT_ANSWERED;
}

/* Fails if the slot no longer holds the very packet that @posted describes. */
static bool take_posted(struct shared_packet *shared, uint64_t posted,
			enum stage next)
{
	return atomic_compare_exchange_strong(&shared->state, &posted,
					      at_stage(posted, next));
}

bool port_recall(struct port *port, unsigned int slot, uint32_t to)
{
	struct shared_packet *shared = &port->shared->packets[slot];
	uint64_t state = atomic_load(&shared->state);

	return is_at(state, to, STAGE_POSTED) &&
	       take_posted(shared, state, STAGE_IDLE);
}

struct arrival {
	uint64_t state;
	unsigned int slot;
};

/* Lists what the slots in @mask hold for this port, oldest packet first. */
static unsigned int sort_slots(const struct port *port,
			       const struct shared_port *sender, uint64_t mask,
			       struct arrival *list)
{
	unsigned int count = 0;

	for (; mask; mask &= mask - 1) {
		unsigned int slot = __builtin_ctzll(mask), i;
		uint64_t state = atomic_load(&sender->packets[slot].state);

		if (!is_at(state, port->id, STAGE_POSTED))
			continue;
		for (i = count++; i && (int32_t)(list[i - 1].state - state) > 0;
		     i--)
			list[i] = list[i - 1];
		list[i] = (struct arrival){ state, slot };
	}
	return count;
}

/*
 * A bit outlives a packet that is recalled, and may then show a later one too
 * early. The bits of all before that one are set by then, so look again.
 */
static unsigned int list_arrivals(struct port *port, uint32_t index,
				  struct arrival *list)
{
	_Atomic uint64_t *inbox = &port->shared->inbox[index];
	unsigned int count, rounds = 0;
	uint64_t mask = 0;

	do {
		mask |= atomic_exchange(inbox, 0);
		count = sort_slots(port, find_port(port, index), mask, list);
	} while (atomic_load(inbox) && ++rounds <= PORT_SLOTS);
	return count;
}

static void receive_from(struct port *port, uint32_t index,
			 port_handler *handle, void *arg, uint64_t now)
{
	struct shared_port *sender = find_port(port, index);
	struct arrival list[PORT_SLOTS];
	unsigned int count = list_arrivals(port, index, list);

	for (unsigned int i = 0; i < count; i++) {
		unsigned int slot = list[i].slot;
		struct shared_packet *shared = &sender->packets[slot];
		uint8_t answer = PORT_NO_SENSE;
		struct packet packet;

		if (!take_posted(shared, list[i].state, STAGE_CLAIMED))
			continue;
		/* A copy, which the sender cannot change once it is checked. */
		packet = shared->packet;
		atomic_signal_fence(memory_order_seq_cst);
		packet.sender = index;
		if (packet.length <= (PORT_SLOTS - slot) * PORT_SLOT_SIZE)
			answer = handle(arg, &packet,
					fabric_offset(port->fabric,
						      sender->slots[slot]));
		atomic_store_explicit(&shared->answer, answer,
				      memory_order_relaxed);
		atomic_store(&shared->state,
			     at_stage(list[i].state, STAGE_ANSWERED));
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
