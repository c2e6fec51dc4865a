// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Unsignalled sends. The card completes every request, in any order; the
 * provider has to hide successes and still keep the promises of verbs.
 */
#include "scenario.h"

/* A peer with no receive posted: a send to it stays in flight. */
static struct rig_ep *slow;

static struct rig_wr quiet(struct rig_wr wr)
{
	wr.flags &= ~IBV_SEND_SIGNALED;
	return wr;
}

static struct rig_wr send_wr(struct rig_ep *ep, uint64_t id)
{
	return rig_wr(ep, IBV_WR_SEND, id, slot_offset(id), 8);
}

/* The last of @count sends is signalled. */
static void post_group(struct rig_ep *ep, uint64_t first, int count)
{
	struct rig_wr wrs[RIG_MAX_LIST];

	for (int i = 0; i < count; i++)
		wrs[i] = quiet(send_wr(ep, first + i));
	wrs[count - 1].flags |= IBV_SEND_SIGNALED;
	assert_int_equal(rig_post(ep, wrs, count, NULL), 0);
}

static void post_stuck(uint64_t id)
{
	struct rig_wr wr = quiet(send_wr(tx, id));

	slow = ENDPOINT();
	wr.qp_num = slow->qp->qp_num;
	post(tx, wr);
}

static void unstick(void)
{
	post_recv(slow, 1, 8);
	expect(slow, 1, EFA_IO_OK);
}

/* Request 1 is stuck, so the completions of 2 to 4 are held back. */
static void hold_three(void)
{
	post_stuck(1);
	post_recvs(rx, 0, 3);
	post_sends(tx, 2, 3);
	expect_all(rx, 0, 3, EFA_IO_OK);
	expect_nothing(tx);
}

static void expect_whole_queue_free(void)
{
	int depth = tx->attr.cap.max_send_wr;

	post_recvs(rx, 0, depth);
	post_group(tx, 500, depth);
	assert_int_equal(try_post(tx, send_wr(tx, 0)), ENOMEM);
	expect_all(rx, 0, depth, EFA_IO_OK);
	expect(tx, 500 + depth - 1, EFA_IO_OK);
	expect_nothing(tx);
}

static void accepted_and_hidden(void)
{
	struct ibv_wc wc;

	for (int ud = 0; ud < 2; ud++) {
		PAIR(.ud = ud);
		post_recv(rx, 1, 64);
		assert_int_equal(try_post(tx, quiet(send_wr(tx, 2))),
				 DIFFER(0, EINVAL));
		assert_int_equal(poll_now(rx, 1, &wc), DIFFER(1, 0));
		expect_nothing(tx);
		pass_messages(rx, tx, 1);
	}
}

static void completion_waits_for_earlier_requests(void)
{
	PAIR();
	hold_three();
	unstick();
	expect_all(tx, 2, 3, EFA_IO_OK);
	expect_nothing(tx);
	expect_whole_queue_free();
}

static void held_completions_come_one_poll_at_a_time(void)
{
	struct ibv_wc wc;
	uint64_t seen = 0;

	PAIR();
	hold_three();
	unstick();
	efasim_step();
	for (int i = 0; i < 3; i++) {
		assert_int_equal(poll_now(tx, 1, &wc), 1);
		seen |= 1 << wc.wr_id;
	}
	assert_int_equal(seen, 0x1c);
	expect_nothing(tx);
}

static void completion_waits_for_no_later_request(void)
{
	efasim_stop();
	PAIR();
	post_recv(rx, 1, 8);
	post_group(tx, 1, 1);
	post_stuck(2);
	expect(tx, 1, EFA_IO_OK);
}

static void held_completion_keeps_its_fields(void)
{
	struct ibv_wc wc;

	PAIR();
	post_stuck(1);
	post(tx, rig_wr(tx, IBV_WR_RDMA_WRITE, 0xfedcba9876543210, 4096, 1234));
	expect_nothing(tx);
	/* Laps of the CQ, which overwrite the card's own entry. */
	pass_messages(rx, tx, 2 * 4096);
	unstick();
	wc = expect(tx, 0xfedcba9876543210, EFA_IO_OK);
	assert_int_equal(wc.opcode, IBV_WC_RDMA_WRITE);
	assert_int_equal(wc.qp_num, tx->qp->qp_num);
}

static void other_qps_are_not_held_up(void)
{
	struct rig_ep *other;

	PAIR();
	other = ENDPOINT(.cq = tx->cq);
	link_up(other, rx);
	hold_three();
	pass_messages(other, rx, 100);
	unstick();
	expect_all(tx, 2, 3, EFA_IO_OK);
}

static void failures_are_reported(void)
{
	struct rig_wr bad;

	PAIR();
	bad = quiet(send_wr(tx, 2));
	bad.qp_num = 200;
	post_recvs(rx, 0, 2);
	post(tx, quiet(send_wr(tx, 1)));
	post(tx, bad);
	post(tx, send_wr(tx, 3));
	expect(tx, 2, EFA_IO_REMOTE_BAD_DEST_QPN);
	expect(tx, 3, EFA_IO_OK);
	expect_all(rx, 0, 2, EFA_IO_OK);
	expect_whole_queue_free();
}

static void late_failure_comes_before_what_it_held(void)
{
	PAIR();
	hold_three();
	rig_ep_destroy_qp(slow);
	expect(tx, 1, EFA_IO_REMOTE_BAD_DEST_QPN);
	expect_all(tx, 2, 3, EFA_IO_OK);
}

static void error_state_releases_what_is_held(void)
{
	PAIR();
	hold_three();
	assert_int_equal(rig_qp_move(tx->qp, IBV_QPS_ERR), 0);
	expect(tx, 1, EFA_IO_FLUSHED);
	expect_all(tx, 2, 3, EFA_IO_OK);
}

static void reset_and_destroy_drop_what_is_held(void)
{
	struct ibv_wc wc;

	PAIR();
	for (int round = 0; round < 4; round++) {
		hold_three();
		if (round & 2) {
			/* Released, but not all handed over. */
			unstick();
			rig_wait(tx, 1, &wc);
		}
		if (round & 1) {
			rig_ep_destroy_qp(tx);
			assert_int_equal(rig_ep_create_qp(tx), 0);
		}
		restart(tx, -1);
		expect_nothing(tx);
		expect_whole_queue_free();
	}
}

static void aborted_requests_hold_nothing_back(void)
{
	struct ibv_qp_ex *qp;
	struct rig_wr wrs[2];

	PAIR(.extended = true);
	qp = ibv_qp_to_qp_ex(tx->qp);
	wrs[0] = wrs[1] = quiet(send_wr(tx, 1));
	ibv_wr_start(qp);
	rig_wr_add(qp, wrs);
	ibv_wr_abort(qp);
	pass_messages(tx, rx, 3);
	wrs[1].num_sge = 3;
	assert_int_equal(rig_post(tx, wrs, 2, NULL), EINVAL);
	pass_messages(tx, rx, 70);
	expect_whole_queue_free();
}

/* The receiver would see it, and so would --check, if a buffer came too soon.
 */
static void buffers_may_be_reused_after_a_signal(void)
{
	enum {
		GROUP = 16,
		GROUPS = 40
	};
	struct ibv_wc wc[GROUP];

	PAIR();
	for (uint64_t group = 0; group < GROUPS; group++) {
		memset(tx->mem, group + 1, GROUP * SLOT);
		post_recvs(rx, 0, GROUP);
		post_group(tx, 0, GROUP);
		rig_wait(tx, 1, wc);
		assert_int_equal(wc->wr_id, GROUP - 1);
		memset(tx->mem, 0, GROUP * SLOT);
		expect_all(rx, 0, GROUP, EFA_IO_OK);
		for (int i = 0; i < GROUP; i++)
			expect_filled(rx->mem + i * SLOT, 8, group + 1);
	}
}

static void cq_sized_for_signalled_requests_only(void)
{
	enum {
		DEPTH = 512,
		SENDERS = 4
	};
	struct rig_ep *senders[SENDERS];

	rx = ENDPOINT(.cap = { 32, SENDERS * DEPTH, 1, 1, 0 });
	for (int i = 0; i < SENDERS; i++) {
		senders[i] = ENDPOINT(.cap = { DEPTH, 1, 1, 1, 0 },
				      .cq = i ? senders[0]->cq : NULL,
				      .cq_depth = SENDERS);
		rig_ep_connect(senders[i], rig_ep_address(rx));
	}
	for (int lap = 0; lap < 6; lap++) {
		post_recvs(rx, 0, SENDERS * DEPTH);
		for (int i = 0; i < SENDERS; i++)
			post_group(senders[i], 1000 + i, DEPTH);
		for (int i = 0; i < SENDERS; i++)
			expect_all(rx, i * DEPTH, DEPTH, EFA_IO_OK);
		expect_all(senders[0], 1000 + DEPTH - 1, SENDERS, EFA_IO_OK);
		expect_nothing(senders[0]);
	}
}

/* A live entry that nobody polls keeps the stale ones in the ring. */
static void stale_hidden_entries_overflow_nothing(void)
{
	struct rig_ep *live;

	for (int destroy = 0; destroy < 2; destroy++) {
		open_pair(ATTR(.cap = { 32, 32, 1, 1, 0 }, .cq_depth = 128),
			  ATTR());
		live = ENDPOINT(.cap = { 32, 32, 1, 1, 0 }, .cq = tx->cq);
		link_up(live, rx);
		post(live, rig_wr(live, IBV_WR_RDMA_READ, 7, 0, 0));
		efasim_step();
		for (int round = 0; round < 40; round++) {
			struct rig_wr wr =
				rig_wr(tx, IBV_WR_RDMA_READ, 1, 0, 0);

			while (!try_post(tx, quiet(wr)))
				efasim_step();
			if (destroy) {
				rig_ep_destroy_qp(tx);
				assert_int_equal(rig_ep_create_qp(tx), 0);
			}
			restart(tx, -1);
		}
		expect(live, 7, EFA_IO_OK);
		expect_nothing(tx);
		expect_whole_queue_free();
	}
}

static void polling_frees_a_queue_that_signals_nothing(void)
{
	PAIR(.cap = { 32, 32, 1, 1, 0 });
	for (int lap = 0; lap < 5; lap++) {
		post_recvs(rx, 0, 32);
		for (int i = 0; i < 32; i++)
			post(tx, quiet(send_wr(tx, i)));
		expect_all(rx, 0, 32, EFA_IO_OK);
		expect_nothing(tx);
	}
}

/* The loop that ibv_get_cq_event(3) shows, until a completion comes. */
static uint64_t sleep_for_completion(void)
{
	struct ibv_wc wc;

	do {
		take_event(tx);
		assert_int_equal(ibv_req_notify_cq(cq_of(tx), 0), 0);
	} while (!poll_now(tx, 1, &wc));
	return wc.wr_id;
}

static void sleeper_is_woken(void)
{
	/* The second is too small for the send queue. */
	static const uint32_t cq_depths[] = { 512, 2 };

	for (size_t i = 0; i < RIG_COUNT(cq_depths); i++) {
		open_pair(ATTR(.channel = open_channel(),
			       .cq_depth = cq_depths[i]),
			  ATTR());
		assert_int_equal(ibv_req_notify_cq(cq_of(tx), 0), 0);
		for (int round = 0; round < 10; round++) {
			post_recvs(rx, 0, 40);
			post_group(tx, 0, 40);
			assert_int_equal(sleep_for_completion(), 39);
			expect_all(rx, 0, 40, EFA_IO_OK);
			expect_nothing(tx);
		}

		post_stuck(1);
		post_recv(rx, 0, 8);
		post_group(tx, 2, 1);
		take_event(tx);
		assert_int_equal(ibv_req_notify_cq(cq_of(tx), 0), 0);
		expect_nothing(tx);
		unstick();
		assert_int_equal(sleep_for_completion(), 2);
	}
}

static void sleeper_is_woken_by_any_qp(void)
{
	struct rig_ep *senders[4];
	uint64_t seed = 1;

	open_pair(ATTR(.channel = open_channel(), .cq_depth = 4), ATTR());
	for (size_t i = 0; i < RIG_COUNT(senders); i++) {
		senders[i] = ENDPOINT(.cq = tx->cq, .sig_all = !i);
		rig_ep_connect(senders[i], rig_ep_address(rx));
	}
	assert_int_equal(ibv_req_notify_cq(cq_of(tx), 0), 0);
	for (int round = 0; round < 200; round++) {
		size_t i = rig_random(&seed) % RIG_COUNT(senders);
		int count = i ? 1 + rig_random(&seed) % 8 : 1;

		post_recvs(rx, 0, count);
		post_group(senders[i], round, count);
		assert_int_equal(sleep_for_completion(), round + count - 1);
		expect_all(rx, 0, count, EFA_IO_OK);
	}
}

/* The caller arms first and makes the QP later. */
static void arming_covers_a_later_qp(void)
{
	struct rig_ep *owner = ENDPOINT(.channel = open_channel(),
					.cq_depth = 2, .sig_all = true);

	assert_int_equal(ibv_req_notify_cq(cq_of(owner), 0), 0);
	open_pair(ATTR(.cq = owner->cq), ATTR());
	post_recvs(rx, 0, 40);
	post_group(tx, 0, 40);
	assert_int_equal(sleep_for_completion(), 39);
}

/* The ring has 4096 entries, of which the caller may fill 64. */
static void refused_only_while_the_queues_could_overfill(void)
{
	struct rig_ep *deep;

	open_pair(ATTR(.cap = { 2048, 64, 1, 1, 0 }, .cq_depth = 64), ATTR());
	ENDPOINT(.cq = tx->cq, .cap = { 4096, 4096, 1, 1, 0 }, .sig_all = true);
	for (int round = 0; round < 2; round++) {
		post_recvs(rx, 0, 2);
		post_group(tx, 0, 2);
		expect_all(rx, 0, 2, EFA_IO_OK);
		expect(tx, 1, EFA_IO_OK);

		deep = ENDPOINT(.cq = tx->cq, .cap = { 2048, 0, 1, 0, 0 });
		assert_int_equal(try_post(tx, quiet(send_wr(tx, 1))), EINVAL);
		pass_messages(tx, rx, 1);
		rig_ep_destroy_qp(deep);
	}
	provider_says(
		"QP 0: an unsignalled send.*depth of 12352, and it has 4096");
}

static void expect_room_only_if_sized_for_all(struct rig_ep_attr attr,
					      const char *fault)
{
	for (attr.cq_depth = 64; attr.cq_depth <= 128; attr.cq_depth *= 2) {
		rx = ENDPOINT();
		assert_int_equal(efasim_fault(fault), 0);
		tx = open_endpoint(the_card(), attr);
		link_up(tx, rx);
		pass_messages(tx, rx, 200);
		assert_int_equal(try_post(tx, quiet(send_wr(tx, 1))),
				 attr.cq_depth < 128 ? EINVAL : 0);
	}
}

static void direct_cq_has_no_headroom(void)
{
	expect_room_only_if_sized_for_all(
		ATTR(.efa_wc_flags = EFADV_WC_EX_WITH_SGID), "");
}

static void kernel_may_refuse_the_headroom(void)
{
	expect_room_only_if_sized_for_all(ATTR(), "command=1");
}

#define OURS (VARIANTS | OURS_ONLY)

const struct scenario scenarios[] = {
	SCENARIO(accepted_and_hidden, VARIANTS),
	SCENARIO(completion_waits_for_earlier_requests, OURS, GENERATIONS),
	SCENARIO(held_completions_come_one_poll_at_a_time, OURS),
	SCENARIO(completion_waits_for_no_later_request, OURS),
	SCENARIO(held_completion_keeps_its_fields, OURS),
	SCENARIO(other_qps_are_not_held_up, OURS, GENERATIONS),
	SCENARIO(failures_are_reported, OURS),
	SCENARIO(late_failure_comes_before_what_it_held, OURS),
	SCENARIO(error_state_releases_what_is_held, OURS),
	SCENARIO(reset_and_destroy_drop_what_is_held, OURS, GENERATIONS),
	SCENARIO(aborted_requests_hold_nothing_back, OURS | ON_CARD),
	SCENARIO(buffers_may_be_reused_after_a_signal, OURS | ON_CARD,
		 "--fault delay=0us..300us|--model 0xefa0 --fault rnr=0.2"),
	SCENARIO(cq_sized_for_signalled_requests_only, OURS | ON_CARD,
		 GENERATIONS),
	SCENARIO(stale_hidden_entries_overflow_nothing, OURS,
		 "--set max_cqe=512|--model 0xefa0 --set max_cqe=512"),
	SCENARIO(polling_frees_a_queue_that_signals_nothing, OURS),
	SCENARIO(sleeper_is_woken, OURS, GENERATIONS),
	SCENARIO(sleeper_is_woken_by_any_qp, OURS | IF_EVENTS, GENERATIONS),
	SCENARIO(arming_covers_a_later_qp, OURS | IF_EVENTS),
	SCENARIO(refused_only_while_the_queues_could_overfill, OURS_ONLY),
	SCENARIO(direct_cq_has_no_headroom, OURS),
	SCENARIO(kernel_may_refuse_the_headroom, OURS_ONLY),
	SCENARIOS_END,
};
