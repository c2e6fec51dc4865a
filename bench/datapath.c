// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Measures the CPU time per request of one provider, on a stopped card. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "efasim.h"
#include "measure.h"
#include "traffic.h"

enum {
	CACHE_LINE = 64,
	EVICTION_SIZE = 64 << 20,
};

struct job {
	const char *who, *library, *pattern;
	long ms;
	struct rig_card *card; /* NULL for the floor */
};

static void evict_caches(void)
{
	static volatile uint8_t lines[EVICTION_SIZE];

	for (size_t i = 0; i < sizeof(lines); i += CACHE_LINE)
		lines[i]++;
}

/* Runs @phase, and returns the nanoseconds that count for the row. */
static double timed(struct traffic *t, enum phase phase)
{
	bool counts = t->row.timed & phase;
	uint64_t start;

	if (counts && t->row.cold)
		evict_caches();
	start = now_ns();
	phase_run(t, phase);
	return counts ? now_ns() - start : 0;
}

static double trial(void *arg)
{
	struct traffic *t = arg;

	return (t->card ? traffic_cycle(t, timed) : timed(t, t->row.timed)) /
	       t->requests;
}

static double measure_row(void *arg, long ms)
{
	struct traffic *t = arg;

	return t->row.two_threads ? threads_measure(t, ms) :
				    measure(trial, t, ms);
}

static void run_row(const struct row *listed, void *arg)
{
	const struct job *job = arg;
	struct row row = *listed;
	struct traffic *t;

	if (!name_matches(row.name, job->pattern))
		return;
	/* Stock refuses unsignalled sends. */
	if (!strcmp(job->who, "stock"))
		row.signal_every = 1;
	t = traffic_open(&row, job->card);
	traffic_check_provider(t, job->library);
	measure_in_turns(row.name, job->who, measure_row, t, job->ms);
	traffic_close(t);
}

int main(int argc, char **argv)
{
	struct rig_card card;
	struct job job;

	if (argc != 6)
		errx(2, "usage: ours|stock|floor LIBRARY SECTION PATTERN MS");
	job = (struct job){ .who = argv[1],
			    .library = argv[2],
			    .pattern = argv[4],
			    .ms = parse_count(argv[5]) };
	start_idle_thread();
	if (strcmp(job.who, "floor") != 0) {
		if (!efasim_stop)
			errx(2, "a provider is measured under efasim");
		efasim_stop();
		rig_card_open(&card, 0);
		job.card = &card;
	} else if (strcmp(argv[3], "headline") != 0) {
		errx(2, "only the headline rows have a floor");
	}
	if (!rows_visit(argv[3], run_row, &job))
		errx(2, "there is no section '%s'", argv[3]);
	if (job.card)
		rig_card_close(&card);
	return 0;
}
