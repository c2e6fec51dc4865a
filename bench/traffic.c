// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sets up a row's queues, and checks all that comes out of them. Not timed. */
#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "efasim.h"
#include "floor.h"
#include "measure.h"
#include "traffic.h"

#define CHECK(t, condition, complaint) \
	((condition) ? (void)0 : errx(1, "%s: %s", (t)->row.name, complaint))

enum {
	MESSAGE_SIZE = 64,
	BUFFER_SIZE = 96,
	ABSENT_QP = 0xfff0,
	LEAST_HEAD_START_NS = 200000,
	PATIENCE_MS = 20000,
};

static int64_t card_count(const struct traffic *t)
{
	static const char *const names[] = {
		[SEND] = "send_wrs",	    [SEND_IMM] = "send_wrs",
		[WRITE] = "rdma_write_wrs", [WRITE_IMM] = "rdma_write_wrs",
		[READ] = "rdma_read_wrs",
	};

	return efasim_counter(names[t->row.op]);
}

static void open_side(struct traffic *t, struct side *side, struct rig_ep *eps)
{
	const struct row *row = &t->row;
	struct rig_ep_attr attr = {
		.lockless = row->lockless,
		.cap = { .max_send_wr = row->depth,
			 .max_recv_wr = row->depth,
			 .max_send_sge = 2,
			 .max_recv_sge = row->recv_sges,
			 .max_inline_data = row->wide ? 80 : 32 },
		.cq_depth = 2 * row->depth * row->qps,
		.channel = t->channel,
		.mem_size = BUFFER_SIZE,
	};

	if (attr.cq_depth > t->card->attr.max_cqe)
		attr.cq_depth = t->card->attr.max_cqe;
	for (int q = 0; q < row->qps; q++) {
		rig_ep_open(&eps[q], t->card, &attr);
		attr.cq = eps->cq;
		side->qp[q] = eps[q].qp;
		RIG_MUST(side->qp_ex[q] = ibv_qp_to_qp_ex(eps[q].qp));
	}
	side->cq = eps->cq;
	side->mem = eps->mem;
}

static void split(struct side *side, const struct rig_ep *ep, int sges,
		  uint32_t length)
{
	for (int i = 0; i < sges; i++)
		side->sge[i] =
			rig_sge(ep->mr, i * length / sges, length / sges);
}

static void open_on_card(struct traffic *t)
{
	const struct row *row = &t->row;
	struct rig_ep *tx, *rx;

	if (row->timed & ARM) {
		RIG_MUST(t->channel =
				 ibv_create_comp_channel(t->card->context));
		RIG_MUST(!fcntl(t->channel->fd, F_SETFL, O_NONBLOCK));
	}
	RIG_MUST(t->eps = calloc(2 * row->qps, sizeof(*t->eps)));
	tx = t->eps;
	rx = t->eps + row->qps;
	open_side(t, &t->tx, tx);
	open_side(t, &t->rx, rx);
	split(&t->tx, tx, row->send_sges, t->length);
	split(&t->rx, rx, row->recv_sges, BUFFER_SIZE);

	rig_ep_connect(tx, rig_ep_address(rx));
	t->ah = tx->ah;
	t->rkey = rx->mr->rkey;
	for (int q = 0; q < row->qps; q++)
		t->dest_qp[q] = row->failing ? ABSENT_QP : rx[q].qp->qp_num;
	if (!t->running)
		t->counted_before = card_count(t);
}

static void open_on_floor(struct traffic *t, struct side *side)
{
	side->qp_ex[0] = floor_qp(t->row.lockless);
	side->qp[0] = &side->qp_ex[0]->qp_base;
	side->cq = floor_cq(t->row.lockless, t->row.timed & EMPTY_POLL);
}

static void build_lists(struct traffic *t)
{
	const struct row *row = &t->row;

	for (int i = 0; i < row->batch; i++) {
		bool last = i == row->batch - 1;

		t->send_wr[i] = (struct ibv_send_wr){
			.next = last ? NULL : &t->send_wr[i + 1],
			.sg_list = t->tx.sge,
			.num_sge = row->send_sges,
			.opcode = row->op == SEND_IMM ? IBV_WR_SEND_WITH_IMM :
							IBV_WR_SEND,
			.send_flags = IBV_SEND_SIGNALED |
				      (row->inlined ? IBV_SEND_INLINE : 0),
			.imm_data = htobe32(IMMEDIATE),
			.wr.ud = { .ah = t->ah, .remote_qkey = RIG_QKEY },
		};
		t->recv_wr[i] = (struct ibv_recv_wr){
			.next = last ? NULL : &t->recv_wr[i + 1],
			.sg_list = t->rx.sge,
			.num_sge = row->recv_sges,
		};
	}
}

struct traffic *traffic_open(const struct row *row, struct rig_card *card,
			     bool running)
{
	struct traffic *t = aligned_alloc(_Alignof(struct traffic), sizeof(*t));

	RIG_MUST(t);
	memset(t, 0, sizeof(*t));
	t->row = *row;
	t->card = card;
	t->running = running;
	t->requests = row->qps * row->each;
	t->length = row->inlined ? row->inline_bytes : MESSAGE_SIZE;
	/* Ids as wide as the pointers that clients use for them */
	t->tx.checked_id = t->tx.next_id = 0x7f0100000000;
	t->rx.checked_id = t->rx.next_id = 0x7f0200000000;
	if (card) {
		open_on_card(t);
	} else {
		open_on_floor(t, &t->tx);
		open_on_floor(t, &t->rx);
	}
	build_lists(t);
	return t;
}

static void close_on_card(struct traffic *t)
{
	const struct row *row = &t->row;
	struct ibv_wc wc;

	CHECK(t, !rig_poll(t->tx.cq, false, 1, &wc), "too many completions");
	CHECK(t, !rig_poll(t->rx.cq, false, 1, &wc), "too many completions");
	if (!row->failing && !t->running)
		CHECK(t,
		      card_count(t) - t->counted_before ==
			      t->cycles * t->requests,
		      "the card counted another number of requests");
	if (row->each > 1 && row->signal_every == 1 && !row->failing &&
	    !t->running)
		CHECK(t, t->overtakes, "the card kept every request in order");

	/* Backwards, since the first of each side owns the CQ. */
	for (int i = 2 * row->qps; i--;)
		rig_ep_close(&t->eps[i]);
	if (t->channel)
		RIG_MUST(!ibv_destroy_comp_channel(t->channel));
	free(t->eps);
}

void traffic_close(struct traffic *t)
{
	if (t->card)
		close_on_card(t);
	free(t);
}

void traffic_check_provider(const struct traffic *t, const char *library)
{
	must_be_in(t->tx.qp[0]->context->ops.post_send, library);
	must_be_in(t->rx.qp[0]->context->ops.post_recv, library);
	must_be_in(t->tx.qp_ex[0]->wr_complete, library);
	must_be_in(t->tx.cq->context->ops.poll_cq, library);
	must_be_in(t->tx.cq->start_poll, library);
}

static void check_delivery(struct traffic *t)
{
	uint8_t *source = t->row.op == READ ? t->rx.mem : t->tx.mem;
	struct ibv_cq *cq;
	void *context;

	t->cycles++;
	if (!t->row.failing)
		CHECK(t, !memcmp(t->tx.mem, t->rx.mem, t->length),
		      "the payload did not arrive");
	rig_fill(source, t->length, t->cycles);
	if (t->channel) {
		CHECK(t, !ibv_get_cq_event(t->channel, &cq, &context),
		      "the armed CQ raised no event");
		ibv_ack_cq_events(cq, 1);
	}
}

void traffic_step(struct traffic *t)
{
	efasim_step();
	check_delivery(t);
}

/*
 * Verbs cannot tell that a completion is there without taking it. So the wait
 * is by the clock: it shrinks with each cycle, and doubles when it fell short.
 */
static void give_head_start(struct traffic *t)
{
	uint64_t start = now_ns();

	t->head_start_ns -= t->head_start_ns / 8;
	if (t->head_start_ns < LEAST_HEAD_START_NS)
		t->head_start_ns = LEAST_HEAD_START_NS;
	while (now_ns() - start < t->head_start_ns)
		sched_yield();
}

static int due(const struct traffic *t, const struct side *side)
{
	return t->requests / (side == &t->tx ? t->row.signal_every : 1);
}

/* Waits for what a poll phase has left on a running card. */
static void catch_up(struct traffic *t, struct side *side, bool timed)
{
	uint64_t deadline = rig_now_ms() + PATIENCE_MS;

	if (timed && side->polled < due(t, side)) {
		t->late = true;
		t->head_start_ns *= 2;
	}
	while (side->polled < due(t, side) && rig_now_ms() < deadline) {
		int got = rig_poll(side->cq, false, due(t, side) - side->polled,
				   side->wc + side->polled);

		CHECK(t, got >= 0, "a poll failed");
		side->polled += got;
		sched_yield();
	}
}

static bool has_right_opcode(const struct traffic *t, bool is_send,
			     enum ibv_wc_opcode opcode)
{
	enum operation op = t->row.op;

	if (!is_send)
		return opcode == (op == WRITE_IMM ? IBV_WC_RECV_RDMA_WITH_IMM :
						    IBV_WC_RECV);
	if (op == WRITE || op == WRITE_IMM)
		return opcode == IBV_WC_RDMA_WRITE;
	/* A read completes as a send. */
	return opcode == IBV_WC_SEND;
}

static void check_fields(const struct traffic *t, const struct side *side,
			 const struct ibv_wc *wc, uint64_t index)
{
	bool is_send = side == &t->tx;

	CHECK(t,
	      wc->status == (t->row.failing ? IBV_WC_REM_INV_RD_REQ_ERR :
					      IBV_WC_SUCCESS),
	      "a completion has the wrong status");
	if (t->row.failing)
		return;
	CHECK(t, has_right_opcode(t, is_send, wc->opcode),
	      "a completion has the wrong opcode");
	CHECK(t, is_send || wc->byte_len == t->length,
	      "a completion has the wrong length");
	if (t->row.extended)
		return;
	CHECK(t, wc->qp_num == side->qp[index / t->row.each]->qp_num,
	      "a completion names the wrong QP");
	if (!is_send && t->row.op == SEND_IMM)
		CHECK(t, wc->imm_data == htobe32(IMMEDIATE),
		      "a completion has the wrong immediate");
}

void traffic_check(struct traffic *t, struct side *side)
{
	int every = side == &t->tx ? t->row.signal_every : 1;
	bool seen[MAX_REQUESTS] = { false };

	CHECK(t, side->polled == due(t, side),
	      "the wrong number of requests completed");
	for (int i = 0; i < side->polled; i++) {
		const struct ibv_wc *wc = &side->wc[i];
		uint64_t index = wc->wr_id - side->checked_id;

		CHECK(t,
		      index < t->requests && !seen[index] &&
			      (index + 1) % every == 0,
		      "a completion has the wrong id");
		seen[index] = true;
		check_fields(t, side, wc, index);
		t->overtakes += i && wc->wr_id < wc[-1].wr_id;
	}
	side->checked_id += t->requests;
	memset(side->wc, 0xff, side->polled * sizeof(*side->wc));
}

double traffic_cycle(struct traffic *t,
		     double (*run)(struct traffic *t, enum phase phase))
{
	unsigned int phases = t->row.timed | POST_SEND | POLL_SEND;
	double sum = 0;

	t->late = false;
	if (t->row.op != WRITE && t->row.op != READ && !t->row.failing)
		phases |= POST_RECV | POLL_RECV;
	for (enum phase phase = EMPTY_POLL; phase <= POLL_RECV; phase <<= 1) {
		struct side *side = phase == POLL_SEND ? &t->tx : &t->rx;

		if (!(phases & phase))
			continue;
		if (phase == POLL_SEND && !t->running)
			traffic_step(t);
		else if (phase == POLL_SEND && t->row.timed >= POLL_SEND)
			give_head_start(t);
		sum += run(t, phase);
		if (phase < POLL_SEND)
			continue;
		if (t->running)
			catch_up(t, side, t->row.timed & phase);
		traffic_check(t, side);
	}
	if (t->running)
		check_delivery(t);
	return sum;
}
