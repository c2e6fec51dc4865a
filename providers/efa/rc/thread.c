// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The thread that makes progress while the caller does not, and runs the
 * timers.
 *
 * As a rule it sleeps until the card raises an event. But each event takes the
 * lock, and often the core, from a caller that polls. So while the caller does,
 * the thread stands by: it asks for no event, and only looks in every
 * millisecond. If it then finds work that the caller has left, as one does that
 * spins on memory between its polls, it turns eager and takes events again for
 * a while.
 */
#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "qp.h"

#define SECOND (1000 * RC_MILLISECOND)
#define TICK (10 * RC_MILLISECOND)
#define STANDBY RC_MILLISECOND
#define FOREVER UINT64_MAX
/* A caller that has not polled for this long has turned to something else. */
#define ABSENCE (30 * RC_MICROSECOND)

/* Events that an eager thread takes: at first, and after it has doubled them */
enum {
	MIN_EAGERNESS = 16,
	MAX_EAGERNESS = 4096,
};

enum {
	WAKE_FD,
	CHANNEL_FD,
	KERNEL_FD,
	FDS
};

struct watch {
	struct rc_engine *engine;
	struct pollfd fds[FDS];
	uint64_t next_tick;
	bool stands_by;
	uint32_t eagerness, events_left;
};

/* Every engine that has a thread, for fork() */
static LIST_HEAD(engines);
static pthread_mutex_t engines_mutex = PTHREAD_MUTEX_INITIALIZER;

uint64_t rc_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static struct timespec to_timespec(uint64_t ns)
{
	return (struct timespec){ ns / SECOND, ns % SECOND };
}

void rc_nap(uint64_t ns)
{
	struct timespec length = to_timespec(ns);

	syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &length, NULL);
}

void rc_thread_wake(struct rc_engine *engine)
{
	syscall(SYS_write, engine->wake_fd, &(eventfd_t){ 1 },
		sizeof(eventfd_t));
}

static bool was_polled(struct rc_engine *engine)
{
	return atomic_exchange(&engine->is_polled, false);
}

/* Without the lock: whether to leave progress to the caller for now. */
static bool should_stand_by(struct watch *watch)
{
	struct rc_engine *engine = watch->engine;

	if (!was_polled(engine))
		return false;
	if (!watch->stands_by)
		return !watch->events_left || !--watch->events_left;
	if (rc_has_completions(engine)) {
		rc_nap(ABSENCE);
		if (!efa_load(&engine->is_polled)) {
			watch->eagerness = min_t(uint32_t, MAX_EAGERNESS,
						 watch->eagerness * 4);
			watch->events_left = watch->eagerness;
			return false;
		}
	}
	watch->eagerness = max_t(uint32_t, MIN_EAGERNESS, watch->eagerness / 2);
	return true;
}

/* Returns how long the next tick can wait. */
static uint64_t run_timers(struct watch *watch)
{
	struct rc_engine *engine = watch->engine;
	struct rc_qp *qp;
	uint64_t now;

	if (!engine->is_ticking)
		return FOREVER;
	now = rc_now();
	if (now < watch->next_tick)
		return watch->next_tick - now;
	/* A timer must not run out on a peer whose answer has come. */
	rc_progress(engine);
	engine->is_ticking = engine->has_waited;
	engine->has_waited = false;
	list_for_each(&engine->qps, qp, link_all) {
		rc_connection_tick(qp, now);
		rc_responder_tick(qp, now);
		rc_advance(qp);
	}
	watch->next_tick = now + TICK;
	return engine->is_ticking ? TICK : FOREVER;
}

/* Returns how long to sleep, unless something happens. */
static uint64_t work(struct watch *watch)
{
	struct rc_engine *engine = watch->engine;
	uint64_t timeout;

	/* A caller that has armed a CQ may fall asleep at any time. */
	if (engine->armed_cqs)
		watch->stands_by = false;
	if (!watch->stands_by) {
		rc_progress(engine);
		rc_arm(engine);
	}
	timeout = run_timers(watch);
	if (watch->stands_by || (!engine->channel && !list_empty(&engine->qps)))
		return min(timeout, (uint64_t)STANDBY);
	return timeout;
}

/* Returns whether one of the hardware CQs has raised its event. */
static bool sleep_for(struct watch *watch, uint64_t timeout)
{
	struct timespec length = to_timespec(timeout);
	struct rc_engine *engine = watch->engine;
	struct pollfd *fds = watch->fds;
	struct ibv_cq *cq;
	eventfd_t wakes;
	void *unused;

	if (ppoll(fds, FDS, timeout == FOREVER ? NULL : &length, NULL) <= 0)
		return false;
	/* A descriptor that has failed is left out, or we would spin on it. */
	if (fds[WAKE_FD].revents && eventfd_read(engine->wake_fd, &wakes))
		fds[WAKE_FD].fd = -1;
	if (fds[KERNEL_FD].revents && !rc_async_forward(engine))
		fds[KERNEL_FD].fd = -1;
	if (!fds[CHANNEL_FD].revents)
		return false;
	if (ibv_get_cq_event(engine->channel, &cq, &unused))
		fds[CHANNEL_FD].fd = -1;
	else
		ibv_ack_cq_events(cq, 1);
	return true;
}

static void *run(void *argument)
{
	struct rc_engine *engine = argument;
	struct watch watch = {
		.engine = engine,
		.fds = { [WAKE_FD] = { engine->wake_fd, POLLIN },
			 [CHANNEL_FD] = { engine->channel ?
						  engine->channel->fd :
						  -1,
					  POLLIN },
			 [KERNEL_FD] = { engine->for_kernel.context.async_fd,
					 POLLIN } },
		.eagerness = MIN_EAGERNESS,
	};

	rc_lock(engine);
	while (!engine->is_stopping) {
		uint64_t timeout = work(&watch);
		bool had_event;

		rc_unlock(engine);
		had_event = sleep_for(&watch, timeout);
		watch.stands_by = should_stand_by(&watch);
		rc_lock(engine);
		if (had_event)
			engine->is_armed = false;
	}
	rc_unlock(engine);
	return NULL;
}

/* A child must not inherit a lock that a thread of its parent holds. */
static void before_fork(void)
{
	struct rc_engine *engine;

	pthread_mutex_lock(&engines_mutex);
	list_for_each(&engines, engine, link) {
		pthread_mutex_lock(&engine->control);
		rc_lock(engine);
	}
}

static void after_fork(void)
{
	struct rc_engine *engine;

	list_for_each(&engines, engine, link) {
		rc_unlock(engine);
		pthread_mutex_unlock(&engine->control);
	}
	pthread_mutex_unlock(&engines_mutex);
}

/* The rings are still the parent's, so the child's copies keep off them. */
static void after_fork_in_child(void)
{
	struct rc_engine *engine;
	struct rc_qp *qp;

	list_for_each(&engines, engine, link) {
		engine->is_forked = true;
		engine->cq_count = 0;
		list_for_each(&engine->qps, qp, link_all) {
			qp->link.is_open = qp->link.can_post = false;
			qp->link.memory.base = NULL;
		}
	}
	after_fork();
}

/* A thread's code must outlast dlclose(), even with a context left open. */
static void prepare_process(void)
{
	Dl_info library;

	if (dladdr(&engines, &library))
		dlopen(library.dli_fname,
		       RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
	pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

int rc_thread_start(struct rc_engine *engine)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	sigset_t all, callers;
	int err;

	pthread_once(&once, prepare_process);
	engine->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (engine->wake_fd < 0)
		return errno;
	pthread_mutex_lock(&engines_mutex);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &callers);
	err = pthread_create(&engine->thread, NULL, run, engine);
	pthread_sigmask(SIG_SETMASK, &callers, NULL);
	if (err) {
		close(engine->wake_fd);
	} else {
		pthread_setname_np(engine->thread, "efa-rc");
		list_add(&engines, &engine->link);
	}
	pthread_mutex_unlock(&engines_mutex);
	return err;
}

void rc_thread_stop(struct rc_engine *engine)
{
	if (!engine->is_forked) {
		rc_lock(engine);
		engine->is_stopping = true;
		rc_unlock(engine);
		rc_thread_wake(engine);
		pthread_join(engine->thread, NULL);
	}
	pthread_mutex_lock(&engines_mutex);
	list_del(&engine->link);
	pthread_mutex_unlock(&engines_mutex);
	close(engine->wake_fd);
	engine->wake_fd = -1;
}
