/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The link: the SRD queue pair under an RC one, with its registered memory.
 *
 * Each request to the card takes a slot, which has room for a packet's headers
 * and a little data. Each packet that arrives takes a buffer.
 */
#ifndef EFA_RC_LINK_H
#define EFA_RC_LINK_H

#include "engine.h"
#include "packet.h"

enum {
	/* Requests that may be sent beyond those that the peer has executed */
	RC_WINDOW = 32,
	/* Reads and atomics, in packets, that may await their responses */
	RC_MAX_AWAITED = 8,
	RC_MAX_CONTROLS = 4,
	/* So the card always finds a buffer, even with every request held. */
	RC_BUFFERS = RC_WINDOW + RC_MAX_AWAITED + RC_MAX_CONTROLS,
	RC_SLOTS = 64,
	/* What the requester leaves, so that it never blocks an answer */
	RC_SPARE_SLOTS = RC_MAX_AWAITED + RC_MAX_CONTROLS,
	RC_SLOT_SIZE = RC_MAX_HEADERS + RC_MAX_INLINE,
	/* What one link can put in its hardware CQ */
	RC_LINK_ENTRIES = RC_SLOTS + RC_BUFFERS,
};

enum rc_purpose {
	RC_FOR_REQUEST, /* one of the caller's, whether a packet or RDMA */
	RC_FOR_RESPONSE,
	RC_FOR_CONTROL,
};

struct rc_slot {
	struct rc_qp *qp;
	struct rc_slot *next_free;
	void *bytes;
	enum rc_purpose purpose;
	uint32_t request; /* its count in the send queue */
	uint32_t retries;

	/* What the card is asked, kept in case it has to be asked again */
	enum efa_io_op op;
	uint32_t sges; /* 0 in a free slot */
	uint32_t rkey;
	uint64_t remote_addr;
	struct ibv_sge sge[EFA_IO_TX_BUFS];
};

struct rc_buffer {
	struct rc_qp *qp;
	struct ibv_recv_wr wr;
	struct ibv_sge sge;
};

struct rc_link {
	/* Constant */
	struct ibv_qp_ex *srd;
	struct ibv_mr *mr;
	struct efa_mapping memory;

	/* From RTR on */
	struct ibv_ah *ah;
	uint32_t peer_qp_num, peer_qkey;
	bool is_open; /* or else its completions are ignored */
	bool can_post; /* the card is not flushing it */

	bool has_batch; /* posts that wait for rc_link_flush() */
	uint32_t free_count;
	struct rc_slot *free_slots;
	struct ibv_recv_wr *used_buffers; /* to be posted again */
	struct rc_slot slots[RC_SLOTS];
	struct rc_buffer buffers[RC_BUFFERS];
};

/* These four enter the kernel, and run under control with the link closed. */
int rc_link_create(struct rc_qp *qp, struct ibv_pd *pd);
int rc_link_destroy(struct rc_qp *qp);
/* Aims a link in RESET at its peer. */
int rc_link_connect(struct rc_qp *qp, const struct ibv_qp_attr *attr);
int rc_link_reset(struct rc_link *link);

/* Frees every slot and buffer of a link that has been connected. */
void rc_link_open(struct rc_link *link);
/* Makes the card flush its requests and take no more packets. */
int rc_link_stop(struct rc_link *link);

/*
 * Whether the packet of that completion came from the peer's QP. The card may
 * not name a new address handle at first, but greetings are sent again.
 */
EFA_INLINE bool rc_link_is_peer(const struct rc_link *link,
				const struct ibv_wc *wc)
{
	return wc->src_qp == link->peer_qp_num &&
	       wc->slid == to_efa_ah(link->ah)->ahn;
}

EFA_INLINE bool rc_link_has_slot(const struct rc_link *link,
				 enum rc_purpose purpose)
{
	return link->can_post &&
	       link->free_count >
		       (purpose == RC_FOR_REQUEST ? RC_SPARE_SLOTS : 0);
}

/* A slot for a packet, whose first SGE is its own bytes, so far none. */
EFA_INLINE struct rc_slot *rc_link_take(struct rc_link *link,
					enum rc_purpose purpose)
{
	struct rc_slot *slot = link->free_slots;

	link->free_slots = slot->next_free;
	link->free_count--;
	slot->purpose = purpose;
	slot->retries = 0;
	slot->op = EFA_IO_SEND;
	slot->sges = 1;
	slot->sge[0] =
		(struct ibv_sge){ (uintptr_t)slot->bytes, 0, link->mr->lkey };
	return slot;
}

/* Adds @size of the slot's own bytes to its packet, and returns them. */
EFA_INLINE void *rc_slot_append(struct rc_slot *slot, uint32_t size)
{
	void *end = slot->bytes + slot->sge[0].length;

	slot->sge[0].length += size;
	return end;
}

EFA_INLINE void rc_link_give_slot(struct rc_link *link, struct rc_slot *slot)
{
	slot->sges = 0;
	slot->next_free = link->free_slots;
	link->free_slots = slot;
	link->free_count++;
}

EFA_INLINE void rc_link_give_buffer(struct rc_link *link,
				    struct rc_buffer *buffer)
{
	buffer->wr.next = link->used_buffers;
	link->used_buffers = &buffer->wr;
}

EFA_INLINE void rc_link_post(struct rc_link *link, struct rc_slot *slot)
{
	struct ibv_qp_ex *srd = link->srd;

	if (!link->has_batch)
		ibv_wr_start(srd);
	link->has_batch = true;
	srd->wr_id = (uintptr_t)slot;
	if (slot->op == EFA_IO_SEND)
		ibv_wr_send(srd);
	else if (slot->op == EFA_IO_RDMA_WRITE)
		ibv_wr_rdma_write(srd, slot->rkey, slot->remote_addr);
	else
		ibv_wr_rdma_read(srd, slot->rkey, slot->remote_addr);
	if (slot->op == EFA_IO_SEND && slot->sges == 1 &&
	    slot->sge[0].length <= to_efa_qp(&srd->qp_base)->sq.max_inline)
		ibv_wr_set_inline_data(srd, slot->bytes, slot->sge[0].length);
	else if (slot->sges == 1)
		ibv_wr_set_sge(srd, slot->sge->lkey, slot->sge->addr,
			       slot->sge->length);
	else
		ibv_wr_set_sge_list(srd, slot->sges, slot->sge);
	ibv_wr_set_ud_addr(srd, link->ah, link->peer_qp_num, link->peer_qkey);
}

/* Hands the card the used buffers, and then what has been posted. */
EFA_INLINE int rc_link_flush(struct rc_link *link)
{
	struct ibv_recv_wr *bad;
	int err = 0;

	if (link->used_buffers && link->can_post) {
		err = ibv_post_recv(&link->srd->qp_base, link->used_buffers,
				    &bad);
		link->used_buffers = NULL;
	}
	if (!link->has_batch)
		return err;
	link->has_batch = false;
	return ibv_wr_complete(link->srd) ?: err;
}

#endif
