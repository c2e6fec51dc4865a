// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeps a provider from registering with a libibverbs of another release, and
 * brings in that release's own. Only the out-of-tree library has this file, as
 * only it can meet one.
 */
#include <config.h>

#include <infiniband/driver.h>

#include "forward.h"
#include "release.h"

typedef void register_fn(const struct verbs_device_ops *ops);

/* Returns NULL if @path cannot be loaded, or is this very library. */
static void *open_other(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	struct link_map *its, *ours;
	Dl_info info;

	if (!library || dlinfo(library, RTLD_DI_LINKMAP, &its) ||
	    !dladdr1(open_other, &info, (void **)&ours, RTLD_DL_LINKMAP))
		return NULL;
	return its == ours ? NULL : library;
}

/*
 * libibverbs cannot be left to find the stock provider: an installed libefa has
 * taken its place as the driver. Loading it makes it register.
 */
static void step_aside(const struct library_file *ibverbs)
{
	int folder = (int)(basename(ibverbs->path) - ibverbs->path);
	char path[PATH_MAX + sizeof("libefa.so.1")];
	void *stock;

	snprintf(path, sizeof(path), "%.*slibefa.so.1", folder, ibverbs->path);
	stock = open_other(path);
	if (stock)
		forward_calls(stock);
	fprintf(stderr,
		"libefa: built for rdma-core %s, but %s is from %s; %s%s%s\n",
		PACKAGE_VERSION, ibverbs->path,
		*ibverbs->release ? ibverbs->release : "another release",
		stock ? "using " : "no stock provider lies beside it",
		stock ? path : "",
		stock ? " until libefa is rebuilt" : ", so rebuild libefa");
}

/* The version script keeps this local, so PROVIDER_DRIVER() alone calls it. */
void verbs_register_driver(const struct verbs_device_ops *ops)
{
	void *ibverbs = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
	struct library_file file;
	register_fn *real;

	/* The name ends in the number of the private interface. */
	real = dlsym(ibverbs, stringify(verbs_register_driver));
	library_identify(ibverbs, &file);
	dlclose(ibverbs);

	if (real && (!*file.release || !strcmp(file.release, PACKAGE_VERSION)))
		real(ops);
	else
		step_aside(&file);
}
