// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds the cards in sysfs, not through libibverbs: the ones that it passes
 * over in silence are the ones that need an explanation.
 */
#include <ctype.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "efa-info.h"
#include "release.h"

struct machine {
	struct library_file ibverbs;
	struct ibv_device **devices; /* NULL without the kernel's verbs core */
};

static void add_memlock(json_object *report)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) ||
	    limit.rlim_cur == RLIM_INFINITY)
		report_text(report, "locked_memory_limit", "unlimited");
	else
		report_number(report, "locked_memory_limit", limit.rlim_cur);
}

static void explain_no_provider(json_object *card,
				const struct library_file *ibverbs)
{
	void *library = dlopen("libefa.so.1", RTLD_NOW);
	struct library_file efa;

	if (!library) {
		report_text(
			card, "problem",
			"libefa is missing or does not match libibverbs: %s",
			dlerror());
		return;
	}
	/* It stays loaded, since it may just have registered itself. */
	library_identify(library, &efa);
	if (*efa.release && *ibverbs->release &&
	    strcmp(efa.release, ibverbs->release))
		report_text(
			card, "problem",
			"%s is for rdma-core %s and does not match libibverbs, which is from %s",
			efa.path, efa.release, ibverbs->release);
	else
		report_text(
			card, "problem",
			"libibverbs did not give the card to %s; check that libibverbs.d/efa.driver is installed",
			efa.path);
}

/* What sysfs tells even of a card that cannot be opened. It may lack any. */
static void add_place(json_object *card, const char *name)
{
	char folder[PATH_MAX], link[PATH_MAX + 8], target[PATH_MAX] = {};
	struct sysfs_line node, rate;

	snprintf(folder, sizeof(folder), "%s/class/infiniband/%s", sysfs_root(),
		 name);
	snprintf(link, sizeof(link), "%s/device", folder);
	if (readlink(link, target, sizeof(target) - 1) > 0)
		report_text(card, "pci_address", "%s", basename(target));
	/* It is -1 on a machine that has no nodes. */
	node = sysfs_read(link, "numa_node");
	if (isdigit((unsigned char)*node.text))
		report_number(card, "numa_node", strtoul(node.text, NULL, 10));
	rate = sysfs_read(folder, "ports/1/rate");
	if (*rate.text)
		report_number(card, "rate_gbps", strtoul(rate.text, NULL, 10));
}

static bool survey_card(json_object *card, const struct machine *machine,
			const char *uverbs)
{
	char node[PATH_MAX];
	struct stat status;

	for (struct ibv_device **d = machine->devices; d && *d; d++)
		if (!strcmp((*d)->dev_name, uverbs))
			return card_describe(card, *d);

	snprintf(node, sizeof(node), "/dev/infiniband/%s", uverbs);
	if (stat(node, &status))
		report_text(card, "problem",
			    "%s: %m; a container must be given this device",
			    node);
	else
		explain_no_provider(card, &machine->ibverbs);
	return false;
}

static void explain_no_card(json_object *report)
{
	glob_t found;

	report_text(
		report, "problem",
		"this machine has no EFA card; attach one to the instance, or simulate one with efasim");
	sysfs_glob(&found, sysfs_root(), "bus/pci/devices/*");
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (sysfs_is_efa(found.gl_pathv[i], "modalias"))
			report_text(
				report, "problem",
				"the EFA card at %s has no verbs device; load the kernel modules efa and ib_uverbs",
				basename(found.gl_pathv[i]));
	globfree(&found);
}

static bool survey_cards(json_object *report, const struct machine *machine,
			 const char *only_card)
{
	json_object *cards = report_object(report, "cards");
	bool usable = false, present = false;
	glob_t found;

	sysfs_glob(&found, sysfs_root(), "class/infiniband_verbs/uverbs*");
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];
		struct sysfs_line name = sysfs_read(path, "ibdev");
		char alias[PATH_MAX];
		json_object *card;

		snprintf(alias, sizeof(alias),
			 "class/infiniband/%s/device/modalias", name.text);
		if (!sysfs_is_efa(sysfs_root(), alias))
			continue;
		present = true;
		if (only_card && strcmp(only_card, name.text))
			continue;
		card = report_object(cards, name.text);
		add_place(card, name.text);
		usable |= survey_card(card, machine, basename(path));
	}
	globfree(&found);

	if (!present)
		explain_no_card(report);
	else if (!json_object_object_length(cards))
		report_text(report, "problem", "no EFA card is called %s",
			    only_card);
	return usable;
}

bool survey(json_object *report, const char *only_card)
{
	void *ibverbs = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
	struct machine machine = { .devices = ibv_get_device_list(NULL) };
	bool usable;

	library_identify(ibverbs, &machine.ibverbs);
	dlclose(ibverbs);
	report_text(report, "libibverbs", "%s", machine.ibverbs.path);
	add_memlock(report);
	usable = survey_cards(report, &machine, only_card);
	if (machine.devices)
		ibv_free_device_list(machine.devices);
	return usable;
}
