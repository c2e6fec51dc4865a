// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Endpoints: a queue pair and all that it needs. */
#include <errno.h>
#include <string.h>

#include "lib/rig.h"

int rig_qp_move(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	return ibv_modify_qp(qp, &attr, IBV_QP_STATE);
}

void rig_qp_start(struct ibv_qp *qp, int rnr_retry)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT,
				    .port_num = 1,
				    .qkey = RIG_QKEY,
				    .rnr_retry = rnr_retry };
	int rnr_mask = rnr_retry < 0 ? 0 : IBV_QP_RNR_RETRY;

	RIG_MUST(!ibv_modify_qp(qp, &attr,
				IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
					IBV_QP_QKEY));
	RIG_MUST(!rig_qp_move(qp, IBV_QPS_RTR));
	attr.qp_state = IBV_QPS_RTS;
	RIG_MUST(!ibv_modify_qp(qp, &attr,
				IBV_QP_STATE | IBV_QP_SQ_PSN | rnr_mask));
}

static void create_thread_domain(struct rig_ep *ep)
{
	struct ibv_parent_domain_init_attr attr = { .pd = ep->card->pd };
	struct ibv_td_init_attr td_attr = { 0 };

	RIG_MUST(attr.td = ep->td = ibv_alloc_td(ep->card->context, &td_attr));
	RIG_MUST(ep->pd = ibv_alloc_parent_domain(ep->card->context, &attr));
}

static struct ibv_cq_ex *create_cq(struct rig_ep *ep)
{
	struct efadv_cq_init_attr efa = { .wc_flags = ep->attr.efa_wc_flags };
	struct ibv_cq_init_attr_ex attr = {
		.cqe = ep->attr.cq_depth,
		.cq_context = ep,
		.channel = ep->attr.channel,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
	};
	struct ibv_cq_ex *cq;

	/* The provider may double each queue, and pad the send queue. */
	if (!attr.cqe)
		attr.cqe = 2 * (ep->attr.cap.max_send_wr +
				ep->attr.cap.max_recv_wr + 32);
	if (ep->attr.lockless) {
		attr.comp_mask =
			IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD;
		attr.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
		attr.parent_domain = ep->pd;
	}
	if (efa.wc_flags)
		cq = efadv_create_cq(ep->card->context, &attr, &efa,
				     sizeof(efa));
	else
		cq = ibv_create_cq_ex(ep->card->context, &attr);
	RIG_MUST(cq);
	return cq;
}

int rig_ep_create_qp(struct rig_ep *ep)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = ibv_cq_ex_to_cq(ep->cq),
		.recv_cq = ibv_cq_ex_to_cq(ep->attr.recv_cq ?: ep->cq),
		.cap = ep->attr.cap,
		.qp_type = IBV_QPT_DRIVER,
		.sq_sig_all = ep->attr.sig_all,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = ep->pd,
		.send_ops_flags = ep->card->srd_ops,
	};

	if (ep->attr.ud) {
		attr.qp_type = IBV_QPT_UD;
		attr.send_ops_flags &=
			IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
		ep->qp = ibv_create_qp_ex(ep->card->context, &attr);
	} else {
		ep->qp =
			efadv_create_qp_ex(ep->card->context, &attr,
					   &ep->attr.efa, sizeof(ep->attr.efa));
	}
	if (!ep->qp)
		return errno;
	ep->attr.cap = attr.cap;
	return 0;
}

void rig_ep_destroy_qp(struct rig_ep *ep)
{
	RIG_MUST(!ibv_destroy_qp(ep->qp));
	ep->qp = NULL;
}

void rig_ep_open(struct rig_ep *ep, struct rig_card *card,
		 const struct rig_ep_attr *attr)
{
	static const struct ibv_qp_cap none, usual = { 64, 64, 2, 2, 32 };

	*ep = (struct rig_ep){
		.card = card, .attr = *attr, .pd = card->pd, .cq = attr->cq
	};
	if (!memcmp(&attr->cap, &none, sizeof(none)))
		ep->attr.cap = usual;
	if (attr->lockless)
		create_thread_domain(ep);
	if (!ep->cq)
		ep->cq = create_cq(ep);
	if (attr->own_recv_cq)
		ep->attr.recv_cq = create_cq(ep);
	RIG_MUST(!rig_ep_create_qp(ep));
	if (!attr->stay_in_reset)
		rig_qp_start(ep->qp, -1);
	ep->mr = rig_mr_create(card->pd, attr->mem_size ?: 65536, card->access);
	ep->mem = ep->mr->addr;
}

void rig_ep_close(struct rig_ep *ep)
{
	if (ep->qp)
		rig_ep_destroy_qp(ep);
	if (ep->ah)
		RIG_MUST(!ibv_destroy_ah(ep->ah));
	rig_mr_destroy(ep->mr);
	if (!ep->attr.cq)
		RIG_MUST(!ibv_destroy_cq(ibv_cq_ex_to_cq(ep->cq)));
	if (ep->attr.own_recv_cq)
		RIG_MUST(!ibv_destroy_cq(ibv_cq_ex_to_cq(ep->attr.recv_cq)));
	if (ep->td) {
		RIG_MUST(!ibv_dealloc_pd(ep->pd));
		RIG_MUST(!ibv_dealloc_td(ep->td));
	}
}

struct rig_address rig_ep_address(const struct rig_ep *ep)
{
	return (struct rig_address){ .gid = ep->card->gid,
				     .qp_num = ep->qp->qp_num,
				     .rkey = ep->mr->rkey,
				     .mem = (uintptr_t)ep->mem };
}

void rig_ep_connect(struct rig_ep *ep, struct rig_address peer)
{
	struct ibv_ah *old = ep->ah;

	RIG_MUST(ep->ah = rig_ah_try(ep->card->pd, &peer.gid));
	if (old)
		RIG_MUST(!ibv_destroy_ah(old));
	ep->peer = peer;
}
