// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The commands for protection domains and their address handles. */
#include "pci/admin.h"

int admin_alloc_pd(struct admin_command *cmd)
{
	return nic_alloc_pd(cmd->card->nic, &cmd->out.number);
}

int admin_dealloc_pd(struct admin_command *cmd)
{
	return nic_dealloc_pd(cmd->card->nic, cmd->in.number);
}

int admin_create_ah(struct admin_command *cmd)
{
	const struct admin_create_ah *in = &cmd->in.create_ah;

	return nic_create_ah(cmd->card->nic, in->pdn, in->gid,
			     &cmd->out.number);
}

int admin_destroy_ah(struct admin_command *cmd)
{
	return nic_destroy_ah(cmd->card->nic, cmd->in.destroy_ah.ahn);
}
