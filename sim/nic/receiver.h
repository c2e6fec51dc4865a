/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The card's receiving side, from a packet's arrival to its answer. */
#ifndef NIC_RECEIVER_H
#define NIC_RECEIVER_H

#include "nic/arrival.h"
#include "nic/responder.h"

/* The packets that wait for one QP to post receives. They cost nothing. */
struct waiting_room {
	struct qp *qp;
	LIST_ENTRY(waiting_room) entry; /* in receiver->occupied */
	struct arrival_list patient; /* their senders would retry for ever */
	struct arrival_list brief; /* these wait only while the program lags */
	uint64_t explain_at; /* that the patient still wait */
	uint64_t review_at, lag_mark; /* for the brief */
};

/*
 * Whether the program that polls @cq has been kept from posting receives by the
 * lack of a core, since the first call with this *@mark, which starts as 0.
 */
typedef bool lag_test(void *arg, const struct nic_cq *cq, uint64_t *mark);

struct receiver {
	struct arrivals arrivals;
	struct responder responder;
	struct report *report;
	struct fabric *fabric;
	const struct nic_faults *faults;
	lag_test *lags;
	void *lag_arg;
	uint8_t gid[16];
	struct tree timers; /* of packets that are delayed, or to be retried */
	uint64_t now; /* set by the card's step or command */
	bool explained_refusals;
	/* Small RDMA writes that raise no completion, ever */
	uint64_t flags_written;
	uint16_t latest_qpn; /* that has been served */
	LIST_HEAD(, waiting_room) occupied;
	struct waiting_room rooms[FABRIC_MAX_QPS]; /* by the QP's index */
};

void receiver_init(struct receiver *receiver, struct qps *qps,
		   struct rq_parts parts, const struct nic_faults *faults);
void receiver_attach(struct receiver *receiver, struct port *port);
/* Refuses all that it still has. It has no QPs by then. */
void receiver_close(struct receiver *receiver);

void receiver_take(struct receiver *receiver, const struct delivery *delivery);
/* Some sender has stopped retrying a packet that waits here. */
void receiver_take_withdrawals(struct receiver *receiver);
/* Does what is due, and returns whether anything was. */
bool receiver_run(struct receiver *receiver);
uint64_t receiver_deadline(const struct receiver *receiver);
/* For a core that has nothing else to do: see rq_warm(). */
bool receiver_warm(struct receiver *receiver);
/* Lets in what only waits to be overtaken, which a card would have had. */
void receiver_catch_up(struct receiver *receiver);
/* For after a QP has changed its state, or gone. */
void receiver_review(struct receiver *receiver, uint32_t qp_index);

#endif
