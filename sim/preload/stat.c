// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Makes a card's node and descriptor look like a character device. Programs
 * built against glibc before 2.33 call the __xstat family instead of stat().
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "kernel/identity.h"
#include "preload/preload.h"

enum {
	NODE_MODE = S_IFCHR | 0666
};

static void make_node(struct stat *st, int device)
{
	if (device < 0)
		return;
	st->st_mode = NODE_MODE;
	st->st_rdev = makedev(UVERBS_MAJOR, UVERBS_FIRST_MINOR + device);
	st->st_size = 0;
	st->st_blocks = 0;
}

static int wrap_fstat(int fd, struct stat *st)
{
	int ret = NEXT(fstat)(fd, st);

	if (!ret)
		make_node(st, uverbs_device_of(st));
	return ret;
}
EXPORT(fstat, wrap_fstat);
EXPORT(fstat64, wrap_fstat);

static int wrap_fstatat(int dir, const char *path, struct stat *st, int flags)
{
	struct path_buffer buffer;
	int ret = NEXT(fstatat)(dir, redirect(path, &buffer), st, flags);

	if (!ret)
		make_node(st, path && *path ? device_of_path(path) :
					      uverbs_device_of(st));
	return ret;
}
EXPORT(fstatat, wrap_fstatat);
EXPORT(fstatat64, wrap_fstatat);

static int wrap_stat(const char *path, struct stat *st)
{
	return wrap_fstatat(AT_FDCWD, path, st, 0);
}
EXPORT(stat, wrap_stat);
EXPORT(stat64, wrap_stat);

static int wrap_lstat(const char *path, struct stat *st)
{
	return wrap_fstatat(AT_FDCWD, path, st, AT_SYMLINK_NOFOLLOW);
}
EXPORT(lstat, wrap_lstat);
EXPORT(lstat64, wrap_lstat);

static int wrap_statx(int dir, const char *path, int flags, unsigned int mask,
		      struct statx *st)
{
	struct path_buffer buffer;
	int ret = NEXT(statx)(dir, redirect(path, &buffer), flags, mask, st);
	int device = ret ? -1 : device_of_path(path);

	if (device >= 0) {
		st->stx_mode = NODE_MODE;
		st->stx_rdev_major = UVERBS_MAJOR;
		st->stx_rdev_minor = UVERBS_FIRST_MINOR + device;
	}
	return ret;
}
EXPORT(statx, wrap_statx);

/* A 64-bit machine has had only one version of struct stat. */
static int wrap_xstat(int version, const char *path, struct stat *st)
{
	return wrap_stat(path, st);
}
EXPORT(__xstat, wrap_xstat);
EXPORT(__xstat64, wrap_xstat);

static int wrap_lxstat(int version, const char *path, struct stat *st)
{
	return wrap_lstat(path, st);
}
EXPORT(__lxstat, wrap_lxstat);
EXPORT(__lxstat64, wrap_lxstat);

static int wrap_fxstat(int version, int fd, struct stat *st)
{
	return wrap_fstat(fd, st);
}
EXPORT(__fxstat, wrap_fxstat);
EXPORT(__fxstat64, wrap_fxstat);

static int wrap_fxstatat(int version, int dir, const char *path,
			 struct stat *st, int flags)
{
	return wrap_fstatat(dir, path, st, flags);
}
EXPORT(__fxstatat, wrap_fxstatat);
EXPORT(__fxstatat64, wrap_fxstatat);
