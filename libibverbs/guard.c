// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeps a provider from registering with a libibverbs of another release. Only
 * the out-of-tree library has this file, as only it can meet one.
 */
#include <config.h>

#include <infiniband/driver.h>

#include "release.h"

typedef void register_fn(const struct verbs_device_ops *ops);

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
		fprintf(stderr,
			"libefa: built for rdma-core %s, but %s is from %s; "
			"rebuild libefa for it\n",
			PACKAGE_VERSION, file.path,
			*file.release ? file.release : "another release");
}
