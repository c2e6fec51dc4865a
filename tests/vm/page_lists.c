// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Writes to and reads from regions for which Linux builds each form of page
 * list, and checks that the bytes are where the program sees them.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/rig.h"

#define PAGE 4096UL
#define PROBE (2 * PAGE + 100)
#define PROBES 64
/*
 * A region is one small file, mapped over and over, so that 2 GiB cost 1 MiB.
 * With a prime number of pages, a slip by any likely distance shows.
 */
#define PERIOD (257 * PAGE)

static struct rig_card card;
static struct rig_ep ep;

static uint8_t *map_repeating(size_t size)
{
	uint8_t *start = mmap(NULL, size + PERIOD, PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = memfd_create("period", MFD_CLOEXEC);

	RIG_MUST(start != MAP_FAILED && fd >= 0 && !ftruncate(fd, PERIOD));
	for (size_t at = 0; at < size; at += PERIOD)
		RIG_MUST(mmap(start + at, PERIOD, PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED);
	close(fd);
	/* Touched in this order, neighbours are apart in physical memory. */
	for (size_t page = 0; page < PERIOD / PAGE; page++)
		start[page * 100 * PAGE % PERIOD] = 0;
	return start;
}

static void transfer(enum ibv_wr_opcode opcode, const struct ibv_mr *mr,
		     const uint8_t *place)
{
	struct rig_wr wr = rig_wr(&ep, opcode, 0, 0, PROBE);
	struct ibv_wc wc;

	wr.rkey = mr->rkey;
	wr.remote_addr = (uintptr_t)place;
	RIG_MUST(!rig_post(&ep, &wr, 1, NULL));
	rig_wait(&ep, 1, &wc);
	RIG_MUST(wc.status == IBV_WC_SUCCESS);
}

/* Probes both ends, and evenly between. */
static void check_region(uint8_t *start, size_t size)
{
	struct ibv_mr *mr = ibv_reg_mr(card.pd, start, size, card.access);

	RIG_MUST(mr);
	for (uint64_t i = 0; i <= PROBES; i++) {
		uint8_t *place = start + (size - PROBE) * i / PROBES;

		rig_fill(ep.mem, PROBE, 2 * i);
		transfer(IBV_WR_RDMA_WRITE, mr, place);
		RIG_MUST(!memcmp(place, ep.mem, PROBE));

		rig_fill(place, PROBE, 2 * i + 1);
		transfer(IBV_WR_RDMA_READ, mr, place);
		RIG_MUST(!memcmp(place, ep.mem, PROBE));
	}
	RIG_MUST(!ibv_dereg_mr(mr));
}

int main(void)
{
	/* A list of over 4 MiB cannot be contiguous in the kernel. */
	static const size_t sizes[] = { 3 * PAGE, 5 * PAGE, 3 * PERIOD,
					(2UL << 30) + PERIOD };
	size_t done;

	rig_card_open(&card, 0);
	rig_ep_open(&ep, &card, &(struct rig_ep_attr){ .extended = true });
	rig_ep_connect(&ep, rig_ep_address(&ep));

	for (done = 0; done < RIG_COUNT(sizes); done++)
		check_region(map_repeating(sizes[done] + PAGE) + 123,
			     sizes[done]);
	printf("%zu regions checked\n", done);

	rig_ep_close(&ep);
	rig_card_close(&card);
	return 0;
}
