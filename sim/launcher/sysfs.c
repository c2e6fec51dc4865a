// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The host's part of /sys and /dev, laid out as the kernel does it, with real
 * links: programs resolve them to find a card's PCI address.
 */
#include <glob.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "kernel/abi.h"
#include "kernel/identity.h"
#include "launcher/launcher.h"

struct text {
	char s[256];
};

/* Formats a short string, which lasts until the end of the block. */
#define TEXT(...) format_text(&(struct text){}, __VA_ARGS__)

__attribute__((format(printf, 2, 3))) static const char *format_text(
	struct text *text, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(text->s, sizeof(text->s), format, args);
	va_end(args);
	return text->s;
}

static void put(const char *dir, const char *name, const char *value)
{
	const char *line = TEXT("%s\n", value);

	folder_write(TEXT("%s/%s", dir, name), line, strlen(line));
}

/* Both are paths from the top of the folder; the link is relative. */
static void put_link(const char *dir, const char *name, const char *target)
{
	static const char ups[] = "../../../../../../../../";
	int depth = 1;

	for (const char *c = dir; *c; c++)
		depth += *c == '/';
	folder_link(TEXT("%s/%s", dir, name),
		    TEXT("%.*s%s", 3 * depth, ups, target));
}

static void put_hex_groups(const char *dir, const char *name, const void *value,
			   size_t size)
{
	const uint8_t *bytes = value;
	char text[41];

	for (size_t i = 0; i < size; i += 2)
		snprintf(text + i / 2 * 5, 6, "%02x%02x:", bytes[i],
			 bytes[i + 1]);
	text[size / 2 * 5 - 1] = '\0';
	put(dir, name, text);
}

/* The preload supplies the values, as each is opened. */
static void put_counters(const char *dir, int first, int end)
{
	for (int i = first; i < end; i++)
		folder_write(
			TEXT("%s/hw_counters/%s", dir, nic_counter_names[i]),
			NULL, 0);
	put(dir, "hw_counters/lifespan", "0");
}

/* libpci ends a program that scans the bus if a device lacks these. */
static void put_pci_config(const char *dir, unsigned int id)
{
	const uint8_t config[64] = {
		NIC_PCI_VENDOR & 0xff, NIC_PCI_VENDOR >> 8, id & 0xff, id >> 8,
		[0x0b] = 0x02, /* the class */
	};

	folder_write(TEXT("%s/config", dir), config, sizeof(config));
	folder_write(TEXT("%s/resource", dir), NULL, 0);
	put(dir, "irq", "0");
	put(dir, "revision", "0x00");
}

static void put_pci(const char *dir, unsigned int id)
{
	put_pci_config(dir, id);
	put(dir, "vendor", TEXT("0x%04x", NIC_PCI_VENDOR));
	put(dir, "device", TEXT("0x%04x", id));
	put(dir, "subsystem_vendor", TEXT("0x%04x", NIC_PCI_VENDOR));
	put(dir, "subsystem_device", TEXT("0x%04x", id));
	put(dir, "class", "0x020000");
	put(dir, "modalias",
	    TEXT("pci:v%08Xd%08Xsv%08Xsd%08Xbc02sc00i00", NIC_PCI_VENDOR, id,
		 NIC_PCI_VENDOR, id));
	put(dir, "numa_node", "-1");
	put_link(dir, "driver", "sys/bus/pci/drivers/efa");
	put_link(dir, "subsystem", "sys/bus/pci");
}

static void put_port(const char *dir, const struct nic_host *host,
		     uint32_t device)
{
	const struct uverbs_link *link =
		uverbs_link(&nic_host_config(host)->model);
	uint8_t gid[16];

	nic_host_gid(host, device, gid);
	put_hex_groups(dir, "gids/0", gid, sizeof(gid));
	put(dir, "gid_attrs/types/0", "IB/RoCE v1");
	put(dir, "pkeys/0", "0xffff");
	put(dir, "state", "4: ACTIVE");
	put(dir, "phys_state", "5: LinkUp");
	put(dir, "link_layer", "Unknown");
	put(dir, "rate", TEXT("%u Gb/sec (%s)", link->gbps, link->name));
	put(dir, "lid", "0x0");
	put(dir, "lid_mask_count", TEXT("%d", UVERBS_LMC));
	put(dir, "sm_lid", "0x0");
	put(dir, "sm_sl", "0");
	put(dir, "cap_mask", "0x00000000");
	put_counters(dir, 0, NIC_FIRST_DEVICE_COUNTER);
}

static void put_card(const char *pci, const char *name,
		     const struct nic_host *host, uint32_t device)
{
	const char *dir = TEXT("%s/infiniband/%s", pci, name);
	uint64_t guid = uverbs_node_guid(host, device);

	put(dir, "node_type", TEXT("%d: unspecified", UVERBS_NODE_TYPE));
	put_hex_groups(dir, "node_guid", &guid, sizeof(guid));
	put(dir, "sys_image_guid", "0000:0000:0000:0000");
	put(dir, "node_desc", "");
	put(dir, "fw_ver", "");
	put_counters(dir, NIC_FIRST_DEVICE_COUNTER, NIC_FIRST_SIM_COUNTER);
	put_port(TEXT("%s/ports/1", dir), host, device);
	put_link(dir, "device", pci);
	put_link("sys/class/infiniband", name, dir);
}

static void put_node(const char *pci, const char *name, uint32_t device)
{
	const char *node = TEXT("uverbs%u", device);
	const char *dir = TEXT("%s/infiniband_verbs/%s", pci, node);

	put(dir, "ibdev", name);
	put(dir, "abi_version", TEXT("%d", EFA_UVERBS_ABI_VERSION));
	put(dir, "dev",
	    TEXT("%d:%u", UVERBS_MAJOR, UVERBS_FIRST_MINOR + device));
	put_link(dir, "device", pci);
	put_link("sys/class/infiniband_verbs", node, dir);
	folder_write(TEXT("dev/infiniband/%s", node), NULL, 0);
}

/*
 * Our list of PCI devices replaces the machine's, so it has those too. Programs
 * look a card up in it through hwloc, and some crash if it is not there.
 */
static void put_other_pci(void)
{
	glob_t found;

	if (glob("/sys/bus/pci/devices/*", 0, NULL, &found))
		return;
	for (char **path = found.gl_pathv; *path; path++)
		if (!handover_is_card_address(basename(*path)))
			folder_link(*path + 1, *path);
	globfree(&found);
}

void sysfs_create(const struct nic_host *host)
{
	const struct nic_config *config = nic_host_config(host);

	put("sys/class/infiniband_verbs", "abi_version",
	    TEXT("%d", IB_USER_VERBS_ABI_VERSION));
	put_other_pci();

	for (uint32_t device = 0; device < config->devices; device++) {
		const char *bus =
			device ? HANDOVER_PCI_SPARE_BUS : HANDOVER_PCI_NULL_BUS;
		const char *slot = TEXT("%s:%02x.0", bus, device);
		const char *pci = TEXT(HANDOVER_PCI_ROOT "%s/%s", bus, slot);
		char name[UVERBS_NAME_SIZE];

		uverbs_name(config, device, name);
		put_pci(pci, config->model.pci_id);
		put_link("sys/bus/pci/devices", slot, pci);
		put_link("sys/bus/pci/drivers/efa", slot, pci);
		put_card(pci, name, host, device);
		put_node(pci, name, device);
	}
}
