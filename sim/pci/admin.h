/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The admin commands: what admin_queue.c hands to each, and who handles it. */
#ifndef PCI_ADMIN_H
#define PCI_ADMIN_H

#include <errno.h>

#include "pci/admin_defs.h"
#include "pci/card.h"

struct admin_command {
	struct pci_card *card;
	const char *name;
	uint8_t flags;
	union admin_request in; /* our own copy */
	union admin_response out; /* zero at first */
};

/*
 * Returns 0, or the errno that stands for a status: ENOMEM for no resource,
 * EOPNOTSUPP for unsupported, EBADMSG for malformed, EINVAL for illegal.
 */
typedef int admin_handler(struct admin_command *cmd);

/* Explains on stderr why @cmd fails, and returns @error. */
static inline int admin_refuse(const struct admin_command *cmd, int error,
			       const char *why)
{
	nic_explain(cmd->card->nic, "%s: %s", cmd->name, why);
	return error;
}

static inline int admin_refuse_reserved(const struct admin_command *cmd)
{
	return admin_refuse(cmd, EBADMSG, "a reserved bit is set");
}

/* The nic's number for a UAR or QP of the guest's. Both return 0 or EINVAL. */
int admin_find_uar(const struct admin_command *cmd, uint32_t index,
		   uint16_t *uarn);
int admin_find_qp(const struct admin_command *cmd, uint32_t handle,
		  uint16_t *qpn);

/* features.c */
admin_handler admin_get_feature, admin_set_feature, admin_get_stats;

/* queues.c */
admin_handler admin_alloc_uar, admin_dealloc_uar;
admin_handler admin_create_cq, admin_destroy_cq;
admin_handler admin_create_qp, admin_modify_qp, admin_query_qp;
admin_handler admin_destroy_qp;

/* domains.c */
admin_handler admin_alloc_pd, admin_dealloc_pd;
admin_handler admin_create_ah, admin_destroy_ah;

/* regions.c */
admin_handler admin_reg_mr, admin_dereg_mr;

/* events.c */
admin_handler admin_create_eq, admin_destroy_eq;

/* counters.c */
admin_handler admin_create_counter, admin_destroy_counter;
admin_handler admin_attach_counter, admin_detach_counter;
admin_handler admin_modify_counter;

#endif
