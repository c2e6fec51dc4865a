// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The calls of efasim.h. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "efasim.h"
#include "preload/preload.h"

void efasim_stop(void)
{
	uverbs_set_stopped(true);
}

void efasim_start(void)
{
	uverbs_set_stopped(false);
}

void efasim_step(void)
{
	uverbs_step(false);
}

void efasim_step_doorbell(void)
{
	uverbs_step(true);
}

int64_t efasim_counter(const char *name)
{
	const struct nic_host *host = preload_host();
	uint64_t sum = 0;
	int counter = 0;

	while (counter < NIC_NUM_COUNTERS &&
	       strcmp(name, nic_counter_names[counter]) != 0)
		counter++;
	if (!host || counter == NIC_NUM_COUNTERS)
		return -1;

	for (uint32_t i = 0; i < nic_host_config(host)->devices; i++)
		sum += nic_host_counter(host, i, counter);
	return (int64_t)sum;
}

int efasim_fault(const char *spec)
{
	const struct handover *handover = preload_handover();
	struct nic_faults faults;
	struct nic_error err;

	nic_faults_init(&faults);
	if (nic_faults_parse(&faults, spec, &err)) {
		if (handover && !handover->config.quiet)
			fprintf(stderr, "efasim: %s\n", err.text);
		return EINVAL;
	}
	uverbs_set_faults(&faults);
	return 0;
}

void efasim_tap(efasim_tap_fn *fn, void *arg)
{
	uverbs_set_tap(fn, arg);
}
