/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A port is one process's place on the wire, and all that a card knows of it.
 *
 * A sender fills a parcel, and sends it with a packet to a peer. From then on
 * it is the wire's, and arrives even if its sender dies. The receiver keeps it
 * for as long as it likes, and then answers; the parcel goes back with that.
 * Parcels and answers from one port to another come in the order of sending.
 *
 * Calls on one port must not overlap, except for port_doze(), _sleep(),
 * _has_mail() and _wake().
 */
#ifndef FABRIC_PORT_H
#define FABRIC_PORT_H

#include "fabric/fabric.h"
#include "fabric/packet.h"

enum {
	/*
	 * Payloads of up to this size go on the wire while there is any memory.
	 */
	PARCEL_SMALL = 896,
	PARCEL_MEDIUM = 9216,
	PARCEL_LARGE = 65408,
	/* Shared memory that a port needs to open */
	PORT_LEAST_KIB = 132,
};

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

/* A peer's number. No other port has it while a parcel is between the two. */
static inline uint32_t port_index(uint32_t id)
{
	return id % FABRIC_MAX_PORTS;
}

/*
 * Notices peers that have died, and frees idle memory. Call it every few ms,
 * just after port_collect() and the last port_next().
 */
void port_tend(struct port *port, uint64_t now);

/* Sending */

struct parcel {
	void *payload;
	uint32_t room;
	uint32_t length; /* of the packet that it was sent with */
	void *owner; /* the caller's */
};

/* Comes before each parcel to the port @id. False if that has died. */
bool port_connect(struct port *port, uint32_t id);
/* With room for @length bytes or more, or NULL until some have come back. */
struct parcel *parcel_get(struct port *port, size_t length);
void parcel_put(struct port *port, struct parcel *parcel);
/* About how many more bytes could be had in parcels that are not small. */
size_t port_room(const struct port *port);

void parcel_send(struct port *port, struct parcel *parcel, uint32_t peer,
		 const struct packet *packet);
/* Tells the receiver that nobody waits for the answer, which still comes. */
void parcel_withdraw(struct port *port, struct parcel *parcel);
/* Tells a peer that nothing follows soon on what it has been sent. */
void port_push(struct port *port, uint32_t peer);

/* Shows each parcel that has not come back, for the end of the port. */
void port_for_each_away(struct port *port,
			void (*visit)(void *arg, struct parcel *parcel),
			void *arg);

/* Receiving */

/* A peer's parcel. The packet is a copy, which that peer cannot change. */
struct delivery {
	struct packet packet;
	void *payload; /* has room for packet.length bytes */
	uint32_t peer;
	uint16_t sequence; /* among that peer's parcels; it wraps */
	uint32_t cell; /* the wire's own */
};

struct port_event {
	enum {
		PORT_DELIVERY,
		PORT_ANSWER,
		PORT_NO_ANSWER, /* the parcel's receiver died first */
		PORT_WITHDRAWAL, /* of some delivery that is being kept */
	} kind;
	struct delivery delivery;
	struct parcel *parcel;
	struct answer answer;
};

/* Takes in what has come so far, for port_next(). Returns whether any had. */
bool port_collect(struct port *port);
/* When it last took any in, which is after all of that was sent. */
uint64_t port_collected_at(const struct port *port);
bool port_next(struct port *port, struct port_event *event);

/*
 * Whether a peer has pushed since that parcel, and all before the push has
 * come.
 */
bool port_is_pushed(const struct port *port, uint32_t peer, uint16_t sequence);
bool delivery_is_withdrawn(const struct port *port,
			   const struct delivery *delivery);
bool delivery_has_sender(const struct port *port,
			 const struct delivery *delivery);
/* The answer that the sender gets if this process dies before giving one. */
void delivery_promise(struct port *port, const struct delivery *delivery,
		      struct answer answer);
void delivery_answer(struct port *port, const struct delivery *delivery,
		     struct answer answer);

/* Sleep, for one thread of a port */

enum port_rest {
	PORT_AWAKE,
	PORT_LISTENING, /* whatever comes wakes it */
	PORT_STANDING_BY, /* only port_rouse() and port_wake() do */
};

/* Announces sleep. Look for work once more, then call port_sleep(). */
void port_doze(struct port *port, enum port_rest rest);
void port_sleep(struct port *port, uint64_t ns);
/* Whether port_collect() would find anything. */
bool port_has_mail(const struct port *port);
void port_wake(struct port *port);
/* Turns standing by into listening. */
void port_listen(struct port *port);
/* Wakes each peer that owes an answer, once for all that it has been sent. */
void port_rouse(struct port *port);

#endif
