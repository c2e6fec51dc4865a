// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Copies that survive a fault, and signals that wait for the simulator. */
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "os/guard.h"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(start, length) 0
#endif

FAST_TLS struct guard thread_guard;

/* A sanitizer cannot see the completion that orders a copy, as on a card. */
#define LIKE_DMA __attribute__((no_sanitize("thread")))

#ifdef __x86_64__
enum {
	LEAST_STRING_MOVE = 512
};

/* x86 keeps stores in order, however wide. Returns the bytes that it copied. */
LIKE_DMA static size_t copy_lines(uint8_t *to, const uint8_t *from,
				  size_t length)
{
	typedef uint8_t wide_t
		__attribute__((vector_size(16), aligned(1), may_alias));
	size_t done = 0;

	for (; length - done >= 4 * sizeof(wide_t);
	     done += 4 * sizeof(wide_t)) {
		const wide_t *source = (const wide_t *)(from + done);
		volatile wide_t *target = (wide_t *)(to + done);
		wide_t a = source[0], b = source[1];
		wide_t c = source[2], d = source[3];

		target[0] = a;
		target[1] = b;
		target[2] = c;
		target[3] = d;
	}
	return done;
}
#else
#define copy_lines(to, from, length) 0
#endif

LIKE_DMA __attribute__((noinline)) static void copy_ascending(
	uint8_t *to, const uint8_t *from, size_t length)
{
	for (size_t done = 0; done < length;) {
		uintptr_t place = (uintptr_t)(to + done);
		uint64_t word;

		if (!(place % 16) && length - done >= 64)
			done += copy_lines(to + done, from + done,
					   length - done);
		if (!(place % sizeof(word)) && length - done >= sizeof(word)) {
			memcpy(&word, from + done, sizeof(word));
			__atomic_store_n((uint64_t *)(to + done), word,
					 __ATOMIC_RELEASE);
			done += sizeof(word);
		} else if (done < length) {
			__atomic_store_n(to + done, from[done],
					 __ATOMIC_RELEASE);
			done++;
		}
	}
}

/*
 * A string move takes whole cache lines without fetching them from the core
 * that read them last, which is several times quicker. It is not memcpy(), lest
 * a sanitizer take the card for a thread of the program's.
 */
LIKE_DMA __attribute__((noinline)) static void copy_in_any_order(
	uint8_t *to, const uint8_t *from, size_t length)
{
#ifdef __x86_64__
	if (length < LEAST_STRING_MOVE)
		return copy_ascending(to, from, length);
	__asm__ volatile("rep movsb"
			 : "+D"(to), "+S"(from), "+c"(length)
			 :
			 : "memory");
#else
	memcpy(to, from, length);
#endif
}

static bool try_copy(void (*copy)(uint8_t *, const uint8_t *, size_t), void *to,
		     const void *from, size_t length)
{
	sigjmp_buf recovery;

	if (sigsetjmp(recovery, 0)) {
		thread_guard.recovery = NULL;
		return false;
	}
	thread_guard.recovery = &recovery;
	copy(to, from, length);
	thread_guard.recovery = NULL;
	/* Valgrind cannot follow bytes through another process. */
	(void)VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(to, length);
	return true;
}

bool guard_copy(void *to, const void *from, size_t length)
{
	return try_copy(copy_in_any_order, to, from, length);
}

bool guard_copy_ascending(void *to, const void *from, size_t length)
{
	return try_copy(copy_ascending, to, from, length);
}

/* Whether the interrupted instruction itself caused it, so it cannot wait. */
static bool is_synchronous(int signal, const siginfo_t *info)
{
	if (signal == SIGABRT)
		return true;
	return info->si_code > 0 &&
	       (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
		signal == SIGFPE || signal == SIGTRAP || signal == SIGSYS);
}

/* Raises the signal again, blocked until guard_leave(). */
static void defer(int signal, siginfo_t *info, ucontext_t *interrupted)
{
	int saved_errno = errno;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	sigaddset(&interrupted->uc_sigmask, signal);
	__atomic_fetch_or(&thread_guard.deferred, 1ULL << (signal - 1),
			  __ATOMIC_RELAXED);
	syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signal, info);
	errno = saved_errno;
}

bool guard_intercept(int signal, siginfo_t *info, void *context)
{
	ucontext_t *interrupted = context;

	if (!is_synchronous(signal, info)) {
		if (thread_guard.depth)
			defer(signal, info, interrupted);
		return thread_guard.depth;
	}
	if (thread_guard.recovery && (signal == SIGSEGV || signal == SIGBUS)) {
		pthread_sigmask(SIG_SETMASK, &interrupted->uc_sigmask, NULL);
		siglongjmp(*thread_guard.recovery, 1);
	}
	return false;
}

void guard_deliver_deferred(void)
{
	uint64_t deferred = __atomic_exchange_n(&thread_guard.deferred, 0,
						__ATOMIC_RELAXED);
	sigset_t set;

	sigemptyset(&set);
	for (; deferred; deferred &= deferred - 1)
		sigaddset(&set, __builtin_ctzll(deferred) + 1);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}
