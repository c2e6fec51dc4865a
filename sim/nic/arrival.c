// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reorders what may be reordered, and keeps the rest in order. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "nic/arrival.h"
#include "nic/verdict.h"
#include "os/clock.h"

enum {
	MAX_LANES = 2 * FABRIC_MAX_QPS
};

/* What a lane has brought last, for packets that have to follow it. */
struct trail {
	struct arrival *last; /* NULL once that has been answered */
	uint32_t next_offset;
	uint8_t verdict;
};

struct source {
	uint32_t peer;
	uint64_t turns; /* requests so far */
	uint64_t latest; /* when the last of them was sent */
	struct arrival_list held; /* in the order that they go on */
	LIST_ENTRY(source) entry; /* in arrivals->holding, if there are any */
	uint16_t held_from; /* the sequence number of the first */
	uint64_t held_until;
	struct trail *trails; /* by lane */
	uint32_t num_trails;
};

void arrivals_init(struct arrivals *arrivals)
{
	TAILQ_INIT(&arrivals->ready);
	TAILQ_INIT(&arrivals->spare);
}

void arrivals_close(struct arrivals *arrivals)
{
	for (struct arrival *arrival = TAILQ_FIRST(&arrivals->spare), *next;
	     arrival; arrival = next) {
		next = TAILQ_NEXT(arrival, entry);
		free(arrival);
	}
	for (uint32_t i = 0; i < FABRIC_MAX_PORTS; i++) {
		if (arrivals->sources[i])
			free(arrivals->sources[i]->trails);
		free(arrivals->sources[i]);
	}
}

static struct source *find_source(struct arrivals *arrivals, uint32_t peer)
{
	struct source *source = arrivals->sources[peer];

	if (!source && (source = calloc(1, sizeof(*source)))) {
		source->peer = peer;
		TAILQ_INIT(&source->held);
		arrivals->sources[peer] = source;
	}
	return source;
}

static bool leaves_trail(const struct packet *packet)
{
	return packet->flags & PACKET_ORDERED ||
	       packet->length != packet->total;
}

static struct trail *trail_of(const struct source *source,
			      const struct packet *packet)
{
	return &source->trails[packet->lane % MAX_LANES];
}

static bool make_trail(struct source *source, const struct packet *packet)
{
	uint32_t count = packet->lane % MAX_LANES + 1;
	struct trail *trails;

	if (count <= source->num_trails)
		return true;
	trails = reallocarray(source->trails, count, sizeof(*trails));
	if (!trails)
		return false;
	memset(trails + source->num_trails, 0,
	       (count - source->num_trails) * sizeof(*trails));
	source->trails = trails;
	source->num_trails = count;
	return true;
}

/* Once a part of a request has failed, so do the rest: none completes it. */
static void join_trail(struct trail *trail, struct arrival *arrival)
{
	const struct packet *packet = &arrival->delivery.packet;

	if (packet->offset && packet->offset != trail->next_offset)
		arrival->answer.verdict = VERDICT_NO_SENSE;
	else if (packet->offset && !trail->last)
		arrival->answer.verdict = trail->verdict;
	if (trail->last && (packet->offset || packet->flags & PACKET_ORDERED)) {
		trail->last->follower = arrival;
		arrival->is_following = true;
	}
	trail->last = arrival;
	trail->next_offset = packet->offset + packet->length;
}

static void go_on_if_free(struct arrivals *arrivals, struct arrival *arrival)
{
	if (!arrival->is_held && !arrival->is_following)
		TAILQ_INSERT_TAIL(&arrivals->ready, arrival, entry);
}

static void hold(struct arrivals *arrivals, struct source *source,
		 struct arrival *arrival)
{
	const struct fate *fate = &arrival->delivery.packet.fate;
	struct arrival *before;

	arrival->is_held = true;
	arrival->turn = source->turns + fate->lateness;
	if (TAILQ_EMPTY(&source->held)) {
		LIST_INSERT_HEAD(&arrivals->holding, source, entry);
		source->held_from = arrival->delivery.sequence;
	}
	/* Among those of one turn, the later goes first. */
	TAILQ_FOREACH_REVERSE(before, &source->held, arrival_list, entry)
		if (before->turn < arrival->turn)
			break;
	if (before)
		TAILQ_INSERT_AFTER(&source->held, before, arrival, entry);
	else
		TAILQ_INSERT_HEAD(&source->held, arrival, entry);
}

static void release(struct arrivals *arrivals, struct source *source,
		    uint64_t turn)
{
	struct arrival *arrival;

	while ((arrival = TAILQ_FIRST(&source->held)) &&
	       arrival->turn <= turn) {
		uint64_t delay = arrival->delivery.packet.fate.delay;

		TAILQ_REMOVE(&source->held, arrival, entry);
		if (TAILQ_EMPTY(&source->held))
			LIST_REMOVE(source, entry);
		arrival->is_held = false;
		/*
		 * Its delay starts with its overtakers', or it would undo their
		 * lead.
		 */
		arrival->due = source->latest + delay;
		go_on_if_free(arrivals, arrival);
	}
}

bool arrivals_add(struct arrivals *arrivals, const struct delivery *delivery,
		  uint64_t now)
{
	const struct packet *packet = &delivery->packet;
	struct source *source = find_source(arrivals, delivery->peer);
	struct arrival *arrival = TAILQ_FIRST(&arrivals->spare);
	uint64_t sent_at = MIN(packet->fate.sent_at, now);

	if (!source || (leaves_trail(packet) && !make_trail(source, packet)))
		return false;
	if (arrival)
		TAILQ_REMOVE(&arrivals->spare, arrival, entry);
	else if (!(arrival = malloc(sizeof(*arrival))))
		return false;
	*arrival = (struct arrival){ .delivery = *delivery,
				     .due = sent_at + packet->fate.delay };
	if (leaves_trail(packet))
		join_trail(trail_of(source, packet), arrival);
	if (packet->flags & PACKET_TAKES_TURN) {
		source->turns++;
		source->latest = sent_at;
		source->held_until = sent_at + packet->fate.hold;
		if (packet->fate.lateness)
			hold(arrivals, source, arrival);
	}
	go_on_if_free(arrivals, arrival);
	release(arrivals, source, source->turns);
	return true;
}

void arrivals_release(struct arrivals *arrivals, uint64_t now)
{
	for (struct source *source = LIST_FIRST(&arrivals->holding), *next;
	     source; source = next) {
		next = LIST_NEXT(source, entry);
		if (!port_is_pushed(arrivals->port, source->peer,
				    source->held_from)) {
			if (now < source->held_until)
				continue;
			TAILQ_FIRST(&source->held)->answer.waited_in_vain =
				true;
		}
		release(arrivals, source, UINT64_MAX);
	}
}

void arrivals_release_all(struct arrivals *arrivals)
{
	while (!LIST_EMPTY(&arrivals->holding))
		release(arrivals, LIST_FIRST(&arrivals->holding), UINT64_MAX);
}

uint64_t arrivals_deadline(const struct arrivals *arrivals)
{
	const struct source *source;
	uint64_t deadline = NEVER;

	LIST_FOREACH(source, &arrivals->holding, entry)
		deadline = MIN(deadline, source->held_until);
	return deadline;
}

static void let_follow(struct arrivals *arrivals, const struct arrival *arrival)
{
	struct arrival *follower = arrival->follower;

	if (follower->delivery.packet.offset && !follower->answer.verdict)
		follower->answer.verdict = arrival->answer.verdict;
	/* It has gone unanswered for as long, though it was never tried. */
	if (verdict_is_loss(arrival->answer.verdict))
		follower->losses = arrival->losses;
	follower->is_following = false;
	go_on_if_free(arrivals, follower);
}

void arrivals_answer(struct arrivals *arrivals, struct arrival *arrival)
{
	const struct delivery *delivery = &arrival->delivery;

	delivery_answer(arrivals->port, delivery, arrival->answer);
	if (leaves_trail(&delivery->packet)) {
		struct trail *trail = trail_of(
			arrivals->sources[delivery->peer], &delivery->packet);

		if (trail->last == arrival) {
			trail->last = NULL;
			trail->verdict = arrival->answer.verdict;
		}
	}
	if (arrival->follower)
		let_follow(arrivals, arrival);
	TAILQ_INSERT_HEAD(&arrivals->spare, arrival, entry);
}
