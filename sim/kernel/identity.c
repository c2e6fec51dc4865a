// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A card's name, GUID and link. */
#include <stdio.h>
#include <string.h>

#include "kernel/identity.h"

enum {
	X1 = 1,
	X4 = 2,
	X8 = 4,
	X12 = 8
};
enum {
	SDR = 1,
	DDR = 2,
	FDR10 = 8,
	EDR = 32,
	HDR = 64,
	NDR = 128,
	XDR = 256
};

/* The driver dresses an Ethernet rate as the InfiniBand one just below it. */
static const struct uverbs_link links[] = {
	{ 1600, X8, XDR, "8X XDR" },	  { 800, X8, NDR, "8X NDR" },
	{ 400, X8, HDR, "8X HDR" },	  { 200, X4, HDR, "4X HDR" },
	{ 120, X12, FDR10, "12X FDR10" }, { 100, X4, EDR, "4X EDR" },
	{ 60, X12, DDR, "12X DDR" },	  { 50, X1, HDR, "1X HDR" },
	{ 40, X4, FDR10, "4X FDR10" },	  { 30, X12, SDR, "12X SDR" },
	{ 25, X1, EDR, "1X EDR" },
};

const struct uverbs_link *uverbs_link(const struct nic_model *model)
{
	size_t last = sizeof(links) / sizeof(links[0]) - 1;
	size_t i = 0;

	while (i < last && model->link_gbps < links[i].gbps)
		i++;
	return &links[i];
}

void uverbs_name(const struct nic_config *config, uint32_t device,
		 char name[UVERBS_NAME_SIZE])
{
	snprintf(name, UVERBS_NAME_SIZE, "%s%u", config->name_prefix, device);
}

uint64_t uverbs_node_guid(const struct nic_host *host, uint32_t device)
{
	uint8_t gid[16];
	uint64_t guid;

	nic_host_gid(host, device, gid);
	memcpy(&guid, gid + 8, sizeof(guid));
	return guid;
}
