// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A CQ's doorbell: reporting what was consumed, and arming for events. */
#include "cq.h"

static void ring_doorbell(struct efa_hw_cq *hw, uint32_t arm)
{
	uint32_t sequence = efa_load(&hw->events) & EFA_IO_CQ_DB_SN_MASK;

	hw->reported = hw->consumed;
	mmio_write32(hw->doorbell, (hw->consumed & EFA_IO_CQ_DB_COUNT_MASK) |
					   sequence << EFA_IO_CQ_DB_SN_SHIFT |
					   arm);
}

void efa_cq_report(struct efa_cq *cq)
{
	struct efa_hw_cq *hw;

	efa_for_each_hw_cq(hw, cq)
		if (hw->doorbell && hw->reported != hw->consumed)
			ring_doorbell(hw, 0);
}

static uint32_t produced(struct efa_cq *cq, const struct efa_hw_cq *hw)
{
	uint32_t count = hw->consumed;

	for (uint32_t i = 0; i < efa_cq_context(cq)->sub_cqs; i++)
		count += efa_ring_end(&hw->rings[i]) -
			 efa_load(&hw->rings[i].consumed);
	return count;
}

static void note_arming(struct efa_cq *cq, struct efa_hw_cq *hw)
{
	uint32_t count = produced(cq, hw);

	hw->was_waiting = count != hw->consumed;
	if (!hw->was_waiting || count == efa_load(&hw->announced))
		count++;
	efa_store(&hw->fires_at, count);
}

static void arm(struct efa_cq *cq, struct efa_hw_cq *hw)
{
	if (!efa_load(&hw->armed))
		note_arming(cq, hw);
	efa_store(&hw->armed, true);
	if (hw->doorbell)
		ring_doorbell(hw, EFA_IO_CQ_DB_ARM);
}

/* Only a new one can have missed the arming. An event has answered it. */
void efa_cq_arm_like_main(struct efa_cq *cq, struct efa_hw_cq *hw)
{
	if (efa_load(&cq->main.armed) && !efa_load(&hw->armed) &&
	    !efa_load(&hw->events))
		arm(cq, hw);
}

static int efa_req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
	struct efa_cq *cq = to_efa_cq(ibv);
	struct efa_hw_cq *hw;
	bool entered;

	if (unlikely(solicited_only))
		return efa_refuse(
			efa_cq_context(cq), EOPNOTSUPP,
			"EFA has no solicited events; arm with solicited_only = 0");
	if (unlikely(!ibv->channel || !cq->main.doorbell))
		return efa_refuse(
			efa_cq_context(cq), EINVAL,
			"only a CQ with a completion channel, and not in external memory, can be armed");
	entered = efa_cq_enter(cq);
	efa_for_each_hw_cq(hw, cq)
		arm(cq, hw);
	efa_cq_leave(cq, entered);
	return 0;
}

/*
 * Each arming carries the count of its hardware CQ's events, but an event does
 * not say which raised it. Any that has an entry with no event yet owes one, so
 * the counts come right whichever of them is credited first. Failing that, the
 * card must have announced a waiting entry again.
 */
static struct efa_hw_cq *find_source(struct efa_cq *cq)
{
	struct efa_hw_cq *hw, *likeliest = &cq->main;

	efa_for_each_hw_cq(hw, cq) {
		if (!efa_load(&hw->armed))
			continue;
		if ((int32_t)(produced(cq, hw) - efa_load(&hw->fires_at)) >= 0)
			return hw;
		if (hw->was_waiting)
			likeliest = hw;
	}
	return likeliest;
}

static void efa_cq_event(struct ibv_cq *ibv)
{
	struct efa_cq *cq = to_efa_cq(ibv);
	bool several = efa_load_acquire(&cq->main.next);
	bool entered = several && efa_cq_enter(cq);
	struct efa_hw_cq *hw = several ? find_source(cq) : &cq->main;

	efa_store(&hw->announced, efa_load(&hw->fires_at));
	efa_store(&hw->armed, false);
	atomic_fetch_add_explicit(&hw->events, 1, memory_order_relaxed);
	efa_cq_leave(cq, entered);
}

const struct verbs_context_ops efa_event_ops = {
	.cq_event = efa_cq_event,
	.req_notify_cq = efa_req_notify_cq,
};
