// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What waits, for a receive, for room on the wire or for a poll, and its end.
 */
#include <sys/socket.h>
#include <sys/wait.h>

#include "verbs/scenario.h"

enum {
	FULL_QUEUE = 4096,
	LONG_WRITE = 4 << 20, /* more than the wire takes at once */
};

static void sends_wait_at_no_cost(void)
{
	struct rig_ep *bystander = ENDPOINT();
	int64_t attempts;

	PAIR(.cap = { FULL_QUEUE, FULL_QUEUE, 1, 1, 0 });
	link_up(bystander, bystander);
	for (int i = 0; i < FULL_QUEUE; i += RIG_MAX_LIST)
		post_sends(tx, i, RIG_MAX_LIST);
	await_counter("rx_drops", FULL_QUEUE);
	attempts = efasim_counter("rx_pkts");
	usleep(50000);
	efasim_step();
	assert_int_equal(efasim_counter("rx_pkts"), attempts);

	post_recv(bystander, 1, 8);
	post_send(bystander, 1, 8);
	rig_wait(bystander, 2, (struct ibv_wc[2]){});
	assert_int_equal(efasim_counter("rx_pkts"), attempts + 1);

	post_recvs(rx, 0, FULL_QUEUE);
	for (int i = 0; i < FULL_QUEUE; i++) {
		struct ibv_wc sent, received;

		rig_wait(tx, 1, &sent);
		rig_wait(rx, 1, &received);
		assert_int_equal(sent.status | received.status, 0);
	}
}

static void endless_wait_is_explained_once(void)
{
	PAIR();
	post_sends(tx, 0, 8);
	await_counter("rx_drops", 8);
	for (int i = 0; i < 3; i++) {
		usleep(30000);
		expect_nothing(tx);
	}
	post_recvs(rx, 0, 8);
	expect_all(tx, 0, 8, EFA_IO_OK);
	card_says("send from QP .* still waiting after timeout_ms.*no receive");
}

/* Returns whether it was dropped. */
static bool send_before_its_receive(void)
{
	int64_t drops = efasim_counter("rx_drops");
	struct ibv_wc wc;

	pass_messages(tx, rx, 1);
	post_send(tx, 1, 8);
	usleep(30000);
	post_recv(rx, 2, SLOT);
	expect(tx, 1, EFA_IO_OK);
	if (poll_now(rx, 1, &wc))
		return false;
	assert_int_equal(efasim_counter("rx_drops"), drops + 1);
	return true;
}

/* The card's thread may itself have had no core, so it gets several tries. */
static void ud_packet_does_not_wait_for_a_sleeper(void)
{
	int tries = 20;

	PAIR(.ud = true);
	while (!send_before_its_receive())
		assert_true(--tries);
}

static void stopped_target(void)
{
	rx = ENDPOINT(.mem_size = LONG_WRITE);
	efasim_stop();
	connect_to_peer(rx);
	await_peer_exit();
}

static void post_backlog(void)
{
	for (int i = 0; i < 3; i++)
		post(tx, rig_wr(tx, IBV_WR_RDMA_WRITE, i, 0, LONG_WRITE));
}

static void destroy_says_what_it_discards(void)
{
	tx = ENDPOINT(.mem_size = LONG_WRITE);
	connect_to_peer(tx);
	post_backlog();
	rig_ep_destroy_qp(tx);
	shutdown(STDIN_FILENO, SHUT_WR);
	card_says("QP 0: 3 requests were discarded at its destruction");
}

/* Leaves a backlog in a process of its own, which then calls @end. */
static void end_with_backlog(void (*end)(int))
{
	pid_t pid = fork();

	RIG_MUST(pid >= 0);
	if (!pid) {
		tx = ENDPOINT(.mem_size = LONG_WRITE);
		connect_to_peer(tx);
		post_backlog();
		end(0);
	}
	RIG_MUST(waitpid(pid, NULL, 0) == pid);
	shutdown(STDIN_FILENO, SHUT_WR);
}

static void exit_says_what_it_discards(void)
{
	end_with_backlog(exit);
	card_says("QP 0: 3 requests were discarded at exit");
}

static void host_says_what_died_with_a_process(void)
{
	end_with_backlog(_exit);
	card_says("^efasim: 3 requests were discarded: a process ended");
}

static void target_of_a_backlog(void)
{
	rx = ENDPOINT(.mem_size = LONG_WRITE);
	connect_to_peer(rx);
	await_counter("rdma_write_recv_bytes", 3 * LONG_WRITE);
	expect_filled(rx->mem, LONG_WRITE, 1);
}

static void destroy_waits_for_a_backlog(void)
{
	tx = ENDPOINT(.mem_size = LONG_WRITE);
	memset(tx->mem, 1, LONG_WRITE);
	connect_to_peer(tx);
	post_backlog();
	rig_ep_destroy_qp(tx);
}

/* The error state flushes each receive, which is the quickest way to fill. */
static void complete_receives(struct ibv_cq_ex *cq, uint32_t count)
{
	struct rig_ep *ep = ENDPOINT(.cq = cq, .cap = { 1, count, 1, 1, 0 });

	post_recvs(ep, 0, count);
	RIG_MUST(!rig_qp_move(ep->qp, IBV_QPS_ERR));
}

/* Its doorbell counts to 65,535. */
static void deep_cq_overflows(void)
{
	struct rig_ep *owner = ENDPOINT(.cq_depth = 65536,
					.efa_wc_flags = EFADV_WC_EX_WITH_SGID);
	struct ibv_wc wc;

	complete_receives(owner->cq, 32768);
	complete_receives(owner->cq, 32768);
	assert_int_equal(poll_now(owner, 1, &wc), 1);
	assert_int_equal(efasim_counter("misuse"), 0);
	complete_receives(owner->cq, 2);
	poll_now(owner, 1, &wc);
	expect_misuse();
	card_says("misuse: CQ 0: overflow: more than its 65536 entries");
}

const struct scenario scenarios[] = {
	SCENARIO(sends_wait_at_no_cost, 0),
	SCENARIO(endless_wait_is_explained_once, 0, "--set timeout_ms=20"),
	SCENARIO(ud_packet_does_not_wait_for_a_sleeper, 0),
	SCENARIO(destroy_waits_for_a_backlog, 0, "", target_of_a_backlog),
	SCENARIO(destroy_says_what_it_discards, 0, "", stopped_target),
	SCENARIO(exit_says_what_it_discards, 0, "", stopped_target),
	SCENARIO(host_says_what_died_with_a_process, 0, "", stopped_target),
	SCENARIO(deep_cq_overflows, IDLE, "--set max_cqe=65536"),
	SCENARIOS_END,
};
