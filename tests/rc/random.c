// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: random SEED ROUNDS [soft-roce]
 *
 * A seeded RC program for any device. Each round connects two QPs, posts good
 * requests and perhaps a bad one, and checks the memory against a model. It
 * prints every completion and state, for comparison between devices.
 *
 * Only what RC defines is compared, so a write that follows a read is fenced,
 * and the buffers of failed requests are left out. With "soft-roce" it takes
 * the last card and GID index 1, and steps round two faults of that device.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rc/side.h"

enum {
	REQUESTS = 48,
	LARGEST = 40000,
	/* A side's memory: the peer's target, a source, buffers, and a spill */
	TARGET_SIZE = 1 << 16,
	SOURCE = TARGET_SIZE,
	BUFFER_SIZE = LARGEST + 1024,
	FETCHED = SOURCE + BUFFER_SIZE,
	RECEIVED = FETCHED + REQUESTS * BUFFER_SIZE,
	SPILL = RECEIVED + REQUESTS * BUFFER_SIZE,
	SIZE = SPILL + 2 * TARGET_SIZE,
};

enum fault {
	NONE,
	LKEY,
	LOCAL_BOUNDS,
	SMALL_RECEIVE,
	RECEIVE_LKEY,
	QP_RIGHTS,
	/* The card finds these, by when later requests may have left. */
	RKEY,
	REMOTE_BOUNDS,
	REGION_RIGHTS,
	FAULTS
};

static const char *const fault_names[FAULTS] = {
	"none",	     "lkey", "local bounds",  "small receive", "receive's lkey",
	"QP rights", "rkey", "remote bounds", "region rights",
};

/* The requests of one side, and the receives that they take at the other */
struct flow {
	struct side *from, *to;
	uint8_t *from_model, *to_model;
	struct request requests[REQUESTS];
	struct request receives[REQUESTS];
	int count, receive_count, bad;
	bool has_unfenced_fetch;
};

static uint64_t seed;
static enum fault fault;
static bool is_soft_roce;

static uint32_t below(uint32_t limit)
{
	return rig_random(&seed) % limit;
}

static uint32_t some_length(void)
{
	static const uint32_t limits[] = { 2, 70, 600, 600, 10000, LARGEST };

	return below(limits[below(RIG_COUNT(limits))]);
}

/* Cuts @length bytes at @offset into pieces with gaps between them. */
static void scatter(struct request *request, const struct side *side,
		    size_t offset, uint32_t length)
{
	int most = below(2) ? 1 : 1 + below(MAX_SGE), count = 0;

	while (length) {
		uint32_t size = count + 1 == most ? length : 1 + below(length);

		request->sge[count++] = rig_sge(side->mr, offset, size);
		offset += size + below(100);
		length -= size;
	}
	request->wr.num_sge = count;
}

/* Copies between @bytes and what the request's buffers are in the model. */
static void move(const struct request *request, const struct side *side,
		 uint8_t *model, uint8_t *bytes, uint32_t length, bool to_model)
{
	for (const struct ibv_sge *sge = request->sge; length; sge++) {
		uint8_t *place = model + (sge->addr - (uintptr_t)side->mem);
		uint32_t size = sge->length < length ? sge->length : length;

		memcpy(to_model ? place : bytes, to_model ? bytes : place,
		       size);
		bytes += size;
		length -= size;
	}
}

static void apply(struct flow *flow, const struct request *request,
		  size_t there, uint32_t length)
{
	const struct ibv_send_wr *wr = &request->wr;
	uint8_t *target = flow->to_model + there;
	static uint8_t bytes[LARGEST];
	uint64_t word;

	if (wr->opcode < IBV_WR_RDMA_READ)
		move(request, flow->from, flow->from_model, bytes, length,
		     false);
	else
		move(request, flow->from, flow->from_model, target, length,
		     true);
	if (wr->opcode < IBV_WR_SEND)
		memcpy(target, bytes, length);
	else if (wr->opcode < IBV_WR_RDMA_READ)
		move(&flow->receives[flow->receive_count - 1], flow->to,
		     flow->to_model, bytes, length, true);
	if (wr->opcode <= IBV_WR_RDMA_READ)
		return;
	memcpy(&word, target, sizeof(word));
	if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		word += wr->wr.atomic.compare_add;
	else if (word == wr->wr.atomic.compare_add)
		word = wr->wr.atomic.swap;
	memcpy(target, &word, sizeof(word));
}

static enum ibv_wr_opcode some_opcode(bool is_bad)
{
	static const enum ibv_wr_opcode remote[] = {
		IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ,
		IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD
	};

	if (is_bad && (fault == SMALL_RECEIVE || fault == RECEIVE_LKEY))
		return IBV_WR_SEND + below(2);
	/* A read or atomic may take effect before its buffer is checked. */
	if (is_bad && fault < QP_RIGHTS)
		return below(IBV_WR_RDMA_READ);
	if (is_bad)
		return remote[below(RIG_COUNT(remote))];
	if (fault == QP_RIGHTS)
		return IBV_WR_SEND + below(2);
	return below(IBV_WR_ATOMIC_FETCH_AND_ADD + 1);
}

static void add_receive(struct flow *flow, uint32_t length, bool is_bad)
{
	int index = flow->receive_count++;
	struct request *receive = &flow->receives[index];
	size_t offset = is_bad ? SPILL : RECEIVED + index * BUFFER_SIZE;

	if (is_bad && fault == SMALL_RECEIVE)
		length = below(length);
	else if (below(2))
		length += below(LARGEST - length);
	scatter(receive, flow->to, offset, length);
	if (is_bad && fault == RECEIVE_LKEY)
		receive->sge[0].lkey ^= 0x5500;
}

static void spoil(struct flow *flow, struct request *request, uint32_t length,
		  uint32_t powerless_rkey)
{
	struct ibv_send_wr *wr = &request->wr;
	uint32_t *rkey = wr->opcode > IBV_WR_RDMA_READ ? &wr->wr.atomic.rkey :
							 &wr->wr.rdma.rkey;

	if (fault == LKEY)
		request->sge[0].lkey ^= 0x5500;
	else if (fault == LOCAL_BOUNDS)
		request->sge[0].addr = (uintptr_t)flow->from->mem - 1;
	else if (fault == RKEY)
		*rkey ^= 0x5500;
	else if (fault == REGION_RIGHTS)
		*rkey = powerless_rkey;
	else if (fault == REMOTE_BOUNDS)
		wr->wr.rdma.remote_addr =
			flow->from->peer.mem + SIZE - (below(length) & ~7);
}

static void add_request(struct flow *flow, uint32_t powerless_rkey)
{
	int index = flow->count++;
	bool is_bad = index == flow->bad, is_flushed = index > flow->bad;
	enum ibv_wr_opcode opcode = some_opcode(is_bad);
	bool is_atomic = opcode > IBV_WR_RDMA_READ,
	     fetches = opcode >= IBV_WR_RDMA_READ;
	uint32_t length = is_atomic ? 8 : some_length() ?: is_bad;
	size_t there = is_atomic ? 8 * below(16) :
		       below(4)	 ? below(TARGET_SIZE - length) :
				   below(128);
	size_t here = !fetches		   ? SOURCE + below(200) :
		      is_bad || is_flushed ? SPILL :
					     FETCHED + index * BUFFER_SIZE;
	struct request *request = &flow->requests[index];
	struct ibv_send_wr *wr = &request->wr;

	if (is_flushed && fault >= RKEY && opcode < IBV_WR_SEND)
		there += SPILL;
	*request = side_request(flow->from, opcode, index, here, there, length);
	if (is_atomic) {
		wr->wr.atomic.swap = rig_random(&seed);
		memcpy(&wr->wr.atomic.compare_add, flow->to_model + there, 8);
		wr->wr.atomic.compare_add += below(2);
	} else {
		scatter(request, flow->from, here, length);
	}
	wr->imm_data = rig_random(&seed);
	wr->send_flags = (below(3) ? 0 : IBV_SEND_SIGNALED) |
			 (below(8) ? 0 : IBV_SEND_FENCE);
	if (!fetches && !is_bad && length <= MAX_INLINE && below(2))
		wr->send_flags |= IBV_SEND_INLINE;
	if (flow->has_unfenced_fetch && (is_atomic || opcode < IBV_WR_SEND ||
					 (is_flushed && fault >= RKEY)))
		wr->send_flags |= IBV_SEND_FENCE;
	flow->has_unfenced_fetch =
		fetches || (flow->has_unfenced_fetch &&
			    !(wr->send_flags & IBV_SEND_FENCE));
	if (opcode != IBV_WR_RDMA_WRITE && !fetches)
		add_receive(flow, opcode < IBV_WR_SEND ? 0 : length, is_bad);
	if (is_bad)
		spoil(flow, request, length, powerless_rkey);
	else if (!is_flushed)
		apply(flow, request, there, length);
}

static void post_receives(const struct flow *flow, int first, int end)
{
	for (int i = first; i < end; i++) {
		struct request receive = flow->receives[i];

		RIG_MUST(!side_post_receive(flow->to, i, receive.sge,
					    receive.wr.num_sge));
	}
}

static void post_requests(struct flow *flow, int first, int end)
{
	if (first != end)
		flow->requests[end - 1].wr.send_flags |= IBV_SEND_SIGNALED;
	for (int count; first < end; first += count) {
		count = 1 + below(below(2) ? 1 : end - first);
		RIG_MUST(!side_post(flow->from, &flow->requests[first], count));
	}
}

static void print(const char *queue, const struct ibv_wc *wc)
{
	printf("  %s %" PRIu64 ": %s", queue, wc->wr_id,
	       ibv_wc_status_str(wc->status));
	if (!wc->status)
		printf(", opcode %d", wc->opcode);
	if (!wc->status && wc->opcode >= IBV_WC_RDMA_READ)
		printf(", %u bytes", wc->byte_len);
	if (!wc->status && wc->opcode & IBV_WC_RECV &&
	    wc->wc_flags & IBV_WC_WITH_IMM)
		printf(", immediate %x", wc->imm_data);
	printf("\n");
}

/* Prints the completions of the requests before @end. */
static void await_requests(const struct flow *flow, int first, int end)
{
	struct ibv_wc wc;

	for (; first < end; first = wc.wr_id + 1) {
		wc = side_wait(flow->from, flow->from->send_cq);
		print("request", &wc);
		RIG_MUST(wc.wr_id >= first &&
			 wc.qp_num == flow->from->qp->qp_num);
		RIG_MUST(!wc.status == (wc.wr_id < flow->bad));
	}
}

static void await_receives(const struct flow *flow)
{
	for (int i = 0; i < flow->receive_count; i++) {
		struct ibv_wc wc = side_wait(flow->to, flow->to->recv_cq);

		print("receive", &wc);
		RIG_MUST(wc.wr_id == i && wc.qp_num == flow->to->qp->qp_num);
	}
}

static void run_flows(struct flow *flows)
{
	struct flow *flow = flows, *back = flows + 1;
	bool is_local = fault == LKEY || fault == LOCAL_BOUNDS;
	int early =
		below(2) ? flow->receive_count : below(flow->receive_count + 1);
	/* A device may flush the requests before one that it cannot start. */
	int pause = is_local ? flow->bad : flow->count;

	/* Soft-RoCE hangs when it retries a fence that has reads behind it. */
	if (is_soft_roce)
		early = flow->receive_count;
	post_receives(flow, 0, early);
	post_receives(back, 0, back->receive_count);
	post_requests(flow, 0, pause);
	post_requests(back, 0, back->count);
	post_receives(flow, early, flow->receive_count);
	await_requests(flow, 0, pause);
	post_requests(flow, pause, flow->count);
	await_requests(flow, pause, flow->count);
	await_requests(back, 0, back->count);
	if (fault && !is_local)
		WAIT_UNTIL(side_state(flow->to) == IBV_QPS_ERR);
	printf("  states %d and %d\n", side_state(flow->from),
	       side_state(flow->to));
	if (fault)
		RIG_MUST(!rig_qp_move(flow->to->qp, IBV_QPS_ERR));
	await_receives(flow);
	await_receives(back);
}

static void run_round(struct side_attr attr, int round)
{
	static uint8_t models[2][SIZE];
	static struct flow flows[2];
	struct ibv_mr *powerless;
	struct side sides[2];

	fault = round % 2 ? 1 + round / 2 % (FAULTS - 1) : NONE;
	attr.shared = !fault && below(2);
	attr.sig_all = !below(4);
	/* Soft-RoCE's ibv_wr_* calls get the length of some lists wrong. */
	attr.extended = below(2) && !is_soft_roce;
	printf("round %d, fault: %s\n", round, fault_names[fault]);
	for (int i = 0; i < 2; i++) {
		side_open(&sides[i], attr);
		rig_fill(sides[i].mem, FETCHED, rig_random(&seed));
		memcpy(models[i], sides[i].mem, SIZE);
		flows[i] = (struct flow){ &sides[i], &sides[!i], models[i],
					  models[!i], .bad = REQUESTS };
	}
	RIG_MUST(powerless = ibv_reg_mr(sides[1].pd, sides[1].mem, SIZE,
					IBV_ACCESS_LOCAL_WRITE));
	for (int i = 0; i < 2; i++) {
		RIG_MUST(!side_init(&sides[i],
				    fault == QP_RIGHTS ? 0 : ALL_REMOTE));
		RIG_MUST(!side_listen(&sides[i], side_address(&sides[!i])));
		RIG_MUST(!side_start(&sides[i]));
	}
	if (fault)
		flows[0].bad = below(REQUESTS - 8);
	for (int i = 0; i < (fault ? 1 : 2); i++)
		while (flows[i].count < REQUESTS)
			add_request(&flows[i], powerless->rkey);
	run_flows(flows);
	RIG_MUST(!ibv_dereg_mr(powerless));
	for (int i = 0; i < 2; i++) {
		RIG_MUST(!memcmp(sides[i].mem, models[i], SPILL));
		side_close(&sides[i]);
	}
}

int main(int argc, char **argv)
{
	struct side_attr attr = { .size = SIZE };
	int rounds;

	is_soft_roce = argc == 4 && !strcmp(argv[3], "soft-roce");
	RIG_MUST(argc == 3 || is_soft_roce);
	seed = strtoull(argv[1], NULL, 0);
	rounds = atoi(argv[2]);
	attr.card = -is_soft_roce;
	attr.gid_index = is_soft_roce;
	for (int round = 0; round < rounds; round++)
		run_round(attr, round);
	printf("%d rounds\n", rounds);
	return 0;
}
