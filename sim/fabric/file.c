// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A fabric's file, from creation to removal. Each host holds a shared flock on
 * it, so a file that can be locked exclusively has no host left.
 *
 * Other processes keep only a mapping. A program may close any descriptor, and
 * its number would then name one of the program's own files. The mapping starts
 * inaccessible and is exposed part by part, or mlockall() would fill the file.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/mman.h>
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
	fd_identify(fabric->fd, &fabric->id);

	if (create && !st.st_size)
		return ftruncate(fabric->fd, FABRIC_FILE_SIZE) ?
			       strerror(errno) :
			       NULL;
	errno = EPROTO;
	return st.st_size == FABRIC_FILE_SIZE ? NULL : other_version;
}

/*
 * Grown from one unlocked page, so that it counts against no limit on locking.
 */
static void *map_unlocked(int fd, size_t size)
{
	void *page = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
	void *map = MAP_FAILED;

	if (page != MAP_FAILED && !munlock(page, 1))
		map = mremap(page, 1, size, MREMAP_MAYMOVE);
	if (page != MAP_FAILED && map == MAP_FAILED)
		munmap(page, 1);
	return map;
}

static const char *map_file(struct fabric *fabric)
{
	size_t size = FABRIC_FILE_SIZE;
	void *map = mmap(NULL, size, PROT_NONE, MAP_SHARED, fabric->fd, 0);
	uint64_t magic = 0;

	if (map == MAP_FAILED && errno == EAGAIN)
		map = map_unlocked(fabric->fd, size);
	if (map == MAP_FAILED)
		return strerror(errno);
	fabric->shared = map;
	madvise(map, size, MADV_DONTDUMP);

	errno = fabric_reserve(fabric, map,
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
		munmap(fabric->shared, FABRIC_FILE_SIZE);
	if (fabric->member)
		remove_if_unused(fabric->fd, fabric->path);
	if (fabric->fd >= 0)
		close(fabric->fd);
	free(fabric);
}

/* Widens a part of the mapping to whole pages. */
static void *whole_pages(void *start, size_t *length)
{
	size_t lead = (uintptr_t)start % getpagesize();

	*length += lead;
	return (uint8_t *)start - lead;
}

int fabric_expose(void *start, size_t length)
{
	start = whole_pages(start, &length);
	return mprotect(start, length, PROT_READ | PROT_WRITE) ? errno : 0;
}

static int reserve_by_path(const struct fabric *fabric, void *start,
			   size_t length)
{
	off_t offset = (uint8_t *)start - (uint8_t *)fabric->shared;
	int fd = fd_open(fabric->path, OPEN_FLAGS), err = ENOENT;

	if (fd < 0)
		return errno;
	if (fd_is(fd, &fabric->id))
		do
			err = posix_fallocate(fd, offset, (off_t)length);
		while (err == EINTR);
	fd_close(fd);
	return err;
}

/*
 * From Linux 5.14 it takes no path, which chroot() or setuid() may have hidden.
 */
int fabric_reserve(const struct fabric *fabric, void *start, size_t length)
{
	int err = fabric_expose(start, length);

	start = whole_pages(start, &length);
	if (err || !syscall(SYS_madvise, start, length, MADV_POPULATE_WRITE))
		return err;
	return errno == EINVAL ? reserve_by_path(fabric, start, length) :
				 ENOSPC;
}
