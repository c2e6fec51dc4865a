/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Queue pairs: their numbers, their rings and their states. */
#ifndef NIC_QP_H
#define NIC_QP_H

#include "nic/counter.h"
#include "nic/cq.h"

enum {
	RNR_RETRY_FOREVER = 7
};

struct qp_stats {
	uint64_t requests[3]; /* by enum efa_io_op */
	uint64_t receives, tx_bytes, rx_bytes, retries, errors;
	bool reported;
};

struct qp {
	struct report *report;
	const struct tap *tap;
	struct nic_qp_attr attr;
	struct nic_qp_params params;
	struct uar *uar;
	struct outlet send, recv;
	uint32_t index; /* among the card's QPs, and among the doorbells */
	uint32_t wqe_size;
	uint16_t qpn;
	/* What seeded choices depend on. RESET does not rewind the counts. */
	uint64_t ordinal, requests, arrivals;

	/* How far the card has read the rings */
	uint32_t sq_fetched, rq_fetched;
	/* Stock keeps its phase over RESET; the card follows, once. */
	bool may_skew, skew;
	bool has_received;
	/* For rq_warm(): how far it has come, and how much it has left to do */
	uint32_t rq_warmed, long_messages;

	struct counter_set counters;
	struct qp_stats stats;
};

struct qps {
	struct report *report;
	struct domains *domains;
	struct cqs *cqs;
	uint32_t port; /* the id under which they own their numbers */
	uint64_t created;
	uint32_t end; /* of the indexes that were ever used */
	LIST_HEAD(, uar) busy_uars;
	struct qp *by_index[FABRIC_MAX_QPS];
};

static inline struct qp *qp_find(const struct qps *qps, uint16_t qpn)
{
	uint64_t index = qpn - qps->report->model->qpn_base;

	return index < FABRIC_MAX_QPS ? qps->by_index[index] : NULL;
}

static inline _Atomic uint32_t *qp_doorbell(const struct qp *qp, size_t page)
{
	return uar_doorbell(qp->uar, page, qp->index);
}

int qp_check_attr(const struct qps *qps, const struct nic_qp_attr *attr);
/* For attributes that have passed that check. */
int qp_create(struct qps *qps, const struct nic_qp_attr *attr,
	      struct nic_qp_result *result);
void qp_destroy(struct qps *qps, struct qp *qp);
/* Checks all of @params, and sets all but the state. */
int qp_set_params(struct qp *qp, unsigned int mask,
		  const struct nic_qp_params *params);
/* What RESET does to the rings and the attributes. */
void qp_rewind(struct qp *qp);

/* Calls @fetch for each QP whose send doorbell differs from uar->sq_seen. */
bool qps_scan_doorbells(struct qps *qps, void (*fetch)(void *, struct qp *),
			void *arg);

void qp_complete(struct qp *qp, struct efa_io_cqe *cqe);
/* For a request of a QP that is being destroyed: at @due, or with 0 at once. */
void qp_flush(struct qp *qp, struct efa_io_cqe *cqe, uint64_t due);
/* Adds its row to the table of --stats, once. */
void qp_report_stats(struct qp *qp);

#endif
