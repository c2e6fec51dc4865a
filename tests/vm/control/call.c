// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Encodes a command as an ioctl, and prints what came of it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rdma/rdma_user_ioctl_cmds.h>

#include "control.h"

/* What a reply holds where the kernel has not written. */
enum {
	UNTOUCHED = 0xa5
};

struct call c;

void begin(uint16_t object, uint16_t method)
{
	c = (struct call){
		.fd = f.fd,
		.object = object,
		.method = method,
		.driver = RDMA_DRIVER_EFA,
	};
	memset(&c.out, UNTOUCHED, sizeof(c.out));
	memset(&c.tail_out, UNTOUCHED, sizeof(c.tail_out));
}

struct arg value(uint64_t number, uint16_t len)
{
	return (struct arg){ .kind = VALUE,
			     .len = len,
			     .flags = UVERBS_ATTR_F_MANDATORY,
			     .value = number };
}

struct arg input(void *ptr, uint16_t len)
{
	struct arg arg = value(0, len);

	arg.kind = INPUT;
	arg.ptr = ptr;
	return arg;
}

struct arg output(void *ptr, uint16_t len)
{
	struct arg arg = input(ptr, len);

	arg.kind = OUTPUT;
	return arg;
}

static struct ib_uverbs_attr encode(unsigned int index)
{
	const struct arg *arg = &c.arg[index];
	struct ib_uverbs_attr attr = {
		.attr_id = index < TAIL ? index :
					  UVERBS_ATTR_UHW_IN + index - TAIL,
		.len = arg->len,
		.flags = arg->flags,
		.attr_data.reserved = arg->reserved,
		.data = arg->kind == VALUE ? arg->value : (uintptr_t)arg->ptr,
	};

	/* An input that fits travels in the attribute itself. */
	if (arg->kind == INPUT && arg->len <= sizeof(attr.data)) {
		attr.data = 0;
		memcpy(&attr.data, arg->ptr, arg->len);
	}
	return attr;
}

int submit(void)
{
	union {
		struct ib_uverbs_ioctl_hdr hdr;
		uint8_t room[sizeof(struct ib_uverbs_ioctl_hdr) +
			     NUM_ARGS * sizeof(struct ib_uverbs_attr)];
	} buffer = { 0 };
	struct ib_uverbs_ioctl_hdr *hdr = &buffer.hdr;

	for (unsigned int i = 0; i < NUM_ARGS; i++)
		if (c.arg[i].kind != ABSENT)
			hdr->attrs[hdr->num_attrs++] = encode(i);
	hdr->length = sizeof(*hdr) + hdr->num_attrs * sizeof(hdr->attrs[0]) +
		      c.extra_length;
	hdr->object_id = c.object;
	hdr->method_id = c.method;
	hdr->driver_id = c.driver;
	hdr->reserved2 = c.reserved;

	if (ioctl(c.fd, RDMA_VERBS_IOCTL, hdr))
		return errno;
	if (c.arg[HANDLE].kind == VALUE)
		c.arg[HANDLE].value = hdr->attrs[0].data;
	return 0;
}

/* A command of the older interface answers with its handle first. */
uint32_t new_handle(void)
{
	return c.arg[HANDLE].kind == VALUE ? c.arg[HANDLE].value :
					     c.out.words[0];
}

uint32_t must(void)
{
	int error = submit();

	if (error) {
		printf("method %u of object %u must work, but gave %s\n",
		       c.method, c.object, strerrorname_np(error));
		exit(1);
	}
	return new_handle();
}

int destroy(uint16_t object, uint32_t handle)
{
	static const uint16_t methods[] = {
		[UVERBS_OBJECT_PD] = UVERBS_METHOD_PD_DESTROY,
		[UVERBS_OBJECT_CQ] = UVERBS_METHOD_CQ_DESTROY,
		[UVERBS_OBJECT_QP] = UVERBS_METHOD_QP_DESTROY,
		[UVERBS_OBJECT_AH] = UVERBS_METHOD_AH_DESTROY,
		[UVERBS_OBJECT_MR] = UVERBS_METHOD_MR_DESTROY,
		[OBJECT_COUNTER] = COUNTER_DESTROY,
	};

	begin(object, methods[object]);
	c.arg[HANDLE] = value(handle, 0);
	if (object == UVERBS_OBJECT_CQ)
		c.arg[1] = output(&c.out,
				  sizeof(struct ib_uverbs_destroy_cq_resp));
	if (object == UVERBS_OBJECT_QP)
		c.arg[1] = output(&c.out,
				  sizeof(struct ib_uverbs_destroy_qp_resp));
	return submit();
}

void report(const char *what, int error)
{
	printf("%s: %s\n", what, error ? strerrorname_np(error) : "ok");
}

/* In whole words, so that a number whose top byte varies does not show. */
static size_t written(const uint32_t *words, size_t size)
{
	size_t count = size / sizeof(*words);

	while (count && words[count - 1] == UNTOUCHED * 0x01010101U)
		count--;
	return count * sizeof(*words);
}

static void show_words(const char *name, const uint32_t *words, size_t size)
{
	for (size_t i = 0; i < size / sizeof(*words); i++)
		if (words[i])
			printf("\t%s at %zu: %#x\n", name, i * sizeof(*words),
			       words[i]);
}

void try_call(const char *what, bool show)
{
	int error = submit();
	size_t size = written(c.out.words, sizeof(c.out));
	size_t tail_size = written(c.tail_out.words, sizeof(c.tail_out));
	uint32_t handle = new_handle();

	if (error)
		report(what, error);
	else
		printf("%s: ok, wrote %zu+%zu\n", what, size, tail_size);
	if (!error && show) {
		if (c.scrub)
			c.scrub();
		show_words("reply", c.out.words, size);
		show_words("tail", c.tail_out.words, tail_size);
	}

	if (c.owns_fd)
		close(c.fd);
	if (!error && c.creates) {
		error = destroy(c.creates, handle);
		if (error)
			report("\tdestroying it", error);
	}
}
