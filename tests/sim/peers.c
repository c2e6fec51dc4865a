// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a peer may touch, and what follows when it fails halfway or goes. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "verbs/scenario.h"

enum {
	PAGE = 65536, /* a multiple of any machine's */
	LONG_REQUEST = 5 * PAGE, /* several packets, all on the wire at once */
	ARENA = 1024,
	REGIONS = 8,
	SLEEPERS = 70,
};

static bool grants(const struct ibv_mr *mr, unsigned int access,
		   const struct rig_wr *wr)
{
	uint64_t start = (uintptr_t)mr->addr;

	return mr->rkey == wr->rkey && mr->pd == rx->pd &&
	       access & (wr->opcode == IBV_WR_RDMA_READ ?
				 IBV_ACCESS_REMOTE_READ :
				 IBV_ACCESS_REMOTE_WRITE) &&
	       wr->remote_addr >= start &&
	       wr->remote_addr + wr->sge[0].length <= start + mr->length;
}

/* Mostly near the ends of a region, and now and then with a key's bit wrong. */
static struct rig_wr probe(const struct ibv_mr *mr, uint64_t *seed)
{
	uint64_t r = rig_random(seed);
	struct rig_wr wr =
		rig_wr(tx, r & 1 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 1, 0,
		       mr->length - (r >> 8 & 3) + 1);

	wr.remote_addr = (uintptr_t)mr->addr + (r >> 16 & 3) - 1;
	wr.rkey = mr->rkey ^ (r & 6 ? 0 : 1U << (r >> 24 & 31));
	return wr;
}

/* Returns whether it was granted. */
static bool try_probe(struct rig_wr wr, struct ibv_mr *const *mrs,
		      const unsigned int *access, uint64_t seed)
{
	uint8_t here[ARENA], there[ARENA];
	size_t at = wr.remote_addr - (uintptr_t)rx->mem;
	bool granted = wr.rkey == rx->mr->rkey;

	for (int i = 0; i < REGIONS; i++)
		granted |= grants(mrs[i], access[i], &wr);
	rig_fill(tx->mem, ARENA, seed);
	memcpy(here, tx->mem, ARENA);
	memcpy(there, rx->mem, ARENA);
	if (granted && wr.opcode == IBV_WR_RDMA_READ)
		memcpy(here, there + at, wr.sge[0].length);
	else if (granted)
		memcpy(there + at, here, wr.sge[0].length);
	post(tx, wr);
	expect(tx, 1, granted ? EFA_IO_OK : EFA_IO_REMOTE_BAD_ADDRESS);
	assert_memory_equal(tx->mem, here, ARENA);
	assert_memory_equal(rx->mem, there, ARENA);
	return granted;
}

static void peer_touches_only_what_a_key_grants(void)
{
	struct ibv_pd *other = ibv_alloc_pd(the_card()->context);
	unsigned int access[REGIONS], granted = 0;
	struct ibv_mr *mrs[REGIONS];
	uint64_t seed = 1;

	PAIR();
	rig_fill(rx->mem, ARENA, 0);
	for (int i = 0; i < REGIONS; i++) {
		access[i] = IBV_ACCESS_LOCAL_WRITE |
			    (i & 1 ? IBV_ACCESS_REMOTE_READ : 0) |
			    (i & 2 ? IBV_ACCESS_REMOTE_WRITE : 0);
		mrs[i] = ibv_reg_mr(i == 7 ? other : rx->pd,
				    rx->mem + 100 * (i + 1), 100, access[i]);
		assert_non_null(mrs[i]);
	}
	for (int i = 0; i < 4000; i++)
		granted += try_probe(probe(mrs[i % REGIONS], &seed), mrs,
				     access, i);
	assert_in_range(granted, 200, 2000);
	for (int i = 0; i < REGIONS; i++)
		RIG_MUST(!ibv_dereg_mr(mrs[i]));
	RIG_MUST(!ibv_dealloc_pd(other));
}

static uint32_t register_and_drop(struct ibv_mr **keep)
{
	struct ibv_mr *mr = rig_mr_create(the_card()->pd, 1, 0);
	uint32_t key = mr->rkey;

	if (keep)
		*keep = mr;
	else
		rig_mr_destroy(mr);
	return key;
}

static void key_does_not_return_at_once(void)
{
	uint32_t others = 0;

	/* With this max_mr, a region's number has 15 keys. */
	for (; others < 16; others++) {
		struct ibv_mr *mr;
		uint32_t key = register_and_drop(&mr);

		for (uint32_t i = 0; i < others; i++)
			register_and_drop(NULL);
		rig_mr_destroy(mr);
		assert_int_not_equal(register_and_drop(NULL), key);
	}
}

static struct rig_wr long_write(void)
{
	return rig_wr(tx, IBV_WR_RDMA_WRITE_WITH_IMM, 1, 0, LONG_REQUEST);
}

static void broken_write_notifies_nobody(void)
{
	efasim_stop();
	PAIR(.mem_size = LONG_REQUEST);
	post_recv(rx, 2, 0);
	for (int page = 0; page < LONG_REQUEST / PAGE; page++) {
		RIG_MUST(!mprotect(rx->mem + page * PAGE, PAGE, PROT_READ));
		post(tx, long_write());
		expect(tx, 1, EFA_IO_REMOTE_BAD_ADDRESS);
		expect_misuse();
		expect_nothing(rx);
		RIG_MUST(!mprotect(rx->mem + page * PAGE, PAGE,
				   PROT_READ | PROT_WRITE));
	}
	post(tx, long_write());
	expect(tx, 1, EFA_IO_OK);
	expect(rx, 2, EFA_IO_OK);
}

/* Runs @life in another process of this host, which ends with its result. */
static pid_t start_process(int (*life)(struct rig_ep *ep), bool receives,
			   struct rig_address *address)
{
	static uint8_t memory[LONG_REQUEST];
	struct rig_card card;
	struct rig_ep ep;
	int ends[2];
	pid_t pid;

	RIG_MUST(!pipe(ends));
	RIG_MUST((pid = fork()) >= 0);
	if (pid) {
		close(ends[1]);
		RIG_MUST(read(ends[0], address, sizeof(*address)) > 0);
		close(ends[0]);
		return pid;
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	efasim_start();
	rig_card_open(&card, 0);
	rig_ep_open(&ep, &card, &ATTR());
	ep.mr = ibv_reg_mr(card.pd, memory, LONG_REQUEST, card.access);
	RIG_MUST(ep.mr);
	ep.mem = memory;
	*address = rig_ep_address(&ep);
	rig_ep_connect(&ep, *address);
	RIG_MUST(!receives || !rig_post_recv(&ep, 2, 0, 8));
	RIG_MUST(write(ends[1], address, sizeof(*address)) > 0);
	_exit(life(&ep));
}

static void expect_success(pid_t pid)
{
	int status;

	RIG_MUST(waitpid(pid, &status, 0) == pid);
	assert_int_equal(status, 0);
}

static int await_whole_write(struct rig_ep *ep)
{
	struct ibv_wc wc;

	rig_wait(ep, 1, &wc);
	return wc.status || memchr(ep->mem, 0, LONG_REQUEST);
}

static void new_owner_of_a_qp_gets_the_whole_write(void)
{
	struct rig_address first, second;
	pid_t pid;

	efasim_stop();
	tx = ENDPOINT(.mem_size = LONG_REQUEST);
	memset(tx->mem, 1, LONG_REQUEST);
	pid = start_process(await_whole_write, false, &first);
	rig_ep_connect(tx, first);
	post(tx, long_write());
	while (efasim_counter("rx_drops") < 1)
		efasim_step();
	RIG_MUST(!kill(pid, SIGKILL) && waitpid(pid, NULL, 0) == pid);

	pid = start_process(await_whole_write, true, &second);
	assert_memory_equal(&first, &second, sizeof(first));
	efasim_start();
	expect(tx, 1, EFA_IO_OK);
	expect_success(pid);
}

static int stop_then_receive(struct rig_ep *ep)
{
	struct ibv_wc wc;

	raise(SIGSTOP);
	/* It naps, so that so many of them leave the machine usable. */
	while (!rig_poll(ep->cq, false, 1, &wc))
		usleep(10000);
	return wc.status;
}

static void many_stopped_peers_hold_up_no_other(void)
{
	struct rig_address addresses[SLEEPERS];
	pid_t pids[SLEEPERS];

	for (int i = 0; i < SLEEPERS; i++) {
		pids[i] = start_process(stop_then_receive, true, &addresses[i]);
		RIG_MUST(waitpid(pids[i], NULL, WUNTRACED) == pids[i]);
	}
	PAIR(.cap = { 128, 128, 1, 1, 0 });
	for (int i = 0; i < SLEEPERS; i++) {
		struct rig_wr wr = rig_wr(tx, IBV_WR_SEND, 100 + i, 0, 8);

		wr.qp_num = addresses[i].qp_num;
		post(tx, wr);
	}
	expect_nothing(tx);
	pass_messages(tx, rx, 64);

	/* One that goes on gets its message, while the others stay stopped. */
	for (int i = SLEEPERS - 1; i >= 0; i--) {
		RIG_MUST(!kill(pids[i], SIGCONT));
		expect(tx, 100 + i, EFA_IO_OK);
	}
	for (int i = 0; i < SLEEPERS; i++)
		expect_success(pids[i]);
}

static void ordered_requests_time_out_together(void)
{
	PAIR();
	efasim_stop();
	RIG_MUST(!efasim_fault("drop=1"));
	post_sends(tx, 0, 32);
	efasim_start();
	assert_true(expect_all(tx, 0, 32, EFA_IO_UNREACH_REMOTE));
	assert_in_range(efasim_counter("retrans_pkts"), 1, 31);

	rig_ep_connect(tx, (struct rig_address){});
	post_sends(tx, 0, 32);
	assert_true(expect_all(tx, 0, 32, EFA_IO_UNREACH_REMOTE));
}

static void receive_one(void)
{
	rx = ENDPOINT(.mem_size = LONG_REQUEST);
	post_recv(rx, 0, 8);
	connect_to_peer(rx);
	expect(rx, 0, EFA_IO_OK);
}

static void send_one(struct rig_ep *ep, unsigned int status)
{
	post_send(ep, 0, 8);
	expect(ep, 0, status);
}

/* Leaves packets waiting at a process that lives on, and never takes them. */
static void hold_packets(void)
{
	receive_one();
	efasim_stop();
	meet_peer();
	meet_peer();
}

static void unplugged_peer(void)
{
	hold_packets();
	RIG_MUST(!efasim_fault("unplug=0"));
	await_peer_exit();
	_exit(0);
}

static void orphaned_peer(void)
{
	hold_packets();
	prctl(PR_SET_PDEATHSIG, 0);
	kill(getppid(), SIGKILL);
	await_peer_exit();
	_exit(0);
}

static void requests_in_flight_fail(void)
{
	tx = ENDPOINT(.mem_size = LONG_REQUEST);
	connect_to_peer(tx);
	send_one(tx, EFA_IO_OK);
	meet_peer();
	for (int i = 0; i < 32; i++)
		post(tx, rig_wr(tx, IBV_WR_RDMA_WRITE, i, 0,
				i % 2 ? LONG_REQUEST : 8));
	expect_nothing(tx);
	meet_peer();
	expect_all(tx, 0, 32, EFA_IO_UNRESP_REMOTE);
	shutdown(STDIN_FILENO, SHUT_WR);
}

/* Ends its host, and when told starts another with the same command line. */
static void replaced_peer(void)
{
	char text[4096] = "", *argv[64] = {};
	int fd;

	receive_one();
	if (getenv("SUCCESSOR"))
		return;
	snprintf(text, sizeof(text), "/proc/%d/cmdline", getppid());
	RIG_MUST((fd = open(text, O_RDONLY)) >= 0);
	for (ssize_t at = 0, i = 0, end = read(fd, text, sizeof(text));
	     at < end && i < 63; at += strlen(text + at) + 1)
		argv[i++] = text + at;
	if (fork())
		_exit(0);
	meet_peer();
	setenv("SUCCESSOR", "1", 1);
	RIG_MUST(!execvp("efasim", argv));
}

static void peer_that_answered_is_remembered(void)
{
	struct rig_ep *other = ENDPOINT();
	struct ibv_wc wc;

	tx = ENDPOINT();
	connect_to_peer(tx);
	send_one(tx, EFA_IO_OK);
	do {
		post(tx, rig_wr(tx, IBV_WR_RDMA_READ, 0, 0, 8));
		rig_wait(tx, 1, &wc);
	} while (!wc.status || wc.vendor_err == EFA_IO_REMOTE_BAD_DEST_QPN);
	meet_peer();
	connect_to_peer(other);
	send_one(other, EFA_IO_OK);
	send_one(tx, EFA_IO_UNRESP_REMOTE);
	await_peer_exit();
}

static void die_at_completion(void *arg, enum efasim_tap_kind kind,
			      uint32_t qpn, void *bytes, size_t length)
{
	if (kind == EFASIM_TAP_COMPLETION && rx->mem[0])
		raise(SIGKILL);
}

/* Its host ends with it, so nobody is left to answer. */
static void peer_dies_as_a_write_lands(void)
{
	rx = ENDPOINT();
	post_recv(rx, 0, 0);
	efasim_tap(die_at_completion, NULL);
	efasim_stop();
	connect_to_peer(rx);
	efasim_start();
	pause();
}

static void write_that_landed_succeeds(void)
{
	tx = ENDPOINT();
	connect_to_peer(tx);
	tx->mem[0] = 1;
	post(tx, rig_wr(tx, IBV_WR_RDMA_WRITE_WITH_IMM, 1, 0, 8));
	await_peer_exit();
	expect(tx, 1, EFA_IO_OK);
}

static void pause_in_step(void *arg, enum efasim_tap_kind kind, uint32_t qpn,
			  void *bytes, size_t length)
{
	if (kind != EFASIM_TAP_SEND)
		return;
	meet_peer();
	meet_peer();
}

/* Its card has read the clock, and loses its core before it looks for mail. */
static void peer_with_an_old_time(void)
{
	efasim_stop();
	PAIR();
	post_recvs(rx, 0, 2);
	connect_to_peer(rx);
	efasim_tap(pause_in_step, NULL);
	post_send(tx, 0, 8);
	efasim_step();
	efasim_start();
	meet_peer();
}

static void partition_holds_for_a_slow_receiver(void)
{
	tx = ENDPOINT();
	connect_to_peer(tx);
	meet_peer();
	RIG_MUST(!efasim_fault("partition=0s,reorder=0"));
	post_send(tx, 0, 8);
	meet_peer();
	expect(tx, 0, EFA_IO_UNREACH_REMOTE);
	meet_peer();
}

#define QUICKLY "--set timeout_ms=20"

const struct scenario scenarios[] = {
	SCENARIO(peer_touches_only_what_a_key_grants, 0),
	SCENARIO(key_does_not_return_at_once, IDLE, "--set max_mr=1M"),
	SCENARIO(broken_write_notifies_nobody, 0),
	SCENARIO(new_owner_of_a_qp_gets_the_whole_write, 0),
	{ "peer_is_unplugged", requests_in_flight_fail, 0, QUICKLY,
	  unplugged_peer },
	{ "peer_outlives_its_host", requests_in_flight_fail, 0, QUICKLY,
	  orphaned_peer },
	SCENARIO(peer_that_answered_is_remembered, 0, QUICKLY, replaced_peer),
	SCENARIO(write_that_landed_succeeds, 0, QUICKLY,
		 peer_dies_as_a_write_lands),
	SCENARIO(partition_holds_for_a_slow_receiver, 0, QUICKLY,
		 peer_with_an_old_time),
	SCENARIO(many_stopped_peers_hold_up_no_other, 0, QUICKLY),
	SCENARIO(ordered_requests_time_out_together, 0, QUICKLY " --in-order"),
	SCENARIOS_END,
};
