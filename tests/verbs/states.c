// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The QP state machine, and completions that outlive a QP or its RESET. */
#include "scenario.h"

static struct ibv_qp_attr query(struct rig_ep *ep)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_int_equal(ibv_query_qp(ep->qp, &attr,
				      IBV_QP_STATE | IBV_QP_QKEY |
					      IBV_QP_SQ_PSN | IBV_QP_RNR_RETRY,
				      &init),
			 0);
	return attr;
}

static int step_to(struct rig_ep *ep, enum ibv_qp_state to)
{
	struct ibv_qp_attr attr = { .qp_state = to,
				    .port_num = 1,
				    .qkey = RIG_QKEY };
	int mask = IBV_QP_STATE;

	if (to == IBV_QPS_INIT)
		mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
	if (to == IBV_QPS_RTS && ep->qp->state == IBV_QPS_RTR)
		mask |= IBV_QP_SQ_PSN;
	return ibv_modify_qp(ep->qp, &attr, mask);
}

static void walk_to(struct rig_ep *ep, enum ibv_qp_state to)
{
	for (int state = IBV_QPS_RESET; state <= to; state++)
		if (state != IBV_QPS_SQE)
			assert_int_equal(step_to(ep, state), 0);
}

static void every_transition(void)
{
	/* A row for each old state, a column for each new one. */
	static const char *const legal[] = {
		"++-----", "+++---+", "+--+--+", "+--++-+",
		"+--++-+", NULL,      "+-----+",
	};

	for (int ud = 0; ud < 2; ud++) {
		tx = ENDPOINT(.ud = ud);
		for (int from = 0; from <= IBV_QPS_ERR; from++)
			for (int to = 0; legal[from] && legal[from][to]; to++) {
				bool allowed = legal[from][to] == '+';

				walk_to(tx, from);
				assert_int_equal(step_to(tx, to),
						 allowed ? 0 : EINVAL);
				assert_int_equal(query(tx).qp_state,
						 allowed ? to : from);
			}
	}
}

static void attributes_are_kept_or_refused(void)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS,
				    .sq_psn = 77,
				    .qkey = 1234,
				    .rnr_retry = 3 };
	const int mask = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_QKEY;

	open_pair(ATTR(), ATTR(.ud = true));
	assert_int_equal(query(tx).rnr_retry, 7);
	walk_to(tx, IBV_QPS_RTR);
	walk_to(rx, IBV_QPS_RTR);
	assert_int_equal(ibv_modify_qp(tx->qp, &attr, IBV_QP_STATE), EINVAL);
	assert_int_equal(ibv_modify_qp(tx->qp, &attr, mask | IBV_QP_TIMEOUT),
			 EOPNOTSUPP);
	assert_int_equal(ibv_modify_qp(rx->qp, &attr, mask | IBV_QP_RNR_RETRY),
			 EINVAL);
	assert_int_equal(ibv_modify_qp(tx->qp, &attr, mask | IBV_QP_RNR_RETRY),
			 0);
	attr = query(tx);
	assert_int_equal(attr.sq_psn, 77);
	assert_int_equal(attr.qkey, 1234);
	assert_int_equal(attr.rnr_retry, 3);
}

static void posting_follows_the_state(void)
{
	PAIR();
	for (int state = IBV_QPS_RESET; state <= IBV_QPS_ERR; state++) {
		bool sends = state == IBV_QPS_RTS || state == IBV_QPS_SQD;
		bool receives = state != IBV_QPS_RESET && state != IBV_QPS_ERR;

		if (state == IBV_QPS_SQE)
			continue;
		walk_to(tx, state);
		assert_int_equal(try_post(tx, rig_wr(tx, IBV_WR_SEND, 1, 0, 8)),
				 sends ? 0 : EINVAL);
		assert_int_equal(rig_post_recv(tx, 2, 0, 8),
				 receives ? 0 : EINVAL);
	}
}

static void drained_queue_holds_its_sends(void)
{
	PAIR();
	post_recv(rx, 1, 8);
	assert_int_equal(step_to(tx, IBV_QPS_SQD), 0);
	post_send(tx, 2, 8);
	expect_nothing(rx);
	assert_int_equal(step_to(tx, IBV_QPS_RTS), 0);
	expect(rx, 1, EFA_IO_OK);
	expect(tx, 2, EFA_IO_OK);
}

static void error_state_flushes_both_queues(void)
{
	PAIR();
	pass_messages(tx, rx, 3);
	post_sends(tx, 0, 10);
	post_recvs(tx, 10, 10);
	expect_nothing(tx);
	assert_int_equal(step_to(tx, IBV_QPS_ERR), 0);
	expect_all(tx, 0, 20, EFA_IO_FLUSHED);
	expect_nothing(tx);
}

static void reset_gives_every_request_its_own_id(void)
{
	PAIR();
	post_recvs(rx, 1, 2);
	post_send(tx, 0, 8);
	expect(rx, 1, EFA_IO_OK);
	restart(rx, -1);
	post_recvs(rx, 3, 2);
	post_sends(tx, 0, 2);
	expect(rx, DIFFER(3, 4), EFA_IO_OK);
	expect(rx, 4, EFA_IO_OK);
}

static void reset_drops_unpolled_completions(void)
{
	PAIR(.cap = { 32, 32, 1, 1, 0 });
	for (int round = 0; round < 5; round++) {
		post_recvs(rx, 0, 10);
		post_sends(tx, 0, 7);
		efasim_step();
		restart(tx, -1);
		restart(rx, -1);

		post_sends(tx, 100, 32);
		expect_nothing(tx);
		expect_nothing(rx);
		assert_int_equal(try_post(tx, rig_wr(tx, IBV_WR_SEND, 0, 0, 8)),
				 ENOMEM);
		post_recvs(rx, 100, 32);
		expect_all(tx, 100, 32, EFA_IO_OK);
		expect_all(rx, 100, 32, EFA_IO_OK);
	}
}

/* With 64-bit ids, stock takes the completion without writing out of bounds. */
static void completion_from_before_reset(void)
{
	struct ibv_wc wc;

	PAIR();
	post_recv(rx, 1, 8);
	post_send(tx, 2, 8);
	expect(rx, 1, EFA_IO_OK);
	efasim_step();
	restart(tx, -1);
	assert_int_equal(poll_now(tx, 1, &wc), DIFFER(0, 1));
}

static void note_phase(void *phase, enum efasim_tap_kind kind, uint32_t qp_num,
		       void *bytes, size_t length)
{
	if (kind == EFASIM_TAP_SEND)
		*(int *)phase = ((struct efa_io_tx_meta *)bytes)->ctrl2 &
				EFA_IO_TX_PHASE;
}

static void reset_restarts_the_phase(void)
{
	static int phase;

	efasim_stop();
	PAIR(.cap = { 32, 32, 1, 1, 0 });
	efasim_tap(note_phase, &phase);
	pass_messages(tx, rx, 35);
	assert_int_equal(phase, 1);
	restart(tx, -1);
	phase = -1;
	pass_messages(tx, rx, 1);
	assert_int_equal(phase, DIFFER(0, 1));
	if (on_stock)
		expect_misuse();
}

static void recreate(struct rig_ep *ep, int times)
{
	uint32_t qp_num = ep->qp->qp_num;

	while (times--) {
		rig_ep_destroy_qp(ep);
		assert_int_equal(rig_ep_create_qp(ep), 0);
		assert_int_equal(ep->qp->qp_num, qp_num);
	}
	rig_qp_start(ep->qp, -1);
}

static void new_qp_inherits_nothing(void)
{
	static const int recreations[] = { 1, 2, 3, 256 };

	PAIR(.cap = { 32, 32, 1, 1, 0 });
	for (size_t i = 0; i < RIG_COUNT(recreations); i++) {
		post_recvs(rx, 0, 5);
		post_sends(tx, 0, 5);
		efasim_step();
		recreate(tx, recreations[i]);
		recreate(rx, recreations[i]);

		/* The new entries queue up behind the stale ones. */
		post_recvs(rx, 100, 32);
		post_sends(tx, 100, 32);
		expect_all(tx, 100, 32, EFA_IO_OK);
		expect_all(rx, 100, 32, EFA_IO_OK);
		expect_nothing(tx);
		expect_nothing(rx);
	}
	post_sends(tx, 0, 32);
	assert_int_equal(try_post(tx, rig_wr(tx, IBV_WR_SEND, 0, 0, 8)),
			 ENOMEM);
}

/*
 * A live QP's entry comes first, so the stale one has to stay in the ring. No
 * count of generations in 16 bits would tell it from the new QP's.
 */
static void stale_entry_outlasts_65536_qps(void)
{
	struct rig_ep *live;

	efasim_stop();
	PAIR(.cap = { 1, 1, 1, 1, 0 });
	live = ENDPOINT(.cq = tx->cq, .cap = { 1, 1, 1, 1, 0 });
	link_up(live, rx);
	for (int i = 0; i < 2; i++) {
		post_recv(rx, 0, 8);
		post_send(i ? tx : live, i, 8);
		expect(rx, 0, EFA_IO_OK);
	}
	recreate(tx, 65536);
	expect(live, 0, EFA_IO_OK);
	expect_nothing(tx);
	pass_messages(tx, rx, 1);
}

/* Its ids leave one bit for a generation, and it is recreated twice. */
static void stale_entry_of_the_deepest_queue(void)
{
	struct rig_ep *live;

	open_pair(ATTR(), ATTR(.cap = { 32, 32768, 1, 1, 0 }, .cq_depth = 256,
			       .sig_all = true));
	live = ENDPOINT(.cq = rx->cq, .sig_all = true);
	link_up(live, rx);
	post(live, rig_wr(live, IBV_WR_RDMA_READ, 1, 0, 8));
	efasim_step();
	post_recv(rx, 2, 8);
	post_send(tx, 3, 8);
	expect(tx, 3, EFA_IO_OK);
	recreate(rx, 2);
	post_recv(rx, 4, 8);
	expect(live, 1, EFA_IO_OK);
	assert_int_equal(poll_now(rx, 1, &(struct ibv_wc){ 0 }), DIFFER(0, 1));
}

static void stale_send_meets_a_reused_number(void)
{
	struct ibv_wc wc;

	PAIR();
	post_recv(rx, 1, 8);
	post_send(tx, 2, 8);
	efasim_step();
	recreate(tx, 1);
	assert_int_equal(poll_now(tx, 1, &wc), DIFFER(0, 1));
}

static void stale_unsolicited_write_meets_a_reused_number(void)
{
	struct ibv_wc wc;

	PAIR(.efa.flags = EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV);
	post(tx, rig_wr(tx, IBV_WR_RDMA_WRITE_WITH_IMM, 1, 0, 8));
	expect(tx, 1, EFA_IO_OK);
	recreate(rx, 1);
	assert_int_equal(poll_now(rx, 1, &wc), DIFFER(0, 1));
}

static void count_flushes(void *count, enum efasim_tap_kind kind,
			  uint32_t qp_num, void *bytes, size_t length)
{
	*(int *)count += kind == EFASIM_TAP_COMPLETION &&
			 ((struct efa_io_cqe *)bytes)->status == EFA_IO_FLUSHED;
}

/* The peer has no receives, so the sends are still out. */
static void destroy_flushes_the_sends(void)
{
	int flushes = 0;

	PAIR();
	post_sends(tx, 0, 5);
	post_recvs(tx, 10, 3);
	expect_nothing(tx);
	efasim_tap(count_flushes, &flushes);
	rig_ep_destroy_qp(tx);
	efasim_tap(NULL, NULL);
	assert_int_equal(flushes, 5);
}

/* The flushes come when a new QP of that number has requests of its own out. */
static void late_flush_meets_a_reused_number(void)
{
	static const uint32_t depths[] = { 32, 32, 64, 32, 4096, 32, 32 };
	static int flushes;

	efasim_stop();
	PAIR(.cap = { 32, 32, 1, 1, 0 });
	assert_int_equal(efasim_fault("flush=0"), 0);
	efasim_tap(count_flushes, &flushes);
	for (size_t i = 0; i < RIG_COUNT(depths); i++) {
		post_sends(tx, 0, 5);
		post_recvs(tx, 10, 3);
		expect_nothing(tx);
		flushes = 0;
		tx->attr.cap.max_send_wr = tx->attr.cap.max_recv_wr = depths[i];
		recreate(tx, 1);
		assert_int_equal(flushes, 0);
		post_recvs(tx, 100, 8);
		post_sends(rx, 0, 8);
		expect_all(tx, 100, 8, EFA_IO_OK);
		expect_all(rx, 0, 8, EFA_IO_OK);
		assert_int_equal(flushes, 8);
		expect_nothing(tx);
		pass_messages(tx, rx, 8);
	}
}

/* Whatever a card does at destroy and RESET, and whenever it does it. */
static void busy_qp_leaves_nothing_to_its_successor(void)
{
	struct rig_ep *deaf = ENDPOINT();

	PAIR(.cap = { 32, 32, 1, 1, 0 });
	for (int round = 0; round < 20; round++) {
		link_up(tx, deaf);
		post_sends(tx, 0, 32);
		post_recvs(tx, 0, 32);
		if (round % 2) {
			rig_ep_destroy_qp(tx);
			assert_int_equal(rig_ep_create_qp(tx), 0);
		}
		restart(tx, -1);
		link_up(tx, rx);
		pass_messages(rx, tx, 40);
		pass_messages(tx, rx, 64);
		expect_nothing(tx);
	}
}

/* RESET comes on the ring's second lap, whose phase is not that of the first.
 */
static void sends_go_out_after_reset_in_mid_lap(void)
{
	PAIR(.cap = { 32, 32, 1, 1, 0 });
	pass_messages(tx, rx, tx->attr.cap.max_send_wr + 3);
	restart(tx, -1);
	pass_messages(tx, rx, 3 * tx->attr.cap.max_send_wr);
}

static void stale_entries_do_not_end_a_poll(void)
{
	struct rig_ep *doomed;
	struct ibv_wc wc[32];

	PAIR();
	doomed = ENDPOINT(.cq = tx->cq);
	link_up(doomed, rx);
	post_recvs(rx, 0, 20);
	for (int i = 0; i < 10; i++) {
		post_send(doomed, 100, 8);
		efasim_step();
		post_send(tx, i, 8);
		efasim_step();
	}
	rig_ep_destroy_qp(doomed);
	assert_int_equal(poll_now(tx, 32, wc), DIFFER(10, -EINVAL));
	for (int i = 0; i < DIFFER(10, 0); i++)
		assert_int_equal(wc[i].wr_id, i);
}

/* Laps of stale entries alone: each must count as consumed. */
static void cq_with_no_qp_drains(void)
{
	PAIR(.cap = { 32, 32, 1, 1, 0 }, .cq_depth = 32, .sig_all = true);
	for (int lap = 0; lap < 6; lap++) {
		post_recvs(rx, 0, 20);
		post_sends(tx, 0, 20);
		expect_all(rx, 0, 20, EFA_IO_OK);
		rig_ep_destroy_qp(tx);
		expect_nothing(tx);
		assert_int_equal(rig_ep_create_qp(tx), 0);
		rig_qp_start(tx->qp, -1);
	}
	pass_messages(tx, rx, 40);
}

static void destroy_inside_an_open_poll(void)
{
	struct ibv_poll_cq_attr attr = { 0 };

	PAIR(.lockless = true);
	post_recvs(rx, 0, 3);
	post_sends(tx, 0, 3);
	expect_all(rx, 0, 3, EFA_IO_OK);
	assert_int_equal(ibv_start_poll(tx->cq, &attr), 0);
	rig_ep_destroy_qp(tx);
	assert_int_equal(ibv_wc_read_opcode(tx->cq), IBV_WC_SEND);
	assert_int_equal(ibv_next_poll(tx->cq), ENOENT);
	ibv_end_poll(tx->cq);
}

static void failed_destroy_leaves_a_working_object(void)
{
	PAIR();
	post_recv(rx, 1, 8);
	post_send(tx, 2, 8);
	efasim_step();
	assert_int_equal(efasim_fault("command=1:EINVAL"), 0);
	assert_int_equal(ibv_destroy_qp(tx->qp), EINVAL);
	assert_int_equal(efasim_fault("command=1:EINVAL"), 0);
	assert_int_equal(ibv_dereg_mr(tx->mr), EINVAL);
	assert_int_equal(efasim_fault("command=1:EINVAL"), 0);
	assert_int_equal(rig_qp_move(tx->qp, IBV_QPS_RESET), EINVAL);
	assert_int_equal(ibv_destroy_cq(cq_of(tx)), EBUSY);
	assert_int_equal(ibv_dealloc_pd(the_card()->pd), EBUSY);
	expect(tx, 2, EFA_IO_OK);
	expect(rx, 1, EFA_IO_OK);
	pass_messages(tx, rx, 100);
}

const struct scenario scenarios[] = {
	SCENARIO(every_transition, IDLE),
	SCENARIO(attributes_are_kept_or_refused, IDLE),
	SCENARIO(posting_follows_the_state, VARIANTS | IDLE),
	SCENARIO(drained_queue_holds_its_sends, 0),
	SCENARIO(error_state_flushes_both_queues, VARIANTS, GENERATIONS),
	SCENARIO(reset_gives_every_request_its_own_id, VARIANTS),
	SCENARIO(reset_drops_unpolled_completions, VARIANTS | OURS_ONLY,
		 GENERATIONS),
	SCENARIO(completion_from_before_reset, STOCK_65, NEWEST),
	SCENARIO(reset_restarts_the_phase, VARIANTS),
	SCENARIO(new_qp_inherits_nothing, VARIANTS | OURS_ONLY, GENERATIONS),
	SCENARIO(stale_entry_outlasts_65536_qps, OURS_ONLY),
	SCENARIO(stale_entry_of_the_deepest_queue, STOCK_65),
	SCENARIO(stale_send_meets_a_reused_number, VARIANTS | STOCK_65, NEWEST),
	SCENARIO(stale_unsolicited_write_meets_a_reused_number,
		 VARIANTS | STOCK_65, NEWEST),
	SCENARIO(destroy_flushes_the_sends, 0),
	SCENARIO(late_flush_meets_a_reused_number, VARIANTS | OURS_ONLY,
		 GENERATIONS),
	SCENARIO(busy_qp_leaves_nothing_to_its_successor,
		 OURS_ONLY | UNVERIFIED, "|--fault flush=300us"),
	SCENARIO(sends_go_out_after_reset_in_mid_lap, OURS_ONLY | UNVERIFIED),
	SCENARIO(stale_entries_do_not_end_a_poll, VARIANTS | STOCK_65,
		 BOTH_ID_WIDTHS),
	SCENARIO(cq_with_no_qp_drains, VARIANTS | OURS_ONLY, GENERATIONS),
	SCENARIO(destroy_inside_an_open_poll, OURS_ONLY),
	SCENARIO(failed_destroy_leaves_a_working_object, STOCK_65),
	SCENARIOS_END,
};
