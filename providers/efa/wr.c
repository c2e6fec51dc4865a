// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ibv_wr_*. A batch can be aborted, so its descriptors are staged in host
 * memory and reach the ring only in ibv_wr_complete().
 *
 * Staged words are always stored whole, since reading a word back after a
 * narrower store stalls. Setters never ask whether the batch has failed: after
 * a builder has, they go on writing to an entry that will be thrown away.
 */
#include <endian.h>
#include <stdlib.h>

#include "sq.h"

#define W0_OP_MASK EFA_W0_CTRL1(EFA_IO_TX_OP_MASK)
#define W0_DATA_MASK \
	(EFA_W0_CTRL1(EFA_IO_TX_INLINE) | EFA_W0_LENGTH(UINT16_MAX))

static struct efa_qp *ex_to_efa_qp(struct ibv_qp_ex *ex)
{
	return container_of(ex, struct efa_qp, ibv.qp_ex);
}

static EFA_NOINLINE void fail(struct efa_qp *qp, enum efa_send_problem problem,
			      uint64_t asked)
{
	if (!qp->sq.error)
		qp->sq.error = efa_send_refuse(qp, problem, asked);
}

EFA_INLINE void replace(uint64_t *word, uint64_t mask, uint64_t bits)
{
	*word = (*word & ~mask) | bits;
}

EFA_INLINE struct efa_staged *after(const struct efa_sq *sq,
				    struct efa_staged *staged)
{
	return (void *)staged + sq->stride;
}

static void wr_start(struct ibv_qp_ex *ex)
{
	struct efa_sq *sq = &ex_to_efa_qp(ex)->sq;

	efa_lock(&sq->poster.lock);
}

static void begin_general(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr,
			  uint32_t imm, uint32_t ctrl1);

EFA_INLINE void begin(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr,
		      uint32_t imm, uint32_t ctrl1, bool general)
{
	struct efa_qp *qp = ex_to_efa_qp(ex);
	struct efa_sq *sq = &qp->sq;
	bool plain = efa_flags_are_plain(sq, ex->wr_flags);
	uint32_t id, posted = sq->poster.posted;
	struct efa_staged *staged;

	if (!general && unlikely(!plain || posted == sq->poster.limit))
		return begin_general(ex, rkey, addr, imm, ctrl1);
	if (general) {
		enum efa_send_problem problem =
			plain ? EFA_SEND_FINE :
				efa_check_flags(sq, ex->wr_flags);

		if (!problem && efa_wq_is_full(&sq->poster, &sq->wq, posted))
			problem = EFA_SEND_FULL;
		if (problem)
			return fail(qp, problem, ex->wr_flags);
	}

	id = efa_wq_take_id(&sq->poster, posted, ex->wr_id);
	if (general && !plain) {
		id = efa_track_post(sq, id, ex->wr_flags);
		sq->has_tracked = true;
	}
	if ((ctrl1 & EFA_IO_TX_OP_MASK) == EFA_IO_RDMA_READ)
		sq->wq.read_lengths[id & (EFA_ID_TRACKED - 1)] = 0;
	efa_probe_post_send(sq->poster.qp_num, ex->wr_id);
	staged = after(sq, sq->staged);
	sq->staged = staged;
	sq->poster.posted = posted + 1;
	staged->header[0] = efa_control_word(sq, posted, id, ctrl1);
	staged->header[1] = imm;
	staged->header[2] = 0;
	efa_put_buf(staged->body, rkey, addr, 0);
	efa_put_buf(staged->body + 2, 0, 0, 0);
}

static EFA_NOINLINE void begin_general(struct ibv_qp_ex *ex, uint32_t rkey,
				       uint64_t addr, uint32_t imm,
				       uint32_t ctrl1)
{
	begin(ex, rkey, addr, imm, ctrl1, true);
}

static void wr_send(struct ibv_qp_ex *ex)
{
	begin(ex, 0, 0, 0, EFA_IO_SEND, false);
}

static void wr_send_imm(struct ibv_qp_ex *ex, __be32 imm)
{
	begin(ex, 0, 0, be32toh(imm), EFA_IO_SEND | EFA_IO_TX_HAS_IMM, false);
}

static void wr_rdma_read(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr)
{
	begin(ex, rkey, addr, 0, EFA_IO_RDMA_READ, false);
}

static void wr_rdma_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr)
{
	begin(ex, rkey, addr, 0, EFA_IO_RDMA_WRITE, false);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *ex, uint32_t rkey,
			      uint64_t addr, __be32 imm)
{
	begin(ex, rkey, addr, be32toh(imm),
	      EFA_IO_RDMA_WRITE | EFA_IO_TX_HAS_IMM, false);
}

static void wr_no_rdma(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr)
{
	fail(ex_to_efa_qp(ex), EFA_SEND_NOT_ENABLED, 0);
}

static void wr_no_rdma_imm(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr,
			   __be32 imm)
{
	wr_no_rdma(ex, rkey, addr);
}

static void wr_set_ud_addr(struct ibv_qp_ex *ex, struct ibv_ah *ah,
			   uint32_t qp_num, uint32_t qkey)
{
	struct efa_qp *qp = ex_to_efa_qp(ex);
	uint64_t *header = qp->sq.staged->header;

	if (unlikely(qp_num > UINT16_MAX || !ah))
		return fail(qp, EFA_SEND_ADDRESS, qp_num);
	replace(&header[0], (uint64_t)UINT16_MAX << EFA_W0_QP_SHIFT,
		(uint64_t)qp_num << EFA_W0_QP_SHIFT);
	replace(&header[1], (uint64_t)UINT16_MAX << EFA_W1_AH_SHIFT,
		(uint64_t)to_efa_ah(ah)->ahn << EFA_W1_AH_SHIFT);
	header[2] = qkey;
}

static void wr_set_hints(struct efadv_qp *dv, uint32_t hints)
{
	struct efa_sq *sq = &container_of(dv, struct efa_qp, dv)->sq;
	uint64_t ctrl3 = hints & EFADV_WR_PROCESSING_HINT_BURST_PPS_SENSITIVE ?
				 EFA_IO_TX_HINT_BURST_PPS :
				 0;

	replace(&sq->staged->header[1],
		(uint64_t)EFA_IO_TX_HINT_MASK << EFA_W1_CTRL3_SHIFT,
		ctrl3 << EFA_W1_CTRL3_SHIFT);
}

EFA_INLINE void set_remote_length(struct efa_staged *staged, uint32_t length)
{
	replace(&staged->body[0], UINT32_MAX, length);
}

/* @second counts only if @count is 2. */
EFA_INLINE void set_gather(struct efa_qp *qp, size_t count,
			   const struct ibv_sge *first,
			   const struct ibv_sge *second)
{
	struct efa_sq *sq = &qp->sq;
	struct efa_staged *staged = sq->staged;
	uint64_t word = staged->header[0];

	if (unlikely((first->lkey | second->lkey) > EFA_IO_LKEY_MASK))
		return fail(qp, EFA_SEND_LKEY, 0);
	if (!(word & W0_OP_MASK)) {
		if (unlikely(count > sq->max_sge))
			return fail(qp, EFA_SEND_SGES, count);
		efa_put_buf(staged->body, first->lkey, first->addr,
			    first->length);
		efa_put_buf(staged->body + 2, second->lkey, second->addr,
			    second->length);
	} else {
		if (unlikely(count > 1))
			return fail(qp, EFA_SEND_RDMA_SGES, count);
		set_remote_length(staged, first->length);
		efa_put_buf(staged->body + 2, first->lkey, first->addr,
			    first->length);
		if (word & EFA_W0_CTRL1(EFA_IO_RDMA_READ))
			sq->wq.read_lengths[word & (EFA_ID_TRACKED - 1)] =
				first->length;
	}
	staged->header[0] = (word & ~W0_DATA_MASK) | EFA_W0_LENGTH(count);
}

static const struct ibv_sge no_sge;

static void wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t addr,
		       uint32_t length)
{
	set_gather(ex_to_efa_qp(ex), 1, &(struct ibv_sge){ addr, length, lkey },
		   &no_sge);
}

static void wr_set_sge_list(struct ibv_qp_ex *ex, size_t count,
			    const struct ibv_sge *list)
{
	set_gather(ex_to_efa_qp(ex), count,
		   count == 1 || count == 2 ? list : &no_sge,
		   count == 2 ? list + 1 : &no_sge);
}

static void wr_set_inline_data(struct ibv_qp_ex *ex, void *data, size_t length)
{
	struct efa_qp *qp = ex_to_efa_qp(ex);
	struct efa_sq *sq = &qp->sq;
	struct efa_staged *staged = sq->staged;
	uint64_t word = staged->header[0], *body = staged->body;

	if (unlikely(length > sq->max_inline))
		return fail(qp, EFA_SEND_INLINE_SIZE, length);
	if (word & W0_OP_MASK) {
		if (unlikely((word & W0_OP_MASK) !=
				     EFA_W0_CTRL1(EFA_IO_RDMA_WRITE) ||
			     !sq->inline_write))
			return fail(qp, EFA_SEND_INLINE_RDMA, 0);
		set_remote_length(staged, length);
		body += 2;
	}
	staged->header[0] = (word & ~W0_DATA_MASK) |
			    EFA_W0_CTRL1(EFA_IO_TX_INLINE) |
			    EFA_W0_LENGTH(length);
	if (!sq->wide)
		return efa_put_inline(body, EFA_BODY_WORDS, data, length);
	/* A send's data starts two words sooner, and so ends sooner too. */
	efa_put_buf(staged->body + EFA_BODY_WORDS_WIDE - 2, 0, 0, 0);
	efa_put_inline(body, EFA_IO_INLINE_SIZE_WIDE / 8, data, length);
}

static void wr_set_inline_data_list(struct ibv_qp_ex *ex, size_t count,
				    const struct ibv_data_buf *list)
{
	struct efa_qp *qp = ex_to_efa_qp(ex);
	uint8_t bytes[EFA_IO_INLINE_SIZE_WIDE];
	size_t total = 0;

	if (count == 1)
		return wr_set_inline_data(ex, list->addr, list->length);
	for (size_t i = 0; i < count; i++)
		if (!efa_append_inline(&qp->sq, bytes, &total, list[i].addr,
				       list[i].length))
			return fail(qp, EFA_SEND_INLINE_SIZE,
				    total + list[i].length);
	wr_set_inline_data(ex, bytes, total);
}

static void wr_abort(struct ibv_qp_ex *ex)
{
	struct efa_sq *sq = &ex_to_efa_qp(ex)->sq;

	sq->track_next = efa_load(&sq->wq.track_tail);
	sq->has_tracked = false;
	sq->error = 0;
	sq->staged = sq->stage;
	efa_sq_finish(sq, sq->rung);
}

EFA_INLINE int complete_body(struct efa_sq *sq, bool wide)
{
	uint32_t end = sq->poster.posted;
	struct efa_staged *staged = sq->stage;

	sq->staged = staged;
	efa_sq_fence_after_lock(&sq->poster.lock);
	for (uint32_t posted = sq->rung; posted != end; posted++) {
		staged = after(sq, staged);
		/* Only inline data fills in the second half. */
		if (wide &&
		    !(staged->header[0] & EFA_W0_CTRL1(EFA_IO_TX_INLINE)))
			memset(staged->body + EFA_BODY_WORDS, 0, 64);
		efa_sq_keep_batch_limit(sq, posted);
		efa_sq_store(sq, posted, staged->header, staged->body, wide);
	}
	efa_sq_finish(sq, end);
	return 0;
}

static EFA_NOINLINE int complete_general(struct efa_qp *qp)
{
	struct efa_sq *sq = &qp->sq;
	int error;

	if (sq->poster.posted != sq->rung && !efa_may_send(qp))
		fail(qp, EFA_SEND_STATE, 0);
	/* Once the lock is gone, it may be another thread's. */
	error = sq->error;
	if (error) {
		wr_abort(&qp->ibv.qp_ex);
		return error;
	}
	if (sq->has_tracked)
		efa_track_publish(sq);
	sq->has_tracked = false;
	return sq->wide ? complete_body(sq, true) : complete_body(sq, false);
}

static int wr_complete(struct ibv_qp_ex *ex)
{
	struct efa_qp *qp = ex_to_efa_qp(ex);
	struct efa_sq *sq = &qp->sq;

	if (unlikely(sq->error | sq->has_tracked | sq->wide) ||
	    unlikely(!efa_may_send(qp)))
		return complete_general(qp);
	return complete_body(sq, false);
}

int efa_wr_init(struct efa_qp *qp, uint64_t send_ops)
{
	struct ibv_qp_ex *ex = &qp->ibv.qp_ex;
	struct efa_sq *sq = &qp->sq;

	sq->stride = sizeof(*sq->stage) +
		     efa_body_words(sq->wide) * sizeof(*sq->stage->body);
	sq->stage = malloc((size_t)(sq->wq.depth + 1) * sq->stride);
	if (!sq->stage)
		return ENOMEM;
	sq->staged = memset(sq->stage, 0, sq->stride);

	ex->wr_start = wr_start;
	ex->wr_complete = wr_complete;
	ex->wr_abort = wr_abort;
	ex->wr_send = wr_send;
	ex->wr_send_imm = wr_send_imm;
	ex->wr_rdma_read =
		send_ops & IBV_QP_EX_WITH_RDMA_READ ? wr_rdma_read : wr_no_rdma;
	ex->wr_rdma_write = send_ops & IBV_QP_EX_WITH_RDMA_WRITE ?
				    wr_rdma_write :
				    wr_no_rdma;
	ex->wr_rdma_write_imm = send_ops & IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM ?
					wr_rdma_write_imm :
					wr_no_rdma_imm;
	ex->wr_set_ud_addr = wr_set_ud_addr;
	ex->wr_set_sge = wr_set_sge;
	ex->wr_set_sge_list = wr_set_sge_list;
	ex->wr_set_inline_data = wr_set_inline_data;
	ex->wr_set_inline_data_list = wr_set_inline_data_list;
	qp->dv.wr_set_processing_hints = wr_set_hints;
	return 0;
}

struct efadv_qp *efadv_qp_from_ibv_qp_ex(struct ibv_qp_ex *ex)
{
	return &ex_to_efa_qp(ex)->dv;
}
