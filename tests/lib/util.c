// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Failure, symbol look-up, time and seeded numbers. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "lib/rig.h"

void rig_die(const char *file, int line, const char *what)
{
	fprintf(stderr, "%s:%d: failed: %s (errno: %s)\n", file, line, what,
		strerror(errno));
	exit(EXIT_FAILURE);
}

void *rig_symbol(const char *name)
{
	void *symbol = dlsym(RTLD_DEFAULT, name);

	if (!symbol)
		rig_die(__FILE__, __LINE__, dlerror());
	return symbol;
}

uint64_t rig_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

/* SplitMix64: any seed will do, and neighbouring seeds are unrelated. */
uint64_t rig_random(uint64_t *seed)
{
	uint64_t x = *seed += 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

void rig_fill(void *data, size_t length, uint64_t seed)
{
	for (size_t i = 0; i < length; i++)
		((uint8_t *)data)[i] = rig_random(&seed);
}
