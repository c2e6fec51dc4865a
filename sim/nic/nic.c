// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A card's life in one process, and its doorbell regions and PDs. */
#include <errno.h>
#include <stdlib.h>

#include "nic/card.h"

enum {
	MAX_UARS = 1024
};

void card_lock(struct nic *nic)
{
	pthread_mutex_lock(&nic->lock);
	nic->now = fabric_now();
}

int card_unlock(struct nic *nic, int ret)
{
	pthread_mutex_unlock(&nic->lock);
	return ret;
}

void *card_new(struct nic *nic, struct table *table, size_t size,
	       const char *limit_key, uint32_t limit, uint32_t *number)
{
	void *object = calloc(1, size);
	int err = object ? table_add(table, object, limit, number) : ENOMEM;

	if (!err)
		return object;
	if (err == ENOSPC)
		nic_explain(nic,
			    "the limit %s = %u is reached; destroy one first",
			    limit_key, limit);
	free(object);
	return NULL;
}

void card_delete(struct table *table, uint32_t number)
{
	free(table_get(table, number));
	table_remove(table, number);
}

struct nic *nic_open(struct nic_host *host, uint32_t device,
		     const struct nic_callbacks *callbacks)
{
	struct nic *nic = calloc(1, sizeof(*nic));
	int err;

	if (!nic)
		return NULL;
	pthread_mutex_init(&nic->lock, NULL);
	nic->host = host;
	nic->config = &host->config;
	nic->model = &host->config.model;
	nic->card = host_card(host, device);
	nic->callbacks = *callbacks;
	nic->device = device;
	nic->faults = host->config.faults;
	nic->next_due = NIC_NEVER;
	nic_host_gid(host, device, nic->gid);
	TAILQ_INIT(&nic->requests);
	TAILQ_INIT(&nic->spare);
	TAILQ_INIT(&nic->timed);
	TAILQ_INIT(&nic->busy_peers);
	TAILQ_INIT(&nic->late_entries);

	nic->key_tags = calloc(nic->model->max_mr, sizeof(*nic->key_tags));
	err = nic->key_tags ? report_open(nic) : ENOMEM;
	if (!err)
		err = trace_open(nic);
	/* It takes the thread to announce that on time. */
	if (!err && nic->faults.unplug != NIC_NEVER) {
		card_lock(nic);
		err = card_unlock(nic, progress_start(nic));
	}
	if (!err)
		return nic;
	nic_close(nic);
	errno = err;
	return NULL;
}

static void empty_table(struct table *table)
{
	for (uint32_t i = 0; i < table->size; i++)
		free(table_get(table, i));
	table_free(table);
}

void nic_reset(struct nic *nic)
{
	card_lock(nic);
	for (uint32_t i = 0; i < FABRIC_MAX_QPS; i++)
		if (nic->qps[i])
			qp_destroy(nic, nic->qps[i]);
	cq_drop_late_entries(nic, NULL);
	empty_table(&nic->event_counters);
	empty_table(&nic->cqs);
	empty_table(&nic->ahs);
	empty_table(&nic->mrs);
	empty_table(&nic->pds);
	empty_table(&nic->uars);
	for (unsigned int i = 0; i < AH_BUCKETS; i++)
		LIST_INIT(&nic->ah_buckets[i]);
	LIST_INIT(&nic->event_cqs);
	nic->armed_cqs = 0;
	nic->registered = 0;
	card_unlock(nic, 0);
}

void nic_close(struct nic *nic)
{
	nic_reset(nic);
	progress_end(nic);
	FOR_EACH_REQUEST_SAFE(&nic->spare, all_link)
		free(request);
	for (uint32_t i = 0; i < FABRIC_MAX_PORTS; i++)
		free(nic->peers[i].failures);
	trace_close(nic);
	report_close(nic);
	pthread_mutex_destroy(&nic->lock);
	free(nic->key_tags);
	free(nic);
}

void nic_flush_reports(struct nic *nic)
{
	struct timespec limit;

	/* A signal handler may call exit() while its own thread has the lock.
	 */
	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec++;
	if (pthread_mutex_timedlock(&nic->lock, &limit))
		return;
	nic->now = fabric_now();
	progress_drain(nic);
	for (uint32_t i = 0; i < FABRIC_MAX_QPS; i++)
		if (nic->qps[i])
			report_qp_stats(nic, nic->qps[i]);
	trace_flush(nic);
	report_flush(nic);
	card_unlock(nic, 0);
}

bool nic_is_unplugged(struct nic *nic)
{
	return fabric_now() >= nic->card->unplugged_at ||
	       !host_is_up(nic->host);
}

void nic_set_faults(struct nic *nic, const struct nic_faults *faults)
{
	card_lock(nic);
	nic->faults = *faults;
	if (host_is_up(nic->host))
		host_schedule_cut(nic->card, faults, nic->now);
	if (faults->unplug != NIC_NEVER)
		progress_start(nic);
	card_unlock(nic, 0);
}

void nic_set_tap(struct nic *nic, efasim_tap_fn *fn, void *arg)
{
	card_lock(nic);
	nic->tap = fn;
	nic->tap_arg = arg;
	card_unlock(nic, 0);
}

static int alloc_uar(struct nic *nic, void *doorbells, uint16_t *uarn)
{
	uint32_t number;
	struct uar *uar = card_new(nic, &nic->uars, sizeof(*uar),
				   "on open contexts", MAX_UARS, &number);

	if (!uar)
		return ENOMEM;
	uar->doorbells = doorbells;
	*uarn = number;
	return 0;
}

int nic_alloc_uar(struct nic *nic, void *doorbells, uint16_t *uarn)
{
	return COMMAND(nic, alloc_uar(nic, doorbells, uarn));
}

static int dealloc_uar(struct nic *nic, uint16_t uarn)
{
	struct uar *uar = table_get(&nic->uars, uarn);

	if (!uar || uar->cqs || uar->qps)
		return REFUSE(nic, EINVAL,
			      "doorbell region %u does not exist, or is in use",
			      uarn);
	card_delete(&nic->uars, uarn);
	return 0;
}

int nic_dealloc_uar(struct nic *nic, uint16_t uarn)
{
	return CLEANUP_COMMAND(nic, dealloc_uar(nic, uarn));
}

static int alloc_pd(struct nic *nic, uint16_t *pdn)
{
	uint32_t number;

	if (!card_new(nic, &nic->pds, sizeof(struct pd), "max_pd",
		      nic->model->max_pd, &number))
		return ENOMEM;
	*pdn = number;
	return 0;
}

int nic_alloc_pd(struct nic *nic, uint16_t *pdn)
{
	return COMMAND(nic, alloc_pd(nic, pdn));
}

static int dealloc_pd(struct nic *nic, uint16_t pdn)
{
	struct pd *pd = table_get(&nic->pds, pdn);

	if (!pd || pd->users)
		return REFUSE(nic, EINVAL, "PD %u does not exist, or is in use",
			      pdn);
	card_delete(&nic->pds, pdn);
	return 0;
}

int nic_dealloc_pd(struct nic *nic, uint16_t pdn)
{
	return CLEANUP_COMMAND(nic, dealloc_pd(nic, pdn));
}
