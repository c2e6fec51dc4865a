// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A request's beginning and end: what it holds, counts and reports. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "nic/request.h"

void requests_init(struct requests *requests, struct sq_rules rules,
		   struct trace *trace)
{
	requests->rules = rules;
	requests->trace = trace;
	TAILQ_INIT(&requests->spare);
}

void requests_close(struct requests *requests)
{
	for (struct request *request = TAILQ_FIRST(&requests->spare), *next;
	     request; request = next) {
		next = TAILQ_NEXT(request, entry);
		free(request);
	}
}

const char *request_dma(const struct requests *requests,
			const struct request *request, uint32_t offset,
			uint32_t length, void *bytes)
{
	const struct work *work = &request->work;
	unsigned int n;
	struct dma dma = { work_buffers(work, &n),
			   work->op == EFA_IO_RDMA_READ ?
				   NIC_ACCESS_LOCAL_WRITE :
				   0,
			   offset, length, bytes };

	if (n)
		return mr_local_problems[mr_dma(requests->rules.regions,
						request->qp, dma)];
	memcpy(bytes,
	       work->op == EFA_IO_SEND ? work->wqe.send.data :
					 work->wqe.rdma.data,
	       length);
	return NULL;
}

bool request_uses_key(const struct request *request, uint32_t key)
{
	unsigned int n;
	const struct efa_io_buf *bufs = work_buffers(&request->work, &n);

	while (n--)
		if (bufs[n].key == key)
			return true;
	return false;
}

static bool sum_buffers(const struct requests *requests,
			const struct request *request, uint64_t *sum)
{
	uint32_t total = request->work.length;
	uint64_t words[256];

	*sum = 0;
	for (uint64_t at = 0; at < total; at += sizeof(words)) {
		uint32_t length = MIN(total - at, sizeof(words));
		uint32_t last = (length - 1) / sizeof(*words);

		words[last] = 0;
		if (request_dma(requests, request, at, length, words))
			return false;
		for (uint32_t i = 0; i <= last; i++)
			*sum = (*sum ^ *sum >> 32 ^ words[i]) *
			       0x100000001b3ULL;
	}
	return true;
}

/* The counts spare the destroyer of an idle object any search for requests. */
static void count_uses(struct requests *requests, struct request *request,
		       int change)
{
	unsigned int n;
	const struct efa_io_buf *bufs = work_buffers(&request->work, &n);

	request->ah->requests += change;
	while (n--)
		mr_find(requests->rules.regions, bufs[n].key)->requests +=
			change;
}

static void begin(struct requests *requests, struct request *request)
{
	const struct work *work = &request->work;

	request->ah = ah_get(requests->rules.addresses, work->wqe.meta.ah);
	count_uses(requests, request, 1);
	if (request->qp->report->config->check &&
	    work->op != EFA_IO_RDMA_READ &&
	    !(work->wqe.meta.ctrl1 & EFA_IO_TX_INLINE))
		request->has_checksum =
			sum_buffers(requests, request, &request->checksum);
}

bool request_take(struct requests *requests, struct qp *qp,
		  struct request **taken)
{
	struct send_queue *queue = &requests->queues[qp->index];
	struct request *request = TAILQ_FIRST(&requests->spare);
	const char *rule;
	uint8_t status;

	if (request)
		TAILQ_REMOVE(&requests->spare, request, entry);
	else if (!(request = malloc(sizeof(*request))))
		return false;
	*request = (struct request){ .qp = qp };
	if (!queue->outstanding++)
		TAILQ_INIT(&queue->requests);
	TAILQ_INSERT_TAIL(&queue->requests, request, entry);

	status = sq_take(&requests->rules, qp, &request->work, &rule);
	trace_begin(requests->trace, qp, &request->work);
	*taken = status ? NULL : request;
	if (status)
		request_complete(requests, request, status, rule);
	else
		begin(requests, request);
	return true;
}

static void account(const struct request *request, bool error)
{
	static const struct {
		enum nic_counter requests, bytes, errors;
		enum nic_count_op op;
	} counters[] = {
		[EFA_IO_SEND] = { NIC_STAT_send_wrs, NIC_STAT_send_bytes,
				  NIC_NUM_COUNTERS, NIC_COUNT_SEND },
		[EFA_IO_RDMA_READ] = { NIC_STAT_rdma_read_wrs,
				       NIC_STAT_rdma_read_bytes,
				       NIC_STAT_rdma_read_wr_err,
				       NIC_COUNT_READ },
		[EFA_IO_RDMA_WRITE] = { NIC_STAT_rdma_write_wrs,
					NIC_STAT_rdma_write_bytes,
					NIC_STAT_rdma_write_wr_err,
					NIC_COUNT_WRITE },
	};
	enum efa_io_op op = request->work.op;
	uint32_t length = request->work.length;
	struct qp *qp = request->qp;

	if (op > EFA_IO_RDMA_WRITE)
		return;
	qp->stats.requests[op]++;
	counter_count(&qp->counters, counters[op].op, error);
	if (!error) {
		report_count(qp->report, counters[op].requests, 1);
		report_count(qp->report, counters[op].bytes, length);
		if (op == EFA_IO_RDMA_READ)
			qp->stats.rx_bytes += length;
		else
			qp->stats.tx_bytes += length;
	} else if (counters[op].errors != NIC_NUM_COUNTERS) {
		report_count(qp->report, counters[op].errors, 1);
	}
}

static void explain(const struct request *request, uint8_t status,
		    const char *rule)
{
	const struct work *work = &request->work;
	struct qp *qp = request->qp;
	char outcome[64] = "was dropped";

	if (qp->report->config->quiet)
		return;
	if (status)
		snprintf(outcome, sizeof(outcome), "failed with status %u (%s)",
			 status, status_name(status));
	report_explain(qp->report, "QP %u: %s to QP %u at %s %s: %s", qp->qpn,
		       op_name(work->op), work->wqe.meta.dest_qp_num,
		       gid_text(work->gid).text, outcome, rule);
}

static void end(struct requests *requests, struct request *request,
		uint8_t status)
{
	if (request->ah)
		count_uses(requests, request, -1);
	request->ah = NULL;
	request->has_ended = true;
	request->status = status;
	trace_end(requests->trace, request->qp, &request->work, status);
}

void request_release(struct requests *requests, struct request *request)
{
	if (!request->qp && !request->journey.parcels)
		TAILQ_INSERT_HEAD(&requests->spare, request, entry);
}

/* Takes it out of its queue, and gives the entry that completes it. */
static struct efa_io_cqe retire(struct requests *requests,
				struct request *request)
{
	struct send_queue *queue = &requests->queues[request->qp->index];
	const struct work *work = &request->work;
	struct efa_io_cqe cqe = {
		.req_id = work->wqe.meta.req_id,
		.status = request->status,
		.flags = EFA_IO_SEND_QUEUE << EFA_IO_CQE_QUEUE_SHIFT |
			 (work->op << EFA_IO_CQE_OP_SHIFT & EFA_IO_CQE_OP_MASK),
	};

	memcpy(cqe.req_id_ex, work->wqe.meta.req_id_ex, sizeof(cqe.req_id_ex));
	TAILQ_REMOVE(&queue->requests, request, entry);
	queue->outstanding--;
	request->qp = NULL;
	request_release(requests, request);
	return cqe;
}

void request_complete(struct requests *requests, struct request *request,
		      uint8_t status, const char *rule)
{
	struct qp *qp = request->qp;
	struct request_list *queue = &requests->queues[qp->index].requests;
	bool in_order = qp->report->config->in_order;
	uint64_t sum;

	if (rule)
		explain(request, status, rule);
	if (!status && request->has_checksum &&
	    sum_buffers(requests, request, &sum) && sum != request->checksum)
		report_misuse(
			qp->report,
			"QP %u: a send buffer changed while in flight; wait for its completion first",
			qp->qpn);
	end(requests, request, status);

	/* With --in-order, a completion waits for those of earlier requests. */
	if (in_order)
		request = TAILQ_FIRST(queue);
	while (request && request->has_ended) {
		struct efa_io_cqe cqe;

		account(request, request->status);
		cqe = retire(requests, request);
		qp_complete(qp, &cqe);
		request = in_order ? TAILQ_FIRST(queue) : NULL;
	}
}

void requests_forget(struct requests *requests, struct qp *qp, bool flush,
		     uint64_t due)
{
	struct request *request;

	while ((request = TAILQ_FIRST(&requests->queues[qp->index].requests))) {
		struct efa_io_cqe cqe;

		if (!request->has_ended)
			end(requests, request, EFA_IO_FLUSHED);
		cqe = retire(requests, request);
		if (flush)
			qp_flush(qp, &cqe, due);
	}
}
