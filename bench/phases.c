// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The timed loops. They hold what a client would do, and no more: give each
 * request an id, test return values, and keep completions for later checking.
 */
#include <endian.h>
#include <errno.h>

#include "traffic.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

ALWAYS_INLINE unsigned int signal_flag(uint64_t id, int every)
{
	return (id + 1) & (every - 1) ? 0 : IBV_SEND_SIGNALED;
}

/* In these loops, @want is what each post must return. */
ALWAYS_INLINE void post_recvs(struct traffic *t, int want, int batch)
{
	uint64_t id = t->rx.next_id;
	struct ibv_recv_wr *bad;

	for (int q = 0; q < t->row.qps; q++) {
		struct ibv_qp *qp = t->rx.qp[q];

		for (uint64_t end = id + t->row.each; id < end;) {
			for (int i = 0; i < batch; i++)
				t->recv_wr[i].wr_id = id++;
			RIG_MUST(ibv_post_recv(qp, t->recv_wr, &bad) == want);
		}
	}
	if (!want)
		t->rx.next_id = id;
}

ALWAYS_INLINE uint64_t post_lists(struct traffic *t, int want, int batch,
				  int every)
{
	struct ibv_send_wr *wr = t->send_wr, *bad;
	uint64_t id = t->tx.next_id;

	for (int q = 0; q < t->row.qps; q++) {
		struct ibv_qp *qp = t->tx.qp[q];

		for (int i = 0; i < batch; i++)
			wr[i].wr.ud.remote_qpn = t->dest_qp[q];
		for (uint64_t end = id + t->row.each; id < end;) {
			for (int i = 0; i < batch; i++, id++) {
				wr[i].wr_id = id;
				if (every > 1)
					wr[i].send_flags =
						signal_flag(id, every);
			}
			RIG_MUST(ibv_post_send(qp, wr, &bad) == want);
		}
	}
	return id;
}

ALWAYS_INLINE void add_request(const struct traffic *t, struct ibv_qp_ex *qp,
			       enum operation op, bool one_sge)
{
	const struct ibv_sge *sge = t->tx.sge;

	if (op == SEND)
		ibv_wr_send(qp);
	else if (op == SEND_IMM)
		ibv_wr_send_imm(qp, htobe32(IMMEDIATE));
	else if (op == WRITE)
		ibv_wr_rdma_write(qp, t->rkey, (uintptr_t)t->rx.mem);
	else if (op == WRITE_IMM)
		ibv_wr_rdma_write_imm(qp, t->rkey, (uintptr_t)t->rx.mem,
				      htobe32(IMMEDIATE));
	else
		ibv_wr_rdma_read(qp, t->rkey, (uintptr_t)t->rx.mem);

	if (one_sge)
		ibv_wr_set_sge(qp, sge->lkey, sge->addr, sge->length);
	else if (t->row.inlined)
		ibv_wr_set_inline_data(qp, t->tx.mem, t->length);
	else
		ibv_wr_set_sge_list(qp, t->row.send_sges, sge);
}

ALWAYS_INLINE uint64_t post_batches(struct traffic *t, int want, int batch,
				    int every, enum operation op, bool one_sge)
{
	uint64_t id = t->tx.next_id;

	for (int q = 0; q < t->row.qps; q++) {
		struct ibv_qp_ex *qp = t->tx.qp_ex[q];

		for (uint64_t end = id + t->row.each; id < end;) {
			ibv_wr_start(qp);
			for (int i = 0; i < batch; i++, id++) {
				qp->wr_id = id;
				qp->wr_flags = signal_flag(id, every);
				add_request(t, qp, op, one_sge);
				ibv_wr_set_ud_addr(qp, t->ah, t->dest_qp[q],
						   RIG_QKEY);
			}
			RIG_MUST(ibv_wr_complete(qp) == want);
		}
	}
	return id;
}

/* Constants keep the choice of a row out of the headline rows' loops. */
ALWAYS_INLINE void post_sends(struct traffic *t, int want, int batch)
{
	bool one_sge = !t->row.inlined && t->row.send_sges == 1;
	int every = t->row.signal_every;
	enum operation op = t->row.op;
	uint64_t id;

	if (!t->row.extended && every == 1)
		id = post_lists(t, want, batch, 1);
	else if (!t->row.extended)
		id = post_lists(t, want, batch, every);
	else if (one_sge && every == 1 && op == SEND)
		id = post_batches(t, want, batch, 1, SEND, true);
	else if (one_sge && every == 1 && op == WRITE)
		id = post_batches(t, want, batch, 1, WRITE, true);
	else
		id = post_batches(t, want, batch, every, op, one_sge);
	if (!want)
		t->tx.next_id = id;
}

ALWAYS_INLINE int poll_once(struct ibv_cq_ex *cq, bool extended, bool receives,
			    int batch, struct ibv_wc *wc)
{
	struct ibv_poll_cq_attr attr = { 0 };
	int got = 0, err;

	if (!extended)
		return ibv_poll_cq(ibv_cq_ex_to_cq(cq), batch, wc);
	err = ibv_start_poll(cq, &attr);
	if (err)
		return err == ENOENT ? 0 : -1;
	do {
		wc[got].wr_id = cq->wr_id;
		wc[got].status = cq->status;
		wc[got].opcode = ibv_wc_read_opcode(cq);
		if (receives)
			wc[got].byte_len = ibv_wc_read_byte_len(cq);
	} while (++got < batch && !ibv_next_poll(cq));
	ibv_end_poll(cq);
	return got;
}

ALWAYS_INLINE void poll_all(struct side *side, int count, bool extended,
			    bool receives, int batch)
{
	struct ibv_cq_ex *cq = side->cq;
	struct ibv_wc *wc = side->wc;

	while (wc < side->wc + count) {
		int got = poll_once(cq, extended, receives, batch, wc);

		if (got <= 0)
			break;
		wc += got;
	}
	side->polled = wc - side->wc;
}

ALWAYS_INLINE void poll_side(struct traffic *t, bool receives, int batch)
{
	int count = t->requests / (receives ? 1 : t->row.signal_every);
	struct side *side = receives ? &t->rx : &t->tx;

	if (t->row.extended)
		poll_all(side, count, true, receives, batch);
	else
		poll_all(side, count, false, receives, batch);
}

ALWAYS_INLINE void poll_empty(struct traffic *t, bool extended)
{
	struct ibv_cq_ex *cq = t->tx.cq;

	for (int i = t->requests; i; i--)
		RIG_MUST(!poll_once(cq, extended, false, 1, t->tx.wc));
}

ALWAYS_INLINE void run(struct traffic *t, enum phase phase, int batch)
{
	switch (phase) {
	case EMPTY_POLL:
		if (t->row.extended)
			poll_empty(t, true);
		else
			poll_empty(t, false);
		break;
	case ARM:
		for (int i = t->requests; i; i--)
			RIG_MUST(!ibv_req_notify_cq(ibv_cq_ex_to_cq(t->tx.cq),
						    0));
		break;
	case POST_RECV:
	case REFUSED_RECV:
		post_recvs(t, phase == POST_RECV ? 0 : ENOMEM, batch);
		break;
	case POST_SEND:
	case REFUSED_SEND:
		post_sends(t, phase == POST_SEND ? 0 : ENOMEM, batch);
		break;
	case POLL_SEND:
		poll_side(t, false, batch);
		break;
	case POLL_RECV:
		poll_side(t, true, batch);
		break;
	}
}

void phase_run(struct traffic *t, enum phase phase)
{
	if (t->row.batch == 1)
		run(t, phase, 1);
	else
		run(t, phase, t->row.batch);
}
