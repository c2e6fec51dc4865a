// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fuzzes the simulated kernel with series of commands: correct ones that are
 * then damaged, and ones made up from each method's description.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/sim.h"
#include "kernel/call.h"

enum {
	BUFFER_SIZE = 512,
	MAX_ATTRS = 32,
	/* A buffer for each attribute, spare memory, and then a hole. */
	ARENA_SIZE = 65536,
	HOLE_SIZE = 2 * 65536,
	MAX_COMMANDS = 64,
	CORRECT = 10, /* commands that send_correct() knows */
};

enum {
	PD_HANDLE,
	CQ_HANDLE,
	QP_HANDLE
};

static const struct method *methods[256];
static size_t num_methods;
static uint8_t *arena;
static int fd, dmabuf;
static struct ib_uverbs_ioctl_hdr *command;

/* The kernel rightly writes wherever it is told, so keep that in the arena. */
static uint64_t confine(uint64_t value)
{
	uint64_t offset = value - (uintptr_t)arena;

	if (value < 1U << 30 || value >> 56 || offset <= ARENA_SIZE)
		return value;
	return (uintptr_t)arena + value % (ARENA_SIZE + 1);
}

static uint64_t choose_value(void)
{
	uint64_t choice = take(1);

	switch (choice >> 5) {
	case 0 ... 2:
		return choice % 32;
	case 3:
		return 1ULL << choice % 32;
	case 4:
		return (uintptr_t)arena + ARENA_SIZE - choice % 32 * 512;
	case 5:
		return dmabuf + choice % 32;
	case 6:
		return -(choice % 32);
	default:
		return take(choice % 9);
	}
}

static void begin(uint16_t object, uint16_t method)
{
	*command = (struct ib_uverbs_ioctl_hdr){
		.object_id = object,
		.method_id = method,
		.driver_id = RDMA_DRIVER_EFA,
	};
}

static void add_value(uint16_t id, size_t length, uint64_t value)
{
	command->attrs[command->num_attrs++] = (struct ib_uverbs_attr){
		.attr_id = id, .len = length, .data = value
	};
}

static uint8_t *next_buffer(void)
{
	return arena + command->num_attrs * BUFFER_SIZE;
}

static void add_output(uint16_t id, size_t length)
{
	add_value(id, length, (uintptr_t)next_buffer());
}

static void add_input(uint16_t id, const void *bytes, size_t length)
{
	uint8_t *buffer = memcpy(next_buffer(), bytes, length);
	struct abi_buffer *named = (void *)buffer;
	uint64_t value = 0;

	mutate(buffer, length);
	if (command->object_id != UVERBS_OBJECT_DEVICE)
		named->addr = confine(named->addr);
	memcpy(&value, buffer, length < 8 ? length : 8);
	add_value(id, length, length <= 8 ? value : (uintptr_t)buffer);
}

static size_t choose_length(size_t least)
{
	return least + take(1) % 128;
}

static void add_any_input(uint16_t id, size_t least)
{
	uint8_t bytes[BUFFER_SIZE] = {};
	size_t length = choose_length(least);

	for (uint64_t n = take(1) % 16; n; n--) {
		size_t at = take(1) * 4 % (length + 1) / 4 * 4;
		uint64_t value = choose_value();

		memcpy(bytes + at, &value, value >> 32 ? 8 : 4);
	}
	add_input(id, bytes, length);
}

static void begin_write(uint32_t id)
{
	begin(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE);
	add_value(UVERBS_ATTR_WRITE_CMD, 8, id);
}

static int submit(void)
{
	size_t count = command->num_attrs;
	int err;

	command->length = sizeof(*command) + count * sizeof(*command->attrs);
	mutate(command, command->length);
	for (struct ib_uverbs_attr *attr = command->attrs;
	     attr < command->attrs + MAX_ATTRS; attr++)
		if (command->object_id != UVERBS_OBJECT_DEVICE ||
		    command->method_id != UVERBS_METHOD_INVOKE_WRITE ||
		    attr->attr_id != UVERBS_ATTR_WRITE_CMD)
			attr->data = confine(attr->data);
	err = uverbs_ioctl(fd, command);
	MUST(err >= 0 && err != ENOTTY);
	return err;
}

static void add_described(const struct attr_spec *spec)
{
	if (spec->need == OPTIONAL && !(take(1) & 1))
		return;
	if (spec->kind == ATTR_BYTES)
		add_any_input(spec->id, spec->min_len);
	else if (spec->kind == ATTR_OUT && spec->min_len != spec->max_len)
		add_output(spec->id, choose_length(spec->min_len));
	else if (spec->kind == ATTR_OUT)
		add_output(spec->id, spec->min_len);
	else if (spec->kind == ATTR_HANDLE)
		add_value(spec->id, 0, take(1) % 8);
	else if (spec->kind == ATTR_CHANNEL)
		add_value(spec->id, 0, fd + take(1) % 4);
	else
		add_value(spec->id, spec->max_len, choose_value());
}

static void make_up(const struct method *method)
{
	if (method->attrs) {
		begin(method->object, method->id);
		for (const struct attr_spec *s = method->attrs; s->kind; s++)
			add_described(s);
	} else {
		begin_write(method->id);
		add_any_input(UVERBS_ATTR_CORE_IN, method->request_size);
		add_output(UVERBS_ATTR_CORE_OUT,
			   choose_length(method->response_size));
		add_any_input(UVERBS_ATTR_UHW_IN, 0);
		add_output(UVERBS_ATTR_UHW_OUT, choose_length(0));
	}
	submit();
}

static int create_cq(void)
{
	struct efa_ibv_create_cq tail = { .cq_entry_size = 32,
					  .num_sub_cqs = 1 };

	begin(UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE);
	add_value(UVERBS_ATTR_CREATE_CQ_HANDLE, 0, 0);
	add_value(UVERBS_ATTR_CREATE_CQ_CQE, 4, 64);
	add_value(UVERBS_ATTR_CREATE_CQ_USER_HANDLE, 8, 0);
	add_value(UVERBS_ATTR_CREATE_CQ_COMP_VECTOR, 4, 0);
	add_output(UVERBS_ATTR_CREATE_CQ_RESP_CQE, 4);
	add_input(UVERBS_ATTR_UHW_IN, &tail, sizeof(tail));
	add_output(UVERBS_ATTR_UHW_OUT, 64);
	for (const struct attr_spec *s = cq_methods->attrs; s->kind; s++)
		if (s->need == OPTIONAL)
			add_described(s);
	return submit();
}

static int create_counter(void)
{
	struct abi_buffer cell = { .type = ABI_BUFFER_VA,
				   .addr = (uintptr_t)arena + ARENA_SIZE - 8,
				   .length = 8 };

	begin(ABI_OBJECT_COMP_CNTR, ABI_METHOD_COMP_CNTR_CREATE);
	add_value(ABI_CNTR_HANDLE, 0, 0);
	add_input(EFA_IB_ATTR_CREATE_COMP_CNTR_COMP_BUFFER, &cell,
		  sizeof(cell));
	add_input(EFA_IB_ATTR_CREATE_COMP_CNTR_ERR_BUFFER, &cell, sizeof(cell));
	return submit();
}

static int send_write(uint32_t id, const void *core, size_t core_size,
		      const void *tail, size_t tail_size)
{
	begin_write(id);
	add_input(UVERBS_ATTR_CORE_IN, core, core_size);
	add_output(UVERBS_ATTR_CORE_OUT, 64);
	add_input(UVERBS_ATTR_UHW_IN, tail, tail_size);
	add_output(UVERBS_ATTR_UHW_OUT, 64);
	return submit();
}

#define WRITE(name, ...) send_write(IB_USER_VERBS_CMD_##name, __VA_ARGS__)
#define PART(type, ...) &(struct type){ __VA_ARGS__ }, sizeof(struct type)
#define NO_TAIL "", 0

static int create_ah(void)
{
	struct ib_uverbs_create_ah ah = { .attr.is_global = 1,
					  .attr.port_num = 1 };

	nic_host_gid(sim_host(), 0, ah.attr.grh.dgid);
	return WRITE(CREATE_AH, &ah, sizeof(ah), NO_TAIL);
}

static int modify_qp(enum ibv_qp_state state, uint32_t mask)
{
	return WRITE(MODIFY_QP,
		     PART(ib_uverbs_modify_qp, .qp_handle = QP_HANDLE,
			  .qp_state = state, .port_num = 1,
			  .attr_mask = IBV_QP_STATE | mask),
		     NO_TAIL);
}

/* In this order they all succeed, and each object gets the next handle. */
static int send_correct(unsigned int which)
{
	switch (which) {
	case 0:
		return WRITE(
			GET_CONTEXT, PART(ib_uverbs_get_context),
			PART(efa_ibv_alloc_ucontext_cmd, .supported_caps = 3));
	case 1:
		return WRITE(ALLOC_PD, PART(ib_uverbs_alloc_pd), NO_TAIL);
	case 2:
		return WRITE(CREATE_COMP_CHANNEL,
			     PART(ib_uverbs_create_comp_channel), NO_TAIL);
	case 3:
		return create_cq();
	case 4:
		return WRITE(CREATE_QP,
			     PART(ib_uverbs_create_qp, .pd_handle = PD_HANDLE,
				  .send_cq_handle = CQ_HANDLE,
				  .recv_cq_handle = CQ_HANDLE,
				  .max_send_wr = 32, .qp_type = IBV_QPT_DRIVER),
			     PART(efa_ibv_create_qp, .sq_ring_size = 2048,
				  .rq_ring_size = 512));
	case 5:
		return create_counter();
	case 6:
		return WRITE(REG_MR,
			     PART(ib_uverbs_reg_mr, .start = (uintptr_t)arena,
				  .hca_va = (uintptr_t)arena,
				  .length = ARENA_SIZE),
			     NO_TAIL);
	case 7:
		return create_ah();
	case 8:
		return modify_qp(IBV_QPS_INIT,
				 IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	default:
		return modify_qp(IBV_QPS_RTR, 0);
	}
}

static int keeper;

static void release_keeper(void)
{
	uverbs_release(keeper);
}

static void set_up(void)
{
	static const struct method *const tables[] = {
		device_methods, event_methods,	  pd_methods,
		mr_methods,	ah_methods,	  cq_methods,
		qp_methods,	qp_state_methods, counter_methods,
	};

	for (size_t i = 0; i < sizeof(tables) / sizeof(*tables); i++)
		for (const struct method *m = tables[i]; m->run; m++)
			methods[num_methods++] = m;
	arena = mmap(NULL, ARENA_SIZE + HOLE_SIZE, PROT_NONE,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	MUST(!mprotect(arena, ARENA_SIZE, PROT_READ | PROT_WRITE));
	MUST(command = calloc(1, sizeof(*command) +
					 MAX_ATTRS * sizeof(*command->attrs)));
	uverbs_init(sim_host(), NULL);
	/* It keeps the card open, so that what one input leaks adds up. */
	MUST((keeper = uverbs_open(0, true)) >= 0);
	atexit(release_keeper);
	MUST((dmabuf = memfd_create("dmabuf", 0)) >= 0);
	MUST(!ftruncate(dmabuf, ARENA_SIZE));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!arena)
		set_up();
	MUST((fd = uverbs_open(0, true)) >= 0);
	input_begin(data, 0);
	for (unsigned int i = 0; size && i < CORRECT - *data % (CORRECT + 1);
	     i++)
		MUST(!send_correct(i));

	input_begin(data, size);
	take(1);
	for (int i = 0; i < MAX_COMMANDS && input_left(); i++) {
		size_t choice = take(1) % (num_methods + CORRECT);

		if (choice < CORRECT)
			send_correct(choice);
		else
			make_up(methods[choice - CORRECT]);
	}
	uverbs_release(fd);
	/* The card's descriptor, and any channels. */
	close_range(fd, fd + MAX_COMMANDS + CORRECT, 0);
	return 0;
}
