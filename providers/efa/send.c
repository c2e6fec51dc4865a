// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ibv_post_send. A request is checked, composed in registers and stored
 * straight into the ring. The quick instance of the one body makes no call: at
 * anything unusual it hands the rest of the list to the general one.
 */
#include <endian.h>
#include <inttypes.h>

#include "sq.h"

static EFA_COLD void explain(struct efa_qp *qp, enum efa_send_problem problem,
			     uint64_t asked)
{
	struct efa_context *ctx = efa_qp_context(qp);
	uint32_t qp_num = qp->ibv.qp.qp_num;

#define EXPLAIN(problem, format, ...)                                      \
	case EFA_SEND_##problem:                                           \
		efa_explain(ctx, "QP %u: " format, qp_num, ##__VA_ARGS__); \
		break
	switch (problem) {
		EXPLAIN(STATE, "a send in state %u; take the QP to RTS first",
			qp->ibv.qp.state);
		EXPLAIN(OPCODE,
			"opcode %" PRIu64
			": ibv_post_send takes only SEND and SEND_WITH_IMM; for RDMA use ibv_wr_rdma_read or _write with ibv_wr_set_ud_addr on an SRD QP; EFA has no atomics",
			asked);
		EXPLAIN(NOT_ENABLED,
			"that RDMA operation was not among the QP's send_ops_flags; add it when creating the QP");
		EXPLAIN(FLAGS,
			"send flags %#" PRIx64
			": EFA has no fence or solicited events; use only IBV_SEND_SIGNALED and IBV_SEND_INLINE",
			asked);
		EXPLAIN(UNSIGNALLED,
			"an unsignalled send, but the CQ is polled directly or could not be given room for it; set IBV_SEND_SIGNALED");
		EXPLAIN(ADDRESS,
			"remote QP %" PRIu64
			": a destination needs an address handle, and a QP number up to 65535",
			asked);
		EXPLAIN(SGES,
			"%d SGEs in a send, and max_send_sge is %u; use fewer, or create the QP with more",
			(int)asked, qp->sq.max_sge);
		EXPLAIN(RDMA_SGES,
			"%d SGEs in an RDMA request, and EFA takes 1; post one request for each",
			(int)asked);
		EXPLAIN(LKEY,
			"an lkey has more than 24 bits; use the one that ibv_reg_mr gave");
		EXPLAIN(INLINE_SIZE,
			"%" PRIu64
			" inline bytes, and max_inline_data is %u; use a registered buffer, or create the QP with more",
			asked, qp->sq.max_inline);
		EXPLAIN(INLINE_RDMA,
			"inline data goes only with a send, or with a write on a QP that has EFADV_QP_FLAGS_INLINE_WRITE");
	case EFA_SEND_FINE:
	case EFA_SEND_FULL:
		break;
	}
#undef EXPLAIN
}

int efa_send_refuse(struct efa_qp *qp, enum efa_send_problem problem,
		    uint64_t asked)
{
	if (problem == EFA_SEND_FULL)
		return ENOMEM;
	explain(qp, problem, asked);
	return EINVAL;
}

/* A descriptor in the making, or why it cannot be made. */
struct draft {
	uint64_t body[EFA_BODY_WORDS_WIDE];
	uint64_t length;
	uint64_t asked;
};

EFA_INLINE enum efa_send_problem draft_gather(const struct efa_sq *sq,
					      const struct ibv_send_wr *wr,
					      struct draft *draft, bool wide)
{
	const struct ibv_sge *sge = wr->sg_list;
	uint32_t count = wr->num_sge, keys = 0;

	draft->asked = draft->length = count;
	if (unlikely(count > sq->max_sge))
		return EFA_SEND_SGES;
	memset(draft->body, 0, efa_body_words(wide) * sizeof(*draft->body));
	if (likely(count)) {
		efa_put_buf(draft->body, sge->lkey, sge->addr, sge->length);
		keys = sge->lkey;
		if (count > 1) {
			sge++;
			efa_put_buf(draft->body + 2, sge->lkey, sge->addr,
				    sge->length);
			keys |= sge->lkey;
		}
	}
	return unlikely(keys > EFA_IO_LKEY_MASK) ? EFA_SEND_LKEY :
						   EFA_SEND_FINE;
}

EFA_INLINE enum efa_send_problem draft_inline(const struct efa_sq *sq,
					      const struct ibv_send_wr *wr,
					      struct draft *draft, bool wide,
					      bool general)
{
	const struct ibv_sge *sge = wr->sg_list;
	size_t words = efa_body_words(wide), total = 0;

	if (likely(wr->num_sge == 1 && sge->length <= sq->max_inline)) {
		draft->length = sge->length;
		efa_put_inline(draft->body, words, (void *)(uintptr_t)sge->addr,
			       sge->length);
		return EFA_SEND_FINE;
	}
	draft->asked = wr->num_sge;
	if (!general || wr->num_sge < 0)
		return EFA_SEND_SGES;
	memset(draft->body, 0, words * sizeof(*draft->body));
	for (; sge < wr->sg_list + wr->num_sge; sge++) {
		draft->asked = total + sge->length;
		if (!efa_append_inline(sq, draft->body, &total,
				       (void *)(uintptr_t)sge->addr,
				       sge->length))
			return EFA_SEND_INLINE_SIZE;
	}
	draft->length = total;
	return EFA_SEND_FINE;
}

/* Stores request number @posted, or leaves the queue as it was. */
EFA_INLINE enum efa_send_problem post_one(struct efa_sq *sq,
					  const struct ibv_send_wr *wr,
					  uint32_t posted, uint64_t *asked,
					  bool wide, bool general)
{
	unsigned int flags = wr->send_flags;
	bool plain = efa_flags_are_plain(sq, flags);
	enum efa_send_problem problem;
	uint32_t id, ctrl1 = EFA_IO_SEND;
	uint64_t header[3], imm = 0;
	struct draft draft;

	if (wr->opcode != IBV_WR_SEND) {
		*asked = wr->opcode;
		if (unlikely(wr->opcode != IBV_WR_SEND_WITH_IMM))
			return EFA_SEND_OPCODE;
		ctrl1 |= EFA_IO_TX_HAS_IMM;
		imm = be32toh(wr->imm_data);
	}
	if (unlikely(!plain)) {
		*asked = flags;
		problem = general ? efa_check_flags(sq, flags) : EFA_SEND_FLAGS;
		if (problem)
			return problem;
	}
	*asked = wr->wr.ud.remote_qpn;
	if (unlikely(wr->wr.ud.remote_qpn > UINT16_MAX || !wr->wr.ud.ah))
		return EFA_SEND_ADDRESS;
	if (flags & IBV_SEND_INLINE) {
		ctrl1 |= EFA_IO_TX_INLINE;
		problem = draft_inline(sq, wr, &draft, wide, general);
	} else {
		problem = draft_gather(sq, wr, &draft, wide);
	}
	if (unlikely(problem)) {
		*asked = draft.asked;
		return problem;
	}
	if (unlikely(efa_wq_is_full(&sq->poster, &sq->wq, posted)))
		return EFA_SEND_FULL;

	id = efa_wq_take_id(&sq->poster, posted, wr->wr_id);
	if (general && !plain) {
		id = efa_track_post(sq, id, flags);
		efa_track_publish(sq);
	}
	efa_probe_post_send(sq->poster.qp_num, wr->wr_id);
	header[0] = efa_control_word(sq, posted, id, ctrl1) |
		    (uint64_t)wr->wr.ud.remote_qpn << EFA_W0_QP_SHIFT |
		    EFA_W0_LENGTH(draft.length);
	header[1] = imm | (uint64_t)to_efa_ah(wr->wr.ud.ah)->ahn
				  << EFA_W1_AH_SHIFT;
	header[2] = wr->wr.ud.remote_qkey;
	efa_sq_keep_batch_limit(sq, posted);
	efa_sq_store(sq, posted, header, draft.body, wide);
	return EFA_SEND_FINE;
}

static int post_general(struct efa_qp *qp, struct ibv_send_wr *wr,
			struct ibv_send_wr **bad_wr, uint32_t posted);

EFA_INLINE int post_body(struct efa_qp *qp, struct ibv_send_wr *wr,
			 struct ibv_send_wr **bad_wr, uint32_t posted,
			 bool wide, bool general)
{
	enum efa_send_problem problem = EFA_SEND_FINE;
	uint64_t asked = 0;

	if (general && wr && !efa_may_send(qp))
		problem = EFA_SEND_STATE;
	for (; wr && !problem; wr = wr->next, posted++) {
		problem = post_one(&qp->sq, wr, posted, &asked, wide, general);
		if (unlikely(problem))
			break;
	}
	if (!general && unlikely(problem))
		return post_general(qp, wr, bad_wr, posted);
	efa_sq_finish(&qp->sq, posted);
	if (likely(!problem))
		return 0;
	*bad_wr = wr;
	return efa_send_refuse(qp, problem, asked);
}

static EFA_NOINLINE int post_general(struct efa_qp *qp, struct ibv_send_wr *wr,
				     struct ibv_send_wr **bad_wr,
				     uint32_t posted)
{
	return qp->sq.wide ? post_body(qp, wr, bad_wr, posted, true, true) :
			     post_body(qp, wr, bad_wr, posted, false, true);
}

static int efa_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr,
			 struct ibv_send_wr **bad_wr)
{
	struct efa_qp *qp = to_efa_qp(ibv);
	struct efa_sq *sq = &qp->sq;

	efa_lock(&sq->poster.lock);
	efa_sq_fence_after_lock(&sq->poster.lock);
	if (unlikely(sq->wide || !efa_may_send(qp)))
		return post_general(qp, wr, bad_wr, sq->poster.posted);
	return post_body(qp, wr, bad_wr, sq->poster.posted, false, false);
}

const struct verbs_context_ops efa_send_ops = {
	.post_send = efa_post_send,
};
