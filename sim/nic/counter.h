/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Event counters, which the card mirrors in the program's memory. */
#ifndef NIC_COUNTER_H
#define NIC_COUNTER_H

#include "nic/nic.h"
#include "nic/table.h"

struct event_counter;

/* Those of one QP, for successes and for errors. */
struct counter_set {
	struct event_counter *of[NIC_COUNT_OPS][2];
};

void counters_init(struct table *counters, struct report *report);

int counter_create(struct table *counters, void *cell, uint16_t *number);
int counter_destroy(struct table *counters, uint16_t number);
int counter_modify(struct table *counters, uint16_t number, bool add,
		   uint64_t *value);
/* @set is NULL if there is no QP @qpn. */
int counter_bind(struct table *counters, uint16_t number, uint16_t qpn,
		 struct counter_set *set, unsigned int ops, bool errors,
		 bool attach);
void counter_set_release(struct counter_set *set);
void counter_count(struct counter_set *set, enum nic_count_op op, bool error);

#endif
