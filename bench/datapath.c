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
static uint64_t timed(struct traffic *t, enum phase phase)
{
	bool counts = t->row.timed & phase;
	uint64_t start, end;

	if (counts && t->row.cold)
		evict_caches();
	if (probe_begin)
		probe_begin(t->row.name);
	start = now_ns();
	phase_run(t, phase);
	end = now_ns();
	if (probe_end)
		probe_end(t->requests);
	return counts ? end - start : 0;
}

static uint64_t if_timed(struct traffic *t, enum phase phase)
{
	return t->row.timed & phase ? timed(t, phase) : 0;
}

static double card_trial(void *arg)
{
	struct traffic *t = arg;
	bool receives = traffic_uses_receives(t);
	double ns = if_timed(t, EMPTY_POLL);

	ns += if_timed(t, ARM);
	if (receives)
		ns += timed(t, POST_RECV);
	ns += if_timed(t, REFUSED_RECV);
	ns += timed(t, POST_SEND);
	ns += if_timed(t, REFUSED_SEND);
	traffic_step(t);
	ns += timed(t, POLL_SEND);
	traffic_check(t, &t->tx);
	if (receives) {
		ns += timed(t, POLL_RECV);
		traffic_check(t, &t->rx);
	}
	return ns / t->requests;
}

static double floor_trial(void *arg)
{
	struct traffic *t = arg;

	return (double)timed(t, t->row.timed) / t->requests;
}

static double measure_row(struct traffic *t, long ms)
{
	if (t->row.two_threads)
		return threads_measure(t, ms);
	return measure(t->card ? card_trial : floor_trial, t, ms);
}

/* This also shows that none of the simulator's hooks is in the way. */
static void check_provider(const struct traffic *t, const char *library)
{
	const struct ibv_context_ops *ops = &t->tx.qp[0]->context->ops;

	must_be_in(ops->post_send, library);
	must_be_in(ops->post_recv, library);
	must_be_in(t->tx.qp_ex[0]->wr_complete, library);
	must_be_in(t->tx.cq->context->ops.poll_cq, library);
	must_be_in(t->tx.cq->start_poll, library);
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
	check_provider(t, job->library);
	for (int i = 0; i < TURNS_PER_ROW; i++) {
		turn_wait();
		print_sample(row.name, job->who, measure_row(t, job->ms));
		turn_pass();
	}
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
