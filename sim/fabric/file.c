// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A fabric's file, from creation to removal. Each host holds a shared flock on
 * it, so a file that can be locked exclusively has no host left.
 *
 * Other processes keep only a mapping. A program may close any descriptor, and
 * its number would then name one of the program's own files.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fabric/layout.h"

#define PATH_FORMAT "/dev/shm/efasim-%u-fabric-"
#define OPEN_FLAGS (O_RDWR | O_CLOEXEC | O_NOFOLLOW)

static const char other_version[] = "another version of efasim is using it";

/* The name goes into a path, so all but the plainest bytes are escaped. */
static void name_file(struct fabric *fabric, const char *name)
{
	char *end = fabric->path;
	uint32_t hash = 2166136261U;

	end += sprintf(end, PATH_FORMAT, geteuid());
	for (size_t i = 0; i < FABRIC_NAME_SIZE - 1 && name[i]; i++) {
		unsigned char c = name[i];
		bool plain = c > ' ' && c < 0x7f && c != '/' && c != '%';

		end += sprintf(end, plain ? "%c" : "%%%02x", c);
	}
	for (const char *c = fabric->path; *c; c++)
		hash = (hash ^ *c) * 16777619U;
	fabric->name_hash = hash;
}

static bool is_private(const struct stat *st)
{
	return st->st_uid == geteuid() && S_ISREG(st->st_mode) &&
	       !(st->st_mode & 077) && st->st_nlink <= 1;
}

/* Only the holder of that lock unlinks, so a linked file is still at @path. */
static void remove_if_unused(int fd, const char *path)
{
	struct stat st;

	if (!flock(fd, LOCK_EX | LOCK_NB) && !fstat(fd, &st) && st.st_nlink)
		unlink(path);
}

/* Removes what this user's killed hosts have left, on whichever fabric. */
static void remove_abandoned(void)
{
	char pattern[64];
	glob_t found;

	snprintf(pattern, sizeof(pattern), PATH_FORMAT "*", geteuid());
	if (glob(pattern, GLOB_NOSORT, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		int fd = open(found.gl_pathv[i], OPEN_FLAGS);
		struct stat st;

		if (fd < 0)
			continue;
		if (!fstat(fd, &st) && is_private(&st))
			remove_if_unused(fd, found.gl_pathv[i]);
		close(fd);
	}
	globfree(&found);
}

static const char *open_file(struct fabric *fabric, bool create)
{
	struct stat st;

	/* Another host may unlink it between open and flock. */
	do {
		if (fabric->fd >= 0)
			close(fabric->fd);
		fabric->fd = open(fabric->path,
				  OPEN_FLAGS | (create ? O_CREAT : 0), 0600);
		if (fabric->fd < 0 || fstat(fabric->fd, &st))
			return strerror(errno);
		if (!is_private(&st)) {
			errno = EACCES;
			return "it is not private to this user";
		}
		if (create && (TEMP_FAILURE_RETRY(flock(fabric->fd, LOCK_SH)) ||
			       fstat(fabric->fd, &st)))
			return strerror(errno);
	} while (!st.st_nlink);
	fabric->member = create;
	fabric->inode = st.st_ino;

	if (create && !st.st_size)
		return ftruncate(fabric->fd, sizeof(struct shared_fabric)) ?
			       strerror(errno) :
			       NULL;
	errno = EPROTO;
	return st.st_size == sizeof(struct shared_fabric) ? NULL :
							    other_version;
}

static const char *map_file(struct fabric *fabric)
{
	void *map = mmap(NULL, sizeof(*fabric->shared), PROT_READ | PROT_WRITE,
			 MAP_SHARED, fabric->fd, 0);
	uint64_t magic = 0;

	if (map == MAP_FAILED)
		return strerror(errno);
	fabric->shared = map;
	madvise(map, sizeof(*fabric->shared), MADV_DONTDUMP);

	errno = fabric_reserve(fabric, fabric->fd, map,
			       offsetof(struct shared_fabric, cards));
	if (errno)
		return strerror(errno);
	atomic_compare_exchange_strong(&fabric->shared->magic, &magic,
				       FABRIC_MAGIC);
	errno = EPROTO;
	return magic && magic != FABRIC_MAGIC ? other_version : NULL;
}

struct fabric *fabric_open(const char *name, bool create, char *why,
			   size_t why_size)
{
	struct fabric *fabric = calloc(1, sizeof(*fabric));
	const char *problem;
	int err;

	if (!fabric) {
		snprintf(why, why_size, "out of memory");
		return NULL;
	}
	if (create)
		remove_abandoned();
	fabric->fd = -1;
	name_file(fabric, name);
	problem = open_file(fabric, create);
	if (!problem)
		problem = map_file(fabric);
	if (!problem && !create) {
		close(fabric->fd);
		fabric->fd = -1;
	}
	if (!problem)
		return fabric;

	err = errno;
	snprintf(why, why_size, "cannot use the fabric's file %s: %s",
		 fabric->path, problem);
	fabric_close(fabric);
	errno = err;
	return NULL;
}

void fabric_close(struct fabric *fabric)
{
	tenancy_end(&fabric->host);
	if (fabric->shared)
		munmap(fabric->shared, sizeof(*fabric->shared));
	if (fabric->member)
		remove_if_unused(fabric->fd, fabric->path);
	if (fabric->fd >= 0)
		close(fabric->fd);
	free(fabric);
}

/* Bare system calls: libc's are cancellation points, and may be intercepted. */
int fabric_borrow_fd(const struct fabric *fabric)
{
	int fd = syscall(SYS_openat, AT_FDCWD, fabric->path, OPEN_FLAGS);
	struct statx stx = {};

	if (fd < 0 ||
	    (!syscall(SYS_statx, fd, "", AT_EMPTY_PATH, STATX_INO, &stx) &&
	     stx.stx_ino == fabric->inode))
		return fd;
	fabric_return_fd(fd);
	errno = ENOENT;
	return -1;
}

void fabric_return_fd(int fd)
{
	syscall(SYS_close, fd);
}

int fabric_reserve(const struct fabric *fabric, int fd, const void *start,
		   size_t length)
{
	off_t offset = (off_t)fabric_offset(fabric, start);
	int err;

	do
		err = posix_fallocate(fd, offset, (off_t)length);
	while (err == EINTR);
	return err;
}
