// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Stands in front of glibc's allocator, for every library of the program. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "heap.h"
#include "lib/rig.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

static __thread bool watching;

/* The watching thread's */
static struct heap_usage usage;
static size_t num_blocks;
static struct block {
	uintptr_t start, end;
} blocks[4096];

bool heap_watch(bool on)
{
	bool was = watching;

	watching = on;
	return was;
}

static void *note(void *block, size_t size)
{
	if (watching && block) {
		RIG_MUST(num_blocks < RIG_COUNT(blocks));
		blocks[num_blocks++] =
			(struct block){ (uintptr_t)block,
					(uintptr_t)block + size };
		usage.calls++;
	}
	return block;
}

static void *note_heap(void *block)
{
	return note(block, watching ? malloc_usable_size(block) : 0);
}

static void forget(const void *block)
{
	if (!watching || !block)
		return;
	usage.calls++;
	for (size_t i = 0; i < num_blocks; i++)
		if (blocks[i].start == (uintptr_t)block)
			blocks[i] = blocks[--num_blocks];
}

static size_t resident_bytes(struct block block)
{
	uintptr_t page_size = getpagesize();
	size_t bytes = 0;

	while (block.start < block.end) {
		uintptr_t page = block.start & -page_size;
		uintptr_t next = page + page_size;
		unsigned char state;

		RIG_MUST(!mincore((void *)page, page_size, &state));
		if (state & 1)
			bytes += (next < block.end ? next : block.end) -
				 block.start;
		block.start = next;
	}
	return bytes;
}

struct heap_usage heap_take(void)
{
	struct heap_usage taken = usage;

	for (; num_blocks; num_blocks--) {
		struct block block = blocks[num_blocks - 1];

		taken.allocated += block.end - block.start;
		taken.resident += resident_bytes(block);
	}
	usage = (struct heap_usage){ 0 };
	return taken;
}

void *malloc(size_t size)
{
	return note_heap(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
	return note_heap(__libc_calloc(count, size));
}

void *realloc(void *old, size_t size)
{
	forget(old);
	return note_heap(__libc_realloc(old, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return note_heap(__libc_memalign(alignment, size));
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
	*block = aligned_alloc(alignment, size);
	return *block ? 0 : ENOMEM;
}

void free(void *block)
{
	forget(block);
	__libc_free(block);
}

void *mmap(void *at, size_t size, int protection, int flags, int fd,
	   off_t offset)
{
	void *pages = (void *)syscall(SYS_mmap, at, size, protection, flags, fd,
				      offset);

	if (!watching || pages == MAP_FAILED)
		return pages;
	if (flags & MAP_ANONYMOUS)
		return note(pages, size);
	usage.mapped += size;
	return pages;
}
