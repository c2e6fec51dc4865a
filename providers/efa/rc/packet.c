// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Decoding a packet from a peer. */
#include "packet.h"

_Static_assert(sizeof(struct rc_header) == 32, "layout");
_Static_assert(sizeof(struct rc_target) == 32, "layout");
_Static_assert(sizeof(struct rc_greeting) == 16, "layout");

static uint32_t body_size(enum rc_type type)
{
	if (type == RC_HELLO || type == RC_WELCOME)
		return sizeof(struct rc_greeting);
	return rc_has_target(type) ? sizeof(struct rc_target) : 0;
}

/* Only a message of no bytes has a part of none. */
static bool is_part(uint64_t offset, uint64_t size, uint32_t length)
{
	return size <= length && offset <= length - size && (size || !length);
}

static bool makes_sense(const struct rc_packet *packet)
{
	uint32_t length = packet->header->length;

	if (length > RC_MAX_MESSAGE)
		return false;
	switch (packet->header->type) {
	case RC_HELLO:
	case RC_WELCOME:
		return packet->greeting->packet_size >= RC_MIN_PACKET;
	case RC_RESPONSE:
		return true;
	case RC_SEND:
		return is_part(0, packet->size, length);
	case RC_WRITE:
		return is_part(packet->target->offset, packet->size, length);
	case RC_READ:
		return !packet->size &&
		       is_part(packet->target->offset, packet->target->operand,
			       length);
	default:
		return !packet->size;
	}
}

enum rc_decoding rc_decode(const void *bytes, uint32_t size,
			   struct rc_packet *packet)
{
	const struct rc_header *header = bytes;
	uint32_t headers;

	packet->header = header;
	if (size < sizeof(header->version) + sizeof(header->type))
		return RC_MALFORMED;
	if (header->version != RC_VERSION)
		return RC_OTHER_VERSION;
	headers = sizeof(*header) + body_size(header->type);
	if (header->type >= RC_TYPES || size < headers)
		return RC_MALFORMED;
	packet->target = (const void *)(header + 1);
	packet->data = bytes + headers;
	packet->size = size - headers;
	return makes_sense(packet) ? RC_DECODED : RC_MALFORMED;
}
