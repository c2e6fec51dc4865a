// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A fabric's hosts, their cards, and the addresses of those. */
#include <endian.h>
#include <errno.h>
#include <string.h>

#include "fabric/layout.h"
#include "fabric/pool.h"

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

/* Also a card whose host has ended, until another host takes its slot. */
static struct fabric_card *last_card(struct fabric *fabric,
				     const uint8_t gid[16], bool *has_ended)
{
	struct address address = decode_gid(gid);
	struct shared_fabric *shared = fabric->shared;
	uint64_t tenant = shared->host_tenants[address.host];
	_Atomic uint8_t *exposed = &fabric->exposed_cards[address.host];

	*has_ended = !tenant_lives(tenant);
	if (fabric_gid_kind(fabric, gid) != FABRIC_GID_HERE ||
	    tenant_generation(tenant) != address.generation ||
	    address.device >= shared->host_devices[address.host])
		return NULL;
	if (address.device >= *exposed) {
		if (fabric_expose(shared->cards[address.host],
				  (address.device + 1) *
					  sizeof(struct fabric_card)))
			return NULL;
		*exposed = address.device + 1;
	}
	return &shared->cards[address.host][address.device];
}

struct fabric_card *fabric_find_card(struct fabric *fabric,
				     const uint8_t gid[16])
{
	bool has_ended;
	struct fabric_card *card = last_card(fabric, gid, &has_ended);

	return has_ended ? NULL : card;
}

enum fabric_reach fabric_reach(struct fabric *fabric, const uint8_t gid[16],
			       uint64_t now)
{
	bool has_ended;
	const struct fabric_card *card = last_card(fabric, gid, &has_ended);

	if (!card)
		return FABRIC_NO_HOST;
	/*
	 * First, so that a host's end does not let out what it sent meanwhile.
	 */
	if (now >= card->cut_from && now < card->cut_until)
		return FABRIC_CUT_OFF;
	if (has_ended)
		return FABRIC_NO_HOST;
	return now >= card->unplugged_at ? FABRIC_UNPLUGGED : FABRIC_REACHABLE;
}

struct fabric_route fabric_route(struct fabric *fabric, const uint8_t gid[16],
				 uint16_t qpn, uint64_t now)
{
	const struct fabric_card *card = fabric_find_card(fabric, gid);
	uint32_t index = card ? qpn - card->first_qpn : FABRIC_MAX_QPS;
	uint32_t port = index < FABRIC_MAX_QPS ? card->qp_owner[index] : 0;

	if (!port || !port_is_alive(fabric, port) || now >= card->unplugged_at)
		return (struct fabric_route){};
	return (struct fabric_route){ port, index };
}

void fabric_note_stray(struct fabric *fabric, const uint8_t gid[16])
{
	struct fabric_card *card = fabric_find_card(fabric, gid);

	if (card)
		card->strays++;
}

uint64_t fabric_card_started_at(const struct fabric_card *card)
{
	return card->started_at;
}

uint64_t fabric_card_unplugged_at(const struct fabric_card *card)
{
	return card->unplugged_at;
}

uint64_t fabric_card_strays(const struct fabric_card *card)
{
	return card->strays;
}

_Atomic uint64_t *fabric_card_counters(struct fabric_card *card)
{
	return card->counters;
}

void fabric_card_set_outage(struct fabric_card *card,
			    const struct fabric_outage *outage)
{
	card->cut_from = outage->cut_from;
	card->cut_until = outage->cut_until;
	card->unplugged_at = outage->unplugged_at;
}

bool fabric_card_claim_qp(const struct fabric *fabric, struct fabric_card *card,
			  uint32_t index, uint32_t port)
{
	uint32_t owner = card->qp_owner[index];

	return !port_is_alive(fabric, owner) &&
	       atomic_compare_exchange_strong(&card->qp_owner[index], &owner,
					      port);
}

void fabric_card_release_qp(struct fabric_card *card, uint32_t index,
			    uint32_t port)
{
	atomic_compare_exchange_strong(&card->qp_owner[index], &port, 0);
}

static int add_cards(struct fabric *fabric, uint32_t host,
		     const struct fabric_offer *offer)
{
	struct fabric_card *cards = fabric->shared->cards[host];
	int err =
		fabric_reserve(fabric, cards, offer->devices * sizeof(*cards));

	if (err)
		return err;
	memset(cards, 0, offer->devices * sizeof(*cards));
	for (uint32_t i = 0; i < offer->devices; i++) {
		cards[i].first_qpn = offer->first_qpn;
		cards[i].started_at = offer->started_at;
		fabric_card_set_outage(&cards[i], &offer->outage);
	}
	fabric->shared->host_devices[host] = offer->devices;
	pool_set_limit(fabric);
	return 0;
}

int fabric_join(struct fabric *fabric, const struct fabric_offer *offer,
		struct fabric_host_id *id)
{
	for (uint32_t i = 0; i < FABRIC_MAX_HOSTS; i++) {
		tenant_t *tenant = &fabric->shared->host_tenants[i];

		id->index = i;
		id->generation = tenancy_begin(&fabric->host, tenant, *tenant);
		if (id->generation)
			return add_cards(fabric, i, offer);
	}
	return EUSERS;
}
