// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Protection domains and doorbell regions. */
#include <errno.h>

#include "nic/domain.h"

enum {
	MAX_UARS = 1024
};

void domains_init(struct domains *domains, struct report *report)
{
	table_init(&domains->pds, report, "max_pd", report->model->max_pd);
	table_init(&domains->uars, report, "on open contexts", MAX_UARS);
}

void domains_clear(struct domains *domains)
{
	table_clear(&domains->pds);
	table_clear(&domains->uars);
}

int pd_alloc(struct domains *domains, uint16_t *pdn)
{
	uint32_t number;

	if (!table_new(&domains->pds, sizeof(struct pd), &number))
		return ENOMEM;
	*pdn = number;
	return 0;
}

int pd_dealloc(struct domains *domains, uint16_t pdn)
{
	const struct pd *pd = pd_find(domains, pdn);

	if (!pd || pd->users)
		return REFUSE(domains->pds.report, EINVAL,
			      "PD %u does not exist, or is in use", pdn);
	table_delete(&domains->pds, pdn);
	return 0;
}

int uar_alloc(struct domains *domains, void *doorbells, uint16_t *uarn)
{
	uint32_t number;
	struct uar *uar = table_new(&domains->uars, sizeof(*uar), &number);

	if (!uar)
		return ENOMEM;
	uar->doorbells = doorbells;
	*uarn = number;
	return 0;
}

int uar_dealloc(struct domains *domains, uint16_t uarn)
{
	const struct uar *uar = uar_find(domains, uarn);

	if (!uar || uar->cqs || uar->qps)
		return REFUSE(domains->uars.report, EINVAL,
			      "doorbell region %u does not exist, or is in use",
			      uarn);
	table_delete(&domains->uars, uarn);
	return 0;
}
