// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What two QPs say to each other beside their requests.
 *
 * ibv_modify_qp only names the peer, so a QP with a first request sends a hello
 * until it is welcomed. Each end has a random nonce, and every later packet
 * carries their sum, which tells it from those of earlier connections between
 * the same QP numbers. A QP that waits for a silent peer sends probes: the card
 * fails those if the peer is gone.
 */
#include <sys/random.h>

#include "qp.h"

#define PROBE_INTERVAL (100 * RC_MILLISECOND)

void rc_connection_start(struct rc_qp *qp)
{
	struct rc_connection *connection = &qp->connection;

	*connection =
		(struct rc_connection){ .nonce = rc_now(), .room = UINT32_MAX };
	/* The time stays if this fails, and differs between connections too. */
	(void)!getrandom(&connection->nonce, sizeof(connection->nonce),
			 GRND_NONBLOCK);
}

static void send_control(struct rc_qp *qp, enum rc_type type)
{
	struct rc_slot *slot = rc_packet_begin(qp, RC_FOR_CONTROL, type);
	struct rc_connection *connection = &qp->connection;
	const struct rc_engine *engine = qp->engine;
	struct rc_header *header = slot->bytes;

	if (type == RC_HELLO || type == RC_WELCOME) {
		struct rc_greeting *greeting =
			rc_slot_append(slot, sizeof(*greeting));

		*greeting = (struct rc_greeting){
			.nonce = connection->nonce,
			.packet_size = engine->mtu,
			.access = qp->attr.qp_access_flags,
			.writes = efa_has(engine->ctx, RDMA_WRITE),
			.reads = engine->read_kind,
		};
		header->number = connection->revision;
	}
	if (type == RC_HELLO)
		header->connection = connection->nonce;
	else if (type == RC_REFUSAL)
		header->connection = connection->refused_id;
	else if (type == RC_NAK)
		header->code = connection->nak_status;
	connection->controls++;
	rc_link_post(&qp->link, slot);
}

void rc_connection_send_owed(struct rc_qp *qp)
{
	struct rc_connection *connection = &qp->connection;

	while (connection->owed && connection->controls < RC_MAX_CONTROLS &&
	       rc_link_has_slot(&qp->link, RC_FOR_CONTROL)) {
		enum rc_type type = __builtin_ctz(connection->owed);

		connection->owed &= ~RC_OWED(type);
		send_control(qp, type);
	}
}

void rc_connection_sent(struct rc_qp *qp, const struct rc_slot *slot,
			const struct ibv_wc *wc)
{
	struct rc_connection *connection = &qp->connection;
	bool is_response = slot->purpose == RC_FOR_RESPONSE;

	--*(is_response ? &connection->responses : &connection->controls);
	if (likely(!wc->status))
		return;
	connection->is_unreachable = true;
	/* A peer that is still there would wait for that response for ever. */
	if (is_response && wc->vendor_err != EFA_IO_REMOTE_BAD_DEST_QPN &&
	    wc->vendor_err != EFA_IO_REMOTE_ABORT)
		rc_fail_loudly(qp, IBV_EVENT_QP_FATAL);
}

/* The oldest request tells the caller, if there is one. */
static void abandon(struct rc_qp *qp, enum ibv_wc_status status)
{
	struct rc_requester *requester = &qp->requester;

	qp->responder.is_refusing = true;
	if (requester->retired == requester->posted)
		return rc_fail_loudly(qp, IBV_EVENT_QP_FATAL);
	rc_requester_fail(qp, requester->retired, status, 0);
	rc_fail(qp);
}

void rc_connection_break(struct rc_qp *qp, const char *what)
{
	if (qp->health != RC_WORKING)
		return;
	rc_qp_explain(qp, "its peer has sent %s, so it goes to ERR", what);
	abandon(qp, IBV_WC_BAD_RESP_ERR);
}

static void refuse(struct rc_connection *connection, uint32_t id)
{
	connection->refused_id = id;
	connection->owed |= RC_OWED(RC_REFUSAL);
}

static void meet_other_version(struct rc_qp *qp, const struct rc_header *header)
{
	if (qp->health != RC_WORKING)
		return;
	rc_complain(
		qp->engine->ctx,
		"QP %u: its peer speaks version %u of EFA_RC's protocol, and this libefa version %u; use one release at both ends",
		qp->ibv.qp.qp_num, header->version, RC_VERSION);
	if (header->type != RC_REFUSAL)
		refuse(&qp->connection, 0);
	abandon(qp, IBV_WC_BAD_RESP_ERR);
}

/* False if it comes from another life of the peer than the one that we know. */
static bool take_greeting(struct rc_qp *qp, const struct rc_packet *packet)
{
	struct rc_connection *connection = &qp->connection;
	const struct rc_greeting *greeting = packet->greeting;
	uint32_t revision = packet->header->number;
	bool is_new = !connection->has_peer ||
		      greeting->nonce != connection->peer.nonce;

	if (is_new && connection->is_established)
		return false;
	if (!is_new && !rc_after(revision, connection->peer_revision))
		return true;
	connection->has_peer = true;
	connection->peer = *greeting;
	connection->peer_revision = revision;
	connection->id = connection->nonce + greeting->nonce;
	connection->packet_size = min(greeting->packet_size, qp->engine->mtu);
	return true;
}

/* Packets overtake each other, so each count may be older than ours. */
static bool take_counts(struct rc_qp *qp, const struct rc_header *header)
{
	struct rc_connection *connection = &qp->connection;

	if (rc_after(header->executed, connection->executed)) {
		if (unlikely(!rc_within(header->executed, connection->executed,
					qp->requester.packets)))
			return false;
		connection->executed = header->executed;
	}
	if (rc_after(header->receives, connection->receives))
		connection->receives = header->receives;
	connection->room = min(connection->room, header->room);
	return true;
}

/* Takes the packets that need no connection. True for all others of ours. */
static bool admit(struct rc_qp *qp, const struct rc_packet *packet)
{
	struct rc_connection *connection = &qp->connection;
	uint32_t id = packet->header->connection;

	switch (packet->header->type) {
	case RC_REFUSAL:
		if (id == (connection->is_established ? connection->id :
							connection->nonce))
			connection->is_unreachable = true;
		return false;
	case RC_HELLO:
		if (take_greeting(qp, packet))
			connection->owed |= RC_OWED(RC_WELCOME);
		else
			refuse(connection, id);
		return false;
	case RC_WELCOME:
		if (id == connection->nonce + packet->greeting->nonce)
			take_greeting(qp, packet);
		break;
	}
	if (unlikely(!connection->has_peer || id != connection->id)) {
		refuse(connection, id);
		return false;
	}
	connection->is_established = connection->was_heard = true;
	connection->is_unreachable = false;
	return true;
}

/* Returns whether the buffer is still in use. */
static bool dispatch(struct rc_qp *qp, const struct rc_packet *packet,
		     struct rc_buffer *buffer)
{
	const struct rc_header *header = packet->header;

	if (!admit(qp, packet))
		return false;
	if (unlikely(!take_counts(qp, header))) {
		rc_connection_break(qp, "an answer to a request never made");
		return false;
	}
	switch (header->type) {
	case RC_WELCOME:
	case RC_ACK:
		return false;
	case RC_PROBE:
		qp->connection.owed |= RC_OWED(RC_ACK);
		return false;
	case RC_NAK:
		rc_requester_take_nak(qp, header->code);
		return false;
	case RC_VIOLATION:
		rc_fail_loudly(qp, IBV_EVENT_QP_ACCESS_ERR);
		return false;
	case RC_RESPONSE:
		rc_requester_take_response(qp, packet);
		return false;
	default:
		return rc_responder_hold(qp, packet, buffer);
	}
}

void rc_connection_receive(struct rc_qp *qp, struct rc_buffer *buffer,
			   const struct ibv_wc *wc)
{
	struct rc_packet packet;

	if (likely(!wc->status && wc->opcode == IBV_WC_RECV &&
		   rc_link_is_peer(&qp->link, wc))) {
		switch (rc_decode((void *)(uintptr_t)buffer->sge.addr,
				  wc->byte_len, &packet)) {
		case RC_DECODED:
			if (dispatch(qp, &packet, buffer))
				return;
			break;
		case RC_OTHER_VERSION:
			meet_other_version(qp, packet.header);
			break;
		case RC_MALFORMED:
			rc_connection_break(qp, "a malformed packet");
			break;
		}
	}
	rc_link_give_buffer(&qp->link, buffer);
}

/* As long as RC would try to reach a peer that is not yet ready. */
static bool has_tried_enough(const struct rc_qp *qp, uint64_t time)
{
	return qp->attr.timeout &&
	       time >= (qp->attr.retry_cnt + 1) * (4096ULL << qp->attr.timeout);
}

static void give_up(struct rc_qp *qp)
{
	if (!qp->connection.is_established)
		rc_qp_explain(
			qp,
			"QP %u at its peer does not answer; it needs EFA_RC too, and to be in RTR with this QP's GID and number; after a RESET, both ends must connect anew",
			qp->link.peer_qp_num);
	rc_requester_fail(qp, qp->requester.retired, IBV_WC_RETRY_EXC_ERR, 0);
}

void rc_connection_tick(struct rc_qp *qp, uint64_t now)
{
	struct rc_connection *connection = &qp->connection;
	enum rc_type probe = connection->is_established ? RC_PROBE : RC_HELLO;

	if (qp->health != RC_WORKING || !rc_requester_waits(qp)) {
		connection->silent_since = 0;
		return;
	}
	if (connection->was_heard || !connection->silent_since) {
		connection->was_heard = false;
		connection->silent_since = now;
		connection->probe_at = now + PROBE_INTERVAL;
	}
	if (connection->is_unreachable) {
		if (connection->is_established ||
		    has_tried_enough(qp, now - connection->silent_since))
			return give_up(qp);
		connection->is_unreachable = false;
	} else if (now < connection->probe_at || connection->controls) {
		return;
	}
	connection->owed |= RC_OWED(probe);
	connection->probe_at = now + PROBE_INTERVAL;
}
