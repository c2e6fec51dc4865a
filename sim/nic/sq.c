// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The send ring: holding its doorbell and each descriptor to the contract. */
#include <string.h>

#include "nic/sq.h"

static bool is_zero(const void *bytes, size_t length)
{
	static const uint8_t zeroes[8];

	return !memcmp(bytes, zeroes, length);
}

static const char *check_phase(struct qp *qp, const struct efa_io_tx_meta *meta)
{
	bool expected = !!(qp->sq_fetched & qp->attr.sq_depth) ^ qp->skew;

	if (!!(meta->ctrl2 & EFA_IO_TX_PHASE) == expected)
		return NULL;
	if (qp->sq_fetched || !qp->may_skew)
		return "the descriptor has the wrong phase";
	report_misuse(
		qp->report,
		"QP %u: the send ring's phase did not restart after RESET",
		qp->qpn);
	qp->skew = true;
	return NULL;
}

static bool has_wide_lkey(const struct work *work)
{
	unsigned int n;
	const struct efa_io_buf *bufs = work_buffers(work, &n);

	while (n--)
		if (bufs[n].key > EFA_IO_LKEY_MASK)
			return true;
	return false;
}

/* What no correct provider would write, or NULL. */
static const char *find_breach(struct qp *qp, const struct work *work)
{
	const unsigned int whole =
		EFA_IO_TX_FIRST | EFA_IO_TX_LAST | EFA_IO_TX_COMP_REQ;
	const struct efa_io_tx_wqe *wqe = &work->wqe;
	const struct efa_io_tx_meta *meta = &wqe->meta;
	unsigned int room = qp->wqe_size == EFA_IO_WQE_SIZE_WIDE ?
				    EFA_IO_INLINE_SIZE_WIDE :
			    work->op == EFA_IO_SEND ? EFA_IO_INLINE_SIZE :
						      0;

	if (!(meta->ctrl1 & EFA_IO_TX_META_DESC))
		return "the doorbell covers a slot that holds no descriptor";
	if (meta->ctrl1 & EFA_IO_TX_META_EXTENSION ||
	    meta->ctrl2 & ~(whole | EFA_IO_TX_PHASE) ||
	    meta->ctrl3 & ~EFA_IO_TX_HINT_MASK || meta->reserved ||
	    !is_zero(meta->reserved2, sizeof(meta->reserved2)) ||
	    (!qp->attr.req_id_64 &&
	     !is_zero(meta->req_id_ex, sizeof(meta->req_id_ex))))
		return "reserved bits are set in the descriptor";
	if ((meta->ctrl2 & whole) != whole)
		return "the descriptor lacks its first, last or completion bit";
	if (!(meta->ctrl1 & EFA_IO_TX_INLINE))
		room = work->op == EFA_IO_SEND ? EFA_IO_TX_BUFS : 1;
	if (meta->length > room)
		return "the descriptor claims more buffers or inline bytes than it holds";
	if (has_wide_lkey(work))
		return "reserved bits are set above an lkey";
	return check_phase(qp, meta);
}

static const char *find_unsupported(const struct qp *qp,
				    const struct work *work)
{
	const struct nic_model *model = qp->report->model;
	uint8_t ctrl1 = work->wqe.meta.ctrl1;

	if (work->op == EFA_IO_SEND)
		return NULL;
	if (work->op > EFA_IO_RDMA_WRITE)
		return "there is no such operation";
	if (!qp->attr.srd)
		return "RDMA needs an SRD QP";
	if (work->op == EFA_IO_RDMA_WRITE)
		return model->rdma_write ? NULL : "this card has no RDMA write";
	if (ctrl1 & (EFA_IO_TX_INLINE | EFA_IO_TX_HAS_IMM))
		return "a read has no inline or immediate data";
	return model->rdma_read ? NULL : "this card has no RDMA read";
}

static uint8_t check_buffers(const struct regions *regions, const struct qp *qp,
			     struct work *work, const char **rule)
{
	const struct nic_model *model = qp->report->model;
	unsigned int n, access = work->op == EFA_IO_RDMA_READ ?
					 NIC_ACCESS_LOCAL_WRITE :
					 0;
	const struct efa_io_buf *bufs = work_buffers(work, &n);
	uint64_t length = n ? 0 : work->wqe.meta.length;
	bool send = work->op == EFA_IO_SEND;

	for (unsigned int i = 0; i < n; i++)
		length += bufs[i].length;
	*rule = send ? "a send must fit one packet, of max_msg_sz bytes" :
		       "it is longer than max_rdma_size, or than its remote range";
	if (length > (send ? model->mtu : model->max_rdma_size) ||
	    (!send && length != work->wqe.rdma.remote.length))
		return EFA_IO_BAD_LENGTH;
	work->length = length;

	for (unsigned int i = 0; i < n; i++) {
		*rule = mr_local_problems[mr_check(regions, qp, &bufs[i],
						   access)];
		if (*rule)
			return EFA_IO_INVALID_LKEY;
	}
	return EFA_IO_OK;
}

/* Fills in the length and the GID, or gives a status and the rule. */
static uint8_t check_work(const struct sq_rules *rules, struct qp *qp,
			  struct work *work, const char **rule)
{
	const struct ah *ah = ah_get(rules->addresses, work->wqe.meta.ah);

	if (ah && ah->pdn != qp->attr.pdn)
		ah = NULL;
	if (ah)
		memcpy(work->gid, ah->gid, sizeof(ah->gid));

	*rule = find_breach(qp, work);
	if (*rule) {
		report_misuse(qp->report, "QP %u: %s", qp->qpn, *rule);
		return EFA_IO_QP_INTERNAL_ERROR;
	}
	*rule = "the QP is in the error state";
	if (qp->params.state == NIC_QPS_ERR)
		return EFA_IO_FLUSHED;
	*rule = "--fault error asked for it";
	if (work->number == rules->faults->error_nth)
		return rules->faults->error_status;
	*rule = find_unsupported(qp, work);
	if (*rule)
		return EFA_IO_UNSUPPORTED_OP;
	*rule = "the address handle is not one of this QP's PD";
	if (!ah)
		return EFA_IO_INVALID_AH;
	return check_buffers(rules->regions, qp, work, rule);
}

uint8_t sq_take(const struct sq_rules *rules, struct qp *qp, struct work *work,
		const char **rule)
{
	size_t slot = qp->sq_fetched & (qp->attr.sq_depth - 1);
	uint8_t status;

	memcpy(&work->wqe, (uint8_t *)qp->attr.sq_ring + slot * qp->wqe_size,
	       qp->wqe_size);
	tap_show(qp->tap, EFASIM_TAP_SEND, qp->qpn, &work->wqe, qp->wqe_size);
	work->op = work->wqe.meta.ctrl1 & EFA_IO_TX_OP_MASK;
	work->number = ++qp->requests;
	status = check_work(rules, qp, work, rule);
	qp->sq_fetched++;
	return status;
}

uint32_t sq_count_posted(struct qp *qp, uint32_t outstanding)
{
	uint32_t doorbell = *qp_doorbell(qp, UAR_SQ_PAGE);
	uint32_t posted = (uint16_t)(doorbell - qp->sq_fetched);
	enum nic_qp_state state = qp->params.state;

	qp->uar->sq_seen[qp->index] = doorbell;
	if (!posted || state == NIC_QPS_SQD)
		return 0;
	if (state != NIC_QPS_RTS && state != NIC_QPS_ERR) {
		report_misuse(qp->report, "QP %u: a send doorbell before RTS",
			      qp->qpn);
		return 0;
	}
	if (doorbell > UINT16_MAX)
		report_misuse(qp->report,
			      "QP %u: the send doorbell exceeds 16 bits",
			      qp->qpn);
	if (posted + outstanding <= qp->attr.sq_depth)
		return posted;
	report_misuse(
		qp->report,
		"QP %u: send ring overrun: the doorbell covers more than its %u entries",
		qp->qpn, qp->attr.sq_depth);
	return 0;
}

void sq_postpone(struct qp *qp)
{
	qp->uar->sq_seen[qp->index] = ~*qp_doorbell(qp, UAR_SQ_PAGE);
}

void sq_check_batch(const struct qp *qp)
{
	const struct nic_model *model = qp->report->model;
	uint32_t batch = (uint16_t)(*qp_doorbell(qp, UAR_SQ_PAGE) -
				    qp->uar->sq_seen[qp->index]);

	if (model->max_tx_batch &&
	    batch * qp->wqe_size / EFA_IO_WQE_SIZE > model->max_tx_batch)
		report_misuse(
			qp->report,
			"QP %u: one doorbell exceeds the batch limit, max_tx_batch",
			qp->qpn);
	if (model->min_sq_wr && batch >= qp->attr.sq_depth)
		report_misuse(qp->report,
			      "QP %u: one doorbell covers the whole ring",
			      qp->qpn);
}
