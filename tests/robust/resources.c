// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The allocator, mmap() and ioctl(), as the provider sees them in a test. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "lib/rig.h"
#include "robust/imports.h"
#include "robust/resources.h"

const char *const resource_names[] = { "allocation", "mapping", "command" };
const int resource_errors[] = { ENOMEM, EAGAIN, ENOBUFS };

static struct {
	void *base;
	size_t mapped; /* 0 for a block */
} held[1024];
static int held_count;

static enum resource doomed;
static int countdown;
static bool has_failed, is_paused;

static bool refuses(enum resource kind)
{
	if (kind != doomed || is_paused || !countdown || --countdown)
		return false;
	has_failed = true;
	errno = resource_errors[kind];
	return true;
}

static void *hold(void *base, size_t mapped)
{
	RIG_MUST(held_count < RIG_COUNT(held));
	held[held_count].base = base;
	held[held_count].mapped = mapped;
	held_count += base && base != MAP_FAILED;
	return base;
}

static bool let_go(const void *base, size_t mapped)
{
	for (int i = 0; i < held_count; i++)
		if (held[i].base == base && held[i].mapped == mapped) {
			held[i] = held[--held_count];
			return true;
		}
	return false;
}

static void *watch_malloc(size_t size)
{
	return refuses(ALLOCATION) ? NULL : hold(malloc(size), 0);
}

static void *watch_calloc(size_t count, size_t size)
{
	return refuses(ALLOCATION) ? NULL : hold(calloc(count, size), 0);
}

static void *watch_aligned_alloc(size_t alignment, size_t size)
{
	return refuses(ALLOCATION) ? NULL :
				     hold(aligned_alloc(alignment, size), 0);
}

static void watch_free(void *block)
{
	let_go(block, 0);
	free(block);
}

static void *watch_mmap(void *at, size_t size, int prot, int flags, int fd,
			off_t offset)
{
	return refuses(MAPPING) ?
		       MAP_FAILED :
		       hold(mmap(at, size, prot, flags, fd, offset), size);
}

static int watch_munmap(void *base, size_t size)
{
	RIG_MUST(let_go(base, size));
	return munmap(base, size);
}

static int watch_ioctl(int fd, unsigned long request, void *arg)
{
	return refuses(COMMAND) ? -1 : ioctl(fd, request, arg);
}

void resources_watch(void)
{
	imports_replace(IMPORTS_PROVIDER, "malloc", watch_malloc);
	imports_replace(IMPORTS_PROVIDER, "calloc", watch_calloc);
	imports_replace(IMPORTS_PROVIDER, "aligned_alloc", watch_aligned_alloc);
	RIG_MUST(imports_replace(IMPORTS_PROVIDER, "free", watch_free));
	RIG_MUST(imports_replace(IMPORTS_PROVIDER, "mmap", watch_mmap));
	RIG_MUST(imports_replace(IMPORTS_PROVIDER, "munmap", watch_munmap));
	/* libibverbs allocates the context, and makes every command. */
	RIG_MUST(imports_replace(IMPORTS_IBVERBS, "calloc", watch_calloc));
	RIG_MUST(imports_replace(IMPORTS_IBVERBS, "free", watch_free));
	RIG_MUST(imports_replace(IMPORTS_IBVERBS, "ioctl", watch_ioctl));
}

void resources_fail(enum resource kind, int nth)
{
	doomed = kind;
	countdown = nth;
	has_failed = false;
}

bool resources_have_failed(void)
{
	countdown = 0;
	return has_failed;
}

void resources_pause(bool paused)
{
	is_paused = paused;
}

int resources_held(void)
{
	return held_count;
}

int resources_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	RIG_MUST(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}
