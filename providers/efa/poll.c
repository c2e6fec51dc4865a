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

#include "probe.h"
#include "unsignalled.h"

#define HEAD_UNSOLICITED EFA_HEAD_FLAGS(EFA_IO_CQE_UNSOLICITED)
/* The tag, the id, and what is zero in an ordinary completion. */
#define HEAD_FAST                                       \
	(EFA_HEAD_TAG | UINT16_MAX | HEAD_UNSOLICITED | \
	 (uint64_t)UINT8_MAX << EFA_HEAD_STATUS_SHIFT)

enum outcome {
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

/* Of the three operations that user queues have, only a write sets this bit. */
EFA_INLINE bool is_write(uint64_t head)
{
	return head & EFA_HEAD_FLAGS(EFA_IO_RDMA_WRITE << EFA_IO_CQE_OP_SHIFT);
}

/* A read completes as IBV_WC_SEND. libfabric hangs or errs on anything else. */
EFA_INLINE enum ibv_wc_opcode opcode_of(uint64_t head)
{
	_Static_assert(IBV_WC_RECV_RDMA_WITH_IMM ==
				       (IBV_WC_RECV | IBV_WC_RDMA_WRITE) &&
			       !IBV_WC_SEND,
		       "opcodes combine as bits");

	return (head & EFA_HEAD_RECV ? IBV_WC_RECV : 0) |
	       (is_write(head) ? IBV_WC_RDMA_WRITE : 0);
}

EFA_INLINE uint32_t byte_len_of(const struct efa_completion *c)
{
	uint32_t length = c->head >> EFA_HEAD_LENGTH_SHIFT;

	if (!(c->head & EFA_HEAD_RECV))
		return 0;
	if (unlikely(is_write(c->head)))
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

/*
 * Each verb takes a completion out of the ring in its own way: ibv_poll_cq to
 * @wc, and extended polling, which has none, to cq->current.
 */
EFA_INLINE void deliver(struct efa_cq *cq, struct ibv_wc *wc,
			const struct efa_completion *c, uint64_t head,
			uint64_t wr_id, bool extended, bool general)
{
	enum ibv_wc_status status = general ? status_of(head) : IBV_WC_SUCCESS;
	uint32_t vendor_err = general ? vendor_err_of(head) : 0;
	enum ibv_wc_opcode opcode = opcode_of(head);

	efa_probe_completion(qp_num_of(head), wr_id, vendor_err);
	if (extended) {
		cq->ibv.cq_ex.wr_id = wr_id;
		cq->ibv.cq_ex.status = status;
		cq->opcode = opcode;
		return;
	}
	memset(wc, 0, sizeof(*wc));
	wc->wr_id = wr_id;
	wc->status = status;
	wc->vendor_err = vendor_err;
	wc->qp_num = qp_num_of(head);
	wc->opcode = opcode;
	wc->byte_len = byte_len_of(c);
	if (head & EFA_HEAD_RECV) {
		wc->src_qp = src_qp_of(c);
		wc->slid = slid_of(c);
		if (has_imm(head)) {
			wc->imm_data = imm_of(c);
			wc->wc_flags = IBV_WC_WITH_IMM;
		}
	}
}

EFA_INLINE void copy_entry(struct efa_completion *c, const uint64_t *words,
			   uint64_t head, bool external)
{
	efa_cq_read_fence(external);
	c->head = head;
	efa_cq_read_words(&c->source, words + 1, 1);
	efa_cq_read_words(c->extra, words + 2, 2);
}

/* The 64 bits that a caller has put in a send descriptor of its own making. */
EFA_INLINE uint64_t wide_id_of(const struct efa_completion *c)
{
	return (uint16_t)c->head | c->head >> EFA_HEAD_LENGTH_SHIFT << 16 |
	       c->source << 32;
}

/* Any entry at all. It moves @position on, unless the entry has more to give.
 */
EFA_INLINE enum outcome take_general(struct efa_cq *cq, struct efa_ring *ring,
				     uint64_t *position, uint64_t head,
				     struct efa_completion *c, uint64_t *wr_id)
{
	struct efa_wq *wq = efa_ring_lookup(ring, head & EFA_HEAD_TAG);
	uint32_t slot = (uint16_t)head ^ wq->generation;
	bool tracked = wq->track && slot & EFA_ID_TRACKED;
	uint64_t at = (*position)++;

	if (unlikely(wq->tag != (head & EFA_HEAD_TAG) || at < wq->birth))
		return SKIPPED;
	copy_entry(c, efa_ring_entry(ring, at), head, cq->external);
	*wr_id = 0;
	if (head & EFA_HEAD_RECV && head & HEAD_UNSOLICITED)
		return TAKEN;
	if (unlikely(!efa_load(&wq->is_used) && efa_load(&wq->is_shown))) {
		*wr_id = wide_id_of(c);
		return TAKEN;
	}

	if (tracked)
		slot ^= EFA_ID_TRACKED;
	/* That is so for every id of another generation. */
	if (unlikely(slot >= wq->depth))
		return SKIPPED;
	/* Later entries lie beyond the queue's birth too. */
	if (!cq->external)
		wq->fast_tag = wq->tag | wq->generation;
	if (tracked) {
		if (!efa_track_complete(wq, slot, &head))
			return SKIPPED;
		c->head = head;
		slot = head & wq->id_mask;
	}
	*wr_id = efa_wq_retire(wq, slot, slot | wq->generation);
	if (tracked && efa_track_has_more(wq))
		--*position;
	return TAKEN;
}

/* Takes the entry at @position and moves that on, but tells nobody so. */
EFA_INLINE enum outcome take(struct efa_cq *cq, struct efa_ring *ring,
			     uint64_t *position, uint64_t head,
			     struct ibv_wc *wc, bool extended, bool general)
{
	struct efa_completion local, *c = extended ? &cq->current : &local;
	uint64_t wr_id;

	if (general) {
		if (take_general(cq, ring, position, head, c, &wr_id) != TAKEN)
			return SKIPPED;
	} else {
		const void *entry = efa_ring_entry(ring, *position);
		struct efa_wq *wq = efa_ring_lookup(ring, head & HEAD_FAST);
		/* Any other difference from the fast_tag makes this too large.
		 */
		uint64_t slot = (head & HEAD_FAST) ^ wq->fast_tag;

		if (unlikely(slot >= wq->depth))
			return UNUSUAL;
		copy_entry(c, entry, head, false);
		wr_id = efa_wq_retire(wq, slot, head);
		++*position;
	}
	deliver(cq, wc, c, general ? c->head : head, wr_id, extended, general);
	return TAKEN;
}

/* An entry that the card has written. */
struct ready {
	struct efa_ring *ring;
	uint64_t position, head;
};

EFA_INLINE bool look_at(struct efa_ring *ring, struct ready *ready)
{
	ready->ring = ring;
	ready->position = efa_load(&ring->consumed);
	return efa_ring_peek(ring, ready->position, &ready->head);
}

/* Looks at the rings from @ring on, stopping short of @end or after a circle.
 */
EFA_INLINE bool find_ready(struct efa_ring *ring, const struct efa_ring *end,
			   struct ready *ready)
{
	while (!look_at(ring, ready)) {
		ring = ring->next;
		if (likely(ring == end))
			return false;
	}
	return true;
}

EFA_INLINE bool find_any(struct efa_cq *cq, struct ready *ready)
{
	struct efa_ring *first = efa_load(&cq->ring);

	return find_ready(first, first, ready);
}

/*
 * Whether what was found without the lock is still there. Only a poller moves a
 * ring on, and the place never comes round again.
 */
EFA_INLINE bool lock_ready(struct efa_cq *cq, const struct ready *ready)
{
	if (!cq->lock.needed)
		return true;
	efa_acquire(&cq->lock);
	return efa_load(&ready->ring->consumed) == ready->position;
}

/* Consumes @ring up to @position, and gives the turn to the ring it returns. */
EFA_INLINE struct efa_ring *consume(struct efa_cq *cq, struct efa_ring *ring,
				    uint64_t position)
{
	struct efa_ring *next = ring->next;

	efa_store(&ring->consumed, position);
	/* With one ring, the next poll then need not wait for this store. */
	if (next != ring)
		efa_store(&cq->ring, next);
	return next;
}

/*
 * Ends a poll of either kind. Cards do without the count of consumed entries,
 * and the doorbell is uncached, so only a poll that ends on a completion rings.
 */
EFA_INLINE void finish(struct efa_cq *cq, bool on_completion)
{
	if (likely(on_completion && cq->doorbell))
		efa_cq_doorbell(cq, 0);
	efa_unlock(&cq->lock);
}

static int poll_general(struct efa_cq *cq, int wanted, struct ibv_wc *wc,
			int done);

/* Empties one ring after another. @wc has room for @wanted, and holds @done. */
EFA_INLINE int poll_body(struct efa_cq *cq, int wanted, struct ibv_wc *wc,
			 int done, struct ready ready, bool general)
{
	struct efa_ring *ring, *next;

	wc += done;
	do {
		uint64_t position = ready.position, head = ready.head;
		enum outcome outcome;

		ring = ready.ring;
		do {
			outcome = take(cq, ring, &position, head, wc, false,
				       general);
			if (outcome == TAKEN) {
				wc++;
				done++;
			}
		} while (outcome != UNUSUAL && done != wanted &&
			 efa_ring_peek(ring, position, &head));
		if (unlikely(outcome == UNUSUAL)) {
			efa_store(&ring->consumed, position);
			return poll_general(cq, wanted, wc - done, done);
		}
		next = consume(cq, ring, position);
	} while (done != wanted && next != ring &&
		 find_ready(next, ring, &ready));
	finish(cq, !general || done);
	return done;
}

static EFA_NOINLINE int poll_general(struct efa_cq *cq, int wanted,
				     struct ibv_wc *wc, int done)
{
	struct ready ready;

	if (find_any(cq, &ready))
		return poll_body(cq, wanted, wc, done, ready, true);
	finish(cq, done);
	return done;
}

EFA_INLINE int poll_quick(struct efa_cq *cq, int wanted, struct ibv_wc *wc,
			  struct ready ready)
{
	if (unlikely(!lock_ready(cq, &ready)))
		return poll_general(cq, wanted, wc, 0);
	return poll_body(cq, wanted, wc, 0, ready, false);
}

/* Apart from their caller, which then saves no register for an empty poll. */
static EFA_NOINLINE int poll_many(struct efa_cq *cq, int wanted,
				  struct ibv_wc *wc, struct efa_ring *ring,
				  uint64_t position, uint64_t head)
{
	return poll_quick(cq, wanted, wc,
			  (struct ready){ ring, position, head });
}

static EFA_NOINLINE int poll_one(struct efa_cq *cq, struct ibv_wc *wc,
				 struct efa_ring *ring, uint64_t position,
				 uint64_t head)
{
	return poll_quick(cq, 1, wc, (struct ready){ ring, position, head });
}

static int efa_poll_cq(struct ibv_cq *ibv, int wanted, struct ibv_wc *wc)
{
	struct efa_cq *cq = to_efa_cq(ibv);
	struct ready ready;

	if (!find_any(cq, &ready) || unlikely(wanted <= 0))
		return 0;
	if (wanted == 1)
		return poll_one(cq, wc, ready.ring, ready.position, ready.head);
	return poll_many(cq, wanted, wc, ready.ring, ready.position,
			 ready.head);
}

static struct efa_cq *ex_to_efa_cq(struct ibv_cq_ex *ex)
{
	return container_of(ex, struct efa_cq, ibv.cq_ex);
}

EFA_INLINE enum outcome take_next(struct efa_cq *cq, const struct ready *ready,
				  bool general)
{
	uint64_t position = ready->position;
	enum outcome outcome = take(cq, ready->ring, &position, ready->head,
				    NULL, true, general);

	if (outcome != UNUSUAL)
		consume(cq, ready->ring, position);
	return outcome;
}

/* A start that finds nothing has to end the poll itself. */
static EFA_NOINLINE int next_general(struct efa_cq *cq, bool starting)
{
	struct ready ready;

	while (find_any(cq, &ready))
		if (take_next(cq, &ready, true) == TAKEN)
			return 0;
	if (starting)
		finish(cq, false);
	else
		cq->ran_dry = true;
	return ENOENT;
}

static EFA_COLD int refuse_poll(struct efa_cq *cq)
{
	return efa_refuse(efa_cq_context(cq), EINVAL,
			  "ibv_start_poll: comp_mask must be 0");
}

static int efa_start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	struct efa_cq *cq = ex_to_efa_cq(ex);
	struct ready ready;
	bool still_there;

	if (unlikely(attr->comp_mask))
		return refuse_poll(cq);
	if (!find_any(cq, &ready))
		return ENOENT;
	still_there = lock_ready(cq, &ready);
	cq->ran_dry = false;
	if (likely(still_there && take_next(cq, &ready, false) == TAKEN))
		return 0;
	return next_general(cq, true);
}

static int efa_next_poll(struct ibv_cq_ex *ex)
{
	struct efa_cq *cq = ex_to_efa_cq(ex);
	struct ready ready;

	if (!find_any(cq, &ready)) {
		cq->ran_dry = true;
		return ENOENT;
	}
	if (likely(take_next(cq, &ready, false) == TAKEN))
		return 0;
	return next_general(cq, false);
}

static void efa_end_poll(struct ibv_cq_ex *ex)
{
	struct efa_cq *cq = ex_to_efa_cq(ex);

	finish(cq, !cq->ran_dry);
}

static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex *ex)
{
	return ex_to_efa_cq(ex)->opcode;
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

	if (slid_of(&cq->current) != EFA_IO_NO_AH || !cq->with_sgid)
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
