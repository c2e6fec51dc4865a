// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Commands that libibverbs would never send, straight into the decoder. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernel/abi.h"
#include "kernel/uverbs.h"

#include <cmocka.h>

#define ATTR(id, length, value)                      \
	{                                            \
		id, length, UVERBS_ATTR_F_MANDATORY, \
			.data = (uintptr_t)(value)   \
	}
#define POINTER(id, object) ATTR(id, sizeof(object), &(object))
#define LIST(...)                                                  \
	(struct ib_uverbs_attr[]){ __VA_ARGS__ },                  \
		sizeof((struct ib_uverbs_attr[]){ __VA_ARGS__ }) / \
			sizeof(struct ib_uverbs_attr)
#define WRITE(name, ...)                                                       \
	command(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE,              \
		LIST(ATTR(UVERBS_ATTR_WRITE_CMD, 8, IB_USER_VERBS_CMD_##name), \
		     __VA_ARGS__))

static struct nic_host *host;
static int fd;
static struct ib_uverbs_ioctl_hdr *header; /* on a page of its own */
static char *forbidden; /* the page after it */

static void compose(uint16_t object, uint16_t method,
		    const struct ib_uverbs_attr *attrs, size_t count)
{
	*header = (struct ib_uverbs_ioctl_hdr){
		.length = sizeof(*header) + count * sizeof(*attrs),
		.object_id = object,
		.method_id = method,
		.num_attrs = count,
		.driver_id = RDMA_DRIVER_EFA,
	};
	memcpy(header->attrs, attrs, count * sizeof(*attrs));
}

static int command(uint16_t object, uint16_t method,
		   const struct ib_uverbs_attr *attrs, size_t count)
{
	compose(object, method, attrs, count);
	return uverbs_ioctl(fd, header);
}

static int get_context(uint64_t caps, void *response)
{
	return command(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT,
		       LIST(ATTR(UVERBS_ATTR_UHW_IN, 8, caps),
			    ATTR(UVERBS_ATTR_UHW_OUT, 24, response)));
}

static int alloc_pd(void *handle)
{
	return WRITE(ALLOC_PD, ATTR(UVERBS_ATTR_CORE_IN, 8, 0),
		     ATTR(UVERBS_ATTR_CORE_OUT, 4, handle));
}

static int destroy(uint16_t object, uint64_t handle)
{
	return command(object, 0, LIST(ATTR(0, 0, handle)));
}

static int open_card(void **state)
{
	fd = uverbs_open(0, true);
	return fd < 0;
}

static int open_context(void **state)
{
	char response[24];

	return open_card(state) || get_context(3, response);
}

static int close_card(void **state)
{
	uverbs_release(fd);
	return close(fd);
}

static void needs_one_context_and_the_handshake(void **state)
{
	char response[24];
	uint32_t pd = 0;

	assert_int_equal(alloc_pd(&pd), EINVAL);
	assert_int_equal(get_context(1, response), EOPNOTSUPP);
	assert_int_equal(get_context(2, response), EOPNOTSUPP);
	assert_int_equal(get_context(3, forbidden), EFAULT);
	assert_int_equal(get_context(3, response), 0);
	assert_int_equal(get_context(3, response), EINVAL);
	assert_int_equal(uverbs_ioctl(STDERR_FILENO, header), ENOTTY);
}

static void bad_pointers_are_efault(void **state)
{
	struct ib_uverbs_reg_mr_resp resp;
	char *edge = forbidden - sizeof(*header);

	assert_int_equal(uverbs_ioctl(fd, NULL), EFAULT);
	assert_int_equal(uverbs_ioctl(fd, forbidden - 1), EFAULT);
	compose(UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY,
		LIST(ATTR(0, 0, 0)));
	assert_int_equal(
		uverbs_ioctl(fd, memcpy(edge, header, sizeof(*header))),
		EFAULT);
	assert_int_equal(WRITE(REG_MR,
			       ATTR(UVERBS_ATTR_CORE_IN, 40, forbidden - 39),
			       POINTER(UVERBS_ATTR_CORE_OUT, resp)),
			 EFAULT);
}

/* The card has a single PD, so a leak would show. */
static void a_failed_reply_creates_nothing(void **state)
{
	int next_fd = dup(fd);
	uint32_t pd = 0;

	close(next_fd);
	assert_int_equal(alloc_pd(forbidden), EFAULT);
	assert_int_equal(alloc_pd((void *)"read-only"), EFAULT);
	assert_int_equal(alloc_pd(&pd), 0);
	assert_int_equal(alloc_pd(&pd), ENOMEM);

	assert_int_equal(WRITE(CREATE_COMP_CHANNEL,
			       ATTR(UVERBS_ATTR_CORE_IN, 8, 0),
			       ATTR(UVERBS_ATTR_CORE_OUT, 4, forbidden)),
			 EFAULT);
	assert_int_equal(close(next_fd), -1);
}

static void checks_the_header(void **state)
{
	compose(UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY,
		LIST(ATTR(0, 0, 0)));
	header->reserved2 = 1;
	assert_int_equal(uverbs_ioctl(fd, header), EPROTONOSUPPORT);
	header->length++;
	assert_int_equal(uverbs_ioctl(fd, header), EINVAL);
	header->num_attrs = 1000;
	header->length = sizeof(*header) + 1000 * sizeof(header->attrs[0]);
	assert_int_equal(uverbs_ioctl(fd, header), EINVAL);

	assert_int_equal(destroy(UVERBS_OBJECT_MW, 0), EPROTONOSUPPORT);
	assert_int_equal(WRITE(CREATE_SRQ, ATTR(UVERBS_ATTR_CORE_IN, 8, 0)),
			 EOPNOTSUPP);
	assert_int_equal(WRITE(QUERY_DEVICE, ATTR(UVERBS_ATTR_CORE_IN, 8, 0)),
			 ENOSPC);
}

static void checks_attributes_and_handles(void **state)
{
	const uint16_t object = UVERBS_OBJECT_PD;
	uint32_t pd = 0;

	assert_int_equal(alloc_pd(&pd), 0);
	assert_int_equal(destroy(UVERBS_OBJECT_AH, pd), EINVAL);
	assert_int_equal(destroy(object, pd + (1ULL << 32)), ENOENT);
	assert_int_equal(command(object, 0, LIST(ATTR(0, 4, pd))), EINVAL);
	assert_int_equal(command(object, 0, LIST({ .attr_id = 9 })), EINVAL);
	assert_int_equal(
		command(object, 0, LIST(ATTR(0, 0, pd), ATTR(0, 0, pd))),
		EINVAL);
	assert_int_equal(
		command(object, 0, LIST(ATTR(0, 0, pd), ATTR(9, 0, 0))),
		EPROTONOSUPPORT);
	assert_int_equal(
		command(object, 0, LIST(ATTR(0, 0, pd), { .attr_id = 9 })), 0);
	assert_int_equal(destroy(object, pd), ENOENT);
}

static int alloc_pd_with_tails(void *in, void *out, uint16_t size)
{
	uint32_t pd = 0;

	return WRITE(ALLOC_PD, ATTR(UVERBS_ATTR_CORE_IN, 8, 0),
		     POINTER(UVERBS_ATTR_CORE_OUT, pd),
		     ATTR(UVERBS_ATTR_UHW_IN, size, in),
		     ATTR(UVERBS_ATTR_UHW_OUT, size, out));
}

static void a_newer_provider_may_send_zeros_and_gets_them(void **state)
{
	static char in[1000], out[sizeof(in) + 1];

	memset(out, 1, sizeof(out));
	in[sizeof(in) - 1] = 1;
	assert_int_equal(alloc_pd_with_tails(in, out, sizeof(in)), EOPNOTSUPP);
	in[sizeof(in) - 1] = 0;
	assert_int_equal(alloc_pd_with_tails(in, out, sizeof(in)), 0);
	assert_memory_equal(out + 8, in, sizeof(in) - 8);
	assert_int_equal(out[sizeof(in)], 1);
}

static int start_host(void **state)
{
	size_t page = getpagesize();
	struct nic_config config;
	struct nic_error err;

	header = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	forbidden = (char *)header + page;
	mprotect(forbidden, page, PROT_NONE);

	nic_config_init(&config);
	config.model.max_pd = 1;
	snprintf(config.fabric, sizeof(config.fabric), "commands-%d", getpid());
	host = nic_host_start(&config, &err);
	if (host)
		uverbs_init(host, NULL);
	return !host;
}

static int stop_host(void **state)
{
	nic_host_close(host);
	return 0;
}

#define CONTEXT_TEST(test) \
	cmocka_unit_test_setup_teardown(test, open_context, close_card)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			needs_one_context_and_the_handshake, open_card,
			close_card),
		CONTEXT_TEST(bad_pointers_are_efault),
		CONTEXT_TEST(a_failed_reply_creates_nothing),
		CONTEXT_TEST(checks_the_header),
		CONTEXT_TEST(checks_attributes_and_handles),
		CONTEXT_TEST(a_newer_provider_may_send_zeros_and_gets_them),
	};

	return cmocka_run_group_tests(tests, start_host, stop_host);
}
