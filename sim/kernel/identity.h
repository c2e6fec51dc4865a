/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the driver says of a card, alike in sysfs, netlink and commands. */
#ifndef KERNEL_IDENTITY_H
#define KERNEL_IDENTITY_H

#include <stdint.h>

#include "nic/host.h"

enum {
	UVERBS_MAJOR = 231,
	UVERBS_FIRST_MINOR = 192,
	UVERBS_NODE_TYPE = 7, /* unspecified */
	UVERBS_PHYS_LINK_UP = 5,
	UVERBS_LMC = 1,
	UVERBS_NAME_SIZE = 64,
};

struct uverbs_link {
	unsigned int gbps;
	uint8_t width; /* coded as in struct ibv_port_attr, like the speed */
	uint16_t speed;
	const char *name;
};

const struct uverbs_link *uverbs_link(const struct nic_model *model);
void uverbs_name(const struct nic_config *config, uint32_t device,
		 char name[UVERBS_NAME_SIZE]);
/* Big-endian. */
uint64_t uverbs_node_guid(const struct nic_host *host, uint32_t device);

#endif
