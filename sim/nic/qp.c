// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Queue pairs: their numbers, their rings and their states. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "nic/qp.h"

enum {
	DEFAULT_SL = 0,
	LOW_LATENCY_SL = 8,
};

const char nic_qp_stats_heading[] =
	"card         pid    qp type      sends      reads     writes   receives       tx_bytes       rx_bytes    retries     errors\n";

static int check_rings(struct report *report, const struct nic_qp_attr *attr)
{
	const struct nic_model *model = report->model;
	uint32_t descs = attr->rq_ring_size / sizeof(struct efa_io_rx_desc);
	uint64_t depth = attr->sq_depth;

	if ((depth && !is_power_of_2(depth)) || depth < model->min_sq_wr ||
	    depth > model->max_sq_wr)
		return REFUSE(
			report, EINVAL,
			"a send queue of %u entries: the depth must be a power of two from min_sq_wr = %" PRIu64
			" to max_sq_wr = %" PRIu64,
			attr->sq_depth, model->min_sq_wr, model->max_sq_wr);
	if (attr->sq_ring_size > model->max_llq_size ||
	    (attr->sq_ring_size != depth * EFA_IO_WQE_SIZE &&
	     attr->sq_ring_size != depth * EFA_IO_WQE_SIZE_WIDE))
		return REFUSE(
			report, EINVAL,
			"a send ring of %u bytes for %u entries: each has 64 or 128, up to max_llq_size = %" PRIu64,
			attr->sq_ring_size, attr->sq_depth,
			model->max_llq_size);
	if (attr->sq_ring_size > depth * EFA_IO_WQE_SIZE &&
	    model->inline_buf_size_ex <= EFA_IO_INLINE_SIZE)
		return REFUSE(
			report, EOPNOTSUPP,
			"this card has no 128-byte send descriptors, which inline writes and more than 32 inline bytes need");
	if (attr->rq_ring_size && (!is_power_of_2(attr->rq_ring_size) ||
				   !descs || descs > model->max_rq_wr))
		return REFUSE(
			report, EINVAL,
			"a receive ring of %u bytes: it must hold a power of two of descriptors, up to max_rq_wr = %" PRIu64,
			attr->rq_ring_size, model->max_rq_wr);
	return 0;
}

int qp_check_attr(const struct qps *qps, const struct nic_qp_attr *attr)
{
	struct report *report = qps->report;

	if (!uar_find(qps->domains, attr->uarn) ||
	    !pd_find(qps->domains, attr->pdn) ||
	    !table_get(&qps->cqs->table, attr->send_cqn) ||
	    !table_get(&qps->cqs->table, attr->recv_cqn))
		return REFUSE(report, EINVAL,
			      "a QP names no valid PD, CQ or doorbell region");
	if ((attr->unsolicited_write_recv &&
	     !report->model->unsolicited_write_recv) ||
	    (attr->req_id_64 && !report->model->sq_64_bit_req_id))
		return REFUSE(
			report, EOPNOTSUPP,
			"a QP asks for unsolicited write receive or 64-bit request ids, which this card lacks");
	if (attr->sl != DEFAULT_SL && attr->sl != LOW_LATENCY_SL)
		return REFUSE(report, EINVAL,
			      "service level %u: use 0, or 8 for low latency",
			      attr->sl);
	return check_rings(report, attr);
}

static struct fabric_card *card_of(const struct qps *qps)
{
	return nic_host_card(qps->report->host, qps->report->device);
}

/* Numbers are shared with the card's other processes, and the dead give way. */
static bool claim_number(struct qps *qps, struct qp *qp)
{
	const struct nic_model *model = qps->report->model;
	const struct fabric *fabric = nic_host_fabric(qps->report->host);

	for (uint32_t i = 0; i < model->max_qp; i++) {
		if (qps->by_index[i] ||
		    !fabric_card_claim_qp(fabric, card_of(qps), i, qps->port))
			continue;
		qp->index = i;
		qp->qpn = model->qpn_base + i;
		qps->by_index[i] = qp;
		qps->end = MAX(qps->end, i + 1);
		return true;
	}
	return false;
}

void qp_rewind(struct qp *qp)
{
	*qp_doorbell(qp, UAR_SQ_PAGE) = 0;
	*qp_doorbell(qp, UAR_RQ_PAGE) = 0;
	qp->uar->sq_seen[qp->index] = 0;
	qp->may_skew |= qp->sq_fetched >= qp->attr.sq_depth;
	qp->skew = false;
	qp->sq_fetched = 0;
	qp->rq_fetched = 0;
	qp->has_received = false;
	qp->params = (struct nic_qp_params){ .rnr_retry = RNR_RETRY_FOREVER };
}

static void link_qp(struct qps *qps, struct qp *qp)
{
	const struct nic_qp_attr *attr = &qp->attr;

	pd_find(qps->domains, attr->pdn)->users++;
	qp->send = cq_attach(table_get(&qps->cqs->table, attr->send_cqn));
	qp->recv = cq_attach(table_get(&qps->cqs->table, attr->recv_cqn));
	qp->uar = uar_find(qps->domains, attr->uarn);
	if (!qp->uar->qps++)
		LIST_INSERT_HEAD(&qps->busy_uars, qp->uar, entry);
	qp->uar->sq_limit = MAX(qp->uar->sq_limit, qp->index + 1);
}

int qp_create(struct qps *qps, const struct nic_qp_attr *attr,
	      struct nic_qp_result *result)
{
	struct qp *qp = calloc(1, sizeof(*qp));

	if (!qp)
		return ENOMEM;
	if (!claim_number(qps, qp)) {
		free(qp);
		return REFUSE(qps->report, ENOMEM,
			      "the limit max_qp = %" PRIu64
			      " is reached; destroy one first",
			      qps->report->model->max_qp);
	}
	qp->report = qps->report;
	qp->tap = qps->cqs->tap;
	qp->attr = *attr;
	qp->wqe_size = attr->sq_depth ? attr->sq_ring_size / attr->sq_depth : 0;
	qp->ordinal = qps->created++;
	link_qp(qps, qp);
	qp_rewind(qp);
	*result = (struct nic_qp_result){
		.qpn = qp->qpn,
		.sq_db_offset = UAR_SQ_PAGE + qp->index * sizeof(uint32_t),
		.rq_db_offset = UAR_RQ_PAGE + qp->index * sizeof(uint32_t),
		.send_sub_cq = qp->send.sub_cq,
		.recv_sub_cq = qp->recv.sub_cq,
	};
	return 0;
}

void qp_destroy(struct qps *qps, struct qp *qp)
{
	qp_report_stats(qp);
	counter_set_release(&qp->counters);
	if (!--qp->uar->qps)
		LIST_REMOVE(qp->uar, entry);
	qp->send.cq->users--;
	qp->recv.cq->users--;
	pd_find(qps->domains, qp->attr.pdn)->users--;
	fabric_card_release_qp(card_of(qps), qp->index, qps->port);
	qps->by_index[qp->index] = NULL;
	free(qp);
}

int qp_set_params(struct qp *qp, unsigned int mask,
		  const struct nic_qp_params *params)
{
	if (mask & NIC_QP_STATE && params->state > NIC_QPS_ERR)
		return REFUSE(qp->report, EINVAL,
			      "QP %u: there is no such state", qp->qpn);
	if (mask & NIC_QP_RNR_RETRY && !qp->report->model->rnr_retry)
		return REFUSE(qp->report, EOPNOTSUPP,
			      "QP %u: this card has no setting for rnr_retry",
			      qp->qpn);
	if (mask & NIC_QP_RNR_RETRY && params->rnr_retry > RNR_RETRY_FOREVER)
		return REFUSE(
			qp->report, EINVAL,
			"QP %u: rnr_retry is %u; use 0 to 6, or 7 for no limit",
			qp->qpn, params->rnr_retry);
	if (mask & NIC_QP_QKEY)
		qp->params.qkey = params->qkey;
	if (mask & NIC_QP_SQ_PSN)
		qp->params.sq_psn = params->sq_psn;
	if (mask & NIC_QP_RNR_RETRY)
		qp->params.rnr_retry = params->rnr_retry;
	return 0;
}

/* In whole cache lines, which the compiler compares many words at a time. */
__attribute__((no_sanitize("thread"))) static bool has_changed(
	const struct uar *uar)
{
	enum {
		PER_LINE = 16
	};
	const uint32_t *doorbells = (void *)(uar->doorbells + UAR_SQ_PAGE);
	uint32_t changed = 0;

	for (size_t line = 0; line < uar->sq_limit; line += PER_LINE)
		for (size_t i = 0; i < PER_LINE; i++)
			changed |= doorbells[line + i] ^ uar->sq_seen[line + i];
	return changed;
}

/* Doorbells are plain stores, so they are compared with their last values. */
bool qps_scan_doorbells(struct qps *qps, void (*fetch)(void *, struct qp *),
			void *arg)
{
	bool any = false;
	struct uar *uar;

	LIST_FOREACH(uar, &qps->busy_uars, entry) {
		if (!has_changed(uar))
			continue;
		for (uint32_t i = 0; i < uar->sq_limit; i++) {
			uint32_t doorbell = *uar_doorbell(uar, UAR_SQ_PAGE, i);
			struct qp *qp = qps->by_index[i];

			if (doorbell == uar->sq_seen[i])
				continue;
			any = true;
			if (qp && qp->uar == uar)
				fetch(arg, qp);
			else
				uar->sq_seen[i] = doorbell;
		}
	}
	return any;
}

/* Puts the QP's number in an entry, and finds the ring that it goes to. */
static struct outlet address(const struct qp *qp, struct efa_io_cqe *cqe)
{
	bool send = (cqe->flags & EFA_IO_CQE_QUEUE_MASK) ==
		    EFA_IO_SEND_QUEUE << EFA_IO_CQE_QUEUE_SHIFT;

	cqe->qp_num = qp->qpn;
	return send ? qp->send : qp->recv;
}

void qp_complete(struct qp *qp, struct efa_io_cqe *cqe)
{
	if (cqe->status) {
		report_count(qp->report, NIC_STAT_error_completions, 1);
		qp->stats.errors++;
	}
	cq_write(address(qp, cqe), cqe);
}

/* No program is meant to see these entries, so they count as no error. */
void qp_flush(struct qp *qp, struct efa_io_cqe *cqe, uint64_t due)
{
	if (due)
		cq_write_later(address(qp, cqe), cqe, due);
	else
		cq_write(address(qp, cqe), cqe);
}

void qp_report_stats(struct qp *qp)
{
	const struct nic_config *config = qp->report->config;
	struct qp_stats *stats = &qp->stats;
	char card[64], row[512];
	int length;

	if (!*config->qp_stats_path || stats->reported)
		return;
	stats->reported = true;
	snprintf(card, sizeof(card), "%s%u", config->name_prefix,
		 qp->report->device);
	length = snprintf(row, sizeof(row),
			  "%-8s %7d %5u %-4s %10" PRIu64 " %10" PRIu64
			  " %10" PRIu64 " %10" PRIu64 " %14" PRIu64
			  " %14" PRIu64 " %10" PRIu64 " %10" PRIu64 "\n",
			  card, getpid(), qp->qpn, qp->attr.srd ? "SRD" : "UD",
			  stats->requests[EFA_IO_SEND],
			  stats->requests[EFA_IO_RDMA_READ],
			  stats->requests[EFA_IO_RDMA_WRITE], stats->receives,
			  stats->tx_bytes, stats->rx_bytes, stats->retries,
			  stats->errors);
	report_append(config->qp_stats_path, row, length);
}
