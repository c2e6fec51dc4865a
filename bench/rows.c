// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The rows of the data-path benchmark. */
#include <stdio.h>
#include <string.h>

#include "rows.h"

#define EXT .extended = true
#define INLINE(bytes) .inlined = true, .inline_bytes = (bytes)
#define WIDE .wide = true
/* Eight queues, so that one reading of the clock still covers 256 requests */
#define SHALLOW .depth = 32, .qps = 8
#define COLD .qps = MAX_QPS, .each = 1, .cold = true, .batch = 1
#define TWO_THREADS .two_threads = true, .depth = 4096, .each = 2048

/* A row that names no batch runs with 1 and with 16. */
/* clang-format off */
static const struct row headline[] = {
	{ "post_send",		POST_SEND },
	{ "post_send_inline",	POST_SEND, INLINE(24) },
	{ "wr_send",		POST_SEND, EXT },
	{ "wr_write",		POST_SEND, WRITE, EXT },
	{ "post_recv",		POST_RECV },
	{ "poll_send",		POLL_SEND },
	{ "poll_recv",		POLL_RECV },
	{ "xpoll_send",		POLL_SEND, EXT },
	{ "xpoll_recv",		POLL_RECV, EXT },
	{ "poll_empty",		EMPTY_POLL, .batch = 1 },
	{ NULL }
};

#define BOTH_POSTS(suffix, ...)						\
	{ "post_send" suffix,	POST_SEND, __VA_ARGS__ },		\
	{ "wr_send" suffix,	POST_SEND, __VA_ARGS__, EXT }
#define EVERY_VERB(suffix, ...)						\
	BOTH_POSTS(suffix, __VA_ARGS__),				\
	{ "post_recv" suffix,	POST_RECV, __VA_ARGS__ },		\
	{ "poll_send" suffix,	POLL_SEND, __VA_ARGS__ },		\
	{ "xpoll_recv" suffix,	POLL_RECV, __VA_ARGS__, EXT }

static const struct row others[] = {
	BOTH_POSTS("_2sge", .send_sges = 2),
	{ "post_recv_2sge",	POST_RECV, .recv_sges = 2 },
	{ "post_recv_3sge",	POST_RECV, .recv_sges = 3 },
	{ "poll_recv_3sge",	POLL_RECV, .recv_sges = 3 },
	BOTH_POSTS("_inline0", INLINE(0)),
	BOTH_POSTS("_inline7", INLINE(7)),
	BOTH_POSTS("_inline32", INLINE(32)),
	BOTH_POSTS("_inline45", INLINE(45), WIDE),
	BOTH_POSTS("_inline80", INLINE(80), WIDE),
	BOTH_POSTS("_imm", SEND_IMM),
	{ "wr_write_imm",	POST_SEND, WRITE_IMM, EXT },
	{ "poll_recv_imm",	POLL_RECV, SEND_IMM },
	{ "xpoll_recv_write_imm", POLL_RECV, WRITE_IMM, EXT },
	{ "wr_read",		POST_SEND, READ, EXT },
	{ "xpoll_read",		POLL_SEND, READ, EXT },
	BOTH_POSTS("_wide", WIDE),
	{ "wr_write_wide",	POST_SEND, WRITE, EXT, WIDE },
	EVERY_VERB("", .batch = 2),
	EVERY_VERB("", .batch = 64),
	EVERY_VERB("", .batch = 256),
	EVERY_VERB("_depth32", SHALLOW),
	EVERY_VERB("_depth4096", .depth = 4096),
	EVERY_VERB("_200qp_cold", COLD),
	{ "post_send_full",	REFUSED_SEND, .batch = 1 },
	{ "wr_send_full",	REFUSED_SEND, EXT, .batch = 1 },
	{ "post_recv_full",	REFUSED_RECV, .batch = 1 },
	{ "poll_error",		POLL_SEND, .failing = true },
	{ "xpoll_error",	POLL_SEND, .failing = true, EXT },
	{ "xpoll_empty",	EMPTY_POLL, EXT, .batch = 1 },
	{ "arm",		ARM, .batch = 1 },
	{ NULL }
};

static const struct row unsignalled[] = {
	{ "post_send+poll",	POST_SEND | POLL_SEND, .signal_every = 16 },
	{ "wr_send+xpoll",	POST_SEND | POLL_SEND, .signal_every = 16, EXT },
	{ NULL }
};

static const struct row threads[] = {
	{ "post_send+poll",	POST_SEND | POLL_SEND, TWO_THREADS },
	{ "wr_send+xpoll",	POST_SEND | POLL_SEND, TWO_THREADS, EXT },
	{ NULL }
};

static const struct section {
	const char *name;
	const struct row *rows;
	bool lockless_too;
} sections[] = {
	{ "headline",		headline,	true },
	{ "others",		others,		false },
	{ "unsignalled",	unsignalled,	true },
	{ "threads",		threads,	false },
};
/* clang-format on */

static void visit(struct row row, int batch, bool lockless, row_fn *fn,
		  void *arg)
{
	char name[64];

	snprintf(name, sizeof(name), "%s/%d/%s", row.name, batch,
		 lockless ? "td" : "locked");
	row.name = name;
	row.batch = batch;
	row.lockless = lockless;
	row.send_sges = row.send_sges ?: 1;
	row.recv_sges = row.recv_sges ?: 1;
	row.qps = row.qps ?: 1;
	row.depth = row.depth ?: 256;
	row.each = row.each ?: row.depth;
	row.signal_every = row.signal_every ?: 1;
	fn(&row, arg);
}

static void visit_all(const struct row *row, bool lockless, row_fn *fn,
		      void *arg)
{
	for (; row->name; row++) {
		visit(*row, row->batch ?: 1, lockless, fn, arg);
		if (!row->batch)
			visit(*row, 16, lockless, fn, arg);
	}
}

bool rows_visit(const char *section, row_fn *fn, void *arg)
{
	for (size_t i = 0; i < RIG_COUNT(sections); i++) {
		if (strcmp(section, sections[i].name) != 0)
			continue;
		visit_all(sections[i].rows, false, fn, arg);
		if (sections[i].lockless_too)
			visit_all(sections[i].rows, true, fn, arg);
		return true;
	}
	return false;
}
