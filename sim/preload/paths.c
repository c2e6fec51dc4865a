// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Shows the host's own files at the RDMA paths under /sys and /dev. libc's
 * calls do not go through one another, so each that takes a path is wrapped.
 */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "preload/preload.h"

/* What follows @folder in @path, or NULL. Repeated slashes count as one. */
static const char *below(const char *path, const char *folder)
{
	for (; *folder; folder++, path++) {
		if (*path != *folder)
			return NULL;
		while (path[0] == '/' && path[1] == '/')
			path++;
	}
	return *path == '/' || !*path ? path + strspn(path, "/") : NULL;
}

/* The list of PCI devices, or a card in it; not the machine's own devices. */
static bool is_our_pci(const char *path)
{
	const char *slot = below(path, "/sys/bus/pci/devices");

	return slot && (!*slot || handover_is_card_address(slot));
}

const char *redirect(const char *path, struct path_buffer *buffer)
{
	const char *folder;

	if (!path || !(below(path, "/sys/class/infiniband") ||
		       below(path, "/sys/class/infiniband_verbs") ||
		       below(path, "/dev/infiniband") || is_our_pci(path)))
		return path;

	folder = preload_folder();
	if (!folder || strlen(folder) + strlen(path) >= sizeof(buffer->text))
		return path;
	stpcpy(stpcpy(buffer->text, folder), path);
	return buffer->text;
}

int device_of_path(const char *path)
{
	const char *name = path ? below(path, "/dev/infiniband") : NULL;
	const struct handover *handover = name ? preload_handover() : NULL;
	char node[24];

	for (int i = 0; handover && i < handover->config.devices; i++) {
		snprintf(node, sizeof(node), "uverbs%d", i);
		if (!strcmp(name, node))
			return i;
	}
	return -1;
}

/* A wrapper that only redirects @path, and passes on the arguments. */
#define REDIRECT(type, name, parameters, ...)   \
	static type wrap_##name parameters      \
	{                                       \
		struct path_buffer buffer;      \
                                                \
		path = redirect(path, &buffer); \
		return NEXT(name)(__VA_ARGS__); \
	}                                       \
	EXPORT(name, wrap_##name)

typedef int scan_filter(const struct dirent *);
typedef int scan_order(const struct dirent **, const struct dirent **);

/* clang-format off */
REDIRECT(int, access, (const char *path, int mode), path, mode);
REDIRECT(int, euidaccess, (const char *path, int mode), path, mode);
EXPORT(eaccess, wrap_euidaccess);
REDIRECT(int, faccessat, (int dir, const char *path, int mode, int flags),
	 dir, path, mode, flags);
REDIRECT(int, chdir, (const char *path), path);
REDIRECT(DIR *, opendir, (const char *path), path);
REDIRECT(int, scandir, (const char *path, struct dirent ***list,
			scan_filter *filter, scan_order *order),
	 path, list, filter, order);
EXPORT(scandir64, wrap_scandir);
REDIRECT(ssize_t, readlink, (const char *path, char *to, size_t size),
	 path, to, size);
REDIRECT(ssize_t, readlinkat, (int dir, const char *path, char *to, size_t size),
	 dir, path, to, size);
REDIRECT(char *, realpath, (const char *path, char *to), path, to);
REDIRECT(char *, canonicalize_file_name, (const char *path), path);
REDIRECT(ssize_t, getxattr,
	 (const char *path, const char *name, void *to, size_t size),
	 path, name, to, size);
REDIRECT(ssize_t, lgetxattr,
	 (const char *path, const char *name, void *to, size_t size),
	 path, name, to, size);
/* clang-format on */

/* What _FORTIFY_SOURCE makes of realpath(). */
static char *wrap_realpath_chk(const char *path, char *to, size_t size)
{
	static void *_Atomic cache;
	typeof(wrap_realpath_chk) *next =
		preload_find_next(&cache, "__realpath_chk");
	struct path_buffer buffer;

	return next(redirect(path, &buffer), to, size);
}
EXPORT(__realpath_chk, wrap_realpath_chk);
