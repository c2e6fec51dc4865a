/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Queues that do nothing, for the least that a headline row can cost. */
#ifndef BENCH_FLOOR_H
#define BENCH_FLOOR_H

#include <stdbool.h>

#include <infiniband/verbs.h>

struct ibv_qp_ex *floor_qp(bool lockless);
/* Polling it always finds all that was asked for, or nothing if @empty. */
struct ibv_cq_ex *floor_cq(bool lockless, bool empty);

#endif
