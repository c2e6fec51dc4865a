/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The send ring: holding its doorbell and each descriptor to the contract. */
#ifndef NIC_SQ_H
#define NIC_SQ_H

#include "nic/ah.h"
#include "nic/mr.h"

/* A descriptor, as the card has understood it. */
struct work {
	struct efa_io_tx_wqe wqe;
	enum efa_io_op op;
	uint32_t length;
	uint64_t number; /* of the QP's requests, from 1 */
	uint8_t gid[16];
};

/* What descriptors are checked against. */
struct sq_rules {
	struct regions *regions;
	struct addresses *addresses;
	const struct nic_faults *faults;
};

/* For a caller that has seen every doorbell before this one. */
void sq_check_batch(const struct qp *qp);
/* Takes note of the doorbell, and returns how many descriptors to take. */
uint32_t sq_count_posted(struct qp *qp, uint32_t outstanding);
/* Has the next scan find this doorbell again. */
void sq_postpone(struct qp *qp);
/* Returns the status that the request fails with, and the @rule; or 0. */
uint8_t sq_take(const struct sq_rules *rules, struct qp *qp, struct work *work,
		const char **rule);

/* The local buffers, and how many. An inline request has none. */
static inline const struct efa_io_buf *work_buffers(const struct work *work,
						    unsigned int *count)
{
	const struct efa_io_tx_wqe *wqe = &work->wqe;

	*count = wqe->meta.ctrl1 & EFA_IO_TX_INLINE ? 0 : wqe->meta.length;
	return work->op == EFA_IO_SEND ? wqe->send.sgl : &wqe->rdma.local;
}

#endif
