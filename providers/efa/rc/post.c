// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ibv_post_send and ibv_wr_*. Both fill in requests beyond those that are
 * posted, where the engine does not look, and then count them as posted.
 */
#include <inttypes.h>

#include "qp.h"

static struct rc_qp *ex_to_rc_qp(struct ibv_qp_ex *ex)
{
	return to_rc_qp(&ex->qp_base);
}

EFA_INLINE struct rc_request *last_request(struct rc_qp *qp)
{
	return rc_request_at(qp, qp->batch_end - 1);
}

/* The builder and the two setters return an errno. */
EFA_INLINE int begin(struct rc_qp *qp, uint64_t wr_id, unsigned int opcode,
		     unsigned int flags)
{
	struct rc_request *request = rc_request_at(qp, qp->batch_end);

	if (unlikely(qp->batch_end - efa_load_acquire(&qp->requester.freed) ==
		     qp->cap.max_send_wr))
		return ENOMEM;
	qp->batch_end++;
	*request = (struct rc_request){
		.wr_id = wr_id,
		.opcode = opcode,
		.flags = (flags & ~IBV_SEND_INLINE) |
			 (qp->sig_all ? IBV_SEND_SIGNALED : 0),
	};
	return 0;
}

EFA_INLINE int set_gather(struct rc_qp *qp, size_t count,
			  const struct ibv_sge *list)
{
	struct rc_request *request = last_request(qp);
	uint64_t length = 0;

	if (unlikely(count > qp->cap.max_send_sge))
		return rc_qp_refuse(
			qp,
			"%d SGEs in a request, and max_send_sge is %u; use fewer, or create the QP with more",
			(int)count, qp->cap.max_send_sge);
	for (size_t i = 0; i < count; i++) {
		rc_copy_sge(&request->sge[i], &list[i]);
		length += list[i].length;
	}
	if (unlikely(length > RC_MAX_MESSAGE))
		return rc_qp_refuse(qp,
				    "a request of %" PRIu64
				    " bytes; the limit is 1 GiB",
				    length);
	if (unlikely(request->opcode > IBV_WR_RDMA_READ)) {
		if (length < sizeof(uint64_t))
			return rc_qp_refuse(
				qp, "an atomic needs a buffer of 8 bytes");
		length = sizeof(uint64_t);
	}
	request->flags &= ~IBV_SEND_INLINE;
	request->sges = count;
	request->length = length;
	return 0;
}

EFA_INLINE int append_inline(struct rc_qp *qp, const void *data, size_t size)
{
	struct rc_request *request = last_request(qp);

	if (unlikely(rc_fetches(request)))
		return rc_qp_refuse(
			qp, "inline data goes only with a send or a write");
	if (unlikely(size > qp->cap.max_inline_data - request->length))
		return rc_qp_refuse(
			qp,
			"%zu inline bytes, and max_inline_data is %u; use a registered buffer, or create the QP with more",
			request->length + size, qp->cap.max_inline_data);
	if (size)
		memcpy((void *)request->sge + request->length, data, size);
	request->flags |= IBV_SEND_INLINE;
	request->length += size;
	return 0;
}

EFA_INLINE void set_target(struct rc_qp *qp, uint32_t rkey, uint64_t addr,
			   uint64_t operand, uint64_t swap)
{
	struct rc_request *request = last_request(qp);

	request->rkey = rkey;
	request->remote_addr = addr;
	request->operand = operand;
	request->swap = swap;
}

/* In ERR a request is taken, and flushed. */
EFA_INLINE int check_state(struct rc_qp *qp)
{
	if (likely(qp->attr.qp_state >= IBV_QPS_RTS))
		return 0;
	return rc_qp_refuse(qp, "a send in state %u; take the QP to RTS first",
			    qp->attr.qp_state);
}

EFA_INLINE void commit(struct rc_qp *qp)
{
	qp->requester.posted = qp->batch_end;
	rc_advance(qp);
}

EFA_INLINE int add(struct rc_qp *qp, const struct ibv_send_wr *wr)
{
	int err;

	if (unlikely(wr->opcode > IBV_WR_ATOMIC_FETCH_AND_ADD))
		return rc_qp_refuse(
			qp,
			"opcode %u: EFA_RC has sends, writes, reads and the two atomics; it has no memory windows",
			wr->opcode);
	err = begin(qp, wr->wr_id, wr->opcode, wr->send_flags);
	if (unlikely(err))
		return err;
	last_request(qp)->imm = wr->imm_data;
	if (wr->opcode > IBV_WR_RDMA_READ)
		set_target(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
			   wr->wr.atomic.compare_add, wr->wr.atomic.swap);
	else
		set_target(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, 0, 0);

	if (wr->send_flags & IBV_SEND_INLINE && wr->opcode < IBV_WR_RDMA_READ &&
	    wr->num_sge >= 0)
		for (int i = 0; i < wr->num_sge && !err; i++)
			err = append_inline(
				qp, (void *)(uintptr_t)wr->sg_list[i].addr,
				wr->sg_list[i].length);
	else
		err = set_gather(qp, wr->num_sge, wr->sg_list);
	qp->batch_end -= !!err;
	return err;
}

static int rc_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr,
			struct ibv_send_wr **bad_wr)
{
	struct rc_qp *qp = to_rc_qp(ibv);
	int err;

	if (ibv->qp_type != IBV_QPT_RC)
		return efa_send_ops.post_send(ibv, wr, bad_wr);
	efa_lock(&qp->batch_lock);
	rc_lock(qp->engine);
	err = check_state(qp);
	while (wr && !err && !(err = add(qp, wr)))
		wr = wr->next;
	commit(qp);
	rc_unlock(qp->engine);
	efa_unlock(&qp->batch_lock);
	if (unlikely(err))
		*bad_wr = wr;
	return err;
}

const struct verbs_context_ops rc_post_ops = {
	.post_send = rc_post_send,
};

static void wr_start(struct ibv_qp_ex *ex)
{
	struct rc_qp *qp = ex_to_rc_qp(ex);

	efa_lock(&qp->batch_lock);
	qp->batch_error = 0;
}

/* Only posters change requester.posted, and they hold the batch lock. */
static void wr_abort(struct ibv_qp_ex *ex)
{
	struct rc_qp *qp = ex_to_rc_qp(ex);

	qp->batch_end = qp->requester.posted;
	efa_unlock(&qp->batch_lock);
}

static int wr_complete(struct ibv_qp_ex *ex)
{
	struct rc_qp *qp = ex_to_rc_qp(ex);
	int err;

	rc_lock(qp->engine);
	err = qp->batch_error ?: check_state(qp);
	if (likely(!err))
		commit(qp);
	rc_unlock(qp->engine);
	wr_abort(ex);
	return err;
}

static void wr_begin(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode,
		     uint32_t rkey, uint64_t addr, uint64_t operand,
		     uint64_t swap, __be32 imm)
{
	struct rc_qp *qp = ex_to_rc_qp(ex);

	if (likely(!qp->batch_error))
		qp->batch_error = begin(qp, ex->wr_id, opcode, ex->wr_flags);
	if (unlikely(qp->batch_error))
		return;
	last_request(qp)->imm = imm;
	set_target(qp, rkey, addr, operand, swap);
}

static void wr_send(struct ibv_qp_ex *ex)
{
	wr_begin(ex, IBV_WR_SEND, 0, 0, 0, 0, 0);
}

static void wr_send_imm(struct ibv_qp_ex *ex, __be32 imm)
{
	wr_begin(ex, IBV_WR_SEND_WITH_IMM, 0, 0, 0, 0, imm);
}

static void wr_rdma_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr)
{
	wr_begin(ex, IBV_WR_RDMA_WRITE, rkey, addr, 0, 0, 0);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *ex, uint32_t rkey,
			      uint64_t addr, __be32 imm)
{
	wr_begin(ex, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, addr, 0, 0, imm);
}

static void wr_rdma_read(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t addr)
{
	wr_begin(ex, IBV_WR_RDMA_READ, rkey, addr, 0, 0, 0);
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *ex, uint32_t rkey,
			      uint64_t addr, uint64_t compare, uint64_t swap)
{
	wr_begin(ex, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, addr, compare, swap, 0);
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *ex, uint32_t rkey,
				uint64_t addr, uint64_t add)
{
	wr_begin(ex, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, addr, add, 0, 0);
}

/* Whether a setter has a request to work on. */
static bool can_set(struct rc_qp *qp)
{
	if (!qp->batch_error && qp->batch_end == qp->requester.posted)
		qp->batch_error =
			rc_qp_refuse(qp, "data was set before any request");
	return !qp->batch_error;
}

static void wr_set_sge_list(struct ibv_qp_ex *ex, size_t count,
			    const struct ibv_sge *list)
{
	struct rc_qp *qp = ex_to_rc_qp(ex);

	if (can_set(qp))
		qp->batch_error = set_gather(qp, count, list);
}

static void wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t addr,
		       uint32_t length)
{
	wr_set_sge_list(ex, 1, &(struct ibv_sge){ addr, length, lkey });
}

static void wr_set_inline_data_list(struct ibv_qp_ex *ex, size_t count,
				    const struct ibv_data_buf *list)
{
	struct rc_qp *qp = ex_to_rc_qp(ex);

	if (!can_set(qp))
		return;
	last_request(qp)->length = last_request(qp)->sges = 0;
	for (size_t i = 0; i < count && !qp->batch_error; i++)
		qp->batch_error =
			append_inline(qp, list[i].addr, list[i].length);
}

static void wr_set_inline_data(struct ibv_qp_ex *ex, void *data, size_t length)
{
	wr_set_inline_data_list(ex, 1, &(struct ibv_data_buf){ data, length });
}

/* Every operation is there, asked for or not: none costs anything. */
void rc_wr_init(struct rc_qp *qp)
{
	struct ibv_qp_ex *ex = &qp->ibv.qp_ex;

	qp->ibv.comp_mask |= VERBS_QP_EX;
	qp->batch_lock.needed = true;
	ex->wr_start = wr_start;
	ex->wr_complete = wr_complete;
	ex->wr_abort = wr_abort;
	ex->wr_send = wr_send;
	ex->wr_send_imm = wr_send_imm;
	ex->wr_rdma_write = wr_rdma_write;
	ex->wr_rdma_write_imm = wr_rdma_write_imm;
	ex->wr_rdma_read = wr_rdma_read;
	ex->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
	ex->wr_atomic_fetch_add = wr_atomic_fetch_add;
	ex->wr_set_sge = wr_set_sge;
	ex->wr_set_sge_list = wr_set_sge_list;
	ex->wr_set_inline_data = wr_set_inline_data;
	ex->wr_set_inline_data_list = wr_set_inline_data_list;
}
