// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Queue pairs: their numbers, their creation and their states. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "nic/card.h"

enum {
	DEFAULT_SL = 0,
	LOW_LATENCY_SL = 8,
};

uint32_t qp_index(const struct fabric_card *card, uint16_t qpn)
{
	return min_u64(qpn - card->first_qpn, FABRIC_MAX_QPS);
}

struct qp *qp_find(struct nic *nic, uint16_t qpn)
{
	uint64_t index = qpn - nic->model->qpn_base;

	return index < FABRIC_MAX_QPS ? nic->qps[index] : NULL;
}

static int check_rings(struct nic *nic, const struct nic_qp_attr *attr)
{
	const struct nic_model *model = nic->model;
	uint32_t descs = attr->rq_ring_size / sizeof(struct efa_io_rx_desc);
	uint64_t depth = attr->sq_depth;

	if ((depth && !is_power_of_2(depth)) || depth < model->min_sq_wr ||
	    depth > model->max_sq_wr)
		return REFUSE(
			nic, EINVAL,
			"a send queue of %u entries: the depth must be a power of two from min_sq_wr = %" PRIu64
			" to max_sq_wr = %" PRIu64,
			attr->sq_depth, model->min_sq_wr, model->max_sq_wr);
	if (attr->sq_ring_size > model->max_llq_size ||
	    (attr->sq_ring_size != depth * EFA_IO_WQE_SIZE &&
	     attr->sq_ring_size != depth * EFA_IO_WQE_SIZE_WIDE))
		return REFUSE(
			nic, EINVAL,
			"a send ring of %u bytes for %u entries: each has 64 or 128, up to max_llq_size = %" PRIu64,
			attr->sq_ring_size, attr->sq_depth,
			model->max_llq_size);
	if (attr->sq_ring_size > depth * EFA_IO_WQE_SIZE &&
	    model->inline_buf_size_ex <= EFA_IO_INLINE_SIZE)
		return REFUSE(
			nic, EOPNOTSUPP,
			"this card has no 128-byte send descriptors, which inline writes and more than 32 inline bytes need");
	if (attr->rq_ring_size && (!is_power_of_2(attr->rq_ring_size) ||
				   !descs || descs > model->max_rq_wr))
		return REFUSE(
			nic, EINVAL,
			"a receive ring of %u bytes: it must hold a power of two of descriptors, up to max_rq_wr = %" PRIu64,
			attr->rq_ring_size, model->max_rq_wr);
	return 0;
}

static int check_attr(struct nic *nic, const struct nic_qp_attr *attr)
{
	if (!table_get(&nic->uars, attr->uarn) ||
	    !table_get(&nic->pds, attr->pdn) ||
	    !table_get(&nic->cqs, attr->send_cqn) ||
	    !table_get(&nic->cqs, attr->recv_cqn))
		return REFUSE(nic, EINVAL,
			      "a QP names no valid PD, CQ or doorbell region");
	if ((attr->unsolicited_write_recv &&
	     !nic->model->unsolicited_write_recv) ||
	    (attr->req_id_64 && !nic->model->sq_64_bit_req_id))
		return REFUSE(
			nic, EOPNOTSUPP,
			"a QP asks for unsolicited write receive or 64-bit request ids, which this card lacks");
	if (attr->sl != DEFAULT_SL && attr->sl != LOW_LATENCY_SL)
		return REFUSE(nic, EINVAL,
			      "service level %u: use 0, or 8 for low latency",
			      attr->sl);
	return check_rings(nic, attr);
}

/* Numbers are shared with the card's other processes, and the dead give way. */
static bool claim_number(struct nic *nic, struct qp *qp)
{
	for (uint32_t i = 0; i < nic->model->max_qp; i++) {
		uint32_t owner = nic->card->qp_owner[i];

		if (nic->qps[i] || port_alive(nic->host->fabric, owner) ||
		    !atomic_compare_exchange_strong(&nic->card->qp_owner[i],
						    &owner, port_id(nic->port)))
			continue;
		qp->index = i;
		qp->qpn = nic->model->qpn_base + i;
		nic->qps[i] = qp;
		return true;
	}
	return false;
}

static uint16_t attach_cq(struct nic_cq *cq)
{
	cq->users++;
	return cq->next_sub_cq++ % cq->attr.sub_cqs;
}

static void rewind_queues(struct qp *qp)
{
	*qp_doorbell(qp, UAR_SQ_PAGE) = 0;
	*qp_doorbell(qp, UAR_RQ_PAGE) = 0;
	qp->uar->sq_seen[qp->index] = 0;
	qp->may_skew |= qp->sq_fetched >= qp->attr.sq_depth;
	qp->skew = false;
	qp->sq_fetched = 0;
	qp->rq_fetched = 0;
	qp->last_receive = 0;
	qp->params = (struct nic_qp_params){ .rnr_retry = RNR_RETRY_FOREVER };
}

static void link_qp(struct nic *nic, struct qp *qp)
{
	const struct nic_qp_attr *attr = &qp->attr;
	struct pd *pd = table_get(&nic->pds, attr->pdn);

	pd->users++;
	qp->send_cq = table_get(&nic->cqs, attr->send_cqn);
	qp->recv_cq = table_get(&nic->cqs, attr->recv_cqn);
	qp->send_sub_cq = attach_cq(qp->send_cq);
	qp->recv_sub_cq = attach_cq(qp->recv_cq);
	qp->uar = table_get(&nic->uars, attr->uarn);
	if (!qp->uar->qps++)
		LIST_INSERT_HEAD(&nic->busy_uars, qp->uar, link);
	if (qp->index >= qp->uar->sq_limit)
		qp->uar->sq_limit = qp->index + 1;
}

static int create_qp(struct nic *nic, const struct nic_qp_attr *attr,
		     struct nic_qp_result *result)
{
	int err = check_attr(nic, attr);
	struct qp *qp;

	if (!err)
		err = progress_start(nic);
	if (err)
		return err;
	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return ENOMEM;
	if (!claim_number(nic, qp)) {
		free(qp);
		return REFUSE(nic, ENOMEM,
			      "the limit max_qp = %" PRIu64
			      " is reached; destroy one first",
			      nic->model->max_qp);
	}
	qp->attr = *attr;
	qp->wqe_size = attr->sq_depth ? attr->sq_ring_size / attr->sq_depth : 0;
	qp->ordinal = nic->qps_created++;
	TAILQ_INIT(&qp->held);
	link_qp(nic, qp);
	rewind_queues(qp);
	*result = (struct nic_qp_result){
		.qpn = qp->qpn,
		.sq_db_offset = UAR_SQ_PAGE + qp->index * sizeof(uint32_t),
		.rq_db_offset = UAR_RQ_PAGE + qp->index * sizeof(uint32_t),
		.send_sub_cq = qp->send_sub_cq,
		.recv_sub_cq = qp->recv_sub_cq,
	};
	return 0;
}

int nic_create_qp(struct nic *nic, const struct nic_qp_attr *attr,
		  struct nic_qp_result *result)
{
	return COMMAND(nic, create_qp(nic, attr, result));
}

static void cancel_requests(struct nic *nic, struct qp *qp, bool complete)
{
	if (!qp->sq_outstanding)
		return;
	FOR_EACH_REQUEST_SAFE(&nic->requests, all_link) {
		if (request->qp != qp)
			continue;
		if (complete) {
			request_complete(nic, request, EFA_IO_FLUSHED,
					 "the QP is in the error state");
		} else {
			trace_end(nic, request, EFA_IO_FLUSHED);
			request_forget(nic, request);
		}
	}
}

static void enter_state(struct nic *nic, struct qp *qp, enum nic_qp_state state)
{
	/* A card would have taken what was posted before this command. */
	progress_drain(nic);
	qp->params.state = state;
	if (state == NIC_QPS_RESET) {
		cancel_requests(nic, qp, false);
		rewind_queues(qp);
	} else if (state == NIC_QPS_ERR) {
		cancel_requests(nic, qp, true);
		sq_fetch(nic, qp);
		rq_flush(nic, qp);
	} else if (state == NIC_QPS_RTS) {
		sq_fetch(nic, qp);
	}
}

static int modify_qp(struct nic *nic, uint16_t qpn, unsigned int mask,
		     const struct nic_qp_params *params)
{
	struct qp *qp = qp_find(nic, qpn);

	if (!qp || (mask & NIC_QP_STATE && params->state > NIC_QPS_ERR))
		return REFUSE(nic, EINVAL,
			      "there is no QP %u, or no such state", qpn);
	if (mask & NIC_QP_RNR_RETRY && !nic->model->rnr_retry)
		return REFUSE(nic, EOPNOTSUPP,
			      "QP %u: this card has no setting for rnr_retry",
			      qpn);
	if (mask & NIC_QP_RNR_RETRY && params->rnr_retry > RNR_RETRY_FOREVER)
		return REFUSE(
			nic, EINVAL,
			"QP %u: rnr_retry is %u; use 0 to 6, or 7 for no limit",
			qpn, params->rnr_retry);
	if (mask & NIC_QP_QKEY)
		qp->params.qkey = params->qkey;
	if (mask & NIC_QP_SQ_PSN)
		qp->params.sq_psn = params->sq_psn;
	if (mask & NIC_QP_RNR_RETRY)
		qp->params.rnr_retry = params->rnr_retry;
	if (mask & NIC_QP_STATE)
		enter_state(nic, qp, params->state);
	return 0;
}

int nic_modify_qp(struct nic *nic, uint16_t qpn, unsigned int mask,
		  const struct nic_qp_params *params)
{
	return COMMAND(nic, modify_qp(nic, qpn, mask, params));
}

static int query_qp(struct nic *nic, uint16_t qpn, struct nic_qp_params *params)
{
	struct qp *qp = qp_find(nic, qpn);

	if (!qp)
		return REFUSE(nic, EINVAL, "there is no QP %u", qpn);
	*params = qp->params;
	params->sq_draining =
		params->state == NIC_QPS_SQD && qp->sq_outstanding;
	return 0;
}

int nic_query_qp(struct nic *nic, uint16_t qpn, struct nic_qp_params *params)
{
	return COMMAND(nic, query_qp(nic, qpn, params));
}

void qp_destroy(struct nic *nic, struct qp *qp)
{
	struct pd *pd = table_get(&nic->pds, qp->attr.pdn);
	uint32_t me = port_id(nic->port);

	cancel_requests(nic, qp, false);
	report_qp_stats(nic, qp);
	if (qp->is_holding)
		LIST_REMOVE(qp, holding_link);
	for (unsigned int op = 0; op < NIC_COUNT_OPS; op++)
		for (unsigned int error = 0; error < 2; error++)
			if (qp->counters[op][error])
				qp->counters[op][error]->users--;
	if (!--qp->uar->qps)
		LIST_REMOVE(qp->uar, link);
	qp->send_cq->users--;
	qp->recv_cq->users--;
	pd->users--;
	atomic_compare_exchange_strong(&nic->card->qp_owner[qp->index], &me, 0);
	nic->qps[qp->index] = NULL;
	free(qp);
}

/* Only --fault flush takes the receives too: no source says that a card does.
 */
static void flush_at_destroy(struct nic *nic, struct qp *qp)
{
	const struct request *request;

	TAILQ_FOREACH(request, &nic->requests, all_link)
		if (request->qp == qp) {
			struct efa_io_cqe cqe =
				request_entry(request, EFA_IO_FLUSHED);

			cq_flush(nic, qp, &cqe);
		}
	if (nic->faults.flush != NIC_NEVER)
		rq_flush_at_destroy(nic, qp);
}

static int destroy_qp(struct nic *nic, uint16_t qpn)
{
	struct qp *qp = qp_find(nic, qpn);

	if (!qp)
		return REFUSE(nic, EINVAL, "there is no QP %u", qpn);
	progress_linger(nic, qp);
	if (!nic_is_unplugged(nic))
		flush_at_destroy(nic, qp);
	qp_destroy(nic, qp);
	return 0;
}

int nic_destroy_qp(struct nic *nic, uint16_t qpn)
{
	return CLEANUP_COMMAND(nic, destroy_qp(nic, qpn));
}
