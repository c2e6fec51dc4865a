// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Event counters, which the card mirrors in the program's memory. */
#include <errno.h>

#include "nic/counter.h"
#include "os/guard.h"

struct event_counter {
	struct report *report;
	void *cell;
	uint64_t value;
	uint32_t users;
};

void counters_init(struct table *counters, struct report *report)
{
	table_init(counters, report, "2 * max_comp_cntr",
		   2 * report->model->max_comp_cntr);
}

static void set_value(struct event_counter *counter, uint64_t value)
{
	uint64_t modulus = counter->report->model->max_comp_cntr_value + 1;

	counter->value = modulus ? value % modulus : value;
	if (!guard_copy_ascending(counter->cell, &counter->value,
				  sizeof(value)))
		report_misuse(counter->report,
			      "a counter's memory was unmapped while in use");
}

void counter_count(struct counter_set *set, enum nic_count_op op, bool error)
{
	struct event_counter *counter = set->of[op][error];

	if (counter)
		set_value(counter, counter->value + 1);
}

int counter_create(struct table *counters, void *cell, uint16_t *number)
{
	struct event_counter *counter;
	uint32_t index;

	if (!counters->report->model->comp_cntr)
		return REFUSE(counters->report, EOPNOTSUPP,
			      "this card has no completion counters");
	counter = table_new(counters, sizeof(*counter), &index);
	if (!counter)
		return ENOMEM;
	counter->report = counters->report;
	counter->cell = cell;
	set_value(counter, 0);
	*number = index;
	return 0;
}

int counter_destroy(struct table *counters, uint16_t number)
{
	const struct event_counter *counter = table_get(counters, number);

	if (!counter || counter->users)
		return REFUSE(counters->report, EINVAL,
			      "counter %u does not exist, or is attached",
			      number);
	table_delete(counters, number);
	return 0;
}

int counter_modify(struct table *counters, uint16_t number, bool add,
		   uint64_t *value)
{
	struct event_counter *counter = table_get(counters, number);

	if (!counter)
		return REFUSE(counters->report, EINVAL,
			      "there is no counter %u", number);
	set_value(counter, *value + (add ? counter->value : 0));
	*value = counter->value;
	return 0;
}

int counter_bind(struct table *counters, uint16_t number, uint16_t qpn,
		 struct counter_set *set, unsigned int ops, bool errors,
		 bool attach)
{
	struct event_counter *counter = table_get(counters, number);

	if (!counter || !set || ops >> NIC_COUNT_OPS)
		return REFUSE(counters->report, EINVAL,
			      "no such counter, QP or operation");
	for (unsigned int op = 0; op < NIC_COUNT_OPS; op++)
		if (ops & 1U << op &&
		    set->of[op][errors] != (attach ? NULL : counter))
			return REFUSE(counters->report, EINVAL,
				      "QP %u has %s counter for that operation",
				      qpn, attach ? "another" : "no such");
	for (unsigned int op = 0; op < NIC_COUNT_OPS; op++)
		if (ops & 1U << op) {
			set->of[op][errors] = attach ? counter : NULL;
			counter->users += attach ? 1 : -1;
		}
	return 0;
}

void counter_set_release(struct counter_set *set)
{
	for (unsigned int op = 0; op < NIC_COUNT_OPS; op++)
		for (unsigned int error = 0; error < 2; error++)
			if (set->of[op][error])
				set->of[op][error]->users--;
}
