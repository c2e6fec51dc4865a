// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Address handles. */
#include <stdlib.h>

#include "efa.h"

DECLARE_DRV_CMD(efa_create_ah, IB_USER_VERBS_CMD_CREATE_AH, empty,
		efa_ibv_create_ah_resp);

static struct ibv_ah *efa_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct efa_ah *ah = calloc(1, sizeof(*ah));
	struct efa_create_ah_resp resp = {};
	int err;

	if (!ah)
		return efa_fail(ENOMEM);
	err = ibv_cmd_create_ah(pd, &ah->ibv, attr, &resp.ibv_resp,
				sizeof(resp));
	if (err) {
		free(ah);
		return efa_fail(efa_kernel_refused(
			to_efa_context(pd->context), err,
			"create an address handle (it needs port 1, and the GID of a card in reach)"));
	}
	ah->ahn = resp.drv_payload.efa_address_handle;
	return &ah->ibv;
}

static int efa_destroy_ah(struct ibv_ah *ah)
{
	int err = ibv_cmd_destroy_ah(ah);

	if (err)
		return efa_kernel_refused(to_efa_context(ah->context), err,
					  "destroy an address handle");
	free(to_efa_ah(ah));
	return 0;
}

int efadv_query_ah(struct ibv_ah *ah, struct efadv_ah_attr *attr,
		   uint32_t inlen)
{
	int err = efa_check_call(ah->context, inlen,
				 offsetofend(struct efadv_ah_attr, ahn));
	struct efadv_ah_attr ours = {};

	if (err)
		return err;
	ours.ahn = to_efa_ah(ah)->ahn;
	efa_copy_out(attr, inlen, &ours, sizeof(ours));
	return 0;
}

const struct verbs_context_ops efa_ah_ops = {
	.create_ah = efa_create_ah,
	.destroy_ah = efa_destroy_ah,
};
