/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An RC queue pair. Its requester works through the send queue, its responder
 * executes the peer's requests, and its connection carries what is neither.
 * All counts of requests and packets wrap.
 */
#ifndef EFA_RC_QP_H
#define EFA_RC_QP_H

#include "buffers.h"
#include "link.h"

/* A request in the send queue. */
struct rc_request {
	uint64_t wr_id;
	uint64_t remote_addr, operand, swap;
	uint32_t rkey, length;
	__be32 imm;
	uint8_t opcode; /* enum ibv_wr_opcode */
	uint8_t flags; /* enum ibv_send_flags */
	uint8_t sges;

	/* The requester's, from when it begins the request */
	uint8_t status, vendor_err; /* enum ibv_wc_status, and the card's own */
	bool is_native; /* the card's own RDMA moves its data */
	bool needs_ack; /* it could fail at the responder */
	bool owes_imm;
	uint32_t pending; /* requests to the card, and responses */
	uint32_t tail; /* the last bytes of a native write, until they go */
	uint32_t first_packet, packets;

	struct ibv_sge sge[]; /* or the inline data */
};

/* A part of a read, or an atomic, that awaits its response. */
struct rc_awaited {
	uint32_t number, request, offset, size;
};

/*
 * Each count of requests is at most the next: freed, retired, placed, issued,
 * posted. See requester.c.
 */
struct rc_requester {
	void *requests;
	uint32_t mask, stride; /* constant */
	_Atomic uint32_t freed; /* also read by a poster, without the lock */
	uint32_t retired, placed, issued, posted;

	bool has_begun; /* the request at issued */
	uint32_t offset; /* how much of that has gone */
	bool is_halted; /* nothing from halt on is issued */
	uint32_t halt;
	uint32_t read_end; /* just past the last read or atomic */
	uint32_t write_end, native_read_end; /* past the last native ones */
	/* Covers what native writes between placed and issued may touch. */
	uint64_t written_start, written_end;

	uint32_t packets; /* numbered so far */
	uint32_t ack_end; /* just past the last that native requests wait for */
	uint32_t messages; /* that take a receive */
	uint32_t awaited_mask; /* of those in use */
	struct rc_awaited awaited[RC_MAX_AWAITED];
};

struct rc_receive {
	uint64_t wr_id;
	uint32_t sges, length; /* cut down to RC_MAX_MESSAGE */
	struct ibv_sge sge[RC_MAX_SGE]; /* a queue keeps only max_sge */
};

/* A QP's own, or a shared one. */
struct rc_receive_queue {
	void *receives;
	struct ibv_pd *pd;
	uint32_t depth, max_sge; /* constant */
	uint32_t taken, posted;
	uint32_t room; /* the size of the smallest so far */
};

struct rc_srq {
	struct ibv_srq ibv;
	struct rc_receive_queue queue;
	atomic_uint users; /* under control */
	uint32_t limit, events;
	bool is_awaited; /* a QP may be holding a message for it */
};

struct rc_held {
	struct rc_packet packet;
	struct rc_buffer *buffer; /* NULL if the packet has not come */
};

struct rc_responder {
	struct rc_receive_queue own;
	uint32_t executed;
	struct rc_held held[RC_WINDOW]; /* by number */
	bool is_refusing; /* a request has failed, so later ones are dropped */
	bool is_starved; /* the next request has found no receive */
	uint64_t starved_since; /* the thread's; 0 until it has seen that */
	bool has_reported_first;

	bool has_receive; /* a message is under way, or has failed */
	uint32_t length, received; /* its bytes in all, and so far */
	enum ibv_wc_status receive_status;
	struct rc_receive receive;
};

/* Control packets that are yet to be sent, as bits by their type */
#define RC_OWED(type) (1U << (type))

struct rc_connection {
	uint32_t nonce, id;
	bool has_peer; /* from a hello, which may be an old one */
	bool is_established;
	struct rc_greeting peer;
	uint32_t packet_size;
	/* The latest of the peer's counts, as struct rc_header has them */
	uint32_t executed, receives, room;

	uint32_t owed;
	uint32_t controls, responses; /* in flight */
	uint32_t told_executed;
	uint32_t revision, peer_revision; /* of each end's greeting */
	uint32_t refused_id;
	uint8_t nak_status;

	bool has_greeted, was_heard, is_unreachable;
	/* The thread's: when the peer's silence began, or 0; the next probe */
	uint64_t silent_since, probe_at;
};

/* The way to ERR, on which each step waits for the card. See state.c. */
enum rc_health {
	RC_WORKING,
	RC_TELLING, /* the peer */
	RC_DRAINING, /* the card is flushing the link */
	RC_FAILED,
};

struct rc_qp {
	struct verbs_qp ibv;
	/* Constant */
	struct rc_engine *engine;
	struct rc_cq *send_cq, *recv_cq;
	struct rc_srq *srq;
	struct ibv_qp_cap cap;
	bool sig_all;

	/* The posters', who fill in requests beyond requester.posted */
	struct efa_lock batch_lock; /* needed only with ibv_wr_* */
	uint32_t batch_end;
	int batch_error;

	struct ibv_qp_attr attr; /* as it was set, but for qp_state */
	enum rc_health health;
	uint64_t step_ends; /* when the way to ERR stops waiting for the card */
	bool owes_drained_event, owes_fatal_event;
	enum ibv_event_type fatal_event;
	uint32_t events;
	bool is_busy;
	struct list_node link_all, link_busy;

	struct rc_requester requester;
	struct rc_connection connection;
	struct rc_responder responder;
	struct rc_link link;
};

static inline struct rc_qp *to_rc_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct rc_qp, ibv.qp);
}

static inline struct rc_srq *to_rc_srq(struct ibv_srq *srq)
{
	return container_of(srq, struct rc_srq, ibv);
}

EFA_INLINE struct rc_request *rc_request_at(const struct rc_qp *qp,
					    uint32_t count)
{
	const struct rc_requester *requester = &qp->requester;

	return requester->requests +
	       (size_t)(count & requester->mask) * requester->stride;
}

/* The place of the packet that is next to be executed */
EFA_INLINE struct rc_held *rc_responder_next(struct rc_qp *qp)
{
	return &qp->responder.held[qp->responder.executed % RC_WINDOW];
}

/* Both kinds of atomic, and a read: what the responder answers with data. */
EFA_INLINE bool rc_fetches(const struct rc_request *request)
{
	return request->opcode >= IBV_WR_RDMA_READ;
}

EFA_INLINE struct rc_buffers rc_request_buffers(
	const struct rc_qp *qp, const struct rc_request *request)
{
	return (struct rc_buffers){ qp->ibv.qp.pd, request->sge,
				    request->sges };
}

/* Takes a slot, and starts a packet in it. */
EFA_INLINE struct rc_slot *rc_packet_begin(struct rc_qp *qp,
					   enum rc_purpose purpose,
					   enum rc_type type)
{
	struct rc_slot *slot = rc_link_take(&qp->link, purpose);
	struct rc_header *header = rc_slot_append(slot, sizeof(*header));
	const struct rc_responder *responder = &qp->responder;

	*header = (struct rc_header){
		.version = RC_VERSION,
		.type = type,
		.connection = qp->connection.id,
		.executed = responder->executed,
		.receives = responder->own.posted,
		.room = responder->own.room,
	};
	if (type != RC_REFUSAL)
		qp->connection.told_executed = responder->executed;
	return slot;
}

#define rc_qp_explain(qp, format, ...)                                        \
	efa_explain((qp)->engine->ctx, "QP %u: " format, (qp)->ibv.qp.qp_num, \
		    ##__VA_ARGS__)

#define rc_qp_refuse(qp, ...) (rc_qp_explain(qp, __VA_ARGS__), EINVAL)

/* engine.c */
/* Does all that the QP's state allows, and hands the result to the card. */
void rc_advance(struct rc_qp *qp);

/* create.c, without the lock */
void rc_qps_free(struct rc_engine *engine);

/* state.c */
/* Starts the way to ERR. */
void rc_fail(struct rc_qp *qp);
/* The same, for a cause that no completion tells the caller of. */
void rc_fail_loudly(struct rc_qp *qp, enum ibv_event_type event);
/* For a card that is gone, and so will complete nothing more. */
void rc_fail_all(struct rc_engine *engine);
void rc_advance_failure(struct rc_qp *qp);
/*
 * Lets the QP finish what it owes its peer, any failure, and for @patience what
 * it has posted. It waits within a bound, and lets go of the lock meanwhile.
 */
void rc_settle(struct rc_qp *qp, uint64_t patience);
/* Settles, closes the link, and forgets every request and completion. */
void rc_forget(struct rc_qp *qp);

/* connection.c */
void rc_connection_start(struct rc_qp *qp);
void rc_connection_receive(struct rc_qp *qp, struct rc_buffer *buffer,
			   const struct ibv_wc *wc);
/* The card has completed a control packet or a response. */
void rc_connection_sent(struct rc_qp *qp, const struct rc_slot *slot,
			const struct ibv_wc *wc);
void rc_connection_send_owed(struct rc_qp *qp);
/* For a packet that no correct peer sends. */
void rc_connection_break(struct rc_qp *qp, const char *what);
/* The timers, here and in the responder */
void rc_connection_tick(struct rc_qp *qp, uint64_t now);

/* requester.c */
void rc_requester_advance(struct rc_qp *qp);

/* outcome.c */
void rc_requester_retire(struct rc_qp *qp);
void rc_requester_flush(struct rc_qp *qp);
/* The request of that count will complete with @status, after those before. */
void rc_requester_fail(struct rc_qp *qp, uint32_t count,
		       enum ibv_wc_status status, uint8_t vendor_err);
void rc_requester_sent(struct rc_qp *qp, const struct rc_slot *slot,
		       const struct ibv_wc *wc);
void rc_requester_take_response(struct rc_qp *qp,
				const struct rc_packet *packet);
/* The peer has failed the first packet that it has not executed. */
void rc_requester_take_nak(struct rc_qp *qp, enum ibv_wc_status status);

/* Whether only a packet from the peer can move the send queue on. */
EFA_INLINE bool rc_requester_waits(const struct rc_qp *qp)
{
	const struct rc_connection *connection = &qp->connection;
	const struct rc_requester *requester = &qp->requester;
	uint32_t end = qp->attr.qp_state == IBV_QPS_RTS ?
			       requester->posted :
			       requester->issued + requester->has_begun;

	return requester->retired != end &&
	       RC_SLOTS - qp->link.free_count ==
		       connection->controls + connection->responses;
}

/* responder.c */
/* Returns whether it has kept the buffer. */
bool rc_responder_hold(struct rc_qp *qp, const struct rc_packet *packet,
		       struct rc_buffer *buffer);
void rc_responder_execute(struct rc_qp *qp);
void rc_responder_flush(struct rc_qp *qp);
void rc_responder_tick(struct rc_qp *qp, uint64_t now);

/* receive.c */
int rc_receive_queue_init(struct rc_receive_queue *queue, struct ibv_pd *pd,
			  uint32_t depth, uint32_t max_sge);
/* Moves the QP's next receive to responder.receive, if there is one. */
bool rc_receive_take(struct rc_qp *qp);

/* post.c */
void rc_wr_init(struct rc_qp *qp);

#endif
