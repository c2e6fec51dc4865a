// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs the command as if nothing stood between it and whoever started us. */
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/launcher.h"

/* As a shell has them. */
enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127
};

static sigset_t held, inherited_mask;

/* The terminal's stop signals reach the command too, and must stop us both. */
void signals_hold(void)
{
	sigfillset(&held);
	sigdelset(&held, SIGTSTP);
	sigdelset(&held, SIGTTIN);
	sigdelset(&held, SIGTTOU);
	sigprocmask(SIG_BLOCK, &held, &inherited_mask);
}

static _Noreturn void become(char **command, pid_t parent, int error_pipe)
{
	int err;

	/* The host dies with its efasim, so its programs must too. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_LAUNCH);

	sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
	execvp(command[0], command);
	err = errno;
	complain("cannot run '%s': %m", command[0]);
	if (write(error_pipe, "", 1) < 0)
		_exit(EXIT_LAUNCH);
	_exit(err == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* A key on the terminal has signalled the whole group already. */
static bool is_for_us_alone(const siginfo_t *info)
{
	return info->si_code != SI_KERNEL ||
	       (info->si_signo != SIGINT && info->si_signo != SIGQUIT &&
		info->si_signo != SIGWINCH);
}

static int forward_signals(pid_t child)
{
	siginfo_t info;
	int status;

	for (;;) {
		if (sigwaitinfo(&held, &info) < 0)
			continue;
		if (info.si_signo != SIGCHLD && is_for_us_alone(&info))
			kill(child, info.si_signo);
		if (waitpid(child, &status, WNOHANG) == child)
			return status;
	}
}

int child_run(char **command, bool *started)
{
	/* If it stayed ignored, the command's status would be thrown away. */
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	pid_t parent = getpid();
	int error_pipe[2];
	pid_t child;
	char failed;

	if (pipe2(error_pipe, O_CLOEXEC))
		die("cannot start the command: %m");
	child = fork();
	if (child < 0)
		die("cannot start the command: %m");
	if (!child) {
		signal(SIGCHLD, on_child);
		become(command, parent, error_pipe[1]);
	}

	close(error_pipe[1]);
	*started = read(error_pipe[0], &failed, 1) != 1;
	close(error_pipe[0]);
	return forward_signals(child);
}

_Noreturn void exit_like(int status)
{
	const struct rlimit no_core = {};
	sigset_t fatal;

	if (WIFEXITED(status))
		exit(WEXITSTATUS(status));

	/* The command's core dump is the one that matters. */
	setrlimit(RLIMIT_CORE, &no_core);
	prctl(PR_SET_DUMPABLE, 0);
	signal(WTERMSIG(status), SIG_DFL);
	sigemptyset(&fatal);
	sigaddset(&fatal, WTERMSIG(status));
	sigprocmask(SIG_UNBLOCK, &fatal, NULL);
	raise(WTERMSIG(status));
	/* The first process of a container cannot be killed that way. */
	exit(128 + WTERMSIG(status));
}
