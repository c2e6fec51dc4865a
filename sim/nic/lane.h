/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Putting requests on the wire, as packets.
 *
 * A small request goes at once. Others take a lane, which has only so many
 * bytes away at a time and queues the rest. Each peer has one lane for long
 * RDMA requests, and one for each QP there, so that requests which wait for a
 * receive hold up none that could proceed.
 */
#ifndef NIC_LANE_H
#define NIC_LANE_H

#include "fabric/port.h"
#include "nic/request.h"

struct peer {
	uint32_t port;
	uint8_t gid[16];
	struct lane **lanes; /* by number; made as they are needed */
	uint32_t num_lanes;
	uint32_t parcels; /* that are away */
	LIST_ENTRY(peer) in_busy; /* while there are any */
	uint64_t gone_since; /* the sender's */

	/* Counts of requests: those sent, and those that late ones wait for. */
	uint64_t turns, last_turn, last_bulk_turn;
	uint64_t turned_at; /* when the latest was sent */
	LIST_ENTRY(peer) in_holding;
	bool is_holding;
};

struct lanes {
	struct requests *requests;
	struct report *report;
	struct port *port;
	uint8_t gid[16];
	struct patience patience;
	uint32_t unsent; /* requests that wait for room on the wire */
	uint64_t bytes_sent;
	LIST_HEAD(, peer) busy, holding;
	TAILQ_HEAD(, lane) starved; /* of parcels */
	/*
	 * Takes a request that has left its lane, with the rule or else NULL.
	 */
	void (*bounce)(struct lanes *lanes, struct request *request,
		       const char *rule);
	struct peer *peers[FABRIC_MAX_PORTS];
};

void lanes_close(struct lanes *lanes);

/*
 * Sends a request from its start, as far as there is room. It bounces if its
 * memory is bad, or with no rule if its target has died.
 */
void lanes_send(struct lanes *lanes, struct request *request,
		struct fabric_route route, uint64_t now);
/* Sends no more of it. */
void lanes_remove(struct lanes *lanes, struct request *request);
/* Takes back a parcel of a request in @lane, and uses the room. */
void lanes_take_back(struct lanes *lanes, struct lane *lane,
		     struct parcel *parcel, uint64_t now);
void lanes_feed_starved(struct lanes *lanes, uint64_t now);
/* Lets late requests stop waiting to be overtaken. Returns whether any do. */
bool lanes_push(struct lanes *lanes);

#endif
