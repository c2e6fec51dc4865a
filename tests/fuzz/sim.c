// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The input and the host of the simulator's fuzzers. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "fuzz/sim.h"

static const uint8_t *next, *end;
static struct nic_host *host;

void broken(int line, const char *what)
{
	fprintf(stderr, "line %d: failed: %s\n", line, what);
	abort();
}

void input_begin(const uint8_t *data, size_t size)
{
	next = data;
	end = data + size;
}

bool input_left(void)
{
	return next < end;
}

uint64_t take(size_t bytes)
{
	uint64_t value = 0;

	for (size_t i = 0; i < bytes && input_left(); i++)
		value |= (uint64_t)*next++ << 8 * i;
	return value;
}

void mutate(void *bytes, size_t size)
{
	for (uint64_t n = take(1) % 8; n && size; n--) {
		size_t at = take(1) % size;

		((uint8_t *)bytes)[at] ^= take(1);
	}
}

static void close_host(void)
{
	nic_host_close(host);
}

struct nic_host *sim_host(void)
{
	struct nic_config config;
	struct nic_error err;

	if (host)
		return host;
	nic_config_init(&config);
	MUST(!nic_model_init(&config.model, "0xefa4", &err));
	/* So low that a leak soon makes the set-up fail. */
	config.model.max_qp = config.model.max_cq = config.model.max_pd = 8;
	config.model.max_mr = config.model.max_ah = 8;
	config.quiet = config.check = true;
	snprintf(config.fabric, sizeof(config.fabric), "fuzz-%d", getpid());
	MUST(host = nic_host_start(&config, &err));
	atexit(close_host);
	return host;
}
