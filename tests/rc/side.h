/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * One end of an RC connection, for tests and benchmarks. It uses plain verbs
 * only, and so works on any RC device. A function that returns no error ends
 * the process when it fails.
 */
#ifndef RC_SIDE_H
#define RC_SIDE_H

#include <sched.h>

#include "lib/rig.h"

#define ALL_REMOTE                                          \
	(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC)
#define ALL_ACCESS (IBV_ACCESS_LOCAL_WRITE | ALL_REMOTE)

enum {
	MAX_SGE = 8,
	MAX_INLINE = 512,
	/* Whatever takes longer than this has hung. */
	PATIENCE_MS = 60000,
};

/* All zeroes: the first card, queues of 256, 1 MiB, and endless retries */
struct side_attr {
	int card, gid_index;
	bool extended; /* ibv_wr_*() and ibv_start_poll() */
	bool events, shared, sig_all;
	bool one_cq; /* for both queues */
	uint32_t depth, cq_depth;
	size_t size;
	bool impatient; /* no retries for a missing receive, and few for a QP */
};

/* What a peer needs. Plain data, to send to it. */
struct side_address {
	union ibv_gid gid;
	uint32_t qp_num, rkey;
	uint64_t mem;
};

struct side {
	struct side_attr attr;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq_ex *send_cq, *recv_cq;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t *mem;
	struct side_address peer;
};

struct ibv_context *side_open_card(int index);
/* Leaves the QP in RESET. */
void side_open(struct side *side, struct side_attr attr);
void side_close(struct side *side);
/* Another QP like the side's own, which shares all its other objects */
struct side side_sibling(const struct side *side);
struct side_address side_address(const struct side *side);
/* Each takes the QP one state on, and returns the errno. */
int side_init(struct side *side, unsigned int access);
int side_listen(struct side *side, struct side_address peer);
int side_start(struct side *side);
/* From RESET to RTS */
void side_connect(struct side *side, struct side_address peer);
/* Opens the two on the first two cards, and connects them. */
void side_open_pair(struct side *a, struct side *b, struct side_attr attr);
enum ibv_qp_state side_state(const struct side *side);

struct request {
	struct ibv_send_wr wr; /* but for sg_list and next */
	struct ibv_sge sge[MAX_SGE];
};

/* A signalled request for @length bytes at @here, and at @there at the peer */
struct request side_request(const struct side *side, enum ibv_wr_opcode opcode,
			    uint64_t id, size_t here, size_t there,
			    uint32_t length);
/* Posts one list, or one batch, and returns the errno. */
int side_post(const struct side *side, struct request *requests, int count);
void side_do(const struct side *side, enum ibv_wr_opcode opcode, uint64_t id,
	     size_t here, size_t there, uint32_t length);
int side_post_receive(const struct side *side, uint64_t id, struct ibv_sge *sge,
		      int count);
void side_receive(const struct side *side, uint64_t id, size_t offset,
		  uint32_t length);

int side_poll(const struct side *side, struct ibv_cq_ex *cq, struct ibv_wc *wc);
struct ibv_wc side_wait(const struct side *side, struct ibv_cq_ex *cq);
/* The next completion of either queue must be this. */
struct ibv_wc side_sent(const struct side *side, uint64_t id,
			enum ibv_wc_status status);
struct ibv_wc side_received(const struct side *side, uint64_t id,
			    enum ibv_wc_status status);
bool is_readable(int fd, int timeout_ms);
/* The next asynchronous event must be this, and is acknowledged. */
void side_expect_event(const struct side *side, enum ibv_event_type type);

/* Yields until @condition holds. */
#define WAIT_UNTIL(condition)                                          \
	for (uint64_t end_ = rig_now_ms() + PATIENCE_MS; !(condition); \
	     sched_yield())                                            \
	RIG_MUST(rig_now_ms() < end_)

#endif
