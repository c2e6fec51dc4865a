// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Threads that stay out of the program's way.
 *
 * A process whose main thread calls pthread_exit() ends with its last thread,
 * and ours would never be that. So one more thread then counts the others, and
 * ends the process when only ours are left.
 */
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/fd.h"
#include "os/guard.h"
#include "os/thread.h"

#define CENSUS_INTERVAL_US 20000

enum {
	/* Fields of /proc/PID/stat, counted from the one after the name */
	STAT_STATE = 0,
	STAT_THREADS = 17,
	STAT_SIZE = 512,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Under that lock. No more threads are counted than exist. */
static unsigned int our_threads;
static bool main_has_ended, census_runs;

static atomic_uint blocked_threads;
static FAST_TLS pid_t own_id;

struct start {
	struct thread *thread;
	sem_t prepared;
	int err;
};

static const char *stat_field(const char *path, int field, char text[STAT_SIZE])
{
	const char *at =
		fd_read_text(path, text, STAT_SIZE) ? strrchr(text, ')') : NULL;

	for (int i = 0; at && i <= field; i++)
		at = strchr(at + 1, ' ');
	return at ? at + 1 : NULL;
}

static void *take_census(void *unused)
{
	for (;; usleep(CENSUS_INTERVAL_US)) {
		char text[STAT_SIZE];
		const char *threads;
		bool needed, alone;

		pthread_mutex_lock(&lock);
		threads = stat_field("/proc/self/stat", STAT_THREADS, text);
		needed = census_runs = threads && our_threads;
		/* The main thread stays listed, and so does this one. */
		alone = needed && strtol(threads, NULL, 10) <= our_threads + 2;
		pthread_mutex_unlock(&lock);
		if (alone)
			exit(EXIT_SUCCESS);
		if (!needed)
			return NULL;
	}
}

/* Only the signals that guarded copies depend on stay unblocked. */
static int create(pthread_t *handle, void *(*run)(void *), void *arg)
{
	sigset_t most, old;
	int err;

	sigfillset(&most);
	sigdelset(&most, SIGSEGV);
	sigdelset(&most, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &most, &old);
	err = pthread_create(handle, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return err;
}

static void update_census(int more_threads, bool main_ends)
{
	pthread_t handle;

	pthread_mutex_lock(&lock);
	our_threads += more_threads;
	main_has_ended |= main_ends;
	if (main_has_ended && our_threads && !census_runs)
		census_runs = !create(&handle, take_census, NULL) &&
			      !pthread_detach(handle);
	pthread_mutex_unlock(&lock);
}

static void main_ends(void *unused)
{
	update_census(0, true);
}

void thread_note_main(void)
{
	static pthread_key_t key;
	static bool has_key;

	pthread_mutex_init(&lock, NULL);
	our_threads = 0;
	blocked_threads = 0;
	own_id = 0;
	main_has_ended = census_runs = false;
	has_key = has_key || !pthread_key_create(&key, main_ends);
	if (has_key)
		pthread_setspecific(key, &key);
}

/*
 * From Linux 6.12, a thread that asks for short time slices gets the core as
 * soon as it wakes. Older kernels ignore the field.
 */
static void ask_for_short_slices(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attr = { .size = sizeof(attr) };

	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) ||
	    attr.policy != SCHED_OTHER)
		return;
	attr.runtime = 100 * MICROSECOND;
	syscall(SYS_sched_setattr, 0, &attr, 0);
}

static void *begin(void *arg)
{
	struct start *start = arg;
	struct thread *thread = start->thread;
	int err = start->err = thread->prepare(thread->arg);

	prctl(PR_SET_NAME, "efasim", 0, 0, 0);
	prctl(PR_SET_TIMERSLACK, 1, 0, 0, 0);
	ask_for_short_slices();
	sem_post(&start->prepared);
	if (err)
		return NULL;
	update_census(1, false);
	thread->run(thread->arg);
	update_census(-1, false);
	return NULL;
}

int thread_start(struct thread *thread)
{
	struct start start = { .thread = thread };
	int err, cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	sem_init(&start.prepared, 0, 0);
	err = create(&thread->handle, begin, &start);
	if (!err) {
		while (sem_wait(&start.prepared))
			;
		err = start.err;
		if (err)
			thread_join(thread);
	}
	pthread_setcancelstate(cancel_state, NULL);
	return err;
}

void thread_join(struct thread *thread)
{
	pthread_join(thread->handle, NULL);
}

pid_t thread_id(void)
{
	return own_id ?: (own_id = gettid());
}

void thread_lock(pthread_mutex_t *mutex)
{
	if (!pthread_mutex_trylock(mutex))
		return;
	blocked_threads++;
	pthread_mutex_lock(mutex);
	blocked_threads--;
}

/* How Linux names the CPU clock of a thread. */
static clockid_t cpu_clock(pid_t id)
{
	enum {
		SCHEDULED_TIME = 2,
		OF_ONE_THREAD = 4
	};

	return (clockid_t)(~(uint32_t)id << 3 | SCHEDULED_TIME | OF_ONE_THREAD);
}

bool thread_lags(pid_t id, uint64_t allowance, uint64_t *mark)
{
	char path[64], text[STAT_SIZE];
	struct timespec used;
	const char *state;

	if (!id || clock_gettime(cpu_clock(id), &used))
		return false;
	*mark = *mark ?: clock_ns(used);
	if (clock_ns(used) - *mark >= allowance)
		return false;
	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", id);
	state = stat_field(path, STAT_STATE, text);
	return state && (*state != 'S' || blocked_threads);
}
