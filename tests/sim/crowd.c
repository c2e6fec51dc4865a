// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: sim_crowd kill|stop|fork COUNT TIMEOUT_MS FABRIC_FILE COMMAND...
 *
 * Runs COMMAND once for each seat, with the seat's number added, and disturbs
 * those hosts while they talk. It prints what it counted.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "sim/board.h"

enum {
	STEADY = 3, /* seats that are left alone */
	VICTIMS = 3,
	PATIENCE_MS = 30000,
	/* How much later than timeout_ms a busy machine may bring a status. */
	SLACK_MS = 10000,
};

enum ending {
	KILL_PROGRAM,
	KILL_LAUNCHER,
	KILL_BOTH,
	KILL_LAUNCHER_ONLY, /* the program lives on, without its card */
	KILLS_UNDER_TRAFFIC,
	KILL_AT_START = KILLS_UNDER_TRAFFIC,
	EXEC,
	ENDINGS,
};

static struct board *board;
static char **command;
static int words;
static pid_t launchers[SEATS];
static unsigned int steady = STEADY;
static uint64_t seed = 1, timeout_ms;
static uint64_t endings[ENDINGS], waits, waited_ms, longest_ms;

static void start(unsigned int seat)
{
	char name[32];
	pid_t pid;

	RIG_MUST(++board->seats[seat].life <= MAX_LIVES);
	RIG_MUST((pid = fork()) >= 0);
	setpgid(pid, pid);
	launchers[seat] = pid;
	if (pid)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	snprintf(name, sizeof(name), "seat%u.err", seat);
	RIG_MUST(freopen(name, "w", stderr));
	snprintf(name, sizeof(name), "%u", seat);
	command[words] = name;
	RIG_MUST(!execvp(*command, command));
}

/* Leaves it to be reaped, so that its id stays ours to signal. */
static bool has_ended(unsigned int seat)
{
	siginfo_t info = {};

	RIG_MUST(!waitid(P_PID, launchers[seat], &info,
			 WEXITED | WNOHANG | WNOWAIT));
	return info.si_pid;
}

static void nap(void)
{
	for (unsigned int seat = 0; seat < steady; seat++)
		RIG_MUST(!has_ended(seat));
	usleep(500);
}

#define AWAIT(condition)                                                      \
	for (uint64_t end_ = rig_now_ms() + PATIENCE_MS; !(condition); nap()) \
	RIG_MUST((condition) || rig_now_ms() < end_)

/* Every pair among @seats, a bit mask, must get further in both directions. */
static void await_talk(unsigned int seats)
{
	for (unsigned int i = 0; i < SEATS * SEATS; i++) {
		unsigned int from = i / SEATS, to = i % SEATS;
		const struct view *view = &board->seats[from].views[to];
		uint64_t goal;

		if (from == to || !(seats >> from & seats >> to & 1))
			continue;
		AWAIT(view->knows == board->seats[to].life);
		goal = view->done + 4;
		AWAIT(view->done >= goal);
	}
}

static void start_victim(unsigned int seat, enum ending ending)
{
	struct seat *victim = &board->seats[seat];

	memset(victim->views, 0, sizeof(victim->views));
	victim->detach = ending == KILL_LAUNCHER_ONLY;
	victim->exec = false;
	start(seat);
}

/* Returns when it struck. */
static uint64_t strike(unsigned int seat, enum ending ending)
{
	struct seat *victim = &board->seats[seat];

	if (ending != KILL_AT_START)
		await_talk(1 << seat | 1 << victim->life % STEADY);
	usleep(rig_random(&seed) % (ending == KILL_AT_START ? 30000 : 2000));
	RIG_MUST(!has_ended(seat));
	victim->doomed = victim->life;
	if (ending == EXEC)
		victim->exec = true;
	else if (ending == KILL_PROGRAM)
		RIG_MUST(!kill(victim->pid, SIGKILL));
	else if (ending == KILL_BOTH || ending == KILL_AT_START)
		RIG_MUST(!kill(-launchers[seat], SIGKILL));
	else
		RIG_MUST(!kill(launchers[seat], SIGKILL));
	endings[ending]++;
	return rig_now_ms();
}

static void await_mourning(unsigned int seat, uint64_t struck)
{
	uint32_t life = board->seats[seat].life;

	for (unsigned int i = 0; i < STEADY; i++) {
		const struct view *view = &board->seats[i].views[seat];
		uint64_t took;

		AWAIT(view->mourns == life);
		took = view->mourned_at > struck ? view->mourned_at - struck :
						   0;
		RIG_MUST(took <= timeout_ms + SLACK_MS);
		waits++;
		waited_ms += took;
		if (took > longest_ms)
			longest_ms = took;
	}
}

static void bury(unsigned int seat)
{
	kill(-launchers[seat], SIGKILL);
	while (waitpid(-launchers[seat], NULL, 0) > 0)
		;
}

static uint64_t kill_some(void)
{
	static unsigned int turn;
	enum ending chosen[VICTIMS];
	uint64_t struck[VICTIMS], kills = 0;

	for (unsigned int i = 0; i < VICTIMS; i++) {
		chosen[i] = turn++ % ENDINGS;
		start_victim(STEADY + i, chosen[i]);
		if (chosen[i] == KILL_AT_START)
			struck[i] = strike(STEADY + i, chosen[i]);
	}
	for (unsigned int i = 0; i < VICTIMS; i++)
		if (chosen[i] != KILL_AT_START)
			struck[i] = strike(STEADY + i, chosen[i]);
	for (unsigned int i = 0; i < VICTIMS; i++) {
		struct seat *victim = &board->seats[STEADY + i];

		if (chosen[i] == KILL_AT_START)
			bury(STEADY + i);
		if (victim->present == victim->life)
			await_mourning(STEADY + i, struck[i]);
		if (chosen[i] != KILL_AT_START)
			bury(STEADY + i);
		kills += chosen[i] < KILLS_UNDER_TRAFFIC;
	}
	for (unsigned int i = 0; i < VICTIMS; i++)
		board->seats[STEADY + i].present = 0;
	await_talk((1 << STEADY) - 1);
	return kills;
}

static void signal_seats(unsigned int seats, int signal)
{
	for (unsigned int seat = 0; seat < SEATS; seat++) {
		if (!(seats >> seat & 1))
			continue;
		RIG_MUST(!kill(seat % 2 ? -launchers[seat] :
					  board->seats[seat].pid,
			       signal));
		usleep(rig_random(&seed) % 2000);
	}
}

/* The stop lasts well past timeout_ms, and no request may fail. */
static uint64_t stop_some(void)
{
	unsigned int all = (1 << SEATS) - 1, stopped = 0;

	while (__builtin_popcount(stopped) < SEATS - STEADY)
		stopped |= 1 << rig_random(&seed) % SEATS;
	signal_seats(stopped, SIGSTOP);
	usleep(timeout_ms * 3000);
	await_talk(all & ~stopped);
	signal_seats(stopped, SIGCONT);
	await_talk(all);
	return SEATS - STEADY;
}

static uint64_t await_children(void)
{
	for (unsigned int seat = 0; seat < steady; seat++) {
		uint64_t before = board->seats[seat].children;

		AWAIT(board->seats[seat].children > before);
	}
	return steady;
}

/* Once all have left, each must have heard just what it was told. */
static void finish(void)
{
	uint64_t messages = 0;
	int status;

	board->phase = PHASE_DRAIN;
	for (unsigned int seat = 0; seat < steady; seat++)
		AWAIT(board->seats[seat].idle);
	board->phase = PHASE_LEAVE;
	for (unsigned int seat = 0; seat < steady; seat++)
		RIG_MUST(waitpid(launchers[seat], &status, 0) > 0 && !status);
	for (unsigned int from = 0; from < steady; from++)
		for (unsigned int to = 0; to < steady; to++) {
			uint64_t told = board->seats[from].views[to].told;

			RIG_MUST(told == board->seats[to].views[from].heard);
			messages += told;
		}
	printf("messages %" PRIu64 "\n", messages);
}

static void report_endings(void)
{
	static const char *const names[ENDINGS] = {
		"killed_program", "killed_launcher", "killed_both",
		"orphaned",	  "killed_at_start", "execs",
	};
	static const unsigned int statuses[] = { 9, 13, 15 };

	for (unsigned int i = 0; i < ENDINGS; i++)
		printf("%s %" PRIu64 "\n", names[i], endings[i]);
	for (unsigned int i = 0; i < RIG_COUNT(statuses); i++) {
		uint64_t sum = 0;

		for (unsigned int seat = 0; seat < STEADY; seat++)
			sum += board->seats[seat].statuses[statuses[i]];
		printf("status_%u %" PRIu64 "\n", statuses[i], sum);
	}
	printf("mean_wait_ms %" PRIu64 "\nlongest_wait_ms %" PRIu64 "\n",
	       waited_ms / waits, longest_ms);
}

int main(int argc, char **argv)
{
	uint64_t (*disturb)(void), count = 0;
	struct stat st;

	RIG_MUST(argc > 5);
	disturb = !strcmp(argv[1], "kill") ? kill_some :
		  !strcmp(argv[1], "stop") ? stop_some :
					     await_children;
	timeout_ms = strtoull(argv[3], NULL, 10);
	words = argc - 5;
	RIG_MUST(command = calloc(words + 2, sizeof(*command)));
	memcpy(command, argv + 5, words * sizeof(*command));
	RIG_MUST(!prctl(PR_SET_CHILD_SUBREAPER, 1));
	board = board_open();
	board->supervisor = getpid();
	board->forks = disturb == await_children;
	steady = disturb == stop_some ? SEATS : STEADY;

	for (unsigned int seat = 0; seat < steady; seat++)
		start(seat);
	await_talk((1 << steady) - 1);
	while (count < strtoull(argv[2], NULL, 10))
		count += disturb();
	RIG_MUST(!stat(argv[4], &st));
	finish();
	printf("disturbed %" PRIu64 "\nfabric_kib %jd\n", count,
	       (intmax_t)st.st_blocks / 2);
	if (waits)
		report_endings();
	return EXIT_SUCCESS;
}
