// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Protection domains. */
#include "kernel/call.h"

static void pd_destroy(struct uverbs_file *file, struct uverbs_object *pd)
{
	nic_dealloc_pd(file->nic, pd->number);
}

const struct uverbs_type uverbs_pd_type = {
	.name = "PD",
	.id = UVERBS_OBJECT_PD,
	.size = sizeof(struct uverbs_object),
	.destroy = pd_destroy,
};

static int alloc_pd(struct call *call)
{
	struct efa_ibv_alloc_pd_resp tail = {};
	struct ib_uverbs_alloc_pd_resp resp;
	struct uverbs_object *pd;
	int err;

	err = call_no_tail(call);
	if (err)
		return err;
	pd = call_new_object(call, &uverbs_pd_type);
	if (!pd)
		return ENOMEM;
	err = call_created(call, pd, nic_alloc_pd(call->file->nic, &tail.pdn));
	if (err)
		return err;

	pd->number = tail.pdn;
	resp.pd_handle = pd->handle;
	call_respond(call, resp);
	call_put(call, UVERBS_ATTR_UHW_OUT, tail);
	return 0;
}

static int dealloc_pd(struct call *call)
{
	return destroy_command(call, UVERBS_OBJECT_PD);
}

/* clang-format off */
const struct method pd_methods[] = {
	{ "ibv_alloc_pd", alloc_pd, IB_USER_VERBS_CMD_ALLOC_PD,
	  .admin = true, .errors = NIC_STAT_alloc_pd_err,
	  .request_size = sizeof(struct ib_uverbs_alloc_pd),
	  .response_size = sizeof(struct ib_uverbs_alloc_pd_resp) },
	{ "ibv_dealloc_pd", destroy_method, UVERBS_METHOD_PD_DESTROY,
	  .admin = true, .object = UVERBS_OBJECT_PD, .attrs = ATTRS(
		HANDLE(UVERBS_ATTR_DESTROY_PD_HANDLE, REQUIRED, UVERBS_OBJECT_PD)) },
	{ "ibv_dealloc_pd", dealloc_pd, IB_USER_VERBS_CMD_DEALLOC_PD,
	  .admin = true, .request_size = sizeof(struct ib_uverbs_dealloc_pd) },
	{},
};
/* clang-format on */
