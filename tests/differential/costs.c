// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Makes each client's calls, and prints how many doorbell writes and fence
 * instructions the provider ran for them. A client that needs more than the
 * provider offers is left out. Each QP sends to itself.
 *
 * A line is: client, verb, doorbell writes, fences.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "differential/clients.h"
#include "efasim.h"
#include "robust/imports.h"
#include "robust/observer.h"

enum verb {
	SEND,
	RECEIVE,
	POLL,
	ARM,
	CONTROL,
	VERBS
};

enum {
	/* For each QP: its two queues, and their CQs */
	MAX_DOORBELLS = 4 * CLIENT_MAX_QPS,
	MAX_BURST = 64,
};

static struct rig_card card;
static const struct client *client;
static struct rig_ep eps[CLIENT_MAX_QPS];
static struct cost {
	size_t doorbells, fences;
} costs[VERBS];

/* Doorbells are the writable mappings of one page. They all go in one range. */
static uint8_t *doorbells;
static size_t page, doorbells_used;

static void *gathering_mmap(void *start, size_t size, int prot, int flags,
			    int fd, off_t offset)
{
	if (size == page && prot == PROT_WRITE) {
		RIG_MUST(doorbells_used < MAX_DOORBELLS);
		start = doorbells + page * doorbells_used++;
		flags |= MAP_FIXED;
	}
	return mmap(start, size, prot, flags, fd, offset);
}

static int gathering_munmap(void *start, size_t size)
{
	return (size_t)((uint8_t *)start - doorbells) < page * MAX_DOORBELLS ?
		       0 :
		       munmap(start, size);
}

static void charge(enum verb verb)
{
	observer_end();
	for (size_t i = 0; i < observer.count; i++)
		if (observer.seen[i].range == FENCE)
			costs[verb].fences++;
		else
			costs[verb].doorbells++;
}

#define OBSERVE(verb, statement)  \
	do {                      \
		observer_begin(); \
		statement;        \
		charge(verb);     \
	} while (0)

static void open_endpoints(struct ibv_comp_channel *channel)
{
	struct rig_ep_attr attr = {
		.extended = !client->post_send,
		.lockless = client->lockless,
		.sig_all = client->sig_all,
		.cap = { client->sends, client->receives, 1, 1, 32 },
		.efa.flags = client->unsolicited ?
				     EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV :
				     0,
		.cq_depth = client->cq_depth,
		.channel = channel,
		.efa_wc_flags = client->direct_cq ? EFADV_WC_EX_WITH_SGID : 0,
		.own_recv_cq = client->cqs == CQ_FOR_EACH_QUEUE,
	};

	doorbells_used = 0;
	for (int i = 0; i < client->qps; i++) {
		attr.cq = i && client->cqs == ONE_CQ ? eps[0].cq : NULL;
		rig_ep_open(&eps[i], &card, &attr);
		rig_ep_connect(&eps[i], rig_ep_address(&eps[i]));
	}
}

static int least(int a, int b)
{
	return a < b ? a : b;
}

static void post_receives(struct rig_ep *ep, int count)
{
	struct ibv_sge sge = rig_sge(ep->mr, 1024, 64);
	struct ibv_recv_wr wrs[MAX_BURST], *bad;

	for (int n; count; count -= n) {
		n = least(count, client->receive_list);
		for (int i = 0; i < n; i++)
			wrs[i] = (struct ibv_recv_wr){
				i, i + 1 < n ? &wrs[i + 1] : NULL, &sge, 1
			};
		OBSERVE(RECEIVE, RIG_MUST(!ibv_post_recv(ep->qp, wrs, &bad)));
	}
}

/* Returns how many completions will come. */
static int post_burst(struct rig_ep *ep, int count)
{
	bool notifies = client->opcode == IBV_WR_SEND ||
			client->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
	struct rig_wr wrs[MAX_BURST];

	if (notifies && !client->unsolicited)
		post_receives(ep, count);
	for (int i = 0; i < count; i++) {
		wrs[i] = rig_wr(ep, client->opcode, i, 0, 24);
		wrs[i].flags |= client->is_inline ? IBV_SEND_INLINE : 0;
	}
	for (int left = count, n; left; left -= n) {
		n = least(left, client->batch);
		OBSERVE(SEND, RIG_MUST(!rig_post(ep, wrs, n, NULL)));
	}
	return notifies ? 2 * count : count;
}

static int poll_cq(struct ibv_cq_ex *cq)
{
	static struct ibv_wc wc[1024];
	int got;

	OBSERVE(POLL,
		got = rig_poll(cq, client->extended_poll, client->poll, wc));
	RIG_MUST(got >= 0);
	for (int i = 0; i < got; i++)
		RIG_MUST(!wc[i].status);
	return got;
}

static int poll_all(void)
{
	int got = 0;

	for (int i = 0; i < (client->cqs == ONE_CQ ? 1 : client->qps); i++) {
		if (eps[i].attr.recv_cq)
			got += poll_cq(eps[i].attr.recv_cq);
		got += poll_cq(eps[i].cq);
	}
	return got;
}

/* Polls find nothing, less than they ask for, just that, and more. */
static void pass_bursts(void)
{
	static const int bursts[] = { 1, 1, 1, 3, 8, 16, 25, MAX_BURST, 1 };

	for (size_t i = 0; i < RIG_COUNT(bursts); i++) {
		struct rig_ep *ep = &eps[i % client->qps];
		int due = post_burst(ep, bursts[i]);

		RIG_MUST(!poll_all());
		if (client->waits)
			OBSERVE(ARM, RIG_MUST(!ibv_req_notify_cq(
					     ibv_cq_ex_to_cq(ep->cq), 0)));
		efasim_step();
		for (int got; due; due -= got)
			RIG_MUST((got = poll_all()) && got <= due);
	}
}

static void run_client(void)
{
	static const char *const names[] = { "send", "receive", "poll", "arm",
					     "control" };
	struct ibv_comp_channel *channel = NULL;

	memset(costs, 0, sizeof(costs));
	if (client->waits)
		RIG_MUST(channel = ibv_create_comp_channel(card.context));
	open_endpoints(channel);
	pass_bursts();
	/* It ends with completions that nobody has polled. */
	post_burst(eps, 2);
	efasim_step();
	OBSERVE(CONTROL, RIG_MUST(!rig_qp_move(eps->qp, IBV_QPS_RESET)));
	for (int i = client->qps; i--;)
		OBSERVE(CONTROL, rig_ep_close(&eps[i]));
	RIG_MUST(!channel || !ibv_destroy_comp_channel(channel));
	for (enum verb verb = 0; verb < VERBS; verb++)
		printf("%s %s %zu %zu\n", client->name, names[verb],
		       costs[verb].doorbells, costs[verb].fences);
}

static bool is_possible(void)
{
	bool writes = client->opcode == IBV_WR_RDMA_WRITE ||
		      client->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;

	/* Stock puts a CQ in a thread domain from that release on. */
	return (RELEASE >= 61 || !client->lockless) &&
	       (!writes || card.srd_ops & IBV_QP_EX_WITH_RDMA_WRITE) &&
	       (!client->unsolicited ||
		card.efa.device_caps &
			EFADV_DEVICE_ATTR_CAPS_UNSOLICITED_WRITE_RECV);
}

int main(void)
{
	RIG_MUST(efasim_stop);
	efasim_stop();
	rig_card_open(&card, 0);
	page = getpagesize();
	doorbells = mmap(NULL, page * MAX_DOORBELLS, PROT_NONE,
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	RIG_MUST(doorbells != MAP_FAILED);
	RIG_MUST(imports_replace(IMPORTS_PROVIDER, "mmap", gathering_mmap) &&
		 imports_replace(IMPORTS_PROVIDER, "munmap", gathering_munmap));
	observer_init();
	observer.ranges[SEND_DOORBELL].base = doorbells;
	observer.ranges[SEND_DOORBELL].size = page * MAX_DOORBELLS;
	for (client = clients; client < clients + client_count; client++)
		if (is_possible())
			run_client();
	rig_card_close(&card);
	return 0;
}
