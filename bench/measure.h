/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the benchmark's programs share: clock, statistic and output. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <time.h>

#include "lib/rig.h"

static inline uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* Runs one trial, and returns its result. */
typedef double trial_fn(void *arg);

/*
 * Warms up, repeats @trial for @ms milliseconds and at least 4 times, and
 * returns the mean of the middle half of the results.
 */
double measure(trial_fn *trial, void *arg, long ms);

/*
 * Prints a few samples of @fn. Programs that are compared take turns at this,
 * so that they meet the machine in the same state: a byte that comes in on
 * stdin starts a turn, and goes on through descriptor 3.
 */
void measure_in_turns(const char *row, const char *column,
		      double (*fn)(void *arg, long ms), void *arg, long ms);

/* One line of what bench/run collects. */
void print_sample(const char *row, const char *column, double value);

long parse_count(const char *text);
bool name_matches(const char *name, const char *pattern);

/* Ends the process unless @function is in the library at @path. */
void must_be_in(const void *function, const char *path);

/* Takes libc and the providers off any single-threaded short cut. */
void start_idle_thread(void);

#endif
