// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What takes several commands to show: states, limits, mappings, lifetimes. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "control.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define USE(file) (close(c.fd), c.fd = (file), c.owns_fd = false)
#define REPORT(error) report(#error, error)

static int move(uint32_t qp, uint8_t from, uint8_t to, uint32_t mask)
{
	modify_qp();
	c.in.modify.qp_handle = qp;
	c.in.modify.attr_mask = mask;
	c.in.modify.cur_qp_state = from;
	c.in.modify.qp_state = to;
	c.in.modify.sq_psn = 0x56;
	c.in.modify.rnr_retry = 3;
	return submit();
}

static void walk_to(uint32_t qp, uint8_t state)
{
	static const uint32_t needs[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN,
		[IBV_QPS_ERR] = 0,
	};

	for (uint8_t next = IBV_QPS_RESET; next <= state; next++)
		if (next != IBV_QPS_SQE &&
		    move(qp, 0, next, IBV_QP_STATE | needs[next]))
			printf("cannot reach state %u\n", next);
}

/* Prints, for each mask, the state that it leads to, or else the errno. */
static void try_transition(uint32_t qp, uint8_t from, uint8_t to)
{
	static const uint32_t masks[] = {
		0,
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
		IBV_QP_PKEY_INDEX | IBV_QP_QKEY,
		IBV_QP_CUR_STATE | IBV_QP_QKEY,
		IBV_QP_SQ_PSN,
		IBV_QP_SQ_PSN | IBV_QP_RNR_RETRY,
		IBV_QP_EN_SQD_ASYNC_NOTIFY,
	};
	bool moved = true;

	for (size_t i = 0; i < COUNT(masks); i++) {
		int error;

		if (moved)
			walk_to(qp, from);
		error = move(qp, from, to, IBV_QP_STATE | masks[i]);
		moved = !error;
		query_qp();
		c.in.query.qp_handle = qp;
		must();
		if (error)
			printf(" %s", strerrorname_np(error));
		else
			printf(" %u", c.out.query.qp_state);
	}
	putchar('\n');
}

static void transitions(const char *name, enum ibv_qp_type type)
{
	uint32_t qp = (create_qp(), c.arg[QP_TYPE].value = type, must());

	for (int from = IBV_QPS_RESET; from <= IBV_QPS_ERR; from++) {
		/* No command leads there. */
		if (from == IBV_QPS_SQE)
			continue;
		for (int to = IBV_QPS_RESET; to <= IBV_QPS_ERR; to++) {
			printf("%s from state %d to %d:", name, from, to);
			try_transition(qp, from, to);
		}
	}
	walk_to(qp, IBV_QPS_RTS);
	SHOW(query_qp, c.in.query.qp_handle = qp);
	TRY(attach_counter, c.arg[HANDLE].value = qp);
	REPORT(destroy(UVERBS_OBJECT_QP, qp));
}

static void exhaust(const char *name, void (*command)(void))
{
	uint32_t handles[1024];
	unsigned int count = 0;
	uint16_t object;
	int error;

	do {
		command();
		object = c.creates;
		error = submit();
		if (!error)
			handles[count++] = new_handle();
	} while (!error && count < COUNT(handles));

	printf("%s works %u times, and then", name, count);
	report("", error);
	while (count--)
		if (destroy(object, handles[count]))
			printf("cannot destroy number %u\n", count);
}

static int map(uint64_t key, size_t length, int protection, int flags)
{
	void *at = mmap(NULL, length, protection, flags, f.fd, (off_t)key);

	if (at == MAP_FAILED)
		return errno;
	munmap(at, length);
	return 0;
}

static void mappings(void)
{
	uint32_t cq = (create_cq(), c.arg[CQE].value = 256, must());
	struct efa_ibv_create_cq_resp ring = c.tail_out.cq;
	uint32_t qp = MAKE(create_qp);
	struct efa_ibv_create_qp_resp rings = c.tail_out.qp;

	REPORT(map(ring.q_mmap_key, ring.q_mmap_size, PROT_READ, MAP_SHARED));
	REPORT(map(ring.db_mmap_key, PAGE, PROT_WRITE, MAP_SHARED));
	REPORT(map(rings.rq_mmap_key, PAGE, PROT_WRITE, MAP_SHARED));
	REPORT(map(rings.llq_desc_mmap_key, PAGE, PROT_WRITE, MAP_SHARED));
	REPORT(map(rings.sq_db_mmap_key, PAGE, PROT_WRITE, MAP_SHARED));
	REPORT(map(rings.rq_db_mmap_key, PAGE, PROT_WRITE, MAP_SHARED));

	REPORT(map(ring.q_mmap_key, PAGE, PROT_READ, MAP_SHARED));
	REPORT(map(ring.q_mmap_key + PAGE, PAGE, PROT_READ, MAP_SHARED));
	REPORT(map(ring.q_mmap_key, ring.q_mmap_size, PROT_READ, MAP_PRIVATE));
	REPORT(map(rings.sq_db_mmap_key, 2UL * PAGE, PROT_WRITE, MAP_SHARED));
	REPORT(map(1ULL << 40, PAGE, PROT_READ, MAP_SHARED));
	REPORT(destroy(UVERBS_OBJECT_QP, qp));
	REPORT(map(rings.rq_mmap_key, PAGE, PROT_WRITE, MAP_SHARED));
	REPORT(destroy(UVERBS_OBJECT_CQ, cq));
}

static void shared_handles(void)
{
	uint32_t first = MAKE(create_ah);
	uint16_t number = c.tail_out.ah.efa_address_handle;
	uint32_t second = MAKE(create_ah);

	printf("two AHs for one GID share a number: %s\n",
	       c.tail_out.ah.efa_address_handle == number ? "yes" : "no");
	REPORT(destroy(UVERBS_OBJECT_AH, first));
	REPORT(destroy(UVERBS_OBJECT_AH, first));
	REPORT(destroy(UVERBS_OBJECT_AH, second));
}

static void contexts(void)
{
	int fresh = open(f.path, O_RDWR | O_CLOEXEC);

	TRY(alloc_pd, c.fd = fresh);
	TRY(query_device, c.fd = fresh);
	TRY(query_port_ex, c.fd = fresh);
	TRY(create_cq, c.fd = fresh);
	TRY(get_context, USE(fresh));
	TRY(get_context, USE(fresh));
	/* Handles belong to their context. */
	TRY(reg_mr, c.fd = fresh);
	close(fresh);
}

static void lifetimes(void)
{
	uint32_t ah = MAKE(create_ah);

	REPORT(destroy(UVERBS_OBJECT_PD, NO_SUCH));
	REPORT(destroy(UVERBS_OBJECT_QP, f.cq));
	REPORT(destroy(UVERBS_OBJECT_CQ, f.cq));
	REPORT(destroy(OBJECT_COUNTER, f.counter));
	REPORT(destroy(UVERBS_OBJECT_PD, f.pd));
	REPORT(destroy(UVERBS_OBJECT_QP, f.qp));
	REPORT(destroy(UVERBS_OBJECT_QP, f.qp));
	REPORT(destroy(OBJECT_COUNTER, f.counter));
	REPORT(destroy(UVERBS_OBJECT_CQ, f.cq));
	REPORT(destroy(UVERBS_OBJECT_PD, f.pd));
	REPORT(destroy(UVERBS_OBJECT_MR, f.mr));
	REPORT(destroy(UVERBS_OBJECT_PD, f.pd));
	REPORT(destroy(UVERBS_OBJECT_AH, ah));
	REPORT(destroy(UVERBS_OBJECT_PD, f.pd));
	TRY(reg_mr, AS_IS);
}

void run_sequences(void)
{
	transitions("SRD", IBV_QPT_DRIVER);
	transitions("UD", IBV_QPT_UD);
	exhaust("alloc_pd", alloc_pd);
	exhaust("create_cq", create_cq);
	exhaust("create_qp", create_qp);
	exhaust("create_counter", create_counter);
	mappings();
	shared_handles();
	contexts();
	lifetimes();
}
