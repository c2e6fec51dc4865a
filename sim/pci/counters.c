// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The commands for event counters, which count a QP's completions. */
#include "pci/admin.h"

/* What each bit of an attachment's events stands for. */
static const struct {
	enum nic_count_op op;
	bool errors;
} events[ADMIN_NUM_COUNTER_EVENTS] = {
	{ NIC_COUNT_SEND, false },	  { NIC_COUNT_SEND, true },
	{ NIC_COUNT_RECV, false },	  { NIC_COUNT_RECV, true },
	{ NIC_COUNT_READ, false },	  { NIC_COUNT_READ, true },
	{ NIC_COUNT_WRITE, false },	  { NIC_COUNT_WRITE, true },
	{ NIC_COUNT_REMOTE_READ, false }, { NIC_COUNT_REMOTE_WRITE, false },
};

static unsigned int ops_in(uint32_t mask, bool errors)
{
	unsigned int ops = 0;

	for (unsigned int i = 0; i < ADMIN_NUM_COUNTER_EVENTS; i++)
		if (mask >> i & 1 && events[i].errors == errors)
			ops |= 1U << events[i].op;
	return ops;
}

/* The nic's numbers are narrower, and must not be reached by truncation. */
static int check_handle(const struct admin_command *cmd, uint32_t handle)
{
	if (handle > UINT16_MAX)
		return admin_refuse(cmd, EINVAL, "no such counter exists");
	return 0;
}

int admin_create_counter(struct admin_command *cmd)
{
	const struct admin_create_counter *in = &cmd->in.create_counter;
	void *cell = guest_memory_at(&cmd->card->memory, in->addr,
				     sizeof(uint64_t), sizeof(uint64_t));
	uint16_t uarn;

	if (in->reserved)
		return admin_refuse_reserved(cmd);
	if (!cell)
		return admin_refuse(
			cmd, EINVAL,
			"its cell is misaligned, or outside guest memory");
	if (admin_find_uar(cmd, in->uarn, &uarn))
		return EINVAL;
	return nic_create_event_counter(cmd->card->nic, cell, &cmd->out.number);
}

int admin_destroy_counter(struct admin_command *cmd)
{
	if (check_handle(cmd, cmd->in.handle))
		return EINVAL;
	return nic_destroy_event_counter(cmd->card->nic, cmd->in.handle);
}

int admin_modify_counter(struct admin_command *cmd)
{
	const struct admin_modify_counter *in = &cmd->in.modify_counter;
	uint64_t value = in->value;

	if (in->add > 1)
		return admin_refuse(cmd, EINVAL, "no such operation exists");
	if (check_handle(cmd, in->counter))
		return EINVAL;
	return nic_modify_event_counter(cmd->card->nic, in->counter, in->add,
					&value);
}

static int check_attachment(const struct admin_command *cmd, uint16_t *qpn)
{
	const struct admin_attach_counter *in = &cmd->in.attach_counter;

	if (in->target_type || in->events >> ADMIN_NUM_COUNTER_EVENTS)
		return admin_refuse_reserved(cmd);
	if (check_handle(cmd, in->counter))
		return EINVAL;
	return admin_find_qp(cmd, in->qp_handle, qpn);
}

int admin_attach_counter(struct admin_command *cmd)
{
	const struct admin_attach_counter *in = &cmd->in.attach_counter;
	unsigned int successes = ops_in(in->events, false);
	struct nic *nic = cmd->card->nic;
	struct nic_qp_params qp;
	uint16_t qpn;
	int ret = check_attachment(cmd, &qpn);

	if (!ret)
		ret = nic_query_qp(nic, qpn, &qp);
	if (ret)
		return ret;
	/* Verbs has this rule, and Linux leaves it to the card. */
	if (qp.state > NIC_QPS_INIT)
		return admin_refuse(cmd, EINVAL, "the QP is past INIT");

	ret = nic_attach_event_counter(nic, in->counter, qpn, successes, false);
	if (ret)
		return ret;
	ret = nic_attach_event_counter(nic, in->counter, qpn,
				       ops_in(in->events, true), true);
	if (ret)
		nic_detach_event_counter(nic, in->counter, qpn, successes,
					 false);
	return ret;
}

int admin_detach_counter(struct admin_command *cmd)
{
	const struct admin_attach_counter *in = &cmd->in.attach_counter;
	uint16_t qpn;
	int ret = check_attachment(cmd, &qpn);

	for (int errors = 0; errors <= 1 && !ret; errors++)
		ret = nic_detach_event_counter(cmd->card->nic, in->counter, qpn,
					       ops_in(in->events, errors),
					       errors);
	return ret;
}
