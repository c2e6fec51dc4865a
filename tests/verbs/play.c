// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The inside of a scenario's process: its fixtures, its peer and its verdict.
 */
#include <sys/resource.h>
#include <sys/time.h>

#include "scenario.h"

enum {
	MAX_FIXTURES = 16,
	PATIENCE_S = 280
};

bool on_stock, on_card;
struct rig_ep_attr variant;
struct rig_ep *tx, *rx;

static struct rig_card cards[MAX_FIXTURES];
static struct rig_ep endpoints[MAX_FIXTURES];
static struct ibv_comp_channel *channels[MAX_FIXTURES];
static int num_cards, num_endpoints, num_channels;
static int64_t expected_misuse;

void stock_dies_of(int fatal_signal)
{
	/* CPU time, so that a slow machine is not taken for a spinning one. */
	const struct itimerval limit = { .it_value.tv_usec = 150000 };

	if (!on_stock)
		return;
	printf(TOLD_SIGNAL "%d\n", fatal_signal);
	signal(fatal_signal, SIG_DFL);
	RIG_MUST(!setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }));
	if (fatal_signal == SPINS)
		RIG_MUST(!setitimer(ITIMER_VIRTUAL, &limit, NULL));
}

void card_says(const char *regex)
{
	printf(TOLD_SAYS "%s\n", regex);
}

void provider_says(const char *regex)
{
	if (!on_stock)
		card_says(regex);
}

void expect_misuse(void)
{
	await_counter("misuse", expected_misuse + 1);
	efasim_step();
	expected_misuse = efasim_counter("misuse");
}

struct rig_card *open_card(int index)
{
	RIG_MUST(num_cards < MAX_FIXTURES);
	rig_card_open(&cards[num_cards], index);
	return &cards[num_cards++];
}

struct rig_card *the_card(void)
{
	return num_cards ? cards : open_card(0);
}

struct rig_ep *open_endpoint(struct rig_card *card, struct rig_ep_attr attr)
{
	attr.extended |= variant.extended;
	attr.lockless |= variant.lockless;
	RIG_MUST(num_endpoints < MAX_FIXTURES);
	rig_ep_open(&endpoints[num_endpoints], card, &attr);
	return &endpoints[num_endpoints++];
}

struct ibv_comp_channel *open_channel(void)
{
	struct ibv_comp_channel *channel =
		ibv_create_comp_channel(the_card()->context);

	RIG_MUST(channel && num_channels < MAX_FIXTURES);
	return channels[num_channels++] = channel;
}

void link_up(struct rig_ep *a, struct rig_ep *b)
{
	rig_ep_connect(a, rig_ep_address(b));
	rig_ep_connect(b, rig_ep_address(a));
}

void open_pair(struct rig_ep_attr tx_attr, struct rig_ep_attr rx_attr)
{
	tx = open_endpoint(the_card(), tx_attr);
	rx = open_endpoint(the_card(), rx_attr);
	link_up(tx, rx);
}

void close_fixtures(void)
{
	/* First, so that nothing is in flight to memory that goes. */
	for (int i = 0; i < num_endpoints; i++)
		if (endpoints[i].qp)
			rig_ep_destroy_qp(&endpoints[i]);
	while (num_endpoints)
		rig_ep_close(&endpoints[--num_endpoints]);
	while (num_channels)
		RIG_MUST(!ibv_destroy_comp_channel(channels[--num_channels]));
	while (num_cards)
		rig_card_close(&cards[--num_cards]);
}

/* The runner has joined the two processes by their standard input. */
static void swap_with_peer(void *data, ssize_t size)
{
	assert_int_equal(write(STDIN_FILENO, data, size), size);
	assert_int_equal(read(STDIN_FILENO, data, size), size);
}

void connect_to_peer(struct rig_ep *ep)
{
	struct rig_address address = rig_ep_address(ep);

	swap_with_peer(&address, sizeof(address));
	rig_ep_connect(ep, address);
	meet_peer();
}

void meet_peer(void)
{
	swap_with_peer(&(char){ 0 }, 1);
}

void await_peer_exit(void)
{
	assert_int_equal(read(STDIN_FILENO, &(char){ 0 }, 1), 0);
}

static void play_variants(void **state)
{
	const struct scenario *scenario = *state;
	int variants = 1;

	assert_true(on_card || efasim_counter);
	if (scenario->flags & VARIANTS)
		variants = on_stock && RELEASE < 65 ? 2 : 4;
	for (int i = 0; i < variants; i++) {
		variant = ATTR(.extended = i & 1, .lockless = i & 2);
		printf("extended %d, lockless %d\n", variant.extended,
		       variant.lockless);
		scenario->run();
		if (!on_card)
			efasim_tap(NULL, NULL);
		close_fixtures();
		if (!on_card)
			efasim_start();
	}
	if (!on_card)
		assert_int_equal(efasim_counter("misuse"), expected_misuse);
	puts(TOLD_PASSED);
}

int play(const struct scenario *scenario, bool as_peer)
{
	struct scenario part = *scenario;
	const struct CMUnitTest test[] = {
		cmocka_unit_test_prestate(play_variants, &part),
	};

	if (as_peer)
		part.run = scenario->peer;
	setlinebuf(stdout);
	/* On a card, the caller sets the limit. */
	alarm(on_card ? 0 : PATIENCE_S);
	return cmocka_run_group_tests(test, NULL, NULL);
}
