// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: model SEED REQUESTS
 *
 * A caller that acts at random, within the rules of verbs, for ledger.c to
 * judge. The card moves only when stepped, and on this program's clock, so the
 * two seeds, this one and efasim's, decide the whole run.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "efasim.h"
#include "robust/imports.h"
#include "robust/ledger.h"

enum {
	MAX_LIST = 40,
	/* Messages come from the first part of memory, and land in the second.
	 */
	PART = 4096,
	NO_SUCH_QP = 0xfffe,
};

static struct rig_card card;
/* Lends every QP its memory and address handle, and some its thread domain. */
static struct rig_ep lender;
static _Atomic uint64_t now_ns;
static bool number_used[UINT16_MAX + 1];

static int stepped_clock(clockid_t clock, struct timespec *time)
{
	*time = (struct timespec){ now_ns / 1000000000, now_ns % 1000000000 };
	return 0;
}

static void step(void)
{
	now_ns += 1000 << pick(12);
	efasim_step();
}

static void open_cq(struct model_cq *cq)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = cq == ledger.cqs ? 512 : 2 << pick(9),
		.wc_flags = IBV_WC_STANDARD_FLAGS,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = pick(2) ? IBV_CREATE_CQ_ATTR_SINGLE_THREADED : 0,
	};

	if (pick(2)) {
		attr.comp_mask |= IBV_CQ_INIT_ATTR_MASK_PD;
		attr.parent_domain = lender.pd;
	}
	if (pick(2)) {
		RIG_MUST(attr.channel = ibv_create_comp_channel(card.context));
		RIG_MUST(!fcntl(attr.channel->fd, F_SETFL, O_NONBLOCK));
	}
	*cq = (struct model_cq){ .channel = attr.channel, .room = attr.cqe };
	RIG_MUST(cq->cq = ibv_create_cq_ex(card.context, &attr));
}

static void close_cq(struct model_cq *cq)
{
	RIG_MUST(!ibv_destroy_cq(ibv_cq_ex_to_cq(cq->cq)));
	RIG_MUST(!cq->channel || !ibv_destroy_comp_channel(cq->channel));
}

/* Without a limit, a send that finds no receive stays out for long. */
static void start_qp(struct model_qp *qp)
{
	qp->is_failed = qp->is_dying = false;
	rig_qp_start(qp->ep.qp, qp->ep.attr.ud || !pick(3) ? -1 : pick(2));
}

static void open_qp(struct model_qp *qp, struct model_cq *send_cq,
		    struct model_cq *recv_cq)
{
	bool wide = card.efa.inline_buf_size_ex > EFA_IO_INLINE_SIZE && pick(2);
	struct rig_ep *ep = &qp->ep;

	*ep = lender;
	ep->pd = pick(2) ? lender.pd : card.pd;
	ep->cq = send_cq->cq;
	ep->attr = (struct rig_ep_attr){
		.ud = !pick(5),
		.sig_all = !pick(4),
		.cap = { 1 + pick(64), 1 + pick(64), 2, 1 + pick(3),
			 wide ? EFA_IO_INLINE_SIZE_WIDE : EFA_IO_INLINE_SIZE },
		.efa.flags = wide ? EFADV_QP_FLAGS_INLINE_WRITE : 0,
		.recv_cq = recv_cq->cq,
	};
	RIG_MUST(!rig_ep_create_qp(ep));
	ledger.tally.numbers_reused += number_used[ep->qp->qp_num];
	number_used[ep->qp->qp_num] = true;
	ledger_open_queue(&qp->sq, send_cq, ep->attr.cap.max_send_wr);
	ledger_open_queue(&qp->rq, recv_cq, ep->attr.cap.max_recv_wr);
	start_qp(qp);
}

static struct model_cq *any_cq(void)
{
	return &ledger.cqs[pick(LEDGER_CQS)];
}

static void close_qp(struct model_qp *qp)
{
	qp->is_dying = true;
	rig_ep_destroy_qp(&qp->ep);
	ledger_forget(&qp->sq);
	ledger_forget(&qp->rq);
}

/* The first QP and CQ last the whole run, so that their counters wrap. */
static struct model_qp *busy_qp(void)
{
	return &ledger.qps[pick(3) ? pick(LEDGER_QPS) : 0];
}

static struct model_qp *mortal_qp(void)
{
	return &ledger.qps[1 + pick(LEDGER_QPS - 1)];
}

static void replace_qp(void)
{
	struct model_qp *qp = mortal_qp();
	struct model_cq *send_cq = pick(2) ? qp->sq.cq : any_cq();

	close_qp(qp);
	open_qp(qp, send_cq, pick(2) ? send_cq : any_cq());
}

static void replace_cq(void)
{
	struct model_cq *cq = &ledger.cqs[1 + pick(LEDGER_CQS - 1)];
	struct model_qp *qp, *end = ledger.qps + LEDGER_QPS;

	for (qp = ledger.qps; qp < end; qp++)
		if (qp->sq.cq == cq || qp->rq.cq == cq)
			close_qp(qp);
	close_cq(cq);
	open_cq(cq);
	for (qp = ledger.qps; qp < end; qp++)
		if (!qp->ep.qp)
			open_qp(qp, qp->sq.cq, qp->rq.cq);
}

static void reset_qp(void)
{
	struct model_qp *qp = mortal_qp();

	RIG_MUST(!rig_qp_move(qp->ep.qp, IBV_QPS_RESET));
	ledger_forget(&qp->sq);
	ledger_forget(&qp->rq);
	start_qp(qp);
	ledger.tally.resets++;
}

static void fail(struct model_qp *qp)
{
	qp->is_failed = true;
	RIG_MUST(!rig_qp_move(qp->ep.qp, IBV_QPS_ERR));
}

static void fail_qp(void)
{
	fail(mortal_qp());
}

static void choose_payload(const struct rig_ep *ep, struct rig_wr *wr)
{
	bool send =
		wr->opcode == IBV_WR_SEND || wr->opcode == IBV_WR_SEND_WITH_IMM;
	bool read = wr->opcode == IBV_WR_RDMA_READ;
	uint32_t room = 100;

	wr->num_sge = send ? pick(3) : 1;
	if ((send || (!read && ep->attr.efa.flags)) && pick(2)) {
		wr->flags |= IBV_SEND_INLINE;
		wr->num_sge = pick(2) ? 1 : pick(RIG_MAX_SGE + 1);
		room = ep->attr.cap.max_inline_data;
	}
	for (int i = 0; i < wr->num_sge; i++) {
		wr->sge[i] = rig_sge(ep->mr, read * PART + pick(PART / 2),
				     pick(room + 1));
		room -= wr->sge[i].length;
	}
	wr->remote_addr += !read * PART + pick(PART / 2);
}

static struct rig_wr random_send(const struct rig_ep *ep)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND,	   IBV_WR_SEND_WITH_IMM,       IBV_WR_RDMA_READ,
		IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
	};
	bool writes = card.srd_ops & IBV_QP_EX_WITH_RDMA_WRITE;
	int kinds = ep->attr.ud || !ep->attr.extended ? 2 : writes ? 5 : 3;
	struct rig_wr wr = rig_wr(ep, opcodes[pick(kinds)],
				  rig_random(&ledger.seed), 0, 0);
	const struct rig_ep *peer = &busy_qp()->ep;

	wr.flags = 0;
	wr.imm = rig_random(&ledger.seed);
	wr.qp_num = peer->attr.ud == ep->attr.ud ? peer->qp->qp_num :
						   ep->qp->qp_num;
	if (!pick(200))
		wr.qp_num = NO_SUCH_QP;
	choose_payload(ep, &wr);
	return wr;
}

/* Returns how many there was room for in the CQ. */
static int compose_sends(struct model_qp *qp, struct rig_wr *wrs, int count)
{
	/* Some lists signal everything, some next to nothing. */
	uint32_t one_in = 1 << pick(3) * pick(3);
	int room = qp->sq.cq->room;

	for (int i = 0; i < count; i++) {
		wrs[i] = random_send(&qp->ep);
		if (room > 0 && !pick(one_in))
			wrs[i].flags |= IBV_SEND_SIGNALED;
		if ((wrs[i].flags & IBV_SEND_SIGNALED || qp->ep.attr.sig_all) &&
		    room-- <= 0)
			return i;
	}
	return count;
}

static void abort_batch(struct model_qp *qp, struct rig_wr *wrs, int count)
{
	struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(qp->ep.qp);

	ibv_wr_start(ex);
	for (int i = 0; i < count; i++)
		rig_wr_add(ex, &wrs[i]);
	ibv_wr_abort(ex);
	ledger.tally.aborted++;
}

/* A list stops at its first @bad request; a batch goes whole or not at all. */
static void judge_post(struct queue *queue, int err, int taken, int count,
		       int bad, bool whole)
{
	RIG_MUST(taken <= bad && !err == (taken == count));
	if (err == ENOMEM)
		return ledger_check_room(queue, taken,
					 whole ? count : taken + 1);
	RIG_MUST(!err || (err == EINVAL && bad < count));
	RIG_MUST(taken == (whole && err ? 0 : bad));
	ledger.tally.refused += !!err;
	ledger_check_room(queue, taken, taken);
}

static int list_length(void)
{
	return 1 + pick(pick(4) ? 8 : MAX_LIST);
}

static void post_sends(void)
{
	struct model_qp *qp = busy_qp();
	struct rig_wr wrs[MAX_LIST];
	int count, bad, taken, err;

	qp->ep.attr.extended = pick(2);
	bad = count = compose_sends(qp, wrs, list_length());
	if (!count)
		return;
	if (!pick(30))
		return abort_batch(qp, wrs, count);
	if (!pick(100)) {
		bad = pick(count);
		wrs[bad].flags |= IBV_SEND_FENCE;
	}
	if (qp->ep.qp->state == IBV_QPS_ERR)
		bad = 0;
	err = rig_post(&qp->ep, wrs, count, &taken);
	judge_post(&qp->sq, err, taken, count, bad, qp->ep.attr.extended);
	for (int i = 0; i < taken; i++)
		ledger_posted(&qp->sq, &wrs[i],
			      wrs[i].flags & IBV_SEND_SIGNALED ||
				      qp->ep.attr.sig_all);
}

static void post_receives(void)
{
	struct model_qp *qp = busy_qp();
	struct ibv_recv_wr list[MAX_LIST], *failed = NULL;
	struct rig_wr wrs[MAX_LIST];
	int count = list_length(), bad, taken, err;

	/* The other half is left for sends. */
	if (count > qp->rq.cq->room / 2)
		count = qp->rq.cq->room / 2;
	if (count <= 0)
		return;
	for (int i = 0; i < count; i++) {
		struct rig_wr *wr = &wrs[i];

		*wr = (struct rig_wr){ .id = rig_random(&ledger.seed) };
		if (qp->ep.attr.ud || pick(50))
			wr->num_sge = 1 + pick(qp->ep.attr.cap.max_recv_sge);
		for (int j = 0; j < wr->num_sge; j++)
			wr->sge[j] = rig_sge(lender.mr, PART + pick(PART / 2),
					     140 + pick(200));
		list[i] = (struct ibv_recv_wr){ wr->id, &list[i + 1], wr->sge,
						wr->num_sge };
	}
	list[count - 1].next = NULL;
	bad = pick(100) ? count : pick(count);
	if (bad < count)
		list[bad].num_sge = RIG_MAX_SGE;
	if (qp->ep.qp->state == IBV_QPS_ERR)
		bad = 0;
	err = ibv_post_recv(qp->ep.qp, list, &failed);
	taken = err ? failed - list : count;
	judge_post(&qp->rq, err, taken, count, bad, false);
	for (int i = 0; i < taken; i++)
		ledger_posted(&qp->rq, &wrs[i], true);
}

/* Returns whether there may be more. */
static bool poll_cq(struct model_cq *cq, int wanted)
{
	struct ibv_wc wc[MAX_LIST];
	int got = rig_poll(cq->cq, pick(2), wanted, wc);

	RIG_MUST(got >= 0 && got <= wanted);
	for (int i = 0; i < got; i++)
		ledger_polled(cq, &wc[i]);
	if (got < wanted)
		ledger_drained(cq);
	return got == wanted;
}

static void poll_some(void)
{
	poll_cq(pick(4) ? any_cq() : ledger.cqs,
		1 + pick(pick(3) ? MAX_LIST : 3));
}

static void arm(void)
{
	struct model_cq *cq = any_cq();

	if (!cq->channel)
		return;
	RIG_MUST(!ibv_req_notify_cq(ibv_cq_ex_to_cq(cq->cq), 0));
	cq->armed = true;
}

/* Any event answers the arming, so the caller arms again after each. */
static void take_event(void)
{
	struct model_cq *cq = any_cq();
	struct ibv_cq *named;
	void *context;

	if (!cq->channel)
		return;
	if (ibv_get_cq_event(cq->channel, &named, &context)) {
		RIG_MUST(errno == EAGAIN && !cq->owes_event);
		return;
	}
	RIG_MUST(named == ibv_cq_ex_to_cq(cq->cq));
	ibv_ack_cq_events(named, 1);
	ledger.tally.events_owed += cq->owes_event;
	cq->armed = cq->owes_event = false;
}

static void change_weather(void)
{
	static const char *const faults[] = {
		"reorder=0",
		"reorder=8",
		"reorder=64",
		"delay=0us..100us",
		"delay=0us..1ms",
		"flush=0",
		"flush=2ms,delay=0us..1ms",
	};

	RIG_MUST(!efasim_fault(faults[pick(RIG_COUNT(faults))]));
}

static void act(void)
{
	static const struct {
		uint32_t weight;
		void (*run)(void);
	} actions[] = {
		{ 3000, post_sends }, { 2200, post_receives },
		{ 2800, poll_some },  { 900, step },
		{ 500, arm },	      { 500, take_event },
		{ 50, reset_qp },     { 30, replace_qp },
		{ 10, fail_qp },      { 7, change_weather },
		{ 3, replace_cq },
	};
	uint32_t lot = pick(10000);
	size_t i = 0;

	for (; lot >= actions[i].weight; i++)
		lot -= actions[i].weight;
	actions[i].run();
}

static void set_up(void)
{
	struct rig_ep_attr attr = { .lockless = true };
	struct efadv_ah_attr ah;

	now_ns = rig_now_ms() * 1000000;
	RIG_MUST(imports_replace(IMPORTS_SIMULATOR, "clock_gettime",
				 stepped_clock));
	rig_card_open(&card, 0);
	efasim_stop();
	rig_ep_open(&lender, &card, &attr);
	rig_ep_connect(&lender, rig_ep_address(&lender));
	rig_fill(lender.mem, PART, ledger.seed);
	RIG_MUST(!efadv_query_ah(lender.ah, &ah, sizeof(ah)));
	ledger.ahn = ah.ahn;
	ledger_start();

	for (int i = 0; i < LEDGER_CQS; i++)
		open_cq(&ledger.cqs[i]);
	open_qp(ledger.qps, ledger.cqs, ledger.cqs);
	for (int i = 1; i < LEDGER_QPS; i++)
		open_qp(&ledger.qps[i], any_cq(), any_cq());
}

/* Flushes what is still out: in the end, no request is unaccounted for. */
static void tear_down(void)
{
	for (int i = 0; i < LEDGER_QPS; i++)
		fail(&ledger.qps[i]);
	for (int i = 0; i < LEDGER_CQS; i++)
		while (poll_cq(&ledger.cqs[i], MAX_LIST))
			;
	for (int i = 0; i < LEDGER_QPS; i++) {
		RIG_MUST(!ledger.qps[i].sq.length && !ledger.qps[i].rq.length);
		close_qp(&ledger.qps[i]);
	}
	for (int i = 0; i < LEDGER_CQS; i++)
		close_cq(&ledger.cqs[i]);
	rig_ep_close(&lender);
	rig_card_close(&card);
}

int main(int argc, char **argv)
{
	uint64_t requests;

	RIG_MUST(argc == 3 && efasim_step);
	ledger.seed = strtoull(argv[1], NULL, 0);
	requests = strtoull(argv[2], NULL, 0);
	/* Apart from the simulator's report, which lists every QP. */
	RIG_MUST(dup2(STDOUT_FILENO, STDERR_FILENO) >= 0);
	set_up();
	while (ledger.tally.requests < requests || !ledger.tally.counter_wraps)
		act();
	tear_down();
#define X(name)                                            \
	printf(#name " %" PRIu64 "\n", ledger.tally.name); \
	RIG_MUST(ledger.tally.name);
	LEDGER_TALLIES(X)
#undef X
	return 0;
}
