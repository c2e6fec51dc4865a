/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A command on its way through the kernel.
 *
 * The decoder checks it whole against its method's description, and copies the
 * inputs in, before the handler runs. A handler returns 0 or an errno. The
 * object or channel that it made is taken back if it, or a reply, fails.
 */
#ifndef KERNEL_CALL_H
#define KERNEL_CALL_H

#include <errno.h>

#include "kernel/objects.h"

#define offsetofend(type, member) \
	(offsetof(type, member) + sizeof(((type *)0)->member))

enum attr_kind {
	ATTR_END,
	ATTR_VALUE, /* a number of 8 bytes at most */
	ATTR_BYTES, /* the handler fetches them */
	ATTR_OUT,
	ATTR_HANDLE,
	ATTR_CHANNEL,
	ATTR_RAW_FD,
	ATTR_NEW,
};

enum attr_need {
	OPTIONAL,
	REQUIRED
};

struct attr_spec {
	uint16_t id;
	enum attr_need need;
	enum attr_kind kind;
	uint16_t min_len, max_len;
	uint16_t type; /* UVERBS_OBJECT_* */
};

/* clang-format off */
#define IN(id, need, type) { id, need, ATTR_VALUE, sizeof(type), sizeof(type), 0 }
#define IN_FLAGS(id, need) { id, need, ATTR_VALUE, 4, 8, 0 }
#define IN_BYTES(id, need, least) { id, need, ATTR_BYTES, least, UINT16_MAX, 0 }
#define OUT(id, need, type) { id, need, ATTR_OUT, sizeof(type), sizeof(type), 0 }
#define OUT_BYTES(id, need, least) { id, need, ATTR_OUT, least, UINT16_MAX, 0 }
#define HANDLE(id, need, type) { id, need, ATTR_HANDLE, 0, 0, type }
#define CHANNEL(id, type) { id, OPTIONAL, ATTR_CHANNEL, 0, 0, type }
#define RAW_FD(id) { id, OPTIONAL, ATTR_RAW_FD, 0, 0, 0 }
#define NEW(id) { id, REQUIRED, ATTR_NEW, 0, 0, 0 }
#define DRIVER_TAILS IN_BYTES(UVERBS_ATTR_UHW_IN, OPTIONAL, 0), \
		     OUT_BYTES(UVERBS_ATTR_UHW_OUT, OPTIONAL, 0)
#define ATTRS(...) (const struct attr_spec[]){ __VA_ARGS__, {} }
/* clang-format on */

enum {
	CALL_MAX_ATTRS = 170
}; /* what fits in 4096 bytes */

struct call;

/* An ioctl method, or a command of write() that INVOKE_WRITE carries. */
struct method {
	const char *name; /* the verb that users know it by */
	int (*run)(struct call *call);
	uint32_t id;

	uint16_t object;
	const struct attr_spec *attrs; /* NULL for a write command */
	size_t request_size, response_size; /* least, of a write command */

	bool admin; /* the driver would ask the card */
	enum nic_counter errors; /* a device counter, or 0 */
	size_t needs; /* where in the model its switch is, or 0 */
};

#define EXTENDED(command) (IB_USER_VERBS_CMD_FLAG_EXTENDED | (command))
#define NEEDS(key) .needs = offsetof(struct nic_model, key)

/* Each ends with an empty entry. */
extern const struct method device_methods[], event_methods[], pd_methods[],
	mr_methods[], ah_methods[], cq_methods[], qp_methods[],
	qp_state_methods[], counter_methods[];

struct call {
	struct uverbs_file *file;
	const struct nic_model *model;
	const struct method *method;
	const struct attr_spec *specs;
	struct ib_uverbs_attr *attrs; /* our copy, which goes back at the end */
	unsigned int num_attrs;

	bool is_probe; /* the caller wants a refusal, and no explanation */
	int reply_error;
	struct uverbs_object *new_object;
	struct uverbs_channel *new_channel;
};

/* Explains why the command fails. */
__attribute__((format(printf, 3, 4))) void call_explain(struct call *call,
							int err,
							const char *format,
							...);
#define refuse(call, err, ...) (call_explain(call, err, __VA_ARGS__), (err))

/* NULL if it is absent. */
struct ib_uverbs_attr *call_attr(struct call *call, uint16_t id);
/* A number, a handle or a descriptor; 0 if it is absent. */
uint64_t call_value(struct call *call, uint16_t id);
/* These two give NULL for one that is absent. */
void *call_object(struct call *call, uint16_t id);
struct uverbs_channel *call_channel(struct call *call, uint16_t id);
/* ENOENT if the handle names nothing, and EINVAL if another kind of object. */
int call_lookup(struct call *call, uint16_t type, uint64_t handle,
		struct uverbs_object **object);

/* What was not sent reads as zero, and what we do not know must be zero. */
int call_fetch(struct call *call, uint16_t id, void *to, size_t size);
#define call_request(call, request) \
	call_fetch(call, UVERBS_ATTR_CORE_IN, request, sizeof(*(request)))
/* A driver tail starts with a comp_mask, of which no bit is defined. */
int call_tail(struct call *call, void *tail, size_t size, size_t least);
int call_no_tail(struct call *call);
bool is_zero(const void *bytes, size_t size);

/* Cuts the reply short or pads it with zeros, to fit the caller's buffer. */
void call_reply(struct call *call, uint16_t id, const void *from, size_t size);
#define call_put(call, id, value) call_reply(call, id, &(value), sizeof(value))
#define call_respond(call, value) call_put(call, UVERBS_ATTR_CORE_OUT, value)
/* @first_size is what the driver's first release knew of the tail. */
void call_reply_tail(struct call *call, const void *tail, size_t size,
		     size_t first_size);
uint32_t call_response_length(struct call *call, size_t size);

/* Explains a failure, whose errno is ENOMEM. */
void *call_new_object(struct call *call, const struct uverbs_type *type);
/* Keeps the new object if @err is 0, which says that the card has it too. */
int call_created(struct call *call, struct uverbs_object *object, int err);
/* EBUSY while another object uses it. */
int call_destroy(struct call *call, struct uverbs_object *object);
/* Handlers for a method, and a command, that carry nothing but the handle. */
int destroy_method(struct call *call);
int destroy_command(struct call *call, uint16_t type);

int check_port(struct call *call, uint64_t port);

/* memory.c: pins the program's memory, or maps its dma-buf. */
int memory_get(struct call *call, const struct abi_buffer *buffer,
	       bool writable, struct uverbs_memory *memory);
int call_alloc_ring(struct call *call, uint64_t size,
		    struct uverbs_memory *memory);
/* Turns an offset in the doorbell region into a key and one in that page. */
void doorbell_key(struct uverbs_file *file, uint32_t offset, __u64 *key,
		  __u32 *page_offset);

/* event.c */
int call_new_channel(struct call *call, bool async);

#endif
