/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A thread's claim on a slot of the fabric, which ends when the thread does. */
#ifndef FABRIC_TENANCY_H
#define FABRIC_TENANCY_H

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Who has a slot. The upper half is a generation. The lower half is a robust
 * futex: it holds a thread id, which the kernel clears when that thread ends
 * in any way. One load therefore tells whether a peer lives.
 */
typedef _Atomic uint64_t tenant_t;

enum {
	TENANT_GENERATIONS = 1 << 22
};

/* The kernel's view of the claim. */
struct tenancy {
	struct robust_list_head head;
	struct robust_list entry;
	tenant_t *tenant;
	uint64_t value;
};

/* Returns the new generation, or 0 unless the slot is free and still @old. */
uint32_t tenancy_begin(struct tenancy *tenancy, tenant_t *tenant, uint64_t old);
void tenancy_end(struct tenancy *tenancy);

static inline bool tenant_lives(uint64_t tenant)
{
	return tenant & FUTEX_TID_MASK;
}

static inline uint32_t tenant_generation(uint64_t tenant)
{
	return tenant >> 32;
}

#endif
