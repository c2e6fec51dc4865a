// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Address handles, by number for senders and by GID for receivers. */
#include <errno.h>
#include <string.h>

#include "nic/card.h"

static unsigned int bucket_of(uint16_t pdn, const uint8_t gid[16])
{
	uint64_t low;

	memcpy(&low, gid + 8, sizeof(low));
	return ((low ^ low >> 32 ^ pdn) * 0x9e3779b97f4a7c15ULL >> 32) %
	       AH_BUCKETS;
}

uint16_t ah_find(struct nic *nic, uint16_t pdn, const uint8_t gid[16])
{
	struct ah *ah;

	LIST_FOREACH(ah, &nic->ah_buckets[bucket_of(pdn, gid)], link)
		if (ah->pdn == pdn && !memcmp(ah->gid, gid, sizeof(ah->gid)))
			return ah->ahn;
	return EFA_IO_NO_AH;
}

static bool is_latest_heard(const struct nic *nic, const uint8_t gid[16])
{
	struct fabric_host_id host = fabric_gid_host(gid);

	return host.generation && nic->heard[host.index] == host.generation;
}

void ah_note_heard(struct nic *nic, const uint8_t gid[16])
{
	struct fabric_host_id host = fabric_gid_host(gid);

	if (nic->heard[host.index] == host.generation)
		return;
	for (uint32_t i = 0; nic->heard[host.index] && i < nic->ahs.size; i++) {
		struct ah *ah = table_get(&nic->ahs, i);

		if (ah && is_latest_heard(nic, ah->gid))
			ah->was_heard = true;
	}
	nic->heard[host.index] = host.generation;
}

bool ah_was_heard(struct nic *nic, uint16_t ahn)
{
	const struct ah *ah = table_get(&nic->ahs, ahn);

	return ah->was_heard || is_latest_heard(nic, ah->gid);
}

static int check_gid(struct nic *nic, const uint8_t gid[16])
{
	switch (fabric_gid_kind(nic->host->fabric, gid)) {
	case FABRIC_GID_HERE:
		break;
	case FABRIC_GID_EMPTY:
		nic_explain(
			nic,
			"an address handle has an empty GID, so nothing sent through it can arrive; EFA addresses by GID alone, so set is_global and grh.dgid from the peer's GID index 0");
		break;
	case FABRIC_GID_ELSEWHERE:
		return REFUSE(
			nic, EINVAL,
			"no address handle for %s: it is on another fabric, as if in another availability zone; give both hosts the same --fabric and the same user",
			gid_text(gid).text);
	case FABRIC_GID_FOREIGN:
		return REFUSE(
			nic, EINVAL,
			"no address handle for %s: that is an unknown GID, of no EFA card; use what ibv_query_gid gives the peer",
			gid_text(gid).text);
	}
	return 0;
}

static int create_ah(struct nic *nic, uint16_t pdn, const uint8_t gid[16],
		     uint16_t *ahn)
{
	struct pd *pd = table_get(&nic->pds, pdn);
	struct ah *ah = table_get(&nic->ahs, ah_find(nic, pdn, gid));
	uint32_t number;

	if (!pd)
		return REFUSE(nic, EINVAL,
			      "an address handle names no valid PD");
	if (check_gid(nic, gid))
		return EINVAL;
	if (!ah) {
		ah = card_new(nic, &nic->ahs, sizeof(*ah), "max_ah",
			      nic->model->max_ah, &number);
		if (!ah)
			return ENOMEM;
		memcpy(ah->gid, gid, sizeof(ah->gid));
		ah->pdn = pdn;
		ah->ahn = number;
		LIST_INSERT_HEAD(&nic->ah_buckets[bucket_of(pdn, gid)], ah,
				 link);
		pd->users++;
	}
	ah->users++;
	*ahn = ah->ahn;
	return 0;
}

int nic_create_ah(struct nic *nic, uint16_t pdn, const uint8_t gid[16],
		  uint16_t *ahn)
{
	return COMMAND(nic, create_ah(nic, pdn, gid, ahn));
}

static int destroy_ah(struct nic *nic, uint16_t ahn)
{
	struct ah *ah = table_get(&nic->ahs, ahn);
	struct pd *pd;

	if (!ah)
		return REFUSE(nic, EINVAL, "there is no address handle %u",
			      ahn);
	if (--ah->users)
		return 0;
	progress_drain(nic);
	FOR_EACH_REQUEST_SAFE(&nic->requests, all_link)
		if (request->wqe.meta.ah == ahn)
			request_complete(nic, request, EFA_IO_FLUSHED,
					 "its address handle was destroyed");
	pd = table_get(&nic->pds, ah->pdn);
	pd->users--;
	LIST_REMOVE(ah, link);
	card_delete(&nic->ahs, ahn);
	return 0;
}

int nic_destroy_ah(struct nic *nic, uint16_t ahn)
{
	return CLEANUP_COMMAND(nic, destroy_ah(nic, ahn));
}
