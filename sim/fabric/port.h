/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A port is one process's place on the wire. It owns a pool of slots. A packet
 * is a run of slots that the sender lends to one receiver, which answers in
 * place. So memory grows with the number of ports, not of pairs.
 *
 * Payloads move between the program's memory and the slots by system calls: bad
 * memory is then an error, and not a signal.
 *
 * Calls on one port must not overlap, except for those under "Sleep".
 */
#ifndef FABRIC_PORT_H
#define FABRIC_PORT_H

#include "fabric/fabric.h"

enum {
	PORT_SLOTS = 64,
	PORT_SLOT_SIZE = 9216,
	/* One more, which is never lent. */
	PORT_SCRATCH_SLOT = PORT_SLOTS,
	/* The answer to a packet that is longer than its slots. */
	PORT_NO_SENSE = 0xff,
};

enum packet_flags {
	PACKET_SRD = 1 << 0,
	PACKET_IMM = 1 << 1,
	PACKET_UNSOLICITED = 1 << 2, /* the sending QP has that feature */
};

struct packet {
	uint8_t src_gid[16];
	uint64_t request; /* the same in all of one request's packets */
	uint64_t addr; /* of the whole remote range */
	uint32_t rkey;
	uint32_t total; /* bytes in the whole request */
	uint32_t offset, length; /* this packet's part of them */
	uint32_t qkey;
	uint32_t imm;
	uint16_t src_qpn, dest_qpn;
	uint16_t sender; /* the index of its port; filled in on arrival */
	uint8_t op;
	uint8_t flags;
};

/* A place in the fabric's file. */
typedef uint64_t payload_t;

struct port;

/*
 * The port lasts until port_close() or the death of the calling thread, which
 * must use no robust mutex. Returns NULL with errno set: EUSERS if the fabric
 * is full, or ENOSPC if shared memory is.
 */
struct port *port_open(struct fabric *fabric);
/* Call it after that thread has ended. */
void port_close(struct port *port);

/* Never 0, and not used again for a long time. */
uint32_t port_id(const struct port *port);
bool port_alive(const struct fabric *fabric, uint32_t id);

static inline uint32_t port_index(uint32_t id)
{
	return id % FABRIC_MAX_PORTS;
}

payload_t port_payload(const struct port *port, unsigned int slot);
void *port_map(const struct port *port, payload_t payload);
/* These return whether all of the memory was accessible. */
bool port_load(const struct port *port, payload_t to, const void *from,
	       size_t length);
bool port_store(const struct port *port, void *to, payload_t from,
		size_t length);

/* Sending */

enum port_reply {
	PORT_PENDING,
	PORT_ANSWERED,
	PORT_GONE, /* the receiver died first */
};

void port_send(struct port *port, unsigned int slot, uint32_t to,
	       const struct packet *packet);
enum port_reply port_reply(struct port *port, unsigned int slot, uint32_t to,
			   uint8_t *answer);
/* Takes a packet back, unless the receiver has begun on it. */
bool port_recall(struct port *port, unsigned int slot, uint32_t to);

/* Receiving */

/* Returns the answer. @payload has room for packet->length bytes. */
typedef uint8_t port_handler(void *arg, const struct packet *packet,
			     payload_t payload);

/* Handles what has come, in each sender's order. Returns whether any had. */
bool port_receive(struct port *port, port_handler *handle, void *arg,
		  uint64_t now);

/* Sleep */

enum port_sleeper {
	PORT_POLLER, /* threads of the program, inside a poll */
	PORT_THREAD, /* the card's own thread */
	PORT_SLEEPERS,
};

/* Until then the port is being polled, so its thread need not be woken. */
void port_attend(struct port *port, uint64_t until);
/* Announces sleep. Look for work once more, then call port_sleep(). */
void port_doze(struct port *port, enum port_sleeper who);
void port_sleep(struct port *port, enum port_sleeper who, uint64_t ns);
bool port_wake(struct port *port, enum port_sleeper who);
/* Makes sure that somebody is about to look at the port @id. */
void port_alert(struct port *port, uint32_t id, uint64_t now);

#endif
