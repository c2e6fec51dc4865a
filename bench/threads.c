// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One thread fills half of a send queue while another, on another CPU, polls
 * the completions of the other half. The card runs between trials.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "measure.h"
#include "traffic.h"

enum {
	PROMPT_NS = 3000,
	PATIENCE_NS = 100000000,
};

/* Each order lasts from one meet() to the next. */
enum order {
	ANSWER,
	POLL,
	FINISH,
};

struct pair {
	struct traffic *t;
	atomic_ulong arrivals;
	enum order order; /* the poster's; handed over by meet() */
	uint64_t poll_start, poll_end; /* the poller's, likewise */
};

static void meet(struct pair *pair)
{
	unsigned long both = (atomic_fetch_add(&pair->arrivals, 1) | 1) + 1;

	while (atomic_load(&pair->arrivals) < both)
		__asm__ volatile("");
}

static void poll_half(struct pair *pair)
{
	uint64_t start = now_ns();

	phase_run(pair->t, POLL_SEND);
	pair->poll_end = now_ns();
	pair->poll_start = start;
	/* Checking here keeps the completions in this CPU's cache. */
	traffic_check(pair->t, &pair->t->tx);
}

/* On a busy machine, waits for a moment when both threads have their CPU. */
static void await_poller(struct pair *pair)
{
	uint64_t deadline = now_ns() + PATIENCE_NS, asked;

	pair->order = ANSWER;
	do {
		asked = now_ns();
		meet(pair);
		meet(pair);
	} while (now_ns() - asked > PROMPT_NS && asked < deadline);
}

static void *poller(void *arg)
{
	struct pair *pair = arg;

	for (meet(pair); pair->order != FINISH; meet(pair)) {
		if (pair->order == POLL)
			poll_half(pair);
		meet(pair);
	}
	return NULL;
}

static void deliver(struct traffic *t)
{
	phase_run(t, POST_RECV);
	traffic_step(t);
	phase_run(t, POLL_RECV);
	traffic_check(t, &t->rx);
}

/* From the earlier start to the later end, so that taking turns cannot win. */
static double trial(void *arg)
{
	struct pair *pair = arg;
	uint64_t start, end;

	await_poller(pair);
	pair->order = POLL;
	meet(pair);
	start = now_ns();
	phase_run(pair->t, POST_SEND);
	end = now_ns();
	meet(pair);
	deliver(pair->t);
	start = start < pair->poll_start ? start : pair->poll_start;
	end = end > pair->poll_end ? end : pair->poll_end;
	return (double)(end - start) / pair->t->requests;
}

/* Keeps @thread on the first of the @allowed CPUs from @cpu on; returns it. */
static int pin(pthread_t thread, const cpu_set_t *allowed, int cpu)
{
	cpu_set_t one;

	while (!CPU_ISSET(cpu, allowed))
		cpu++;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	RIG_MUST(!pthread_setaffinity_np(thread, sizeof(one), &one));
	return cpu;
}

double threads_measure(struct traffic *t, long ms)
{
	struct pair pair = { .t = t };
	cpu_set_t allowed;
	pthread_t thread;
	double result;

	RIG_MUST(!sched_getaffinity(0, sizeof(allowed), &allowed));
	if (CPU_COUNT(&allowed) < 2)
		errx(1, "two threads need two CPUs");
	RIG_MUST(!pthread_create(&thread, NULL, poller, &pair));
	pin(thread, &allowed, pin(pthread_self(), &allowed, 0) + 1);

	phase_run(t, POST_SEND);
	deliver(t);
	result = measure(trial, &pair, ms);
	pair.order = FINISH;
	meet(&pair);
	RIG_MUST(!pthread_join(thread, NULL));
	RIG_MUST(!sched_setaffinity(0, sizeof(allowed), &allowed));
	phase_run(t, POLL_SEND);
	traffic_check(t, &t->tx);
	return result;
}
