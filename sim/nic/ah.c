// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Address handles, by number for senders and by GID for receivers. */
#include <errno.h>
#include <string.h>

#include "nic/ah.h"

void addresses_init(struct addresses *addresses, struct report *report,
		    struct domains *domains)
{
	table_init(&addresses->table, report, "max_ah", report->model->max_ah);
	addresses->domains = domains;
	addresses->fabric = nic_host_fabric(report->host);
}

void addresses_clear(struct addresses *addresses)
{
	table_clear(&addresses->table);
	memset(addresses->buckets, 0, sizeof(addresses->buckets));
}

static unsigned int bucket_of(uint16_t pdn, const uint8_t gid[16])
{
	uint64_t low;

	memcpy(&low, gid + 8, sizeof(low));
	return ((low ^ low >> 32 ^ pdn) * 0x9e3779b97f4a7c15ULL >> 32) %
	       AH_BUCKETS;
}

uint16_t ah_find(const struct addresses *addresses, uint16_t pdn,
		 const uint8_t gid[16])
{
	struct ah *ah;

	LIST_FOREACH(ah, &addresses->buckets[bucket_of(pdn, gid)], entry)
		if (ah->pdn == pdn && !memcmp(ah->gid, gid, sizeof(ah->gid)))
			return ah->ahn;
	return EFA_IO_NO_AH;
}

static bool is_latest_heard(const struct addresses *addresses,
			    const uint8_t gid[16])
{
	struct fabric_host_id host = fabric_gid_host(gid);

	return host.generation &&
	       addresses->heard[host.index] == host.generation;
}

void ah_note_heard(struct addresses *addresses, const uint8_t gid[16])
{
	struct fabric_host_id host = fabric_gid_host(gid);

	if (addresses->heard[host.index] == host.generation)
		return;
	for (uint32_t i = 0;
	     addresses->heard[host.index] && i < addresses->table.size; i++) {
		struct ah *ah = ah_get(addresses, i);

		if (ah && is_latest_heard(addresses, ah->gid))
			ah->was_heard = true;
	}
	addresses->heard[host.index] = host.generation;
}

bool ah_was_heard(const struct addresses *addresses, const struct ah *ah)
{
	return ah->was_heard || is_latest_heard(addresses, ah->gid);
}

static int check_gid(struct addresses *addresses, const uint8_t gid[16])
{
	switch (fabric_gid_kind(addresses->fabric, gid)) {
	case FABRIC_GID_HERE:
		break;
	case FABRIC_GID_EMPTY:
		report_explain(
			addresses->table.report,
			"an address handle has an empty GID, so nothing sent through it can arrive; EFA addresses by GID alone, so set is_global and grh.dgid from the peer's GID index 0");
		break;
	case FABRIC_GID_ELSEWHERE:
		return REFUSE(
			addresses->table.report, EINVAL,
			"no address handle for %s: it is on another fabric, as if in another availability zone; give both hosts the same --fabric and the same user",
			gid_text(gid).text);
	case FABRIC_GID_FOREIGN:
		return REFUSE(
			addresses->table.report, EINVAL,
			"no address handle for %s: that is an unknown GID, of no EFA card; use what ibv_query_gid gives the peer",
			gid_text(gid).text);
	}
	return 0;
}

int ah_create(struct addresses *addresses, uint16_t pdn, const uint8_t gid[16],
	      uint16_t *ahn)
{
	struct pd *pd = pd_find(addresses->domains, pdn);
	struct ah *ah = ah_get(addresses, ah_find(addresses, pdn, gid));
	uint32_t number;

	if (!pd)
		return REFUSE(addresses->table.report, EINVAL,
			      "an address handle names no valid PD");
	if (check_gid(addresses, gid))
		return EINVAL;
	if (!ah) {
		ah = table_new(&addresses->table, sizeof(*ah), &number);
		if (!ah)
			return ENOMEM;
		memcpy(ah->gid, gid, sizeof(ah->gid));
		ah->pdn = pdn;
		ah->ahn = number;
		LIST_INSERT_HEAD(&addresses->buckets[bucket_of(pdn, gid)], ah,
				 entry);
		pd->users++;
	}
	ah->users++;
	*ahn = ah->ahn;
	return 0;
}

void ah_destroy(struct addresses *addresses, struct ah *ah)
{
	if (--ah->users)
		return;
	pd_find(addresses->domains, ah->pdn)->users--;
	LIST_REMOVE(ah, entry);
	table_delete(&addresses->table, ah->ahn);
}
