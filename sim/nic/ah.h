/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Address handles, by number for senders and by GID for receivers. */
#ifndef NIC_AH_H
#define NIC_AH_H

#include "nic/domain.h"

enum {
	AH_BUCKETS = 256
};

struct ah {
	LIST_ENTRY(ah) entry;
	uint8_t gid[16];
	uint32_t users;
	uint32_t requests,
		unsent; /* outstanding through it, and not yet on the wire */
	uint16_t pdn, ahn;
	bool was_heard; /* its host answered, and another has taken its slot */
};

struct addresses {
	struct table table;
	struct domains *domains;
	struct fabric *fabric;
	LIST_HEAD(, ah) buckets[AH_BUCKETS];
	uint32_t heard[FABRIC_MAX_HOSTS]; /* the generation that has answered */
};

void addresses_init(struct addresses *addresses, struct report *report,
		    struct domains *domains);
void addresses_clear(struct addresses *addresses);

int ah_create(struct addresses *addresses, uint16_t pdn, const uint8_t gid[16],
	      uint16_t *ahn);
/* The last user's handle must have no requests. */
void ah_destroy(struct addresses *addresses, struct ah *ah);
/* Its number, or EFA_IO_NO_AH. */
uint16_t ah_find(const struct addresses *addresses, uint16_t pdn,
		 const uint8_t gid[16]);

static inline struct ah *ah_get(const struct addresses *addresses, uint16_t ahn)
{
	return table_get(&addresses->table, ahn);
}

/* Whether a host has ever been heard from decides the status of a timeout. */
void ah_note_heard(struct addresses *addresses, const uint8_t gid[16]);
bool ah_was_heard(const struct addresses *addresses, const struct ah *ah);

#endif
