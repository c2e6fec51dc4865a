/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The timeline of --trace. Each call does nothing if the trace is NULL. */
#ifndef NIC_TRACE_H
#define NIC_TRACE_H

#include "nic/sq.h"

struct trace;

int trace_open(struct trace **trace, const struct report *report);
void trace_close(struct trace *trace);
void trace_flush(struct trace *trace);

void trace_begin(struct trace *trace, const struct qp *qp,
		 const struct work *work);
void trace_retries(struct trace *trace, const struct qp *qp,
		   const struct work *work, uint32_t count, const char *why);
void trace_end(struct trace *trace, const struct qp *qp,
	       const struct work *work, uint8_t status);
void trace_receive(struct trace *trace, const struct qp *qp, uint32_t length,
		   uint8_t status);

#endif
