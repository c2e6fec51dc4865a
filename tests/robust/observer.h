/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Records, in the order of execution, the provider's fence instructions and its
 * every access to some ranges of memory. It knows no function by name.
 */
#ifndef OBSERVER_H
#define OBSERVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What an instruction orders, towards a device. */
enum {
	ORDERS_COMBINED_STORES = 1 << 0,
	ORDERS_STORES = 1 << 1,
	ORDERS_LOADS = 1 << 2,
	IS_LOCKED = 1 << 3, /* a read-modify-write on x86 */
};

enum range {
	SEND_RING,
	SEND_DOORBELL,
	RECV_RING,
	RECV_DOORBELL,
	CQ_RING,
	CQ_DOORBELL,
	COUNTER,
	RANGES,
	FENCE = RANGES,
};

struct observation {
	enum range range;
	unsigned int orders; /* of a fence */
	uint32_t offset;
	uint32_t value; /* at that offset, afterwards */
	bool is_store;
	bool precedes_stores; /* a load that no later store can pass */
	bool lock_is_held;
};

struct observer {
	/* Each in pages that nothing else uses; or NULL. */
	struct {
		void *base;
		size_t size;
	} ranges[RANGES];
	const uint8_t *lock; /* or NULL */

	size_t count;
	struct observation seen[8192];
};

extern struct observer observer;

void observer_init(void);
void observer_begin(void);
void observer_end(void);
/* Prints what was last seen on stderr. */
void observer_show(void);

#endif
