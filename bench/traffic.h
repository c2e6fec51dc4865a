/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The queues and requests of one row, and the calls that are timed on them. */
#ifndef BENCH_TRAFFIC_H
#define BENCH_TRAFFIC_H

#include "rows.h"

enum {
	IMMEDIATE = 0x600df00d,
};

/* The senders or the receivers. */
struct side {
	struct ibv_qp *qp[MAX_QPS];
	struct ibv_qp_ex *qp_ex[MAX_QPS];
	struct ibv_cq_ex *cq;
	struct ibv_sge sge[RIG_MAX_SGE];
	uint8_t *mem;
	uint64_t next_id; /* the poster's */

	/* The poller's */
	_Alignas(64) int polled;
	uint64_t checked_id; /* every id below it has completed */
	struct ibv_wc wc[MAX_REQUESTS + MAX_BATCH];
};

struct traffic {
	struct row row;
	int requests; /* in one cycle */
	uint32_t length; /* of each message */
	struct ibv_ah *ah;
	uint32_t dest_qp[MAX_QPS];
	uint32_t rkey;
	struct ibv_send_wr send_wr[MAX_BATCH];
	struct ibv_recv_wr recv_wr[MAX_BATCH];
	struct side tx, rx;

	/* Set-up and checks only */
	struct rig_card *card; /* NULL for the floor */
	struct rig_ep *eps;
	struct ibv_comp_channel *channel;
	uint64_t cycles, overtakes;
	int64_t counted_before;

	/* For a card that runs by itself. */
	bool running;
	bool late; /* a timed poll of this cycle came before the card was done
		    */
	uint64_t head_start_ns; /* what the card gets before a timed poll */
};

/* traffic.c: set-up and checks. A check that fails ends the process. */
struct traffic *traffic_open(const struct row *row, struct rig_card *card,
			     bool running);
void traffic_close(struct traffic *t);
/* The verbs must be @library's, with none of the simulator's hooks between. */
void traffic_check_provider(const struct traffic *t, const char *library);
/* One checked cycle, whose phases @run carries out; sums what that returns. */
double traffic_cycle(struct traffic *t,
		     double (*run)(struct traffic *t, enum phase phase));
/* Lets the card do a cycle's requests, and checks the payload. */
void traffic_step(struct traffic *t);
/* Checks what a poll phase has gathered. */
void traffic_check(struct traffic *t, struct side *side);

/* phases.c: does one phase for all of a cycle's requests. */
void phase_run(struct traffic *t, enum phase phase);

/* threads.c: posts on one CPU while another polls; ns per request. */
double threads_measure(struct traffic *t, long ms);

#endif
