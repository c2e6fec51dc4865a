/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Keeps signals and the simulator apart, on the program's own threads.
 *
 * No handler ever runs in the middle of a real card or kernel, and neither
 * faults on bad memory. Both hold here too, once the front end passes each
 * signal through guard_intercept(), and cost no system call.
 */
#ifndef OS_GUARD_H
#define OS_GUARD_H

#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FAST_TLS __thread __attribute__((tls_model("initial-exec")))

/* Shared only by a thread and its signal handlers. */
struct guard {
	volatile unsigned int depth;
	volatile uint64_t deferred; /* bit N - 1 for signal N */
	sigjmp_buf *volatile recovery; /* set during a copy */
};

extern FAST_TLS struct guard thread_guard;

void guard_deliver_deferred(void);

/* The program's handlers wait from here until the matching guard_leave(). */
static inline void guard_enter(void)
{
	thread_guard.depth++;
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void guard_leave(void)
{
	atomic_signal_fence(memory_order_seq_cst);
	if (!--thread_guard.depth && thread_guard.deferred)
		guard_deliver_deferred();
}

/* True only for a handler that guard_intercept() could not keep out. */
static inline bool guard_is_entered(void)
{
	return thread_guard.depth;
}

/* Both return whether all of the program's memory was accessible. */
bool guard_copy(void *to, const void *from, size_t length);
/*
 * Another thread sees the bytes arrive in ascending order, and an aligned
 * 64-bit word arrive whole.
 */
bool guard_copy_ascending(void *to, const void *from, size_t length);

/* For a handler's start. Returns whether the program must not see it now. */
bool guard_intercept(int signal, siginfo_t *info, void *context);

#endif
