// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the benchmark's programs share: statistic, arguments and output. */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "measure.h"

enum {
	TURN_FD = 3,
	TURNS_PER_ROW = 4,
	WARM_UP_TRIALS = 2,
	MIN_TRIALS = 4,
	KEPT_TRIALS = 4096,
};

static int ascending(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

double measure(trial_fn *trial, void *arg, long ms)
{
	static double results[KEPT_TRIALS];
	size_t count = 0, quarter;
	double sum = 0;
	uint64_t end;

	for (int i = 0; i < WARM_UP_TRIALS; i++)
		trial(arg);
	end = now_ns() + ms * 1000000;
	while (count < MIN_TRIALS || now_ns() < end)
		results[count++ % KEPT_TRIALS] = trial(arg);

	if (count > KEPT_TRIALS)
		count = KEPT_TRIALS;
	qsort(results, count, sizeof(*results), ascending);
	quarter = count / 4;
	for (size_t i = quarter; i < count - quarter; i++)
		sum += results[i];
	return sum / (count - 2 * quarter);
}

void measure_in_turns(const char *row, const char *column,
		      double (*fn)(void *arg, long ms), void *arg, long ms)
{
	char token;

	for (int i = 0; i < TURNS_PER_ROW; i++) {
		if (read(STDIN_FILENO, &token, 1) != 1)
			errx(1, "%s: the turn of %s never came", row, column);
		print_sample(row, column, fn(arg, ms));
		RIG_MUST(write(TURN_FD, &token, 1) == 1);
	}
}

void print_sample(const char *row, const char *column, double value)
{
	printf("%s\t%s\t%.4f\n", row, column, value);
	fflush(stdout);
}

long parse_count(const char *text)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < 0 || value > INT32_MAX)
		errx(2, "'%s' is not a count", text);
	return value;
}

bool name_matches(const char *name, const char *pattern)
{
	regex_t regex;
	bool matches;

	if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB))
		errx(2, "'%s' is not a regular expression", pattern);
	matches = !regexec(&regex, name, 0, NULL, 0);
	regfree(&regex);
	return matches;
}

void must_be_in(const void *function, const char *path)
{
	struct stat found, wanted;
	Dl_info info;

	RIG_MUST(dladdr(function, &info));
	RIG_MUST(!stat(info.dli_fname, &found) && !stat(path, &wanted));
	if (found.st_dev != wanted.st_dev || found.st_ino != wanted.st_ino)
		errx(1, "the card is driven by %s, not by %s", info.dli_fname,
		     path);
}

static void *idle(void *arg)
{
	pause();
	return NULL;
}

void start_idle_thread(void)
{
	pthread_t thread;

	RIG_MUST(!pthread_create(&thread, NULL, idle, NULL));
	RIG_MUST(!pthread_detach(thread));
}
