// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Both ways to poll a CQ that has an RC side. The hardware CQ goes first, which
 * also clears it of its bell's completions, unless it filled the last poll.
 */
#include "cq.h"

static struct rc_cq *ex_to_rc_cq(struct ibv_cq_ex *ex)
{
	return to_rc_cq(ibv_cq_ex_to_cq(ex));
}

static int take_hardware(struct rc_cq *cq, int wanted, struct ibv_wc *wc)
{
	int kept = 0, end;

	do {
		end = kept + efa_poll_ops.poll_cq(&cq->hardware->ibv.cq,
						  wanted - kept, wc + kept);
		for (int i = kept; i < end; i++)
			if (wc[i].qp_num != efa_load(&cq->bell_qp_num))
				wc[kept++] = wc[i];
	} while (kept != end);
	return kept;
}

static EFA_NOINLINE int take_both(struct rc_cq *cq, int wanted,
				  struct ibv_wc *wc)
{
	bool software_first = efa_load(&cq->software_first);
	int count = software_first ? rc_cq_take(cq, wanted, wc) : 0;
	int from_card = take_hardware(cq, wanted - count, wc + count);

	efa_store(&cq->software_first, from_card == wanted);
	count += from_card;
	if (!software_first && count < wanted)
		count += rc_cq_take(cq, wanted - count, wc + count);
	return count;
}

int rc_poll_cq(struct ibv_cq *ibv, int wanted, struct ibv_wc *wc)
{
	struct rc_cq *cq = to_rc_cq(ibv);

	if (!cq || unlikely(wanted <= 0))
		return efa_poll_ops.poll_cq(ibv, wanted, wc);
	if (efa_cq_has_entry(cq->hardware))
		return take_both(cq, wanted, wc);
	return efa_load(&cq->users) ? rc_cq_take(cq, wanted, wc) : 0;
}

static bool next_from_hardware(struct rc_cq *cq)
{
	struct ibv_cq_ex *ex = &cq->hardware->ibv.cq_ex;

	do {
		if (cq->native_is_open ?
			    cq->native.next_poll(ex) :
			    cq->native.start_poll(ex,
						  &(struct ibv_poll_cq_attr){}))
			return false;
		cq->native_is_open = true;
	} while (cq->native.read_qp_num(ex) == efa_load(&cq->bell_qp_num));
	cq->current_is_native = true;
	return true;
}

static bool next_from_software(struct rc_cq *cq)
{
	struct ibv_cq_ex *ex = &cq->hardware->ibv.cq_ex;

	if (!efa_load(&cq->users) || !rc_cq_take(cq, 1, &cq->current))
		return false;
	ex->wr_id = cq->current.wr_id;
	ex->status = cq->current.status;
	cq->current_is_native = false;
	/* So efadv's readers find no source GID, and nothing unsolicited. */
	cq->hardware->current.head = 0;
	return true;
}

static int rc_next_poll(struct ibv_cq_ex *ex)
{
	struct rc_cq *cq = ex_to_rc_cq(ex);

	if (cq->current_is_native ?
		    next_from_software(cq) || next_from_hardware(cq) :
		    next_from_hardware(cq) || next_from_software(cq))
		return 0;
	return ENOENT;
}

static void rc_end_poll(struct ibv_cq_ex *ex)
{
	struct rc_cq *cq = ex_to_rc_cq(ex);

	if (cq->native_is_open)
		cq->native.end_poll(ex);
	cq->native_is_open = false;
	efa_unlock(&cq->poll_lock);
}

static int rc_start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	struct rc_cq *cq = ex_to_rc_cq(ex);

	if (unlikely(attr->comp_mask))
		return cq->native.start_poll(ex, attr);
	efa_lock(&cq->poll_lock);
	if (!rc_next_poll(ex))
		return 0;
	rc_end_poll(ex);
	return ENOENT;
}

/* X(type, field of struct ibv_wc). The other readers give 0 on both sides. */
#define READERS(X)                    \
	X(enum ibv_wc_opcode, opcode) \
	X(uint32_t, vendor_err)       \
	X(uint32_t, byte_len)         \
	X(__be32, imm_data)           \
	X(uint32_t, qp_num)           \
	X(uint32_t, src_qp)           \
	X(unsigned int, wc_flags)     \
	X(uint32_t, slid)

#define DEFINE(type, field)                                                  \
	static type read_##field(struct ibv_cq_ex *ex)                       \
	{                                                                    \
		struct rc_cq *cq = ex_to_rc_cq(ex);                          \
                                                                             \
		return cq->current_is_native ? cq->native.read_##field(ex) : \
					       cq->current.field;            \
	}
READERS(DEFINE)

void rc_poll_init(struct rc_cq *cq)
{
	struct ibv_cq_ex *ex = &cq->hardware->ibv.cq_ex;

	cq->native = *ex;
	cq->poll_lock.needed = cq->hardware->lock.needed;
	ex->start_poll = rc_start_poll;
	ex->next_poll = rc_next_poll;
	ex->end_poll = rc_end_poll;
#define INSTALL(type, field) ex->read_##field = read_##field;
	READERS(INSTALL)
}
