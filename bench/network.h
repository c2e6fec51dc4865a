/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The traffic that the simulator and loopback TCP are both given. */
#ifndef BENCH_NETWORK_H
#define BENCH_NETWORK_H

#include <stdio.h>

#include "measure.h"

enum {
	PING_SIZE = 8,
	TRIPS_PER_TRIAL = 250,
	SMALL_TRANSFER = 1 << 20,
	LARGE_TRANSFER = 16 << 20,
	BYTES_PER_TRIAL = 32 << 20,
};

static inline void print_bandwidth(const char *op, uint32_t size,
				   const char *column, double bytes_per_ns)
{
	char row[64];

	snprintf(row, sizeof(row), "bandwidth/%s %u MiB (GB/s)", op,
		 size >> 20);
	print_sample(row, column, bytes_per_ns);
}

#endif
