// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Shows that the benchmark's checks catch wrong completions, and that on every
 * row the provider posts and polls without a system call or an allocation.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "efasim.h"
#include "heap.h"
#include "measure.h"
#include "traffic.h"

enum sabotage {
	NONE,
	SYSTEM_CALL,
	ALLOCATION,
	STATUS,
	OPCODE,
	LENGTH,
	QP_NUMBER,
	FOREIGN_ID,
	REPEATED_ID,
	LOST_COMPLETION,
	PAYLOAD,
};

static const char *library;

/* A child's */
static enum sabotage sabotage;
static struct rig_card card;

struct call {
	struct traffic *t;
	enum phase phase;
};

static void spoil(struct traffic *t)
{
	struct ibv_wc *wc = &t->rx.wc[7];
	void *volatile block;

	switch (sabotage) {
	case NONE:
		break;
	case SYSTEM_CALL:
		syscall(SYS_getppid);
		break;
	case ALLOCATION:
		block = malloc(1);
		free(block);
		break;
	case STATUS:
		wc->status = IBV_WC_GENERAL_ERR;
		break;
	case OPCODE:
		wc->opcode = IBV_WC_SEND;
		break;
	case LENGTH:
		wc->byte_len++;
		break;
	case QP_NUMBER:
		wc->qp_num++;
		break;
	case FOREIGN_ID:
		wc->wr_id ^= 1ULL << 40;
		break;
	case REPEATED_ID:
		wc->wr_id = wc[1].wr_id;
		break;
	case LOST_COMPLETION:
		t->rx.polled--;
		break;
	case PAYLOAD:
		t->rx.sge->addr++;
		break;
	}
}

/* Any system call of this thread but its exit kills the process. */
static void *run_confined(void *arg)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { RIG_COUNT(rules), rules };
	const struct call *call = arg;
	void *volatile block = malloc(1);

	/* With a warm cache, only the accounts can see a small allocation. */
	free(block);
	RIG_MUST(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	RIG_MUST(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
	heap_watch(true);
	phase_run(call->t, call->phase);
	if (call->phase == POLL_RECV)
		spoil(call->t);
	syscall(SYS_exit, 0);
	return NULL;
}

static double confine(struct traffic *t, enum phase phase)
{
	struct call call = { t, phase };
	pthread_t thread;

	RIG_MUST(!pthread_create(&thread, NULL, run_confined, &call));
	RIG_MUST(!pthread_join(thread, NULL));
	RIG_MUST(!heap_take().calls);
	return 0;
}

static void run_row(const struct row *row, void *count)
{
	struct traffic *t = traffic_open(row, &card, false);

	traffic_check_provider(t, library);
	for (int i = 0; i < 3; i++)
		traffic_cycle(t, confine);
	traffic_close(t);
	++*(int *)count;
}

/* Returns a child's wait status, and the end of what it printed. */
static int run_section(const char *section, enum sabotage how, char *output,
		       size_t size)
{
	int fds[2], status, count = 0;
	size_t have = 0;
	ssize_t got;
	pid_t child;

	assert_int_equal(pipe(fds), 0);
	fflush(NULL);
	child = fork();
	assert_true(child >= 0);
	if (!child) {
		dup2(fds[1], STDERR_FILENO);
		prctl(PR_SET_DUMPABLE, how != SYSTEM_CALL);
		sabotage = how;
		efasim_stop();
		rig_card_open(&card, 0);
		rows_visit(section, run_row, &count);
		fprintf(stderr, "%d rows", count);
		_exit(0);
	}
	close(fds[1]);
	while ((got = read(fds[0], output + have, size - 1 - have)) > 0)
		have += got;
	output[have] = '\0';
	close(fds[0]);
	assert_int_equal(waitpid(child, &status, 0), child);
	return status;
}

static void expect(const char *section, enum sabotage how, int status,
		   const char *words)
{
	char output[1024];
	int got = run_section(section, how, output, sizeof(output));

	if (got != status || !strstr(output, words))
		fail_msg("%s: wanted status %#x and '%s', got %#x and '%s'",
			 section, status, words, got, output);
}

static void data_path_needs_no_kernel_and_no_heap(void **state)
{
	expect("headline", NONE, 0, "38 rows");
	expect("others", NONE, 0, "99 rows");
	expect("unsignalled", NONE, 0, "8 rows");
}

static void system_calls_and_allocations_are_noticed(void **state)
{
	expect("headline", SYSTEM_CALL, SIGSYS, "");
	expect("headline", ALLOCATION, W_EXITCODE(1, 0), "heap_take");
}

static void wrong_results_are_noticed(void **state)
{
	static const char *const complaints[] = {
		[STATUS] = "wrong status",
		[OPCODE] = "wrong opcode",
		[LENGTH] = "wrong length",
		[QP_NUMBER] = "wrong QP",
		[FOREIGN_ID] = "wrong id",
		[REPEATED_ID] = "wrong id",
		[LOST_COMPLETION] = "wrong number of requests",
		[PAYLOAD] = "payload did not arrive",
	};

	for (int how = STATUS; how < RIG_COUNT(complaints); how++)
		expect("headline", how, W_EXITCODE(1, 0), complaints[how]);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(data_path_needs_no_kernel_and_no_heap),
		cmocka_unit_test(system_calls_and_allocations_are_noticed),
		cmocka_unit_test(wrong_results_are_noticed),
	};

	RIG_MUST(argc == 2);
	library = argv[1];
	return cmocka_run_group_tests(tests, NULL, NULL);
}
