// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Corners that random use seldom reaches, each set up on a stepped card. It has
 * two sub-CQs, and a max_cqe of 256, which leaves a CQ little headroom.
 */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/ioctl.h>

#include <cmocka.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "efa_io.h"
#include "efasim.h"
#include "lib/rig.h"
#include "robust/imports.h"

enum {
	DEPTH = 32,
	PATIENCE_MS = 20000,
};

static struct rig_card card;
/* The first owns the CQ, and outlives whatever befalls the second. */
static struct rig_ep first, second;

static void open_endpoint(struct rig_ep *ep, struct rig_ep_attr attr)
{
	rig_ep_open(ep, &card, &attr);
	rig_ep_connect(ep, rig_ep_address(ep));
}

/* Their queues together just fit the CQ. */
static void open_both(uint32_t receives)
{
	struct rig_ep_attr attr = { .cap = { DEPTH, receives, 1, !!receives,
					     0 },
				    .cq_depth = 2 * (DEPTH + receives) };

	open_endpoint(&first, attr);
	attr.cq = first.cq;
	open_endpoint(&second, attr);
}

static int close_both(void **state)
{
	efasim_tap(NULL, NULL);
	rig_ep_close(&second);
	rig_ep_close(&first);
	return 0;
}

/* Has the card complete as many requests as both queues take. */
static void fill(const struct rig_ep *ep, unsigned int flags)
{
	bool sends = ep->attr.cap.max_recv_wr;
	struct rig_wr wr =
		rig_wr(ep, sends ? IBV_WR_SEND : IBV_WR_RDMA_READ, 1, 0, 8);

	wr.qp_num = ep->qp->qp_num;
	wr.flags = flags;
	while (sends && !rig_post_recv(ep, 2, 64, 8))
		;
	while (!rig_post(ep, &wr, 1, NULL))
		;
	efasim_step();
}

static int drain(const struct rig_ep *ep)
{
	struct ibv_wc wc;
	int count = 0;

	while (rig_poll(ep->cq, false, 1, &wc))
		count += wc.qp_num == ep->qp->qp_num && !wc.status;
	return count;
}

static void reset(const struct rig_ep *ep)
{
	assert_int_equal(rig_qp_move(ep->qp, IBV_QPS_RESET), 0);
	rig_qp_start(ep->qp, -1);
}

/* Live entries keep stale ones in the ring, and must not be overwritten. */
static void reset_behind_live_entries(uint32_t receives)
{
	open_both(receives);
	fill(&first, IBV_SEND_SIGNALED);
	for (int i = 0; i < 20; i++) {
		fill(&second, 0);
		reset(&second);
	}
	assert_int_equal(drain(&first), DEPTH + receives);
	fill(&second, IBV_SEND_SIGNALED);
	assert_int_equal(drain(&second), DEPTH + receives);
}

static void stale_sends_leave_room(void **state)
{
	reset_behind_live_entries(0);
}

static void stale_entries_of_both_queues_leave_room(void **state)
{
	reset_behind_live_entries(DEPTH);
}

/* No queue that hides is left, but its hidden entries are. */
static void destroyed_queue_still_takes_room(void **state)
{
	struct rig_ep_attr attr = { .cap = { DEPTH, 0, 1, 0, 0 },
				    .cq_depth = 2 * DEPTH,
				    .sig_all = true };

	open_endpoint(&first, attr);
	attr.cq = first.cq;
	attr.sig_all = false;
	open_endpoint(&second, attr);
	fill(&first, 0);
	fill(&second, 0);
	rig_ep_close(&second);
	attr.sig_all = true;
	open_endpoint(&second, attr);
	fill(&second, 0);
	assert_int_equal(drain(&first), DEPTH);
}

/* More of them than any 16-bit count holds, and the last is overtaken. */
static void endless_unsignalled_run_still_holds_back(void **state)
{
	uint64_t deadline;
	struct rig_wr wr;

	open_both(DEPTH);
	wr = rig_wr(&first, IBV_WR_RDMA_WRITE, 1, 0, 0);
	wr.flags = 0;
	for (int i = 0; i < UINT16_MAX; i++) {
		assert_int_equal(rig_post(&first, &wr, 1, NULL), 0);
		efasim_step();
		assert_int_equal(drain(&first), 0);
	}
	wr.opcode = IBV_WR_SEND;
	assert_int_equal(rig_post(&first, &wr, 1, NULL), 0);
	wr = rig_wr(&first, IBV_WR_RDMA_WRITE, 2, 0, 0);
	assert_int_equal(rig_post(&first, &wr, 1, NULL), 0);
	efasim_step();
	assert_int_equal(drain(&first), 0);

	assert_int_equal(rig_post_recv(&first, 3, 0, 8), 0);
	deadline = rig_now_ms() + PATIENCE_MS;
	for (int got = 0; got < 2; got += drain(&first)) {
		assert_true(rig_now_ms() < deadline);
		efasim_step();
	}
}

/* A QP's sends complete on one sub-CQ, and its receives on the other. */
static void no_ring_starves_another(void **state)
{
	struct ibv_wc wc[2];

	open_both(DEPTH);
	fill(&first, IBV_SEND_SIGNALED);
	for (int i = 0; i < DEPTH; i++) {
		assert_int_equal(rig_poll(first.cq, i % 2, 1, &wc[0]), 1);
		assert_int_equal(rig_poll(first.cq, i % 2, 1, &wc[1]), 1);
		assert_int_not_equal(wc[0].opcode, wc[1].opcode);
	}
}

static uint32_t granted_depth;

/* A kernel that rounds a CQ's depth up, or down. */
static int ioctl_with_other_depth(int fd, unsigned long request,
				  struct ib_uverbs_ioctl_hdr *command)
{
	for (int i = 0; granted_depth && i < command->num_attrs; i++)
		if (command->object_id == UVERBS_OBJECT_CQ &&
		    command->method_id == UVERBS_METHOD_CQ_CREATE &&
		    command->attrs[i].attr_id == UVERBS_ATTR_CREATE_CQ_CQE)
			command->attrs[i].data = granted_depth;
	return ioctl(fd, request, command);
}

static void depth_that_the_kernel_grants_counts(void **state)
{
	struct rig_ep_attr attr = { .cap = { DEPTH, 0, 1, 0, 0 },
				    .cq_depth = 2 * DEPTH,
				    .efa_wc_flags = EFADV_WC_EX_WITH_SGID };

	assert_true(imports_replace(IMPORTS_IBVERBS, "ioctl",
				    ioctl_with_other_depth));
	granted_depth = 4 * DEPTH;
	open_endpoint(&first, attr);
	assert_int_equal(first.cq->cqe, granted_depth);
	granted_depth = DEPTH;
	open_endpoint(&second, attr);
	assert_int_equal(second.cq->cqe, granted_depth);
	granted_depth = 0;
	for (int lap = 0; lap < 10; lap++) {
		fill(&first, IBV_SEND_SIGNALED);
		assert_int_equal(drain(&first), DEPTH);
		fill(&second, IBV_SEND_SIGNALED);
		assert_int_equal(drain(&second), DEPTH);
	}
}

static bool replace_second;

/* What another thread may do once the kernel has let go of the number. */
static int ioctl_then_create(int fd, unsigned long request, void *command)
{
	int result = ioctl(fd, request, command);

	if (replace_second) {
		replace_second = false;
		RIG_MUST(!rig_ep_create_qp(&second));
	}
	return result;
}

static void namesake_in_mid_destroy_inherits_nothing(void **state)
{
	struct rig_ep_attr attr = { .cap = { DEPTH, DEPTH, 1, 1, 0 },
				    .cq_depth = 8 * DEPTH };
	uint32_t number;

	open_endpoint(&first, attr);
	attr.cq = first.cq;
	open_endpoint(&second, attr);
	number = second.qp->qp_num;
	fill(&second, IBV_SEND_SIGNALED);
	assert_true(
		imports_replace(IMPORTS_IBVERBS, "ioctl", ioctl_then_create));
	replace_second = true;
	assert_int_equal(ibv_destroy_qp(second.qp), 0);
	assert_int_equal(second.qp->qp_num, number);
	assert_int_equal(drain(&second), 0);

	rig_qp_start(second.qp, -1);
	fill(&second, IBV_SEND_SIGNALED);
	assert_int_equal(drain(&second), 2 * DEPTH);
}

static void call_all_sends(void *arg, enum efasim_tap_kind kind,
			   uint32_t qp_num, void *bytes, size_t length)
{
	struct efa_io_cqe *entry = bytes;

	if (kind == EFASIM_TAP_COMPLETION)
		entry->flags = (entry->flags & EFA_IO_CQE_PHASE) |
			       EFA_IO_SEND_QUEUE << EFA_IO_CQE_QUEUE_SHIFT;
}

static void repeated_completions_do_not_deepen_a_queue(void **state)
{
	struct rig_wr wrs[DEPTH + 1];

	open_both(DEPTH);
	efasim_tap(call_all_sends, NULL);
	fill(&first, IBV_SEND_SIGNALED);
	assert_in_range(drain(&first), DEPTH, 2 * DEPTH);
	for (size_t i = 0; i < RIG_COUNT(wrs); i++)
		wrs[i] = rig_wr(&first, IBV_WR_RDMA_READ, i, 0, 8);
	assert_int_equal(rig_post(&first, wrs, DEPTH + 1, NULL), ENOMEM);
}

int main(void)
{
#define CASE(name) cmocka_unit_test_teardown(name, close_both)
	const struct CMUnitTest cases[] = {
		CASE(stale_sends_leave_room),
		CASE(stale_entries_of_both_queues_leave_room),
		CASE(destroyed_queue_still_takes_room),
		CASE(endless_unsignalled_run_still_holds_back),
		CASE(no_ring_starves_another),
		CASE(depth_that_the_kernel_grants_counts),
		CASE(namesake_in_mid_destroy_inherits_nothing),
		CASE(repeated_completions_do_not_deepen_a_queue),
	};
	int failures;

	RIG_MUST(efasim_stop);
	efasim_stop();
	rig_card_open(&card, 0);
	failures = cmocka_run_group_tests(cases, NULL, NULL);
	rig_card_close(&card);
	return failures;
}
