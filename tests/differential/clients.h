/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The queues that real clients make, and how they post to and poll them. */
#ifndef CLIENTS_H
#define CLIENTS_H

#include "lib/rig.h"

enum client_cqs {
	ONE_CQ, /* for all of its queues */
	CQ_FOR_EACH_QP,
	CQ_FOR_EACH_QUEUE,
};

enum {
	CLIENT_MAX_QPS = 8
};

struct client {
	const char *name;
	int qps;
	enum client_cqs cqs;
	uint32_t sends, receives, cq_depth;
	bool sig_all, unsolicited, direct_cq, waits, lockless;

	enum ibv_wr_opcode opcode;
	bool post_send, is_inline; /* or else ibv_wr_*, and an SGE */
	int batch, receive_list; /* requests in a call, at most */
	bool extended_poll;
	int poll; /* completions in a call, at most */
};

extern const struct client clients[];
extern const size_t client_count;

#endif
