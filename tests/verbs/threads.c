// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Threads that share queues, and calls that nest. Only the main thread may use
 * cmocka, so the others use RIG_MUST().
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <time.h>

#include "scenario.h"

enum {
	MESSAGES = 4000,
	WRITERS = 2
};

static atomic_bool done;
static _Thread_local void (*after_next_ioctl)(void);

/* Lets a scenario act between a command and the provider's next step. */
int ioctl(int fd, unsigned long request, ...)
{
	__typeof__(&ioctl) next = dlsym(RTLD_NEXT, "ioctl");
	void (*action)(void) = after_next_ioctl;
	va_list args;
	int result;

	va_start(args, request);
	result = next(fd, request, va_arg(args, void *));
	va_end(args);
	after_next_ioctl = NULL;
	if (action)
		action();
	return result;
}

static pthread_t spawn(void *(*function)(void *), void *arg)
{
	pthread_t thread;

	RIG_MUST(!pthread_create(&thread, NULL, function, arg));
	return thread;
}

static void join(pthread_t thread)
{
	RIG_MUST(!pthread_join(thread, NULL));
}

/* Gives another thread time to set @done: all it needs, if it is known to. */
static bool done_in_time(bool expected)
{
	uint64_t deadline = rig_now_ms() + (expected ? 20000 : 50);

	while (!done && rig_now_ms() < deadline)
		usleep(500);
	return done;
}

/* Reads, since they need nothing of the peer. Odd ones may be unsignalled. */
static void *post_reads(void *arg)
{
	const uint64_t *range = arg;

	for (uint64_t id = range[0]; id < range[0] + MESSAGES; id++) {
		struct rig_wr wr = rig_wr(tx, IBV_WR_RDMA_READ, id, 0, 0);
		int err;

		if (range[1] && id % 2 == 0)
			wr.flags = 0;
		while ((err = try_post(tx, wr)) == ENOMEM)
			sched_yield();
		RIG_MUST(!err);
	}
	return NULL;
}

static atomic_int times_seen[WRITERS * MESSAGES], left_to_see;

static void *reap(void *extended)
{
	struct ibv_wc wc[8];

	while (left_to_see) {
		int got = rig_poll(tx->cq, extended, RIG_COUNT(wc), wc);

		RIG_MUST(got >= 0);
		for (int i = 0; i < got; i++) {
			RIG_MUST(!wc[i].status &&
				 wc[i].wr_id < RIG_COUNT(times_seen));
			times_seen[wc[i].wr_id]++;
			left_to_see--;
		}
		if (!got)
			sched_yield();
	}
	return NULL;
}

static void share_one_queue(bool half_unsignalled)
{
	uint64_t ranges[WRITERS][2] = { { 0, half_unsignalled },
					{ MESSAGES, half_unsignalled } };
	pthread_t threads[3];

	PAIR();
	left_to_see = WRITERS * MESSAGES >> half_unsignalled;
	threads[0] = spawn(post_reads, ranges[0]);
	threads[1] = spawn(post_reads, ranges[1]);
	threads[2] = spawn(reap, tx);
	reap(NULL);
	for (size_t i = 0; i < RIG_COUNT(threads); i++)
		join(threads[i]);
	for (size_t id = 0; id < RIG_COUNT(times_seen); id++)
		assert_int_equal(times_seen[id], !half_unsignalled || id % 2);
	expect_nothing(tx);
}

static void two_posters_and_two_pollers(void)
{
	share_one_queue(false);
}

static void two_posters_of_unsignalled_requests(void)
{
	share_one_queue(true);
}

static void *post_bad_batches(void *unused)
{
	struct rig_wr wr = rig_wr(tx, IBV_WR_SEND, 0, 0, 8);

	wr.num_sge = 3;
	while (!done)
		RIG_MUST(try_post(tx, wr) == EINVAL);
	return NULL;
}

static void each_batch_gets_its_own_result(void)
{
	pthread_t thread;

	PAIR(.extended = true);
	thread = spawn(post_bad_batches, NULL);
	for (int i = 0; i < MESSAGES; i++)
		pass_messages(tx, rx, 1);
	done = true;
	join(thread);
}

/* Leaves one completion, with id 1, unpolled on each end. */
static void complete_one(void)
{
	post_recv(rx, 1, 8);
	post_send(tx, 1, 8);
	efasim_step();
}

static void poll_inside_an_open_batch(void)
{
	struct ibv_qp_ex *qp;
	struct rig_wr wr;

	PAIR();
	complete_one();
	qp = ibv_qp_to_qp_ex(tx->qp);
	wr = rig_wr(tx, IBV_WR_RDMA_READ, 2, 0, 8);
	ibv_wr_start(qp);
	rig_wr_add(qp, &wr);
	stock_dies_of(SPINS);
	expect(tx, 1, EFA_IO_OK);
	assert_int_equal(ibv_wr_complete(qp), 0);
	expect(tx, 2, EFA_IO_OK);
}

static void post_inside_an_open_poll(void)
{
	struct ibv_poll_cq_attr attr = { 0 };

	PAIR();
	complete_one();
	post_recv(rx, 2, 8);
	assert_int_equal(ibv_start_poll(tx->cq, &attr), 0);
	post_send(tx, 2, 8);
	ibv_end_poll(tx->cq);
	expect(tx, 2, EFA_IO_OK);
}

static void *poll_within_batch(void *barrier)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(tx->qp);
	struct ibv_wc wc;

	ibv_wr_start(qp);
	pthread_barrier_wait(barrier);
	rig_wait(tx, 1, &wc);
	RIG_MUST(!ibv_wr_complete(qp));
	return NULL;
}

/* One thread holds the queue and wants the CQ. The other has let the CQ go. */
static void poll_ends_while_another_thread_holds_a_batch(void)
{
	struct ibv_poll_cq_attr attr = { 0 };
	pthread_barrier_t barrier;
	pthread_t thread;

	PAIR();
	complete_one();
	complete_one();
	pthread_barrier_init(&barrier, NULL, 2);
	assert_int_equal(ibv_start_poll(tx->cq, &attr), 0);
	thread = spawn(poll_within_batch, &barrier);
	pthread_barrier_wait(&barrier);
	stock_dies_of(SPINS);
	ibv_end_poll(tx->cq);
	join(thread);
	expect_nothing(tx);
}

static void *create_qp(void *ep)
{
	RIG_MUST(!rig_ep_create_qp(ep));
	done = true;
	return NULL;
}

static struct rig_ep *newcomer;
static pthread_t creator;

static void let_newcomer_in(void)
{
	creator = spawn(create_qp, newcomer);
	done_in_time(on_stock);
}

static void number_reused_while_destroy_is_under_way(void)
{
	struct ibv_wc wc;
	uint32_t qp_num;

	PAIR();
	newcomer = ENDPOINT(.cq = tx->cq);
	rig_ep_destroy_qp(newcomer);
	qp_num = tx->qp->qp_num;
	after_next_ioctl = let_newcomer_in;
	rig_ep_destroy_qp(tx);
	assert_null(after_next_ioctl);
	join(creator);
	assert_int_equal(newcomer->qp->qp_num, qp_num);

	rig_qp_start(newcomer->qp, -1);
	link_up(newcomer, rx);
	post_recv(rx, 1, 8);
	post_send(newcomer, 2, 8);
	assert_int_equal(poll_now(newcomer, 1, &wc), DIFFER(1, -EINVAL));
}

static void *destroy_qp(void *ep)
{
	rig_ep_destroy_qp(ep);
	return NULL;
}

/* Until @thread has spun for a while, which it can only do on a lock. */
static void await_spinning(pthread_t thread)
{
	struct timespec used = { 0 };
	clockid_t clock;

	RIG_MUST(!pthread_getcpuclockid(thread, &clock));
	while (!used.tv_sec && used.tv_nsec < 20000000) {
		usleep(1000);
		RIG_MUST(!clock_gettime(clock, &used));
	}
}

static void destroy_against_nested_polls(void)
{
	struct ibv_poll_cq_attr attr = { 0 };

	PAIR();
	for (int flip = 0; flip < 2; flip++) {
		struct rig_ep *outer = flip ? rx : tx, *inner = flip ? tx : rx;
		struct rig_ep *doomed =
			ENDPOINT(.cq = tx->cq, .recv_cq = rx->cq);
		pthread_t thread;

		complete_one();
		assert_int_equal(ibv_start_poll(outer->cq, &attr), 0);
		thread = spawn(destroy_qp, doomed);
		if (on_stock)
			await_spinning(thread);
		else
			usleep(20000);
		stock_dies_of(SPINS);
		expect(inner, 1, EFA_IO_OK);
		ibv_end_poll(outer->cq);
		join(thread);
	}
}

static void *poll_once(void *cq)
{
	RIG_MUST(rig_poll(cq, true, 1, &(struct ibv_wc){ 0 }) == 1);
	done = true;
	return NULL;
}

/* A second poller gets in only if the CQ has no lock. */
static void expect_lock(struct ibv_cq_init_attr_ex *attr, bool locked)
{
	struct ibv_cq_ex *cq = ibv_create_cq_ex(the_card()->context, attr);
	pthread_t thread;

	assert_non_null(cq);
	open_pair(ATTR(), ATTR(.cq = cq));
	complete_one();
	complete_one();
	assert_int_equal(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }),
			 0);
	thread = spawn(poll_once, cq);
	assert_int_equal(done_in_time(!locked), !locked);
	if (locked)
		ibv_end_poll(cq);
	join(thread);
	rig_ep_destroy_qp(rx);
	assert_int_equal(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)), 0);
}

static void cq_flags_count_only_under_their_mask_bit(void)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 256,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
		.flags = DIFFER(UINT32_MAX, IBV_CREATE_CQ_ATTR_SINGLE_THREADED),
	};

	expect_lock(&attr, DIFFER(true, false));
}

static void *control_from_afar(void *ep)
{
	struct rig_ep *idle = ep;

	RIG_MUST(!ibv_req_notify_cq(cq_of(idle), 0));
	RIG_MUST(!rig_ep_create_qp(idle));
	rig_qp_start(idle->qp, -1);
	RIG_MUST(!rig_qp_move(idle->qp, IBV_QPS_RESET));
	if (!on_stock)
		rig_ep_destroy_qp(idle);
	done = true;
	return NULL;
}

/* libfabric leaves a poll open from an error until the program reads it. */
static void control_does_not_wait_for_an_open_poll(void)
{
	struct rig_ep *idle;
	pthread_t thread;

	open_pair(ATTR(), ATTR(.channel = open_channel()));
	idle = ENDPOINT(.cq = rx->cq);
	rig_ep_destroy_qp(idle);
	complete_one();
	assert_int_equal(
		ibv_start_poll(rx->cq, &(struct ibv_poll_cq_attr){ 0 }), 0);
	thread = spawn(control_from_afar, idle);
	assert_true(done_in_time(true));
	ibv_end_poll(rx->cq);
	join(thread);
	expect(tx, 1, EFA_IO_OK);
	pass_messages(tx, rx, 1);
	take_event(rx);
}

static void *post_once(void *ep)
{
	RIG_MUST(!try_post(ep, rig_wr(ep, IBV_WR_RDMA_READ, 1, 0, 8)));
	done = true;
	return NULL;
}

static void qp_keeps_its_lock_if_its_cq_is_in_no_domain(void)
{
	struct ibv_qp_ex *qp;
	pthread_t thread;

	rx = ENDPOINT();
	tx = ENDPOINT(.lockless = true, .cq = rx->cq);
	link_up(tx, rx);
	qp = ibv_qp_to_qp_ex(tx->qp);
	ibv_wr_start(qp);
	thread = spawn(post_once, tx);
	assert_false(done_in_time(false));
	ibv_wr_abort(qp);
	join(thread);
	expect(tx, 1, EFA_IO_OK);
}

static void cq_in_a_thread_domain_has_no_lock(void)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 256,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
		.parent_domain = ENDPOINT(.lockless = true)->pd,
	};

	expect_lock(&attr, false);
}

static void no_wake_up_is_lost(void)
{
	uint64_t range[2] = { 0, !on_stock };
	struct ibv_wc wc[8];
	pthread_t thread;
	int got;

	open_pair(ATTR(.channel = open_channel()), ATTR());
	assert_int_equal(ibv_req_notify_cq(cq_of(tx), 0), 0);
	thread = spawn(post_reads, range);
	for (int left = MESSAGES >> range[1]; left;) {
		take_event(tx);
		assert_int_equal(ibv_req_notify_cq(cq_of(tx), 0), 0);
		while ((got = ibv_poll_cq(cq_of(tx), RIG_COUNT(wc), wc)) > 0)
			left -= got;
		assert_int_equal(got, 0);
	}
	join(thread);
}

const struct scenario scenarios[] = {
	SCENARIO(two_posters_and_two_pollers, OURS_ONLY | IF_READ, GENERATIONS),
	SCENARIO(two_posters_of_unsignalled_requests, OURS_ONLY | IF_READ,
		 GENERATIONS),
	SCENARIO(each_batch_gets_its_own_result, OURS_ONLY),
	SCENARIO(poll_inside_an_open_batch, 0),
	SCENARIO(post_inside_an_open_poll, VARIANTS),
	SCENARIO(poll_ends_while_another_thread_holds_a_batch, 0),
	SCENARIO(number_reused_while_destroy_is_under_way, STOCK_65),
	SCENARIO(destroy_against_nested_polls, STOCK_65),
	SCENARIO(cq_flags_count_only_under_their_mask_bit, STOCK_65),
	SCENARIO(control_does_not_wait_for_an_open_poll, STOCK_65),
	SCENARIO(qp_keeps_its_lock_if_its_cq_is_in_no_domain, STOCK_65),
	SCENARIO(cq_in_a_thread_domain_has_no_lock, STOCK_65),
	SCENARIO(no_wake_up_is_lost, IF_READ | IF_EVENTS),
	SCENARIOS_END,
};
