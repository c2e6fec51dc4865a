// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Event counters, which the card mirrors in the program's memory. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "nic/card.h"

static void set_value(struct nic *nic, struct event_counter *counter,
		      uint64_t value)
{
	uint64_t modulus = nic->model->max_comp_cntr_value + 1;
	payload_t scratch = port_payload(nic->port, PORT_SCRATCH_SLOT);

	counter->value = modulus ? value % modulus : value;
	memcpy(port_map(nic->port, scratch), &counter->value, sizeof(value));
	if (!port_store(nic->port, counter->cell, scratch, sizeof(value)))
		report_misuse(nic,
			      "a counter's memory was unmapped while in use");
}

void counter_count(struct nic *nic, struct qp *qp, enum nic_count_op op,
		   bool error)
{
	struct event_counter *counter = qp->counters[op][error];

	if (counter)
		set_value(nic, counter, counter->value + 1);
}

static int create_counter(struct nic *nic, void *cell, uint16_t *number)
{
	struct event_counter *counter;
	uint32_t index;
	int err;

	if (!nic->model->comp_cntr)
		return REFUSE(nic, EOPNOTSUPP,
			      "this card has no completion counters");
	err = progress_start(nic);
	if (err)
		return err;
	counter = card_new(nic, &nic->event_counters, sizeof(*counter),
			   "2 * max_comp_cntr", 2 * nic->model->max_comp_cntr,
			   &index);
	if (!counter)
		return ENOMEM;
	counter->cell = cell;
	set_value(nic, counter, 0);
	*number = index;
	return 0;
}

int nic_create_event_counter(struct nic *nic, void *cell, uint16_t *number)
{
	return COMMAND(nic, create_counter(nic, cell, number));
}

static int destroy_counter(struct nic *nic, uint16_t number)
{
	struct event_counter *counter = table_get(&nic->event_counters, number);

	if (!counter || counter->users)
		return REFUSE(nic, EINVAL,
			      "counter %u does not exist, or is attached",
			      number);
	card_delete(&nic->event_counters, number);
	return 0;
}

int nic_destroy_event_counter(struct nic *nic, uint16_t number)
{
	return CLEANUP_COMMAND(nic, destroy_counter(nic, number));
}

static int modify_counter(struct nic *nic, uint16_t number, bool add,
			  uint64_t *value)
{
	struct event_counter *counter = table_get(&nic->event_counters, number);

	if (!counter)
		return REFUSE(nic, EINVAL, "there is no counter %u", number);
	set_value(nic, counter, *value + (add ? counter->value : 0));
	*value = counter->value;
	return 0;
}

int nic_modify_event_counter(struct nic *nic, uint16_t number, bool add,
			     uint64_t *value)
{
	return COMMAND(nic, modify_counter(nic, number, add, value));
}

static int bind_counter(struct nic *nic, uint16_t number, uint16_t qpn,
			unsigned int ops, bool errors, bool attach)
{
	struct event_counter *counter = table_get(&nic->event_counters, number);
	struct qp *qp = qp_find(nic, qpn);

	if (!counter || !qp || ops >> NIC_COUNT_OPS)
		return REFUSE(nic, EINVAL, "no such counter, QP or operation");
	for (unsigned int op = 0; op < NIC_COUNT_OPS; op++)
		if (ops & 1U << op &&
		    qp->counters[op][errors] != (attach ? NULL : counter))
			return REFUSE(nic, EINVAL,
				      "QP %u has %s counter for that operation",
				      qpn, attach ? "another" : "no such");
	for (unsigned int op = 0; op < NIC_COUNT_OPS; op++)
		if (ops & 1U << op) {
			qp->counters[op][errors] = attach ? counter : NULL;
			counter->users += attach ? 1 : -1;
		}
	return 0;
}

int nic_attach_event_counter(struct nic *nic, uint16_t number, uint16_t qpn,
			     unsigned int ops, bool errors)
{
	return COMMAND(nic, bind_counter(nic, number, qpn, ops, errors, true));
}

int nic_detach_event_counter(struct nic *nic, uint16_t number, uint16_t qpn,
			     unsigned int ops, bool errors)
{
	return COMMAND(nic, bind_counter(nic, number, qpn, ops, errors, false));
}
