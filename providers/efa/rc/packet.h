/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The packets that the two ends of an RC connection exchange over SRD. Every
 * field is little-endian, but for immediate data, which passes as it is.
 *
 * Requests are numbered, and the responder executes them in that order. Every
 * other packet takes effect as it arrives.
 */
#ifndef EFA_RC_PACKET_H
#define EFA_RC_PACKET_H

#include <stdbool.h>
#include <stdint.h>

enum {
	RC_VERSION = 1,
	RC_MAX_MESSAGE = 1 << 30,
};

enum rc_type {
	/* "No such connection". It has this number in every version. */
	RC_REFUSAL,
	RC_HELLO,
	RC_WELCOME, /* answers a hello, or updates what an earlier one said */
	RC_ACK, /* only the header's counts */
	RC_PROBE, /* asks for an ACK, and shows whether the peer is there */
	RC_NAK, /* the next request has failed, with the status in code */
	RC_VIOLATION, /* the card has refused one of our reads or writes */
	RC_RESPONSE, /* the data for the read or atomic of that number */

	/* Requests */
	RC_SEND,
	RC_IMMEDIATE, /* ends a write whose data the card has placed */
	/* These have a struct rc_target. */
	RC_WRITE,
	RC_READ,
	RC_COMPARE_SWAP,
	RC_FETCH_ADD,
	RC_TYPES
};

enum rc_flags {
	RC_HAS_IMM = 1 << 0,
	RC_SOLICITED = 1 << 1,
	RC_WANTS_ACK = 1 << 2,
};

struct rc_header {
	uint8_t version, type, flags;
	/* A request's rnr_retry, or a NAK's status */
	uint8_t code;
	uint32_t connection; /* the sum of both nonces; in a hello, its own */
	uint32_t number; /* of a request, or of a greeting's revision */
	/* About the sender's responder. None of the three ever goes back. */
	uint32_t executed; /* requests so far */
	uint32_t receives; /* posted so far, or taken from a shared queue */
	uint32_t room; /* the size of the smallest of those */
	uint32_t imm;
	uint32_t length; /* of the whole message */
};

struct rc_target {
	uint64_t addr; /* of the whole message */
	uint32_t rkey;
	uint32_t offset; /* of this packet's part */
	uint64_t operand; /* to compare or add; a read's bytes in this part */
	uint64_t swap;
};

/* The body of a hello or a welcome */
struct rc_greeting {
	uint32_t nonce;
	uint32_t packet_size; /* the most that it takes */
	uint32_t access; /* its qp_access_flags */
	uint8_t writes; /* whether its card has RDMA write */
	uint8_t reads; /* 0 for none; only equal kinds can read each other */
	uint8_t reserved[2];
};

enum {
	RC_MAX_HEADERS = sizeof(struct rc_header) + sizeof(struct rc_target),
	RC_MIN_PACKET = 2 * RC_MAX_HEADERS,
	RC_MAX_PACKET = RC_MAX_HEADERS + 8192,
};

/* A packet that has been checked. It points into its buffer. */
struct rc_packet {
	const struct rc_header *header;
	union {
		const struct rc_target *target;
		const struct rc_greeting *greeting;
	};
	const void *data;
	uint32_t size; /* of the data */
};

static inline bool rc_is_request(enum rc_type type)
{
	return type >= RC_SEND;
}

static inline bool rc_has_target(enum rc_type type)
{
	return type >= RC_WRITE;
}

enum rc_decoding {
	RC_DECODED,
	RC_OTHER_VERSION,
	RC_MALFORMED,
};

/* Checks all that needs no state. @bytes is aligned to 8, and untrusted. */
enum rc_decoding rc_decode(const void *bytes, uint32_t size,
			   struct rc_packet *packet);

#endif
