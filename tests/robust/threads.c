// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: threads running|stepped ROUNDS
 *
 * Posters share QPs, pollers share one CQ, a sleeper waits for another's
 * events, and further threads create, reset and destroy QPs on both CQs
 * meanwhile.
 *
 * ThreadSanitizer cannot see the order that a card gives, from a doorbell to a
 * completion. So for it the card is stepped, behind a gate that any number of
 * verbs pass at once, and this program's own atomics order nothing.
 */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "efasim.h"
#include "lib/rig.h"

enum {
	POSTERS = 3,
	POLLERS = 2,
	CHURNERS = 2,
	QPS = 3,
	DEPTH = 32,
	/* A round: two unsignalled sends, a signalled one, and its receive. */
	SENDS = 3,
	PATIENCE_MS = 60000,
};

/* A wr_id has its QP's number, its kind, and an index into seen[]. */
enum kind {
	HIDDEN,
	SIGNALLED,
	RECEIVE,
	TRANSIENT
};

enum {
	POLLED,
	AWAITED,
	CQS
};

#define ADD(counter, n) \
	atomic_fetch_add_explicit(counter, n, memory_order_relaxed)
#define GET(counter) atomic_load_explicit(counter, memory_order_relaxed)

static struct rig_card card;
static struct rig_ep eps[QPS];
static struct ibv_cq_ex *cqs[CQS];
static struct ibv_comp_channel *channel;
static uint32_t rounds;
static bool stepped;
static atomic_uchar *seen;
static atomic_long due[CQS], events, churned;
static pthread_rwlock_t gate =
	PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

#define GATED(call)                           \
	({                                    \
		typeof(call) result_;         \
		pthread_rwlock_rdlock(&gate); \
		result_ = call;               \
		pthread_rwlock_unlock(&gate); \
		result_;                      \
	})

static bool is_over(void)
{
	return !GET(&due[POLLED]) && !GET(&due[AWAITED]);
}

static uint64_t id_of(const struct rig_ep *ep, enum kind kind, uint32_t index)
{
	return (uint64_t)ep->qp->qp_num << 40 | (uint64_t)kind << 32 | index;
}

static bool is_full(int err)
{
	RIG_MUST(!err || err == ENOMEM);
	if (err)
		usleep(20);
	return err;
}

static int abort_one(const struct rig_ep *ep, const struct rig_wr *wr)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(ep->qp);

	ibv_wr_start(qp);
	rig_wr_add(qp, wr);
	ibv_wr_abort(qp);
	return 0;
}

static void post_round(struct rig_ep ep, uint32_t index, uint64_t choice)
{
	struct rig_wr wrs[SENDS];
	int first = choice & 2 ? 0 : SENDS - 1, taken;

	/* A read needs a batch. The other unsignalled ones are lost on UD. */
	ep.attr.extended = choice & 1;
	for (int i = 0; i < SENDS - 1; i++) {
		wrs[i] = rig_wr(&ep, IBV_WR_SEND, id_of(&ep, HIDDEN, 0), 0, 8);
		wrs[i].flags = 0;
		if (ep.attr.ud)
			wrs[i].qkey++;
		else
			wrs[i].opcode = IBV_WR_RDMA_READ;
	}
	wrs[SENDS - 1] =
		rig_wr(&ep, IBV_WR_SEND, id_of(&ep, SIGNALLED, index), 64, 8);
	if (!(choice & 0x1c))
		GATED(abort_one(&ep, wrs));
	while (is_full(
		GATED(rig_post_recv(&ep, id_of(&ep, RECEIVE, index), 128, 64))))
		;
	while (is_full(
		GATED(rig_post(&ep, wrs + first, SENDS - first, &taken))))
		first += taken;
}

static void *poster(void *arg)
{
	uint64_t me = (uintptr_t)arg, seed = me;

	for (uint32_t i = 0; i < rounds; i++)
		post_round(eps[(me + i / 16) % QPS], me * rounds + i,
			   rig_random(&seed));
	return NULL;
}

static int poll_once(int which, uint64_t *seed)
{
	uint64_t choice = rig_random(seed);
	struct ibv_wc wc[8];
	int got = GATED(rig_poll(cqs[which], choice & 8, 1 + choice % 8, wc));

	RIG_MUST(got >= 0);
	for (int i = 0; i < got; i++) {
		enum kind kind = (uint8_t)(wc[i].wr_id >> 32);
		uint32_t index = wc[i].wr_id;

		RIG_MUST(wc[i].wr_id >> 40 == wc[i].qp_num);
		RIG_MUST(!wc[i].status && kind != HIDDEN);
		RIG_MUST(wc[i].opcode ==
			 (kind == RECEIVE ? IBV_WC_RECV : IBV_WC_SEND));
		if (kind == TRANSIENT)
			continue;
		RIG_MUST(!(ADD(&seen[index], kind) & kind));
		ADD(&due[which], -1);
	}
	return got;
}

static void *poller(void *arg)
{
	uint64_t seed = (uintptr_t)arg;

	while (!is_over())
		if (!poll_once(POLLED, &seed))
			usleep(20);
	return NULL;
}

static void *sleeper(void *arg)
{
	struct pollfd readable = { .fd = channel->fd, .events = POLLIN };
	struct ibv_cq *cq = ibv_cq_ex_to_cq(cqs[AWAITED]);
	uint64_t seed = 0;
	void *context;

	for (;;) {
		RIG_MUST(!GATED(ibv_req_notify_cq(cq, 0)));
		while (poll_once(AWAITED, &seed))
			;
		if (!GET(&due[AWAITED]))
			return NULL;
		/* A stepped card misses an arming that a poll overwrites. */
		if (poll(&readable, 1, stepped ? 1 : PATIENCE_MS) != 1) {
			RIG_MUST(stepped);
			continue;
		}
		RIG_MUST(!GATED(ibv_get_cq_event(channel, &cq, &context)));
		ibv_ack_cq_events(cq, 1);
		ADD(&events, 1);
	}
}

static int post_transients(struct rig_ep *ep, uint64_t *seed)
{
	struct rig_wr wrs[8];

	for (size_t i = 0; i < RIG_COUNT(wrs); i++) {
		uint32_t length = 1 + rig_random(seed) % 64;

		wrs[i] = rig_wr(ep, IBV_WR_RDMA_READ, id_of(ep, TRANSIENT, 0),
				256, length);
		if (rig_random(seed) % 2) {
			wrs[i].id = id_of(ep, HIDDEN, 0);
			wrs[i].flags = 0;
		}
	}
	return rig_post(ep, wrs, RIG_COUNT(wrs), NULL);
}

static void *churner(void *arg)
{
	uint64_t seed = 100 + (uintptr_t)arg;
	struct rig_ep ep = eps[0];

	do {
		ep.cq = cqs[rig_random(&seed) % CQS];
		ep.attr.cap.max_send_wr = DEPTH << rig_random(&seed) % 3;
		RIG_MUST(!GATED(rig_ep_create_qp(&ep)));
		rig_qp_start(ep.qp, -1);
		RIG_MUST(!GATED(post_transients(&ep, &seed)));
		usleep(rig_random(&seed) % 500);
		if (rig_random(&seed) % 2)
			RIG_MUST(!GATED(rig_qp_move(ep.qp, IBV_QPS_RESET)));
		RIG_MUST(!GATED(ibv_destroy_qp(ep.qp)));
		ADD(&churned, 1);
	} while (GET(&due[POLLED]) && GET(&due[AWAITED]));
	return NULL;
}

/* The QPs just fit the first CQ, and need the headroom of the second. */
static void set_up(void)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = (QPS + 1) * DEPTH,
					    .wc_flags = IBV_WC_STANDARD_FLAGS };

	rig_card_open(&card, 0);
	RIG_MUST(cqs[POLLED] = ibv_create_cq_ex(card.context, &attr));
	RIG_MUST(channel = ibv_create_comp_channel(card.context));
	attr.channel = channel;
	attr.cqe = DEPTH;
	RIG_MUST(cqs[AWAITED] = ibv_create_cq_ex(card.context, &attr));
	for (int i = 0; i < QPS; i++) {
		rig_ep_open(
			&eps[i], &card,
			&(struct rig_ep_attr){ .ud = i == 1,
					       .cap = { DEPTH, DEPTH, 1, 1, 0 },
					       .cq = cqs[i ? AWAITED : POLLED],
					       .recv_cq = cqs[POLLED] });
		rig_ep_connect(&eps[i], rig_ep_address(&eps[i]));
	}
	RIG_MUST(seen = calloc(POSTERS, rounds));
	for (uint32_t me = 0; me < POSTERS; me++)
		for (uint32_t i = 0; i < rounds; i++) {
			due[POLLED]++;
			due[(me + i / 16) % QPS ? AWAITED : POLLED]++;
		}
}

static void tear_down(void)
{
	for (uint32_t i = 0; i < POSTERS * rounds; i++)
		RIG_MUST(seen[i] == (SIGNALLED | RECEIVE));
	free(seen);
	for (int i = 0; i < QPS; i++)
		rig_ep_close(&eps[i]);
	for (int i = 0; i < CQS; i++)
		RIG_MUST(!ibv_destroy_cq(ibv_cq_ex_to_cq(cqs[i])));
	RIG_MUST(!ibv_destroy_comp_channel(channel));
	rig_card_close(&card);
}

int main(int argc, char **argv)
{
	pthread_t threads[POSTERS + POLLERS + CHURNERS + 1], *next = threads;

	RIG_MUST(argc == 3 && efasim_step);
	stepped = !strcmp(argv[1], "stepped");
	rounds = strtoul(argv[2], NULL, 0);
	if (stepped)
		efasim_stop();
	set_up();
	for (uintptr_t i = 0; i < POSTERS; i++)
		RIG_MUST(!pthread_create(next++, NULL, poster, (void *)i));
	for (uintptr_t i = 0; i < POLLERS; i++)
		RIG_MUST(!pthread_create(next++, NULL, poller, (void *)i));
	for (uintptr_t i = 0; i < CHURNERS; i++)
		RIG_MUST(!pthread_create(next++, NULL, churner, (void *)i));
	RIG_MUST(!pthread_create(next++, NULL, sleeper, NULL));

	while (stepped && !is_over()) {
		usleep(300);
		pthread_rwlock_wrlock(&gate);
		efasim_step();
		pthread_rwlock_unlock(&gate);
	}
	while (next > threads)
		RIG_MUST(!pthread_join(*--next, NULL));
	tear_down();
	fprintf(stderr, "events %ld\nchurned %ld\n", GET(&events),
		GET(&churned));
	return 0;
}
