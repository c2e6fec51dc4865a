/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What cards say to each other. The wire reads only a packet's length.
 * A change here needs a new FABRIC_MAGIC.
 */
#ifndef FABRIC_PACKET_H
#define FABRIC_PACKET_H

#include <stdint.h>

enum packet_flags {
	PACKET_SRD = 1 << 0,
	PACKET_IMM = 1 << 1,
	PACKET_UNSOLICITED = 1 << 2, /* the sending QP has that feature */
	/*
	 * It waits for the packet before it in its lane, even of another
	 * request.
	 */
	PACKET_ORDERED = 1 << 3,
	/* The one packet of its request that takes a place in the order. */
	PACKET_TAKES_TURN = 1 << 4,
};

/*
 * What befalls a packet. The sender draws it, and the receiver carries it out.
 */
struct fate {
	uint64_t sent_at;
	uint64_t delay; /* in ns */
	uint64_t luck; /* seeds the draws that decide its losses */
	float drop; /* the chance that an attempt is lost */
	uint32_t timeout_ms; /* for attempts that are lost */
	uint32_t hold; /* for how many ns late ones wait for the next request */
	uint16_t lateness; /* by how many later requests */
	uint8_t rnr_retries;
};

struct packet {
	uint8_t src_gid[16];
	struct fate fate;
	uint64_t addr; /* of the whole remote range */
	uint32_t rkey;
	uint32_t total; /* bytes in the whole request */
	uint32_t offset, length; /* this packet's part of them */
	uint32_t qkey;
	uint32_t imm;
	uint16_t src_qpn, dest_qpn;
	uint16_t lane; /* carries the packets of one request after another */
	uint8_t op;
	uint8_t flags;
};

struct answer {
	uint8_t verdict;
	uint8_t waited_in_vain; /* to be overtaken */
	uint16_t losses;
	uint32_t rnr_retries;
};

#endif
