// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What becomes of issued requests: their answers, errors and completions. */
#include <inttypes.h>

#include "cq.h"

EFA_INLINE void complete(struct rc_qp *qp, const struct rc_request *request,
			 enum ibv_wc_status status)
{
	static const uint8_t opcodes[] = {
		[IBV_WR_RDMA_WRITE] = IBV_WC_RDMA_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = IBV_WC_RDMA_WRITE,
		[IBV_WR_SEND] = IBV_WC_SEND,
		[IBV_WR_SEND_WITH_IMM] = IBV_WC_SEND,
		[IBV_WR_RDMA_READ] = IBV_WC_RDMA_READ,
		[IBV_WR_ATOMIC_CMP_AND_SWP] = IBV_WC_COMP_SWAP,
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = IBV_WC_FETCH_ADD,
	};
	struct rc_completion *completion;

	qp->requester.retired++;
	if (!(request->flags & IBV_SEND_SIGNALED) && !status)
		return;
	completion = rc_cq_add(qp->send_cq, qp, status);
	completion->frees = qp->requester.retired;
	completion->wc.wr_id = request->wr_id;
	completion->wc.status = status;
	completion->wc.opcode = opcodes[request->opcode];
	completion->wc.byte_len = request->length;
	completion->wc.vendor_err = status ? request->vendor_err : 0;
}

EFA_INLINE bool has_succeeded(const struct rc_qp *qp,
			      const struct rc_request *request)
{
	return !request->pending && !request->status &&
	       !(request->needs_ack &&
		 rc_after(request->first_packet + request->packets,
			  qp->connection.executed));
}

static const char *cause_of(enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_LOC_PROT_ERR:
		return "one of its buffers has a wrong lkey, range or right";
	case IBV_WC_REM_ACCESS_ERR:
		return "its rkey, remote range or the region's rights are wrong";
	case IBV_WC_REM_INV_REQ_ERR:
		return "the receive is too small, the peer's qp_access_flags forbid it, or an atomic is misaligned";
	case IBV_WC_REM_OP_ERR:
		return "the peer could not store it";
	case IBV_WC_RNR_RETRY_EXC_ERR:
		return "the peer posted no receive within rnr_retry times min_rnr_timer";
	case IBV_WC_RETRY_EXC_ERR:
		return "the peer's QP is gone, in ERR, or not connected to this one";
	default:
		return ibv_wc_status_str(status);
	}
}

/* A failed request completes in the flush, once the card has let go of all. */
static EFA_COLD void reach_failure(struct rc_qp *qp)
{
	const struct rc_request *request =
		rc_request_at(qp, qp->requester.halt);

	if (qp->health != RC_WORKING)
		return;
	rc_qp_explain(qp, "request %#" PRIx64 " of %u bytes has failed: %s",
		      request->wr_id, request->length,
		      cause_of(request->status));
	/* RC's responder would have seen this, and has to go to ERR too. */
	if (request->vendor_err == EFA_IO_REMOTE_BAD_ADDRESS)
		qp->connection.owed |= RC_OWED(RC_VIOLATION);
	rc_fail(qp);
}

void rc_requester_retire(struct rc_qp *qp)
{
	struct rc_requester *requester = &qp->requester;

	while (requester->retired != requester->placed) {
		const struct rc_request *request =
			rc_request_at(qp, requester->retired);

		if (!has_succeeded(qp, request))
			break;
		complete(qp, request, IBV_WC_SUCCESS);
	}
	if (unlikely(requester->is_halted) &&
	    requester->retired == requester->halt)
		return reach_failure(qp);
	if (unlikely(qp->owes_drained_event) &&
	    requester->retired == requester->issued && !requester->has_begun) {
		qp->owes_drained_event = false;
		rc_async_raise(qp->engine, &qp->ibv.qp, IBV_EVENT_SQ_DRAINED,
			       &qp->events);
	}
}

void rc_requester_flush(struct rc_qp *qp)
{
	struct rc_requester *requester = &qp->requester;
	bool is_first = true;

	while (requester->retired != requester->posted) {
		const struct rc_request *request =
			rc_request_at(qp, requester->retired);
		enum ibv_wc_status status = IBV_WC_WR_FLUSH_ERR;

		if (is_first && request->status)
			status = request->status;
		else if (is_first &&
			 rc_after(requester->issued, requester->retired) &&
			 !request->tail &&
			 (!request->owes_imm || request->packets) &&
			 has_succeeded(qp, request))
			status = IBV_WC_SUCCESS;
		is_first = !status;
		complete(qp, request, status);
	}
	requester->placed = requester->issued = requester->posted;
}

void rc_requester_fail(struct rc_qp *qp, uint32_t count,
		       enum ibv_wc_status status, uint8_t vendor_err)
{
	struct rc_request *request = rc_request_at(qp, count);
	struct rc_requester *requester = &qp->requester;

	/* A peer that has said why it failed is unreachable as well. */
	if (!request->status || (request->status == IBV_WC_RETRY_EXC_ERR &&
				 status != IBV_WC_WR_FLUSH_ERR)) {
		request->status = status;
		request->vendor_err = vendor_err;
	}
	if (!requester->is_halted || rc_after(requester->halt, count))
		requester->halt = count;
	requester->is_halted = true;
}

/* RC knows of only one way in which a peer can be missing. */
static enum ibv_wc_status status_in_rc(const struct ibv_wc *wc)
{
	switch (wc->vendor_err) {
	case EFA_IO_REMOTE_ABORT:
	case EFA_IO_REMOTE_BAD_DEST_QPN:
	case EFA_IO_UNRESP_REMOTE:
	case EFA_IO_REMOTE_UNKNOWN_PEER:
	case EFA_IO_UNREACH_REMOTE:
		return IBV_WC_RETRY_EXC_ERR;
	default:
		return wc->status;
	}
}

void rc_requester_sent(struct rc_qp *qp, const struct rc_slot *slot,
		       const struct ibv_wc *wc)
{
	struct rc_request *request = rc_request_at(qp, slot->request);

	request->pending--;
	if (likely(!wc->status))
		return;
	/* The peer may have executed the packet, said so, and then left. */
	if (slot->op == EFA_IO_SEND &&
	    rc_after(qp->connection.executed,
		     ((const struct rc_header *)slot->bytes)->number))
		return;
	rc_requester_fail(qp, slot->request, status_in_rc(wc), wc->vendor_err);
}

static struct rc_awaited *take_awaited(struct rc_requester *requester,
				       uint32_t number)
{
	for (uint32_t i = 0; i < RC_MAX_AWAITED; i++) {
		if (requester->awaited_mask & 1U << i &&
		    requester->awaited[i].number == number) {
			requester->awaited_mask &= ~(1U << i);
			return &requester->awaited[i];
		}
	}
	return NULL;
}

void rc_requester_take_response(struct rc_qp *qp,
				const struct rc_packet *packet)
{
	uint32_t number = packet->header->number;
	struct rc_awaited *awaited = take_awaited(&qp->requester, number);
	struct rc_request *request;

	if (unlikely(!awaited || awaited->size != packet->size))
		return rc_connection_break(qp, "data that was not asked for");
	if (!rc_after(qp->connection.executed, number))
		qp->connection.executed = number + 1;
	request = rc_request_at(qp, awaited->request);
	request->pending--;
	if (unlikely(!rc_buffers_write(
		    qp->engine, rc_request_buffers(qp, request),
		    awaited->offset, packet->data, packet->size)))
		rc_requester_fail(qp, awaited->request, IBV_WC_LOC_PROT_ERR, 0);
}

void rc_requester_take_nak(struct rc_qp *qp, enum ibv_wc_status status)
{
	struct rc_requester *requester = &qp->requester;
	uint32_t end = requester->issued + requester->has_begun;

	if (status != IBV_WC_REM_INV_REQ_ERR && status != IBV_WC_REM_OP_ERR &&
	    status != IBV_WC_REM_ACCESS_ERR &&
	    status != IBV_WC_RNR_RETRY_EXC_ERR)
		return rc_connection_break(qp, "an unknown status");
	for (uint32_t count = requester->retired; count != end; count++) {
		const struct rc_request *request = rc_request_at(qp, count);

		if (qp->connection.executed - request->first_packet <
		    request->packets)
			return rc_requester_fail(qp, count, status, 0);
	}
	rc_qp_explain(
		qp,
		"its peer could not take a send that has completed (%s), so it goes to ERR",
		ibv_wc_status_str(status));
	rc_fail_loudly(qp, IBV_EVENT_QP_FATAL);
}
