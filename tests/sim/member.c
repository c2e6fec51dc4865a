// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One host of a crowd. It sends to every other, writes to it and reads that
 * back, without pause, and checks each byte and that each arrives once.
 */
#include <endian.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "sim/board.h"

enum {
	LANES = 2, /* requests in flight to each peer */
	LONGEST = 280000, /* five packets */
	SHIFTS = 32768, /* places in the pattern where a payload can start */
	RECEIVES = 64,
	RECEIVE_SIZE = 8192,
	INLINE_SIZE = 32,
	FORK_EVERY = 64,
};

struct memory {
	uint8_t pattern[SHIFTS + LONGEST]; /* the same in all members */
	uint8_t receives[RECEIVES][RECEIVE_SIZE];
	uint8_t written[SEATS][LANES][LONGEST];
	uint8_t read[SEATS][LANES][LONGEST];
};

/* The immediate of every send and write. */
union stamp {
	struct {
		uint32_t count : 15, life : 12, lane : 1, seat : 4;
	};
	uint32_t imm;
};

struct lane {
	enum ibv_wr_opcode opcode;
	union stamp sent, received;
	uint32_t length;
	bool busy, failed;
};

static struct peer {
	uint32_t life;
	struct rig_address address;
	struct ibv_ah *ah;
	struct lane lanes[LANES];
} peers[SEATS];

static struct board *board;
static struct seat *me;
static unsigned int my_seat;
static struct rig_card card;
static struct rig_ep ep;
static struct memory *memory;
static uint64_t seed;

static size_t offset_of(const void *place)
{
	return (const uint8_t *)place - ep.mem;
}

static const uint8_t *payload_of(union stamp stamp)
{
	uint64_t state = stamp.imm;

	return memory->pattern + rig_random(&state) % SHIFTS;
}

static void meet(unsigned int seat)
{
	struct peer *peer = &peers[seat];
	struct view *view = &me->views[seat];

	if (peer->ah)
		RIG_MUST(!ibv_destroy_ah(peer->ah));
	peer->life = board->seats[seat].present;
	peer->address = board->seats[seat].address;
	RIG_MUST(peer->ah = rig_ah_try(card.pd, &peer->address.gid));
	for (unsigned int i = 0; i < LANES; i++)
		peer->lanes[i] = (struct lane){
			.sent = { { 0, me->life, i, my_seat } },
			.received = peer->lanes[i].received,
		};
	view->done = 0;
	view->knows = peer->life;
}

/* RDMA has to wait until the peer has an address handle for this host. */
static void choose_request(unsigned int seat, struct lane *lane)
{
	uint64_t choice = rig_random(&seed);

	if (lane->opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
		lane->opcode = IBV_WR_RDMA_READ;
		return;
	}
	lane->sent.count++;
	if (choice % 3 || board->seats[seat].views[my_seat].knows != me->life) {
		lane->opcode = IBV_WR_SEND_WITH_IMM;
		lane->length = choice & 8 ? INLINE_SIZE : RECEIVE_SIZE;
	} else {
		lane->opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
		lane->length = 1 + (choice >> 8) % LONGEST;
	}
}

static void post(unsigned int seat, unsigned int index)
{
	struct peer *peer = &peers[seat];
	struct lane *lane = &peer->lanes[index];
	struct rig_wr wr;

	choose_request(seat, lane);
	wr = rig_wr(&ep, lane->opcode, seat * LANES + index,
		    offset_of(lane->opcode == IBV_WR_RDMA_READ ?
				      memory->read[seat][index] :
				      payload_of(lane->sent)),
		    lane->length);
	if (lane->opcode == IBV_WR_SEND_WITH_IMM && lane->length == INLINE_SIZE)
		wr.flags |= IBV_SEND_INLINE;
	wr.imm = lane->sent.imm;
	wr.ah = peer->ah;
	wr.qp_num = peer->address.qp_num;
	wr.rkey = peer->address.rkey;
	wr.remote_addr =
		peer->address.mem + offset_of(memory->written[my_seat][index]);
	RIG_MUST(!rig_post(&ep, &wr, 1, NULL));
	lane->busy = true;
}

/* Returns whether any request to that seat is in flight. */
static bool talk_to(unsigned int seat, enum phase phase)
{
	struct peer *peer = &peers[seat];
	bool busy = false;

	if (board->seats[seat].present != peer->life)
		meet(seat);
	for (unsigned int i = 0; i < LANES && peer->life; i++) {
		struct lane *lane = &peer->lanes[i];

		if (!lane->busy && !lane->failed && phase == PHASE_TALK)
			post(seat, i);
		busy |= lane->busy;
	}
	return busy;
}

static void take_failure(unsigned int seat, struct lane *lane, uint32_t status)
{
	struct peer *peer = &peers[seat];
	struct view *view = &me->views[seat];

	if (board->seats[seat].doomed != peer->life ||
	    (status != 9 && status != 13 && (status != 15 || view->done))) {
		fprintf(stderr, "seat %u: status %u from seat %u\n", my_seat,
			status, seat);
		exit(EXIT_FAILURE);
	}
	me->statuses[status]++;
	lane->failed = true;
	for (unsigned int i = 0; i < LANES; i++)
		if (!peer->lanes[i].failed)
			return;
	view->mourned_at = rig_now_ms();
	view->mourns = peer->life;
}

static void take_completion(const struct ibv_wc *wc)
{
	unsigned int seat = wc->wr_id / LANES, index = wc->wr_id % LANES;
	struct lane *lane = &peers[seat].lanes[index];

	RIG_MUST(lane->busy);
	lane->busy = false;
	if (wc->status) {
		take_failure(seat, lane, wc->vendor_err);
		return;
	}
	if (lane->opcode == IBV_WR_RDMA_READ)
		RIG_MUST(!memcmp(memory->read[seat][index],
				 payload_of(lane->sent), lane->length));
	else
		me->views[seat].told++;
	me->views[seat].done++;
}

static void post_receive(unsigned int index)
{
	RIG_MUST(!rig_post_recv(&ep, SEATS * LANES + index,
				offset_of(memory->receives[index]),
				RECEIVE_SIZE));
}

static void take_receive(const struct ibv_wc *wc)
{
	unsigned int index = wc->wr_id - SEATS * LANES;
	union stamp stamp = { .imm = be32toh(wc->imm_data) }, *last;

	RIG_MUST(!wc->status && stamp.seat < SEATS);
	if (wc->opcode == IBV_WC_RECV)
		RIG_MUST(!memcmp(memory->receives[index], payload_of(stamp),
				 wc->byte_len));
	post_receive(index);
	me->views[stamp.seat].heard++;

	/* A packet can outlive its sender, and come after its successor's. */
	last = &peers[stamp.seat].lanes[stamp.lane].received;
	if (stamp.life < last->life)
		return;
	last->count = stamp.life == last->life ? last->count + 1 : 1;
	last->life = stamp.life;
	RIG_MUST(stamp.count == last->count);
}

/* A child that scribbles on registered memory, or one that runs a program. */
static void start_child(bool spawn)
{
	char *argv[] = { (char *)"true", NULL };
	pid_t pid;

	if (spawn) {
		RIG_MUST(!posix_spawnp(&pid, *argv, NULL, NULL, argv, environ));
	} else if (!(pid = fork())) {
		memset(memory->pattern, 0, sizeof(memory->pattern));
		if (rig_random(&seed) % 2)
			exit(EXIT_SUCCESS);
		execvp(*argv, argv);
		_exit(EXIT_FAILURE);
	}
	RIG_MUST(pid > 0);
}

static void tend_children(uint64_t completions)
{
	static uint64_t next;
	int status = 0;
	pid_t ended = waitpid(-1, &status, WNOHANG);

	RIG_MUST(!status);
	me->children += ended > 0;
	if (ended < 0 && completions >= next) {
		start_child(me->children % 3 == 0);
		next = completions + FORK_EVERY;
	}
}

static void talk(void)
{
	uint64_t completions = 0;
	struct ibv_wc wc[16];

	for (;;) {
		enum phase phase = board->phase;
		int got = rig_poll(ep.cq, true, RIG_COUNT(wc), wc);
		bool busy = false;

		RIG_MUST(got >= 0 && !kill(board->supervisor, 0));
		if (!got && phase == PHASE_LEAVE)
			return;
		for (int i = 0; i < got; i++, completions++)
			if (wc[i].wr_id < SEATS * LANES)
				take_completion(&wc[i]);
			else
				take_receive(&wc[i]);
		for (unsigned int seat = 0; seat < SEATS; seat++)
			if (seat != my_seat)
				busy |= talk_to(seat, phase);
		me->idle = !busy && phase != PHASE_TALK;
		if (board->forks && phase == PHASE_TALK)
			tend_children(completions);
		if (me->exec)
			RIG_MUST(!execlp("sleep", "sleep", "100", NULL));
	}
}

int main(int argc, char **argv)
{
	RIG_MUST(argc == 2);
	board = board_open();
	my_seat = strtoul(argv[1], NULL, 10);
	me = &board->seats[my_seat];
	seed = me->life * SEATS + my_seat;
	if (me->detach && fork())
		return wait(NULL) < 0;

	rig_card_open(&card, 0);
	rig_ep_open(&ep, &card,
		    &(struct rig_ep_attr){ .extended = true,
					   .mem_size = sizeof(*memory) });
	memory = (struct memory *)ep.mem;
	rig_fill(memory->pattern, sizeof(memory->pattern), 1);
	for (unsigned int i = 0; i < RECEIVES; i++)
		post_receive(i);
	me->address = rig_ep_address(&ep);
	me->pid = getpid();
	me->present = me->life;
	talk();
	return EXIT_SUCCESS;
}
