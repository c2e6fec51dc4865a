// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A fabric's hosts, and the addresses of their cards. */
#include <endian.h>
#include <errno.h>
#include <string.h>

#include "fabric/layout.h"

/* A GID is fe80::/64, then these fields, most significant first. */
enum {
	GID_DEVICE_BITS = 5,
	GID_HOST_BITS = 10,
	GID_GENERATION_BITS = 22,
	GID_FABRIC_BITS = 19,
	GID_MARK = 0xe2, /* a locally administered address */
};

static const uint8_t gid_prefix[8] = { 0xfe, 0x80 };

struct address {
	uint32_t device, host, generation, fabric, mark;
};

static uint32_t take_bits(uint64_t *bits, unsigned int count)
{
	uint32_t field = *bits & ((1U << count) - 1);

	*bits >>= count;
	return field;
}

static struct address decode_gid(const uint8_t gid[16])
{
	struct address address;
	uint64_t bits;

	memcpy(&bits, gid + 8, sizeof(bits));
	bits = be64toh(bits);
	address.device = take_bits(&bits, GID_DEVICE_BITS);
	address.host = take_bits(&bits, GID_HOST_BITS);
	address.generation = take_bits(&bits, GID_GENERATION_BITS);
	address.fabric = take_bits(&bits, GID_FABRIC_BITS);
	address.mark = bits;
	return address;
}

static uint32_t gid_field(const struct fabric *fabric)
{
	return fabric->name_hash >> (32 - GID_FABRIC_BITS);
}

void fabric_gid(const struct fabric *fabric, struct fabric_host_id id,
		uint32_t device, uint8_t gid[16])
{
	uint64_t bits = GID_MARK;

	bits = bits << GID_FABRIC_BITS | gid_field(fabric);
	bits = bits << GID_GENERATION_BITS | id.generation;
	bits = bits << GID_HOST_BITS | id.index;
	bits = htobe64(bits << GID_DEVICE_BITS | device);
	memcpy(gid, gid_prefix, sizeof(gid_prefix));
	memcpy(gid + 8, &bits, sizeof(bits));
}

struct fabric_host_id fabric_gid_host(const uint8_t gid[16])
{
	struct address address = decode_gid(gid);

	return (struct fabric_host_id){ address.host, address.generation };
}

enum fabric_gid_kind fabric_gid_kind(const struct fabric *fabric,
				     const uint8_t gid[16])
{
	static const uint8_t empty[16];
	struct address address = decode_gid(gid);

	if (!memcmp(gid, empty, sizeof(empty)))
		return FABRIC_GID_EMPTY;
	if (memcmp(gid, gid_prefix, sizeof(gid_prefix)) != 0 ||
	    address.mark != GID_MARK)
		return FABRIC_GID_FOREIGN;
	return address.fabric == gid_field(fabric) ? FABRIC_GID_HERE :
						     FABRIC_GID_ELSEWHERE;
}

struct fabric_card *fabric_card(struct fabric *fabric, uint32_t host,
				uint32_t device)
{
	return &fabric->shared->cards[host][device];
}

struct fabric_card *fabric_find_card(struct fabric *fabric,
				     const uint8_t gid[16])
{
	struct address address = decode_gid(gid);
	struct shared_fabric *shared = fabric->shared;

	if (fabric_gid_kind(fabric, gid) != FABRIC_GID_HERE ||
	    !tenant_is(&shared->host_tenants[address.host],
		       address.generation) ||
	    address.device >= shared->host_devices[address.host])
		return NULL;
	return fabric_card(fabric, address.host, address.device);
}

int fabric_join(struct fabric *fabric, uint32_t devices,
		struct fabric_host_id *id)
{
	struct shared_fabric *shared = fabric->shared;
	size_t size = devices * sizeof(struct fabric_card);

	for (uint32_t i = 0; i < FABRIC_MAX_HOSTS; i++) {
		int err;

		id->index = i;
		id->generation =
			tenancy_begin(&fabric->host, &shared->host_tenants[i]);
		if (!id->generation)
			continue;
		err = fabric_reserve(fabric, fabric->fd, shared->cards[i],
				     size);
		if (err)
			return err;
		memset(shared->cards[i], 0, size);
		shared->host_devices[i] = devices;
		return 0;
	}
	return EUSERS;
}
