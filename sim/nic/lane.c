// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Cuts requests into packets, and shares the wire's memory among them. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "nic/lane.h"

enum {
	SMALL_LANE,
	BULK_LANE,
	FIRST_QP_LANE,
	/* Keeps both ends copying, and still fits their caches. */
	BULK_WINDOW = 8 * PARCEL_LARGE,
	/* No lane takes more than this part of the memory that is left. */
	ROOM_SHARE = 4,
	/*
	 * The end of a long request may have to wait, so it is cut off short.
	 */
	TAIL_LENGTH = 128,
};

struct lane {
	struct peer *peer;
	struct request_list queue;
	TAILQ_ENTRY(lane) entry; /* in lanes->starved */
	size_t bytes; /* that are away, in parcels that are not small */
	uint16_t number;
	bool is_starved;
};

static bool is_bulk(const struct request *request)
{
	return request->work.length > PARCEL_MEDIUM;
}

static uint32_t counted(uint32_t length)
{
	return length > PARCEL_SMALL ? length : 0;
}

static uint16_t choose_lane(const struct lanes *lanes,
			    const struct request *request, uint32_t target_qp)
{
	/* Where nothing may overtake, all of a QP's requests share a lane. */
	if (lanes->report->config->in_order ||
	    !lanes->requests->rules.faults->reorder)
		return FIRST_QP_LANE + request->qp->index;
	if (is_bulk(request))
		return BULK_LANE;
	return counted(request->work.length) ? FIRST_QP_LANE + target_qp :
					       SMALL_LANE;
}

static struct lane *add_lane(struct peer *peer, uint16_t number)
{
	struct lane *lane;

	if (number >= peer->num_lanes) {
		struct lane **all =
			reallocarray(peer->lanes, number + 1, sizeof(*all));

		if (!all)
			return NULL;
		while (peer->num_lanes <= number)
			all[peer->num_lanes++] = NULL;
		peer->lanes = all;
	}
	lane = calloc(1, sizeof(*lane));
	if (!lane)
		return NULL;
	lane->peer = peer;
	lane->number = number;
	TAILQ_INIT(&lane->queue);
	return peer->lanes[number] = lane;
}

static struct lane *find_lane(struct lanes *lanes, uint32_t port,
			      uint16_t number)
{
	struct peer **peer = &lanes->peers[port_index(port)];

	if (!*peer && !(*peer = calloc(1, sizeof(**peer))))
		return NULL;
	if (number < (*peer)->num_lanes && (*peer)->lanes[number])
		return (*peer)->lanes[number];
	return add_lane(*peer, number);
}

void lanes_close(struct lanes *lanes)
{
	for (uint32_t i = 0; i < FABRIC_MAX_PORTS; i++) {
		struct peer *peer = lanes->peers[i];

		if (!peer)
			continue;
		for (uint32_t number = 0; number < peer->num_lanes; number++)
			free(peer->lanes[number]);
		free(peer->lanes);
		free(peer);
	}
}

/*
 * Also in the host's counters, where it shows what a killed process has lost.
 */
static void set_unsent(struct lanes *lanes, struct request *request,
		       bool unsent)
{
	int change = unsent - request->journey.is_unsent;

	if (!change)
		return;
	request->journey.is_unsent = unsent;
	lanes->unsent += change;
	request->ah->unsent += change;
	lanes->requests->queues[request->qp->index].unsent += change;
	report_count(lanes->report, NIC_STAT_unsent_requests, change);
}

void lanes_remove(struct lanes *lanes, struct request *request)
{
	struct journey *journey = &request->journey;
	struct lane *lane = journey->lane;

	if (!journey->is_queued)
		return;
	TAILQ_REMOVE(&lane->queue, request, journey.in_lane);
	journey->is_queued = false;
	set_unsent(lanes, request, false);
}

static void push(struct lanes *lanes, struct peer *peer)
{
	port_push(lanes->port, port_index(peer->port));
	peer->last_turn = peer->last_bulk_turn = 0;
}

static bool expects_more(const struct peer *peer)
{
	const struct lane *bulk =
		peer->num_lanes > BULK_LANE ? peer->lanes[BULK_LANE] : NULL;

	return bulk && !TAILQ_EMPTY(&bulk->queue);
}

bool lanes_push(struct lanes *lanes)
{
	bool any = false;

	for (struct peer *peer = LIST_FIRST(&lanes->holding), *next; peer;
	     peer = next) {
		next = LIST_NEXT(peer, in_holding);
		if (expects_more(peer))
			continue;
		if (peer->last_turn > peer->turns) {
			push(lanes, peer);
			any = true;
		}
		LIST_REMOVE(peer, in_holding);
		peer->is_holding = false;
	}
	return any;
}

static void take_turn(struct lanes *lanes, const struct request *request,
		      struct packet *packet, uint64_t now)
{
	struct peer *peer = request->journey.lane->peer;
	uint64_t turn = ++peer->turns + packet->fate.lateness;

	if (peer->parcels && peer->last_turn >= peer->turns)
		patience_earn(&lanes->patience, now - peer->turned_at);
	peer->turned_at = now;
	packet->flags |= PACKET_TAKES_TURN;
	packet->fate.hold = patience_hold(&lanes->patience, now);
	if (!packet->fate.lateness)
		return;
	peer->last_turn = MAX(peer->last_turn, turn);
	if (is_bulk(request) && request->journey.turns_first)
		peer->last_bulk_turn = MAX(peer->last_bulk_turn, turn);
	if (!peer->is_holding)
		LIST_INSERT_HEAD(&lanes->holding, peer, in_holding);
	peer->is_holding = true;
}

static void make_packet(struct lanes *lanes, const struct request *request,
			uint32_t length, struct packet *packet, uint64_t now)
{
	const struct journey *journey = &request->journey;
	const struct efa_io_tx_wqe *wqe = &request->work.wqe;
	const struct nic_qp_attr *attr = &request->qp->attr;

	*packet = (struct packet){
		.fate = journey->fate,
		.total = request->work.length,
		.offset = journey->sent,
		.length = length,
		.qkey = wqe->meta.qkey,
		.imm = wqe->meta.imm,
		.src_qpn = request->qp->qpn,
		.dest_qpn = wqe->meta.dest_qp_num,
		.lane = journey->lane->number,
		.op = request->work.op,
		.flags =
			(attr->srd ? PACKET_SRD : 0) |
			(wqe->meta.ctrl1 & EFA_IO_TX_HAS_IMM ? PACKET_IMM : 0) |
			(attr->unsolicited_write_recv ? PACKET_UNSOLICITED :
							0) |
			(lanes->report->config->in_order ? PACKET_ORDERED : 0),
	};
	memcpy(packet->src_gid, lanes->gid, sizeof(lanes->gid));
	if (packet->op != EFA_IO_SEND) {
		packet->addr = wqe->rdma.remote.addr;
		packet->rkey = wqe->rdma.remote.key;
	}
	/* The delay counts from the doorbell, however long this has queued. */
	packet->fate.delay -=
		MIN(packet->fate.delay, now - packet->fate.sent_at);
	packet->fate.sent_at = now;
	if (journey->turns_first ? !packet->offset :
				   packet->offset + length == packet->total)
		take_turn(lanes, request, packet, now);
}

static uint32_t next_length(const struct request *request)
{
	const struct journey *journey = &request->journey;
	uint32_t left = request->work.length - journey->sent;
	bool may_wait = request->work.wqe.meta.ctrl1 & EFA_IO_TX_HAS_IMM ||
			(journey->fate.lateness && !journey->turns_first);

	if (is_bulk(request) && may_wait && left > TAIL_LENGTH)
		left -= TAIL_LENGTH;
	return MIN(left, PARCEL_LARGE);
}

static bool has_room(const struct lanes *lanes, const struct lane *lane,
		     const struct request *request)
{
	return !lane->bytes ||
	       (lane->bytes < port_room(lanes->port) / ROOM_SHARE &&
		(!is_bulk(request) || lane->bytes < BULK_WINDOW));
}

static struct parcel *find_parcel(struct lanes *lanes, struct lane *lane,
				  const struct request *request,
				  uint32_t length)
{
	struct parcel *parcel;

	if (counted(length) && !has_room(lanes, lane, request)) {
		/* What fills the lane may be waiting for what cannot follow. */
		if (lane->peer->last_bulk_turn > lane->peer->turns)
			push(lanes, lane->peer);
		return NULL;
	}
	parcel = parcel_get(lanes->port, length);
	if (!parcel && length > PARCEL_MEDIUM)
		parcel = parcel_get(lanes->port, PARCEL_MEDIUM);
	if (!parcel && !lane->is_starved) {
		TAILQ_INSERT_TAIL(&lanes->starved, lane, entry);
		lane->is_starved = true;
	}
	return parcel;
}

static void dispatch(struct lanes *lanes, struct request *request,
		     struct parcel *parcel, uint32_t length, uint64_t now)
{
	struct journey *journey = &request->journey;
	struct peer *peer = journey->lane->peer;
	struct packet packet;

	make_packet(lanes, request, length, &packet, now);
	parcel->owner = request;
	parcel_send(lanes->port, parcel, port_index(journey->port), &packet);

	report_packets(lanes->report, NIC_STAT_tx_pkts, length);
	if (packet.op != EFA_IO_RDMA_READ)
		report_count(lanes->report, NIC_STAT_tx_bytes, length);
	lanes->bytes_sent += length;
	if (!peer->parcels++)
		LIST_INSERT_HEAD(&lanes->busy, peer, in_busy);
	peer->port = journey->port;
	memcpy(peer->gid, request->work.gid, sizeof(peer->gid));
	journey->lane->bytes += counted(length);
	journey->parcels++;
	journey->sent += length;
	if (journey->sent == request->work.length) {
		journey->final_parcel = parcel;
		lanes_remove(lanes, request);
	}
}

/* Sends the request's next packet, or else bounces it. False if no room. */
static bool send_packet(struct lanes *lanes, struct lane *lane,
			struct request *request, uint64_t now)
{
	uint32_t length = next_length(request);
	const char *rule = NULL;
	struct parcel *parcel;

	if (port_connect(lanes->port, request->journey.port)) {
		parcel = find_parcel(lanes, lane, request, length);
		if (!parcel)
			return false;
		length = MIN(length, parcel->room);
		if (request->work.op != EFA_IO_RDMA_READ)
			rule = request_dma(lanes->requests, request,
					   request->journey.sent, length,
					   parcel->payload);
		if (!rule) {
			dispatch(lanes, request, parcel, length, now);
			return true;
		}
		parcel_put(lanes->port, parcel);
	}
	lanes_remove(lanes, request);
	lanes->bounce(lanes, request, rule);
	return true;
}

static void run(struct lanes *lanes, struct lane *lane, uint64_t now)
{
	struct request *request;

	while ((request = TAILQ_FIRST(&lane->queue)) &&
	       send_packet(lanes, lane, request, now))
		;
}

void lanes_send(struct lanes *lanes, struct request *request,
		struct fabric_route route, uint64_t now)
{
	struct journey *journey = &request->journey;
	struct lane *lane = find_lane(
		lanes, route.port, choose_lane(lanes, request, route.qp_index));

	if (!lane)
		return lanes->bounce(lanes, request, NULL);
	journey->lane = lane;
	journey->port = route.port;
	journey->sent = journey->answered = 0;
	/*
	 * A request that fits the window waits whole; a longer one, by its end.
	 */
	journey->turns_first = request->work.length <= BULK_WINDOW / 2;
	journey->is_queued = true;
	TAILQ_INSERT_TAIL(&lane->queue, request, journey.in_lane);
	run(lanes, lane, now);
	if (journey->is_queued)
		set_unsent(lanes, request, true);
}

/* Each in turn, until one finds no parcel and goes to the back again. */
void lanes_feed_starved(struct lanes *lanes, uint64_t now)
{
	struct lane *lane;

	while ((lane = TAILQ_FIRST(&lanes->starved))) {
		TAILQ_REMOVE(&lanes->starved, lane, entry);
		lane->is_starved = false;
		run(lanes, lane, now);
		if (lane->is_starved)
			return;
	}
}

void lanes_take_back(struct lanes *lanes, struct lane *lane,
		     struct parcel *parcel, uint64_t now)
{
	lane->bytes -= counted(parcel->length);
	if (!--lane->peer->parcels) {
		LIST_REMOVE(lane->peer, in_busy);
		lane->peer->gone_since = 0;
	}
	parcel_put(lanes->port, parcel);
	lanes_feed_starved(lanes, now);
	run(lanes, lane, now);
}
