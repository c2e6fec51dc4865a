// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A region never reaches the memory that has taken the place of its own, and
 * costs the same however many there are.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "verbs/scenario.h"

enum {
	SIZE = 1 << 20,
	LENGTH = 256,
	NEW = 0x4e,
};

/* libc's own, since a sanitizer's free() keeps its pages. */
void *__libc_malloc(size_t size);
void __libc_free(void *block);

static uint8_t *map(void *at, size_t size)
{
	void *pages =
		mmap(at, size, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);

	RIG_MUST(pages != MAP_FAILED);
	return pages;
}

static struct ibv_mr *register_at(void *start, size_t size)
{
	struct ibv_mr *mr =
		ibv_reg_mr(the_card()->pd, start, size, the_card()->access);

	assert_non_null(mr);
	return mr;
}

static struct rig_wr write_to(const struct ibv_mr *mr, size_t offset)
{
	struct rig_wr wr = rig_wr(tx, IBV_WR_RDMA_WRITE, 1, 0, LENGTH);

	wr.rkey = mr->rkey;
	wr.remote_addr = (uintptr_t)mr->addr + offset;
	return wr;
}

/* Neither a write into those bytes nor a send from them may succeed. */
static void expect_stale(const struct ibv_mr *mr, size_t offset)
{
	uint8_t *bytes = (uint8_t *)mr->addr + offset;
	struct rig_wr send = rig_wr(tx, IBV_WR_SEND, 2, 0, 0);

	memset(bytes, NEW, LENGTH);
	post(tx, write_to(mr, offset));
	expect(tx, 1, EFA_IO_REMOTE_BAD_ADDRESS);
	expect_misuse();
	expect_filled(bytes, LENGTH, NEW);

	send.sge[0] = rig_sge(mr, offset, LENGTH);
	post(tx, send);
	expect(tx, 2, EFA_IO_INVALID_LKEY);
	expect_misuse();
}

static void expect_sound(const struct ibv_mr *mr, size_t offset)
{
	rig_fill(tx->mem, LENGTH, offset + mr->rkey);
	post(tx, write_to(mr, offset));
	expect(tx, 1, EFA_IO_OK);
	assert_memory_equal((uint8_t *)mr->addr + offset, tx->mem, LENGTH);
}

static void unmap_and_map(uint8_t *start, size_t size)
{
	RIG_MUST(!munmap(start, size));
	map(start, size);
}

static void map_over(uint8_t *start, size_t size)
{
	map(start, size);
}

static void discard(uint8_t *start, size_t size)
{
	RIG_MUST(!madvise(start, size, MADV_DONTNEED));
}

static void move_away(uint8_t *start, size_t size)
{
	RIG_MUST(mremap(start, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
			map(NULL, size)) != MAP_FAILED);
	map(start, size);
}

/* As the hooks of MPI libraries do. */
static void unmap_past_libc(uint8_t *start, size_t size)
{
	RIG_MUST(!syscall(SYS_munmap, start, size));
	map(start, size);
}

static void (*const replacements[])(uint8_t *, size_t) = {
	unmap_and_map, map_over, discard, move_away, unmap_past_libc
};

static void replaced_pages_are_out_of_reach(void)
{
	PAIR();
	for (size_t i = 0; i < RIG_COUNT(replacements); i++) {
		uint8_t *start = map(NULL, SIZE);
		struct ibv_mr *old = register_at(start, SIZE), *fresh;

		expect_sound(old, 0);
		replacements[i](start, SIZE);
		fresh = register_at(start, SIZE);
		expect_stale(old, 0);
		expect_sound(fresh, 0);
		RIG_MUST(!ibv_dereg_mr(old) && !ibv_dereg_mr(fresh));
	}
}

static void other_pages_of_the_region_still_work(void)
{
	PAIR();
	for (size_t i = 0; i < RIG_COUNT(replacements); i++) {
		uint8_t *start = map(NULL, SIZE);
		struct ibv_mr *mr = register_at(start, SIZE);

		replacements[i](start + SIZE / 4, SIZE / 2);
		expect_sound(mr, SIZE / 4 - LENGTH);
		expect_stale(mr, SIZE / 4 - 1);
		expect_stale(mr, 3 * SIZE / 4 - 1);
		expect_sound(mr, 3 * SIZE / 4);
		RIG_MUST(!ibv_dereg_mr(mr));
	}
}

/* A cache of registrations that misses a free() does this. */
static void freed_buffer_is_out_of_reach(void)
{
	uintptr_t page = getpagesize();
	struct ibv_mr *mr;
	uint8_t *start;

	PAIR();
	RIG_MUST(start = __libc_malloc(64 * SIZE));
	mr = register_at(start, SIZE);
	__libc_free(start);
	map((void *)((uintptr_t)mr->addr & -page), page);
	expect_stale(mr, 0);
	RIG_MUST(!ibv_dereg_mr(mr));
	card_says("misuse: QP 0: .* key .* unmapped, replaced or discarded");
}

/* The file keeps its pages, so a card's are still the program's. */
static void discarding_shared_pages_changes_nothing(void)
{
	struct ibv_mr *mr;
	uint8_t *pages;

	PAIR();
	close(open_dmabuf(SIZE, &pages));
	mr = register_at(pages, SIZE);
	discard(pages, SIZE);
	expect_sound(mr, 0);
	RIG_MUST(!ibv_dereg_mr(mr));
}

static void registered_mapping_can_still_grow(void)
{
	uint8_t *start = map(NULL, SIZE);

	RIG_MUST(!ibv_dereg_mr(register_at(start + SIZE / 2, LENGTH)));
	assert_ptr_not_equal(mremap(start, SIZE, 2 * SIZE, MREMAP_MAYMOVE),
			     MAP_FAILED);
}

static long bytes_read(void)
{
	int fd = open("/proc/self/io", O_RDONLY);
	char text[64] = "";

	RIG_MUST(read(fd, text, sizeof(text) - 1) > 0 && !close(fd));
	return strtol(text + strlen("rchar:"), NULL, 10);
}

static long bytes_read_to_register(uint8_t *start)
{
	long before = bytes_read();

	RIG_MUST(!ibv_dereg_mr(register_at(start, LENGTH)));
	return bytes_read() - before;
}

/* What took the time was reading the list of mappings. */
static void registering_ignores_other_mappings(void)
{
	size_t page = getpagesize();
	uint8_t *pages = map(NULL, 2001 * page), *last = pages + 2000 * page;
	long alone;

	the_card();
	alone = bytes_read_to_register(last);
	for (int i = 1; i < 2000; i += 2)
		RIG_MUST(!mprotect(pages + i * page, page, PROT_NONE));
	assert_in_range(bytes_read_to_register(last), 0, alone + 1000);
}

const struct scenario scenarios[] = {
	SCENARIO(replaced_pages_are_out_of_reach, 0),
	SCENARIO(other_pages_of_the_region_still_work, 0),
	SCENARIO(freed_buffer_is_out_of_reach, 0),
	SCENARIO(discarding_shared_pages_changes_nothing, 0),
	SCENARIO(registered_mapping_can_still_grow, IDLE),
	SCENARIO(registering_ignores_other_mappings, IDLE),
	SCENARIOS_END,
};
