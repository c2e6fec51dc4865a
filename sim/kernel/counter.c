// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Completion counters. Each is two of the card's event counters, for successes
 * and for errors, which it mirrors in the caller's memory. That is also how
 * they are read: the driver has no command for it.
 */
#include <inttypes.h>

#include "kernel/call.h"

enum {
	ALL_OPS = (1 << NIC_COUNT_OPS) - 1,
	REMOTE_OPS = 1 << NIC_COUNT_REMOTE_READ | 1 << NIC_COUNT_REMOTE_WRITE,
};

struct uverbs_counter {
	struct uverbs_object object;
	uint16_t numbers[ABI_CNTR_ENTRIES];
};

static void counter_destroy(struct uverbs_file *file,
			    struct uverbs_object *object)
{
	struct uverbs_counter *counter = (struct uverbs_counter *)object;

	for (int i = 0; i < ABI_CNTR_ENTRIES; i++)
		nic_destroy_event_counter(file->nic, counter->numbers[i]);
}

const struct uverbs_type uverbs_counter_type = {
	.name = "completion counter",
	.id = ABI_OBJECT_COMP_CNTR,
	.size = sizeof(struct uverbs_counter),
	.destroy = counter_destroy,
};

static int query_caps(struct call *call)
{
	const struct nic_model *model = call->model;
	uint32_t counters = model->comp_cntr * model->max_comp_cntr;
	uint64_t value = model->comp_cntr * model->max_comp_cntr_value;
	uint32_t ops = model->comp_cntr * ALL_OPS;

	call_put(call, ABI_CNTR_CAPS_COUNTERS, counters);
	call_put(call, ABI_CNTR_CAPS_VALUE, value);
	call_put(call, ABI_CNTR_CAPS_OPS, ops);
	return 0;
}

static int get_cell(struct call *call, uint16_t id, struct uverbs_memory *cell)
{
	struct abi_buffer buffer;
	int err = call_fetch(call, id, &buffer, sizeof(buffer));

	if (err)
		return err;
	if (buffer.length < sizeof(uint64_t) || buffer.addr % sizeof(uint64_t))
		return refuse(call, EINVAL,
			      "a counter's memory must be 8 aligned bytes");
	return memory_get(call, &buffer, true, cell);
}

static int create_on_card(struct nic *nic, struct uverbs_counter *counter)
{
	const struct uverbs_memory *cells = counter->object.memory;
	uint16_t *numbers = counter->numbers;
	int err;

	err = nic_create_event_counter(nic, cells[0].addr, &numbers[0]);
	if (err)
		return err;
	err = nic_create_event_counter(nic, cells[1].addr, &numbers[1]);
	if (err)
		nic_destroy_event_counter(nic, numbers[0]);
	return err;
}

static int create_counter(struct call *call)
{
	struct uverbs_counter *counter;
	struct uverbs_memory *cells;
	int err;

	counter = call_new_object(call, &uverbs_counter_type);
	if (!counter)
		return ENOMEM;
	cells = counter->object.memory;

	err = get_cell(call, EFA_IB_ATTR_CREATE_COMP_CNTR_COMP_BUFFER,
		       &cells[ABI_CNTR_ENTRY_COMP]);
	if (!err)
		err = get_cell(call, EFA_IB_ATTR_CREATE_COMP_CNTR_ERR_BUFFER,
			       &cells[ABI_CNTR_ENTRY_ERR]);
	if (!err)
		err = create_on_card(call->file->nic, counter);
	return call_created(call, &counter->object, err);
}

static int modify_counter(struct call *call)
{
	struct uverbs_counter *counter = call_object(call, ABI_CNTR_HANDLE);
	/*
	 * The driver takes any other entry for successes, and any other op for
	 * an addition.
	 */
	bool errors = call_value(call, ABI_CNTR_ENTRY) == ABI_CNTR_ENTRY_ERR;
	bool add = call_value(call, ABI_CNTR_OP) != ABI_CNTR_OP_SET;
	uint64_t value = call_value(call, ABI_CNTR_VALUE);

	return nic_modify_event_counter(call->file->nic,
					counter->numbers[errors], add, &value);
}

static int read_counter(struct call *call)
{
	return refuse(call, EOPNOTSUPP, "read the counter's memory instead");
}

static int attach_counter(struct call *call)
{
	struct uverbs_counter *counter = call_object(call, ABI_ATTACH_CNTR);
	struct uverbs_qp *qp = call_object(call, ABI_ATTACH_QP);
	uint64_t ops = call_value(call, ABI_ATTACH_OPS);
	struct nic *nic = call->file->nic;
	int err;

	if (!ops || ops & ~(uint64_t)ALL_OPS)
		return refuse(call, EINVAL,
			      "op_mask is %#" PRIx64 ", and needs bits of %#x",
			      ops, ALL_OPS);
	if (ops & qp->counted_ops)
		return refuse(call, EBUSY,
			      "the QP has a counter for operations %#x already",
			      qp->counted_ops);
	if (qp->state > NIC_QPS_INIT)
		return refuse(call, EINVAL,
			      "attach a counter while the QP is in RESET or "
			      "INIT");

	err = nic_attach_event_counter(nic,
				       counter->numbers[ABI_CNTR_ENTRY_COMP],
				       qp->object.number, ops, false);
	if (!err && ops & ~REMOTE_OPS)
		err = nic_attach_event_counter(
			nic, counter->numbers[ABI_CNTR_ENTRY_ERR],
			qp->object.number, ops & ~REMOTE_OPS, true);
	if (err)
		return err;

	qp->counted_ops |= ops;
	object_use(&qp->object, &counter->object);
	return 0;
}

/* clang-format off */
const struct method counter_methods[] = {
	{ "ibv_query_comp_cntr_caps", query_caps, ABI_METHOD_QUERY_COMP_CNTR_CAPS,
	  .object = UVERBS_OBJECT_DEVICE, .attrs = ATTRS(
		OUT(ABI_CNTR_CAPS_COUNTERS, OPTIONAL, uint32_t),
		OUT(ABI_CNTR_CAPS_VALUE, OPTIONAL, uint64_t),
		OUT(ABI_CNTR_CAPS_OPS, OPTIONAL, uint32_t)) },
	{ "ibv_create_comp_cntr", create_counter, ABI_METHOD_COMP_CNTR_CREATE,
	  .admin = true, .object = ABI_OBJECT_COMP_CNTR, .attrs = ATTRS(
		NEW(ABI_CNTR_HANDLE),
		IN_BYTES(EFA_IB_ATTR_CREATE_COMP_CNTR_COMP_BUFFER, REQUIRED,
			 sizeof(struct abi_buffer)),
		IN_BYTES(EFA_IB_ATTR_CREATE_COMP_CNTR_ERR_BUFFER, REQUIRED,
			 sizeof(struct abi_buffer))) },
	{ "ibv_destroy_comp_cntr", destroy_method, ABI_METHOD_COMP_CNTR_DESTROY,
	  .admin = true, .object = ABI_OBJECT_COMP_CNTR, .attrs = ATTRS(
		HANDLE(ABI_CNTR_HANDLE, REQUIRED, ABI_OBJECT_COMP_CNTR)) },
	{ "ibv_set_comp_cntr", modify_counter, ABI_METHOD_COMP_CNTR_MODIFY,
	  .admin = true, .object = ABI_OBJECT_COMP_CNTR, .attrs = ATTRS(
		HANDLE(ABI_CNTR_HANDLE, REQUIRED, ABI_OBJECT_COMP_CNTR),
		IN(ABI_CNTR_ENTRY, REQUIRED, uint64_t),
		IN(ABI_CNTR_OP, REQUIRED, uint64_t),
		IN(ABI_CNTR_VALUE, REQUIRED, uint64_t)) },
	{ "ibv_read_comp_cntr", read_counter, ABI_METHOD_COMP_CNTR_READ,
	  .object = ABI_OBJECT_COMP_CNTR, .attrs = ATTRS(
		HANDLE(ABI_CNTR_HANDLE, REQUIRED, ABI_OBJECT_COMP_CNTR),
		IN(ABI_CNTR_ENTRY, REQUIRED, uint64_t),
		OUT(ABI_CNTR_READ_RESP, REQUIRED, uint64_t)) },
	{ "ibv_qp_attach_comp_cntr", attach_counter, ABI_METHOD_QP_ATTACH_COMP_CNTR,
	  .admin = true, .object = UVERBS_OBJECT_QP, .attrs = ATTRS(
		HANDLE(ABI_ATTACH_QP, REQUIRED, UVERBS_OBJECT_QP),
		HANDLE(ABI_ATTACH_CNTR, REQUIRED, ABI_OBJECT_COMP_CNTR),
		IN_FLAGS(ABI_ATTACH_OPS, REQUIRED)) },
	{},
};
/* clang-format on */
