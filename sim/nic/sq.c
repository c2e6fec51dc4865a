// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The send ring: noticing doorbells, holding each descriptor to the contract,
 * and choosing the order in which requests leave.
 */
#include <string.h>

#include "nic/card.h"

enum {
	DOORBELLS_PER_LINE = 16
};

static bool is_zero(const void *bytes, size_t length)
{
	static const uint8_t zeroes[8];

	return !memcmp(bytes, zeroes, length);
}

static const char *check_phase(struct nic *nic, struct qp *qp,
			       const struct efa_io_tx_meta *meta)
{
	bool expected = !!(qp->sq_fetched & qp->attr.sq_depth) ^ qp->skew;

	if (!!(meta->ctrl2 & EFA_IO_TX_PHASE) == expected)
		return NULL;
	if (qp->sq_fetched || !qp->may_skew)
		return "the descriptor has the wrong phase";
	report_misuse(
		nic, "QP %u: the send ring's phase did not restart after RESET",
		qp->qpn);
	qp->skew = true;
	return NULL;
}

static bool has_wide_lkey(const struct request *request)
{
	unsigned int n;
	const struct efa_io_buf *bufs = request_buffers(request, &n);

	while (n--)
		if (bufs[n].key > EFA_IO_LKEY_MASK)
			return true;
	return false;
}

/* What no correct provider would write, or NULL. */
static const char *find_breach(struct nic *nic, const struct request *request)
{
	const unsigned int whole =
		EFA_IO_TX_FIRST | EFA_IO_TX_LAST | EFA_IO_TX_COMP_REQ;
	const struct efa_io_tx_wqe *wqe = &request->wqe;
	const struct efa_io_tx_meta *meta = &wqe->meta;
	struct qp *qp = request->qp;
	unsigned int room = qp->wqe_size == EFA_IO_WQE_SIZE_WIDE ?
				    EFA_IO_INLINE_SIZE_WIDE :
			    request->op == EFA_IO_SEND ? EFA_IO_INLINE_SIZE :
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
		room = request->op == EFA_IO_SEND ? EFA_IO_TX_BUFS : 1;
	if (meta->length > room)
		return "the descriptor claims more buffers or inline bytes than it holds";
	if (has_wide_lkey(request))
		return "reserved bits are set above an lkey";
	return check_phase(nic, qp, meta);
}

static const char *find_unsupported(const struct nic *nic,
				    const struct request *request)
{
	uint8_t ctrl1 = request->wqe.meta.ctrl1;

	if (request->op == EFA_IO_SEND)
		return NULL;
	if (request->op > EFA_IO_RDMA_WRITE)
		return "there is no such operation";
	if (!request->qp->attr.srd)
		return "RDMA needs an SRD QP";
	if (request->op == EFA_IO_RDMA_WRITE)
		return nic->model->rdma_write ? NULL :
						"this card has no RDMA write";
	if (ctrl1 & (EFA_IO_TX_INLINE | EFA_IO_TX_HAS_IMM))
		return "a read has no inline or immediate data";
	return nic->model->rdma_read ? NULL : "this card has no RDMA read";
}

static uint8_t check_buffers(struct nic *nic, struct request *request,
			     const char **rule)
{
	unsigned int n, access = request->op == EFA_IO_RDMA_READ ?
					 NIC_ACCESS_LOCAL_WRITE :
					 0;
	const struct efa_io_buf *bufs = request_buffers(request, &n);
	uint64_t length = n ? 0 : request->wqe.meta.length;
	bool send = request->op == EFA_IO_SEND;

	for (unsigned int i = 0; i < n; i++)
		length += bufs[i].length;
	*rule = send ? "a send must fit one packet, of max_msg_sz bytes" :
		       "it is longer than max_rdma_size, or than its remote range";
	if (length > (send ? nic->model->mtu : nic->model->max_rdma_size) ||
	    (!send && length != request->wqe.rdma.remote.length))
		return EFA_IO_BAD_LENGTH;
	request->length = length;

	for (unsigned int i = 0; i < n; i++) {
		*rule = mr_local_problems[mr_check(nic, request->qp, &bufs[i],
						   access)];
		if (*rule)
			return EFA_IO_INVALID_LKEY;
	}
	return EFA_IO_OK;
}

/* Fills in the request's length and GID, or gives its status and the rule. */
static uint8_t check_request(struct nic *nic, struct request *request,
			     const char **rule)
{
	const struct ah *ah = table_get(&nic->ahs, request->wqe.meta.ah);
	const struct qp *qp = request->qp;

	if (ah && ah->pdn != qp->attr.pdn)
		ah = NULL;
	if (ah)
		memcpy(request->gid, ah->gid, sizeof(ah->gid));

	*rule = find_breach(nic, request);
	if (*rule) {
		report_misuse(nic, "QP %u: %s", qp->qpn, *rule);
		return EFA_IO_QP_INTERNAL_ERROR;
	}
	*rule = "the QP is in the error state";
	if (qp->params.state == NIC_QPS_ERR)
		return EFA_IO_FLUSHED;
	*rule = "--fault error asked for it";
	if (request->number == nic->faults.error_nth)
		return nic->faults.error_status;
	*rule = find_unsupported(nic, request);
	if (*rule)
		return EFA_IO_UNSUPPORTED_OP;
	*rule = "the address handle is not one of this QP's PD";
	if (!ah)
		return EFA_IO_INVALID_AH;
	return check_buffers(nic, request, rule);
}

/* With --in-order, a QP has one request at a time on its way. */
static bool release(struct nic *nic, struct qp *qp, uint64_t turn)
{
	struct request *request;
	bool any = false;

	while ((request = TAILQ_FIRST(&qp->held)) && request->turn <= turn &&
	       !(nic->config->in_order && qp->released)) {
		request->is_released = true;
		qp->released++;
		transport_start(nic, request);
		any = true;
	}
	return any;
}

bool sq_release(struct nic *nic, uint64_t since)
{
	bool any = false;

	for (struct qp *qp = LIST_FIRST(&nic->holding), *next; qp; qp = next) {
		next = LIST_NEXT(qp, holding_link);
		if (qp->held_since <= since)
			any |= release(nic, qp, UINT64_MAX);
		if (TAILQ_EMPTY(&qp->held)) {
			LIST_REMOVE(qp, holding_link);
			qp->is_holding = false;
		}
	}
	return any;
}

/* Every other SRD request lets some of those that follow it go first. */
static void hold(struct nic *nic, struct request *request)
{
	struct qp *qp = request->qp;
	uint32_t depth = nic->faults.reorder;
	struct request *later = NULL, *other;

	request->turn = request->number;
	if (qp->attr.srd && !nic->config->in_order) {
		uint64_t lateness =
			(uint64_t)(request_choice(nic, request) * 2 * depth);

		if (lateness < depth)
			request->turn += lateness + 1;
	}
	if (TAILQ_EMPTY(&qp->held))
		qp->held_since = nic->now;
	TAILQ_FOREACH_REVERSE(other, &qp->held, request_list, link) {
		if (other->turn < request->turn)
			break;
		later = other;
	}
	request->list = &qp->held;
	if (later)
		TAILQ_INSERT_BEFORE(later, request, link);
	else
		TAILQ_INSERT_TAIL(&qp->held, request, link);

	release(nic, qp, request->number);
	if (!qp->is_holding && !TAILQ_EMPTY(&qp->held)) {
		LIST_INSERT_HEAD(&nic->holding, qp, holding_link);
		qp->is_holding = true;
	}
}

static void take_descriptor(struct nic *nic, struct request *request)
{
	struct qp *qp = request->qp;
	size_t slot = qp->sq_fetched & (qp->attr.sq_depth - 1);
	const char *rule;
	uint8_t status;

	memcpy(&request->wqe, (uint8_t *)qp->attr.sq_ring + slot * qp->wqe_size,
	       qp->wqe_size);
	tap(nic, EFASIM_TAP_SEND, qp, &request->wqe, qp->wqe_size);
	request->op = request->wqe.meta.ctrl1 & EFA_IO_TX_OP_MASK;
	status = check_request(nic, request, &rule);
	qp->sq_fetched++;
	trace_begin(nic, request);
	if (status) {
		request_complete(nic, request, status, rule);
		return;
	}
	request_watch_buffers(nic, request);
	hold(nic, request);
}

static uint16_t newly_posted(const struct qp *qp, uint32_t doorbell)
{
	return (uint16_t)(doorbell - qp->sq_fetched);
}

void sq_fetch(struct nic *nic, struct qp *qp)
{
	uint32_t doorbell = *qp_doorbell(qp, UAR_SQ_PAGE);
	uint32_t posted = newly_posted(qp, doorbell);
	enum nic_qp_state state = qp->params.state;

	qp->uar->sq_seen[qp->index] = doorbell;
	if (!posted || state == NIC_QPS_SQD)
		return;
	if (state != NIC_QPS_RTS && state != NIC_QPS_ERR) {
		report_misuse(nic, "QP %u: a send doorbell before RTS",
			      qp->qpn);
		return;
	}
	if (doorbell > UINT16_MAX)
		report_misuse(nic, "QP %u: the send doorbell exceeds 16 bits",
			      qp->qpn);
	if (posted + qp->sq_outstanding > qp->attr.sq_depth) {
		report_misuse(
			nic,
			"QP %u: send ring overrun: the doorbell covers more than its %u entries",
			qp->qpn, qp->attr.sq_depth);
		return;
	}
	while (posted--) {
		struct request *request = request_new(nic, qp);

		if (!request) {
			/* The next scan tries again. */
			qp->uar->sq_seen[qp->index] = ~doorbell;
			return;
		}
		take_descriptor(nic, request);
	}
}

static void check_batch(struct nic *nic, const struct qp *qp)
{
	const struct nic_model *model = nic->model;
	uint32_t batch = (uint16_t)(*qp_doorbell(qp, UAR_SQ_PAGE) -
				    qp->uar->sq_seen[qp->index]);

	if (model->max_tx_batch &&
	    batch * qp->wqe_size / EFA_IO_WQE_SIZE > model->max_tx_batch)
		report_misuse(
			nic,
			"QP %u: one doorbell exceeds the batch limit, max_tx_batch",
			qp->qpn);
	if (model->min_sq_wr && batch >= qp->attr.sq_depth)
		report_misuse(nic, "QP %u: one doorbell covers the whole ring",
			      qp->qpn);
}

static void scan_line(struct nic *nic, struct uar *uar, uint32_t first,
		      bool saw_every_doorbell)
{
	_Atomic uint32_t *doorbells = (void *)(uar->doorbells + UAR_SQ_PAGE);

	for (uint32_t i = first; i < first + DOORBELLS_PER_LINE; i++) {
		struct qp *qp = nic->qps[i];

		if (doorbells[i] == uar->sq_seen[i])
			continue;
		if (!qp || qp->uar != uar) {
			uar->sq_seen[i] = doorbells[i];
			continue;
		}
		if (saw_every_doorbell)
			check_batch(nic, qp);
		sq_fetch(nic, qp);
	}
}

/* Doorbells are plain stores, so they are compared with their last values. */
bool sq_scan_doorbells(struct nic *nic, bool saw_every_doorbell)
{
	bool any = false;
	struct uar *uar;

	LIST_FOREACH(uar, &nic->busy_uars, link) {
		const uint32_t *now = (void *)(uar->doorbells + UAR_SQ_PAGE);

		for (uint32_t i = 0; i < uar->sq_limit;
		     i += DOORBELLS_PER_LINE) {
			uint32_t changed = 0;

			for (size_t j = i; j < i + DOORBELLS_PER_LINE; j++)
				changed |= now[j] ^ uar->sq_seen[j];
			if (changed) {
				scan_line(nic, uar, i, saw_every_doorbell);
				any = true;
			}
		}
	}
	return any;
}
