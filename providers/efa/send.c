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
			"an unsignalled send could overfill the CQ, since the card completes every request: its queues need a depth of %" PRIu64
			", and it has %u; make it larger, or set IBV_SEND_SIGNALED",
			asked, to_efa_cq(qp->ibv.qp.send_cq)->depth);
		EXPLAIN(ADDRESS, "a destination needs an address handle");
		EXPLAIN(SGES,
			"%d SGEs in a send, and max_send_sge is %u; use fewer, or create the QP with more",
			(int)asked, qp->sq.max_sge);
		EXPLAIN(RDMA_SGES,
			"%d SGEs in an RDMA request, and EFA takes 1; post one request for each",
			(int)asked);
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

enum efa_send_problem efa_check_room(struct efa_sq *sq, uint64_t *needed)
{
	int err = efa_cq_check_room(to_efa_cq(efa_sq_qp(sq)->ibv.qp.send_cq),
				    needed);

	return !err	     ? EFA_SEND_FINE :
	       err == ENOMEM ? EFA_SEND_FULL :
			       EFA_SEND_UNSIGNALLED;
}

/* Why a request is refused, and the value at fault. */
struct verdict {
	enum efa_send_problem problem;
	uint64_t asked;
};

#define VERDICT(problem, asked) ((struct verdict){ EFA_SEND_##problem, asked })

EFA_INLINE struct verdict put(struct efa_sq *sq, const struct ibv_send_wr *wr,
			      uint32_t posted, struct efa_send send,
			      const uint64_t *body, bool wide, bool general)
{
	send.id = efa_wq_take_id(
		&sq->poster, efa_wq_next_id(&sq->poster, posted), wr->wr_id);
	send.qp_num = wr->wr.ud.remote_qpn;
	send.qkey = wr->wr.ud.remote_qkey;
	send.ahn = to_efa_ah(wr->wr.ud.ah)->ahn;
	send.body = body;
	efa_sq_put(sq, efa_sq_place(sq, posted, wide), &send, wide, general);
	efa_probe_post_send(efa_sq_qp(sq)->ibv.qp.qp_num, wr->wr_id);
	return VERDICT(FINE, 0);
}

EFA_INLINE struct verdict put_gather(struct efa_sq *sq,
				     const struct ibv_send_wr *wr,
				     uint32_t posted, struct efa_send *send,
				     uint32_t count, bool wide, bool general)
{
	const struct ibv_sge *sge = wr->sg_list;
	uint64_t body[EFA_BODY_WORDS_WIDE] = {};

	if (unlikely(count > 1 && count > sq->max_sge))
		return VERDICT(SGES, count);
	if (count > 0)
		efa_put_sge(body, sge);
	if (count > 1)
		efa_put_sge(body + 2, sge + 1);
	send->control |= EFA_W0_LENGTH(count);
	return put(sq, wr, posted, *send, body, wide, general);
}

EFA_INLINE struct verdict put_inline(struct efa_sq *sq,
				     const struct ibv_send_wr *wr,
				     uint32_t posted, struct efa_send *send,
				     bool wide, bool general)
{
	const struct ibv_sge *sge = wr->sg_list;
	uint64_t body[EFA_BODY_WORDS_WIDE];
	size_t total = 0;

	if (likely(wr->num_sge == 1 && sge->length <= sq->max_inline)) {
		total = sge->length;
		efa_put_inline(body, efa_body_words(wide),
			       (void *)(uintptr_t)sge->addr, total);
	} else if (general && wr->num_sge >= 0) {
		memset(body, 0, efa_body_words(wide) * sizeof(*body));
		for (int i = 0; i < wr->num_sge; i++)
			if (!efa_append_inline(sq, body, &total,
					       (void *)(uintptr_t)sge[i].addr,
					       sge[i].length))
				return VERDICT(INLINE_SIZE,
					       total + sge[i].length);
	} else {
		return VERDICT(SGES, wr->num_sge);
	}
	send->control |= EFA_W0_CTRL1(EFA_IO_TX_INLINE) | EFA_W0_LENGTH(total);
	return put(sq, wr, posted, *send, body, wide, general);
}

/* Stores request number @posted, or leaves the queue as it was. */
EFA_INLINE struct verdict post_one(struct efa_sq *sq,
				   const struct ibv_send_wr *wr,
				   uint32_t posted, bool wide, bool general)
{
	unsigned int flags = wr->send_flags;
	struct efa_send send = {
		.control = efa_control(EFA_IO_SEND),
		.signalled = efa_flags_are_plain(sq, flags),
	};

	if (unlikely(efa_wq_is_full(&sq->poster, posted)))
		return VERDICT(FULL, 0);
	if (unlikely(wr->opcode != IBV_WR_SEND)) {
		if (wr->opcode != IBV_WR_SEND_WITH_IMM)
			return VERDICT(OPCODE, wr->opcode);
		send.control |= EFA_W0_CTRL1(EFA_IO_TX_HAS_IMM);
		send.options = be32toh(wr->imm_data);
	}
	if (unlikely(!send.signalled)) {
		struct verdict verdict = VERDICT(FLAGS, flags);

		if (general)
			verdict.problem =
				efa_check_flags(sq, flags, &verdict.asked);
		if (verdict.problem)
			return verdict;
	}
	if (unlikely(!wr->wr.ud.ah))
		return VERDICT(ADDRESS, 0);
	if (flags & IBV_SEND_INLINE)
		return put_inline(sq, wr, posted, &send, wide, general);
	if (likely(wr->num_sge == 1))
		return put_gather(sq, wr, posted, &send, 1, wide, general);
	return put_gather(sq, wr, posted, &send, wr->num_sge, wide, general);
}

static int post_general(struct efa_qp *qp, struct ibv_send_wr *wr,
			struct ibv_send_wr **bad_wr, uint32_t posted);

static int stop_at(struct efa_qp *qp, struct ibv_send_wr *wr,
		   struct ibv_send_wr **bad_wr, uint32_t posted,
		   struct verdict verdict)
{
	struct efa_sq *sq = &qp->sq;

	if (posted != sq->poster.posted)
		efa_sq_finish(sq, posted);
	else
		efa_unlock(&sq->poster.lock);
	*bad_wr = wr;
	return efa_send_refuse(qp, verdict.problem, verdict.asked);
}

EFA_INLINE int post_body(struct efa_qp *qp, struct ibv_send_wr *wr,
			 struct ibv_send_wr **bad_wr, uint32_t posted,
			 bool wide, bool general)
{
	struct efa_sq *sq = &qp->sq;

	for (;;) {
		struct ibv_send_wr *next = wr->next;
		struct verdict verdict =
			post_one(sq, wr, posted, wide, general);

		if (unlikely(verdict.problem))
			return general ? stop_at(qp, wr, bad_wr, posted,
						 verdict) :
					 post_general(qp, wr, bad_wr, posted);
		posted++;
		wr = next;
		if (!wr)
			break;
		efa_sq_keep_batch_limit(sq, posted);
	}
	efa_sq_finish(sq, posted);
	return 0;
}

static EFA_NOINLINE int post_general(struct efa_qp *qp, struct ibv_send_wr *wr,
				     struct ibv_send_wr **bad_wr,
				     uint32_t posted)
{
	if (unlikely(!efa_may_send(qp)))
		return stop_at(qp, wr, bad_wr, posted, VERDICT(STATE, 0));
	if (qp->sq.mode & EFA_SQ_WIDE)
		return post_body(qp, wr, bad_wr, posted, true, true);
	return post_body(qp, wr, bad_wr, posted, false, true);
}

static EFA_NOINLINE int post_list(struct efa_qp *qp, struct ibv_send_wr *wr,
				  struct ibv_send_wr **bad_wr)
{
	return post_body(qp, wr, bad_wr, qp->sq.poster.posted, false, false);
}

static int efa_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr,
			 struct ibv_send_wr **bad_wr)
{
	struct efa_qp *qp = to_efa_qp(ibv);
	struct efa_sq *sq = &qp->sq;

	if (unlikely(!wr))
		return 0;
	efa_lock_for_ring(&sq->poster.lock);
	if (unlikely(sq->mode || !efa_may_send(qp)))
		return post_general(qp, wr, bad_wr, sq->poster.posted);
	/* With no loop left, a lone request needs fewer registers. */
	if (wr->next)
		return post_list(qp, wr, bad_wr);
	return post_body(qp, wr, bad_wr, sq->poster.posted, false, false);
}

const struct verbs_context_ops efa_send_ops = {
	.post_send = efa_post_send,
};
