// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The packets that a card has on the wire, and how peers share its slots. */
#include "nic/card.h"

enum {
	/* Less than this is not worth its system calls, if more is coming. */
	MIN_BULK_SLOTS = 4,
	MAX_PROBES = PORT_SLOTS / 2,
};

static uint64_t slot_mask(unsigned int first, unsigned int slots)
{
	return ((1ULL << slots) - 1) << first;
}

bool flight_may_probe(struct nic *nic)
{
	unsigned int probes = 0;

	FOR_EACH_FLIGHT(nic)
		probes += nic->flights[slot].slots == 1 &&
			  peer_of(nic, nic->flights[slot].port)->stalled;
	return probes < MAX_PROBES;
}

/* A peer may borrow twice what would then be left, so the next finds some. */
bool flight_find_slots(struct nic *nic, const struct peer *peer,
		       unsigned int *first, unsigned int *slots)
{
	uint64_t runs = ~nic->busy_slots;
	int allowed = (2 * __builtin_popcountll(runs) - peer->slots) / 3;
	unsigned int least = peer->slots ? min_u64(*slots, MIN_BULK_SLOTS) : 1;
	unsigned int found = 1;

	if (peer->stalled)
		allowed = !peer->slots && flight_may_probe(nic);
	else if (allowed < 1)
		allowed = !peer->slots;
	if (!runs || !allowed)
		return false;
	for (; found < *slots && (int)found < allowed && runs & runs >> 1;
	     found++)
		runs &= runs >> 1;
	*first = __builtin_ctzll(runs);
	*slots = found;
	return found >= least;
}

void flight_begin(struct nic *nic, struct request *request, unsigned int slot,
		  unsigned int slots, uint32_t length)
{
	nic->flights[slot] = (struct flight){
		.request = request,
		.since = nic->now,
		.port = request->port,
		.offset = request->sent,
		.length = length,
		.slots = slots,
	};
	nic->busy_slots |= slot_mask(slot, slots);
	nic->first_slots |= 1ULL << slot;
	peer_of(nic, request->port)->slots += slots;
	request->on_wire++;
}

struct request *flight_end(struct nic *nic, unsigned int slot)
{
	struct flight *flight = &nic->flights[slot];

	nic->busy_slots &= ~slot_mask(slot, flight->slots);
	nic->first_slots &= ~(1ULL << slot);
	peer_of(nic, flight->port)->slots -= flight->slots;
	if (flight->request)
		flight->request->on_wire--;
	return flight->request;
}

void flight_abandon(struct nic *nic, struct request *request)
{
	if (!request->on_wire)
		return;
	FOR_EACH_FLIGHT(nic)
		if (nic->flights[slot].request == request)
			nic->flights[slot].request = NULL;
	request->on_wire = 0;
}
