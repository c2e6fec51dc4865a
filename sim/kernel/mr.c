// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions, on the program's memory or on a dma-buf. */
#include <inttypes.h>

#include "kernel/call.h"

enum {
	ACCESS_WRITES = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
	ACCESS_KNOWN = ((1 << 10) - 1) | IB_UVERBS_ACCESS_OPTIONAL_RANGE,
	ACCESS_KNOWN_DMABUF = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
			      ACCESS_WRITES | IBV_ACCESS_RELAXED_ORDERING,
};

struct uverbs_mr {
	struct uverbs_object object;
	uint64_t iova, length;
};

struct mr_request {
	struct uverbs_object *pd;
	struct abi_buffer buffer;
	uint64_t iova;
	uint64_t access;
};

static void mr_destroy(struct uverbs_file *file, struct uverbs_object *mr)
{
	nic_dereg_mr(file->nic, mr->number);
}

const struct uverbs_type uverbs_mr_type = {
	.name = "MR",
	.id = UVERBS_OBJECT_MR,
	.size = sizeof(struct uverbs_mr),
	.destroy = mr_destroy,
};

static int check_access(struct call *call, uint64_t access, bool dmabuf)
{
	uint64_t unknown = access & ~(uint64_t)(dmabuf ? ACCESS_KNOWN_DMABUF :
							 ACCESS_KNOWN);
	uint64_t lacking =
		access &
		~(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
		  IBV_ACCESS_REMOTE_WRITE | IB_UVERBS_ACCESS_OPTIONAL_RANGE);

	if (unknown)
		return refuse(call, EINVAL,
			      "access flags %#" PRIx64 " are unknown", unknown);
	if (access & ACCESS_WRITES && !(access & IBV_ACCESS_LOCAL_WRITE))
		return refuse(call, EINVAL,
			      "remote write access needs "
			      "IBV_ACCESS_LOCAL_WRITE too");
	if (lacking)
		return refuse(call, EOPNOTSUPP,
			      "EFA lacks access flags %#" PRIx64 "; it has "
			      "only local write, remote read and remote write",
			      lacking);
	if (access & IBV_ACCESS_REMOTE_READ && !call->model->rdma_read)
		return refuse(call, EOPNOTSUPP,
			      "this card has no RDMA read; leave out "
			      "IBV_ACCESS_REMOTE_READ");
	if (access & IBV_ACCESS_REMOTE_WRITE && !call->model->rdma_write)
		return refuse(call, EOPNOTSUPP,
			      "this card has no RDMA write; leave out "
			      "IBV_ACCESS_REMOTE_WRITE");
	return 0;
}

/* On success the region is call->new_object. */
static int reg_mr(struct call *call, const struct mr_request *req)
{
	struct nic_mr_attr attr = {
		.pdn = req->pd->number,
		/* The card numbers these as verbs does. */
		.access = req->access & ~IB_UVERBS_ACCESS_OPTIONAL_RANGE,
		.iova = req->iova,
		.length = req->buffer.length,
	};
	struct uverbs_mr *mr;
	int err;

	/* Programs pass -1 to learn whether the kernel takes dma-bufs. */
	call->is_probe = req->buffer.fd < 0;
	if ((req->buffer.addr ^ req->iova) % page_size())
		return refuse(call, EINVAL,
			      "iova %#" PRIx64 " and the memory must have the "
			      "same offset in a page",
			      req->iova);
	err = check_access(call, req->access,
			   req->buffer.type == ABI_BUFFER_DMABUF);
	if (!err)
		err = call_no_tail(call);
	if (err)
		return err;

	mr = call_new_object(call, &uverbs_mr_type);
	if (!mr)
		return ENOMEM;
	mr->iova = req->iova;
	mr->length = req->buffer.length;
	object_use(&mr->object, req->pd);
	err = memory_get(call, &req->buffer,
			 req->access & IBV_ACCESS_LOCAL_WRITE,
			 mr->object.memory);
	attr.base = mr->object.memory->addr;
	attr.watch = &mr->object.memory->watch;
	if (!err)
		err = nic_reg_mr(call->file->nic, &attr, &mr->object.number);
	return call_created(call, &mr->object, err);
}

static int reg_mr_command(struct call *call)
{
	struct ib_uverbs_reg_mr_resp resp;
	struct ib_uverbs_reg_mr cmd;
	struct mr_request req;
	int err;

	err = call_request(call, &cmd);
	if (err)
		return err;
	req = (struct mr_request){
		.buffer = { ABI_BUFFER_VA, .addr = cmd.start,
			    .length = cmd.length },
		.iova = cmd.hca_va,
		.access = cmd.access_flags,
	};
	err = call_lookup(call, UVERBS_OBJECT_PD, cmd.pd_handle, &req.pd);
	if (!err)
		err = reg_mr(call, &req);
	if (err)
		return err;

	resp.mr_handle = call->new_object->handle;
	resp.lkey = resp.rkey = call->new_object->number;
	call_respond(call, resp);
	return 0;
}

static int reg_mr_and_reply(struct call *call, const struct mr_request *req,
			    uint16_t lkey_id, uint16_t rkey_id)
{
	int err = reg_mr(call, req);

	if (err)
		return err;
	call_put(call, lkey_id, call->new_object->number);
	call_put(call, rkey_id, call->new_object->number);
	return 0;
}

static int reg_dmabuf_mr(struct call *call)
{
	const struct mr_request req = {
		.pd = call_object(call, UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE),
		.buffer.type = ABI_BUFFER_DMABUF,
		.buffer.fd =
			(int)call_value(call, UVERBS_ATTR_REG_DMABUF_MR_FD),
		.buffer.addr =
			call_value(call, UVERBS_ATTR_REG_DMABUF_MR_OFFSET),
		.buffer.length =
			call_value(call, UVERBS_ATTR_REG_DMABUF_MR_LENGTH),
		.iova = call_value(call, UVERBS_ATTR_REG_DMABUF_MR_IOVA),
		.access = call_value(call,
				     UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS),
	};

	return reg_mr_and_reply(call, &req, UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY,
				UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY);
}

static int reg_mr_method(struct call *call)
{
	bool dmabuf = call_attr(call, ABI_REG_MR_FD);
	const struct mr_request req = {
		.pd = call_object(call, ABI_REG_MR_PD),
		.buffer.type = dmabuf ? ABI_BUFFER_DMABUF : ABI_BUFFER_VA,
		.buffer.fd = (int)call_value(call, ABI_REG_MR_FD),
		.buffer.addr = call_value(call, dmabuf ? ABI_REG_MR_FD_OFFSET :
							 ABI_REG_MR_ADDR),
		.buffer.length = call_value(call, ABI_REG_MR_LENGTH),
		.iova = call_value(call, ABI_REG_MR_IOVA),
		.access = call_value(call, ABI_REG_MR_ACCESS),
	};

	if (dmabuf != !call_attr(call, ABI_REG_MR_ADDR) ||
	    dmabuf == !call_attr(call, ABI_REG_MR_FD_OFFSET))
		return refuse(call, EINVAL,
			      "give either an address, or a descriptor and an "
			      "offset");
	if (dmabuf && !call->model->dmabuf_mr)
		return refuse(call, EOPNOTSUPP, "this kernel takes no dma-buf");
	return reg_mr_and_reply(call, &req, ABI_REG_MR_RESP_LKEY,
				ABI_REG_MR_RESP_RKEY);
}

static int dereg_mr(struct call *call)
{
	return destroy_command(call, UVERBS_OBJECT_MR);
}

static int query_mr(struct call *call)
{
	struct uverbs_mr *mr = call_object(call, UVERBS_ATTR_QUERY_MR_HANDLE);

	call_put(call, UVERBS_ATTR_QUERY_MR_RESP_LKEY, mr->object.number);
	call_put(call, UVERBS_ATTR_QUERY_MR_RESP_RKEY, mr->object.number);
	call_put(call, UVERBS_ATTR_QUERY_MR_RESP_LENGTH, mr->length);
	call_put(call, UVERBS_ATTR_QUERY_MR_RESP_IOVA, mr->iova);
	return 0;
}

/*
 * Which of the card's interconnects reaches the region, for each kind of
 * traffic that the card has. Ours has one per kind, so a mix-up shows.
 */
static int query_interconnects(struct call *call)
{
	const struct nic_model *model = call->model;
	uint16_t recv = 1, read = 2, write = 3;
	uint16_t valid =
		EFA_QUERY_MR_VALIDITY_RECV_IC_ID |
		model->rdma_read * EFA_QUERY_MR_VALIDITY_RDMA_READ_IC_ID |
		model->rdma_write * EFA_QUERY_MR_VALIDITY_RDMA_RECV_IC_ID;

	call_put(call, EFA_IB_ATTR_QUERY_MR_RESP_IC_ID_VALIDITY, valid);
	call_put(call, EFA_IB_ATTR_QUERY_MR_RESP_RECV_IC_ID, recv);
	call_put(call, EFA_IB_ATTR_QUERY_MR_RESP_RDMA_READ_IC_ID, read);
	call_put(call, EFA_IB_ATTR_QUERY_MR_RESP_RDMA_RECV_IC_ID, write);
	return 0;
}

/* clang-format off */
const struct method mr_methods[] = {
	{ "ibv_reg_mr", reg_mr_command, IB_USER_VERBS_CMD_REG_MR,
	  .admin = true, .errors = NIC_STAT_reg_mr_err,
	  .request_size = sizeof(struct ib_uverbs_reg_mr),
	  .response_size = sizeof(struct ib_uverbs_reg_mr_resp) },
	{ "ibv_reg_mr_ex", reg_mr_method, ABI_METHOD_REG_MR,
	  .admin = true, .errors = NIC_STAT_reg_mr_err,
	  .object = UVERBS_OBJECT_MR, .attrs = ATTRS(
		NEW(ABI_REG_MR_HANDLE),
		HANDLE(ABI_REG_MR_PD, REQUIRED, UVERBS_OBJECT_PD),
		HANDLE(ABI_REG_MR_DMAH, OPTIONAL, ABI_OBJECT_DMAH),
		IN(ABI_REG_MR_IOVA, REQUIRED, uint64_t),
		IN(ABI_REG_MR_ADDR, OPTIONAL, uint64_t),
		IN(ABI_REG_MR_LENGTH, REQUIRED, uint64_t),
		IN_FLAGS(ABI_REG_MR_ACCESS, REQUIRED),
		RAW_FD(ABI_REG_MR_FD),
		IN(ABI_REG_MR_FD_OFFSET, OPTIONAL, uint64_t),
		OUT(ABI_REG_MR_RESP_LKEY, REQUIRED, uint32_t),
		OUT(ABI_REG_MR_RESP_RKEY, REQUIRED, uint32_t),
		DRIVER_TAILS) },
	{ "ibv_reg_dmabuf_mr", reg_dmabuf_mr, UVERBS_METHOD_REG_DMABUF_MR,
	  NEEDS(dmabuf_mr), .admin = true, .errors = NIC_STAT_reg_mr_err,
	  .object = UVERBS_OBJECT_MR, .attrs = ATTRS(
		NEW(UVERBS_ATTR_REG_DMABUF_MR_HANDLE),
		HANDLE(UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE, REQUIRED,
		       UVERBS_OBJECT_PD),
		IN(UVERBS_ATTR_REG_DMABUF_MR_OFFSET, REQUIRED, uint64_t),
		IN(UVERBS_ATTR_REG_DMABUF_MR_LENGTH, REQUIRED, uint64_t),
		IN(UVERBS_ATTR_REG_DMABUF_MR_IOVA, REQUIRED, uint64_t),
		IN(UVERBS_ATTR_REG_DMABUF_MR_FD, REQUIRED, uint32_t),
		IN_FLAGS(UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS, OPTIONAL),
		OUT(UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, REQUIRED, uint32_t),
		OUT(UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, REQUIRED, uint32_t)) },
	{ "ibv_dereg_mr", destroy_method, UVERBS_METHOD_MR_DESTROY,
	  .admin = true, .object = UVERBS_OBJECT_MR, .attrs = ATTRS(
		HANDLE(UVERBS_ATTR_DESTROY_MR_HANDLE, REQUIRED, UVERBS_OBJECT_MR)) },
	{ "ibv_dereg_mr", dereg_mr, IB_USER_VERBS_CMD_DEREG_MR,
	  .admin = true, .request_size = sizeof(struct ib_uverbs_dereg_mr) },
	{ "ibv_import_mr", query_mr, UVERBS_METHOD_QUERY_MR,
	  .object = UVERBS_OBJECT_MR, .attrs = ATTRS(
		HANDLE(UVERBS_ATTR_QUERY_MR_HANDLE, REQUIRED, UVERBS_OBJECT_MR),
		OUT(UVERBS_ATTR_QUERY_MR_RESP_LKEY, REQUIRED, uint32_t),
		OUT(UVERBS_ATTR_QUERY_MR_RESP_RKEY, REQUIRED, uint32_t),
		OUT(UVERBS_ATTR_QUERY_MR_RESP_LENGTH, REQUIRED, uint64_t),
		OUT(UVERBS_ATTR_QUERY_MR_RESP_IOVA, OPTIONAL, uint64_t)) },
	{ "efadv_query_mr", query_interconnects, EFA_IB_METHOD_MR_QUERY,
	  NEEDS(query_mr),
	  .object = UVERBS_OBJECT_MR, .attrs = ATTRS(
		HANDLE(EFA_IB_ATTR_QUERY_MR_HANDLE, REQUIRED, UVERBS_OBJECT_MR),
		OUT(EFA_IB_ATTR_QUERY_MR_RESP_IC_ID_VALIDITY, REQUIRED, uint16_t),
		OUT(EFA_IB_ATTR_QUERY_MR_RESP_RECV_IC_ID, REQUIRED, uint16_t),
		OUT(EFA_IB_ATTR_QUERY_MR_RESP_RDMA_READ_IC_ID, REQUIRED, uint16_t),
		OUT(EFA_IB_ATTR_QUERY_MR_RESP_RDMA_RECV_IC_ID, REQUIRED, uint16_t)) },
	{},
};
/* clang-format on */
