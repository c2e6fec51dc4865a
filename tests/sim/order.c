// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* SRD reorders, whatever the program does between its posts and after them. */
#include <time.h>

#include "verbs/scenario.h"

enum {
	BURST = 32,
	/* A burst that is left to the seed has about 12. */
	LEAST_SWAPS = 8,
	GOOD_BURSTS = 20,
	/* A sender that loses its core for long is not overtaken. */
	MOST_BURSTS = 1000,
};

struct habit {
	void (*before_posts)(void);
	void (*after_post)(void);
	void (*before_polls)(void);
};

static void call(void (*step)(void))
{
	if (step)
		step();
}

/* Neighbours that arrive swapped. It calls nothing that steps the card. */
static int count_swaps(struct habit habit)
{
	struct ibv_wc wc[BURST];
	int swaps = 0;

	post_recvs(rx, 0, BURST);
	call(habit.before_posts);
	for (int i = 0; i < BURST; i++) {
		tx->mem[slot_offset(i)] = i;
		post_sends(tx, i, 1);
		call(habit.after_post);
	}
	call(habit.before_polls);
	rig_wait(rx, BURST, wc);
	rig_wait(tx, BURST, wc);
	for (int i = 1; i < BURST; i++)
		swaps += rx->mem[slot_offset(i)] < rx->mem[slot_offset(i - 1)];
	return swaps;
}

static void expect_reordering(struct habit habit)
{
	int good = 0;

	for (int i = 0; i < MOST_BURSTS && good < GOOD_BURSTS; i++)
		good += count_swaps(habit) >= LEAST_SWAPS;
	assert_int_equal(good, GOOD_BURSTS);
}

static void program_polls(void)
{
	PAIR();
	expect_reordering((struct habit){});
}

static void another_cq_is_armed(void)
{
	RIG_MUST(!ibv_req_notify_cq(cq_of(ENDPOINT(.channel = open_channel())),
				    0));
	program_polls();
}

static void arm(void)
{
	RIG_MUST(!ibv_req_notify_cq(cq_of(rx), 0));
}

static void sleep_on_channel(void)
{
	take_event(rx);
}

static void program_sleeps_on_a_channel(void)
{
	open_pair(ATTR(), ATTR(.channel = open_channel()));
	expect_reordering((struct habit){ .before_posts = arm,
					  .before_polls = sleep_on_channel });
}

static void nap(void)
{
	usleep(3000);
}

static void program_polls_much_later(void)
{
	PAIR();
	expect_reordering((struct habit){ .before_polls = nap });
}

static long cpu_us(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

static void compute(void)
{
	for (long end = cpu_us() + 300; cpu_us() < end;)
		;
}

static void program_computes_between_posts(void)
{
	PAIR();
	expect_reordering((struct habit){ .after_post = compute });
}

static void poll_in_vain(void)
{
	struct ibv_wc wc;

	assert_int_equal(ibv_poll_cq(cq_of(tx + 2), 1, &wc), 0);
}

static void program_polls_between_posts(void)
{
	PAIR();
	assert_ptr_equal(ENDPOINT(), tx + 2);
	expect_reordering((struct habit){ .after_post = poll_in_vain });
}

/* The card sees no call on a context that was opened while it was stopped. */
static void program_writes_the_rings(void)
{
	efasim_stop();
	PAIR();
	efasim_start();
	expect_reordering((struct habit){});
	expect_reordering((struct habit){ .after_post = compute });
}

static void in_order_holds_for_them_too(void)
{
	PAIR();
	assert_int_equal(count_swaps((struct habit){}), 0);
	assert_int_equal(count_swaps((struct habit){ .after_post = compute }),
			 0);
	assert_int_equal(count_swaps((struct habit){ .before_polls = nap }), 0);
}

const struct scenario scenarios[] = {
	SCENARIO(program_polls, 0),
	SCENARIO(another_cq_is_armed, 0),
	SCENARIO(program_sleeps_on_a_channel, 0),
	SCENARIO(program_polls_much_later, 0),
	SCENARIO(program_computes_between_posts, 0),
	SCENARIO(program_polls_between_posts, 0),
	SCENARIO(program_writes_the_rings, 0),
	SCENARIO(in_order_holds_for_them_too, 0, "--in-order"),
	SCENARIOS_END,
};
