// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The commands for doorbell regions, CQs and QPs. They find each ring in guest
 * memory or in a BAR; the nic judges everything else about it.
 */
#include <string.h>

#include "pci/admin.h"

/* Returns @count if all are used. */
static uint32_t free_slot(const struct bar_slot *slots, uint32_t count)
{
	uint32_t i = 0;

	while (i < count && slots[i].used)
		i++;
	return i;
}

int admin_find_uar(const struct admin_command *cmd, uint32_t index,
		   uint16_t *uarn)
{
	const struct bar_slot *uars = cmd->card->state.uars;

	if (index >= CARD_MAX_UARS || !uars[index].used)
		return admin_refuse(cmd, EINVAL, "no such UAR exists");
	*uarn = uars[index].number;
	return 0;
}

int admin_find_qp(const struct admin_command *cmd, uint32_t handle,
		  uint16_t *qpn)
{
	const struct bar_slot *qps = cmd->card->state.qps;

	if (handle >= cmd->card->model->max_qp || !qps[handle].used)
		return admin_refuse(cmd, EINVAL, "no such QP exists");
	*qpn = qps[handle].number;
	return 0;
}

static uint32_t uar_offset(uint32_t index)
{
	return index * NIC_UAR_SIZE;
}

int admin_alloc_uar(struct admin_command *cmd)
{
	struct pci_card *card = cmd->card;
	uint32_t index = free_slot(card->state.uars, CARD_MAX_UARS);
	struct bar_slot *slot = &card->state.uars[index];
	void *doorbells = (uint8_t *)card->doorbells + uar_offset(index);
	int ret;

	if (index == CARD_MAX_UARS)
		return admin_refuse(cmd, ENOMEM, "the doorbell BAR is full");

	memset(doorbells, 0, NIC_UAR_SIZE);
	ret = nic_alloc_uar(card->nic, doorbells, &slot->number);
	slot->used = !ret;
	cmd->out.number = index;
	return ret;
}

int admin_dealloc_uar(struct admin_command *cmd)
{
	uint16_t uarn;
	int ret = admin_find_uar(cmd, cmd->in.number, &uarn);

	if (!ret)
		ret = nic_dealloc_uar(cmd->card->nic, uarn);
	if (!ret)
		cmd->card->state.uars[cmd->in.number].used = false;
	return ret;
}

int admin_create_cq(struct admin_command *cmd)
{
	const struct admin_create_cq *in = &cmd->in.create_cq;
	struct pci_card *card = cmd->card;
	struct nic_cq_attr attr = {
		.entry_size = 4 * ((in->flags & ADMIN_CQ_ENTRY_WORDS) >>
				   ADMIN_CQ_ENTRY_WORDS_SHIFT),
		.depth = in->depth,
		.sub_cqs = in->sub_cqs,
		.events = in->flags & ADMIN_CQ_EVENTS,
		.sgid = in->flags & ADMIN_CQ_SGID,
		.cookie = events_find(card, in->eqn),
	};
	struct nic_cq_result result;
	int ret;

	if (in->reserved || in->flags & ~(ADMIN_CQ_ENTRY_WORDS | ADMIN_CQ_SGID |
					  ADMIN_CQ_EVENTS | ADMIN_CQ_REQ_ID_64))
		return admin_refuse_reserved(cmd);
	if (attr.events && !attr.cookie)
		return admin_refuse(cmd, EINVAL, "no such EQ exists");
	attr.ring = guest_memory_at(
		&card->memory, in->addr,
		(uint64_t)attr.entry_size * attr.depth * attr.sub_cqs, 8);
	if (!attr.ring)
		return admin_refuse(
			cmd, EINVAL,
			"its ring is misaligned, or outside guest memory");

	ret = admin_find_uar(cmd, in->uarn, &attr.uarn);
	if (!ret)
		ret = nic_create_cq(card->nic, &attr, &result);
	if (ret)
		return ret;
	cmd->out.cq = (struct admin_cq_created){
		.cqn = result.cqn,
		.depth = in->depth,
		.doorbell = uar_offset(in->uarn) + result.db_offset,
		.has_doorbell = result.has_doorbell,
	};
	return 0;
}

int admin_destroy_cq(struct admin_command *cmd)
{
	return nic_destroy_cq(cmd->card->nic, cmd->in.number);
}

/* Fills in all of @attr but the send ring. */
static int read_qp_attr(const struct admin_command *cmd,
			struct nic_qp_attr *attr)
{
	const struct admin_create_qp *in = &cmd->in.create_qp;

	*attr = (struct nic_qp_attr){
		.pdn = in->pdn,
		.send_cqn = in->send_cqn,
		.recv_cqn = in->recv_cqn,
		.srd = in->type == ADMIN_QP_SRD,
		.unsolicited_write_recv =
			in->flags & ADMIN_QP_UNSOLICITED_WRITE_RECV,
		.req_id_64 = in->flags & ADMIN_QP_REQ_ID_64,
		.sl = in->sl,
		.sq_ring_size = in->sq_ring_size,
		.sq_depth = in->sq_depth,
		.rq_ring = guest_memory_at(&cmd->card->memory, in->rq_addr,
					   in->rq_ring_size, 8),
		.rq_ring_size = in->rq_ring_size,
	};

	if (in->reserved ||
	    in->flags & ~(ADMIN_QP_UNSOLICITED_WRITE_RECV | ADMIN_QP_REQ_ID_64))
		return admin_refuse_reserved(cmd);
	if (in->type != ADMIN_QP_UD && in->type != ADMIN_QP_SRD)
		return admin_refuse(cmd, EINVAL, "no such type exists");
	if (in->send_cqn > UINT16_MAX || in->recv_cqn > UINT16_MAX)
		return admin_refuse(cmd, EINVAL, "no such CQ exists");
	if (in->sq_ring_size > cmd->card->model->max_llq_size)
		return admin_refuse(cmd, EINVAL,
				    "its send ring is over max_llq_size");
	if (in->rq_ring_size && !attr->rq_ring)
		return admin_refuse(
			cmd, EINVAL,
			"its ring is misaligned, or outside guest memory");
	return admin_find_uar(cmd, in->uarn, &attr->uarn);
}

int admin_create_qp(struct admin_command *cmd)
{
	struct pci_card *card = cmd->card;
	uint32_t handle = free_slot(card->state.qps, card->model->max_qp);
	uint32_t doorbells = uar_offset(cmd->in.create_qp.uarn);
	struct nic_qp_result result;
	struct nic_qp_attr attr;
	int ret = read_qp_attr(cmd, &attr);

	if (ret)
		return ret;
	if (handle == card->model->max_qp)
		return admin_refuse(cmd, ENOMEM, "all of max_qp are in use");

	attr.sq_ring = card->sq_memory + handle * card->sq_slot_size;
	memset(attr.sq_ring, 0, attr.sq_ring_size);
	ret = nic_create_qp(card->nic, &attr, &result);
	if (ret)
		return ret;

	card->state.qps[handle] =
		(struct bar_slot){ .used = true, .number = result.qpn };
	cmd->out.qp_created = (struct admin_qp_created){
		.handle = handle,
		.qpn = result.qpn,
		.send_sub_cq = result.send_sub_cq,
		.recv_sub_cq = result.recv_sub_cq,
		.sq_doorbell = doorbells + result.sq_db_offset,
		.rq_doorbell = doorbells + result.rq_db_offset,
		.sq_ring = handle * card->sq_slot_size,
	};
	return 0;
}

int admin_modify_qp(struct admin_command *cmd)
{
	const struct admin_modify_qp *in = &cmd->in.modify_qp;
	const struct nic_qp_params params = {
		.state = in->state,
		.qkey = in->qkey,
		.sq_psn = in->sq_psn,
		.rnr_retry = in->rnr_retry,
	};
	unsigned int mask =
		(in->mask & ADMIN_QP_STATE ? NIC_QP_STATE : 0) |
		(in->mask & ADMIN_QP_QKEY ? NIC_QP_QKEY : 0) |
		(in->mask & ADMIN_QP_SQ_PSN ? NIC_QP_SQ_PSN : 0) |
		(in->mask & ADMIN_QP_RNR_RETRY ? NIC_QP_RNR_RETRY : 0);
	uint16_t qpn;

	if (in->reserved || in->mask & ~ADMIN_QP_ALL)
		return admin_refuse_reserved(cmd);
	if (in->state > NIC_QPS_ERR || in->cur_state > NIC_QPS_ERR)
		return admin_refuse(cmd, EINVAL, "no such state exists");
	if (admin_find_qp(cmd, in->handle, &qpn))
		return EINVAL;
	return nic_modify_qp(cmd->card->nic, qpn, mask, &params);
}

int admin_query_qp(struct admin_command *cmd)
{
	struct nic_qp_params params;
	uint16_t qpn;
	int ret = admin_find_qp(cmd, cmd->in.handle, &qpn);

	if (!ret)
		ret = nic_query_qp(cmd->card->nic, qpn, &params);
	if (ret)
		return ret;

	cmd->out.qp_queried.state = params.state;
	cmd->out.qp_queried.qkey = params.qkey;
	cmd->out.qp_queried.sq_psn = params.sq_psn;
	cmd->out.qp_queried.sq_draining = params.sq_draining;
	cmd->out.qp_queried.rnr_retry = params.rnr_retry;
	return 0;
}

int admin_destroy_qp(struct admin_command *cmd)
{
	uint16_t qpn;
	int ret = admin_find_qp(cmd, cmd->in.handle, &qpn);

	if (!ret)
		ret = nic_destroy_qp(cmd->card->nic, qpn);
	if (!ret)
		cmd->card->state.qps[cmd->in.handle].used = false;
	return ret;
}
