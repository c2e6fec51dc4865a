// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The part of RDMA netlink that finds devices, their ports and their nodes in
 * /dev, and that says whether fork() is safe.
 */
#include <endian.h>
#include <errno.h>
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "kernel/abi.h"
#include "kernel/identity.h"
#include "kernel/uverbs.h"

struct exchange {
	const struct nic_host *host;
	uint32_t port;
	struct nlmsghdr request;
	const char *attrs;
	size_t attrs_length;

	char *reply; /* zeroed, so padding needs no work */
	size_t length;
	struct nlmsghdr *message; /* the one being written */
};

static void append(struct exchange *x, const void *bytes, size_t size)
{
	memcpy(x->reply + x->length, bytes, size);
	x->length += NLMSG_ALIGN(size);
	x->message->nlmsg_len = x->reply + x->length - (char *)x->message;
}

static bool is_dump(const struct exchange *x)
{
	return (x->request.nlmsg_flags & NLM_F_DUMP) == NLM_F_DUMP;
}

static void begin(struct exchange *x, uint16_t type, uint16_t flags)
{
	const struct nlmsghdr header = {
		.nlmsg_type = type,
		.nlmsg_flags = flags,
		.nlmsg_seq = x->request.nlmsg_seq,
		.nlmsg_pid = x->port,
	};

	x->message = (struct nlmsghdr *)(x->reply + x->length);
	append(x, &header, sizeof(header));
}

static void put(struct exchange *x, uint16_t type, const void *value,
		size_t size)
{
	const struct nlattr attr = { NLA_HDRLEN + size, type };

	append(x, &attr, sizeof(attr));
	append(x, value, size);
}

#define put_number(x, name, type, value) \
	put(x, RDMA_NLDEV_##name, &(type){ value }, sizeof(type))

static void put_text(struct exchange *x, uint16_t type, const char *text)
{
	put(x, type, text, strlen(text) + 1);
}

/* Copies up to @size bytes of an attribute. Returns whether it was there. */
static bool get(const struct exchange *x, uint16_t type, void *to, size_t size)
{
	struct nlattr attr;

	for (size_t at = 0; at + NLA_HDRLEN <= x->attrs_length;
	     at += NLA_ALIGN(attr.nla_len)) {
		memcpy(&attr, x->attrs + at, sizeof(attr));
		if (attr.nla_len < NLA_HDRLEN ||
		    attr.nla_len > x->attrs_length - at)
			return false;
		if (attr.nla_type == type) {
			memcpy(to, x->attrs + at + NLA_HDRLEN,
			       MIN(size, attr.nla_len - NLA_HDRLEN));
			return true;
		}
	}
	return false;
}

static int get_device(const struct exchange *x, uint32_t *device)
{
	*device = 0;
	if (!get(x, RDMA_NLDEV_ATTR_DEV_INDEX, device, sizeof(*device)) ||
	    *device >= nic_host_config(x->host)->devices)
		return EINVAL;
	return 0;
}

static void begin_device(struct exchange *x, uint32_t device)
{
	char name[UVERBS_NAME_SIZE];

	uverbs_name(nic_host_config(x->host), device, name);
	begin(x, x->request.nlmsg_type, is_dump(x) ? NLM_F_MULTI : 0);
	put_number(x, ATTR_DEV_INDEX, uint32_t, device);
	put_text(x, RDMA_NLDEV_ATTR_DEV_NAME, name);
	/* A device gives its last port here, and a port its own number. */
	put_number(x, ATTR_PORT_INDEX, uint32_t, 1);
}

static void put_device(struct exchange *x, uint32_t device)
{
	begin_device(x, device);
	put_number(x, ATTR_CAP_FLAGS, uint64_t, 0);
	put_number(x, ATTR_NODE_GUID, uint64_t,
		   be64toh(uverbs_node_guid(x->host, device)));
	put_number(x, ATTR_SYS_IMAGE_GUID, uint64_t, 0);
	put_number(x, ATTR_DEV_NODE_TYPE, uint8_t, UVERBS_NODE_TYPE);
}

static int answer_devices(struct exchange *x)
{
	uint32_t device;

	if (!is_dump(x)) {
		if (get_device(x, &device))
			return EINVAL;
		put_device(x, device);
		return 0;
	}
	for (device = 0; device < nic_host_config(x->host)->devices; device++)
		put_device(x, device);
	return 0;
}

static int answer_port(struct exchange *x)
{
	uint32_t device, port = 1;

	get(x, RDMA_NLDEV_ATTR_PORT_INDEX, &port, sizeof(port));
	if (get_device(x, &device) || port != 1)
		return EINVAL;
	begin_device(x, device);
	put_number(x, ATTR_PORT_STATE, uint8_t, IBV_PORT_ACTIVE);
	put_number(x, ATTR_PORT_PHYS_STATE, uint8_t, UVERBS_PHYS_LINK_UP);
	return 0;
}

static int answer_chardev(struct exchange *x)
{
	char text[24] = "";
	uint32_t device;

	get(x, RDMA_NLDEV_ATTR_CHARDEV_TYPE, text, sizeof(text) - 1);
	if (strcmp(text, "uverbs") != 0)
		return ENOENT;
	if (get_device(x, &device))
		return EINVAL;

	snprintf(text, sizeof(text), "uverbs%u", device);
	begin(x, x->request.nlmsg_type, 0);
	put_number(x, ATTR_UVERBS_DRIVER_ID, uint32_t, RDMA_DRIVER_EFA);
	put_number(x, ATTR_CHARDEV, uint64_t,
		   UVERBS_MAJOR << 8 | (UVERBS_FIRST_MINOR + device));
	put_number(x, ATTR_CHARDEV_ABI, uint64_t, EFA_UVERBS_ABI_VERSION);
	put_text(x, RDMA_NLDEV_ATTR_CHARDEV_NAME, text);
	return 0;
}

static int answer_system(struct exchange *x)
{
	begin(x, x->request.nlmsg_type, 0);
	put_number(x, SYS_ATTR_NETNS_MODE, uint8_t, 1);
	put_number(x, SYS_ATTR_COPY_ON_FORK, uint8_t,
		   nic_host_config(x->host)->model.copy_on_fork);
	return 0;
}

static int answer(struct exchange *x)
{
	switch (RDMA_NL_GET_OP(x->request.nlmsg_type)) {
	case RDMA_NLDEV_CMD_GET:
		return answer_devices(x);
	case RDMA_NLDEV_CMD_PORT_GET:
		return answer_port(x);
	case RDMA_NLDEV_CMD_GET_CHARDEV:
		return answer_chardev(x);
	case RDMA_NLDEV_CMD_SYS_GET:
		return answer_system(x);
	default:
		return EOPNOTSUPP;
	}
}

size_t uverbs_netlink(const struct nic_host *host, uint32_t port,
		      const void *request, size_t length, void *reply)
{
	struct exchange x = { .host = host, .port = port, .reply = reply };
	struct nlmsgerr result;

	if (length < NLMSG_HDRLEN)
		return 0;
	memcpy(&x.request, request, sizeof(x.request));
	if (x.request.nlmsg_len < NLMSG_HDRLEN ||
	    x.request.nlmsg_len > length ||
	    RDMA_NL_GET_CLIENT(x.request.nlmsg_type) != RDMA_NL_NLDEV)
		return 0;
	x.attrs = (const char *)request + NLMSG_HDRLEN;
	x.attrs_length = x.request.nlmsg_len - NLMSG_HDRLEN;

	memset(reply, 0, UVERBS_NETLINK_REPLY_SIZE);
	result = (struct nlmsgerr){ -answer(&x), x.request };
	if (!result.error && is_dump(&x)) {
		begin(&x, NLMSG_DONE, NLM_F_MULTI);
		append(&x, &result.error, sizeof(result.error));
	} else if (result.error || x.request.nlmsg_flags & NLM_F_ACK) {
		begin(&x, NLMSG_ERROR, NLM_F_CAPPED);
		append(&x, &result, sizeof(result));
	}
	return x.length;
}
