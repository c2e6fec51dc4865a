// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fuzzes the card from the wire: with a peer that sends any packet, gives any
 * answer, scribbles on its own port and on the card's, and comes and goes.
 */
#include <string.h>

#include "fabric/layout.h"
#include "fuzz/sim.h"
#include "nic/card.h"

enum {
	PEER_QPN = QPS
};

static struct port *peer;

static void open_peer(void)
{
	MUST(peer = port_open(sim_host()->fabric));
	driven.nic->card->qp_owner[PEER_QPN] = port_id(peer);
}

static void send_packet(const struct sim_qp *qp, unsigned int slot)
{
	struct efa_io_buf range = choose_buffer();
	uint64_t choice = take(1);
	struct packet packet = {
		.request = choice >> 6,
		.addr = range.addr,
		.rkey = range.key,
		.total = range.length,
		.offset = choice & 16 ? range.length / 2 : 0,
		.qkey = QKEY,
		.dest_qpn = qp->qpn,
		.op = choice & 3,
		.flags = (qp != driven.qps ? PACKET_SRD : 0) |
			 (choice >> 1 & (PACKET_IMM | PACKET_UNSOLICITED)),
	};

	packet.length = (range.length - packet.offset) / (choice & 32 ? 2 : 1);
	memcpy(packet.src_gid, driven.gid, sizeof(driven.gid));
	mutate(&packet, sizeof(packet));
	port_send(peer, slot, port_id(driven.nic->port), &packet);
}

static uint8_t answer(void *arg, const struct packet *packet, payload_t payload)
{
	return take(1);
}

static void scribble(struct shared_port *port, unsigned int slot)
{
	mutate(&port->packets[slot], sizeof(port->packets[slot]));
	mutate(&port->groups, sizeof(port->groups));
	mutate(port->inbox, 4 * sizeof(*port->inbox));
}

static void act(unsigned int action, struct sim_qp *qp, unsigned int slot)
{
	switch (action) {
	case 0 ... 4:
		send_packet(qp, slot);
		break;
	case 5:
		post_receive(qp);
		break;
	case 6 ... 7:
		post_send(qp, driven.ahn, PEER_QPN);
		break;
	case 8:
		port_receive(peer, answer, NULL, 0);
		break;
	case 9:
		port_recall(peer, slot, port_id(driven.nic->port));
		break;
	case 10:
		scribble(slot & 1 ? driven.nic->port->shared : peer->shared,
			 slot / 2);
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
	struct shared_port *shared;

	input_begin(data, size);
	card_begin();
	open_peer();
	while (input_left()) {
		unsigned int choice = take(1);

		act(choice & 15, &driven.qps[choice >> 4 & 3],
		    take(1) % PORT_SLOTS);
	}
	nic_step(driven.nic, false);

	/* Once the peer has gone, the card must have all of its slots back. */
	shared = peer->shared;
	port_close(peer);
	card_end();
	MUST(!driven.nic->busy_slots);
	for (unsigned int i = 0; i < PORT_SLOTS; i++)
		shared->packets[i].state =
			driven.nic->port->shared->packets[i].state = 0;
	return 0;
}
