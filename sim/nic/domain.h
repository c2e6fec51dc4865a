/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What other objects belong to: protection domains and doorbell regions. */
#ifndef NIC_DOMAIN_H
#define NIC_DOMAIN_H

#include <sys/queue.h>

#include "nic/table.h"

/* A doorbell region has a page for each kind of queue. */
enum {
	UAR_SQ_PAGE = 0,
	UAR_RQ_PAGE = 4096,
	UAR_CQ_PAGE = 8192,
};

struct pd {
	uint32_t users;
};

struct uar {
	LIST_ENTRY(uar) entry; /* among those that have QPs */
	uint8_t *doorbells;
	uint32_t cqs, qps;
	uint32_t sq_limit; /* send doorbells from here on were never used */
	uint32_t sq_seen[FABRIC_MAX_QPS];
};

struct domains {
	struct table pds, uars;
};

void domains_init(struct domains *domains, struct report *report);
void domains_clear(struct domains *domains);

int pd_alloc(struct domains *domains, uint16_t *pdn);
int pd_dealloc(struct domains *domains, uint16_t pdn);
int uar_alloc(struct domains *domains, void *doorbells, uint16_t *uarn);
int uar_dealloc(struct domains *domains, uint16_t uarn);

static inline struct pd *pd_find(const struct domains *domains, uint16_t pdn)
{
	return table_get(&domains->pds, pdn);
}

static inline struct uar *uar_find(const struct domains *domains, uint16_t uarn)
{
	return table_get(&domains->uars, uarn);
}

static inline _Atomic uint32_t *uar_doorbell(const struct uar *uar, size_t page,
					     uint32_t index)
{
	return (_Atomic uint32_t *)(uar->doorbells + page) + index;
}

#endif
