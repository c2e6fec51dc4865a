// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The preload leaves a program's process as it would be with a real card. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "loop.h"

#define NODE "/dev/infiniband/uverbs0"

static size_t count_files(const char *pattern)
{
	glob_t found = {};
	size_t count;

	glob(pattern, 0, NULL, &found);
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

static int lowest_free_fd(void)
{
	int fd = dup(STDERR_FILENO);

	close(fd);
	return fd;
}

static void assert_child_succeeds(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void keeps_errno(void **state)
{
	struct loop *loop = *state;
	struct stat st;
	int fd;

	errno = EDOM;
	assert_int_equal(stat(NODE, &st), 0);
	fd = open(NODE, O_RDWR);
	assert_int_equal(fstat(fd, &st), 0);
	assert_int_equal(close(fd), 0);
	fd = open("/sys/class/infiniband/efa0/hw_counters/cmds_err", O_RDONLY);
	assert_int_equal(close(fd), 0);
	assert_int_equal(ibv_dealloc_pd(ibv_alloc_pd(loop->card.context)), 0);
	loop_exchange(&loop->ep);
	assert_int_equal(errno, EDOM);

	assert_int_equal(open("/dev/infiniband/uverbs1", O_RDWR), -1);
	assert_int_equal(errno, ENOENT);
	assert_int_equal(close(fd), -1);
	assert_int_equal(errno, EBADF);
}

static void shows_a_node_to_both_stat_families(void **state)
{
	int (*xstat)(int, const char *, struct stat *) = rig_symbol("__xstat");
	int (*fxstat)(int, int, struct stat *) = rig_symbol("__fxstat");
	int fd = ((struct loop *)*state)->card.context->cmd_fd;
	struct stat st[6] = {};

	stat(NODE, &st[0]);
	lstat(NODE, &st[1]);
	fstat(fd, &st[2]);
	fstatat(fd, "", &st[3], AT_EMPTY_PATH);
	xstat(1, NODE, &st[4]);
	fxstat(1, fd, &st[5]);
	for (size_t i = 0; i < RIG_COUNT(st); i++) {
		assert_true(S_ISCHR(st[i].st_mode));
		assert_int_equal(st[i].st_rdev, makedev(231, 192));
	}
}

/* A card costs a command descriptor and an event descriptor, and no others. */
static void numbers_descriptors_as_a_card_does(void **state)
{
	int first = lowest_free_fd();
	struct loop loop;

	loop_open(&loop);
	loop_exchange(&loop.ep);
	assert_int_equal(loop.card.context->cmd_fd, first);
	assert_int_equal(loop.card.context->async_fd, first + 1);
	assert_int_equal(lowest_free_fd(), first + 2);
	loop_close(&loop);
}

/* The card's thread must not take a signal that the program waits for. */
static void leaves_signals_alone(void **state)
{
	const struct timespec patience = { .tv_sec = 20 };
	sigset_t set, old;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &set, &old);
	kill(getpid(), SIGUSR1);
	usleep(20000);
	assert_int_equal(sigtimedwait(&set, NULL, &patience), SIGUSR1);
	sigprocmask(SIG_SETMASK, &old, NULL);
}

static bool has_one_thread(void)
{
	uint64_t deadline = rig_now_ms() + 20000;

	/* A thread that has been joined lingers in /proc for a moment. */
	while (count_files("/proc/self/task/*") > 1 && rig_now_ms() < deadline)
		usleep(1000);
	return count_files("/proc/self/task/*") == 1;
}

/* More rounds than the card has PDs or QPs, none of which is destroyed. */
static void closing_frees_everything(void **state)
{
	size_t fds = count_files("/proc/self/fd/*");

	for (int i = 0; i < 300; i++) {
		int fd = open(NODE, O_RDWR);

		assert_int_equal(close(fd), 0);
	}
	for (int i = 0; i < 3; i++) {
		static struct loop kept[3];

		loop_open(&kept[i]);
		loop_exchange(&kept[i].ep);
		assert_int_equal(kept[i].ep.qp->qp_num, kept[0].ep.qp->qp_num);
		assert_int_equal(ibv_close_device(kept[i].card.context), 0);
	}
	assert_int_equal(count_files("/proc/self/fd/*"), fds);
	assert_true(has_one_thread());
}

/* dup2() closes the card without close(), and its number is now a file's. */
static void spares_the_next_owner_of_a_number(void **state)
{
	int fd = open(NODE, O_RDWR);
	int file = open("/tmp", O_RDWR | O_TMPFILE, 0600);
	struct stat st;

	assert_int_equal(dup2(file, fd), fd);
	assert_int_equal(fstat(fd, &st), 0);
	assert_true(S_ISREG(st.st_mode));
	assert_int_equal(close(fd), 0);
	assert_int_equal(fstat(file, &st), 0);
	assert_int_equal(st.st_size, 0);
	close(file);
}

/* Whether its number stays free or goes to another card. */
static void fails_cleanly_on_a_closed_descriptor(void **state)
{
	static struct loop closed;
	struct ibv_wc wc;
	struct rig_wr wr;

	loop_open(&closed);
	wr = rig_wr(&closed.ep, IBV_WR_SEND, 1, 0, 8);
	assert_int_equal(close(closed.card.context->cmd_fd), 0);

	for (int reused = 0; reused < 2; reused++) {
		struct loop next;

		if (reused)
			loop_open(&next);
		assert_int_equal(rig_post_list(closed.ep.qp, &wr, 1, NULL),
				 EBADF);
		assert_int_equal(ibv_poll_cq(closed.ep.qp->send_cq, 1, &wc),
				 -EBADF);
		assert_int_equal(ibv_req_notify_cq(closed.ep.qp->send_cq, 0),
				 EBADF);
		assert_int_equal(ibv_start_poll(closed.ep.cq,
						&(struct ibv_poll_cq_attr){}),
				 EBADF);
		if (reused) {
			assert_int_equal(next.card.context->cmd_fd,
					 closed.card.context->cmd_fd);
			loop_close(&next);
		}
	}
	assert_int_equal(rig_post(&closed.ep, &wr, 1, NULL), EBADF);
	close(closed.card.context->async_fd);
}

static void child_opens_its_own_card(void **state)
{
	struct loop *parent = *state;
	pid_t child;

	assert_int_equal(ibv_is_fork_initialized(), IBV_FORK_UNNEEDED);
	child = fork();
	if (!child) {
		struct loop own;

		RIG_MUST(!ibv_alloc_pd(parent->card.context) &&
			 errno == EACCES);
		loop_open(&own);
		RIG_MUST(own.ep.qp->qp_num != parent->ep.qp->qp_num);
		RIG_MUST(!close(parent->card.context->cmd_fd));
		loop_exchange(&own.ep);
		loop_close(&own);
		exit(0);
	}
	for (int i = 0; i < 100; i++)
		loop_exchange(&parent->ep);
	assert_child_succeeds(child);
}

/* As Python's subprocess does it. */
static void survives_vfork_close_and_exec(void **state)
{
	int fd = ((struct loop *)*state)->card.context->cmd_fd;
	/* NOLINTBEGIN(*vfork,*Vfork) */
	pid_t child = vfork();

	if (!child) {
		close(fd);
		execlp("ibv_devinfo", "ibv_devinfo", "-l", NULL);
		_exit(1);
	}
	/* NOLINTEND(*vfork,*Vfork) */
	assert_child_succeeds(child);
}

static int count_hooks(const struct loop *loop)
{
	const struct ibv_context_ops *ops = &loop->card.context->ops;
	const struct ibv_cq_ex *cq = loop->ep.cq;
	void *calls[] = { ops->post_send,
			  ops->poll_cq,
			  ops->req_notify_cq,
			  cq->start_poll,
			  cq->next_poll,
			  cq->end_poll,
			  ibv_qp_to_qp_ex(loop->ep.qp)->wr_complete };
	int hooks = 0;

	for (size_t i = 0; i < RIG_COUNT(calls); i++) {
		Dl_info info;

		assert_true(dladdr(calls[i], &info));
		hooks += !!strstr(info.dli_fname, "libefasim_preload");
	}
	return hooks;
}

static void stopped_card_moves_only_in_steps(void **state)
{
	int64_t before = efasim_counter("send_wrs");
	struct ibv_wc wc[2];
	struct rig_wr wr;
	struct loop loop;

	assert_int_equal(count_hooks(*state), 7);
	efasim_stop();
	loop_open(&loop);
	assert_int_equal(count_hooks(&loop), 0);

	wr = rig_wr(&loop.ep, IBV_WR_SEND, 1, 0, 8);
	assert_int_equal(rig_post_recv(&loop.ep, 2, 4096, 8), 0);
	assert_int_equal(rig_post(&loop.ep, &wr, 1, NULL), 0);
	usleep(20000);
	assert_int_equal(rig_poll(loop.ep.cq, true, 2, wc), 0);
	efasim_step();
	assert_int_equal(rig_poll(loop.ep.cq, true, 2, wc), 2);
	assert_int_equal(efasim_counter("send_wrs"), before + 1);
	assert_int_equal(efasim_counter("no_such_counter"), -1);

	efasim_start();
	loop_exchange(&loop.ep);
	loop_close(&loop);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		LOOP_TEST(keeps_errno),
		LOOP_TEST(shows_a_node_to_both_stat_families),
		cmocka_unit_test(numbers_descriptors_as_a_card_does),
		LOOP_TEST(leaves_signals_alone),
		cmocka_unit_test(closing_frees_everything),
		LOOP_TEST(spares_the_next_owner_of_a_number),
		cmocka_unit_test(fails_cleanly_on_a_closed_descriptor),
		LOOP_TEST(child_opens_its_own_card),
		LOOP_TEST(survives_vfork_close_and_exec),
		LOOP_TEST(stopped_card_moves_only_in_steps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
