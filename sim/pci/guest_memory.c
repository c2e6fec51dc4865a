// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Maps the guest's memory and checks every bus address against it. */
#include <errno.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "pci/guest_memory.h"

#define WINDOW_SIZE (1ULL << GUEST_ADDRESS_BITS)
#define BLANK (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static bool fits(uint64_t start, uint64_t size, uint64_t limit)
{
	return start <= limit && size <= limit - start;
}

int guest_memory_open(struct guest_memory *mem)
{
	mem->num_ranges = 0;
	mem->window = mmap(NULL, WINDOW_SIZE, PROT_NONE, BLANK, -1, 0);
	return mem->window == MAP_FAILED ? errno : 0;
}

void guest_memory_close(struct guest_memory *mem)
{
	munmap(mem->window, WINDOW_SIZE);
}

static const struct guest_range *find_overlap(const struct guest_memory *mem,
					      uint64_t start, uint64_t end)
{
	for (unsigned int i = 0; i < mem->num_ranges; i++)
		if (start < mem->ranges[i].end && mem->ranges[i].start < end)
			return &mem->ranges[i];
	return NULL;
}

int guest_memory_add(struct guest_memory *mem, uint64_t addr, uint64_t size,
		     int fd, uint64_t offset)
{
	struct stat file;

	if (fstat(fd, &file))
		return errno;
	/* A page past the end of the file would kill us with SIGBUS. */
	if (!fits(addr, size, WINDOW_SIZE) || !fits(offset, size, file.st_size))
		return EINVAL;
	if (find_overlap(mem, addr, addr + size))
		return EEXIST;
	if (mem->num_ranges == GUEST_MAX_RANGES)
		return ENOSPC;
	if (mmap(mem->window + addr, size, PROT_READ | PROT_WRITE,
		 MAP_SHARED | MAP_FIXED, fd, (off_t)offset) == MAP_FAILED)
		return errno;

	mem->ranges[mem->num_ranges++] =
		(struct guest_range){ .start = addr, .end = addr + size };
	return 0;
}

int guest_memory_remove(struct guest_memory *mem, uint64_t addr, uint64_t size)
{
	for (unsigned int i = mem->num_ranges; i-- > 0;) {
		struct guest_range *range = &mem->ranges[i];

		if (range->start < addr || range->end - addr > size)
			continue;
		if (mmap(mem->window + range->start, range->end - range->start,
			 PROT_READ | PROT_WRITE, BLANK | MAP_FIXED, -1,
			 0) == MAP_FAILED)
			return errno;
		*range = mem->ranges[--mem->num_ranges];
	}
	return 0;
}

void *guest_memory_at(const struct guest_memory *mem, uint64_t addr,
		      uint64_t size, size_t align)
{
	uint64_t next = addr;

	if (addr % align || !fits(addr, size, WINDOW_SIZE))
		return NULL;

	/* A buffer may run on from one range into its neighbour. */
	do {
		const struct guest_range *range =
			find_overlap(mem, next, next + 1);

		if (!range)
			return NULL;
		next = range->end;
	} while (next < addr + size);

	return mem->window + addr;
}
