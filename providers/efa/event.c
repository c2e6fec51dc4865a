// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Arming a CQ, and counting its events. */
#include "cq.h"

/*
 * This takes no lock, since another thread may leave a poll open for long. The
 * count in the doorbell may then lag, which at worst raises a needless event.
 */
static int efa_req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
	struct efa_cq *cq = to_efa_cq(ibv);

	if (unlikely(solicited_only))
		return efa_refuse(
			efa_cq_context(cq), EOPNOTSUPP,
			"EFA has no solicited events; arm with solicited_only = 0");
	if (unlikely(!cq->doorbell))
		return efa_refuse(
			efa_cq_context(cq), EINVAL,
			"this CQ has no doorbell; only one with a completion channel, and not in external memory, is sure to be armable");
	efa_cq_doorbell(cq, EFA_IO_CQ_DB_ARM);
	return 0;
}

static void efa_cq_event(struct ibv_cq *ibv)
{
	const uint32_t one = 1U << EFA_IO_CQ_DB_SN_SHIFT;
	atomic_uint *events = &to_efa_cq(ibv)->events;
	unsigned int old = efa_load(events);

	while (!atomic_compare_exchange_weak(
		events, &old, (old + one) & EFA_IO_CQ_DB_SN_MASK * one))
		;
}

const struct verbs_context_ops efa_event_ops = {
	.cq_event = efa_cq_event,
	.req_notify_cq = efa_req_notify_cq,
};
