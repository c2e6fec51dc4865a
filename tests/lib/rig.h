/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Sets up cards and queue pairs for tests and benchmarks, and posts and polls
 * through either of the two verbs interfaces. It uses public calls only.
 *
 * A function that returns no error ends the process when it fails.
 */
#ifndef RIG_H
#define RIG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <infiniband/efadv.h>
#include <infiniband/verbs.h>

#define RIG_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Ends the process unless @condition holds, and shows it with errno. */
#define RIG_MUST(condition) \
	((condition) ? (void)0 : rig_die(__FILE__, __LINE__, #condition))
_Noreturn void rig_die(const char *file, int line, const char *what);

/*
 * An efadv function, looked up when it is called. A program that names a newer
 * one directly does not even start with an older libefa.
 */
#define RIG_LATE(function) ((__typeof__(&(function)))rig_symbol(#function))
void *rig_symbol(const char *name);

uint64_t rig_now_ms(void);

/* The next number of the sequence whose state is @seed. */
uint64_t rig_random(uint64_t *seed);
void rig_fill(void *data, size_t length, uint64_t seed);

enum {
	RIG_QKEY = 0x5eed,
	RIG_MAX_SGE = 4,
	RIG_MAX_LIST = 1024,
};

/* A context with one PD. */
struct rig_card {
	struct ibv_context *context;
	struct ibv_pd *pd;
	union ibv_gid gid;
	struct ibv_device_attr attr;
	struct efadv_device_attr efa;
	unsigned int access; /* every right that the card can grant */
	uint64_t srd_ops; /* every IBV_QP_EX_WITH_ operation that it has */
};

void rig_card_open(struct rig_card *card, int index);
void rig_card_close(struct rig_card *card);

/* Registers fresh, zeroed pages; they are at mr->addr. */
struct ibv_mr *rig_mr_create(struct ibv_pd *pd, size_t size,
			     unsigned int access);
void rig_mr_destroy(struct ibv_mr *mr);
struct ibv_sge rig_sge(const struct ibv_mr *mr, size_t offset, uint32_t length);

/* NULL with errno set, if the card refuses. */
struct ibv_ah *rig_ah_try(struct ibv_pd *pd, const union ibv_gid *gid);

/* Takes a QP from RESET to RTS. A negative @rnr_retry leaves the default. */
void rig_qp_start(struct ibv_qp *qp, int rnr_retry);
/* For the transitions that need no other attribute; returns the errno. */
int rig_qp_move(struct ibv_qp *qp, enum ibv_qp_state state);

/* All zeroes ask for a locked SRD endpoint, with a CQ of its own. */
struct rig_ep_attr {
	bool ud;
	bool extended; /* ibv_wr_*() and ibv_start_poll() */
	bool lockless; /* a thread domain and a single-threaded CQ */
	bool sig_all;
	bool stay_in_reset;
	struct ibv_qp_cap cap; /* all zeroes: 64, 64, 2, 2 and 32 bytes */
	struct efadv_qp_init_attr efa;
	struct ibv_cq_ex *cq; /* to share one */
	struct ibv_cq_ex *recv_cq; /* if not the same */
	bool own_recv_cq; /* make that, like the other */
	uint32_t cq_depth; /* 0: room for both queues */
	struct ibv_comp_channel *channel;
	uint64_t efa_wc_flags;
	size_t mem_size; /* 0: 64 KiB */
};

/* What a peer needs to reach an endpoint. Plain data, to send to it. */
struct rig_address {
	union ibv_gid gid;
	uint32_t qp_num;
	uint32_t rkey;
	uint64_t mem;
};

/* A QP with its CQ, some registered memory and, once connected, a peer. */
struct rig_ep {
	struct rig_card *card;
	struct rig_ep_attr attr; /* with the caps that were granted */
	struct ibv_td *td;
	struct ibv_pd *pd; /* the card's, or a parent domain round it */
	struct ibv_cq_ex *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t *mem;
	struct ibv_ah *ah;
	struct rig_address peer;
};

void rig_ep_open(struct rig_ep *ep, struct rig_card *card,
		 const struct rig_ep_attr *attr);
void rig_ep_close(struct rig_ep *ep);
/* Gives an endpoint that has no QP a new one, in RESET; returns the errno. */
int rig_ep_create_qp(struct rig_ep *ep);
void rig_ep_destroy_qp(struct rig_ep *ep);
struct rig_address rig_ep_address(const struct rig_ep *ep);
/* One direction only. RDMA needs both. */
void rig_ep_connect(struct rig_ep *ep, struct rig_address peer);

/* A send-queue request for either interface. */
struct rig_wr {
	uint64_t id;
	enum ibv_wr_opcode opcode;
	unsigned int flags;
	uint32_t imm; /* in host order */
	int num_sge;
	struct ibv_sge sge[RIG_MAX_SGE];
	struct ibv_ah *ah;
	uint32_t qp_num;
	uint32_t qkey;
	uint32_t rkey;
	uint64_t remote_addr;
};

/* A signalled request for @length bytes at @offset, here and at the peer. */
struct rig_wr rig_wr(const struct rig_ep *ep, enum ibv_wr_opcode opcode,
		     uint64_t id, size_t offset, uint32_t length);

/* Adds a request to a batch that ibv_wr_start() has opened. */
void rig_wr_add(struct ibv_qp_ex *qp, const struct rig_wr *wr);

/*
 * Posts one list, or one batch, and returns the errno. RDMA always goes as a
 * batch. @posted, if not NULL, gets the number of requests that were taken.
 */
int rig_post(const struct rig_ep *ep, const struct rig_wr *wrs, int count,
	     int *posted);
/* The same through ibv_post_send(), whatever the endpoint and the opcodes. */
int rig_post_list(struct ibv_qp *qp, const struct rig_wr *wrs, int count,
		  int *posted);
int rig_post_recv(const struct rig_ep *ep, uint64_t id, size_t offset,
		  uint32_t length);

/* Like ibv_poll_cq(), through either interface. */
int rig_poll(struct ibv_cq_ex *cq, bool extended, int count, struct ibv_wc *wc);
/* Polls the endpoint's CQ until it has given exactly @count completions. */
void rig_wait(const struct rig_ep *ep, int count, struct ibv_wc *wc);

#endif
