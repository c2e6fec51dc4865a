/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The reference model: a plain list of each queue's requests. It hears what the
 * caller posts and what the card reads and writes, and from those alone judges
 * what the provider returns. Any breach ends the process.
 */
#ifndef LEDGER_H
#define LEDGER_H

#include <sys/queue.h>

#include "efa_io.h"
#include "lib/rig.h"

enum {
	LEDGER_QPS = 10,
	LEDGER_CQS = 4,
};

/* What a run must have met, to count as a test. */
#define LEDGER_TALLIES(X)     \
	X(requests)           \
	X(reported)           \
	X(hidden)             \
	X(held_back)          \
	X(out_of_order)       \
	X(failed)             \
	X(failed_unsignalled) \
	X(stale)              \
	X(queue_full)         \
	X(refused)            \
	X(aborted)            \
	X(events_owed)        \
	X(resets)             \
	X(flushed) X(flushed_to_successor) X(numbers_reused) X(counter_wraps)

struct tally {
#define X(name) uint64_t name;
	LEDGER_TALLIES(X)
#undef X
};

struct request {
	TAILQ_ENTRY(request) link;
	struct rig_wr wr; /* a receive has only the id and the SGEs */
	uint64_t card_id;
	bool signalled, done;
	struct ibv_wc wc; /* once done */
};

struct model_cq {
	struct ibv_cq_ex *cq;
	struct ibv_comp_channel *channel;
	/* The caller sizes a CQ for its signalled requests alone. */
	int room, room_after_drain;
	bool armed, owes_event;
};

struct queue {
	TAILQ_HEAD(, request) requests; /* in posting order */
	struct request *unfetched;
	int fetched_sges; /* of that one */
	uint32_t depth, length;
	uint64_t posted;
	struct model_cq *cq;
};

struct model_qp {
	struct rig_ep ep; /* ep.qp is NULL in a free slot */
	struct queue sq, rq;
	bool is_failed, is_dying; /* from before the command that does it */
};

struct ledger {
	uint64_t seed;
	uint16_t ahn;
	struct model_qp qps[LEDGER_QPS];
	struct model_cq cqs[LEDGER_CQS];
	struct tally tally;
};

extern struct ledger ledger;

static inline uint32_t pick(uint32_t choices)
{
	return (rig_random(&ledger.seed) >> 32) * choices >> 32;
}

/* Starts listening to the card, and spoiling some of its completions. */
void ledger_start(void);

void ledger_open_queue(struct queue *queue, struct model_cq *cq,
		       uint32_t depth);
/* After RESET or destruction: none of its requests may ever be reported. */
void ledger_forget(struct queue *queue);

/* The provider took @taken requests, and then had no room for @wanted. */
void ledger_check_room(const struct queue *queue, int taken, int wanted);
void ledger_posted(struct queue *queue, const struct rig_wr *wr,
		   bool signalled);
void ledger_polled(struct model_cq *cq, const struct ibv_wc *wc);
/* A poll gave less than it was asked for. */
void ledger_drained(struct model_cq *cq);

#endif
