// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Rings in the device file, the program's memory and dma-bufs, and copies that
 * survive a bad pointer. The file holds the doorbells, a scratch area, and then
 * one ring after another.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "kernel/call.h"

enum {
	SCRATCH_SIZE = 4096
}; /* no copy is longer than a command */

static uint64_t locked_bytes; /* of this process */

size_t page_size(void)
{
	return getpagesize();
}

uint64_t page_align(uint64_t size)
{
	return (size + page_size() - 1) & ~(page_size() - 1);
}

static int map_file(int fd, uint64_t offset, size_t size, bool writable,
		    struct uverbs_memory *memory)
{
	void *map = mmap(NULL, size, PROT_READ | (writable ? PROT_WRITE : 0),
			 MAP_SHARED, fd, (off_t)offset);

	if (map == MAP_FAILED)
		return errno;
	memory->addr = memory->map = map;
	memory->map_size = size;
	return 0;
}

int memory_alloc_ring(struct uverbs_file *file, uint64_t size,
		      struct uverbs_memory *memory)
{
	size = page_align(size);
	if (!size)
		return 0;
	if (ftruncate(file->fd, (off_t)(file->size + size)) ||
	    map_file(file->fd, file->size, size, true, memory))
		return ENOMEM;

	memory->is_ring = true;
	memory->key = file->size;
	file->size += size;
	return 0;
}

int call_alloc_ring(struct call *call, uint64_t size,
		    struct uverbs_memory *memory)
{
	if (memory_alloc_ring(call->file, size, memory))
		return refuse(call, ENOMEM,
			      "there is no memory for a ring of %" PRIu64
			      " bytes",
			      size);
	return 0;
}

int memory_init(struct uverbs_file *file)
{
	int err = memory_alloc_ring(file, NIC_UAR_SIZE, &file->doorbells);

	file->scratch = file->size;
	file->size += page_align(SCRATCH_SIZE);
	return err;
}

void doorbell_key(struct uverbs_file *file, uint32_t offset, __u64 *key,
		  __u32 *page_offset)
{
	*page_offset = offset % page_size();
	*key = file->doorbells.key + offset - *page_offset;
}

void memory_release(struct uverbs_memory *memory)
{
	if (memory->is_ring)
		madvise(memory->map, memory->map_size, MADV_REMOVE);
	if (memory->map)
		munmap(memory->map, memory->map_size);
	if (memory->locked)
		watch_remove(&memory->watch);
	locked_bytes -= memory->locked;
}

void memory_begin(void)
{
	maps_open();
}

void memory_end(void)
{
	watch_end();
	maps_close();
}

void memory_after_fork(void)
{
	watch_after_fork();
	maps_close();
	locked_bytes = 0;
}

/*
 * The real kernel does the copy, and says EFAULT where we would crash. The
 * calls are raw because a sanitizer's wrappers would follow the pointer.
 */
static int copy(struct uverbs_file *file, uint64_t to, uint64_t from,
		size_t size)
{
	if (!size)
		return 0;
	if (size > SCRATCH_SIZE ||
	    syscall(SYS_pwrite64, file->fd, from, size, file->scratch) !=
		    size ||
	    syscall(SYS_pread64, file->fd, to, size, file->scratch) != size)
		return EFAULT;
	return 0;
}

int copy_from_user(struct uverbs_file *file, void *to, uint64_t from,
		   size_t size)
{
	return copy(file, (uintptr_t)to, from, size);
}

int copy_to_user(struct uverbs_file *file, uint64_t to, const void *from,
		 size_t size)
{
	return copy(file, to, (uintptr_t)from, size);
}

static void explain_unwatched(struct call *call, int err)
{
	static bool explained;

	if (!nic_host_config(call->file->host)->check || explained)
		return;
	explained = true;
	nic_explain(
		call->file->nic,
		"--check cannot see whether registered memory is replaced: userfaultfd: %s",
		strerror(err));
}

/*
 * Pinning would fault every page in. The list of mappings gives the same
 * verdict, and leaves a large unused pool costing nothing.
 */
static int watch_mapped(struct call *call, uint64_t start, uint64_t end,
			bool writable, struct watch *watch)
{
	struct mapping mapping;
	bool shared = false;

	for (uint64_t at = start; at < end; at = mapping.end) {
		int err = maps_find(at, &mapping);

		if (err && err != EFAULT)
			return refuse(
				call, ENOMEM,
				"the list of mappings in /proc is unreadable: %s",
				strerror(err));
		if (err || !(writable ? mapping.writable : mapping.readable))
			return refuse(call, EFAULT,
				      "the memory at %#" PRIx64 " is %s", at,
				      err	       ? "not mapped" :
				      mapping.readable ? "read-only" :
							 "unreadable");
		shared |= mapping.shared;
		err = watch_mapping(&mapping);
		if (err)
			explain_unwatched(call, err);
	}
	if (watch_add(watch, start & ~(page_size() - 1), page_align(end),
		      shared))
		return refuse(call, ENOMEM, "out of memory");
	return 0;
}

static int pin(struct call *call, const struct abi_buffer *buffer,
	       bool writable, struct uverbs_memory *memory)
{
	uint64_t limit = call->model->memlock_limit;
	uint64_t end = buffer->addr + buffer->length;
	uint64_t bytes = page_align(end) - (buffer->addr & ~(page_size() - 1));
	int err;

	if (limit && (bytes > limit || locked_bytes + bytes > limit))
		return refuse(call, ENOMEM,
			      "locking %" PRIu64 " bytes on top of %" PRIu64
			      " passes the locked-memory limit (memlock_limit) "
			      "of %" PRIu64 "; deregister some, or raise it",
			      bytes, locked_bytes, limit);
	err = watch_mapped(call, buffer->addr, end, writable, &memory->watch);
	if (err)
		return err;

	memory->addr = (void *)(uintptr_t)buffer->addr;
	memory->locked = bytes;
	locked_bytes += bytes;
	return 0;
}

static bool serves_as_dmabuf(int fd)
{
	struct statfs fs;

	return fcntl(fd, F_GET_SEALS) >= 0 ||
	       (!fstatfs(fd, &fs) && fs.f_type == DMA_BUF_MAGIC);
}

static int map_dmabuf(struct call *call, const struct abi_buffer *buffer,
		      bool writable, struct uverbs_memory *memory)
{
	uint64_t lead = buffer->addr % page_size();
	struct stat st;
	int err;

	if (fstat(buffer->fd, &st))
		return refuse(call, EBADF, "descriptor %d is not open",
			      buffer->fd);
	if (!serves_as_dmabuf(buffer->fd))
		return refuse(call, EINVAL,
			      "descriptor %d is neither a dma-buf nor a memfd",
			      buffer->fd);
	if (buffer->addr + buffer->length > st.st_size)
		return refuse(call, EINVAL,
			      "%" PRIu64 " bytes at offset %" PRIu64
			      " overrun a dma-buf of %jd",
			      buffer->length, buffer->addr,
			      (intmax_t)st.st_size);

	err = map_file(buffer->fd, buffer->addr - lead, lead + buffer->length,
		       writable, memory);
	if (err)
		return refuse(call, err, "the dma-buf cannot be mapped");
	memory->addr = (char *)memory->map + lead;
	return 0;
}

int memory_get(struct call *call, const struct abi_buffer *buffer,
	       bool writable, struct uverbs_memory *memory)
{
	uint64_t end = buffer->addr + buffer->length;

	if (buffer->flags || buffer->type > ABI_BUFFER_VA)
		return refuse(call, EINVAL,
			      "the buffer's type or flags are unknown");
	/* In mid-page Linux pins the page, and then finds no size that fits. */
	if (!buffer->length)
		return refuse(call,
			      buffer->addr % page_size() ? EOPNOTSUPP : EINVAL,
			      "the length must be at least 1");
	if (end < buffer->addr || page_align(end) < end)
		return refuse(call, EINVAL,
			      "%" PRIu64 " bytes from %#" PRIx64 " wrap round",
			      buffer->length, buffer->addr);

	if (buffer->type == ABI_BUFFER_VA)
		return pin(call, buffer, writable, memory);
	return map_dmabuf(call, buffer, writable, memory);
}
