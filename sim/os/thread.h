/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The simulator's own threads, and what it needs to know of the program's. */
#ifndef OS_THREAD_H
#define OS_THREAD_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct thread {
	pthread_t handle;
	int (*prepare)(void *arg); /* returns 0 or an errno */
	void (*run)(void *arg);
	void *arg;
};

/*
 * Starts a thread that takes none of the program's signals, and that does not
 * keep the process alive. Returns once it has prepared, with 0 or an errno.
 */
int thread_start(struct thread *thread);
void thread_join(struct thread *thread);

/* Call it on the main thread: at the start, and in a child of fork(). */
void thread_note_main(void);

pid_t thread_id(void);
/* Locks a mutex of the simulator's. Time lost here counts as lag, below. */
void thread_lock(pthread_mutex_t *mutex);

/*
 * Whether the thread @id wants to run, and has run for less than @allowance
 * since the first call with this *@mark, which starts as 0.
 */
bool thread_lags(pid_t id, uint64_t allowance, uint64_t *mark);

#endif
