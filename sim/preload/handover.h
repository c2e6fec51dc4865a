/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the launcher leaves for the preload, in a folder of the host's own. */
#ifndef PRELOAD_HANDOVER_H
#define PRELOAD_HANDOVER_H

#include "nic/host.h"

#define HANDOVER_VARIABLE "EFASIM_HOST" /* names the folder */
#define HANDOVER_FILE "config" /* holds a struct handover */
#define HANDOVER_PROVIDERS "providers" /* gains a path for each context */
#define HANDOVER_LOG "log" /* what is written there is explained */

/* Card N sits in slot N of this bus, in the folder's copy of sysfs. */
#define HANDOVER_PCI_BUS "sys/devices/pci0000:ef"
#define HANDOVER_PCI_SLOT "0000:ef:"

enum {
	HANDOVER_FOLDER_SIZE = 64
};

struct handover {
	struct nic_config config;
	bool stats;
};

#endif
