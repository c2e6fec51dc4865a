// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ibv_wr_*. A batch can be aborted, so its descriptors are staged in host
 * memory and reach the ring only in ibv_wr_complete().
 *
 * Setters never ask whether the batch has failed: after a builder has, they go
 * on writing to an entry that will be thrown away.
 */
#include <endian.h>
#include <stdlib.h>

#include "sq.h"

#define W0_OP_MASK EFA_W0_CTRL1(EFA_IO_TX_OP_MASK)
/* In efa_staged.control, where the id will go. */
#define UNSIGNALLED 1U

static struct efa_qp *ex_to_efa_qp(struct ibv_qp_ex *ex)
{
	return container_of(ex, struct efa_qp, ibv.qp_ex);
}

static EFA_NOINLINE void fail(struct efa_qp *qp, enum efa_send_problem problem,
			      uint64_t asked)
{
	qp->sq.mode |= EFA_SQ_ODD_BATCH;
	if (!qp->sq.error)
		qp->sq.error = efa_send_refuse(qp, problem, asked);
}

EFA_INLINE void replace(uint64_t *word, uint64_t mask, uint64_t bits)
{
	*word = (*word & ~mask) | bits;
}

EFA_INLINE size_t stride_of(bool wide)
{
	return sizeof(struct efa_staged) +
	       efa_body_words(wide) * sizeof(uint64_t);
}

EFA_INLINE struct efa_staged *after(const struct efa_sq *sq,
				    struct efa_staged *staged)
{
	return (void *)staged + sq->stride;
}

EFA_INLINE void find_stage_end(struct efa_sq *sq)
{
	sq->stage_end = (void *)sq->stage +
			(sq->poster.limit - sq->poster.posted) * sq->stride;
}

static void wr_start(struct ibv_qp_ex *ex)
{
	struct efa_sq *sq = &ex_to_efa_qp(ex)->sq;

	efa_lock_for_ring(&sq->poster.lock);
	sq->staged = sq->stage;
	find_stage_end(sq);
}

EFA_INLINE void stage(struct efa_sq *sq, uint64_t wr_id, uint32_t rkey,
		      uint64_t addr, uint32_t imm, uint64_t control)
{
	struct efa_staged *staged = after(sq, sq->staged);

	sq->staged = staged;
	staged->wr_id = wr_id;
	staged->control = control;
	memset(&staged->options, 0,
	       stride_of(false) - offsetof(struct efa_staged, options));
	if (imm)
		staged->options = imm;
	if (control & W0_OP_MASK)
		efa_put_buf(staged->body, rkey, addr, 0);
}

static EFA_NOINLINE void begin_general(struct ibv_qp_ex *ex, uint32_t rkey,
				       uint64_t addr, uint32_t imm,
				       uint64_t control)
{
	struct efa_qp *qp = ex_to_efa_qp(ex);
	struct efa_sq *sq = &qp->sq;

	if (!efa_flags_are_plain(sq, ex->wr_flags)) {
		uint64_t asked;
		enum efa_send_problem problem =
			efa_check_flags(sq, ex->wr_flags, &asked);

		if (unlikely(problem))
			return fail(qp, problem, asked);
		control |= UNSIGNALLED;
		sq->mode |= EFA_SQ_ODD_BATCH;
	}
	if (sq->staged == sq->stage_end) {
		efa_wq_refresh(&sq->poster);
		find_stage_end(sq);
		if (sq->staged == sq->stage_end)
			return fail(qp, EFA_SEND_FULL, 0);
	}
	stage(sq, ex->wr_id, rkey, addr, imm, control);
}

EFA_INLINE void begin(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr,
		      uint32_t imm, uint32_t ctrl1)
{
	struct efa_sq *sq = &ex_to_efa_qp(ex)->sq;

	if (unlikely(!efa_flags_are_plain(sq, ex->wr_flags) ||
		     sq->staged == sq->stage_end))
		return begin_general(ex, rkey, addr, imm, efa_control(ctrl1));
	stage(sq, ex->wr_id, rkey, addr, imm, efa_control(ctrl1));
}

static void wr_send(struct ibv_qp_ex *ex)
{
	begin(ex, 0, 0, 0, EFA_IO_SEND);
}

static void wr_send_imm(struct ibv_qp_ex *ex, __be32 imm)
{
	begin(ex, 0, 0, be32toh(imm), EFA_IO_SEND | EFA_IO_TX_HAS_IMM);
}

static void wr_rdma_read(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr)
{
	begin(ex, rkey, addr, 0, EFA_IO_RDMA_READ);
}

static void wr_rdma_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr)
{
	begin(ex, rkey, addr, 0, EFA_IO_RDMA_WRITE);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *ex, uint32_t rkey,
			      uint64_t addr, __be32 imm)
{
	begin(ex, rkey, addr, be32toh(imm),
	      EFA_IO_RDMA_WRITE | EFA_IO_TX_HAS_IMM);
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
	struct efa_staged *staged = qp->sq.staged;

	if (unlikely(!ah))
		return fail(qp, EFA_SEND_ADDRESS, 0);
	staged->qkey = qkey;
	staged->qp_num = qp_num;
	staged->ahn = to_efa_ah(ah)->ahn;
}

static void wr_set_hints(struct efadv_qp *dv, uint32_t hints)
{
	struct efa_sq *sq = &container_of(dv, struct efa_qp, dv)->sq;
	uint64_t ctrl3 = hints & EFADV_WR_PROCESSING_HINT_BURST_PPS_SENSITIVE ?
				 EFA_IO_TX_HINT_BURST_PPS :
				 0;

	replace(&sq->staged->options,
		(uint64_t)EFA_IO_TX_HINT_MASK << EFA_W1_CTRL3_SHIFT,
		ctrl3 << EFA_W1_CTRL3_SHIFT);
}

EFA_INLINE void set_remote_length(struct efa_staged *staged, uint32_t length)
{
	replace(&staged->body[0], UINT32_MAX, length);
}

/* The control bytes as the builder left them. */
EFA_INLINE uint32_t builder_control(const struct efa_staged *staged)
{
	return staged->control & ~EFA_W0_CTRL1(EFA_IO_TX_INLINE);
}

EFA_INLINE void set_gather(struct efa_qp *qp, size_t count,
			   const struct ibv_sge *list)
{
	struct efa_staged *staged = qp->sq.staged;
	uint32_t control = builder_control(staged);
	/* 0 for a send, and 2 for a read or write, whose remote buffer is
	 * first. */
	size_t rdma = ((control >> EFA_W0_CTRL1_SHIFT) + 1) & 2;

	if (unlikely(count > 1 && (rdma || count > qp->sq.max_sge)))
		return fail(qp, rdma ? EFA_SEND_RDMA_SGES : EFA_SEND_SGES,
			    count);
	/* A send has its first length there too, which saves a branch. */
	set_remote_length(staged, count ? list->length : 0);
	staged->control = control | EFA_W0_LENGTH(count);
	for (size_t i = 0; i < count; i++)
		efa_put_sge(staged->body + rdma + 2 * i, &list[i]);
}

static void wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t addr,
		       uint32_t length)
{
	set_gather(ex_to_efa_qp(ex), 1,
		   &(struct ibv_sge){ addr, length, lkey });
}

static void wr_set_sge_list(struct ibv_qp_ex *ex, size_t count,
			    const struct ibv_sge *list)
{
	if (count == 1)
		return wr_set_sge(ex, list->lkey, list->addr, list->length);
	set_gather(ex_to_efa_qp(ex), count, list);
}

static void wr_set_inline_data(struct ibv_qp_ex *ex, void *data, size_t length)
{
	struct efa_qp *qp = ex_to_efa_qp(ex);
	struct efa_sq *sq = &qp->sq;
	struct efa_staged *staged = sq->staged;
	uint32_t control = builder_control(staged);
	uint64_t *body = staged->body;

	if (unlikely(length > sq->max_inline))
		return fail(qp, EFA_SEND_INLINE_SIZE, length);
	if (control & W0_OP_MASK) {
		if (unlikely((control & W0_OP_MASK) !=
				     EFA_W0_CTRL1(EFA_IO_RDMA_WRITE) ||
			     !sq->inline_write))
			return fail(qp, EFA_SEND_INLINE_RDMA, 0);
		set_remote_length(staged, length);
		body += 2;
	}
	staged->control = control | EFA_W0_CTRL1(EFA_IO_TX_INLINE) |
			  EFA_W0_LENGTH(length);
	if (!(sq->mode & EFA_SQ_WIDE))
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

	sq->mode &= ~EFA_SQ_ODD_BATCH;
	sq->error = 0;
	efa_unlock(&sq->poster.lock);
}

EFA_INLINE void put(struct efa_sq *sq, struct efa_place place,
		    const uint16_t *next_id, struct efa_staged *staged,
		    bool wide, bool general)
{
	uint32_t id = efa_wq_take_id(&sq->poster, next_id, staged->wr_id);
	uint64_t control = staged->control;
	struct efa_send send = {
		.id = id,
		.control = general ? control & ~(uint64_t)UNSIGNALLED : control,
		.options = staged->options,
		.qkey = staged->qkey,
		.qp_num = staged->qp_num,
		.ahn = staged->ahn,
		.signalled = !(control & UNSIGNALLED),
		.body = staged->body,
	};

	efa_probe_post_send(efa_sq_qp(sq)->ibv.qp.qp_num, staged->wr_id);
	/* Only inline data fills in the second half. */
	if (wide && !(control & EFA_W0_CTRL1(EFA_IO_TX_INLINE)))
		memset(staged->body + EFA_BODY_WORDS, 0, 64);
	efa_sq_put(sq, place, &send, wide, general);
}

/* The quick instance is for a batch that one doorbell and one lap can take. */
EFA_INLINE int complete_body(struct efa_sq *sq, bool wide, bool general)
{
	uint32_t posted = sq->poster.posted;
	const uint16_t *next_id = efa_wq_next_id(&sq->poster, posted);
	struct efa_place place = efa_sq_place(sq, posted, wide);
	void *staged = sq->stage, *last = sq->staged;

	for (;;) {
		staged += stride_of(wide);
		put(sq, place, next_id++, staged, wide, general);
		posted++;
		if (staged == last)
			break;
		place.slot += EFA_IO_WQE_SIZE / sizeof(*place.slot);
		if (general) {
			efa_sq_keep_batch_limit(sq, posted);
			next_id = efa_wq_next_id(&sq->poster, posted);
			place = efa_sq_place(sq, posted, wide);
		}
	}
	efa_sq_finish(sq, posted);
	return 0;
}

static EFA_NOINLINE int complete_general(struct efa_qp *qp)
{
	struct efa_sq *sq = &qp->sq;
	bool empty = sq->staged == sq->stage;
	int error;

	if (!empty && !efa_may_send(qp))
		fail(qp, EFA_SEND_STATE, 0);
	/* Once the lock is gone, it may be another thread's. */
	error = sq->error;
	if (error || empty) {
		wr_abort(&qp->ibv.qp_ex);
		return error;
	}
	sq->mode &= ~EFA_SQ_ODD_BATCH;
	return sq->mode & EFA_SQ_WIDE ? complete_body(sq, true, true) :
					complete_body(sq, false, true);
}

static int wr_complete(struct ibv_qp_ex *ex)
{
	struct efa_qp *qp = ex_to_efa_qp(ex);
	struct efa_sq *sq = &qp->sq;
	/* One less than the count, so that an empty batch is a huge one. */
	size_t more = (size_t)((void *)sq->staged - (void *)sq->stage) /
			      stride_of(false) -
		      1;

	if (unlikely(sq->mode || !efa_may_send(qp) || more >= sq->max_batch ||
		     more > (~sq->poster.posted & sq->poster.id_mask)))
		return complete_general(qp);
	return complete_body(sq, false, false);
}

int efa_wr_init(struct efa_qp *qp, uint64_t send_ops)
{
	struct ibv_qp_ex *ex = &qp->ibv.qp_ex;
	struct efa_sq *sq = &qp->sq;

	sq->stride = stride_of(sq->mode & EFA_SQ_WIDE);
	sq->stage = malloc((size_t)(sq->poster.wq->depth + 1) * sq->stride);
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
