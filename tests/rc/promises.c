// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: promises SEED [PATTERN]
 *
 * The eight promises of docs/rc.md. Each test's name starts with its number,
 * and tests/rc/mutants.sh shows that it fails without its mechanism.
 */
#include <stdlib.h>
#include <unistd.h>

#include "rc/pair.h"

enum {
	SIZE = 4 << 20,
	HALF = SIZE / 2,
	ROUNDS = 24,
	CHUNK = 48 << 10,
};

static uint64_t seed;

static uint32_t below(uint32_t limit)
{
	return rig_random(&seed) % limit;
}

static void open_some(struct side_attr attr)
{
	attr.size = SIZE;
	attr.extended = below(2);
	open_pair(attr);
	rig_fill(a.mem, HALF, rig_random(&seed));
}

static void post_unsignalled(struct request request)
{
	request.wr.send_flags &= ~IBV_SEND_SIGNALED;
	assert_int_equal(side_post(&a, &request, 1), 0);
}

static void write_quietly(size_t here, size_t there, uint32_t length)
{
	post_unsignalled(
		side_request(&a, IBV_WR_RDMA_WRITE, 0, here, there, length));
}

static uint8_t peek(size_t offset)
{
	return __atomic_load_n(b.mem + offset, __ATOMIC_ACQUIRE);
}

static void p1_sends_fill_receives_in_order(void **state)
{
	enum {
		COUNT = 200,
		SLOT = 20000
	};
	uint32_t lengths[COUNT], from[COUNT];

	open_some((struct side_attr){ .shared = below(2) });
	for (int i = 0; i < COUNT; i++) {
		struct request send;

		lengths[i] = below(below(4) ? 100 : SLOT);
		from[i] = below(HALF - SLOT);
		send = side_request(&a, IBV_WR_SEND_WITH_IMM, i, from[i], 0,
				    lengths[i]);
		side_receive(&b, i, i * SLOT, SLOT);
		if (i % 50 == 49)
			assert_int_equal(side_post(&a, &send, 1), 0);
		else
			post_unsignalled(send);
	}
	for (int i = 0; i < COUNT; i++) {
		struct ibv_wc wc = side_received(&b, i, IBV_WC_SUCCESS);

		assert_int_equal(wc.imm_data, i);
		assert_int_equal(wc.byte_len, lengths[i]);
		assert_memory_equal(b.mem + i * SLOT, a.mem + from[i],
				    lengths[i]);
	}
	for (int i = 49; i < COUNT; i += 50)
		side_sent(&a, i, IBV_WC_SUCCESS);
}

static void p1_a_cq_holds_only_the_signalled(void **state)
{
	open_some((struct side_attr){ .depth = 1024, .cq_depth = 1 });
	for (int i = 0; i < 1023; i++)
		write_quietly(64 * i, 64 * i, 64 * !(i % 16));
	side_do(&a, IBV_WR_RDMA_READ, 7, HALF, 0, 64);
	side_sent(&a, 7, IBV_WC_SUCCESS);
	assert_memory_equal(a.mem + HALF, a.mem, 64);
}

static void p2_requests_follow_earlier_writes(void **state)
{
	open_some((struct side_attr){});
	for (int i = 0; i < ROUNDS; i++) {
		static const enum ibv_wr_opcode followers[] = {
			IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM,
			IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD
		};
		enum ibv_wr_opcode opcode = followers[i % 4];
		size_t start = i * CHUNK, last = start + CHUNK - 8;
		bool fetches = opcode >= IBV_WR_RDMA_READ;

		if (!fetches)
			side_receive(&b, i, HALF, 8);
		write_quietly(start, start, CHUNK);
		side_do(&a, opcode, i, HALF, fetches ? last : HALF, 8);
		if (!fetches) {
			side_received(&b, i, IBV_WC_SUCCESS);
			assert_memory_equal(b.mem + last, a.mem + last, 8);
			assert_memory_equal(b.mem + start, a.mem + start,
					    CHUNK);
		}
		side_sent(&a, i, IBV_WC_SUCCESS);
		if (fetches)
			assert_memory_equal(a.mem + HALF, a.mem + last, 8);
	}
}

static void p2_overlapping_writes_land_in_order(void **state)
{
	static uint8_t model[2 * CHUNK];

	open_some((struct side_attr){});
	memset(model, 0, sizeof(model));
	for (int round = 0; round < 6; round++) {
		for (int i = 0; i < 12; i++) {
			uint32_t here = below(HALF - CHUNK),
				 there = below(CHUNK);
			uint32_t length = below(i % 3 ? CHUNK : 100);

			write_quietly(here, there, length);
			memcpy(model + there, a.mem + here, length);
		}
		side_do(&a, IBV_WR_RDMA_WRITE, round, 0, 0, 0);
		side_sent(&a, round, IBV_WC_SUCCESS);
		assert_memory_equal(b.mem, model, sizeof(model));
	}
}

/* The write passes on what the read has fetched. */
static void p2_a_fence_waits_for_reads(void **state)
{
	open_some((struct side_attr){});
	rig_fill(b.mem, HALF, rig_random(&seed));
	for (int i = 0; i < ROUNDS; i++) {
		size_t at = i * CHUNK;
		struct request write = side_request(&a, IBV_WR_RDMA_WRITE, i,
						    at, HALF + at, CHUNK);

		post_unsignalled(
			side_request(&a, IBV_WR_RDMA_READ, 0, at, at, CHUNK));
		write.wr.send_flags |= IBV_SEND_FENCE;
		assert_int_equal(side_post(&a, &write, 1), 0);
		side_sent(&a, i, IBV_WC_SUCCESS);
		assert_memory_equal(b.mem + HALF + at, b.mem + at, CHUNK);
	}
}

/* Each round spins on the last byte of the last of so many writes. */
static void spin_behind(int writes)
{
	uint32_t length = CHUNK / writes - below(100);

	open_some((struct side_attr){ .depth = 1024 });
	for (int i = 0; i < ROUNDS; i++) {
		size_t start = i * CHUNK + below(100),
		       end = start + writes * length;

		a.mem[end - 1] = 1;
		for (int j = 0; j < writes; j++)
			write_quietly(start + j * length, start + j * length,
				      length);
		WAIT_UNTIL(peek(end - 1));
		assert_memory_equal(b.mem + start, a.mem + start, end - start);
	}
}

static void p3_the_last_byte_shows_the_whole_write(void **state)
{
	spin_behind(1);
}

static void p4_the_last_byte_shows_earlier_writes(void **state)
{
	spin_behind(16);
}

static void p5_a_completed_write_is_placed(void **state)
{
	open_some((struct side_attr){});
	for (int i = 0; i < ROUNDS; i++) {
		uint32_t length = 1 + below(CHUNK);

		side_do(&a, IBV_WR_RDMA_WRITE, i, i * CHUNK, i * CHUNK, length);
		side_sent(&a, i, IBV_WC_SUCCESS);
		assert_memory_equal(b.mem + i * CHUNK, a.mem + i * CHUNK,
				    length);
	}
}

static void p5_a_completed_send_outlives_its_sender(void **state)
{
	struct ibv_wc wc;

	open_some((struct side_attr){ .shared = below(2) });
	side_do(&a, IBV_WR_SEND, 1, 0, 0, CHUNK);
	usleep(20000);
	assert_int_equal(side_poll(&a, a.send_cq, &wc), 0);
	side_receive(&b, 2, 0, CHUNK);
	side_sent(&a, 1, IBV_WC_SUCCESS);
	assert_int_equal(ibv_destroy_qp(a.qp), 0);
	a.qp = NULL;
	side_received(&b, 2, IBV_WC_SUCCESS);
	assert_memory_equal(b.mem, a.mem, CHUNK);
}

/* The sender has heard of a good receive, whose region then goes. */
static void p5_a_send_that_cannot_be_taken_fails_both(void **state)
{
	struct ibv_sge sge;
	struct ibv_mr *mr;
	struct ibv_wc wc;

	open_some((struct side_attr){});
	mr = rig_mr_create(b.pd, 4096, IBV_ACCESS_LOCAL_WRITE);
	sge = rig_sge(mr, 0, 4096);
	assert_int_equal(side_post_receive(&b, 1, &sge, 1), 0);
	rig_mr_destroy(mr);
	side_do(&a, IBV_WR_SEND, 2, 0, 0, 100);
	side_received(&b, 1, IBV_WC_LOC_PROT_ERR);
	wc = side_wait(&a, a.send_cq);
	if (wc.status)
		assert_int_equal(wc.status, IBV_WC_REM_OP_ERR);
	else
		side_expect_event(&a, IBV_EVENT_QP_FATAL);
	assert_int_equal(side_state(&a), IBV_QPS_ERR);
	assert_int_equal(side_state(&b), IBV_QPS_ERR);
}

/* Between the posts and the checks, neither side makes a verbs call. */
static void p6_progress_needs_no_calls(void **state)
{
	struct request add;

	open_some((struct side_attr){ .events = true });
	/* Both have been polling, so their threads are standing by. */
	for (int i = 0; i < 3; i++) {
		side_receive(&b, i, 0, 0);
		side_do(&a, IBV_WR_SEND, i, 0, 0, 0);
		side_received(&b, i, IBV_WC_SUCCESS);
		side_sent(&a, i, IBV_WC_SUCCESS);
	}
	add = side_request(&a, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, SIZE - 8,
			   SIZE - 8, 8);
	add.wr.wr.atomic.compare_add = 1;
	side_receive(&b, 9, HALF, HALF / 4);
	write_quietly(0, 0, HALF / 4);
	post_unsignalled(side_request(&a, IBV_WR_SEND, 0, 0, 0, HALF / 4));
	post_unsignalled(add);
	WAIT_UNTIL(peek(SIZE - 8));
	assert_memory_equal(b.mem, a.mem, HALF / 4);
	assert_memory_equal(b.mem + HALF, a.mem, HALF / 4);

	assert_int_equal(ibv_req_notify_cq(ibv_cq_ex_to_cq(a.send_cq), 0), 0);
	side_do(&a, IBV_WR_RDMA_READ, 10, HALF, 0, HALF / 4);
	take_cq_event(&a, a.send_cq);
	assert_memory_equal(a.mem + HALF, a.mem, HALF / 4);
}

static void p7_the_rest_are_flushed_in_order(void **state)
{
	int bad = below(20);

	open_some((struct side_attr){});
	for (int i = 0; i < 40; i++) {
		side_receive(&a, i, HALF, 100);
		side_receive(&b, i, 0, i == bad ? 10 : 100);
	}
	for (int i = 0; i < 40; i++)
		post_unsignalled(side_request(&a, IBV_WR_SEND, i, 0, 0, 100));
	side_sent(&a, bad, IBV_WC_REM_INV_REQ_ERR);
	for (int i = 0; i < 40; i++) {
		if (i > bad)
			side_sent(&a, i, IBV_WC_WR_FLUSH_ERR);
		side_received(&a, i, IBV_WC_WR_FLUSH_ERR);
		side_received(&b, i,
			      i < bad ? IBV_WC_SUCCESS :
			      i > bad ? IBV_WC_WR_FLUSH_ERR :
					IBV_WC_LOC_LEN_ERR);
	}
	side_do(&a, IBV_WR_SEND, 40, 0, 0, 100);
	side_sent(&a, 40, IBV_WC_WR_FLUSH_ERR);
}

static void p7_an_error_spares_earlier_reads(void **state)
{
	for (int round = 0; round < 4; round++) {
		close_pair(state);
		open_pair((struct side_attr){});
		assert_works(&a, &b);
		side_receive(&b, 0, 0, 1);
		for (int i = 0; i < 40; i++)
			side_do(&a, IBV_WR_RDMA_READ, i, 0, 0, 100);
		side_do(&a, IBV_WR_SEND, 40, 100, 0, 2);
		for (int i = 0; i < 40; i++)
			side_sent(&a, i, IBV_WC_SUCCESS);
		side_sent(&a, 40, IBV_WC_REM_INV_REQ_ERR);
	}
}

/* The target stops in the midst of a stream: in ERR, in RESET, or for good. */
static void p7_nothing_lands_through_a_stopped_qp(void **state)
{
	static uint8_t then[HALF];

	for (int way = 0; way < 3; way++) {
		struct ibv_wc wc;

		if (way)
			close_pair(state);
		open_some((struct side_attr){});
		a.mem[0] = 1;
		for (int i = 0; i < 8; i++)
			write_quietly(i * CHUNK, i * CHUNK, CHUNK);
		WAIT_UNTIL(peek(0));
		if (way == 2) {
			assert_int_equal(ibv_destroy_qp(b.qp), 0);
			b.qp = NULL;
		} else {
			assert_int_equal(rig_qp_move(b.qp, way ? IBV_QPS_RESET :
								 IBV_QPS_ERR),
					 0);
		}
		memcpy(then, b.mem, HALF);
		side_do(&a, IBV_WR_RDMA_WRITE, 1, 0, 8 * CHUNK, CHUNK);
		wc = side_wait(&a, a.send_cq);
		assert_int_equal(wc.status, IBV_WC_RETRY_EXC_ERR);
		assert_memory_equal(b.mem, then, HALF);
	}
}

/* Another QP on the peer's card, and one on ours, both aim at b. */
static void p8_strangers_are_turned_away(void **state)
{
	open_some((struct side_attr){});
	side_receive(&b, 1, 0, 100);
	for (int i = 0; i < 2; i++) {
		struct side stranger = side_sibling(i ? &b : &a);

		stranger.attr.impatient = true;
		side_connect(&stranger, side_address(&b));
		side_do(&stranger, i ? IBV_WR_SEND : IBV_WR_RDMA_WRITE, 2, 0, 0,
			100);
		side_sent(&stranger, 2, IBV_WC_RETRY_EXC_ERR);
		assert_int_equal(ibv_destroy_qp(stranger.qp), 0);
	}
	assert_int_equal(b.mem[0] | memcmp(b.mem, b.mem + 1, 100), 0);
	side_do(&a, IBV_WR_SEND, 3, 0, 0, 100);
	side_received(&b, 1, IBV_WC_SUCCESS);
	assert_memory_equal(b.mem, a.mem, 100);
}

/* Atomics take the software path on every card. */
static void p8_software_checks_like_a_card(void **state)
{
	enum {
		KEY,
		PD,
		RIGHTS,
		BEFORE,
		BEYOND,
		GONE,
		WAYS
	};

	for (int way = 0; way < WAYS; way++) {
		struct request add;
		struct ibv_pd *other;
		struct ibv_mr *mr;

		if (way)
			close_pair(state);
		open_pair((struct side_attr){});
		other = ibv_alloc_pd(b.context);
		mr = ibv_reg_mr(way == PD ? other : b.pd, b.mem + 4096, 4096,
				ALL_ACCESS &
					~(way == RIGHTS ?
						  IBV_ACCESS_REMOTE_ATOMIC :
						  0));
		assert_non_null(mr);
		a.peer.rkey = mr->rkey ^ (way == KEY ? 0x5500 : 0);
		add = side_request(&a, IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0,
				   way == BEFORE ? 4088 :
				   way == BEYOND ? 8192 :
						   4096,
				   8);
		add.wr.wr.atomic.compare_add = 1;
		if (way == GONE)
			assert_int_equal(ibv_dereg_mr(mr), 0);
		assert_int_equal(side_post(&a, &add, 1), 0);
		side_sent(&a, 1, IBV_WC_REM_ACCESS_ERR);
		side_expect_event(&b, IBV_EVENT_QP_ACCESS_ERR);
		assert_int_equal(b.mem[0] | memcmp(b.mem, b.mem + 1, 3 * 4096),
				 0);
		assert_true(way == GONE || !ibv_dereg_mr(mr));
		assert_int_equal(ibv_dealloc_pd(other), 0);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(p1_sends_fill_receives_in_order),
		PAIR_TEST(p1_a_cq_holds_only_the_signalled),
		PAIR_TEST(p2_requests_follow_earlier_writes),
		PAIR_TEST(p2_overlapping_writes_land_in_order),
		PAIR_TEST(p2_a_fence_waits_for_reads),
		PAIR_TEST(p3_the_last_byte_shows_the_whole_write),
		PAIR_TEST(p4_the_last_byte_shows_earlier_writes),
		PAIR_TEST(p5_a_completed_write_is_placed),
		PAIR_TEST(p5_a_completed_send_outlives_its_sender),
		PAIR_TEST(p5_a_send_that_cannot_be_taken_fails_both),
		PAIR_TEST(p6_progress_needs_no_calls),
		PAIR_TEST(p7_the_rest_are_flushed_in_order),
		PAIR_TEST(p7_an_error_spares_earlier_reads),
		PAIR_TEST(p7_nothing_lands_through_a_stopped_qp),
		PAIR_TEST(p8_strangers_are_turned_away),
		PAIR_TEST(p8_software_checks_like_a_card),
	};

	RIG_MUST(argc == 2 || argc == 3);
	seed = strtoull(argv[1], NULL, 0);
	cmocka_set_test_filter(argv[2]);
	if (!strcmp(getenv("EFA_RC") ?: "", "relaxed") && !argv[2])
		cmocka_set_skip_filter("p?_the_last_byte*");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
