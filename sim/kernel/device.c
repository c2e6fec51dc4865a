// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The context's handshake, and the queries of device, port and GID. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "kernel/call.h"
#include "kernel/identity.h"

static int check_handshake(struct call *call)
{
	struct ib_uverbs_attr *attr = call_attr(call, UVERBS_ATTR_UHW_IN);
	const struct nic_model *model = call->model;
	uint32_t caps = 0;

	/* This one tail may hold anything in the fields that we do not know. */
	if (attr && attr->len <= sizeof(attr->data))
		memcpy(&caps, &attr->data, MIN(sizeof(caps), attr->len));
	else if (attr &&
		 copy_from_user(call->file, &caps, attr->data, sizeof(caps)))
		return refuse(call, EFAULT, "its input is unreadable");

	if (model->max_tx_batch &&
	    !(caps & EFA_ALLOC_UCONTEXT_CMD_SUPP_CAPS_TX_BATCH))
		return refuse(call, EOPNOTSUPP,
			      "the provider does not promise to honour "
			      "max_tx_batch; use a newer one");
	if (model->min_sq_wr &&
	    !(caps & EFA_ALLOC_UCONTEXT_CMD_SUPP_CAPS_MIN_SQ_WR))
		return refuse(call, EOPNOTSUPP,
			      "the provider does not promise to honour "
			      "min_sq_wr; use a newer one");
	return 0;
}

static int open_context(struct call *call)
{
	const struct nic_model *model = call->model;
	struct uverbs_file *file = call->file;
	struct efa_ibv_alloc_ucontext_resp tail = {
		.cmds_supp_udata_mask = EFA_USER_CMDS_SUPP_UDATA_QUERY_DEVICE |
					EFA_USER_CMDS_SUPP_UDATA_CREATE_AH,
		.sub_cqs_per_cq = model->sub_cqs_per_cq,
		.inline_buf_size = model->inline_buf_size,
		.max_llq_size = model->max_llq_size,
		.max_tx_batch = model->max_tx_batch,
		.min_sq_wr = model->min_sq_wr,
		.inline_buf_size_ex = model->inline_buf_size_ex,
	};
	int err;

	err = check_handshake(call);
	if (!err)
		err = nic_alloc_uar(file->nic, file->doorbells.addr,
				    &file->uarn);
	if (err)
		return err;

	file->has_context = true;
	call_reply_tail(call, &tail, sizeof(tail),
			offsetof(typeof(tail), max_tx_batch));
	return 0;
}

static int get_context_method(struct call *call)
{
	uint64_t support = IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS;
	uint32_t vectors = call->model->num_comp_vectors;

	call_put(call, UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, vectors);
	call_put(call, UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, support);
	return open_context(call);
}

static int get_context_command(struct call *call)
{
	struct ib_uverbs_get_context_resp resp = {
		.num_comp_vectors = call->model->num_comp_vectors,
	};
	int err = call_new_channel(call, true);

	if (err)
		return err;
	resp.async_fd = call->new_channel->user_fd;
	call_respond(call, resp);
	return open_context(call);
}

static int query_context(struct call *call)
{
	return refuse(call, EOPNOTSUPP, "EFA cannot share a context");
}

static void describe_device(struct call *call,
			    struct ib_uverbs_query_device_resp *resp)
{
	const struct nic_model *model = call->model;

	*resp = (struct ib_uverbs_query_device_resp){
		.node_guid =
			uverbs_node_guid(call->file->host, call->file->device),
		.max_mr_size = model->max_mr_size,
		.page_size_cap = 0xfffff000,
		.vendor_id = NIC_PCI_VENDOR,
		.vendor_part_id = model->pci_id,
		.hw_ver = model->pci_id,
		.max_qp = model->max_qp,
		.max_qp_wr = MIN(model->max_sq_wr, model->max_rq_wr),
		.max_sge = MIN(model->max_sq_sge, model->max_rq_sge),
		.max_sge_rd = model->rdma_read || model->rdma_write,
		.max_cq = model->max_cq,
		.max_cqe = model->max_cqe,
		.max_mr = model->max_mr,
		.max_pd = model->max_pd,
		.max_ah = model->max_ah,
		.max_pkeys = 1,
		.phys_port_cnt = 1,
	};
}

static uint32_t device_caps(const struct nic_model *model)
{
	/* Each switch is 0 or 1. */
	return model->rdma_read * EFA_QUERY_DEVICE_CAPS_RDMA_READ |
	       model->rnr_retry * EFA_QUERY_DEVICE_CAPS_RNR_RETRY |
	       model->cq_notifications *
		       EFA_QUERY_DEVICE_CAPS_CQ_NOTIFICATIONS |
	       model->cq_with_sgid * EFA_QUERY_DEVICE_CAPS_CQ_WITH_SGID |
	       model->data_polling_128 *
		       EFA_QUERY_DEVICE_CAPS_DATA_POLLING_128 |
	       model->rdma_write * EFA_QUERY_DEVICE_CAPS_RDMA_WRITE |
	       model->unsolicited_write_recv *
		       EFA_QUERY_DEVICE_CAPS_UNSOLICITED_WRITE_RECV |
	       model->cq_with_ext_mem * EFA_QUERY_DEVICE_CAPS_CQ_WITH_EXT_MEM |
	       model->comp_cntr * EFA_QUERY_DEVICE_CAPS_COMP_CNTR |
	       model->sq_64_bit_req_id * EFA_QUERY_DEVICE_CAPS_SQ_64_BIT_REQ_ID;
}

static int query_device(struct call *call)
{
	struct ib_uverbs_query_device_resp resp;

	describe_device(call, &resp);
	call_respond(call, resp);
	return 0;
}

static int query_device_ex(struct call *call)
{
	const struct nic_model *model = call->model;
	struct ib_uverbs_ex_query_device_resp resp = {};
	struct ib_uverbs_ex_query_device cmd;
	struct efa_ibv_ex_query_device_resp tail = {
		.max_sq_wr = model->max_sq_wr,
		.max_rq_wr = model->max_rq_wr,
		.max_sq_sge = model->max_sq_sge,
		.max_rq_sge = model->max_rq_sge,
		.device_caps = device_caps(model),
	};
	int err;

	err = call_request(call, &cmd);
	if (!err && !is_zero(&cmd, sizeof(cmd)))
		err = refuse(call, EINVAL, "comp_mask must be 0");
	if (!err)
		err = call_no_tail(call);
	if (err)
		return err;

	if (model->rdma_read || model->rdma_write)
		tail.max_rdma_size = model->max_rdma_size;
	describe_device(call, &resp.base);
	resp.response_length = call_response_length(call, sizeof(resp));
	call_respond(call, resp);
	call_reply_tail(call, &tail, sizeof(tail),
			offsetof(typeof(tail), max_rdma_size));
	return 0;
}

static struct abi_port_resp describe_port(const struct nic_model *model)
{
	const struct uverbs_link *link = uverbs_link(model);
	uint8_t mtu = IBV_MTU_256;

	while (mtu < IBV_MTU_4096 && model->mtu >= 256U << mtu)
		mtu++;

	return (struct abi_port_resp){
		.legacy = {
			.max_msg_sz = model->mtu,
			.gid_tbl_len = 1,
			.pkey_tbl_len = 1,
			.state = IBV_PORT_ACTIVE,
			.max_mtu = mtu,
			.active_mtu = mtu,
			.lmc = UVERBS_LMC,
			.max_vl_num = 1,
			.active_width = link->width,
			.active_speed = MIN(link->speed, 128),
			.phys_state = UVERBS_PHYS_LINK_UP,
			.link_layer = IBV_LINK_LAYER_UNSPECIFIED,
		},
		.active_speed_ex = link->speed,
	};
}

static int query_port_method(struct call *call)
{
	struct abi_port_resp resp = describe_port(call->model);
	int err;

	err = check_port(call,
			 call_value(call, UVERBS_ATTR_QUERY_PORT_PORT_NUM));
	if (!err)
		call_put(call, UVERBS_ATTR_QUERY_PORT_RESP, resp);
	return err;
}

static int query_port_command(struct call *call)
{
	struct abi_port_resp resp = describe_port(call->model);
	struct ib_uverbs_query_port cmd;
	int err;

	err = call_request(call, &cmd);
	if (!err)
		err = check_port(call, cmd.port_num);
	if (!err)
		call_respond(call, resp.legacy);
	return err;
}

static int query_port_speed(struct call *call)
{
	uint64_t speed = call->model->link_gbps * 10;
	int err = check_port(call, call_value(call, ABI_PORT_SPEED_PORT));

	if (!err)
		call_put(call, ABI_PORT_SPEED_RESP, speed);
	return err;
}

static int reply_gid(struct call *call, uint16_t flags_id, uint16_t reply_id,
		     size_t size)
{
	struct ib_uverbs_gid_entry entry = {
		.port_num = 1,
		.gid_type = IB_UVERBS_GID_TYPE_IB,
	};

	if (call_value(call, flags_id))
		return refuse(call, EINVAL, "flags must be 0");
	nic_host_gid(call->file->host, call->file->device,
		     (uint8_t *)entry.gid);
	call_reply(call, reply_id, &entry, MIN(size, sizeof(entry)));
	return 0;
}

static int query_gid_entry(struct call *call)
{
	uint64_t index =
		call_value(call, UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX);
	int err;

	err = check_port(call,
			 call_value(call, UVERBS_ATTR_QUERY_GID_ENTRY_PORT));
	if (err)
		return err;
	if (index)
		return refuse(call, EINVAL,
			      "there is no GID %" PRIu64 "; use index 0",
			      index);
	return reply_gid(call, UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS,
			 UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, SIZE_MAX);
}

static int query_gid_table(struct call *call)
{
	uint64_t size =
		call_value(call, UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE);
	uint16_t room =
		call_attr(call, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES)->len;
	uint64_t entries = 1;

	if (!size || !room || room % size)
		return refuse(call, EINVAL,
			      "the table must have room for whole entries, and "
			      "at least one");
	call_put(call, UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES, entries);
	return reply_gid(call, UVERBS_ATTR_QUERY_GID_TABLE_FLAGS,
			 UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, size);
}

/* clang-format off */
const struct method device_methods[] = {
	{ "ibv_open_device", get_context_method, UVERBS_METHOD_GET_CONTEXT,
	  .admin = true, .errors = NIC_STAT_alloc_ucontext_err,
	  .object = UVERBS_OBJECT_DEVICE, .attrs = ATTRS(
		OUT(UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, OPTIONAL, uint32_t),
		OUT(UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, OPTIONAL, uint64_t),
		DRIVER_TAILS) },
	{ "ibv_open_device", get_context_command, IB_USER_VERBS_CMD_GET_CONTEXT,
	  .admin = true, .errors = NIC_STAT_alloc_ucontext_err,
	  .request_size = sizeof(struct ib_uverbs_get_context),
	  .response_size = sizeof(struct ib_uverbs_get_context_resp) },
	{ "ibv_import_device", query_context, UVERBS_METHOD_QUERY_CONTEXT,
	  .object = UVERBS_OBJECT_DEVICE, .attrs = ATTRS(
		OUT(UVERBS_ATTR_QUERY_CONTEXT_NUM_COMP_VECTORS, OPTIONAL, uint32_t),
		OUT(UVERBS_ATTR_QUERY_CONTEXT_CORE_SUPPORT, OPTIONAL, uint64_t)) },
	{ "ibv_query_device", query_device, IB_USER_VERBS_CMD_QUERY_DEVICE,
	  .request_size = sizeof(struct ib_uverbs_query_device),
	  .response_size = sizeof(struct ib_uverbs_query_device_resp) },
	{ "ibv_query_device", query_device_ex,
	  EXTENDED(IB_USER_VERBS_EX_CMD_QUERY_DEVICE),
	  .request_size = sizeof(struct ib_uverbs_ex_query_device),
	  .response_size = sizeof(struct ib_uverbs_query_device_resp) },
	{ "ibv_query_port", query_port_method, UVERBS_METHOD_QUERY_PORT,
	  .object = UVERBS_OBJECT_DEVICE, .attrs = ATTRS(
		IN(UVERBS_ATTR_QUERY_PORT_PORT_NUM, REQUIRED, uint64_t),
		OUT_BYTES(UVERBS_ATTR_QUERY_PORT_RESP, REQUIRED,
			  sizeof(struct abi_port_resp))) },
	{ "ibv_query_port", query_port_command, IB_USER_VERBS_CMD_QUERY_PORT,
	  .request_size = sizeof(struct ib_uverbs_query_port),
	  .response_size = sizeof(struct ib_uverbs_query_port_resp) },
	{ "ibv_query_port_speed", query_port_speed, ABI_METHOD_QUERY_PORT_SPEED,
	  NEEDS(query_port_speed),
	  .object = UVERBS_OBJECT_DEVICE, .attrs = ATTRS(
		IN(ABI_PORT_SPEED_PORT, REQUIRED, uint64_t),
		OUT(ABI_PORT_SPEED_RESP, REQUIRED, uint64_t)) },
	{ "ibv_query_gid", query_gid_entry, UVERBS_METHOD_QUERY_GID_ENTRY,
	  .object = UVERBS_OBJECT_DEVICE, .attrs = ATTRS(
		IN(UVERBS_ATTR_QUERY_GID_ENTRY_PORT, REQUIRED, uint64_t),
		IN(UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX, REQUIRED, uint64_t),
		IN_FLAGS(UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS, REQUIRED),
		OUT_BYTES(UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, REQUIRED,
			  sizeof(struct ib_uverbs_gid_entry))) },
	{ "ibv_query_gid_table", query_gid_table, UVERBS_METHOD_QUERY_GID_TABLE,
	  .object = UVERBS_OBJECT_DEVICE, .attrs = ATTRS(
		IN(UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE, REQUIRED, uint64_t),
		IN_FLAGS(UVERBS_ATTR_QUERY_GID_TABLE_FLAGS, OPTIONAL),
		OUT_BYTES(UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, REQUIRED, 0),
		OUT(UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES, REQUIRED,
		    uint64_t)) },
	{},
};
/* clang-format on */
