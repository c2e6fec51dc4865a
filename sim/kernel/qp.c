// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating and destroying queue pairs. */
#include <inttypes.h>

#include "kernel/call.h"

enum {
	SEND_RING,
	RECV_RING
};

struct qp_request {
	uint64_t user_handle;
	struct uverbs_object *pd, *send_cq, *recv_cq;
	struct ib_uverbs_qp_cap cap;
	uint64_t type;
	uint64_t flags;
	bool has_extras; /* a source QP or an indirection table */
	struct efa_ibv_create_qp tail;
};

static void qp_destroy(struct uverbs_file *file, struct uverbs_object *qp)
{
	nic_destroy_qp(file->nic, qp->number);
}

const struct uverbs_type uverbs_qp_type = {
	.name = "QP",
	.id = UVERBS_OBJECT_QP,
	.size = sizeof(struct uverbs_qp),
	.destroy = qp_destroy,
};

/* What the core checks before it calls the driver. */
static int check_request(struct call *call, const struct qp_request *req)
{
	const uint64_t flags = IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK |
			       IB_UVERBS_QP_CREATE_SCATTER_FCS |
			       IB_UVERBS_QP_CREATE_CVLAN_STRIPPING |
			       IB_UVERBS_QP_CREATE_PCI_WRITE_END_PADDING;
	uint64_t type = req->type;

	if (type != IBV_QPT_DRIVER &&
	    (type < IBV_QPT_RC || type > IBV_QPT_UD) &&
	    (type < IBV_QPT_RAW_PACKET || type > IBV_QPT_XRC_RECV))
		return refuse(call, EINVAL, "QP type %" PRIu64 " is unknown",
			      type);
	if (!req->pd || !req->send_cq || !req->recv_cq)
		return refuse(call, ENOENT, "a QP needs a PD and both CQs");
	if (req->flags & ~flags)
		return refuse(call, EINVAL, "flags %#" PRIx64 " are unknown",
			      req->flags & ~flags);
	return 0;
}

static int fetch_tail(struct call *call, struct efa_ibv_create_qp *tail)
{
	const struct nic_model *model = call->model;
	unsigned int flags =
		model->unsolicited_write_recv *
			EFA_CREATE_QP_WITH_UNSOLICITED_WRITE_RECV |
		model->sq_64_bit_req_id * EFA_CREATE_QP_WITH_SQ_64_BIT_REQ_ID;
	int err = call_tail(call, tail, sizeof(*tail),
			    offsetofend(typeof(*tail), driver_qp_type));

	if (err)
		return err;
	if (!is_zero(tail->reserved_98, sizeof(tail->reserved_98)))
		return refuse(call, EINVAL, "reserved fields must be 0");
	if (tail->flags & ~flags)
		return refuse(call, EOPNOTSUPP,
			      "EFA flags %#x were asked for, and this card has "
			      "%#x",
			      tail->flags, flags);
	return 0;
}

static int check_limits(struct call *call, const struct qp_request *req)
{
	const struct ib_uverbs_qp_cap *cap = &req->cap;
	const struct nic_model *model = call->model;
	const struct {
		const char *name;
		uint32_t asked;
		uint64_t most;
	} limits[] = {
		{ "max_send_wr", cap->max_send_wr, model->max_sq_wr },
		{ "the send ring's size", req->tail.sq_ring_size,
		  model->max_llq_size },
		{ "max_recv_wr", cap->max_recv_wr, model->max_rq_wr },
		{ "max_send_sge", cap->max_send_sge, model->max_sq_sge },
		{ "max_recv_sge", cap->max_recv_sge, model->max_rq_sge },
		{ "max_inline_data", cap->max_inline_data,
		  model->inline_buf_size_ex ?: model->inline_buf_size },
	};

	for (size_t i = 0; i < sizeof(limits) / sizeof(limits[0]); i++)
		if (limits[i].asked > limits[i].most)
			return refuse(call, EINVAL,
				      "%s is %u, and the card's limit is "
				      "%" PRIu64,
				      limits[i].name, limits[i].asked,
				      limits[i].most);
	return 0;
}

static int check_kind(struct call *call, const struct qp_request *req)
{
	if (req->type != IBV_QPT_UD &&
	    (req->type != IBV_QPT_DRIVER ||
	     req->tail.driver_qp_type != EFA_QP_DRIVER_TYPE_SRD))
		return refuse(call, EOPNOTSUPP,
			      "EFA has no such type of QP; use UD, or SRD "
			      "through efadv_create_qp_ex");
	if (req->flags || req->has_extras)
		return refuse(call, EOPNOTSUPP, "EFA has no creation flags");
	return 0;
}

/*
 * A send ring is device memory, where a small one need not start a page. Ours
 * ends its page, so that a provider which ignores the offset is found out.
 */
static uint32_t send_ring_offset(uint32_t size)
{
	return size && size < page_size() ? (page_size() - size) & ~63U : 0;
}

static void reply_tail(struct call *call, const struct uverbs_memory *rings,
		       uint32_t sq_offset, const struct nic_qp_result *result)
{
	struct efa_ibv_create_qp_resp tail = {
		.llq_desc_offset = sq_offset,
		.llq_desc_mmap_key = rings[SEND_RING].key,
		.rq_mmap_key = rings[RECV_RING].key,
		.rq_mmap_size = rings[RECV_RING].map_size,
		.send_sub_cq_idx = result->send_sub_cq,
		.recv_sub_cq_idx = result->recv_sub_cq,
	};

	doorbell_key(call->file, result->sq_db_offset, &tail.sq_db_mmap_key,
		     &tail.sq_db_offset);
	if (tail.rq_mmap_size)
		doorbell_key(call->file, result->rq_db_offset,
			     &tail.rq_db_mmap_key, &tail.rq_db_offset);
	call_put(call, UVERBS_ATTR_UHW_OUT, tail);
}

static int create_on_card(struct call *call, const struct qp_request *req,
			  struct uverbs_qp *qp)
{
	const struct efa_ibv_create_qp *tail = &req->tail;
	uint32_t sq_offset = send_ring_offset(tail->sq_ring_size);
	struct uverbs_memory *rings = qp->object.memory;
	struct nic_qp_attr attr = {
		.uarn = call->file->uarn,
		.pdn = req->pd->number,
		.send_cqn = req->send_cq->number,
		.recv_cqn = req->recv_cq->number,
		.srd = qp->srd,
		.unsolicited_write_recv =
			tail->flags & EFA_CREATE_QP_WITH_UNSOLICITED_WRITE_RECV,
		.req_id_64 = tail->flags & EFA_CREATE_QP_WITH_SQ_64_BIT_REQ_ID,
		.sl = tail->sl,
		.sq_ring_size = tail->sq_ring_size,
		.sq_depth = req->cap.max_send_wr,
		.rq_ring_size = tail->rq_ring_size,
	};
	struct nic_qp_result result;
	int err;

	err = call_alloc_ring(call, tail->sq_ring_size, &rings[SEND_RING]);
	if (!err)
		err = call_alloc_ring(call, tail->rq_ring_size,
				      &rings[RECV_RING]);
	if (err)
		return err;

	if (tail->sq_ring_size)
		attr.sq_ring = (char *)rings[SEND_RING].addr + sq_offset;
	attr.rq_ring = rings[RECV_RING].addr;
	err = nic_create_qp(call->file->nic, &attr, &result);
	if (err)
		return err;

	qp->object.number = result.qpn;
	reply_tail(call, rings, sq_offset, &result);
	return 0;
}

/* On success the QP is call->new_object. */
static int create_qp(struct call *call, struct qp_request *req)
{
	struct uverbs_qp *qp;
	int err;

	err = check_request(call, req);
	if (!err)
		err = fetch_tail(call, &req->tail);
	if (!err)
		err = check_limits(call, req);
	if (!err)
		err = check_kind(call, req);
	if (err)
		return err;

	qp = call_new_object(call, &uverbs_qp_type);
	if (!qp)
		return ENOMEM;
	qp->user_handle = req->user_handle;
	qp->cap = req->cap;
	qp->srd = req->type == IBV_QPT_DRIVER;
	object_use(&qp->object, req->pd);
	object_use(&qp->object, req->send_cq);
	object_use(&qp->object, req->recv_cq);
	return call_created(call, &qp->object, create_on_card(call, req, qp));
}

static int create_qp_method(struct call *call)
{
	struct qp_request req = {
		.user_handle =
			call_value(call, UVERBS_ATTR_CREATE_QP_USER_HANDLE),
		.pd = call_object(call, UVERBS_ATTR_CREATE_QP_PD_HANDLE),
		.send_cq =
			call_object(call, UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE),
		.recv_cq =
			call_object(call, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE),
		.type = call_value(call, UVERBS_ATTR_CREATE_QP_TYPE),
		.flags = call_value(call, UVERBS_ATTR_CREATE_QP_FLAGS) &
			 ~(uint64_t)IB_UVERBS_QP_CREATE_SQ_SIG_ALL,
		.has_extras = call_attr(call, UVERBS_ATTR_CREATE_QP_SOURCE_QPN),
	};
	int err;

	err = call_fetch(call, UVERBS_ATTR_CREATE_QP_CAP, &req.cap,
			 sizeof(req.cap));
	if (!err)
		err = create_qp(call, &req);
	if (err)
		return err;

	call_put(call, UVERBS_ATTR_CREATE_QP_RESP_CAP, req.cap);
	call_put(call, UVERBS_ATTR_CREATE_QP_RESP_QP_NUM,
		 call->new_object->number);
	return 0;
}

static int look_up_handles(struct call *call,
			   const struct ib_uverbs_ex_create_qp *cmd,
			   struct qp_request *req)
{
	struct uverbs_object *srq;
	int err = 0;

	if (cmd->is_srq)
		err = call_lookup(call, UVERBS_OBJECT_SRQ, cmd->srq_handle,
				  &srq);
	if (!err)
		err = call_lookup(call, UVERBS_OBJECT_CQ, cmd->recv_cq_handle,
				  &req->recv_cq);
	if (!err)
		err = call_lookup(call, UVERBS_OBJECT_CQ, cmd->send_cq_handle,
				  &req->send_cq);
	if (!err)
		err = call_lookup(call, UVERBS_OBJECT_PD, cmd->pd_handle,
				  &req->pd);
	return err;
}

static int create_from_command(struct call *call,
			       const struct ib_uverbs_ex_create_qp *cmd)
{
	struct qp_request req = {
		.user_handle = cmd->user_handle,
		.cap = { cmd->max_send_wr, cmd->max_recv_wr, cmd->max_send_sge,
			 cmd->max_recv_sge, cmd->max_inline_data },
		.type = cmd->qp_type,
		.flags = cmd->create_flags,
		.has_extras = cmd->comp_mask,
	};
	struct ib_uverbs_ex_create_qp_resp resp = {
		.base.max_send_wr = cmd->max_send_wr,
		.base.max_recv_wr = cmd->max_recv_wr,
		.base.max_send_sge = cmd->max_send_sge,
		.base.max_recv_sge = cmd->max_recv_sge,
		.base.max_inline_data = cmd->max_inline_data,
		.response_length = call_response_length(call, sizeof(resp)),
	};
	int err = look_up_handles(call, cmd, &req);

	if (!err)
		err = create_qp(call, &req);
	if (err)
		return err;
	resp.base.qp_handle = call->new_object->handle;
	resp.base.qpn = call->new_object->number;
	call_respond(call, resp);
	return 0;
}

static int create_qp_command(struct call *call)
{
	/* After its response pointer it is a prefix of the extended one. */
	struct {
		uint64_t response;
		struct ib_uverbs_ex_create_qp qp;
	} cmd = {};
	int err = call_fetch(call, UVERBS_ATTR_CORE_IN, &cmd,
			     sizeof(struct ib_uverbs_create_qp));

	return err ? err : create_from_command(call, &cmd.qp);
}

static int create_qp_ex_command(struct call *call)
{
	struct ib_uverbs_ex_create_qp cmd;
	int err = call_request(call, &cmd);

	return err ? err : create_from_command(call, &cmd);
}

/* EFA raises no asynchronous event for a QP. */
static const struct ib_uverbs_destroy_qp_resp no_events;

static int destroy_qp_method(struct call *call)
{
	call_put(call, UVERBS_ATTR_DESTROY_QP_RESP, no_events);
	return destroy_method(call);
}

static int destroy_qp_command(struct call *call)
{
	struct ib_uverbs_destroy_qp cmd;
	struct uverbs_object *qp;
	int err;

	err = call_request(call, &cmd);
	if (!err)
		err = call_lookup(call, UVERBS_OBJECT_QP, cmd.qp_handle, &qp);
	if (err)
		return err;
	call_respond(call, no_events);
	return call_destroy(call, qp);
}

/* clang-format off */
const struct method qp_methods[] = {
	{ "ibv_create_qp", create_qp_method, UVERBS_METHOD_QP_CREATE,
	  .admin = true, .errors = NIC_STAT_create_qp_err,
	  .object = UVERBS_OBJECT_QP, .attrs = ATTRS(
		NEW(UVERBS_ATTR_CREATE_QP_HANDLE),
		HANDLE(UVERBS_ATTR_CREATE_QP_XRCD_HANDLE, OPTIONAL,
		       UVERBS_OBJECT_XRCD),
		HANDLE(UVERBS_ATTR_CREATE_QP_PD_HANDLE, OPTIONAL,
		       UVERBS_OBJECT_PD),
		HANDLE(UVERBS_ATTR_CREATE_QP_SRQ_HANDLE, OPTIONAL,
		       UVERBS_OBJECT_SRQ),
		HANDLE(UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE, OPTIONAL,
		       UVERBS_OBJECT_CQ),
		HANDLE(UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE, OPTIONAL,
		       UVERBS_OBJECT_CQ),
		HANDLE(UVERBS_ATTR_CREATE_QP_IND_TABLE_HANDLE, OPTIONAL,
		       UVERBS_OBJECT_RWQ_IND_TBL),
		IN(UVERBS_ATTR_CREATE_QP_USER_HANDLE, REQUIRED, uint64_t),
		IN_BYTES(UVERBS_ATTR_CREATE_QP_CAP, REQUIRED,
			 sizeof(struct ib_uverbs_qp_cap)),
		IN(UVERBS_ATTR_CREATE_QP_TYPE, REQUIRED, uint64_t),
		IN_FLAGS(UVERBS_ATTR_CREATE_QP_FLAGS, OPTIONAL),
		IN(UVERBS_ATTR_CREATE_QP_SOURCE_QPN, OPTIONAL, uint32_t),
		CHANNEL(UVERBS_ATTR_CREATE_QP_EVENT_FD, UVERBS_OBJECT_ASYNC_EVENT),
		OUT_BYTES(UVERBS_ATTR_CREATE_QP_RESP_CAP, REQUIRED,
			  sizeof(struct ib_uverbs_qp_cap)),
		OUT(UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, REQUIRED, uint32_t),
		DRIVER_TAILS) },
	{ "ibv_create_qp", create_qp_command, IB_USER_VERBS_CMD_CREATE_QP,
	  .admin = true, .errors = NIC_STAT_create_qp_err,
	  .request_size = sizeof(struct ib_uverbs_create_qp),
	  .response_size = sizeof(struct ib_uverbs_create_qp_resp) },
	{ "ibv_create_qp", create_qp_ex_command,
	  EXTENDED(IB_USER_VERBS_EX_CMD_CREATE_QP),
	  .admin = true, .errors = NIC_STAT_create_qp_err,
	  .request_size = offsetofend(struct ib_uverbs_ex_create_qp, comp_mask),
	  .response_size = sizeof(struct ib_uverbs_ex_create_qp_resp) },
	{ "ibv_destroy_qp", destroy_qp_method, UVERBS_METHOD_QP_DESTROY,
	  .admin = true, .object = UVERBS_OBJECT_QP, .attrs = ATTRS(
		HANDLE(UVERBS_ATTR_DESTROY_QP_HANDLE, REQUIRED, UVERBS_OBJECT_QP),
		OUT(UVERBS_ATTR_DESTROY_QP_RESP, REQUIRED,
		    struct ib_uverbs_destroy_qp_resp)) },
	{ "ibv_destroy_qp", destroy_qp_command, IB_USER_VERBS_CMD_DESTROY_QP,
	  .admin = true,
	  .request_size = sizeof(struct ib_uverbs_destroy_qp),
	  .response_size = sizeof(struct ib_uverbs_destroy_qp_resp) },
	{},
};
/* clang-format on */
