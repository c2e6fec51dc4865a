// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each kind of --fault, the seed, dying peers, and what --check finds. */
#include <sys/mman.h>

#include "scenario.h"

static void ud_loses_packets(void)
{
	enum {
		SENT = 400
	};
	struct ibv_wc wc[SENT];
	int arrived;

	PAIR(.ud = true, .cap = { SENT, SENT, 1, 1, 0 });
	post_recvs(rx, 0, SENT);
	post_sends(tx, 0, SENT);
	expect_all(tx, 0, SENT, EFA_IO_OK);
	arrived = poll_now(rx, SENT, wc);
	/* A quarter is lost. The bounds are seven standard deviations out. */
	assert_in_range(arrived, 240, 360);
	assert_int_equal(efasim_counter("retrans_pkts"), 0);
}

/* Every message arrives exactly once, with its own bytes. */
static void check_exactly_once(int bursts)
{
	enum {
		BURST = 48
	};

	for (int burst = 0; burst < bursts; burst++) {
		uint64_t seen = 0;

		for (int i = 0; i < BURST; i++)
			memset(tx->mem + slot_offset(i), i, 8);
		post_recvs(rx, 0, BURST);
		post_sends(tx, 0, BURST);
		expect_all(tx, 0, BURST, EFA_IO_OK);
		expect_all(rx, 0, BURST, EFA_IO_OK);
		for (int i = 0; i < BURST; i++) {
			uint8_t *message = rx->mem + slot_offset(i);

			expect_filled(message, 8, *message);
			seen |= 1ULL << *message;
		}
		assert_int_equal(seen, (1ULL << BURST) - 1);
	}
}

static void srd_retransmits(void)
{
	PAIR();
	check_exactly_once(4);
	assert_true(efasim_counter("retrans_pkts") >= 10);
	rig_fill(rx->mem, 60000, 1);
	post(tx, rig_wr(tx, IBV_WR_RDMA_READ, 1, 0, 60000));
	expect(tx, 1, EFA_IO_OK);
	assert_memory_equal(tx->mem, rx->mem, 60000);
}

static void delay_holds_each_request(void)
{
	uint64_t start;

	PAIR();
	start = rig_now_ms();
	pass_messages(tx, rx, 1);
	assert_true(rig_now_ms() - start >= 30);
}

static void reordering_keeps_to_its_depth(void)
{
	struct ibv_wc wc[64];
	int most = 0;

	efasim_stop();
	PAIR();
	for (int burst = 0; burst < 20; burst++) {
		post_recvs(rx, 0, 64);
		post_sends(tx, 0, 64);
		assert_int_equal(poll_now(tx, 64, wc), 64);
		expect_all(rx, 0, 64, EFA_IO_OK);
		for (int i = 0; i < 64; i++) {
			int overtakers = 0;

			for (int j = 0; j < i; j++)
				overtakers += wc[j].wr_id > wc[i].wr_id;
			most = overtakers > most ? overtakers : most;
		}
	}
	assert_int_equal(most, 3);
}

static void forced_receiver_not_ready(void)
{
	PAIR();
	restart(tx, 2);
	post_recv(rx, 1, 8);
	post_send(tx, 2, 8);
	expect(tx, 2, EFA_IO_REMOTE_RNR);
	expect_nothing(rx);
	assert_int_equal(efasim_fault("rnr=50%"), 0);
	restart(tx, 7);
	restart(rx, 7);
	check_exactly_once(1);
}

static void chosen_error_on_the_nth_request(void)
{
	PAIR();
	for (int side = 0; side < 2; side++) {
		struct rig_ep *from = side ? rx : tx, *to = side ? tx : rx;

		pass_messages(from, to, 2);
		post_send(from, 3, 8);
		expect(from, 3, EFA_IO_REMOTE_ABORT);
		pass_messages(from, to, 5);
	}
}

static void nth_command_fails(void)
{
	struct ibv_context *context = the_card()->context;
	struct ibv_pd *pd;

	assert_int_equal(efasim_fault("command=2"), 0);
	assert_non_null(pd = ibv_alloc_pd(context));
	expect_null(ibv_alloc_pd(context), ENOMEM);
	assert_int_equal(ibv_dealloc_pd(pd), 0);
	assert_int_equal(efasim_fault("command=1:EINVAL"), 0);
	expect_null(ibv_alloc_pd(context), EINVAL);
}

static void wrong_specs_change_nothing(void)
{
	static const char *const specs[] = {
		"drop",		  "drop=2",	  "drop=1,bogus=1", "delay=5",
		"delay=2ms..1ms", "error=8",	  "error=256@1",    "error=8@0",
		"reorder=-1",	  "command=1:NO", "rnr=nan",
	};

	PAIR(.ud = true);
	for (size_t i = 0; i < RIG_COUNT(specs); i++)
		if (efasim_fault(specs[i]) != EINVAL)
			fail_msg("%s was accepted", specs[i]);
	pass_messages(tx, rx, 20);
}

static void unplugged_card(void)
{
	struct ibv_async_event event;

	/* libibverbs then takes EIO from a destroy command for success. */
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 1);

	PAIR();
	pass_messages(tx, rx, 1);
	assert_int_equal(efasim_fault("unplug=1ms"), 0);
	assert_int_equal(ibv_get_async_event(the_card()->context, &event), 0);
	assert_int_equal(event.event_type, IBV_EVENT_DEVICE_FATAL);
	ibv_ack_async_event(&event);
	expect_null(ibv_alloc_pd(the_card()->context), EIO);
	post_recv(rx, 1, 8);
	post_send(tx, 2, 8);
	expect_nothing(rx);
}

/* Takes messages, with the card's help alone, until it is told to go. */
static void sink_peer(void)
{
	rx = ENDPOINT();
	post_recvs(rx, 0, 64);
	connect_to_peer(rx);
	meet_peer();
}

static void send_expecting(unsigned int status)
{
	post_send(tx, status, 8);
	expect(tx, status, status);
}

/* On a busy machine the peer can miss a short timeout, so it gets more tries.
 */
static void send_until_answered(void)
{
	struct ibv_wc wc = { .status = IBV_WC_RESP_TIMEOUT_ERR };

	for (int i = 0; i < 50 && wc.status == IBV_WC_RESP_TIMEOUT_ERR; i++) {
		post_send(tx, 1, 8);
		rig_wait(tx, 1, &wc);
	}
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
}

static void partition_before_and_after_contact(void)
{
	tx = ENDPOINT();
	connect_to_peer(tx);
	assert_int_equal(efasim_fault("partition=0s"), 0);
	send_expecting(EFA_IO_UNREACH_REMOTE);
	card_says("fe80:.*status 15.*partition");
	assert_int_equal(efasim_fault("reorder=0"), 0);
	send_until_answered();
	assert_int_equal(efasim_fault("partition=0s"), 0);
	send_expecting(EFA_IO_UNRESP_REMOTE);
	card_says("fe80:.*status 13.*partition");
	assert_true(efasim_counter("unresponsive_remote_events") > 0);
	meet_peer();
}

static void partition_heals(void)
{
	uint64_t start;

	tx = ENDPOINT();
	connect_to_peer(tx);
	start = rig_now_ms();
	assert_int_equal(efasim_fault("partition=0s..50ms"), 0);
	send_expecting(EFA_IO_OK);
	assert_true(rig_now_ms() - start >= 50);
	meet_peer();
}

static void dying_peer(void)
{
	sink_peer();
	raise(SIGKILL);
}

static void killed_peer_gives_an_error(void)
{
	tx = ENDPOINT();
	connect_to_peer(tx);
	send_until_answered();
	meet_peer();
	await_peer_exit();
	send_expecting(EFA_IO_UNRESP_REMOTE);
	card_says("fe80:.*status 13");
}

static void print_order(struct rig_ep *ep, int count)
{
	struct ibv_wc wc[64];

	count = poll_now(ep, count, wc);
	assert_true(count > 1);
	for (int i = 0; i < count; i++)
		printf("%u ", ep == tx ? (unsigned int)wc[i].wr_id :
					 wc[i].imm_data >> 24);
}

static void seeded_run(bool ud)
{
	efasim_stop();
	PAIR(.ud = ud);
	post_recvs(rx, 0, 64);
	for (int i = 0; i < 64; i++) {
		struct rig_wr wr = rig_wr(tx, IBV_WR_SEND_WITH_IMM, i, 0, 8);

		wr.imm = i;
		post(tx, wr);
	}
	printf(TOLD_OUTCOME);
	print_order(rx, 64);
	print_order(tx, 64);
	putchar('\n');
}

static void seed_decides_the_order(void)
{
	seeded_run(false);
}

static void seed_decides_the_losses(void)
{
	seeded_run(true);
}

/* The send waits for a receive, so it is in flight until the caller acts. */
static struct ibv_mr *send_in_flight(void)
{
	struct ibv_mr *mr = rig_mr_create(the_card()->pd, 4096, 0);
	struct rig_wr wr;

	PAIR();
	pass_messages(tx, rx, 1);
	wr = rig_wr(tx, IBV_WR_SEND, 1, 0, 0);
	wr.sge[0] = rig_sge(mr, 0, 100);
	post(tx, wr);
	expect_nothing(tx);
	assert_int_equal(efasim_counter("misuse"), 0);
	return mr;
}

static void buffer_changed_in_flight(void)
{
	struct ibv_mr *mr = send_in_flight();

	((uint8_t *)mr->addr)[99]++;
	post_recv(rx, 2, 100);
	expect(tx, 1, EFA_IO_OK);
	expect_misuse();
	card_says("misuse: QP [0-9]+.*changed");
	rig_mr_destroy(mr);
}

static void region_deregistered_in_flight(void)
{
	assert_int_equal(ibv_dereg_mr(send_in_flight()), 0);
	post_recv(rx, 2, 100);
	expect(tx, 1, EFA_IO_INVALID_LKEY);
	expect_misuse();
	card_says("misuse.*deregistered");
}

static void region_unmapped_in_use(void)
{
	struct ibv_mr *mr = rig_mr_create(the_card()->pd, 4096, 0);
	struct rig_wr wr;
	struct ibv_wc wc;

	PAIR();
	pass_messages(tx, rx, 1);
	wr = rig_wr(tx, IBV_WR_SEND, 1, 0, 0);
	wr.sge[0] = rig_sge(mr, 0, 100);
	RIG_MUST(!munmap(mr->addr, mr->length));
	post_recv(rx, 2, 100);
	post(tx, wr);
	rig_wait(tx, 1, &wc);
	expect_misuse();
	card_says("misuse.*unmapped");
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void cq_overflow(void)
{
	struct ibv_wc wc;

	/* The flag takes it through efadv_create_cq(), which adds no headroom.
	 */
	open_pair(ATTR(),
		  ATTR(.cq_depth = 8, .efa_wc_flags = EFADV_WC_EX_WITH_SGID));
	for (int count = 8; count <= 9; count++) {
		assert_int_equal(efasim_counter("misuse"), 0);
		post_recvs(rx, 0, count);
		post_sends(tx, 0, count);
		expect_all(tx, 0, count, EFA_IO_OK);
		if (count == 8)
			expect_all(rx, 0, count, EFA_IO_OK);
	}
	poll_now(rx, 1, &wc);
	expect_misuse();
	card_says("misuse: CQ [0-9]+.*overflow");
}

static void ud_buffer_without_room_for_the_header(void)
{
	PAIR(.ud = true);
	post_recv(rx, 1, 100);
	post_send(tx, 2, 100);
	expect(tx, 2, EFA_IO_OK);
	expect(rx, 1, EFA_IO_BAD_LENGTH);
	expect_misuse();
	card_says("misuse.*40");
}

static void objects_left_at_exit_are_only_listed(void)
{
	static struct rig_card card;
	static struct rig_ep ep;

	rig_card_open(&card, 0);
	rig_ep_open(&ep, &card, &ATTR());
	card_says("left.*1 QP");
}

#define SHORT_TIMEOUT "--set timeout_ms=100"

/* MPICH closes its endpoint without waiting for its last small send. */
static void delayed_send_outlives_its_qp(void)
{
	PAIR();
	efasim_start();
	post_recvs(rx, 0, 1);
	assert_int_equal(efasim_fault("delay=20ms"), 0);
	post_send(tx, 0, 8);
	rig_ep_destroy_qp(tx);
	expect(rx, 0, EFA_IO_OK);
	assert_int_equal(rig_ep_create_qp(tx), 0);
}

const struct scenario scenarios[] = {
	SCENARIO(ud_loses_packets, 0, "--fault drop=0.25"),
	SCENARIO(
		srd_retransmits, 0,
		"--fault drop=20%|--fault drop=0.2,delay=0us..300us,reorder=9"),
	SCENARIO(delay_holds_each_request, 0,
		 "--fault delay=30ms|--fault delay=30ms..40ms"),
	SCENARIO(reordering_keeps_to_its_depth, 0, "--fault reorder=3"),
	SCENARIO(forced_receiver_not_ready, 0, "--fault rnr=1"),
	SCENARIO(chosen_error_on_the_nth_request, 0, "--fault error=8@3"),
	SCENARIO(nth_command_fails, IDLE),
	SCENARIO(wrong_specs_change_nothing, 0),
	SCENARIO(unplugged_card, 0),
	SCENARIO(partition_before_and_after_contact, STOCK_65, SHORT_TIMEOUT,
		 sink_peer),
	SCENARIO(partition_heals, 0, "--set timeout_ms=20000", sink_peer),
	SCENARIO(killed_peer_gives_an_error, 0, SHORT_TIMEOUT, dying_peer),
	SCENARIO(seed_decides_the_order, SEEDED, "--seed 1|--seed 2|--seed 1"),
	SCENARIO(seed_decides_the_losses, SEEDED,
		 "--fault drop=0.3 --seed 1|--fault drop=0.3 --seed 2|"
		 "--fault drop=0.3 --seed 1"),
	SCENARIO(buffer_changed_in_flight, 0),
	SCENARIO(region_deregistered_in_flight, 0),
	SCENARIO(region_unmapped_in_use, 0),
	SCENARIO(cq_overflow, 0),
	SCENARIO(ud_buffer_without_room_for_the_header, 0),
	SCENARIO(objects_left_at_exit_are_only_listed, IDLE),
	SCENARIO(delayed_send_outlives_its_qp, 0),
	SCENARIOS_END,
};
