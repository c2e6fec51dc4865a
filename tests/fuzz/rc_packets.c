// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Any bytes as a packet from an RC peer: what passes must be safe to act on. */
#include <stdlib.h>
#include <string.h>

#include "rc/packet.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void must(bool holds)
{
	if (!holds)
		abort();
}

static void check(const struct rc_packet *packet, const uint8_t *bytes,
		  size_t size)
{
	const struct rc_header *header = packet->header;
	const uint8_t *data = packet->data;

	must(header->version == RC_VERSION && header->type < RC_TYPES);
	must(data >= bytes + sizeof(*header) &&
	     data + packet->size == bytes + size);
	must(header->length <= RC_MAX_MESSAGE);
	if (rc_has_target(header->type))
		must(data == (const uint8_t *)(packet->target + 1));
	if (header->type == RC_HELLO || header->type == RC_WELCOME)
		must(packet->greeting->packet_size > RC_MAX_HEADERS);
	if (header->type == RC_SEND)
		must(packet->size <= header->length);
	if (header->type == RC_WRITE || header->type == RC_READ) {
		uint64_t part = header->type == RC_READ ?
					packet->target->operand :
					packet->size;

		must(part <= header->length &&
		     packet->target->offset + part <= header->length);
		must(part || !header->length);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* A copy is aligned, and of just that size for the sanitizer. */
	uint8_t *bytes = memcpy(malloc(size ?: 1), data, size);
	struct rc_packet packet;

	if (rc_decode(bytes, size, &packet) == RC_DECODED)
		check(&packet, bytes, size);
	free(bytes);
	return 0;
}
