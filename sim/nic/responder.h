/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Whether a packet that has arrived may do what it asks, and doing it. */
#ifndef NIC_RESPONDER_H
#define NIC_RESPONDER_H

#include "nic/rq.h"

struct responder {
	struct rq_parts parts;
	struct qps *qps;
	struct port *port;
};

/* Gives the QP that the packet is for, or the verdict that refuses it. */
enum verdict responder_admit(const struct responder *responder,
			     const struct packet *packet, struct qp **qp);
/* Whether an admitted packet uses up a receive. */
bool responder_needs_receive(const struct qp *qp, const struct packet *packet);
/*
 * Carries it out, given any receive that it needs. @answer is what its sender
 * would be told so far.
 */
enum verdict responder_serve(const struct responder *responder, struct qp *qp,
			     const struct delivery *delivery,
			     struct answer answer);

#endif
