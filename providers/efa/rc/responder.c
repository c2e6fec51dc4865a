// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Executing the peer's numbered packets, in their order. A packet stays in its
 * buffer until its turn has come, and until it has the receive or the slot that
 * it needs.
 */
#include "cq.h"

enum {
	ENDLESS_RETRIES = 7,
	ATOMIC_SIZE = sizeof(uint64_t),
};

/* Always false, for the request that has not been executed. */
static EFA_COLD bool refuse(struct rc_qp *qp, enum ibv_wc_status status)
{
	qp->responder.is_refusing = true;
	qp->connection.nak_status = status;
	qp->connection.owed |= RC_OWED(RC_NAK);
	return false;
}

/* For a fault in the request, of which no completion here can tell. */
static EFA_COLD bool reject(struct rc_qp *qp, enum ibv_wc_status status)
{
	rc_qp_explain(
		qp,
		"it has refused a request of its peer's (%s), and goes to ERR",
		ibv_wc_status_str(status));
	rc_fail_loudly(qp, status == IBV_WC_REM_ACCESS_ERR ?
				   IBV_EVENT_QP_ACCESS_ERR :
				   IBV_EVENT_QP_REQ_ERR);
	return refuse(qp, status);
}

static EFA_COLD bool fail_receive(struct rc_qp *qp, enum ibv_wc_status here,
				  enum ibv_wc_status there)
{
	qp->responder.receive_status = here;
	rc_fail(qp);
	return refuse(qp, there);
}

EFA_INLINE bool take_receive(struct rc_qp *qp, const struct rc_header *header)
{
	struct rc_responder *responder = &qp->responder;

	responder->has_receive = rc_receive_take(qp);
	responder->is_starved = !responder->has_receive;
	if (likely(responder->has_receive))
		responder->starved_since = 0;
	else if (header->code < ENDLESS_RETRIES)
		rc_thread_watch(qp->engine);
	return responder->has_receive;
}

EFA_INLINE struct ibv_wc *end_receive(struct rc_qp *qp,
				      enum ibv_wc_status status, bool is_urgent)
{
	struct ibv_wc *wc = &rc_cq_add(qp->recv_cq, qp, is_urgent)->wc;

	qp->responder.has_receive = false;
	wc->wr_id = qp->responder.receive.wr_id;
	wc->status = status;
	wc->opcode = IBV_WC_RECV;
	return wc;
}

EFA_INLINE void deliver(struct rc_qp *qp, const struct rc_header *header,
			enum ibv_wc_opcode opcode)
{
	struct ibv_wc *wc =
		end_receive(qp, IBV_WC_SUCCESS, header->flags & RC_SOLICITED);

	wc->opcode = opcode;
	wc->byte_len = header->length;
	wc->src_qp = qp->link.peer_qp_num;
	if (header->flags & RC_HAS_IMM) {
		wc->wc_flags = IBV_WC_WITH_IMM;
		wc->imm_data = header->imm;
	}
}

/* Each of the execute functions says whether the packet is done with. */
EFA_INLINE bool execute_send(struct rc_qp *qp, const struct rc_packet *packet)
{
	struct rc_responder *responder = &qp->responder;
	const struct rc_receive *receive = &responder->receive;
	const struct rc_header *header = packet->header;
	struct rc_buffers list;

	if (!responder->has_receive) {
		if (!take_receive(qp, header))
			return false;
		if (unlikely(header->length > receive->length)) {
			rc_qp_explain(
				qp,
				"a send of %u bytes has met a receive of %u",
				header->length, receive->length);
			return fail_receive(qp, IBV_WC_LOC_LEN_ERR,
					    IBV_WC_REM_INV_REQ_ERR);
		}
		responder->length = header->length;
		responder->received = 0;
	}
	if (unlikely(header->length != responder->length ||
		     packet->size > responder->length - responder->received))
		return reject(qp, IBV_WC_REM_INV_REQ_ERR);
	list = (struct rc_buffers){ qp->srq ? qp->srq->ibv.pd : qp->ibv.qp.pd,
				    receive->sge, receive->sges };
	if (unlikely(!rc_buffers_write(qp->engine, list, responder->received,
				       packet->data, packet->size))) {
		rc_qp_explain(
			qp,
			"a receive's buffer has a wrong key, range or right, or is out of the CPU's reach");
		return fail_receive(qp, IBV_WC_LOC_PROT_ERR, IBV_WC_REM_OP_ERR);
	}
	responder->received += packet->size;
	if (responder->received == responder->length)
		deliver(qp, header, IBV_WC_RECV);
	return true;
}

/* Gives the region, which is NULL for no bytes, or rejects the request. */
static bool find_target(struct rc_qp *qp, const struct rc_packet *packet,
			unsigned int access, const struct rc_region **region)
{
	struct ibv_sge range = { packet->target->addr, packet->header->length,
				 packet->target->rkey };

	*region = NULL;
	if (!(qp->attr.qp_access_flags & access))
		return reject(qp, IBV_WC_REM_INV_REQ_ERR);
	if (!range.length)
		return true;
	*region = rc_region_find(&qp->engine->rkeys, qp->ibv.qp.pd, &range,
				 access);
	if (!*region)
		return reject(qp, IBV_WC_REM_ACCESS_ERR);
	/* The card fetches a read's response itself. */
	if ((*region)->memory || access == IBV_ACCESS_REMOTE_READ)
		return true;
	rc_qp_explain(
		qp,
		"the CPU cannot reach the target of an atomic, or of a write that these cards leave to software; use host memory");
	return reject(qp, IBV_WC_REM_OP_ERR);
}

/*
 * memcpy() stores in any order, and some bytes twice. But a program may spin on
 * a write's last word or byte, and overwrite it as soon as it has changed.
 */
static void write_in_order(uint8_t *to, const uint8_t *from, uint32_t size)
{
	uint32_t last = sizeof(uint64_t);
	uint64_t word = 0;

	while (last > size || (uintptr_t)(to + size) % last)
		last /= 2;
	size -= last;
	memcpy(to, from, size);
	memcpy(&word, from + size, last);
	atomic_thread_fence(memory_order_seq_cst);
	if (last == sizeof(uint64_t))
		__atomic_store_n((uint64_t *)(to + size), word,
				 __ATOMIC_RELEASE);
	else if (last == sizeof(uint32_t))
		__atomic_store_n((uint32_t *)(to + size), word,
				 __ATOMIC_RELEASE);
	else if (last == sizeof(uint16_t))
		__atomic_store_n((uint16_t *)(to + size), word,
				 __ATOMIC_RELEASE);
	else
		__atomic_store_n(to + size, word, __ATOMIC_RELEASE);
}

static bool execute_write(struct rc_qp *qp, const struct rc_packet *packet)
{
	const struct rc_header *header = packet->header;
	const struct rc_target *target = packet->target;
	const struct rc_region *region;

	if (!find_target(qp, packet, IBV_ACCESS_REMOTE_WRITE, &region) ||
	    (header->flags & RC_HAS_IMM && !take_receive(qp, header)))
		return false;
	if (region)
		write_in_order(
			rc_region_at(region, target->addr + target->offset),
			packet->data, packet->size);
	if (header->flags & RC_HAS_IMM)
		deliver(qp, header, IBV_WC_RECV_RDMA_WITH_IMM);
	return true;
}

static bool execute_immediate(struct rc_qp *qp, const struct rc_header *header)
{
	if (!take_receive(qp, header))
		return false;
	deliver(qp, header, IBV_WC_RECV_RDMA_WITH_IMM);
	return true;
}

static struct rc_slot *begin_response(struct rc_qp *qp,
				      const struct rc_header *request)
{
	struct rc_slot *slot =
		rc_packet_begin(qp, RC_FOR_RESPONSE, RC_RESPONSE);

	((struct rc_header *)slot->bytes)->number = request->number;
	qp->connection.responses++;
	return slot;
}

static bool execute_read(struct rc_qp *qp, const struct rc_packet *packet)
{
	const struct rc_target *target = packet->target;
	const struct rc_region *region;
	struct rc_slot *slot;

	if (target->operand >
	    qp->connection.packet_size - sizeof(struct rc_header))
		return reject(qp, IBV_WC_REM_INV_REQ_ERR);
	if (!find_target(qp, packet, IBV_ACCESS_REMOTE_READ, &region))
		return false;
	slot = begin_response(qp, packet->header);
	if (region)
		slot->sge[slot->sges++] =
			(struct ibv_sge){ target->addr + target->offset,
					  target->operand, region->lkey.key };
	rc_link_post(&qp->link, slot);
	return true;
}

static bool execute_atomic(struct rc_qp *qp, const struct rc_packet *packet)
{
	const struct rc_target *target = packet->target;
	const struct rc_region *region;
	uint64_t old = target->operand;
	struct rc_slot *slot;
	uint64_t *word;

	if (packet->header->length != ATOMIC_SIZE)
		return reject(qp, IBV_WC_REM_INV_REQ_ERR);
	if (!find_target(qp, packet, IBV_ACCESS_REMOTE_ATOMIC, &region))
		return false;
	word = rc_region_at(region, target->addr);
	if (!word || (uintptr_t)word % ATOMIC_SIZE)
		return reject(qp, IBV_WC_REM_INV_REQ_ERR);
	if (packet->header->type == RC_FETCH_ADD)
		old = __atomic_fetch_add(word, target->operand,
					 __ATOMIC_SEQ_CST);
	else
		__atomic_compare_exchange_n(word, &old, target->swap, false,
					    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	slot = begin_response(qp, packet->header);
	memcpy(rc_slot_append(slot, ATOMIC_SIZE), &old, ATOMIC_SIZE);
	rc_link_post(&qp->link, slot);
	return true;
}

EFA_INLINE bool execute(struct rc_qp *qp, const struct rc_packet *packet)
{
	enum rc_type type = packet->header->type;

	if (likely(type == RC_SEND))
		return execute_send(qp, packet);
	if (unlikely(qp->responder.has_receive))
		return reject(qp, IBV_WC_REM_INV_REQ_ERR);
	if (type == RC_IMMEDIATE)
		return execute_immediate(qp, packet->header);
	if (type == RC_WRITE)
		return execute_write(qp, packet);
	if (!rc_link_has_slot(&qp->link, RC_FOR_RESPONSE))
		return false;
	return type == RC_READ ? execute_read(qp, packet) :
				 execute_atomic(qp, packet);
}

/*
 * This goes on while the QP is on its way to ERR, unless the responder is what
 * has failed: the peer may have completed the sends that the card has taken.
 */
void rc_responder_execute(struct rc_qp *qp)
{
	struct rc_connection *connection = &qp->connection;
	struct rc_responder *responder = &qp->responder;

	for (;;) {
		struct rc_held *held = rc_responder_next(qp);

		if (!held->buffer || unlikely(responder->is_refusing) ||
		    !execute(qp, &held->packet))
			return;
		responder->executed++;
		if (held->packet.header->flags & RC_WANTS_ACK ||
		    responder->executed - connection->told_executed >=
			    RC_WINDOW / 2)
			connection->owed |= RC_OWED(RC_ACK);
		rc_link_give_buffer(&qp->link, held->buffer);
		held->buffer = NULL;
	}
}

bool rc_responder_hold(struct rc_qp *qp, const struct rc_packet *packet,
		       struct rc_buffer *buffer)
{
	struct rc_responder *responder = &qp->responder;
	uint32_t number = packet->header->number;
	struct rc_held *held = &responder->held[number % RC_WINDOW];

	if (unlikely(responder->is_refusing))
		return false;
	if (unlikely(number - responder->executed >= RC_WINDOW ||
		     held->buffer)) {
		rc_connection_break(qp, "a request out of its turn");
		return false;
	}
	*held = (struct rc_held){ *packet, buffer };
	if (unlikely(qp->attr.qp_state == IBV_QPS_RTR) &&
	    !responder->has_reported_first) {
		responder->has_reported_first = true;
		rc_async_raise(qp->engine, &qp->ibv.qp, IBV_EVENT_COMM_EST,
			       &qp->events);
	}
	return true;
}

void rc_responder_flush(struct rc_qp *qp)
{
	struct rc_responder *responder = &qp->responder;

	if (responder->has_receive)
		end_receive(qp,
			    responder->receive_status ?: IBV_WC_WR_FLUSH_ERR,
			    true);
	/* A shared queue keeps its receives for the other QPs. */
	while (!qp->srq && rc_receive_take(qp))
		end_receive(qp, IBV_WC_WR_FLUSH_ERR, true);
}

/* The codes stand for 0.01, 0.02, 0.03, 0.04, 0.06, 0.08 ms and so on; 0 is
 * last. */
static uint64_t rnr_delay(uint32_t code)
{
	uint32_t step = code ?: 32;

	return 10 * RC_MICROSECOND * ((2 + step % 2) << step / 2) / 2;
}

/* A request with no receive waits here as long as RC would retry it. */
void rc_responder_tick(struct rc_qp *qp, uint64_t now)
{
	struct rc_responder *responder = &qp->responder;
	uint32_t retries;

	if (!responder->is_starved || responder->is_refusing ||
	    !qp->link.is_open)
		return;
	retries = rc_responder_next(qp)->packet.header->code;
	if (!responder->starved_since)
		responder->starved_since = now;
	else if (retries < ENDLESS_RETRIES &&
		 now - responder->starved_since >=
			 retries * rnr_delay(qp->attr.min_rnr_timer))
		refuse(qp, IBV_WC_RNR_RETRY_EXC_ERR);
}
