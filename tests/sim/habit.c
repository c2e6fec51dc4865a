// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Correct programs that do unusual things to their own process.
 *
 * usage: sim_habit NAME, under efasim
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/rig.h"

enum {
	LENGTH = 4096,
	NOBODY = 65534,
	INTERRUPTIONS = 200,
};

static struct rig_card card;
static struct ibv_comp_channel *channel;
static struct rig_ep ep;
static pthread_t main_thread;
static volatile sig_atomic_t interruptions;

static void open_card(void)
{
	rig_card_open(&card, 0);
	RIG_MUST(channel = ibv_create_comp_channel(card.context));
}

static void open_queue(void)
{
	rig_ep_open(&ep, &card, &(struct rig_ep_attr){ .channel = channel });
	rig_ep_connect(&ep, rig_ep_address(&ep));
}

/* With @sleeps the card's own thread has to do the work. */
static void pass_message(bool sleeps)
{
	static uint64_t seed;
	struct rig_wr wr = rig_wr(&ep, IBV_WR_SEND, 1, 0, LENGTH);
	struct ibv_cq *cq = ibv_cq_ex_to_cq(ep.cq);
	struct ibv_wc wc[2];
	void *context;

	rig_fill(ep.mem, LENGTH, ++seed);
	RIG_MUST(!rig_post_recv(&ep, 2, LENGTH, LENGTH));
	RIG_MUST(!sleeps || !ibv_req_notify_cq(cq, 0));
	RIG_MUST(!rig_post(&ep, &wr, 1, NULL));
	if (sleeps) {
		RIG_MUST(!ibv_get_cq_event(channel, &cq, &context));
		ibv_ack_cq_events(cq, 1);
	}
	rig_wait(&ep, 2, wc);
	RIG_MUST(!wc[0].status && !wc[1].status);
	RIG_MUST(!memcmp(ep.mem, ep.mem + LENGTH, LENGTH));
}

static void work(void)
{
	for (int i = 0; i < 20; i++)
		pass_message(i % 2);
	puts("worked");
}

static void plain(void)
{
	open_card();
	open_queue();
	work();
}

static void *outlive_main(void *job)
{
	RIG_MUST(!pthread_join(main_thread, NULL));
	((void (*)(void))job)();
	return NULL;
}

/* The process must end when @job returns. */
static void leave_to_a_thread(void (*job)(void))
{
	pthread_t thread;

	main_thread = pthread_self();
	RIG_MUST(!pthread_create(&thread, NULL, outlive_main, job));
	pthread_exit(NULL);
}

static void main_ends_first(void)
{
	leave_to_a_thread(plain);
}

static void main_ends_later(void)
{
	open_card();
	open_queue();
	leave_to_a_thread(work);
}

static void closes_descriptors(void)
{
	open_card();
	open_queue();
	for (int fd = channel->fd + 1; fd < 1024; fd++)
		close(fd);
	work();
}

static void handle_alarm(void (*handler)(int))
{
	RIG_MUST(!sigaction(
		SIGALRM, &(struct sigaction){ .sa_handler = handler }, NULL));
}

static void clean_up(int signal)
{
	rig_ep_close(&ep);
	RIG_MUST(write(STDOUT_FILENO, "worked\n", 7) == 7);
	_exit(0);
}

/* An empty poll holds no lock of the provider's, so this is safe on a card. */
static void cleans_up_in_a_handler(void)
{
	struct ibv_wc wc;

	open_card();
	open_queue();
	pass_message(false);
	handle_alarm(clean_up);
	ualarm(2000, 0);
	for (;;)
		RIG_MUST(!rig_poll(ep.cq, false, 1, &wc));
}

static void register_memory(int signal)
{
	RIG_MUST(!ibv_dereg_mr(ibv_reg_mr(card.pd, ep.mem, LENGTH, 0)));
	if (++interruptions < INTERRUPTIONS)
		ualarm(100, 0);
}

/* Many signals, so that some come while a post or poll is inside the card. */
static void commands_in_a_handler(void)
{
	open_card();
	open_queue();
	handle_alarm(register_memory);
	ualarm(100, 0);
	while (interruptions < INTERRUPTIONS)
		pass_message(false);
	work();
}

static void drops_privileges(void)
{
	open_card();
	RIG_MUST(!setgid(NOBODY) && !setuid(NOBODY));
	RIG_MUST(!ibv_destroy_comp_channel(channel));
	RIG_MUST(channel = ibv_create_comp_channel(card.context));
	open_queue();
	work();
}

static void changes_root(void)
{
	open_card();
	RIG_MUST(!chroot("."));
	RIG_MUST(!ibv_create_comp_channel(card.context));
	open_queue();
	work();
}

static void locks_all_memory(void)
{
	struct stat st;

	RIG_MUST(!mlockall(MCL_CURRENT | MCL_FUTURE));
	plain();
	RIG_MUST(!mlockall(MCL_CURRENT));
	RIG_MUST(!stat(getenv("FABRIC_FILE"), &st));
	fprintf(stderr, "fabric_kib %jd\n", (intmax_t)st.st_blocks / 2);
}

int main(int argc, char **argv)
{
	/* clang-format off */
#define HABIT(name) { #name, name }
	/* clang-format on */
	static const struct {
		const char *name;
		void (*run)(void);
	} habits[] = {
		HABIT(plain),
		HABIT(main_ends_first),
		HABIT(main_ends_later),
		HABIT(closes_descriptors),
		HABIT(cleans_up_in_a_handler),
		HABIT(commands_in_a_handler),
		HABIT(drops_privileges),
		HABIT(changes_root),
		HABIT(locks_all_memory),
	};

	for (size_t i = 0; argc == 2 && i < RIG_COUNT(habits); i++)
		if (!strcmp(argv[1], habits[i].name)) {
			habits[i].run();
			return 0;
		}
	return 2;
}
