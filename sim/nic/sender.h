/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The card's sending side, from a doorbell to the completion. */
#ifndef NIC_SENDER_H
#define NIC_SENDER_H

#include "nic/lane.h"

struct sender {
	struct lanes lanes;
	struct requests requests;
	struct qps *qps;
	struct fabric *fabric;
	struct tree timers; /* of requests that have no route */
	uint64_t now; /* set by the card's step or command */
	uint64_t fetched; /* descriptors, ever */
};

void sender_init(struct sender *sender, struct qps *qps, struct sq_rules rules,
		 struct trace *trace);
/* Once its port has been closed, and each parcel handed to sender_forget(). */
void sender_close(struct sender *sender);
void sender_forget(struct sender *sender, struct parcel *parcel);

/* Sends what that QP's doorbell covers. */
void sender_fetch(struct sender *sender, struct qp *qp);
/* The same for all, and says whether any had rung. See nic_step(). */
bool sender_scan(struct sender *sender, bool saw_every_doorbell);
void sender_take_answer(struct sender *sender, const struct port_event *event);
bool sender_run_timers(struct sender *sender);
uint64_t sender_deadline(const struct sender *sender);
/* Gives up on peers that live on without a card. Call it every few ms. */
void sender_tend(struct sender *sender);

/*
 * These end requests early. What is on the wire still arrives, unless it has to
 * wait for a receive; what is not is reported.
 */
void sender_fail_qp(struct sender *sender, struct qp *qp);
void sender_fail_region(struct sender *sender, const struct mr *mr);
void sender_fail_address(struct sender *sender, const struct ah *ah);
/* With no completions, or with @flush as by qp_flush() at @due. */
void sender_forget_qp(struct sender *sender, struct qp *qp, bool flush,
		      uint64_t due);
/* Stops sending what is not yet on the wire, and reports it. */
void sender_discard_unsent(struct sender *sender, struct qp *qp,
			   const char *occasion);

#endif
