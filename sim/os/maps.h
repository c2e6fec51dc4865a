/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* This process's list of mappings. Calls must not overlap. */
#ifndef OS_MAPS_H
#define OS_MAPS_H

#include <stdbool.h>
#include <stdint.h>

struct mapping {
	uint64_t start, end;
	bool readable, writable, shared;
};

/* Keeps the list open, so that it outlasts a chroot(). */
void maps_open(void);
void maps_close(void);

/* Returns 0, EFAULT if nothing is mapped at @address, or why it cannot tell. */
int maps_find(uint64_t address, struct mapping *mapping);

#endif
