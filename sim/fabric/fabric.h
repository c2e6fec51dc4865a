/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A fabric is one sparse file in shared memory that only its user can open. It
 * lists the hosts, their cards and who owns each QP, and holds the ports of
 * port.h. Nobody ever waits for a lock in it, so a process that dies or stops
 * at any point holds nobody up. Nothing read from it is trusted.
 */
#ifndef FABRIC_FABRIC_H
#define FABRIC_FABRIC_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

enum {
	FABRIC_NAME_SIZE = 65,
	FABRIC_MAX_HOSTS = 1024,
	FABRIC_MAX_DEVICES = 32, /* in a host */
	FABRIC_MAX_PORTS = 1024,
	FABRIC_MAX_QPS = 1024, /* on a card */
	FABRIC_MAX_COUNTERS = 48,
};

/* A host's slot, and which of that slot's tenants it is. */
struct fabric_host_id {
	uint32_t index;
	uint32_t generation;
};

struct fabric_card {
	/* While it is cut off, on the clock of fabric_now(). */
	_Atomic uint64_t cut_from, cut_until, unplugged_at;
	/* The number of QP 0 below. Written before the host has a GID. */
	_Atomic uint32_t first_qpn;
	/* Tells its host from those of earlier fabrics of the same name. */
	_Atomic uint64_t started_at;
	/* The id of the port that owns each QP, or 0. Claimed by CAS. */
	_Atomic uint32_t qp_owner[FABRIC_MAX_QPS];
	_Alignas(64) _Atomic uint64_t counters[FABRIC_MAX_COUNTERS];
};

enum fabric_gid_kind {
	FABRIC_GID_HERE, /* of this fabric, though its host may have left */
	FABRIC_GID_EMPTY,
	FABRIC_GID_ELSEWHERE, /* of another fabric */
	FABRIC_GID_FOREIGN, /* of no simulated card */
};

struct fabric;

/*
 * Opens the fabric @name, which any text may be; with @create, as a host that
 * is about to join. Returns NULL with errno set and the reason in @why.
 */
struct fabric *fabric_open(const char *name, bool create, char *why,
			   size_t why_size);
void fabric_close(struct fabric *fabric);

/*
 * Adds a host, which lasts until fabric_close() or the death of this thread.
 * Returns 0, EUSERS if the fabric is full, or ENOSPC if shared memory is.
 */
int fabric_join(struct fabric *fabric, uint32_t devices,
		struct fabric_host_id *id);

struct fabric_card *fabric_card(struct fabric *fabric, uint32_t host,
				uint32_t device);
void fabric_gid(const struct fabric *fabric, struct fabric_host_id id,
		uint32_t device, uint8_t gid[16]);
enum fabric_gid_kind fabric_gid_kind(const struct fabric *fabric,
				     const uint8_t gid[16]);
struct fabric_host_id fabric_gid_host(const uint8_t gid[16]);
/* The card that has this GID now, or NULL. */
struct fabric_card *fabric_find_card(struct fabric *fabric,
				     const uint8_t gid[16]);

static inline uint64_t fabric_now(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_MONOTONIC, &ts);
	return (uint64_t)ts.tv_sec * 1000000000 + ts.tv_nsec;
}

#endif
