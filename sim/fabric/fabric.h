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

/* When a card cannot be reached, on the clock of os/clock.h. */
struct fabric_outage {
	uint64_t cut_from, cut_until;
	uint64_t unplugged_at;
};

/* What a host says of its cards as it joins. */
struct fabric_offer {
	uint32_t devices;
	uint32_t first_qpn;
	/* Tells the host from those of earlier fabrics of the same name. */
	uint64_t started_at;
	struct fabric_outage outage;
};

enum fabric_reach {
	FABRIC_REACHABLE,
	FABRIC_CUT_OFF, /* for now */
	FABRIC_UNPLUGGED,
	FABRIC_NO_HOST, /* it has ended, or never was */
};

/* Where a QP runs. */
struct fabric_route {
	uint32_t port; /* 0 if it runs nowhere, or its card is gone */
	uint32_t qp_index; /* below FABRIC_MAX_QPS */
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
int fabric_join(struct fabric *fabric, const struct fabric_offer *offer,
		struct fabric_host_id *id);

void fabric_gid(const struct fabric *fabric, struct fabric_host_id id,
		uint32_t device, uint8_t gid[16]);
enum fabric_gid_kind fabric_gid_kind(const struct fabric *fabric,
				     const uint8_t gid[16]);
struct fabric_host_id fabric_gid_host(const uint8_t gid[16]);

/* All that a card may ask about another. */
enum fabric_reach fabric_reach(struct fabric *fabric, const uint8_t gid[16],
			       uint64_t now);
struct fabric_route fabric_route(struct fabric *fabric, const uint8_t gid[16],
				 uint16_t qpn, uint64_t now);
/* Notes a packet for a QP that runs nowhere, which its card would drop. */
void fabric_note_stray(struct fabric *fabric, const uint8_t gid[16]);

/* What the processes of a host share of one of its own cards. */
struct fabric_card;

/* NULL if no card has that GID now. */
struct fabric_card *fabric_find_card(struct fabric *fabric,
				     const uint8_t gid[16]);
uint64_t fabric_card_started_at(const struct fabric_card *card);
uint64_t fabric_card_unplugged_at(const struct fabric_card *card);
uint64_t fabric_card_strays(const struct fabric_card *card);
_Atomic uint64_t *fabric_card_counters(struct fabric_card *card);
void fabric_card_set_outage(struct fabric_card *card,
			    const struct fabric_outage *outage);
/* Gives a QP's index to @port, unless a living port has it. */
bool fabric_card_claim_qp(const struct fabric *fabric, struct fabric_card *card,
			  uint32_t index, uint32_t port);
void fabric_card_release_qp(struct fabric_card *card, uint32_t index,
			    uint32_t port);

#endif
