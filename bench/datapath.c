// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Measures the CPU time per request of one provider: on a stopped card, or for
 * the section "running" the headline rows on a card that runs by itself.
 */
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
	bool running;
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
	double ns;

	do
		ns = t->card ? traffic_cycle(t, timed) : timed(t, t->row.timed);
	while (t->late);
	return ns / t->requests;
}

static double untimed(struct traffic *t, enum phase phase)
{
	phase_run(t, phase);
	return 0;
}

/*
 * efa.ko maps all pages of a CQ at once, but efasim's would fault on the clock.
 * A ring has at most 4096 entries, or twice as many as its CQ reports.
 */
static void lap_the_cqs(struct traffic *t)
{
	for (int left = 4096 + 2 * t->tx.cq->cqe; left > 0; left -= t->requests)
		traffic_cycle(t, untimed);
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
	t = traffic_open(&row, job->card, job->running);
	traffic_check_provider(t, job->library);
	if (job->card && !job->running && !row.two_threads)
		lap_the_cqs(t);
	measure_in_turns(row.name, job->who, measure_row, t, job->ms);
	traffic_close(t);
}

/* Under efasim, only a card that is opened while stopped gets no hooks. */
static void open_card(struct rig_card *card, bool running)
{
	if (efasim_stop)
		efasim_stop();
	else if (!running)
		errx(2, "only efasim has a card that can be stopped");
	rig_card_open(card, 0);
	if (efasim_start && running)
		efasim_start();
}

int main(int argc, char **argv)
{
	struct rig_card card;
	const char *section;
	struct job job;

	if (argc != 6)
		errx(2, "usage: ours|stock|floor LIBRARY SECTION PATTERN MS");
	job = (struct job){ .who = argv[1],
			    .library = argv[2],
			    .pattern = argv[4],
			    .ms = parse_count(argv[5]),
			    .running = !strcmp(argv[3], "running") };
	section = job.running ? "headline" : argv[3];
	start_idle_thread();
	if (strcmp(job.who, "floor") != 0) {
		open_card(&card, job.running);
		job.card = &card;
	} else if (strcmp(section, "headline") != 0) {
		errx(2, "only the headline rows have a floor");
	}
	if (!rows_visit(section, run_row, &job))
		errx(2, "there is no section '%s'", section);
	if (job.card)
		rig_card_close(&card);
	return 0;
}
