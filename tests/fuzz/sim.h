/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the fuzzers of the simulator share: their input, a host and a card. */
#ifndef FUZZ_SIM_H
#define FUZZ_SIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "efa_io.h"
#include "nic/nic.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define MUST(condition) ((condition) ? (void)0 : broken(__LINE__, #condition))
_Noreturn void broken(int line, const char *what);

/* The input is read piece by piece, and is all zeroes past its end. */
void input_begin(const uint8_t *data, size_t size);
bool input_left(void);
uint64_t take(size_t bytes);
/* Changes a few of those bytes, or none. */
void mutate(void *bytes, size_t size);

/* The newest model, on a fabric of its own. It lasts until exit. */
struct nic_host *sim_host(void);

enum {
	QPS = 4, /* UD; SRD; wide with 64-bit ids; with unsolicited receives */
	DEPTH = 32,
	QKEY = 7,
	REGION_SIZE = 40000,
};

enum region {
	REGION_OPEN, /* with every right */
	REGION_PAGES, /* the same, but given page by page */
	REGION_READ_ONLY,
	REGION_OTHER_PD,
	REGION_GONE, /* deregistered */
	REGIONS,
};

/* A stopped card with QPs in RTS. Its rings are as the fuzzer leaves them. */
extern struct sim_card {
	struct nic *nic;
	uint8_t gid[16];
	uint16_t pdn, ahn;
	uint32_t doorbells[NIC_UAR_SIZE / sizeof(uint32_t)];
	uint32_t *cq_doorbell;
	struct efa_io_buf regions[REGIONS];
	struct sim_qp {
		uint16_t qpn;
		size_t wqe_size;
		uint8_t *sq;
		struct efa_io_rx_desc *rq;
		uint32_t *sq_doorbell, *rq_doorbell;
		uint64_t fetched, completed; /* send descriptors */
	} qps[QPS];
} driven;

void card_begin(void);
/* Checks that each request ended once, and that no other memory changed. */
void card_end(void);
/* The next card_begin() opens another. */
void card_close(void);

/* These take their choices from the input. A zero choice is a correct one. */
struct efa_io_buf choose_buffer(void);
void post_send(struct sim_qp *qp, uint16_t ahn, uint16_t dest_qpn);
void post_receive(struct sim_qp *qp);
void change_state(struct sim_qp *qp);

#endif
