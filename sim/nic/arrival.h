/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A packet that has reached this card and awaits its answer, and the order in
 * which such packets go on.
 *
 * A late packet is held until enough later requests of its sender have passed,
 * that sender pushes, or it falls silent. A packet that must follow another
 * waits for that one to be answered.
 */
#ifndef NIC_ARRIVAL_H
#define NIC_ARRIVAL_H

#include <sys/queue.h>

#include "fabric/port.h"
#include "nic/fate.h"
#include "os/tree.h"

struct source;
struct trail;

struct arrival {
	struct delivery delivery;
	struct answer answer; /* so far; a verdict here is final */
	struct losses losses;
	TAILQ_ENTRY(arrival) entry; /* held, ready, in a QP's queue, or spare */
	struct tree_node timer; /* keyed by when it is next tried */
	struct arrival *follower;
	/* It is held until its sender has sent so many requests. */
	uint64_t turn;
	uint64_t due; /* when its delay ends */
	bool is_held, is_following;
};

TAILQ_HEAD(arrival_list, arrival);

struct arrivals {
	struct port *port;
	struct arrival_list ready; /* to go on; the caller takes them */
	struct arrival_list spare;
	LIST_HEAD(, source) holding;
	struct source *sources[FABRIC_MAX_PORTS];
};

void arrivals_init(struct arrivals *arrivals);
/* Once each has been answered. */
void arrivals_close(struct arrivals *arrivals);

/* Returns false if there is no memory for it. */
bool arrivals_add(struct arrivals *arrivals, const struct delivery *delivery,
		  uint64_t now);
/* Stops holding those whose senders have pushed, or whose time is up. */
void arrivals_release(struct arrivals *arrivals, uint64_t now);
void arrivals_release_all(struct arrivals *arrivals);
uint64_t arrivals_deadline(const struct arrivals *arrivals);
/* Answers one that was ready, and frees it. */
void arrivals_answer(struct arrivals *arrivals, struct arrival *arrival);

#endif
