// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Protection domains, and the thread and parent domains that lift locking. */
#include <stdlib.h>

#include "efa.h"

DECLARE_DRV_CMD(efa_alloc_pd, IB_USER_VERBS_CMD_ALLOC_PD, empty,
		efa_ibv_alloc_pd_resp);

static struct efa_td *to_efa_td(struct ibv_td *td)
{
	return container_of(td, struct efa_td, ibv);
}

static struct ibv_pd *efa_alloc_pd(struct ibv_context *context)
{
	struct efa_pd *pd = calloc(1, sizeof(*pd));
	struct efa_alloc_pd_resp resp = {};
	struct ibv_alloc_pd cmd = {};
	int err;

	if (!pd)
		return efa_fail(ENOMEM);
	err = ibv_cmd_alloc_pd(context, &pd->ibv, &cmd, sizeof(cmd),
			       &resp.ibv_resp, sizeof(resp));
	if (!err)
		return &pd->ibv;
	free(pd);
	return efa_fail(efa_kernel_refused(to_efa_context(context), err,
					   "allocate a PD"));
}

static struct ibv_pd *efa_alloc_parent_domain(
	struct ibv_context *context, struct ibv_parent_domain_init_attr *attr)
{
	struct efa_context *ctx = to_efa_context(context);
	struct efa_pd *pd;

	if (!attr->pd || to_efa_pd(attr->pd)->inner)
		return efa_fail(efa_refuse(
			ctx, EINVAL,
			"a parent domain needs a PD from ibv_alloc_pd, not none or another parent domain"));
	if (!check_comp_mask(attr->comp_mask,
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT))
		return efa_fail(efa_refuse(
			ctx, EOPNOTSUPP,
			"a parent domain with comp_mask %#x: EFA's rings come from the kernel, so only PD_CONTEXT is allowed",
			attr->comp_mask));
	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return efa_fail(ENOMEM);
	ibv_initialize_parent_domain(&pd->ibv, attr->pd);
	pd->inner = to_efa_pd(attr->pd);
	pd->inner->users++;
	if (attr->td) {
		pd->td = to_efa_td(attr->td);
		pd->td->users++;
	}
	return &pd->ibv;
}

static int efa_dealloc_pd(struct ibv_pd *ibv)
{
	struct efa_context *ctx = to_efa_context(ibv->context);
	struct efa_pd *pd = to_efa_pd(ibv);

	if (pd->users)
		return efa_refuse(
			ctx, EBUSY,
			"a domain is still in use; first destroy the queues and parent domains made with it");
	if (pd->inner) {
		pd->inner->users--;
		if (pd->td)
			pd->td->users--;
	} else {
		int err = ibv_cmd_dealloc_pd(ibv);

		if (err)
			return efa_kernel_refused(ctx, err, "free a PD");
	}
	free(pd);
	return 0;
}

static struct ibv_td *efa_alloc_td(struct ibv_context *context,
				   struct ibv_td_init_attr *attr)
{
	struct efa_td *td;

	if (attr->comp_mask)
		return efa_fail(efa_refuse(
			to_efa_context(context), EOPNOTSUPP,
			"a thread domain with comp_mask %#x: it must be 0",
			attr->comp_mask));
	td = calloc(1, sizeof(*td));
	if (!td)
		return efa_fail(ENOMEM);
	td->ibv.context = context;
	return &td->ibv;
}

static int efa_dealloc_td(struct ibv_td *ibv)
{
	struct efa_td *td = to_efa_td(ibv);

	if (td->users)
		return efa_refuse(
			to_efa_context(ibv->context), EBUSY,
			"a thread domain is still in use; free its parent domains first");
	free(td);
	return 0;
}

const struct verbs_context_ops efa_pd_ops = {
	.alloc_parent_domain = efa_alloc_parent_domain,
	.alloc_pd = efa_alloc_pd,
	.alloc_td = efa_alloc_td,
	.dealloc_pd = efa_dealloc_pd,
	.dealloc_td = efa_dealloc_td,
};
