/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the launcher leaves for the preload, in a folder of the host's own. */
#ifndef PRELOAD_HANDOVER_H
#define PRELOAD_HANDOVER_H

#include <string.h>

#include "nic/host.h"

#define HANDOVER_VARIABLE "EFASIM_HOST" /* names the folder */
#define HANDOVER_FILE "config" /* holds a struct handover */
#define HANDOVER_PROVIDERS "providers" /* gains a path for each context */
#define HANDOVER_LOG "log" /* what is written there is explained */

/*
 * Card N sits in slot N of a spare PCI bus, but the first has the null address,
 * which programs take for "place unknown". Any other they would look up in the
 * topology that their launcher saw, outside efasim, and crash for lack of it.
 */
#define HANDOVER_PCI_ROOT "sys/devices/pci"
#define HANDOVER_PCI_NULL_BUS "0000:00"
#define HANDOVER_PCI_SPARE_BUS "0000:ef"

/* Whether @path begins with the PCI address of a card. */
static inline bool handover_is_card_address(const char *path)
{
	static const char first[] = HANDOVER_PCI_NULL_BUS ":00.0";
	static const char others[] = HANDOVER_PCI_SPARE_BUS ":";

	return !strncmp(path, first, strlen(first)) ||
	       !strncmp(path, others, strlen(others));
}

enum {
	HANDOVER_FOLDER_SIZE = 64
};

struct handover {
	struct nic_config config;
	bool stats;
};

#endif
