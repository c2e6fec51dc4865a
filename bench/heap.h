/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Accounts for the memory that a thread asks libc for. */
#ifndef BENCH_HEAP_H
#define BENCH_HEAP_H

#include <stdbool.h>
#include <stddef.h>

struct heap_usage {
	size_t calls; /* to allocate or free */
	size_t allocated; /* bytes of heap and anonymous mappings still held */
	size_t resident; /* those of them that lie in resident pages */
	size_t mapped; /* bytes of files: rings and doorbells */
};

/* Turns accounting on or off for this thread; returns how it was. */
bool heap_watch(bool on);

/* Returns the accounts, and starts new ones. One thread watches at a time. */
struct heap_usage heap_take(void);

#endif
