// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Issuing the requests of a send queue, in RC's order, over a card that has
 * none.
 *
 * A request is either numbered packets, which the peer's responder executes in
 * order, or native: the card's own read or write, with no work at the peer. The
 * card completes a write once it is placed, so there order comes from waiting.
 *
 * A request is "issued" once all of it has gone to the card, but for a native
 * write's tail and immediate. The tail is the part in its last 64-byte line. It
 * goes when the body and all earlier requests have been "placed", so whoever
 * sees the last byte sees all that. outcome.c then "retires" the request.
 */
#include "qp.h"

enum {
	LINE = 64,
	/*
	 * How far bodies run ahead of the tails. More would only make each tail
	 * queue behind them, and leave many to go one by one at the end.
	 */
	MAX_AHEAD = 4,
};

static const uint8_t packet_types[] = {
	[IBV_WR_RDMA_WRITE] = RC_WRITE,
	[IBV_WR_RDMA_WRITE_WITH_IMM] = RC_WRITE,
	[IBV_WR_SEND] = RC_SEND,
	[IBV_WR_SEND_WITH_IMM] = RC_SEND,
	[IBV_WR_RDMA_READ] = RC_READ,
	[IBV_WR_ATOMIC_CMP_AND_SWP] = RC_COMPARE_SWAP,
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = RC_FETCH_ADD,
};

EFA_INLINE enum rc_type type_of(const struct rc_request *request)
{
	return packet_types[request->opcode];
}

EFA_INLINE bool has_imm(const struct rc_request *request)
{
	return request->opcode == IBV_WR_SEND_WITH_IMM ||
	       request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

/*
 * Adds up to @size bytes of the request's data to the slot, and returns how
 * many. A little is copied, which joins up small buffers and spares the card a
 * fetch. Otherwise the card takes them from where they are.
 */
EFA_INLINE uint32_t attach(struct rc_qp *qp, const struct rc_request *request,
			   struct rc_slot *slot, uint32_t offset, uint32_t size)
{
	struct rc_buffers list = rc_request_buffers(qp, request);
	void *end = slot->bytes + slot->sge[0].length;
	struct ibv_sge piece;

	if (request->flags & IBV_SEND_INLINE) {
		memcpy(end, (const void *)request->sge + offset, size);
	} else if (size > RC_MAX_INLINE || rc_fetches(request) ||
		   !rc_buffers_read(qp->engine, list, offset, end, size)) {
		piece = rc_buffers_piece(list, offset, size);
		slot->sge[slot->sge[0].length ? slot->sges++ : 0] = piece;
		return piece.length;
	}
	rc_slot_append(slot, size);
	return size;
}

EFA_INLINE void post(struct rc_qp *qp, uint32_t count,
		     struct rc_request *request, struct rc_slot *slot)
{
	slot->request = count;
	request->pending++;
	rc_link_post(&qp->link, slot);
}

/* Moves up to @size bytes from @offset on, and returns how many. */
static uint32_t post_native(struct rc_qp *qp, uint32_t count, uint32_t offset,
			    uint32_t size)
{
	struct rc_slot *slot = rc_link_take(&qp->link, RC_FOR_REQUEST);
	struct rc_request *request = rc_request_at(qp, count);

	slot->op = rc_fetches(request) ? EFA_IO_RDMA_READ : EFA_IO_RDMA_WRITE;
	slot->rkey = request->rkey;
	slot->remote_addr = request->remote_addr + offset;
	size = attach(qp, request, slot, offset,
		      min(size, qp->engine->ctx->max_rdma_size));
	post(qp, count, request, slot);
	return size;
}

EFA_INLINE bool may_send_packet(const struct rc_qp *qp)
{
	return rc_link_has_slot(&qp->link, RC_FOR_REQUEST) &&
	       qp->requester.packets - qp->connection.executed < RC_WINDOW;
}

EFA_INLINE struct rc_slot *begin_packet(struct rc_qp *qp,
					struct rc_request *request,
					enum rc_type type)
{
	struct rc_slot *slot = rc_packet_begin(qp, RC_FOR_REQUEST, type);
	struct rc_header *header = slot->bytes;

	header->code = qp->attr.rnr_retry;
	header->number = qp->requester.packets++;
	header->length = request->length;
	if (!request->packets++)
		request->first_packet = header->number;
	return slot;
}

/* Whether the peer has told of a receive for the next message that holds it. */
EFA_INLINE bool is_sure_to_fit(const struct rc_qp *qp, uint32_t size)
{
	return rc_after(qp->connection.receives, qp->requester.messages) &&
	       size <= qp->connection.room;
}

/*
 * Finishes the last packet of a send or write. A message that is sure to find a
 * receive that holds its @size completes once the card has delivered it, which
 * spares a round trip. Anything else waits for the responder's word.
 */
EFA_INLINE void end_message(struct rc_qp *qp, struct rc_request *request,
			    struct rc_header *header, uint32_t size)
{
	request->needs_ack =
		header->type == RC_WRITE || !is_sure_to_fit(qp, size);
	qp->requester.messages += header->type == RC_SEND || has_imm(request);
	header->imm = request->imm;
	header->flags =
		(has_imm(request) ? RC_HAS_IMM : 0) |
		(request->flags & IBV_SEND_SOLICITED ? RC_SOLICITED : 0) |
		(request->needs_ack ? RC_WANTS_ACK : 0);
}

static struct rc_target *add_target(struct rc_slot *slot,
				    const struct rc_request *request,
				    uint32_t offset)
{
	struct rc_target *target = rc_slot_append(slot, sizeof(*target));

	*target = (struct rc_target){ .addr = request->remote_addr,
				      .rkey = request->rkey,
				      .offset = offset,
				      .operand = request->operand,
				      .swap = request->swap };
	return target;
}

/* Each of the next three issues what it can, and says whether that was all. */
static bool issue_message(struct rc_qp *qp, struct rc_request *request)
{
	struct rc_requester *requester = &qp->requester;
	enum rc_type type = type_of(request);
	bool is_last = false;

	while (!is_last && may_send_packet(qp)) {
		struct rc_slot *slot = begin_packet(qp, request, type);
		uint32_t offset = requester->offset;

		if (type == RC_WRITE)
			add_target(slot, request, offset);
		requester->offset += attach(
			qp, request, slot, offset,
			min(request->length - offset,
			    qp->connection.packet_size - slot->sge[0].length));
		is_last = requester->offset == request->length;
		if (is_last)
			end_message(qp, request, slot->bytes, request->length);
		post(qp, requester->issued, request, slot);
	}
	if (request->needs_ack)
		requester->ack_end = requester->packets;
	return is_last;
}

static bool issue_fetch(struct rc_qp *qp, struct rc_request *request)
{
	uint32_t most = qp->connection.packet_size - sizeof(struct rc_header);
	struct rc_requester *requester = &qp->requester;

	do {
		uint32_t index = __builtin_ctz(~requester->awaited_mask);
		uint32_t offset = requester->offset;
		uint32_t size = min(request->length - offset, most);
		struct rc_target *target;
		struct rc_slot *slot;

		if (index >= RC_MAX_AWAITED || !may_send_packet(qp))
			return false;
		requester->awaited_mask |= 1U << index;
		requester->awaited[index] =
			(struct rc_awaited){ requester->packets,
					     requester->issued, offset, size };
		request->pending++;
		slot = begin_packet(qp, request, type_of(request));
		target = add_target(slot, request, offset);
		if (type_of(request) == RC_READ)
			target->operand = size;
		post(qp, requester->issued, request, slot);
		requester->ack_end = requester->packets;
		requester->offset += size;
	} while (requester->offset != request->length);
	return true;
}

static bool issue_native(struct rc_qp *qp, struct rc_request *request)
{
	struct rc_requester *requester = &qp->requester;
	uint32_t end = request->length - request->tail;

	while (requester->offset != end) {
		if (!rc_link_has_slot(&qp->link, RC_FOR_REQUEST))
			return false;
		requester->offset +=
			post_native(qp, requester->issued, requester->offset,
				    end - requester->offset);
	}
	return true;
}

/* What the peer's QP forbids goes as packets, for its responder to refuse. */
EFA_INLINE bool can_be_native(const struct rc_qp *qp,
			      const struct rc_request *request)
{
	const struct rc_greeting *peer = &qp->connection.peer;
	const struct rc_engine *engine = qp->engine;

	if (type_of(request) == RC_WRITE)
		return request->length && peer->writes &&
		       efa_has(engine->ctx, RDMA_WRITE) &&
		       peer->access & IBV_ACCESS_REMOTE_WRITE;
	return type_of(request) == RC_READ && request->length && peer->reads &&
	       peer->reads == engine->read_kind &&
	       peer->access & IBV_ACCESS_REMOTE_READ;
}

/* Whether any native write is yet to be placed. */
EFA_INLINE bool is_writing(const struct rc_requester *requester)
{
	return rc_within(requester->write_end, requester->placed,
			 requester->issued);
}

static void note_written(struct rc_requester *requester,
			 const struct rc_request *write)
{
	requester->written_start =
		min(requester->written_start, write->remote_addr);
	requester->written_end =
		max(requester->written_end, write->remote_addr + write->length);
}

/* Whether a native write that is not yet placed touches any of those bytes. */
static bool is_being_written(struct rc_qp *qp, uint64_t start, uint32_t size)
{
	struct rc_requester *requester = &qp->requester;
	uint64_t end = start + size;

	if (start >= requester->written_end || end <= requester->written_start)
		return false;
	/* The cover only grows between such searches, so each one renews it. */
	requester->written_start = UINT64_MAX;
	requester->written_end = 0;
	for (uint32_t i = requester->placed; i != requester->issued; i++) {
		const struct rc_request *other = rc_request_at(qp, i);

		if (!other->is_native || rc_fetches(other))
			continue;
		if (start < other->remote_addr + other->length &&
		    end > other->remote_addr) {
			requester->written_start = 0;
			requester->written_end = UINT64_MAX;
			return true;
		}
		note_written(requester, other);
	}
	return false;
}

static bool begin_native_write(struct rc_qp *qp, struct rc_request *request)
{
	struct rc_requester *requester = &qp->requester;
	uint32_t in_last_line =
		(request->remote_addr + request->length - 1) % LINE + 1;
	bool relaxed = qp->engine->relaxed;

	request->tail = relaxed ? 0 : min(request->length, in_last_line);
	/* A tail needs no search, since it waits for its turn anyway. */
	if (requester->issued - requester->placed >=
		    (relaxed ? RC_SLOTS : MAX_AHEAD) ||
	    (request->tail != request->length &&
	     is_being_written(qp, request->remote_addr,
			      request->length - request->tail)))
		return false;
	note_written(requester, request);
	requester->write_end = requester->issued + 1;
	request->owes_imm = has_imm(request);
	return true;
}

/* Fails the request if its own buffers will not do. */
static bool check_buffers(struct rc_qp *qp, const struct rc_request *request)
{
	enum rc_reach reach = rc_buffers_check(
		qp->engine, rc_request_buffers(qp, request),
		rc_fetches(request) ? IBV_ACCESS_LOCAL_WRITE : 0);

	if (likely(reach == RC_REACHABLE))
		return true;
	if (reach == RC_CARD_ONLY) {
		if (request->is_native || !rc_fetches(request))
			return true;
		rc_qp_explain(
			qp,
			"the CPU cannot reach the buffer of an atomic, or of a read that these cards leave to software; use host memory");
	}
	rc_requester_fail(qp, qp->requester.issued, IBV_WC_LOC_PROT_ERR, 0);
	return false;
}

/* A packet that fails stops the peer's QP, and with it any read on its way. */
EFA_INLINE bool endangers_read(const struct rc_qp *qp,
			       const struct rc_request *request)
{
	const struct rc_requester *requester = &qp->requester;

	return rc_within(requester->native_read_end, requester->placed,
			 requester->issued) &&
	       !(type_of(request) == RC_SEND &&
		 is_sure_to_fit(qp, request->length));
}

/* Whether RC's order lets the request start now. */
static bool begin(struct rc_qp *qp, struct rc_request *request)
{
	struct rc_connection *connection = &qp->connection;
	struct rc_requester *requester = &qp->requester;

	if (unlikely(qp->attr.qp_state != IBV_QPS_RTS))
		return false;
	if (unlikely(!connection->is_established)) {
		connection->owed |=
			connection->has_greeted ? 0 : RC_OWED(RC_HELLO);
		connection->has_greeted = true;
		return false;
	}
	if (unlikely(request->flags & IBV_SEND_FENCE) &&
	    rc_within(requester->read_end, requester->retired,
		      requester->issued))
		return false;
	request->is_native = can_be_native(qp, request);
	/* It would overtake packets that write memory, or that may yet fail. */
	if (request->is_native &&
	    rc_within(requester->ack_end, connection->executed,
		      requester->packets))
		return false;
	if (request->is_native && !rc_fetches(request)) {
		if (!begin_native_write(qp, request))
			return false;
	} else if (is_writing(requester) ||
		   (!request->is_native && endangers_read(qp, request))) {
		return false;
	} else if (request->is_native) {
		requester->native_read_end = requester->issued + 1;
	}
	if (rc_fetches(request))
		requester->read_end = requester->issued + 1;
	requester->offset = 0;
	return check_buffers(qp, request);
}

static void issue(struct rc_qp *qp)
{
	struct rc_requester *requester = &qp->requester;

	while (requester->issued != requester->posted &&
	       !requester->is_halted) {
		struct rc_request *request =
			rc_request_at(qp, requester->issued);
		bool is_done;

		if (!requester->has_begun && !begin(qp, request))
			return;
		if (request->is_native)
			is_done = issue_native(qp, request);
		else if (rc_fetches(request))
			is_done = issue_fetch(qp, request);
		else
			is_done = issue_message(qp, request);
		requester->has_begun = !is_done;
		if (!is_done)
			return;
		requester->issued++;
	}
}

/* Sends the oldest write's tail, and once that is placed its immediate. */
static void place(struct rc_qp *qp)
{
	struct rc_requester *requester = &qp->requester;
	uint32_t end =
		requester->is_halted ? requester->halt : requester->issued;

	for (; rc_after(end, requester->placed); requester->placed++) {
		uint32_t count = requester->placed;
		struct rc_request *request = rc_request_at(qp, count);
		struct rc_slot *slot;

		if (request->pending)
			return;
		if (request->tail) {
			if (rc_link_has_slot(&qp->link, RC_FOR_REQUEST))
				request->tail -= post_native(
					qp, count,
					request->length - request->tail,
					request->tail);
			return;
		}
		if (!request->owes_imm)
			continue;
		if (!may_send_packet(qp))
			return;
		slot = begin_packet(qp, request, RC_IMMEDIATE);
		end_message(qp, request, slot->bytes, 0);
		post(qp, count, request, slot);
	}
}

void rc_requester_advance(struct rc_qp *qp)
{
	struct rc_requester *requester = &qp->requester;

	/* Nothing can move on while the card has the oldest request. */
	if (requester->retired != requester->issued &&
	    (requester->retired != requester->placed ||
	     !rc_request_at(qp, requester->placed)->pending)) {
		place(qp);
		rc_requester_retire(qp);
	}
	if (requester->issued != requester->posted) {
		issue(qp);
		if (is_writing(requester))
			place(qp);
	}
	if (unlikely(requester->is_halted || qp->owes_drained_event))
		rc_requester_retire(qp);
}
