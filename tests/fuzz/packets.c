// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fuzzes the card from the wire: with a peer that sends any packet, gives any
 * answer, scribbles on its own parcels and on the card's port, and then goes.
 */
#include <string.h>

#include "fabric/link.h"
#include "fuzz/sim.h"

enum {
	PEER_QPN = QPS,
	MAX_KEPT = 16,
};

static struct port *peer;
static uint32_t card_port;
static struct parcel *last_sent;
static struct delivery kept[MAX_KEPT];
static unsigned int num_kept;

static void open_peer(void)
{
	struct fabric *fabric = nic_host_fabric(sim_host());

	MUST(peer = port_open(fabric));
	MUST(fabric_card_claim_qp(fabric, nic_host_card(sim_host(), 0),
				  PEER_QPN, port_id(peer)));
	card_port = fabric_route(fabric, driven.gid, driven.qps[0].qpn, 0).port;
	MUST(port_connect(peer, card_port));
	last_sent = NULL;
	num_kept = 0;
}

static void send_packet(const struct sim_qp *qp)
{
	struct efa_io_buf range = choose_buffer();
	uint64_t choice = take(1), fate = take(1);
	struct packet packet = {
		.fate = { .lateness = fate & 3,
			  .rnr_retries = fate >> 2 & 7,
			  .hold = 1000 },
		.addr = range.addr,
		.rkey = range.key,
		.total = range.length,
		.offset = choice & 16 ? range.length / 2 : 0,
		.qkey = QKEY,
		.dest_qpn = qp->qpn,
		.lane = choice >> 6,
		.op = choice & 3,
		.flags = (qp != driven.qps ? PACKET_SRD : 0) |
			 (choice >> 1 & (PACKET_IMM | PACKET_UNSOLICITED)) |
			 (fate >> 2 & (PACKET_ORDERED | PACKET_TAKES_TURN)),
	};
	struct parcel *parcel;

	packet.length = (range.length - packet.offset) / (choice & 32 ? 2 : 1);
	memcpy(packet.src_gid, driven.gid, sizeof(driven.gid));
	mutate(&packet, sizeof(packet));
	/*
	 * A longer one would have a read overwrite this peer's other parcels.
	 */
	packet.length %= PARCEL_LARGE + 1;
	parcel = parcel_get(peer, packet.length);
	if (!parcel)
		return;
	parcel_send(peer, parcel, port_index(card_port), &packet);
	last_sent = parcel;
}

static void take_mail(void)
{
	struct port_event event;

	port_collect(peer);
	while (port_next(peer, &event))
		if (event.kind == PORT_DELIVERY && num_kept < MAX_KEPT)
			kept[num_kept++] = event.delivery;
		else if (event.kind == PORT_ANSWER)
			parcel_put(peer, event.parcel);
}

static void give_answer(void)
{
	struct answer answer = {};
	unsigned int which;

	take_mail();
	if (!num_kept)
		return;
	which = take(1) % num_kept;
	mutate(&answer, sizeof(answer));
	delivery_answer(peer, &kept[which], answer);
	kept[which] = kept[--num_kept];
}

static void scribble(void)
{
	struct shared_port *card = peer->links[port_index(card_port)]->shared;

	mutate(card, offsetof(struct shared_port, withdrawals) +
			     sizeof(card->withdrawals));
	mutate(peer->shared->pushed, 4 * sizeof(*card->pushed));
	if (last_sent)
		mutate(((struct stored_parcel *)last_sent)->cell, CELL_SIZE);
}

static void act(unsigned int action, struct sim_qp *qp)
{
	switch (action) {
	case 0 ... 4:
		send_packet(qp);
		break;
	case 5:
		post_receive(qp);
		break;
	case 6 ... 7:
		post_send(qp, driven.ahn, PEER_QPN);
		break;
	case 8:
		give_answer();
		break;
	case 9:
		if (last_sent)
			parcel_withdraw(peer, last_sent);
		port_push(peer, port_index(card_port));
		break;
	case 10:
		scribble();
		break;
	case 11:
		change_state(qp);
		break;
	default:
		nic_step(driven.nic, false);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	input_begin(data, size);
	card_begin();
	open_peer();
	while (input_left()) {
		unsigned int choice = take(1);

		act(choice & 15, &driven.qps[choice >> 4 & 3]);
	}
	nic_step(driven.nic, false);
	port_close(peer);
	card_end();
	/* Whatever the peer has done, a closed card has freed everything. */
	card_close();
	return 0;
}
