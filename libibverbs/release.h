/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Tells which rdma-core release a loaded library belongs to. Only the name of
 * its file says so: 44 and 56.1 have the same private symbol version, and
 * different private structs.
 */
#ifndef LIBIBVERBS_RELEASE_H
#define LIBIBVERBS_RELEASE_H

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct library_file {
	char path[PATH_MAX];
	char release[16]; /* empty if the file has been renamed */
};

/* @handle is from dlopen(). libibverbs.so.1.14.44.0 is of release 44.0. */
static inline void library_identify(void *handle, struct library_file *file)
{
	struct link_map *map;

	file->path[0] = file->release[0] = '\0';
	if (dlinfo(handle, RTLD_DI_LINKMAP, &map))
		return;
	if (!realpath(map->l_name, file->path))
		snprintf(file->path, sizeof(file->path), "%s", map->l_name);
	sscanf(basename(file->path), "lib%*[a-z].so.1.%*u.%15[0-9.]",
	       file->release);
}

#endif
