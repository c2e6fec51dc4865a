/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The contents of a fabric's file. All zeroes is an empty fabric. */
#ifndef FABRIC_LAYOUT_H
#define FABRIC_LAYOUT_H

#include <linux/futex.h>
#include <sys/types.h>

#include "fabric/port.h"

/* Change it with any change to this file or to what packets mean. */
#define FABRIC_MAGIC 0x336d6973616665ULL

/*
 * Who has a slot. The upper half is a generation. The lower half is a robust
 * futex: it holds a thread id, which the kernel clears when that thread ends
 * in any way. One load therefore tells whether a peer lives.
 */
typedef _Atomic uint64_t tenant_t;

enum {
	TENANT_GENERATIONS = 1 << 22
};

/* The kernel's view of a thread's claim on a slot. */
struct tenancy {
	struct robust_list_head head;
	struct robust_list entry;
	tenant_t *tenant;
	uint64_t value;
};

/* Returns the new generation, or 0 if the slot is taken. */
uint32_t tenancy_begin(struct tenancy *tenancy, tenant_t *tenant);
void tenancy_end(struct tenancy *tenancy);

static inline bool tenant_is(const tenant_t *tenant, uint32_t generation)
{
	uint64_t value = atomic_load(tenant);

	return (value & FUTEX_TID_MASK) && value >> 32 == generation;
}

struct shared_packet {
	/* The receiver, a sequence number and the stage: see port.c. */
	_Alignas(64) _Atomic uint64_t state;
	_Atomic uint8_t answer;
	struct packet packet;
};

enum {
	SENDERS_PER_GROUP = FABRIC_MAX_PORTS / 64
};

struct shared_port {
	_Atomic uint64_t attended_until; /* written by the owner */
	_Atomic uint32_t asleep[PORT_SLEEPERS]; /* futexes */
	/* Senders set bits and the owner clears them: groups, then slots. */
	_Alignas(64) _Atomic uint64_t groups;
	_Alignas(64) _Atomic uint64_t inbox[FABRIC_MAX_PORTS];
	struct shared_packet packets[PORT_SLOTS];
	_Alignas(4096) uint8_t slots[PORT_SLOTS + 1][PORT_SLOT_SIZE];
};

/* A card or port gets its memory when it is claimed; the rest, at once. */
struct shared_fabric {
	_Atomic uint64_t magic;
	tenant_t host_tenants[FABRIC_MAX_HOSTS];
	tenant_t port_tenants[FABRIC_MAX_PORTS];
	_Atomic uint8_t host_devices[FABRIC_MAX_HOSTS];
	struct fabric_card cards[FABRIC_MAX_HOSTS][FABRIC_MAX_DEVICES];
	struct shared_port ports[FABRIC_MAX_PORTS];
};

struct fabric {
	struct shared_fabric *shared;
	int fd; /* only a member keeps one */
	uint64_t inode;
	uint32_t name_hash; /* of the user and the name */
	bool member; /* holds a shared flock, which keeps the file in place */
	struct tenancy host;
	char path[256];
};

struct port {
	struct fabric *fabric;
	struct shared_port *shared;
	uint32_t id;
	uint32_t sequence;
	pid_t tid; /* of the thread that opened it */
	struct tenancy tenancy;
	void *anchor; /* a mapping, which keeps the slot's byte locked */
};

static inline payload_t fabric_offset(const struct fabric *fabric,
				      const void *place)
{
	return (const uint8_t *)place - (const uint8_t *)fabric->shared;
}

/* A descriptor for a moment's use, or -1 with errno set. */
int fabric_borrow_fd(const struct fabric *fabric);
void fabric_return_fd(int fd);
/* Backs that part of the file, so that touching it cannot raise SIGBUS. */
int fabric_reserve(const struct fabric *fabric, int fd, const void *start,
		   size_t length);

#endif
