// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Starts each scenario under efasim, and judges what it left behind.
 *
 * usage: PROGRAM ours|stock COUNT [SCENARIO]
 *
 * For tests/card, "PROGRAM list" names the scenarios that suit a real card, and
 * "PROGRAM ours|stock card SCENARIO" plays one, with no simulator.
 */
#include <fcntl.h>
#include <limits.h>
#include <regex.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "scenario.h"

enum {
	MAX_SCENARIOS = 128,
	MAX_WORDS = 64,
	MAX_RUNS = 8
};

struct run {
	pid_t pid;
	int status; /* as a shell has it */
	int out_fd, err_fd;
	char *out, *err; /* kept until the next run */
};

static const char *program, *provider;

static void start(struct run *run, const char *role, const char *name,
		  const char *options, int socket_fd)
{
	char line[1024], *argv[MAX_WORDS], *rest;
	posix_spawn_file_actions_t actions;
	int argc = 0;

	snprintf(line, sizeof(line),
		 "efasim --provider %s --fabric verbs-%d --stats --check %s --",
		 provider, getpid(), options);
	for (char *word = strtok_r(line, " ", &rest); word;
	     word = strtok_r(NULL, " ", &rest)) {
		RIG_MUST(argc < MAX_WORDS - 5);
		argv[argc++] = word;
	}
	memcpy(&argv[argc],
	       (const char *[]){ program, provider, role, name, 0 },
	       5 * sizeof(*argv));

	RIG_MUST((run->out_fd = memfd_create("out", MFD_CLOEXEC)) >= 0);
	RIG_MUST((run->err_fd = memfd_create("err", MFD_CLOEXEC)) >= 0);
	/* Several processes write to it. */
	RIG_MUST(!fcntl(run->err_fd, F_SETFL, O_APPEND));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, socket_fd, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, run->out_fd, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, run->err_fd, STDERR_FILENO);
	errno = posix_spawnp(&run->pid, "efasim", &actions, NULL, argv,
			     environ);
	RIG_MUST(!errno);
	posix_spawn_file_actions_destroy(&actions);
}

static void read_text(int fd, char **text)
{
	off_t length = lseek(fd, 0, SEEK_END);

	free(*text);
	RIG_MUST(*text = calloc(1, length + 1));
	RIG_MUST(pread(fd, *text, length, 0) == length);
	close(fd);
}

static void finish(struct run *run)
{
	int status;

	RIG_MUST(waitpid(run->pid, &status, 0) == run->pid);
	run->status = WIFEXITED(status) ? WEXITSTATUS(status) :
					  128 + WTERMSIG(status);
	read_text(run->out_fd, &run->out);
	read_text(run->err_fd, &run->err);
}

/* What follows @prefix on the next line that starts with it, or NULL. */
static const char *after(const char *text, const char *prefix)
{
	for (const char *at = text; (at = strstr(at, prefix)); at++)
		if (at == text || at[-1] == '\n')
			return at + strlen(prefix);
	return NULL;
}

static char *rest_of_line(const char *text)
{
	return strndup(text ?: "", text ? strcspn(text, "\n") : 0);
}

static long number_after(const char *text, const char *prefix)
{
	const char *number = after(text, prefix);

	return number ? strtol(number, NULL, 10) : -1;
}

static void require(bool holds, const struct run *run, const char *options,
		    const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "%s%s", run->out, run->err);
	fail_msg("with '%s', exit status %d: %s", options, run->status, what);
}

static int matching_lines(const char *text, const char *pattern)
{
	regmatch_t match;
	regex_t regex;
	int lines = 0;

	RIG_MUST(!regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE));
	while (!regexec(&regex, text, 1, &match, 0)) {
		const char *end = strchrnul(text + match.rm_eo, '\n');

		/* The count of repeats quotes the start of their line. */
		lines += strncmp(end - 3, "...", 3) != 0;
		text = end;
	}
	regfree(&regex);
	return lines;
}

static void judge_explanations(const struct run *run, const char *options)
{
	bool quiet = strstr(options, "--quiet");

	for (const char *at = run->out; (at = after(at, TOLD_SAYS));) {
		char *pattern = rest_of_line(at);
		int wanted = !quiet || strstr(pattern, "misuse");

		require(matching_lines(run->err, pattern) == wanted, run,
			options, pattern);
		free(pattern);
	}
}

static bool driven_by_provider(const struct run *run)
{
	char *reported = rest_of_line(after(run->err, "provider "));
	char found[PATH_MAX], wanted[PATH_MAX];
	bool same = realpath(reported, found) &&
		    realpath(DIFFER(OUR_LIBEFA, STOCK_LIBEFA), wanted) &&
		    !strcmp(found, wanted);

	free(reported);
	return same;
}

static void judge(const struct scenario *scenario, const struct run *run,
		  const char *options)
{
	long fatal_signal = number_after(run->out, TOLD_SIGNAL);
	long misuse = number_after(run->err, "misuse ");

	if (fatal_signal > 0) {
		require(run->status == 128 + fatal_signal, run, options,
			"the stock provider did not fail as it is known to");
	} else {
		require(after(run->out, TOLD_PASSED), run, options,
			"the scenario failed");
		require(misuse >= 0 && !misuse == !run->status, run, options,
			"--check must fail a run with misuse, and no other");
		require(!misuse || strstr(options, "--quiet") ||
				strstr(run->err, "--seed "),
			run, options, "a failed run must print its seed");
		require((scenario->flags & IDLE) ||
				number_after(run->err, "tx_pkts ") > 0,
			run, options, "no traffic crossed the card");
		judge_explanations(run, options);
	}
	require(driven_by_provider(run), run, options,
		"another provider drove the card");
}

static void run_once(const struct scenario *scenario, const char *options,
		     struct run *run)
{
	static struct run peer;
	int sockets[2];

	RIG_MUST(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets));
	start(run, "play", scenario->name, options, sockets[0]);
	if (scenario->peer)
		start(&peer, "peer", scenario->name, options, sockets[1]);
	close(sockets[0]);
	close(sockets[1]);
	finish(run);
	if (scenario->peer)
		finish(&peer);

	judge(scenario, run, options);
	if (scenario->peer)
		require(!peer.status || peer.status == 128 + SIGKILL, &peer,
			options, "the peer failed");
}

static void test_scenario(void **state)
{
	const struct scenario *scenario = *state;
	char hosts[1024], quiet[1024], *rest = hosts;
	char *options[MAX_RUNS], *outcomes[MAX_RUNS];
	static struct run run;
	int runs;

	snprintf(hosts, sizeof(hosts), "%s", scenario->hosts ?: "");
	for (runs = 0; rest; runs++) {
		RIG_MUST(runs < MAX_RUNS);
		options[runs] = strsep(&rest, "|");
		run_once(scenario, options[runs], &run);
		outcomes[runs] = rest_of_line(after(run.out, TOLD_OUTCOME));
	}
	if (after(run.out, TOLD_SAYS)) {
		snprintf(quiet, sizeof(quiet), "--quiet %.900s", options[0]);
		run_once(scenario, quiet, &run);
	}
	while (runs--) {
		for (int i = 0; i < runs && (scenario->flags & SEEDED); i++)
			if (!strcmp(options[i], options[runs]))
				assert_string_equal(outcomes[i],
						    outcomes[runs]);
			else
				assert_string_not_equal(outcomes[i],
							outcomes[runs]);
		free(outcomes[runs]);
	}
}

static bool applies(const struct scenario *scenario)
{
	unsigned int barred = OURS_ONLY | (RELEASE < 65 ? STOCK_65 : 0);

	if (on_card && !(scenario->flags & ON_CARD))
		return false;
	return !on_stock || !(scenario->flags & barred);
}

static bool has(const struct scenario *scenario, unsigned int flags)
{
	return (scenario->flags & flags) == flags;
}

/*
 * A line for each: its name, then what it needs, as card_features says it, and
 * "unverified" if it has that flag.
 */
static void list_for_card(void)
{
	static const struct {
		unsigned int flags;
		const char *word;
	} needs[] = {
		{ OURS_ONLY, "ours" },
		{ STOCK_65, "recent" },
		{ IF_READ, "read" },
		{ IF_WRITE, "write" },
		{ IF_EVENTS, "events" },
		{ IF_WIDE, "wide" },
		{ IF_UNSOLICITED, "unsolicited" },
		{ IF_SCATTER, "scatter" },
		{ UNVERIFIED, "unverified" },
	};

	for (const struct scenario *s = scenarios; s->name; s++) {
		if (!has(s, ON_CARD))
			continue;
		printf("%s", s->name);
		for (size_t i = 0; i < RIG_COUNT(needs); i++)
			if (has(s, needs[i].flags))
				printf(" %s", needs[i].word);
		printf("\n");
	}
}

int main(int argc, char **argv)
{
	struct CMUnitTest tests[MAX_SCENARIOS] = { 0 };
	int count = 0;

	if (argc == 2 && !strcmp(argv[1], "list")) {
		list_for_card();
		return 0;
	}
	if (argc < 3 || argc > 4) {
		fprintf(stderr, "usage: %s ours|stock COUNT [SCENARIO]\n",
			argv[0]);
		return 2;
	}
	program = argv[0];
	provider = argv[1];
	on_stock = !strcmp(provider, "stock");
	on_card = !strcmp(argv[2], "card");

	for (const struct scenario *s = scenarios; s->name; s++) {
		if (!applies(s) || (argc == 4 && strcmp(argv[3], s->name)))
			continue;
		if (on_card || !strcmp(argv[2], "play") ||
		    !strcmp(argv[2], "peer"))
			return play(s, !strcmp(argv[2], "peer"));
		RIG_MUST(count < MAX_SCENARIOS);
		tests[count++] = (struct CMUnitTest){
			.name = s->name,
			.test_func = test_scenario,
			.initial_state = (void *)s,
		};
	}
	if (_cmocka_run_group_tests(provider, tests, count, NULL, NULL))
		return 1;
	if (!count || count != strtol(argv[2], NULL, 10)) {
		fprintf(stderr, "%d scenarios ran, not %s\n", count, argv[2]);
		return 1;
	}
	return 0;
}
