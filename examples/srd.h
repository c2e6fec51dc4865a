/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The set-up that the verbs examples share: one SRD queue pair and a buffer. */
#ifndef SRD_H
#define SRD_H

#include <stdbool.h>
#include <stdint.h>

#include <infiniband/verbs.h>

enum {
	SRD_DEPTH = 64,
	SRD_QKEY = 0x1234,
};

/* All that a peer needs to send to us and to write into our buffer */
struct srd_address {
	union ibv_gid gid;
	uint64_t buffer;
	uint32_t qp_num;
	uint32_t rkey;
};

struct srd {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_cq *send_cq, *recv_cq;
	struct ibv_qp *qp;
	struct ibv_qp_ex *qpx;
	struct ibv_ah *ah;
	struct srd_address self, peer;
};

/* Every function ends the program with a message when it fails. */

/* Opens the first card. @ops are the IBV_QP_EX_WITH_ operations to be used. */
void srd_open(struct srd *srd, void *buffer, size_t size, uint64_t ops);
void srd_close(struct srd *srd);

void srd_connect(struct srd *srd, const struct srd_address *peer);

/*
 * Swaps addresses over TCP and connects, as the command line says:
 * server|client [HOST [PORT]]. Returns whether this is the server.
 */
bool srd_meet(struct srd *srd, int argc, char **argv);

void srd_post_recv(struct srd *srd, void *data, uint32_t length);

/* Ends a request that an ibv_wr_ call began, with its target and its data. */
void srd_wr_finish(struct srd *srd, const void *data, uint32_t length);
void srd_wr_complete(struct srd *srd);

/* Waits for one completion, which must be a success. */
struct ibv_wc srd_wait(struct ibv_cq *cq);

#endif
