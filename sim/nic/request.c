// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A send-queue request inside the card, from its fetch to its completion. */
#include <stdlib.h>
#include <string.h>

#include "nic/card.h"

struct request *request_new(struct nic *nic, struct qp *qp)
{
	struct request *request = TAILQ_FIRST(&nic->spare);

	if (request)
		TAILQ_REMOVE(&nic->spare, request, all_link);
	else
		request = malloc(sizeof(*request));
	if (!request)
		return NULL;
	if (!nic->serial)
		nic->serial = nic->now;
	*request = (struct request){ .qp = qp,
				     .serial = ++nic->serial,
				     .number = ++qp->requests };
	TAILQ_INSERT_TAIL(&nic->requests, request, all_link);
	qp->sq_outstanding++;
	return request;
}

void request_wait_on(struct request *request, struct request_list *list)
{
	if (request->list)
		TAILQ_REMOVE(request->list, request, link);
	request->list = list;
	if (list)
		TAILQ_INSERT_TAIL(list, request, link);
}

void request_forget(struct nic *nic, struct request *request)
{
	request_wait_on(request, NULL);
	flight_abandon(nic, request);
	request->qp->sq_outstanding--;
	request->qp->released -= request->is_released;
	TAILQ_REMOVE(&nic->requests, request, all_link);
	TAILQ_INSERT_HEAD(&nic->spare, request, all_link);
}

const struct efa_io_buf *request_buffers(const struct request *request,
					 unsigned int *count)
{
	const struct efa_io_tx_wqe *wqe = &request->wqe;

	*count = wqe->meta.ctrl1 & EFA_IO_TX_INLINE ? 0 : wqe->meta.length;
	return request->op == EFA_IO_SEND ? wqe->send.sgl : &wqe->rdma.local;
}

/* The finaliser of SplitMix64. */
static uint64_t mix(uint64_t x)
{
	x += 0x9e3779b97f4a7c15ULL;
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
	x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
	return x ^ x >> 31;
}

double seeded_choice(const struct nic *nic, const struct qp *qp, uint64_t n,
		     uint32_t draw)
{
	uint64_t x = mix(mix(nic->config->seed) + nic->device);

	x = mix(mix(mix(x + qp->ordinal) + n) + draw);
	return (double)(x >> 11) * 0x1p-53;
}

double request_choice(const struct nic *nic, struct request *request)
{
	return seeded_choice(nic, request->qp, request->number,
			     ++request->draws);
}

static bool sum_buffers(struct nic *nic, const struct request *request,
			uint64_t *sum)
{
	payload_t scratch = port_payload(nic->port, PORT_SCRATCH_SLOT);
	uint64_t *words = port_map(nic->port, scratch);
	unsigned int n;
	const struct efa_io_buf *bufs = request_buffers(request, &n);

	*sum = 0;
	for (uint64_t at = 0; at < request->length; at += PORT_SLOT_SIZE) {
		uint32_t length = min_u64(request->length - at, PORT_SLOT_SIZE);
		uint32_t last = (length - 1) / sizeof(*words);

		words[last] = 0;
		if (mr_dma(nic, request->qp, bufs, 0, at, length, scratch,
			   DMA_FROM_MEMORY))
			return false;
		for (uint32_t i = 0; i <= last; i++)
			*sum = (*sum ^ *sum >> 32 ^ words[i]) *
			       0x100000001b3ULL;
	}
	return true;
}

void request_watch_buffers(struct nic *nic, struct request *request)
{
	if (nic->config->check && request->op != EFA_IO_RDMA_READ &&
	    !(request->wqe.meta.ctrl1 & EFA_IO_TX_INLINE))
		request->has_checksum =
			sum_buffers(nic, request, &request->checksum);
}

static void account(struct nic *nic, const struct request *request, bool error)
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
	enum efa_io_op op = request->op;
	struct qp *qp = request->qp;

	if (op > EFA_IO_RDMA_WRITE)
		return;
	qp->stats.requests[op]++;
	counter_count(nic, qp, counters[op].op, error);
	if (!error) {
		count(nic, counters[op].requests, 1);
		count(nic, counters[op].bytes, request->length);
		if (op == EFA_IO_RDMA_READ)
			qp->stats.rx_bytes += request->length;
		else
			qp->stats.tx_bytes += request->length;
	} else if (counters[op].errors != NIC_NUM_COUNTERS) {
		count(nic, counters[op].errors, 1);
	}
}

struct efa_io_cqe request_entry(const struct request *request, uint8_t status)
{
	struct efa_io_cqe cqe = {
		.req_id = request->wqe.meta.req_id,
		.status = status,
		.flags = EFA_IO_SEND_QUEUE << EFA_IO_CQE_QUEUE_SHIFT |
			 (request->op << EFA_IO_CQE_OP_SHIFT &
			  EFA_IO_CQE_OP_MASK),
	};

	memcpy(cqe.req_id_ex, request->wqe.meta.req_id_ex,
	       sizeof(cqe.req_id_ex));
	return cqe;
}

void request_complete(struct nic *nic, struct request *request, uint8_t status,
		      const char *rule)
{
	struct qp *qp = request->qp;
	struct efa_io_cqe cqe = request_entry(request, status);
	uint64_t sum;

	if (rule)
		report_failure(nic, request, status, rule);
	if (!status && request->has_checksum &&
	    sum_buffers(nic, request, &sum) && sum != request->checksum)
		report_misuse(
			nic,
			"QP %u: a send buffer changed while in flight; wait for its completion first",
			qp->qpn);
	account(nic, request, status);
	trace_end(nic, request, status);
	request_forget(nic, request);
	cq_push(nic, qp, &cqe);
}
