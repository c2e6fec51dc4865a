// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ibv_poll_cq and extended polling.
 *
 * An empty poll takes no lock. An ordinary completion costs one comparison,
 * with its queue's fast_tag, and leaves the poll calls with no call of their
 * own. Each has one body: at anything unusual, its quick instance hands over to
 * its general one.
 */
#include <endian.h>
#include <string.h>

#include "cq.h"
#include "probe.h"

__thread char efa_thread __attribute__((tls_model("initial-exec")));

#define HEAD_OP(op) EFA_HEAD_FLAGS((op) << EFA_IO_CQE_OP_SHIFT)
#define HEAD_OP_MASK EFA_HEAD_FLAGS(EFA_IO_CQE_OP_MASK)
#define HEAD_UNSOLICITED EFA_HEAD_FLAGS(EFA_IO_CQE_UNSOLICITED)
/* Beside the tag, what is zero unless a completion needs more work. */
#define HEAD_FAST                                                      \
	(EFA_HEAD_TAG | (uint64_t)UINT8_MAX << EFA_HEAD_STATUS_SHIFT | \
	 HEAD_UNSOLICITED | HEAD_OP(EFA_IO_RDMA_READ))

enum outcome {
	EMPTY,
	UNUSUAL, /* for the quick instance; nothing has been done */
	SKIPPED,
	TAKEN,
};

static const uint8_t statuses[UINT8_MAX + 1] = {
/* Relative to the status of an unknown code, so that those can be left out. */
#define STATUS(code, name, wc, meaning) \
	[code] = IBV_WC_##wc ^ IBV_WC_GENERAL_ERR,
	EFA_IO_STATUSES(STATUS)
#undef STATUS
};

EFA_INLINE uint8_t vendor_err_of(uint64_t head)
{
	return head >> EFA_HEAD_STATUS_SHIFT;
}

EFA_INLINE enum ibv_wc_status status_of(uint64_t head)
{
	return statuses[vendor_err_of(head)] ^ IBV_WC_GENERAL_ERR;
}

EFA_INLINE uint32_t qp_num_of(uint64_t head)
{
	return (uint16_t)(head >> EFA_HEAD_QP_SHIFT);
}

EFA_INLINE bool is_op(uint64_t head, enum efa_io_op op)
{
	return (head & HEAD_OP_MASK) == HEAD_OP(op);
}

EFA_INLINE enum ibv_wc_opcode opcode_of(uint64_t head)
{
	bool write = is_op(head, EFA_IO_RDMA_WRITE);

	if (head & EFA_HEAD_RECV)
		return write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
	if (write)
		return IBV_WC_RDMA_WRITE;
	return is_op(head, EFA_IO_RDMA_READ) ? IBV_WC_RDMA_READ : IBV_WC_SEND;
}

EFA_INLINE uint32_t byte_len_of(const struct efa_completion *c)
{
	uint32_t length = c->head >> EFA_HEAD_LENGTH_SHIFT;

	if (!(c->head & EFA_HEAD_RECV))
		return is_op(c->head, EFA_IO_RDMA_READ) ? c->source >> 32 : 0;
	if (unlikely(is_op(c->head, EFA_IO_RDMA_WRITE)))
		length |= (uint32_t)c->extra[0] << 16;
	return length;
}

EFA_INLINE bool has_imm(uint64_t head)
{
	const uint64_t both =
		EFA_HEAD_RECV | EFA_HEAD_FLAGS(EFA_IO_CQE_HAS_IMM);

	return (head & both) == both;
}

EFA_INLINE __be32 imm_of(const struct efa_completion *c)
{
	return htobe32(has_imm(c->head) ? c->source >> 32 : 0);
}

EFA_INLINE uint16_t slid_of(const struct efa_completion *c)
{
	return c->head & EFA_HEAD_RECV ? c->source : 0;
}

EFA_INLINE uint16_t src_qp_of(const struct efa_completion *c)
{
	return c->head & EFA_HEAD_RECV ? c->source >> 16 : 0;
}

EFA_INLINE void copy_entry(struct efa_completion *c, const void *entry,
			   uint64_t head)
{
	const uint64_t *words = entry;

	efa_cq_read_fence();
	*c = (struct efa_completion){ head, words[1], { words[2], words[3] } };
	efa_cq_read_fence();
}

/* Whatever is not a plain success. @keep says to leave the entry in the ring.
 */
EFA_INLINE enum outcome take_unusual(struct efa_cq *cq, struct efa_ring *ring,
				     uint64_t position, uint64_t head,
				     struct efa_completion *c, uint64_t *wr_id,
				     bool *keep)
{
	struct efa_wq *wq = efa_ring_owner(ring, position, head);
	bool tracked = head & EFA_ID_TRACKED;
	uint32_t id = head & (EFA_ID_TRACKED - 1);

	if (!wq)
		return SKIPPED;
	if (cq->external)
		udma_from_device_barrier();
	else
		wq->fast_tag = wq->tag;
	copy_entry(c, efa_ring_entry(ring, position), head);
	if (cq->external)
		udma_from_device_barrier();

	*wr_id = 0;
	if (head & EFA_HEAD_RECV && head & HEAD_UNSOLICITED)
		return TAKEN;
	if (id >= wq->depth || (tracked && !wq->track))
		return SKIPPED;
	if (tracked) {
		if (!efa_track_complete(wq, &head))
			return SKIPPED;
		c->head = head;
		id = (uint16_t)head;
	}
	if (!(head & EFA_HEAD_RECV) && is_op(head, EFA_IO_RDMA_READ))
		c->source = wq->read_lengths && !vendor_err_of(head) ?
				    (uint64_t)wq->read_lengths[id] << 32 :
				    0;
	*wr_id = efa_wq_retire(wq, id);
	*keep = tracked && efa_track_has_more(wq);
	return TAKEN;
}

/* Takes the entry at @position and moves that on, but tells nobody so. */
EFA_INLINE enum outcome take(struct efa_cq *cq, struct efa_ring *ring,
			     uint64_t *position, struct efa_completion *c,
			     uint64_t *wr_id, bool general)
{
	enum outcome outcome = TAKEN;
	bool keep = false;
	struct efa_wq *wq;
	uint64_t head;

	if (!efa_ring_peek(ring, *position, &head))
		return EMPTY;
	wq = efa_ring_lookup(ring, head);
	if (likely((head & HEAD_FAST) == wq->fast_tag &&
		   (uint16_t)head < wq->depth)) {
		copy_entry(c, efa_ring_entry(ring, *position), head);
		*wr_id = efa_wq_retire(wq, (uint16_t)head);
	} else if (general) {
		outcome = take_unusual(cq, ring, *position, head, c, wr_id,
				       &keep);
	} else {
		return UNUSUAL;
	}
	if (outcome == TAKEN)
		efa_probe_completion(qp_num_of(c->head), *wr_id,
				     general ? vendor_err_of(c->head) : 0);
	*position += !keep;
	return outcome;
}

/* The first ring that has an entry, from the one whose turn it is. */
EFA_INLINE struct efa_ring *find_ready(struct efa_cq *cq)
{
	struct efa_ring *first = efa_load_acquire(&cq->ring), *ring = first;
	uint64_t head;

	do {
		if (efa_ring_peek(ring, efa_load(&ring->consumed), &head))
			return ring;
		ring = efa_load_acquire(&ring->next);
	} while (ring != first);
	return NULL;
}

EFA_INLINE void pass_turn(struct efa_cq *cq, struct efa_ring *ring)
{
	efa_store_release(&cq->ring, efa_load_acquire(&ring->next));
}

static EFA_NOINLINE int finish_general(struct efa_cq *cq, int result)
{
	efa_cq_report(cq);
	efa_unlock(&cq->lock);
	return result;
}

/* Ends a poll of either kind, and returns @result. */
EFA_INLINE int finish(struct efa_cq *cq, int result)
{
	if (unlikely(!efa_load(&cq->plain)))
		return finish_general(cq, result);
	mmio_write32(cq->main.doorbell,
		     cq->main.consumed & EFA_IO_CQ_DB_COUNT_MASK);
	efa_unlock(&cq->lock);
	return result;
}

EFA_INLINE void fill_wc(struct ibv_wc *wc, const struct efa_completion *c,
			uint64_t wr_id, bool general)
{
	*wc = (struct ibv_wc){
		.wr_id = wr_id,
		.status = general ? status_of(c->head) : IBV_WC_SUCCESS,
		.opcode = opcode_of(c->head),
		.vendor_err = general ? vendor_err_of(c->head) : 0,
		.byte_len = byte_len_of(c),
		.imm_data = imm_of(c),
		.qp_num = qp_num_of(c->head),
		.src_qp = src_qp_of(c),
		.wc_flags = has_imm(c->head) ? IBV_WC_WITH_IMM : 0,
		.slid = slid_of(c),
	};
}

static int poll_general(struct efa_cq *cq, struct efa_ring *ring,
			struct ibv_wc *wc, int done, int wanted);

EFA_INLINE int poll_body(struct efa_cq *cq, struct efa_ring *ring,
			 struct ibv_wc *wc, int done, int wanted, bool general)
{
	do {
		uint64_t start = efa_load(&ring->consumed), position = start;
		enum outcome outcome;

		do {
			struct efa_completion c;
			uint64_t wr_id;

			outcome =
				take(cq, ring, &position, &c, &wr_id, general);
			if (outcome == TAKEN)
				fill_wc(&wc[done++], &c, wr_id, general);
		} while (outcome >= SKIPPED && done < wanted);
		efa_ring_consume_to(ring, position, position - start);
		if (unlikely(outcome == UNUSUAL))
			return poll_general(cq, ring, wc, done, wanted);
		pass_turn(cq, ring);
	} while (done < wanted && (ring = find_ready(cq)));
	return finish(cq, done);
}

static EFA_NOINLINE int poll_general(struct efa_cq *cq, struct efa_ring *ring,
				     struct ibv_wc *wc, int done, int wanted)
{
	return poll_body(cq, ring, wc, done, wanted, true);
}

static EFA_NOINLINE int poll_quick(struct efa_cq *cq, int wanted,
				   struct ibv_wc *wc, struct efa_ring *ring)
{
	efa_lock(&cq->lock);
	return poll_body(cq, ring, wc, 0, wanted, false);
}

static int efa_poll_cq(struct ibv_cq *ibv, int wanted, struct ibv_wc *wc)
{
	struct efa_cq *cq = to_efa_cq(ibv);
	struct efa_ring *ring = find_ready(cq);

	return ring && wanted > 0 ? poll_quick(cq, wanted, wc, ring) : 0;
}

static struct efa_cq *ex_to_efa_cq(struct ibv_cq_ex *ex)
{
	return container_of(ex, struct efa_cq, ibv.cq_ex);
}

EFA_INLINE int close_poll(struct efa_cq *cq, int result)
{
	efa_store(&cq->poller, NULL);
	return finish(cq, result);
}

static int next_general(struct efa_cq *cq, bool starting);

/* A start that fails has to end the poll itself. */
EFA_INLINE int next_body(struct efa_cq *cq, struct efa_ring *ring,
			 bool starting, bool general)
{
	for (; ring; ring = find_ready(cq)) {
		uint64_t start = efa_load(&ring->consumed), position = start;
		enum outcome outcome = take(cq, ring, &position, &cq->current,
					    &cq->ibv.cq_ex.wr_id, general);

		if (!general && unlikely(outcome != TAKEN))
			return next_general(cq, starting);
		efa_ring_consume_to(ring, position, position - start);
		pass_turn(cq, ring);
		if (outcome == TAKEN) {
			cq->ibv.cq_ex.status =
				general ? status_of(cq->current.head) :
					  IBV_WC_SUCCESS;
			return 0;
		}
	}
	return starting ? close_poll(cq, ENOENT) : ENOENT;
}

static EFA_NOINLINE int next_general(struct efa_cq *cq, bool starting)
{
	return next_body(cq, find_ready(cq), starting, true);
}

static EFA_COLD int refuse_poll(struct efa_cq *cq)
{
	return efa_refuse(efa_cq_context(cq), EINVAL,
			  "ibv_start_poll: comp_mask must be 0");
}

static int efa_start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	struct efa_cq *cq = ex_to_efa_cq(ex);
	struct efa_ring *ring;

	if (unlikely(attr->comp_mask))
		return refuse_poll(cq);
	ring = find_ready(cq);
	if (!ring)
		return ENOENT;
	efa_lock(&cq->lock);
	efa_store(&cq->poller, &efa_thread);
	return next_body(cq, ring, true, false);
}

static int efa_next_poll(struct ibv_cq_ex *ex)
{
	struct efa_cq *cq = ex_to_efa_cq(ex);

	return next_body(cq, find_ready(cq), false, false);
}

static void efa_end_poll(struct ibv_cq_ex *ex)
{
	close_poll(ex_to_efa_cq(ex), 0);
}

static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex *ex)
{
	return opcode_of(ex_to_efa_cq(ex)->current.head);
}

static uint32_t read_vendor_err(struct ibv_cq_ex *ex)
{
	return vendor_err_of(ex_to_efa_cq(ex)->current.head);
}

static uint32_t read_byte_len(struct ibv_cq_ex *ex)
{
	return byte_len_of(&ex_to_efa_cq(ex)->current);
}

static __be32 read_imm_data(struct ibv_cq_ex *ex)
{
	return imm_of(&ex_to_efa_cq(ex)->current);
}

static uint32_t read_qp_num(struct ibv_cq_ex *ex)
{
	return qp_num_of(ex_to_efa_cq(ex)->current.head);
}

static uint32_t read_src_qp(struct ibv_cq_ex *ex)
{
	return src_qp_of(&ex_to_efa_cq(ex)->current);
}

static unsigned int read_wc_flags(struct ibv_cq_ex *ex)
{
	return has_imm(ex_to_efa_cq(ex)->current.head) ? IBV_WC_WITH_IMM : 0;
}

static uint32_t read_slid(struct ibv_cq_ex *ex)
{
	return slid_of(&ex_to_efa_cq(ex)->current);
}

static uint8_t read_zero(struct ibv_cq_ex *ex)
{
	return 0;
}

static int read_sgid(struct efadv_cq *dv, union ibv_gid *sgid)
{
	struct efa_cq *cq = container_of(dv, struct efa_cq, dv);

	if (slid_of(&cq->current) != EFA_IO_NO_AH ||
	    !(cq->create_flags & EFA_CREATE_CQ_WITH_SGID))
		return -ENOENT;
	memcpy(sgid->raw, cq->current.extra, sizeof(sgid->raw));
	return 0;
}

static bool is_unsolicited(struct efadv_cq *dv)
{
	return container_of(dv, struct efa_cq, dv)->current.head &
	       HEAD_UNSOLICITED;
}

/* Every reader is there, asked for or not: none costs anything until called. */
void efa_poll_init(struct efa_cq *cq)
{
	struct ibv_cq_ex *ex = &cq->ibv.cq_ex;

	ex->start_poll = efa_start_poll;
	ex->next_poll = efa_next_poll;
	ex->end_poll = efa_end_poll;
	ex->read_opcode = read_opcode;
	ex->read_vendor_err = read_vendor_err;
	ex->read_byte_len = read_byte_len;
	ex->read_imm_data = read_imm_data;
	ex->read_qp_num = read_qp_num;
	ex->read_src_qp = read_src_qp;
	ex->read_wc_flags = read_wc_flags;
	ex->read_slid = read_slid;
	ex->read_sl = read_zero;
	ex->read_dlid_path_bits = read_zero;
	cq->dv.wc_read_sgid = read_sgid;
	cq->dv.wc_is_unsolicited = is_unsolicited;
}

const struct verbs_context_ops efa_poll_ops = {
	.poll_cq = efa_poll_cq,
};
