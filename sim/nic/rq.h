/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The receive ring: taking descriptors from it, and completing them. */
#ifndef NIC_RQ_H
#define NIC_RQ_H

#include "fabric/port.h"
#include "nic/trace.h"
#include "nic/verdict.h"

/* What a receive needs of the card's other parts. */
struct rq_parts {
	struct regions *regions;
	struct addresses *addresses;
	struct trace *trace;
};

bool rq_is_empty(struct qp *qp);
/*
 * Takes in a send, or a write's immediate, and uses up its receive if any.
 * rq_complete() then shows it to the program.
 */
enum verdict rq_accept(const struct rq_parts *parts, struct qp *qp,
		       const struct delivery *delivery, struct efa_io_cqe *cqe);
void rq_complete(const struct rq_parts *parts, struct qp *qp,
		 struct efa_io_cqe *cqe, uint32_t length);
/*
 * Brings the buffer of a coming receive into this core's cache, for each long
 * message that has arrived. Changes no outcome. False if there is none to do.
 */
bool rq_warm(const struct rq_parts *parts, struct qp *qp);
/* For the error state. */
void rq_flush(const struct rq_parts *parts, struct qp *qp);
/* For a QP that is being destroyed: see qp_flush(). */
void rq_flush_at(struct qp *qp, uint64_t due);

#endif
