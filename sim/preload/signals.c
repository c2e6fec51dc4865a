// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Passes the program's signals through os/guard.h, once it has opened a card.
 *
 * Each handler is replaced by one of ours, with the program's own mask and
 * flags, which calls it. SIGSEGV and SIGBUS always have ours. The program is
 * shown what it set.
 */
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/guard.h"
#include "preload/preload.h"

/* What the program has asked for. It orders its own changes to one signal. */
static struct sigaction actions[NSIG];
/* 0 until a card is opened. A child of vfork() shares it, and is not it. */
static _Atomic pid_t owner;

static bool has_handler(const struct sigaction *action)
{
	return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void on_signal(int signal, siginfo_t *info, void *context);

static void adopt(int signal)
{
	int saved_errno = errno;
	struct sigaction action;

	if (owner && !NEXT(sigaction)(signal, NULL, &action) &&
	    action.sa_sigaction != on_signal &&
	    (has_handler(&action) || signal == SIGSEGV || signal == SIGBUS) &&
	    owner == getpid()) {
		actions[signal] = action;
		action.sa_sigaction = on_signal;
		/*
		 * A signal that is put off must not use up a one-shot handler.
		 */
		action.sa_flags =
			(action.sa_flags | SA_SIGINFO) & ~SA_RESETHAND;
		NEXT(sigaction)(signal, &action, NULL);
	}
	errno = saved_errno;
}

static void set_default(int signal)
{
	NEXT(sigaction)
	(signal, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
	struct sigaction action = actions[signal];
	bool is_fault = info->si_code > 0;

	if (guard_intercept(signal, info, context))
		return;
	if (!has_handler(&action)) {
		if (action.sa_handler == SIG_IGN && !is_fault)
			return;
		/* It comes again as this returns, and ends the process. */
		set_default(signal);
		syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signal,
			info);
		return;
	}
	if (action.sa_flags & SA_RESETHAND) {
		set_default(signal);
		adopt(signal);
	}
	if (action.sa_flags & SA_SIGINFO)
		action.sa_sigaction(signal, info, context);
	else
		action.sa_handler(signal);
}

void signals_adopt(void)
{
	if (atomic_exchange(&owner, getpid()))
		return;
	for (int signal = 1; signal < NSIG; signal++)
		adopt(signal);
}

void signals_after_fork(void)
{
	if (owner)
		owner = getpid();
}

static int wrap_sigaction(int signal, const struct sigaction *action,
			  struct sigaction *old)
{
	if (NEXT(sigaction)(signal, action, old))
		return -1;
	if (old && old->sa_sigaction == on_signal)
		*old = actions[signal];
	if (action)
		adopt(signal);
	return 0;
}
EXPORT(sigaction, wrap_sigaction);

static sighandler_t after_signal(int signal, sighandler_t old)
{
	struct sigaction ours = { .sa_sigaction = on_signal };

	if (old == ours.sa_handler)
		old = actions[signal].sa_handler;
	if (old != SIG_ERR)
		adopt(signal);
	return old;
}

static sighandler_t wrap_signal(int number, sighandler_t handler)
{
	return after_signal(number, NEXT(signal)(number, handler));
}
EXPORT(signal, wrap_signal);

/* What signal() becomes in a program that is built as strict ISO C. */
static sighandler_t wrap_sysv_signal(int number, sighandler_t handler)
{
	return after_signal(number, NEXT(__sysv_signal)(number, handler));
}
EXPORT(__sysv_signal, wrap_sysv_signal);
