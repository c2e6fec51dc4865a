// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: unload LIBEFA
 *
 * Loads the provider as a plug-in would, and unloads it with a context open.
 * The engine's thread must still have its code.
 */
#include <dlfcn.h>
#include <stdio.h>

#include <infiniband/verbs.h>

int main(int argc, char **argv)
{
	void *library = dlopen(argv[1], RTLD_NOW);
	struct ibv_device **(*list)(int *) =
		dlsym(library, "ibv_get_device_list");
	struct ibv_context *(*open)(struct ibv_device *) =
		dlsym(library, "ibv_open_device");

	if (!library || !open(*list(NULL)) || dlclose(library))
		return 1;
	puts(dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD) ? "still loaded" :
						       "unloaded");
	return 0;
}
