/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A row of the data-path benchmark: some traffic, and what of it is timed. */
#ifndef BENCH_ROWS_H
#define BENCH_ROWS_H

#include "lib/rig.h"

/* The parts of one cycle of traffic, in their order. */
enum phase {
	EMPTY_POLL = 1 << 0,
	ARM = 1 << 1,
	POST_RECV = 1 << 2,
	REFUSED_RECV = 1 << 3,
	POST_SEND = 1 << 4,
	REFUSED_SEND = 1 << 5,
	POLL_SEND = 1 << 6,
	POLL_RECV = 1 << 7,
};

enum operation {
	SEND,
	SEND_IMM,
	WRITE,
	WRITE_IMM,
	READ,
};

enum {
	MAX_BATCH = 256,
	MAX_QPS = 200,
	MAX_REQUESTS = 4096,
};

/* A zero stands for the default in brackets. */
struct row {
	const char *name;
	unsigned int timed; /* enum phase */
	enum operation op;
	bool extended; /* ibv_wr_*() and ibv_start_poll() */
	bool lockless;
	bool inlined;
	bool wide; /* 128-byte descriptors */
	bool cold; /* caches are emptied before the timed part */
	bool failing; /* the destination does not exist */
	bool two_threads;
	int inline_bytes;
	int batch; /* requests per call [1] */
	int send_sges, recv_sges; /* [1] */
	int qps; /* senders on one CQ, and as many receivers on another [1] */
	int depth; /* of each queue [256] */
	int each; /* requests per QP and cycle [depth] */
	int signal_every; /* [1] */
};

typedef void row_fn(const struct row *row, void *arg);

/* Calls @fn for the rows of @section, defaults filled in; false if unknown. */
bool rows_visit(const char *section, row_fn *fn, void *arg);

#endif
