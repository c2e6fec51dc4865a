// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* RC and its process: the switch, threads, signals, fork, exit and idleness. */
#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rc/pair.h"

enum {
	THREADS = 3,
	MESSAGES = 2000,
};

/* Counts the engines' threads, and how often they have gone to sleep. */
static int count_threads(long *sleeps)
{
	DIR *tasks = opendir("/proc/self/task");
	int count = 0;

	*sleeps = 0;
	for (struct dirent *task; (task = readdir(tasks));) {
		char path[300], text[4096] = {};
		FILE *status;

		snprintf(path, sizeof(path), "/proc/self/task/%s/status",
			 task->d_name);
		status = fopen(path, "r");
		if (!status)
			continue;
		if (fread(text, 1, sizeof(text) - 1, status) &&
		    strstr(text, "\tefa-rc\n")) {
			count++;
			*sleeps += atol(
				strchr(strstr(text, "voluntary_ctxt"), ':') +
				1);
		}
		fclose(status);
	}
	closedir(tasks);
	return count;
}

static void the_switch_is_read_at_open(void **state)
{
	static const struct {
		const char *value;
		int threads; /* or -1 if the context is refused */
	} cases[] = { { "", 0 },	{ "0", 0 },    { "1", 1 },
		      { "relaxed", 1 }, { " 1\r", 1 }, { "RELAXED", 1 },
		      { "yes", -1 },	{ "1 0", -1 }, { "2", -1 },
		      { "1", 1 } };
	long sleeps;

	for (size_t i = 0; i < RIG_COUNT(cases); i++) {
		struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RC };
		struct ibv_context *context;
		struct ibv_pd *pd;
		struct ibv_mr *mr;
		struct ibv_qp *qp;

		setenv("EFA_RC", cases[i].value, 1);
		context = side_open_card(0);
		assert_int_equal(!context, cases[i].threads < 0);
		if (!context)
			continue;
		WAIT_UNTIL(count_threads(&sleeps) == cases[i].threads);
		pd = ibv_alloc_pd(context);
		mr = ibv_reg_mr(pd, &sleeps, sizeof(sleeps), ALL_ACCESS);
		assert_int_equal(!!mr, cases[i].threads);
		assert_true(!mr || !ibv_dereg_mr(mr));
		attr.send_cq = attr.recv_cq =
			ibv_create_cq(context, 1, NULL, NULL, 0);
		qp = ibv_create_qp(pd, &attr);
		assert_int_equal(qp ? 0 : errno,
				 cases[i].threads ? 0 : EOPNOTSUPP);
		assert_true(!qp || !ibv_destroy_qp(qp));
		assert_int_equal(ibv_destroy_cq(attr.send_cq), 0);
		assert_int_equal(ibv_dealloc_pd(pd), 0);
		assert_int_equal(ibv_close_device(context), 0);
	}
}

static bool sleeps_through_a_while(void)
{
	long before, after;

	count_threads(&before);
	usleep(200000);
	return count_threads(&after) == 2 && after == before;
}

static void an_idle_connection_wakes_nobody(void **state)
{
	open_pair((struct side_attr){ .events = true });
	assert_int_equal(ibv_req_notify_cq(ibv_cq_ex_to_cq(a.recv_cq), 0), 0);
	assert_works(&a, &b);
	side_do(&a, IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0, 0, 8);
	side_sent(&a, 1, IBV_WC_SUCCESS);
	WAIT_UNTIL(sleeps_through_a_while());
}

/* A thread that took the signal would end the process. */
static void the_thread_takes_no_signal(void **state)
{
	sigset_t one, before;

	open_pair((struct side_attr){});
	sigemptyset(&one);
	sigaddset(&one, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &one, &before);
	kill(getpid(), SIGUSR1);
	assert_works(&a, &b);
	assert_int_equal(sigwaitinfo(&one, NULL), SIGUSR1);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static atomic_int completed, received[THREADS];
static atomic_bool stop;

/* Any thread may take any completion, so this checks only what it counts. */
static void poll_both(void)
{
	struct ibv_wc wc;

	if (side_poll(&a, a.send_cq, &wc)) {
		RIG_MUST(!wc.status);
		completed++;
	}
	if (side_poll(&b, b.recv_cq, &wc)) {
		RIG_MUST(!wc.status && wc.imm_data < THREADS);
		received[wc.imm_data]++;
		side_receive(&b, 0, 4096, 0);
	}
}

static void *post_and_poll(void *argument)
{
	uintptr_t self = (uintptr_t)argument;
	struct request pair[] = {
		side_request(&a, IBV_WR_ATOMIC_FETCH_AND_ADD, self, 8 * self, 0,
			     8),
		side_request(&a, IBV_WR_SEND_WITH_IMM, self, 0, 0, 0),
	};

	pair[0].wr.wr.atomic.compare_add = 1;
	for (int i = 0; i < 2 * MESSAGES; i++)
		WAIT_UNTIL((poll_both(), !side_post(&a, &pair[i % 2], 1)));
	WAIT_UNTIL((poll_both(), completed == 2 * THREADS * MESSAGES &&
					 received[self] == MESSAGES));
	return NULL;
}

/* Control calls on the same CQs and context, beside the traffic */
static void *churn(void *unused)
{
	do {
		struct side sibling = side_sibling(&b);
		struct ibv_mr *mr = rig_mr_create(b.pd, 4096, ALL_ACCESS);

		side_connect(&sibling, side_address(&sibling));
		RIG_MUST(side_state(&a) == IBV_QPS_RTS);
		RIG_MUST(!ibv_destroy_qp(sibling.qp));
		rig_mr_destroy(mr);
	} while (!stop);
	return NULL;
}

static void threads_share_everything(void **state)
{
	for (int extended = 0; extended < 2; extended++) {
		pthread_t threads[THREADS], churner;

		close_pair(state);
		open_pair((struct side_attr){ .extended = extended,
					      .depth = 32 });
		completed = received[0] = received[1] = received[2] = 0;
		stop = false;
		for (int i = 0; i < 16; i++)
			side_receive(&b, 0, 4096, 0);
		pthread_create(&churner, NULL, churn, NULL);
		for (uintptr_t i = 0; i < THREADS; i++)
			pthread_create(&threads[i], NULL, post_and_poll,
				       (void *)i);
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
		stop = true;
		pthread_join(churner, NULL);
		assert_int_equal(*(uint64_t *)b.mem, THREADS * MESSAGES);
	}
}

static void *query_until_stopped(void *unused)
{
	while (!stop)
		side_state(&a);
	return NULL;
}

/* A query advances the QP, as the timers do, while RESET is in the kernel. */
static void a_reset_survives_being_watched(void **state)
{
	pthread_t watcher;

	side_open(&a, (struct side_attr){});
	stop = false;
	pthread_create(&watcher, NULL, query_until_stopped, NULL);
	for (int i = 0; i < 100; i++) {
		RIG_MUST(!rig_qp_move(a.qp, IBV_QPS_RESET));
		side_connect(&a, side_address(&a));
		assert_works(&a, &a);
	}
	stop = true;
	pthread_join(watcher, NULL);
}

/* The first request wakes the engine's thread, under the lock. */
static void *post_while_cancelled(void *unused)
{
	pthread_cancel(pthread_self());
	side_do(&a, IBV_WR_RDMA_WRITE, 1, 0, 0, 1);
	stop = true;
	pthread_testcancel();
	return NULL;
}

static void a_cancelled_poster_leaves_no_lock(void **state)
{
	pthread_t poster;

	side_open(&a, (struct side_attr){});
	side_connect(&a, side_address(&a));
	stop = false;
	pthread_create(&poster, NULL, post_while_cancelled, NULL);
	pthread_join(poster, NULL);
	RIG_MUST(stop);
	side_sent(&a, 1, IBV_WC_SUCCESS);
}

static void assert_ends_well(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void a_child_leaves_its_parent_alone(void **state)
{
	open_pair((struct side_attr){});
	for (int i = 0; i < 10; i++) {
		struct side c, d;
		struct ibv_wc wc;
		pid_t child;

		side_receive(&b, i, 0, 200000);
		side_do(&a, IBV_WR_SEND, i, 0, 0, 200000);
		child = fork();
		if (!child) {
			side_poll(&b, b.recv_cq, &wc);
			RIG_MUST(i % 2 || !ibv_close_device(a.context));
			side_open_pair(&c, &d, (struct side_attr){});
			side_do(&c, IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0, 0, 8);
			side_sent(&c, 1, IBV_WC_SUCCESS);
			_exit(0);
		}
		side_sent(&a, i, IBV_WC_SUCCESS);
		side_received(&b, i, IBV_WC_SUCCESS);
		assert_ends_well(child);
	}
}

/* The child serves a stream of atomics until it exits, or is killed. */
static void a_dead_peer_is_an_error(void **state)
{
	for (int killed = 0; killed < 2; killed++) {
		struct side_address address;
		int ends[2];
		struct ibv_wc wc;
		pid_t child;

		close_pair(state);
		side_open(&a, (struct side_attr){});
		address = side_address(&a);
		assert_int_equal(pipe(ends), 0);
		fflush(NULL);
		child = fork();
		if (!child) {
			side_open(&b, (struct side_attr){ .card = 1 });
			side_connect(&b, address);
			address = side_address(&b);
			RIG_MUST(write(ends[1], &address, sizeof(address)) > 0);
			WAIT_UNTIL(__atomic_load_n(b.mem, __ATOMIC_RELAXED) >=
				   20);
			if (killed)
				raise(SIGKILL);
			exit(0);
		}
		assert_int_equal(read(ends[0], &address, sizeof(address)),
				 sizeof(address));
		side_connect(&a, address);
		do {
			struct request add = side_request(
				&a, IBV_WR_ATOMIC_CMP_AND_SWP, 1, 0, 0, 8);

			add.wr.wr.atomic.swap = 20;
			assert_int_equal(side_post(&a, &add, 1), 0);
			wc = side_wait(&a, a.send_cq);
		} while (!wc.status);
		assert_int_equal(wc.status, IBV_WC_RETRY_EXC_ERR);
		if (killed)
			waitpid(child, NULL, 0);
		else
			assert_ends_well(child);
		close(ends[0]);
		close(ends[1]);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_switch_is_read_at_open),
		PAIR_TEST(an_idle_connection_wakes_nobody),
		PAIR_TEST(the_thread_takes_no_signal),
		PAIR_TEST(threads_share_everything),
		PAIR_TEST(a_reset_survives_being_watched),
		PAIR_TEST(a_cancelled_poster_leaves_no_lock),
		PAIR_TEST(a_child_leaves_its_parent_alone),
		PAIR_TEST(a_dead_peer_is_an_error),
	};

	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
