// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Address handles. */
#include "kernel/call.h"

static void ah_destroy(struct uverbs_file *file, struct uverbs_object *ah)
{
	nic_destroy_ah(file->nic, ah->number);
}

const struct uverbs_type uverbs_ah_type = {
	.name = "AH",
	.id = UVERBS_OBJECT_AH,
	.size = sizeof(struct uverbs_object),
	.destroy = ah_destroy,
};

static int check_address(struct call *call, struct ib_uverbs_ah_attr *attr)
{
	/* The core drops the route unless told that there is one. */
	if (!attr->is_global)
		attr->grh = (struct ib_uverbs_global_route){};
	if (attr->grh.sgid_index)
		return refuse(call, EINVAL,
			      "there is no source GID %u; use sgid_index 0",
			      attr->grh.sgid_index);
	return check_port(call, attr->port_num);
}

static int create_ah(struct call *call)
{
	struct efa_ibv_create_ah_resp tail = {};
	struct ib_uverbs_create_ah_resp resp;
	struct ib_uverbs_create_ah cmd;
	struct uverbs_object *pd, *ah;
	int err;

	err = call_request(call, &cmd);
	if (!err)
		err = check_address(call, &cmd.attr);
	if (!err)
		err = call_no_tail(call);
	if (!err)
		err = call_lookup(call, UVERBS_OBJECT_PD, cmd.pd_handle, &pd);
	if (err)
		return err;

	ah = call_new_object(call, &uverbs_ah_type);
	if (!ah)
		return ENOMEM;
	err = nic_create_ah(call->file->nic, pd->number, cmd.attr.grh.dgid,
			    &tail.efa_address_handle);
	if (call_created(call, ah, err))
		return err;

	ah->number = tail.efa_address_handle;
	object_use(ah, pd);
	resp.ah_handle = ah->handle;
	call_respond(call, resp);
	call_put(call, UVERBS_ATTR_UHW_OUT, tail);
	return 0;
}

static int destroy_ah(struct call *call)
{
	return destroy_command(call, UVERBS_OBJECT_AH);
}

/* clang-format off */
const struct method ah_methods[] = {
	{ "ibv_create_ah", create_ah, IB_USER_VERBS_CMD_CREATE_AH,
	  .admin = true, .errors = NIC_STAT_create_ah_err,
	  .request_size = sizeof(struct ib_uverbs_create_ah),
	  .response_size = sizeof(struct ib_uverbs_create_ah_resp) },
	{ "ibv_destroy_ah", destroy_method, UVERBS_METHOD_AH_DESTROY,
	  .admin = true, .object = UVERBS_OBJECT_AH, .attrs = ATTRS(
		HANDLE(UVERBS_ATTR_DESTROY_AH_HANDLE, REQUIRED, UVERBS_OBJECT_AH)) },
	{ "ibv_destroy_ah", destroy_ah, IB_USER_VERBS_CMD_DESTROY_AH,
	  .admin = true, .request_size = sizeof(struct ib_uverbs_destroy_ah) },
	{},
};
/* clang-format on */
