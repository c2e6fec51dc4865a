// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues, on a ring of the kernel's or on the caller's memory. */
#include <inttypes.h>

#include "kernel/call.h"

struct cq_request {
	uint64_t user_handle;
	uint32_t depth;
	uint32_t vector;
	uint64_t flags;
	struct uverbs_channel *channel;
	bool external;
	struct abi_buffer buffer;
	struct efa_ibv_create_cq tail;
};

static void cq_stop(struct uverbs_file *file, struct uverbs_cq *cq)
{
	nic_destroy_cq(file->nic, cq->object.number);
	cq->nic_cq = NULL;
	if (cq->channel)
		channel_remove_cq(cq);
}

static void cq_destroy(struct uverbs_file *file, struct uverbs_object *object)
{
	struct uverbs_cq *cq = (struct uverbs_cq *)object;

	if (cq->nic_cq)
		cq_stop(file, cq);
}

const struct uverbs_type uverbs_cq_type = {
	.name = "CQ",
	.id = UVERBS_OBJECT_CQ,
	.size = sizeof(struct uverbs_cq),
	.destroy = cq_destroy,
};

static int check_request(struct call *call, const struct cq_request *req)
{
	const struct nic_model *model = call->model;

	if (req->vector >= model->num_comp_vectors)
		return refuse(call, EINVAL,
			      "comp_vector is %u, and must be below %" PRIu64,
			      req->vector, model->num_comp_vectors);
	if (req->flags & ~(uint64_t)(IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION |
				     IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN))
		return refuse(call, EINVAL, "flags %#" PRIx64 " are unknown",
			      req->flags);
	if (req->flags)
		return refuse(call, EOPNOTSUPP,
			      "EFA has neither timestamps nor other CQ flags");
	if (!req->depth || req->depth > model->max_cqe)
		return refuse(call, EINVAL,
			      "%u entries were asked for; a CQ has 1 to "
			      "%" PRIu64 " (max_cqe)",
			      req->depth, model->max_cqe);
	if (req->external && !model->cq_with_ext_mem)
		return refuse(call, EOPNOTSUPP,
			      "this kernel puts no CQ on the caller's memory");
	return 0;
}

static int fetch_tail(struct call *call, struct efa_ibv_create_cq *tail)
{
	int err = call_tail(call, tail, sizeof(*tail),
			    offsetofend(typeof(*tail), num_sub_cqs));

	if (err)
		return err;
	if (!is_zero(tail->reserved_58, sizeof(tail->reserved_58)))
		return refuse(call, EINVAL, "reserved fields must be 0");
	if (tail->cq_entry_size != 32 &&
	    (tail->cq_entry_size != 16 ||
	     tail->flags & EFA_CREATE_CQ_WITH_SGID))
		return refuse(call, EINVAL,
			      "an entry has 32 bytes, or 16 without the source "
			      "GID, but not %u",
			      tail->cq_entry_size);
	if (tail->num_sub_cqs != call->model->sub_cqs_per_cq)
		return refuse(call, EINVAL,
			      "a CQ of this card has %" PRIu64 " rings, not %u",
			      call->model->sub_cqs_per_cq, tail->num_sub_cqs);
	return 0;
}

static int get_ring(struct call *call, const struct cq_request *req,
		    struct uverbs_memory *ring)
{
	uint64_t size = page_align((uint64_t)req->tail.cq_entry_size *
				   req->depth * req->tail.num_sub_cqs);

	if (!req->external)
		return call_alloc_ring(call, size, ring);
	if (req->buffer.length < size)
		return refuse(call, EINVAL,
			      "the buffer has %" PRIu64 " bytes, and the CQ "
			      "needs %" PRIu64,
			      req->buffer.length, size);
	if (req->buffer.addr % req->tail.cq_entry_size)
		return refuse(call, EINVAL,
			      "the buffer must be aligned to %u bytes",
			      req->tail.cq_entry_size);
	return memory_get(call, &req->buffer, true, ring);
}

static int create_on_card(struct call *call, const struct cq_request *req,
			  struct uverbs_cq *cq)
{
	const struct uverbs_memory *ring = cq->object.memory;
	const struct nic_cq_attr attr = {
		.uarn = call->file->uarn,
		.ring = ring->addr,
		.entry_size = req->tail.cq_entry_size,
		.depth = req->depth,
		.sub_cqs = req->tail.num_sub_cqs,
		.events =
			req->tail.flags & EFA_CREATE_CQ_WITH_COMPLETION_CHANNEL,
		.sgid = req->tail.flags & EFA_CREATE_CQ_WITH_SGID,
		.no_doorbell = req->external || call->model->short_replies,
		.cookie = cq,
	};
	struct efa_ibv_create_cq_resp tail = {};
	struct nic_cq_result result;
	int err;

	err = nic_create_cq(call->file->nic, &attr, &result);
	if (err)
		return err;
	cq->nic_cq = result.cq;
	cq->object.number = tail.cq_idx = result.cqn;

	if (!req->external) {
		tail.q_mmap_key = ring->key;
		tail.q_mmap_size = ring->map_size;
	}
	if (result.has_doorbell && !attr.no_doorbell) {
		tail.comp_mask = EFA_CREATE_CQ_RESP_DB_OFF;
		doorbell_key(call->file, result.db_offset, &tail.db_mmap_key,
			     &tail.db_off);
	}
	call_reply_tail(call, &tail, sizeof(tail),
			offsetof(typeof(tail), db_off));
	return 0;
}

/* On success the CQ is call->new_object. */
static int create_cq(struct call *call, struct cq_request *req)
{
	struct uverbs_file *file = call->file;
	struct uverbs_cq *cq;
	int err;

	err = check_request(call, req);
	if (!err)
		err = fetch_tail(call, &req->tail);
	if (err)
		return err;

	cq = call_new_object(call, &uverbs_cq_type);
	if (!cq)
		return ENOMEM;
	cq->user_handle = req->user_handle;
	cq->channel = req->channel;
	err = get_ring(call, req, cq->object.memory);
	if (!err)
		err = create_on_card(call, req, cq);
	if (call_created(call, &cq->object, err))
		return err;

	if (req->channel)
		req->channel->users++;
	if (file->shows_objects)
		file->observer->cq_created(
			&(struct uverbs_sighting){ file->fd, cq->object.handle,
						   cq->user_handle },
			file->nic, cq->nic_cq);
	return 0;
}

/* The caller's memory comes as one description, or field by field. */
static int fetch_buffer(struct call *call, struct cq_request *req)
{
	bool whole = call_attr(call, ABI_CQ_BUFFER_DESC);
	bool length = call_attr(call, ABI_CQ_BUFFER_LENGTH);
	bool offset = call_attr(call, ABI_CQ_BUFFER_OFFSET);
	bool va = call_attr(call, ABI_CQ_BUFFER_VA);
	bool fd = call_attr(call, ABI_CQ_BUFFER_FD);

	/* Linux takes half a description for none. */
	if ((va && !length) || (fd && !(length && offset)))
		va = fd = length = offset = false;
	if (whole + va + fd > 1 || length != (va || fd) || offset != fd)
		return refuse(call, EINVAL,
			      "the buffer's attributes contradict each other");

	req->external = whole || va || fd;
	if (whole)
		return call_fetch(call, ABI_CQ_BUFFER_DESC, &req->buffer,
				  sizeof(req->buffer));
	req->buffer = (struct abi_buffer){
		.type = fd ? ABI_BUFFER_DMABUF : ABI_BUFFER_VA,
		.fd = (int)call_value(call, ABI_CQ_BUFFER_FD),
		.addr = call_value(call, fd ? ABI_CQ_BUFFER_OFFSET :
					      ABI_CQ_BUFFER_VA),
		.length = call_value(call, ABI_CQ_BUFFER_LENGTH),
	};
	return 0;
}

static int create_cq_method(struct call *call)
{
	struct cq_request req = {
		.user_handle =
			call_value(call, UVERBS_ATTR_CREATE_CQ_USER_HANDLE),
		.depth = call_value(call, UVERBS_ATTR_CREATE_CQ_CQE),
		.vector = call_value(call, UVERBS_ATTR_CREATE_CQ_COMP_VECTOR),
		.flags = call_value(call, UVERBS_ATTR_CREATE_CQ_FLAGS),
		.channel =
			call_channel(call, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL),
	};
	int err;

	err = fetch_buffer(call, &req);
	if (!err)
		err = create_cq(call, &req);
	if (!err)
		call_put(call, UVERBS_ATTR_CREATE_CQ_RESP_CQE, req.depth);
	return err;
}

static int create_from_command(struct call *call,
			       const struct ib_uverbs_ex_create_cq *cmd)
{
	struct ib_uverbs_ex_create_cq_resp resp = {};
	struct cq_request req = {
		.user_handle = cmd->user_handle,
		.depth = cmd->cqe,
		.vector = cmd->comp_vector,
		.flags = cmd->flags,
		.channel = channel_find(call->file, cmd->comp_channel),
	};
	int err;

	if (call->model->ioctl_methods)
		return refuse(
			call, EOPNOTSUPP,
			"a current kernel makes CQs only through the ioctl method");
	if (cmd->comp_mask || cmd->reserved)
		return refuse(call, EINVAL, "comp_mask must be 0");
	if (cmd->comp_channel >= 0 && (!req.channel || req.channel->async))
		return refuse(call, EBADF,
			      "descriptor %d is no channel of this context",
			      cmd->comp_channel);
	err = create_cq(call, &req);
	if (err)
		return err;

	resp.base.cq_handle = call->new_object->handle;
	resp.base.cqe = req.depth;
	resp.response_length = call_response_length(call, sizeof(resp));
	call_respond(call, resp);
	return 0;
}

static int create_cq_command(struct call *call)
{
	struct ib_uverbs_create_cq cmd;
	int err = call_request(call, &cmd);
	const struct ib_uverbs_ex_create_cq extended = {
		.user_handle = cmd.user_handle,
		.cqe = cmd.cqe,
		.comp_vector = cmd.comp_vector,
		.comp_channel = cmd.comp_channel,
	};

	return err ? err : create_from_command(call, &extended);
}

static int create_cq_ex_command(struct call *call)
{
	struct ib_uverbs_ex_create_cq cmd;
	int err = call_request(call, &cmd);

	return err ? err : create_from_command(call, &cmd);
}

/* libibverbs waits until the program has acknowledged this many events. */
static int destroy_cq(struct call *call, struct uverbs_cq *cq,
		      uint16_t reply_id)
{
	struct ib_uverbs_destroy_cq_resp resp = {};

	if (!cq->object.users) {
		cq_stop(call->file, cq);
		resp.comp_events_reported = cq->events;
		call_put(call, reply_id, resp);
	}
	return call_destroy(call, &cq->object);
}

static int destroy_cq_method(struct call *call)
{
	return destroy_cq(call,
			  call_object(call, UVERBS_ATTR_DESTROY_CQ_HANDLE),
			  UVERBS_ATTR_DESTROY_CQ_RESP);
}

static int destroy_cq_command(struct call *call)
{
	struct ib_uverbs_destroy_cq cmd;
	struct uverbs_object *cq;
	int err;

	err = call_request(call, &cmd);
	if (!err)
		err = call_lookup(call, UVERBS_OBJECT_CQ, cmd.cq_handle, &cq);
	return err ? err :
		     destroy_cq(call, (struct uverbs_cq *)cq,
				UVERBS_ATTR_CORE_OUT);
}

/* clang-format off */
const struct method cq_methods[] = {
	{ "ibv_create_cq", create_cq_method, UVERBS_METHOD_CQ_CREATE,
	  .admin = true, .errors = NIC_STAT_create_cq_err,
	  .object = UVERBS_OBJECT_CQ, .attrs = ATTRS(
		NEW(UVERBS_ATTR_CREATE_CQ_HANDLE),
		IN(UVERBS_ATTR_CREATE_CQ_CQE, REQUIRED, uint32_t),
		IN(UVERBS_ATTR_CREATE_CQ_USER_HANDLE, REQUIRED, uint64_t),
		CHANNEL(UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL,
			UVERBS_OBJECT_COMP_CHANNEL),
		IN(UVERBS_ATTR_CREATE_CQ_COMP_VECTOR, REQUIRED, uint32_t),
		IN_FLAGS(UVERBS_ATTR_CREATE_CQ_FLAGS, OPTIONAL),
		OUT(UVERBS_ATTR_CREATE_CQ_RESP_CQE, REQUIRED, uint32_t),
		CHANNEL(UVERBS_ATTR_CREATE_CQ_EVENT_FD, UVERBS_OBJECT_ASYNC_EVENT),
		IN(ABI_CQ_BUFFER_VA, OPTIONAL, uint64_t),
		IN(ABI_CQ_BUFFER_LENGTH, OPTIONAL, uint64_t),
		RAW_FD(ABI_CQ_BUFFER_FD),
		IN(ABI_CQ_BUFFER_OFFSET, OPTIONAL, uint64_t),
		IN_BYTES(ABI_CQ_BUFFER_DESC, OPTIONAL, sizeof(struct abi_buffer)),
		DRIVER_TAILS) },
	{ "ibv_create_cq", create_cq_command, IB_USER_VERBS_CMD_CREATE_CQ,
	  .admin = true, .errors = NIC_STAT_create_cq_err,
	  .request_size = sizeof(struct ib_uverbs_create_cq),
	  .response_size = sizeof(struct ib_uverbs_create_cq_resp) },
	{ "ibv_create_cq", create_cq_ex_command,
	  EXTENDED(IB_USER_VERBS_EX_CMD_CREATE_CQ),
	  .admin = true, .errors = NIC_STAT_create_cq_err,
	  .request_size = sizeof(struct ib_uverbs_ex_create_cq),
	  .response_size = sizeof(struct ib_uverbs_ex_create_cq_resp) },
	{ "ibv_destroy_cq", destroy_cq_method, UVERBS_METHOD_CQ_DESTROY,
	  .admin = true, .object = UVERBS_OBJECT_CQ, .attrs = ATTRS(
		HANDLE(UVERBS_ATTR_DESTROY_CQ_HANDLE, REQUIRED, UVERBS_OBJECT_CQ),
		OUT(UVERBS_ATTR_DESTROY_CQ_RESP, REQUIRED,
		    struct ib_uverbs_destroy_cq_resp)) },
	{ "ibv_destroy_cq", destroy_cq_command, IB_USER_VERBS_CMD_DESTROY_CQ,
	  .admin = true,
	  .request_size = sizeof(struct ib_uverbs_destroy_cq),
	  .response_size = sizeof(struct ib_uverbs_destroy_cq_resp) },
	{},
};
/* clang-format on */
