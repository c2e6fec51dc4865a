// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Decodes an ioctl, checks it against its method, and runs that. */
#include <stdio.h>
#include <unistd.h>

#include "kernel/call.h"
#include "os/guard.h"

static const struct method *const method_tables[] = {
	device_methods,	 event_methods, pd_methods, mr_methods,
	ah_methods,	 cq_methods,	qp_methods, qp_state_methods,
	counter_methods, NULL,
};

static const struct attr_spec *const invoke_write_attrs =
	ATTRS(IN(UVERBS_ATTR_WRITE_CMD, REQUIRED, uint64_t),
	      IN_BYTES(UVERBS_ATTR_CORE_IN, OPTIONAL, sizeof(uint32_t)),
	      OUT_BYTES(UVERBS_ATTR_CORE_OUT, OPTIONAL, 0), DRIVER_TAILS);

static const struct method *find_method(bool write, uint16_t object,
					uint64_t id)
{
	for (size_t i = 0; method_tables[i]; i++)
		for (const struct method *m = method_tables[i]; m->run; m++)
			if (!m->attrs == write && m->object == object &&
			    m->id == id)
				return m;
	return NULL;
}

static bool kernel_has(const struct nic_model *model, const struct method *m)
{
	return model->ioctl_methods &&
	       (!m->needs ||
		*(const uint64_t *)((const char *)model + m->needs));
}

static int check_attr(struct call *call, const struct ib_uverbs_attr *attr,
		      const struct attr_spec *spec)
{
	struct uverbs_channel *channel;
	struct uverbs_object *object;

	if (call_attr(call, spec->id) != attr)
		return refuse(call, EINVAL, "attribute %#x comes twice",
			      spec->id);
	if (attr->attr_data.reserved || attr->len < spec->min_len ||
	    attr->len > spec->max_len ||
	    (spec->kind == ATTR_VALUE && attr->len % sizeof(uint32_t)) ||
	    (spec->kind == ATTR_RAW_FD && attr->data_s64 != (int)attr->data))
		return refuse(call, EINVAL, "attribute %#x is malformed",
			      spec->id);

	if (spec->kind == ATTR_HANDLE)
		return call_lookup(call, spec->type, attr->data, &object);
	if (spec->kind != ATTR_CHANNEL)
		return 0;

	channel = call_channel(call, spec->id);
	if (!channel ||
	    channel->async != (spec->type == UVERBS_OBJECT_ASYNC_EVENT))
		return refuse(call, EBADF,
			      "descriptor %lld is no channel of this context",
			      attr->data_s64);
	return 0;
}

static int check_attrs(struct call *call)
{
	const struct attr_spec *spec;

	for (unsigned int i = 0; i < call->num_attrs; i++) {
		const struct ib_uverbs_attr *attr = &call->attrs[i];
		int err = 0;

		spec = call->specs;
		while (spec->kind && spec->id != attr->attr_id)
			spec++;
		if (spec->kind)
			err = check_attr(call, attr, spec);
		else if (attr->flags & UVERBS_ATTR_F_MANDATORY)
			err = refuse(call, EPROTONOSUPPORT,
				     "the kernel knows no attribute %#x",
				     attr->attr_id);
		if (err)
			return err;
	}

	for (spec = call->specs; spec->kind; spec++)
		if (spec->need == REQUIRED && !call_attr(call, spec->id))
			return refuse(call, EINVAL, "attribute %#x is missing",
				      spec->id);
	return 0;
}

static size_t attr_length(struct call *call, uint16_t id)
{
	const struct ib_uverbs_attr *attr = call_attr(call, id);

	return attr ? attr->len : 0;
}

static int decode_write(struct call *call)
{
	uint64_t command;
	int err;

	call->specs = invoke_write_attrs;
	err = check_attrs(call);
	if (err)
		return err;

	command = call_value(call, UVERBS_ATTR_WRITE_CMD);
	if (command & ~(uint64_t)EXTENDED(IB_USER_VERBS_CMD_COMMAND_MASK))
		return refuse(call, EINVAL, "%#llx is not a command's number",
			      (unsigned long long)command);
	call->method = find_method(true, 0, command);
	if (!call->method)
		return refuse(call, EOPNOTSUPP, "EFA has no command %#llx",
			      (unsigned long long)command);

	/* libibverbs asks for this refusal at each open, so it is no news. */
	if (attr_length(call, UVERBS_ATTR_CORE_IN) <
		    call->method->request_size ||
	    attr_length(call, UVERBS_ATTR_CORE_OUT) <
		    call->method->response_size)
		return ENOSPC;
	return 0;
}

static int decode(struct call *call, uint64_t address)
{
	struct ib_uverbs_ioctl_hdr hdr;
	size_t size;

	if (copy_from_user(call->file, &hdr, address, sizeof(hdr)))
		return refuse(call, EFAULT, "its header is unreadable");
	size = hdr.num_attrs * sizeof(*call->attrs);
	if (hdr.num_attrs > CALL_MAX_ATTRS || hdr.length != sizeof(hdr) + size)
		return refuse(call, EINVAL,
			      "%u attributes do not make %u bytes",
			      hdr.num_attrs, hdr.length);
	if (hdr.reserved1 || hdr.reserved2)
		return refuse(call, EPROTONOSUPPORT,
			      "its header's reserved fields must be 0");
	if (hdr.driver_id != RDMA_DRIVER_EFA)
		return refuse(call, EINVAL, "it is meant for driver %u, not %d",
			      hdr.driver_id, RDMA_DRIVER_EFA);
	if (copy_from_user(call->file, call->attrs, address + sizeof(hdr),
			   size))
		return refuse(call, EFAULT, "its attributes are unreadable");
	call->num_attrs = hdr.num_attrs;

	if (hdr.object_id == UVERBS_OBJECT_DEVICE &&
	    hdr.method_id == UVERBS_METHOD_INVOKE_WRITE)
		return decode_write(call);

	/* This errno asks libibverbs to try the older command instead. */
	call->method = find_method(false, hdr.object_id, hdr.method_id);
	if (!call->method || !kernel_has(call->model, call->method))
		return EPROTONOSUPPORT;
	call->specs = call->method->attrs;
	return check_attrs(call);
}

static bool makes_context(const struct method *method)
{
	return method->errors == NIC_STAT_alloc_ucontext_err;
}

static int run(struct call *call)
{
	struct uverbs_file *file = call->file;
	int err;

	if (nic_is_unplugged(file->nic))
		return refuse(call, EIO, "the card has been unplugged");
	if (file->has_context == makes_context(call->method))
		return refuse(call, EINVAL, "the descriptor has %s",
			      file->has_context ? "a context already" :
						  "no context yet");
	err = card_command_fault();
	if (err)
		return refuse(call, err, "the command= fault makes it fail");

	err = call->method->run(call);
	return err ? err : call->reply_error;
}

/* Hands back the new handle, and the marks on the outputs that are valid. */
static int finish(struct call *call, uint64_t address)
{
	bool changed = false;

	for (const struct attr_spec *spec = call->specs; spec->kind; spec++) {
		struct ib_uverbs_attr *attr = call_attr(call, spec->id);

		if (spec->kind == ATTR_NEW)
			attr->data = call->new_object ?
					     call->new_object->handle :
					     call->new_channel->user_fd;
		if (attr && (spec->kind == ATTR_NEW || spec->kind == ATTR_OUT))
			changed = true;
	}
	if (changed &&
	    copy_to_user(call->file,
			 address + sizeof(struct ib_uverbs_ioctl_hdr),
			 call->attrs, call->num_attrs * sizeof(*call->attrs)))
		return refuse(call, EFAULT, "its attributes are unwritable");
	return 0;
}

static void undo(struct call *call, bool had_context)
{
	struct uverbs_file *file = call->file;

	if (call->new_object)
		object_destroy(file, call->new_object);
	if (call->new_channel) {
		int fd = call->new_channel->user_fd;

		channel_fd_closed(call->new_channel);
		close(fd);
	}
	if (file->has_context && !had_context) {
		nic_dealloc_uar(file->nic, file->uarn);
		file->has_context = false;
	}
}

static void count(struct call *call, int err)
{
	const struct method *method = call->method;
	struct uverbs_file *file = call->file;

	if (method->admin) {
		nic_host_count(file->host, file->device,
			       NIC_STAT_submitted_cmds, 1);
		nic_host_count(file->host, file->device,
			       NIC_STAT_completed_cmds, 1);
		nic_host_count(file->host, file->device, NIC_STAT_cmds_err,
			       err != 0);
	}
	if (err && method->errors)
		nic_host_count(file->host, file->device, method->errors, 1);
}

static int serve(struct uverbs_file *file, uint64_t address)
{
	struct ib_uverbs_attr attrs[CALL_MAX_ATTRS];
	struct call call = { .file = file,
			     .model = file->model,
			     .attrs = attrs };
	bool had_context = file->has_context;
	int err;

	err = decode(&call, address);
	if (err)
		return err;

	err = run(&call);
	if (!err)
		err = finish(&call, address);
	if (err)
		undo(&call, had_context);
	if (file->has_context && !had_context && file->observer)
		file->observer->context_created();
	count(&call, err);
	return err;
}

int uverbs_ioctl(int fd, void *header)
{
	struct uverbs_file *file;
	int err;

	if (guard_is_entered()) {
		dprintf(STDERR_FILENO,
			"efasim: a signal handler has interrupted the card, and cannot give it commands; install handlers with sigaction() or signal()\n");
		return EDEADLK;
	}
	uverbs_lock();
	file = file_find(fd);
	if (!file || !fd_is(fd, &file->id)) {
		err = ENOTTY;
	} else if (file->inherited) {
		if (!nic_host_config(file->host)->quiet)
			fputs("efasim: a child of fork() cannot give commands "
			      "on its parent's context; open the card again\n",
			      stderr);
		err = EACCES;
	} else {
		err = serve(file, (uintptr_t)header);
	}
	uverbs_unlock();
	return err;
}
