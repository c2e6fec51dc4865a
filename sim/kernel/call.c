// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What handlers use to read a command, answer it or refuse it. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "kernel/call.h"

void call_explain(struct call *call, int err, const char *format, ...)
{
	char why[400];
	va_list args;

	if (call->is_probe)
		return;
	va_start(args, format);
	vsnprintf(why, sizeof(why), format, args);
	va_end(args);
	nic_explain(call->file->nic, "%s: %s (%s)",
		    call->method ? call->method->name : "command", why,
		    strerror(err));
}

struct ib_uverbs_attr *call_attr(struct call *call, uint16_t id)
{
	const struct attr_spec *spec = call->specs;

	/* One that the method does not know has not been checked. */
	while (spec->kind && spec->id != id)
		spec++;
	for (unsigned int i = 0; spec->kind && i < call->num_attrs; i++)
		if (call->attrs[i].attr_id == id)
			return &call->attrs[i];
	return NULL;
}

uint64_t call_value(struct call *call, uint16_t id)
{
	const struct ib_uverbs_attr *attr = call_attr(call, id);

	if (!attr)
		return 0;
	return attr->len == sizeof(uint32_t) ? (uint32_t)attr->data :
					       attr->data;
}

void *call_object(struct call *call, uint16_t id)
{
	const struct ib_uverbs_attr *attr = call_attr(call, id);

	return attr ? call->file->objects[attr->data] : NULL;
}

struct uverbs_channel *call_channel(struct call *call, uint16_t id)
{
	const struct ib_uverbs_attr *attr = call_attr(call, id);

	return attr ? channel_find(call->file, attr->data_s64) : NULL;
}

int call_lookup(struct call *call, uint16_t type, uint64_t handle,
		struct uverbs_object **object)
{
	struct uverbs_file *file = call->file;

	*object = object_find(file, type, handle);
	if (*object)
		return 0;
	if (!object_type_exists(type))
		return refuse(call, EINVAL, "EFA has no objects of type %u",
			      type);
	if (handle > INT64_MAX)
		return refuse(call, EINVAL, "a handle cannot be negative");
	if (handle < file->handles_end && file->objects[handle])
		return refuse(call, EINVAL,
			      "handle %" PRIu64
			      " names a %s, which is the wrong kind",
			      handle, file->objects[handle]->type->name);
	return refuse(call, ENOENT,
		      "handle %" PRIu64
		      " names no object; it was destroyed, or "
		      "belongs to another context",
		      handle);
}

bool is_zero(const void *bytes, size_t size)
{
	const uint8_t *byte = bytes;

	while (size && !byte[size - 1])
		size--;
	return !size;
}

static int read_part(struct call *call, const struct ib_uverbs_attr *attr,
		     size_t offset, void *to, size_t size)
{
	if (attr->len <= sizeof(attr->data)) {
		memcpy(to, (const char *)&attr->data + offset, size);
		return 0;
	}
	if (copy_from_user(call->file, to, attr->data + offset, size))
		return refuse(call, EFAULT, "its input at %#llx is unreadable",
			      attr->data);
	return 0;
}

int call_fetch(struct call *call, uint16_t id, void *to, size_t size)
{
	const struct ib_uverbs_attr *attr = call_attr(call, id);
	uint8_t rest[256];
	int err;

	memset(to, 0, size);
	if (!attr)
		return 0;

	err = read_part(call, attr, 0, to, MIN(size, attr->len));
	for (size_t at = size; !err && at < attr->len; at += sizeof(rest)) {
		size_t part = MIN(sizeof(rest), attr->len - at);

		err = read_part(call, attr, at, rest, part);
		if (!err && !is_zero(rest, part))
			err = refuse(call, EOPNOTSUPP,
				     "its input sets fields past the %zu bytes "
				     "that the kernel knows",
				     size);
	}
	return err;
}

int call_tail(struct call *call, void *tail, size_t size, size_t least)
{
	const struct ib_uverbs_attr *attr = call_attr(call, UVERBS_ATTR_UHW_IN);
	int err;

	if (!attr || attr->len < least)
		return refuse(call, EINVAL,
			      "the provider's part of the command has %u "
			      "bytes, and needs %zu",
			      attr ? attr->len : 0, least);
	err = call_fetch(call, UVERBS_ATTR_UHW_IN, tail, size);
	if (!err && !is_zero(tail, sizeof(uint32_t)))
		return refuse(call, EOPNOTSUPP,
			      "the provider's comp_mask must be 0");
	return err;
}

int call_no_tail(struct call *call)
{
	char none;

	return call_fetch(call, UVERBS_ATTR_UHW_IN, &none, 0);
}

void call_reply(struct call *call, uint16_t id, const void *from, size_t size)
{
	static const uint8_t zeros[256];
	struct ib_uverbs_attr *attr = call_attr(call, id);
	int err;

	if (!attr)
		return;

	err = copy_to_user(call->file, attr->data, from, MIN(size, attr->len));
	for (size_t at = size; !err && at < attr->len; at += sizeof(zeros))
		err = copy_to_user(call->file, attr->data + at, zeros,
				   MIN(sizeof(zeros), attr->len - at));
	if (err)
		call->reply_error =
			refuse(call, EFAULT,
			       "its output at %#llx is unwritable", attr->data);
	else
		attr->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
}

void call_reply_tail(struct call *call, const void *tail, size_t size,
		     size_t first_size)
{
	call_reply(call, UVERBS_ATTR_UHW_OUT, tail,
		   call->model->short_replies ? first_size : size);
}

uint32_t call_response_length(struct call *call, size_t size)
{
	return MIN(size, call_attr(call, UVERBS_ATTR_CORE_OUT)->len);
}

void *call_new_object(struct call *call, const struct uverbs_type *type)
{
	struct uverbs_object *object = object_new(call->file, type);

	if (!object)
		call_explain(call, ENOMEM, "there is no room for another %s",
			     type->name);
	return object;
}

int call_created(struct call *call, struct uverbs_object *object, int err)
{
	if (err)
		object_free(call->file, object);
	else
		call->new_object = object;
	return err;
}

int call_destroy(struct call *call, struct uverbs_object *object)
{
	if (object->users)
		return refuse(call, EBUSY,
			      "the %s is still in use; first destroy %s",
			      object->type->name,
			      object->type == &uverbs_pd_type ?
				      "its QPs, MRs and AHs" :
				      "the QPs that it serves");
	object_destroy(call->file, object);
	return 0;
}

int destroy_method(struct call *call)
{
	return call_destroy(call, call_object(call, call->specs[0].id));
}

int destroy_command(struct call *call, uint16_t type)
{
	struct uverbs_object *object;
	uint32_t handle;
	int err;

	err = call_request(call, &handle);
	if (!err)
		err = call_lookup(call, type, handle, &object);
	return err ? err : call_destroy(call, object);
}

int check_port(struct call *call, uint64_t port)
{
	if (port != 1)
		return refuse(call, EINVAL,
			      "there is no port %" PRIu64 "; use port 1", port);
	return 0;
}
