// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* As each client's source of 2026 has it. All signal every request. */
#include "differential/clients.h"

/* clang-format off */
#define UCX		1, CQ_FOR_EACH_QUEUE, 256, 4096, 4096, .sig_all = true, \
			.receive_list = 16, .poll = 16
#define LIBFABRIC	1, ONE_CQ, 4096, 8192, 12288, .sig_all = true, \
			.direct_cq = true, .opcode = IBV_WR_SEND, \
			.receive_list = 8, .extended_poll = true, .poll = 50
#define UCCL_P2P	4, CQ_FOR_EACH_QP, 1024, 1024, 1024, .batch = 16, \
			.receive_list = 1, .extended_poll = true, .poll = 1024
#define UCCL_EP		8, ONE_CQ, 2048, 2048, 2048, .unsolicited = true, \
			.direct_cq = true, .opcode = IBV_WR_RDMA_WRITE_WITH_IMM, \
			.batch = 32, .extended_poll = true
#define MONARCH		1, CQ_FOR_EACH_QUEUE, 512, 512, 1024, .batch = 1, .poll = 1
#define PERFTEST	1, CQ_FOR_EACH_QUEUE, 128, 512, 128, .batch = 1, \
			.receive_list = 1, .poll = 16

const struct client clients[] = {
	{ "ucx-message", UCX, .opcode = IBV_WR_SEND, .post_send = true,
	  .is_inline = true, .batch = 1 },
	{ "ucx-rma", UCX, .opcode = IBV_WR_RDMA_READ, .batch = 1 },
	{ "libfabric", LIBFABRIC, .batch = 1 },
	{ "libfabric-more", LIBFABRIC, .is_inline = true, .batch = 40 },
	{ "libfabric-waiting", LIBFABRIC, .waits = true, .batch = 1 },
	{ "uccl-p2p-read", UCCL_P2P, .opcode = IBV_WR_RDMA_READ },
	{ "uccl-p2p-write", UCCL_P2P, .opcode = IBV_WR_RDMA_WRITE_WITH_IMM },
	{ "uccl-ep", UCCL_EP, .poll = 1024 },
	{ "uccl-ep-in-parts", UCCL_EP, .poll = 3 },
	{ "monarch-read", MONARCH, .opcode = IBV_WR_RDMA_READ },
	{ "monarch-write", MONARCH, .opcode = IBV_WR_RDMA_WRITE },
	{ "perftest", PERFTEST, .opcode = IBV_WR_SEND },
	{ "perftest-no-lock", PERFTEST, .opcode = IBV_WR_SEND, .lockless = true },
};
/* clang-format on */

const size_t client_count = RIG_COUNT(clients);
