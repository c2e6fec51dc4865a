// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Senders post small messages and leave 1 ms later, without a poll. Each
 * message must arrive once. Every sender is a host of its own.
 *
 * usage: sim_leavers FIRST_SEED RUNS EFASIM_COMMAND, under efasim
 */
#include <fcntl.h>
#include <inttypes.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "efasim.h"
#include "lib/rig.h"

#include <cmocka.h>

enum {
	MOST_SENDS = 4096,
	RECEIVES = 2 * MOST_SENDS,
	SLOT = 896,
	PATIENCE_MS = 20000,
};

enum way {
	DESTROYS_QP,
	DESTROYS_AH_FIRST,
	RESETS_QP,
	EXITS,
	EXITS_AT_ONCE,
	ABORTS,
	IS_KILLED,
	HOST_IS_KILLED,
	WAYS
};

enum fault {
	DROP = 1 << 0,
	DELAY = 1 << 1,
	REORDER = 1 << 2,
	RNR = 1 << 3,
	IN_ORDER = 1 << 4,
	FAULT_MIXES = 1 << 5
};

/* What the receiver does until the sender has gone. */
enum stance {
	POLLS,
	SLEEPS,
	IS_STOPPED,
	STANCES
};

/* The sender reads it from its standard input. */
struct plan {
	uint64_t seed;
	enum way way;
	unsigned int faults;
	enum stance stance;
	uint32_t count;
	struct rig_address receiver;
};

struct header {
	uint64_t seed;
	uint32_t index;
};

static struct rig_card card;
static struct rig_ep ep;
static const char *program, *efasim;
static uint64_t first_seed, runs, messages;

/* Returns the length. */
static uint32_t compose(const struct plan *plan, uint32_t index, uint8_t *to)
{
	struct header header = { plan->seed, index };
	uint64_t state = plan->seed * MOST_SENDS + index;
	uint32_t length = sizeof(header) +
			  rig_random(&state) % (SLOT - sizeof(header) + 1);

	rig_fill(to, length, state);
	memcpy(to, &header, offsetof(struct header, index) + sizeof(index));
	return length;
}

static void leave(enum way way)
{
	switch (way) {
	case DESTROYS_AH_FIRST:
		RIG_MUST(!ibv_destroy_ah(ep.ah));
		ep.ah = NULL;
		/* fallthrough */
	case DESTROYS_QP:
		rig_ep_close(&ep);
		rig_card_close(&card);
		break;
	case RESETS_QP:
		RIG_MUST(!rig_qp_move(ep.qp, IBV_QPS_RESET));
		break;
	case EXITS_AT_ONCE:
		_exit(0);
	case ABORTS:
		RIG_MUST(!setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }));
		abort();
	case IS_KILLED:
	case HOST_IS_KILLED:
		kill(way == IS_KILLED ? getpid() : getppid(), SIGKILL);
		pause();
	default:
		break;
	}
}

static int send_and_leave(void)
{
	struct plan plan;

	RIG_MUST(read(STDIN_FILENO, &plan, sizeof(plan)) == sizeof(plan));
	rig_card_open(&card, 0);
	rig_ep_open(&ep, &card,
		    &(struct rig_ep_attr){ .extended = plan.seed % 3,
					   .cap = { MOST_SENDS, 1, 1, 1, 0 },
					   .mem_size = MOST_SENDS * SLOT });
	rig_ep_connect(&ep, plan.receiver);
	for (uint32_t i = 0; i < plan.count; i++) {
		struct rig_wr wr = rig_wr(&ep, IBV_WR_SEND, i, i * SLOT,
					  compose(&plan, i, ep.mem + i * SLOT));

		RIG_MUST(!rig_post(&ep, &wr, 1, NULL));
	}
	usleep(1000);
	leave(plan.way);
	return 0;
}

static pid_t start_sender(const struct plan *plan)
{
	bool stops = plan->stance == IS_STOPPED;
	posix_spawn_file_actions_t actions;
	char *command;
	int ends[2];
	pid_t pid;

	RIG_MUST(
		asprintf(
			&command,
			"%s %s --seed %" PRIu64
			" %s %s %s %s -- '%s'; status=$?; kill -CONT $PPID; exit $status",
			stops ? "kill -STOP $PPID;" : "", efasim, plan->seed,
			plan->faults & DROP ? "--fault drop=5%" : "",
			plan->faults & DELAY ? "--fault delay=0us..2ms" : "",
			plan->faults & REORDER ? "--fault reorder=64" : "",
			plan->faults & IN_ORDER ? "--in-order" : "",
			program) > 0);
	RIG_MUST(!pipe2(ends, O_CLOEXEC));
	RIG_MUST(write(ends[1], plan, sizeof(*plan)) == sizeof(*plan));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
	RIG_MUST(!posix_spawnp(
		&pid, "sh", &actions, NULL,
		(char *[]){ (char *)"sh", (char *)"-c", command, NULL },
		environ));
	posix_spawn_file_actions_destroy(&actions);
	close(ends[0]);
	close(ends[1]);
	free(command);
	return pid;
}

static void await_sender(const struct plan *plan, pid_t pid)
{
	int signal = plan->way == ABORTS    ? SIGABRT :
		     plan->way >= IS_KILLED ? SIGKILL :
					      0;
	int status;

	RIG_MUST(waitpid(pid, &status, 0) == pid);
	assert_int_equal(status, W_EXITCODE(signal ? 128 + signal : 0, 0));
}

static void post_receive(uint64_t id)
{
	RIG_MUST(!rig_post_recv(&ep, id, id * SLOT, SLOT));
}

/* A message of an earlier run, which has had all of its own, is a duplicate. */
static uint32_t check_message(const struct plan *plan, const struct ibv_wc *wc)
{
	const uint8_t *bytes = ep.mem + wc->wr_id * SLOT;
	uint8_t wanted[SLOT];
	struct header header;

	assert_int_equal(wc->status, IBV_WC_SUCCESS);
	memcpy(&header, bytes, sizeof(header));
	assert_int_equal(header.seed, plan->seed);
	assert_in_range(header.index, 0, plan->count - 1);
	assert_int_equal(wc->byte_len, compose(plan, header.index, wanted));
	assert_memory_equal(bytes, wanted, wc->byte_len);
	post_receive(wc->wr_id);
	return header.index;
}

static void receive_all(const struct plan *plan)
{
	uint64_t deadline = rig_now_ms() + PATIENCE_MS;
	bool seen[MOST_SENDS] = {};

	for (uint32_t got = 0; got < plan->count;) {
		struct ibv_wc wc;
		uint32_t index;

		if (!rig_poll(ep.cq, false, 1, &wc)) {
			if (rig_now_ms() > deadline)
				fail_msg(
					"seed %" PRIu64
					", way %u, faults %#x: %u of %u arrived",
					plan->seed, plan->way, plan->faults,
					got, plan->count);
			continue;
		}
		index = check_message(plan, &wc);
		assert_false(seen[index]);
		if (plan->faults & IN_ORDER)
			assert_int_equal(index, got);
		seen[index] = true;
		deadline = rig_now_ms() + PATIENCE_MS;
		got++;
	}
}

static void run(struct plan plan)
{
	pid_t pid;

	plan.receiver = rig_ep_address(&ep);
	RIG_MUST(!efasim_fault(plan.faults & RNR ? "rnr=30%" : ""));
	pid = start_sender(&plan);
	if (plan.stance != POLLS)
		await_sender(&plan, pid);
	receive_all(&plan);
	if (plan.stance == POLLS)
		await_sender(&plan, pid);
	messages += plan.count;
}

/* Any WAYS * FAULT_MIXES seeds in a row meet each way with each mix. */
static void seeded_senders(void **state)
{
	for (uint64_t seed = first_seed; seed < first_seed + runs; seed++) {
		uint64_t luck = seed;
		uint32_t scale = 1 << rig_random(&luck) % 14;
		uint32_t count = 1 + rig_random(&luck) % scale;

		run((struct plan){
			.seed = seed,
			.way = seed % WAYS,
			.faults = seed / WAYS % FAULT_MIXES,
			.stance = rig_random(&luck) % STANCES,
			.count = count < MOST_SENDS ? count : MOST_SENDS,
		});
	}
}

static void one_kind_of_sender(void **state)
{
	static uint64_t seed = UINT32_MAX;
	struct plan plan = *(const struct plan *)*state;

	for (int i = 0; i < 6; i++) {
		plan.seed = ++seed;
		run(plan);
	}
}

static void nothing_more_comes(void **state)
{
	struct ibv_wc wc;

	usleep(30000);
	efasim_step();
	assert_int_equal(rig_poll(ep.cq, false, 1, &wc), 0);
}

/* clang-format off */
#define KIND(name, ...) \
	{ name, one_kind_of_sender, .initial_state = &(struct plan){ __VA_ARGS__ } }
/* clang-format on */

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		KIND("ordered sends, then destroy", .faults = IN_ORDER,
		     .count = 8),
		KIND("one send, then _exit", .way = EXITS_AT_ONCE, .count = 1),
		KIND("one send, then abort", .way = ABORTS, .count = 1),
		KIND("refused sends, then destroy", .faults = RNR,
		     .count = 512),
		KIND("delayed sends, then their AH goes",
		     .way = DESTROYS_AH_FIRST, .faults = DELAY, .count = 8),
		KIND("a full queue to a stopped receiver", .stance = IS_STOPPED,
		     .count = MOST_SENDS),
		cmocka_unit_test(seeded_senders),
		cmocka_unit_test(nothing_more_comes),
	};
	int failed;

	if (argc == 1)
		return send_and_leave();
	RIG_MUST(argc == 4);
	program = argv[0];
	first_seed = strtoull(argv[1], NULL, 10);
	runs = strtoull(argv[2], NULL, 10);
	efasim = argv[3];
	rig_card_open(&card, 0);
	rig_ep_open(&ep, &card,
		    &(struct rig_ep_attr){ .cap = { 1, RECEIVES, 1, 1, 0 },
					   .mem_size = RECEIVES * SLOT });
	for (uint64_t id = 0; id < RECEIVES; id++)
		post_receive(id);
	if (getenv("ONLY"))
		cmocka_set_test_filter(getenv("ONLY"));
	failed = cmocka_run_group_tests(tests, NULL, NULL);
	fprintf(stderr, "messages %" PRIu64 "\n", messages);
	return failed;
}
