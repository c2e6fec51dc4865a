// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Rings wrap, fill, refuse bad requests and complete in any order. */
#include "scenario.h"

static void counters_wrap(void)
{
	/* Odd sizes, so that no lap lines up with another. */
	PAIR(.cap = { 32, 21, 1, 3, 0 }, .cq_depth = 64);
	pass_messages(tx, rx, 5);
	pass_messages(tx, rx, 66000);
	expect_nothing(tx);
	expect_nothing(rx);
}

static void full_send_queue(void)
{
	PAIR(.cap = { 32, 64, 1, 1, 0 });
	for (uint64_t lap = 0; lap < 3; lap++) {
		struct ibv_wc wc;

		post_recvs(rx, 0, 33);
		post_sends(tx, 0, 32);
		efasim_step();
		/* Completed is not enough: it has to be polled. */
		assert_int_equal(try_post(tx, rig_wr(tx, IBV_WR_SEND, 0, 0, 8)),
				 ENOMEM);
		rig_wait(tx, 1, &wc);
		post_send(tx, wc.wr_id, 8);
		assert_int_equal(try_post(tx, rig_wr(tx, IBV_WR_SEND, 0, 0, 8)),
				 ENOMEM);
		expect_all(tx, 0, 32, EFA_IO_OK);
		expect_all(rx, 0, 33, EFA_IO_OK);
	}
}

static void list_longer_than_the_room(void)
{
	struct rig_wr wrs[40];
	int posted;

	PAIR(.cap = { 32, 64, 1, 1, 0 });
	post_recvs(rx, 0, 64);
	for (size_t i = 0; i < RIG_COUNT(wrs); i++)
		wrs[i] = rig_wr(tx, IBV_WR_SEND, i, 0, 8);
	assert_int_equal(rig_post(tx, wrs, 40, &posted), ENOMEM);
	assert_int_equal(posted, variant.extended ? 0 : 32);
	if (!posted)
		post_sends(tx, 0, 32);
	expect_all(tx, 0, 32, EFA_IO_OK);
	expect_all(rx, 0, 32, EFA_IO_OK);
	expect_nothing(rx);
}

static void bad_request_on_a_full_queue(void)
{
	struct rig_wr wr;

	PAIR(.cap = { 32, 32, 1, 1, 0 });
	pass_messages(tx, rx, 1);
	post_sends(tx, 0, 32);
	wr = rig_wr(tx, IBV_WR_SEND, 0, 0, 8);
	wr.num_sge = 3;
	assert_int_equal(rig_post_list(tx->qp, &wr, 1, NULL), ENOMEM);
}

static void full_receive_queue(void)
{
	PAIR(.cap = { 32, 8, 1, 2, 0 });
	post_recvs(rx, 0, 8);
	for (uint64_t id = 0; id < 30; id++) {
		assert_int_equal(rig_post_recv(rx, 99, 0, 8), ENOMEM);
		post_send(tx, id, 8);
		expect(tx, id, EFA_IO_OK);
		expect(rx, id, EFA_IO_OK);
		post_recvs(rx, id + 8, 1);
	}
}

static void visible_completion_has_freed_its_slot(void)
{
	struct ibv_poll_cq_attr attr = { 0 };

	PAIR(.cap = { 32, 8, 1, 1, 0 });
	post_recvs(rx, 0, 8);
	post_send(tx, 1, 8);
	expect(tx, 1, EFA_IO_OK);
	assert_int_equal(ibv_start_poll(rx->cq, &attr), 0);
	assert_int_equal(rig_post_recv(rx, 8, 0, 8), DIFFER(0, ENOMEM));
	assert_int_equal(rx->cq->wr_id, 0);
	ibv_end_poll(rx->cq);
}

static struct rig_wr bad_request(int kind, uint64_t id)
{
	struct rig_wr wr = rig_wr(tx, IBV_WR_SEND, id, 0, 33);

	if (kind == 0)
		wr.num_sge = 3;
	else if (kind == 1)
		wr.flags |= IBV_SEND_INLINE;
	else if (kind == 2)
		wr.flags |= IBV_SEND_FENCE;
	else
		wr.flags |= IBV_SEND_SOLICITED;
	return wr;
}

/* A list keeps what came before the bad request. A batch keeps nothing. */
static void bad_send_at_each_position(void)
{
	enum {
		LENGTH = 20
	};
	struct rig_wr wrs[LENGTH];
	int posted;

	PAIR(.cap = { 32, 32, 2, 1, 32 });
	for (int bad = 0; bad < 4 * LENGTH; bad++) {
		for (int i = 0; i < LENGTH; i++)
			wrs[i] = rig_wr(tx, IBV_WR_SEND, i, 0, 8);
		wrs[bad % LENGTH] = bad_request(bad / LENGTH, 99);
		assert_int_equal(rig_post(tx, wrs, LENGTH, &posted), EINVAL);
		assert_int_equal(posted, variant.extended ? 0 : bad % LENGTH);
		if (posted) {
			post_recvs(rx, 0, posted);
			expect_all(tx, 0, posted, EFA_IO_OK);
			expect_all(rx, 0, posted, EFA_IO_OK);
		}
		pass_messages(tx, rx, 1);
	}
	post_sends(tx, 0, 32);
}

static void bad_receive_at_each_position(void)
{
	enum {
		LENGTH = 6
	};
	struct ibv_recv_wr wrs[LENGTH], *bad_wr;
	struct ibv_sge sge[3];

	PAIR(.cap = { 32, 16, 1, 2, 0 });
	sge[0] = sge[1] = sge[2] = rig_sge(rx->mr, 0, 8);
	for (int bad = 0; bad < LENGTH; bad++) {
		for (int i = 0; i < LENGTH; i++)
			wrs[i] = (struct ibv_recv_wr){ i, &wrs[i + 1], sge,
						       i == bad ? 3 : 2 };
		wrs[LENGTH - 1].next = NULL;
		assert_int_equal(ibv_post_recv(rx->qp, wrs, &bad_wr), EINVAL);
		assert_ptr_equal(bad_wr, &wrs[bad]);
		post_recvs(rx, bad, 1);
		post_sends(tx, 0, bad + 1);
		expect_all(tx, 0, bad + 1, EFA_IO_OK);
		expect_all(rx, 0, bad + 1, EFA_IO_OK);
	}
}

static void negative_sge_count(void)
{
	struct ibv_recv_wr recv = { .num_sge = -1 }, *bad;
	struct rig_wr wr;

	PAIR();
	wr = rig_wr(tx, IBV_WR_SEND, 1, 0, 8);
	wr.num_sge = -1;
	assert_int_equal(rig_post_list(tx->qp, &wr, 1, NULL), EINVAL);
	wr.flags |= IBV_SEND_INLINE;
	assert_int_equal(rig_post_list(tx->qp, &wr, 1, NULL), EINVAL);
	assert_int_equal(ibv_post_recv(rx->qp, &recv, &bad), EINVAL);
	pass_messages(tx, rx, 1);
}

static void inline_lengths_that_wrap_round(void)
{
	struct rig_wr wr;

	PAIR();
	wr = rig_wr(tx, IBV_WR_SEND, 1, 0, 8);
	wr.flags |= IBV_SEND_INLINE;
	wr.num_sge = 2;
	wr.sge[1] = rig_sge(tx->mr, 0, UINT32_MAX - 3);
	assert_int_equal(try_post(tx, wr), EINVAL);
	pass_messages(tx, rx, 1);
}

/* Stock drops the upper bits, so the bad value names a real object. */
static void wide_numbers_are_cut_short(void)
{
	PAIR();
	for (int field = 0; field < 2; field++) {
		struct rig_wr wr = rig_wr(tx, IBV_WR_SEND, 1, 0, 8);

		if (field)
			wr.sge[0].lkey += 1 << 24;
		else
			wr.qp_num += 1 << 16;
		post_recv(rx, 2, 8);
		post(tx, wr);
		expect(rx, 2, EFA_IO_OK);
		expect(tx, 1, EFA_IO_OK);
	}
	rx->mr->lkey += 1 << 24;
	pass_messages(tx, rx, 1);
	rx->mr->lkey -= 1 << 24;
}

static void abort_across_the_wrap(void)
{
	struct ibv_qp_ex *qp;

	PAIR(.cap = { 32, 32, 1, 1, 0 });
	qp = ibv_qp_to_qp_ex(tx->qp);
	for (int round = 0; round < 12; round++) {
		struct rig_wr wr = rig_wr(tx, IBV_WR_SEND, 99, 0, 8);

		ibv_wr_start(qp);
		for (int i = 0; i < 20; i++)
			rig_wr_add(qp, &wr);
		ibv_wr_abort(qp);
		pass_messages(tx, rx, 7);
	}
	ibv_wr_start(qp);
	assert_int_equal(ibv_wr_complete(qp), 0);

	post_recvs(rx, 0, 32);
	post_sends(tx, 0, 32);
	expect_all(tx, 0, 32, EFA_IO_OK);
	expect_nothing(tx);
}

static int bursts_in_order(void)
{
	int in_order = 0;

	efasim_stop();
	PAIR();
	for (int burst = 0; burst < 20; burst++) {
		post_recvs(rx, 0, 48);
		post_sends(tx, 0x123456789a00 + burst, 48);
		in_order +=
			expect_all(tx, 0x123456789a00 + burst, 48, EFA_IO_OK);
		expect_all(rx, 0, 48, EFA_IO_OK);
	}
	return in_order;
}

static void completions_out_of_order(void)
{
	assert_in_range(bursts_in_order(), 0, 10);
}

static void in_order_on_request(void)
{
	assert_int_equal(bursts_in_order(), 20);
}

/* One request waits while the ring laps it many times. */
static void one_request_outlives_many_laps(void)
{
	struct rig_ep *slow = ENDPOINT();
	struct rig_wr wr;

	PAIR(.cap = { 32, 32, 1, 1, 0 });
	wr = rig_wr(tx, IBV_WR_SEND, 77, 0, 8);
	wr.qp_num = slow->qp->qp_num;
	post(tx, wr);
	pass_messages(tx, rx, 300);
	post_recv(slow, 1, 8);
	expect(slow, 1, EFA_IO_OK);
	expect(tx, 77, EFA_IO_OK);
}

/* The card deals the queues of a CQ out to its sub-CQs in turn. */
static void sub_cqs_take_turns(void)
{
	struct rig_ep *senders[4];
	int served[4] = { 0 };
	struct ibv_wc wc;

	rx = ENDPOINT(.cap = { 32, 256, 1, 1, 0 });
	post_recvs(rx, 0, 128);
	for (int i = 0; i < 4; i++) {
		senders[i] = ENDPOINT(.cq = i ? senders[0]->cq : NULL,
				      .recv_cq = rx->cq, .sig_all = true);
		rig_ep_connect(senders[i], rig_ep_address(rx));
		post_sends(senders[i], 100 * i, 32);
		efasim_step();
	}
	for (int i = 0; i < 16; i++) {
		assert_int_equal(poll_now(senders[0], 1, &wc), 1);
		served[wc.wr_id / 100]++;
	}
	/* With one ring, the first sender would have had all 16. */
	assert_int_equal(served[0], 8);
	assert_int_equal(served[1], 8);
}

static void qp_numbers_above_max_qp(void)
{
	PAIR();
	assert_true(tx->qp->qp_num > the_card()->attr.max_qp);
	pass_messages(tx, rx, 40);
	pass_messages(rx, tx, 40);
}

/* Past what a 16-bit counter holds: whatever is granted must work. */
static void huge_rings(void)
{
	struct efadv_device_attr *efa = &the_card()->efa;
	uint32_t depth;

	PAIR(.cap = { 32, 32, 1, 1, 0 }, .cq_depth = 1 << 17);
	rig_ep_destroy_qp(rx);
	rx->attr.cap.max_recv_wr = efa->max_rq_wr;
	rx->attr.cap.max_send_wr = the_card()->attr.max_qp_wr;
	assert_int_equal(rig_ep_create_qp(rx), 0);
	rig_qp_start(rx->qp, -1);
	link_up(tx, rx);
	depth = rx->attr.cap.max_recv_wr;
	assert_true(depth >= 32768);

	post_recvs(rx, 0, depth);
	for (uint64_t id = 0; id < 140000; id += 32) {
		post_sends(tx, id, 32);
		expect_all(tx, id, 32, EFA_IO_OK);
		expect_all(rx, id, 32, EFA_IO_OK);
		post_recvs(rx, id + depth, 32);
	}
}

static void tiny_rings(void)
{
	PAIR(.cap = { 1, 1, 1, 1, 0 }, .cq_depth = 1);
	assert_int_equal(tx->attr.cap.max_send_wr, 1);
	for (int i = 0; i < 10; i++)
		pass_messages(tx, rx, 1);
}

/* The limit is one 64-byte unit, and a wide descriptor takes two. */
static void batch_limit_below_one_descriptor(void)
{
	PAIR();
	pass_messages(tx, rx, 20);
	rig_ep_destroy_qp(tx);
	tx->attr.cap.max_inline_data = EFA_IO_INLINE_SIZE_WIDE;
	assert_int_equal(rig_ep_create_qp(tx), 0);
	rig_qp_start(tx->qp, -1);
	pass_messages(rx, tx, 1);
}

const struct scenario scenarios[] = {
	SCENARIO(counters_wrap, VARIANTS | IF_SCATTER,
		 "--model 0xefa0|" NEWEST),
	SCENARIO(full_send_queue, VARIANTS, GENERATIONS),
	SCENARIO(list_longer_than_the_room, VARIANTS | ON_CARD, GENERATIONS),
	SCENARIO(bad_request_on_a_full_queue, STOCK_65),
	SCENARIO(full_receive_queue, VARIANTS),
	SCENARIO(visible_completion_has_freed_its_slot, VARIANTS),
	SCENARIO(bad_send_at_each_position, VARIANTS | ON_CARD, GENERATIONS),
	SCENARIO(bad_receive_at_each_position, VARIANTS | IF_SCATTER),
	SCENARIO(negative_sge_count, VARIANTS | OURS_ONLY),
	SCENARIO(inline_lengths_that_wrap_round, VARIANTS),
	SCENARIO(wide_numbers_are_cut_short, VARIANTS),
	SCENARIO(abort_across_the_wrap, VARIANTS | ON_CARD, GENERATIONS),
	SCENARIO(completions_out_of_order, VARIANTS, GENERATIONS),
	SCENARIO(in_order_on_request, 0, "--in-order|--fault reorder=0"),
	SCENARIO(one_request_outlives_many_laps, VARIANTS, GENERATIONS),
	SCENARIO(sub_cqs_take_turns, VARIANTS, "--model 0xefa0"),
	SCENARIO(qp_numbers_above_max_qp, VARIANTS, "--set qpn_base=0xfc00"),
	SCENARIO(huge_rings, OURS_ONLY,
		 "--set max_cqe=1048576 --set max_rq_wr=1048576 "
		 "--set max_sq_wr=131072 --set max_llq_size=8388608"),
	SCENARIO(tiny_rings, VARIANTS, "--model 0xefa0"),
	SCENARIO(batch_limit_below_one_descriptor, STOCK_65,
		 NEWEST " --set max_tx_batch=1"),
	SCENARIOS_END,
};
