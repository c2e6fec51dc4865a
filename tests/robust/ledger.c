// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The rules that the provider is held to. */
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "efasim.h"
#include "robust/ledger.h"

struct ledger ledger;

static struct model_qp *qp_numbered(uint32_t qp_num)
{
	for (struct model_qp *qp = ledger.qps; qp < ledger.qps + LEDGER_QPS;
	     qp++)
		if (qp->ep.qp && qp->ep.qp->qp_num == qp_num)
			return qp;
	return NULL;
}

static uint32_t length_of(const struct rig_wr *wr)
{
	uint32_t length = 0;

	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sge[i].length;
	return length;
}

static enum efa_io_op op_of(const struct rig_wr *wr)
{
	if (wr->opcode == IBV_WR_SEND || wr->opcode == IBV_WR_SEND_WITH_IMM)
		return EFA_IO_SEND;
	return wr->opcode == IBV_WR_RDMA_READ ? EFA_IO_RDMA_READ :
						EFA_IO_RDMA_WRITE;
}

static void check_payload(const struct rig_wr *wr, const void *payload)
{
	const struct efa_io_buf *bufs = payload;

	for (int i = 0; i < wr->num_sge; i++) {
		const struct ibv_sge *sge = &wr->sge[i];

		if (wr->flags & IBV_SEND_INLINE) {
			RIG_MUST(!memcmp(payload, (void *)sge->addr,
					 sge->length));
			payload += sge->length;
		} else {
			RIG_MUST(bufs[i].addr == sge->addr &&
				 bufs[i].length == sge->length &&
				 bufs[i].key == sge->lkey);
		}
	}
}

static void check_descriptor(const struct rig_wr *wr,
			     const struct efa_io_tx_wqe *wqe)
{
	const struct efa_io_tx_meta *meta = &wqe->meta;
	bool is_inline = wr->flags & IBV_SEND_INLINE;
	bool has_imm = wr->opcode == IBV_WR_SEND_WITH_IMM ||
		       wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;

	RIG_MUST(meta->ctrl1 == (EFA_IO_TX_META_DESC | op_of(wr) |
				 (has_imm ? EFA_IO_TX_HAS_IMM : 0) |
				 (is_inline ? EFA_IO_TX_INLINE : 0)));
	RIG_MUST(meta->dest_qp_num == wr->qp_num && meta->ah == ledger.ahn &&
		 meta->qkey == wr->qkey && !meta->ctrl3);
	RIG_MUST(meta->imm == (has_imm ? wr->imm : 0));
	RIG_MUST(meta->length == (is_inline ? length_of(wr) : wr->num_sge));
	if (op_of(wr) == EFA_IO_SEND)
		return check_payload(wr, wqe->send.data);
	RIG_MUST(wqe->rdma.remote.addr == wr->remote_addr &&
		 wqe->rdma.remote.key == wr->rkey &&
		 wqe->rdma.remote.length == length_of(wr));
	check_payload(wr, wqe->rdma.data);
}

static uint64_t wide_id(uint16_t low, const uint16_t *high)
{
	return low | (uint64_t)high[0] << 16 | (uint64_t)high[1] << 32 |
	       (uint64_t)high[2] << 48;
}

static void fetch_send(struct queue *sq, const struct efa_io_tx_wqe *wqe)
{
	struct request *request = sq->unfetched;

	RIG_MUST(request);
	check_descriptor(&request->wr, wqe);
	request->card_id = wide_id(wqe->meta.req_id, wqe->meta.req_id_ex);
	sq->unfetched = TAILQ_NEXT(request, link);
}

static void fetch_receive(struct queue *rq, const struct efa_io_rx_desc *desc)
{
	struct request *request = rq->unfetched;
	const struct ibv_sge *sge;
	uint32_t marks = 0;

	RIG_MUST(request);
	sge = &request->wr.sge[rq->fetched_sges];
	if (!rq->fetched_sges++) {
		request->card_id = desc->req_id;
		marks |= EFA_IO_RX_FIRST;
	}
	if (rq->fetched_sges >= request->wr.num_sge) {
		rq->unfetched = TAILQ_NEXT(request, link);
		rq->fetched_sges = 0;
		marks |= EFA_IO_RX_LAST;
	}
	/* With no SGE, the address and the key are the provider's. */
	if (!request->wr.num_sge) {
		RIG_MUST(!desc->length && desc->lkey_ctrl > marks);
		return;
	}
	RIG_MUST(desc->addr == sge->addr && desc->length == sge->length &&
		 desc->lkey_ctrl == (sge->lkey | marks));
}

static enum ibv_wc_status status_of(uint8_t code)
{
	switch (code) {
#define STATUS(number, name, wc, meaning) \
	case number:                      \
		return IBV_WC_##wc;
		EFA_IO_STATUSES(STATUS)
#undef STATUS
	}
	return IBV_WC_GENERAL_ERR;
}

static void describe_receive(struct ibv_wc *wc, const struct efa_io_cqe *cqe)
{
	wc->opcode = cqe->flags & EFA_IO_CQE_OP_MASK ?
			     IBV_WC_RECV_RDMA_WITH_IMM :
			     IBV_WC_RECV;
	wc->byte_len = cqe->rx.length;
	wc->src_qp = cqe->rx.src_qp_num;
	wc->slid = cqe->rx.ah;
	if (cqe->flags & EFA_IO_CQE_HAS_IMM) {
		wc->wc_flags = IBV_WC_WITH_IMM;
		wc->imm_data = htobe32(cqe->imm);
	}
}

static bool is_visible(const struct request *request)
{
	return request->signalled || request->wc.status;
}

/* Returns whether the entry belongs to a request of @qp. */
static bool complete(struct model_qp *qp, struct efa_io_cqe *cqe)
{
	bool send = (cqe->flags & EFA_IO_CQE_QUEUE_MASK) ==
		    EFA_IO_SEND_QUEUE << EFA_IO_CQE_QUEUE_SHIFT;
	uint64_t id = send ? wide_id(cqe->req_id, cqe->req_id_ex) : cqe->req_id;
	struct queue *queue = send ? &qp->sq : &qp->rq;
	struct request *request = TAILQ_FIRST(&queue->requests);
	bool overtakes = false, held = false;

	for (;; request = TAILQ_NEXT(request, link)) {
		if (!request || request == queue->unfetched)
			return false;
		if (request->done)
			continue;
		if (request->card_id == id)
			break;
		overtakes = true;
		held |= !request->signalled;
	}
	if (!pick(100))
		cqe->status = 1 + pick(pick(2) ? 18 : UINT8_MAX);
	request->done = true;
	request->wc = (struct ibv_wc){ .wr_id = request->wr.id,
				       .status = status_of(cqe->status),
				       .vendor_err = cqe->status,
				       .qp_num = cqe->qp_num };
	if (send)
		request->wc.opcode = op_of(&request->wr) == EFA_IO_RDMA_WRITE ?
					     IBV_WC_RDMA_WRITE :
					     IBV_WC_SEND;
	else
		describe_receive(&request->wc, cqe);

	ledger.tally.out_of_order += overtakes;
	ledger.tally.held_back += held && request->signalled;
	if (is_visible(request) && !held && queue->cq->armed)
		queue->cq->owes_event = true;
	return true;
}

/* A destroyed QP's, which nobody may see, even if it claims a success. */
static void take_flush(const struct model_qp *qp, struct efa_io_cqe *cqe)
{
	RIG_MUST(cqe->status == EFA_IO_FLUSHED);
	ledger.tally.flushed++;
	ledger.tally.flushed_to_successor += qp && !qp->is_dying;
	if (!pick(4))
		cqe->status = EFA_IO_OK;
}

static void tap(void *arg, enum efasim_tap_kind kind, uint32_t qp_num,
		void *bytes, size_t length)
{
	struct model_qp *qp = qp_numbered(qp_num);
	struct efa_io_cqe *cqe = bytes;

	RIG_MUST(qp || kind == EFASIM_TAP_COMPLETION);
	if (kind == EFASIM_TAP_SEND)
		fetch_send(&qp->sq, bytes);
	else if (kind == EFASIM_TAP_RECV)
		fetch_receive(&qp->rq, bytes);
	else if (!qp || (cqe->status == EFA_IO_FLUSHED && !qp->is_failed) ||
		 !complete(qp, cqe))
		take_flush(qp, cqe);
}

void ledger_start(void)
{
	efasim_tap(tap, NULL);
}

void ledger_open_queue(struct queue *queue, struct model_cq *cq, uint32_t depth)
{
	*queue = (struct queue){ .cq = cq, .depth = depth };
	TAILQ_INIT(&queue->requests);
}

static void strike(struct queue *queue, struct request *request)
{
	TAILQ_REMOVE(&queue->requests, request, link);
	queue->length--;
	free(request);
}

/* Declares `request`, which the body may strike. */
#define FOR_EACH_REQUEST(queue)                                                \
	for (struct request *request = TAILQ_FIRST(&(queue)->requests), *next; \
	     request && (next = TAILQ_NEXT(request, link), true);              \
	     request = next)

void ledger_forget(struct queue *queue)
{
	FOR_EACH_REQUEST(queue) {
		ledger.tally.stale += request->done;
		queue->cq->room_after_drain += request->signalled;
		free(request);
	}
	ledger_open_queue(queue, queue->cq, queue->depth);
}

/* A hidden success may have been retired at any time since it was done. */
void ledger_check_room(const struct queue *queue, int taken, int wanted)
{
	uint32_t surely_busy = 0;

	if (wanted > taken) {
		ledger.tally.queue_full++;
		RIG_MUST(queue->length + wanted > queue->depth);
	}
	if (queue->length + taken <= queue->depth)
		return;
	FOR_EACH_REQUEST(queue)
		surely_busy += !request->done || is_visible(request);
	RIG_MUST(surely_busy + taken <= queue->depth);
}

void ledger_posted(struct queue *queue, const struct rig_wr *wr, bool signalled)
{
	struct request *request = malloc(sizeof(*request));

	RIG_MUST(request);
	*request = (struct request){ .wr = *wr, .signalled = signalled };
	TAILQ_INSERT_TAIL(&queue->requests, request, link);
	if (!queue->unfetched)
		queue->unfetched = request;
	queue->length++;
	queue->cq->room -= signalled;
	ledger.tally.requests++;
	ledger.tally.counter_wraps += !(uint16_t)++queue->posted;
}

static void check_completion(const struct ibv_wc *wc, const struct ibv_wc *due)
{
	RIG_MUST(wc->status == due->status &&
		 wc->vendor_err == due->vendor_err);
	if (wc->status)
		return;
	RIG_MUST(wc->opcode == due->opcode && wc->byte_len == due->byte_len);
	RIG_MUST(wc->wc_flags == due->wc_flags &&
		 wc->imm_data == due->imm_data);
	RIG_MUST(wc->src_qp == due->src_qp && wc->slid == due->slid);
}

static struct request *find(struct queue *queue, uint64_t wr_id)
{
	FOR_EACH_REQUEST(queue)
		if (request->wr.id == wr_id)
			return request;
	return NULL;
}

/* A signalled completion tells the caller that earlier buffers are free. */
static void strike_hidden_before(struct queue *queue, struct request *last)
{
	FOR_EACH_REQUEST(queue) {
		if (request == last)
			break;
		if (request->signalled)
			continue;
		RIG_MUST(request->done && !request->wc.status);
		ledger.tally.hidden++;
		strike(queue, request);
	}
}

void ledger_polled(struct model_cq *cq, const struct ibv_wc *wc)
{
	struct model_qp *qp = qp_numbered(wc->qp_num);
	struct request *request;
	struct queue *queue;

	RIG_MUST(qp);
	queue = wc->opcode & IBV_WC_RECV ? &qp->rq : &qp->sq;
	request = find(queue, wc->wr_id);
	RIG_MUST(request && queue->cq == cq);
	RIG_MUST(request->done && is_visible(request));
	check_completion(wc, &request->wc);
	if (request->signalled)
		strike_hidden_before(queue, request);
	cq->room += request->signalled;
	ledger.tally.reported++;
	ledger.tally.failed += !!wc->status;
	ledger.tally.failed_unsignalled += !request->signalled;
	strike(queue, request);
}

/* Only an unsignalled request that is still out may hold anything back. */
static void check_nothing_due(struct queue *queue)
{
	FOR_EACH_REQUEST(queue) {
		if (request == queue->unfetched ||
		    (!request->done && !request->signalled))
			break;
		if (!request->done)
			continue;
		RIG_MUST(!is_visible(request));
		ledger.tally.hidden++;
		strike(queue, request);
	}
}

void ledger_drained(struct model_cq *cq)
{
	for (struct model_qp *qp = ledger.qps; qp < ledger.qps + LEDGER_QPS;
	     qp++) {
		if (qp->ep.qp && qp->sq.cq == cq)
			check_nothing_due(&qp->sq);
		if (qp->ep.qp && qp->rq.cq == cq)
			check_nothing_due(&qp->rq);
	}
	cq->room += cq->room_after_drain;
	cq->room_after_drain = 0;
}
