// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Handles, and which object keeps which alive. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "kernel/objects.h"

/* Users come before what they use. */
static const struct uverbs_type *const types[] = {
	&uverbs_qp_type,
	&uverbs_ah_type,
	&uverbs_mr_type,
	&uverbs_counter_type,
	&uverbs_cq_type,
	&uverbs_pd_type,
	NULL,
};

bool object_type_exists(uint16_t type)
{
	for (size_t i = 0; types[i]; i++)
		if (types[i]->id == type)
			return true;
	return false;
}

void objects_free(struct uverbs_file *file)
{
	struct uverbs_object *object, *next;

	for (size_t i = 0; types[i]; i++) {
		for (object = LIST_FIRST(&file->all_objects); object;
		     object = next) {
			next = LIST_NEXT(object, entry);
			if (object->type == types[i])
				object_destroy(file, object);
		}
	}
	free(file->objects);
}

void objects_report(struct uverbs_file *file, const char *when)
{
	char list[256];
	int length = 0;

	if (!nic_host_config(file->host)->check)
		return;

	for (size_t i = 0; types[i]; i++) {
		struct uverbs_object *object;
		unsigned int left = 0;

		LIST_FOREACH(object, &file->all_objects, entry)
			left += object->type == types[i];
		if (left)
			length +=
				snprintf(list + length, sizeof(list) - length,
					 "%s%u %s%s", length ? ", " : "", left,
					 types[i]->name, left > 1 ? "s" : "");
	}
	if (length)
		nic_explain(file->nic, "left at %s: %s", when, list);
}

static bool grow_table(struct uverbs_file *file)
{
	uint32_t room = MAX(2 * file->handles_room, 64);
	struct uverbs_object **objects =
		room <= UVERBS_MAX_HANDLES ?
			reallocarray(file->objects, room, sizeof(*objects)) :
			NULL;

	if (!objects)
		return false;
	file->objects = objects;
	file->handles_room = room;
	return true;
}

/* Like the kernel, it gives out the lowest free handle. */
struct uverbs_object *object_new(struct uverbs_file *file,
				 const struct uverbs_type *type)
{
	uint32_t handle = file->first_free;
	struct uverbs_object *object;

	while (handle < file->handles_end && file->objects[handle])
		handle++;
	if (handle == file->handles_room && !grow_table(file))
		return NULL;
	object = calloc(1, type->size);
	if (!object)
		return NULL;

	object->type = type;
	object->handle = handle;
	LIST_INSERT_HEAD(&file->all_objects, object, entry);
	file->objects[handle] = object;
	file->first_free = handle + 1;
	file->handles_end = MAX(file->handles_end, handle + 1);
	nic_host_count(file->host, file->device, NIC_STAT_live_objects, 1);
	return object;
}

struct uverbs_object *object_find(struct uverbs_file *file, uint16_t type,
				  uint64_t handle)
{
	struct uverbs_object *object;

	if (handle >= file->handles_end)
		return NULL;
	object = file->objects[handle];
	return object && object->type->id == type ? object : NULL;
}

void object_use(struct uverbs_object *user, struct uverbs_object *used)
{
	size_t i = 0;

	while (user->uses[i])
		i++;
	user->uses[i] = used;
	used->users++;
}

void object_free(struct uverbs_file *file, struct uverbs_object *object)
{
	for (size_t i = 0; i < UVERBS_MAX_USES && object->uses[i]; i++)
		object->uses[i]->users--;
	for (size_t i = 0; i < UVERBS_MAX_MEMORIES; i++)
		memory_release(&object->memory[i]);
	LIST_REMOVE(object, entry);
	file->objects[object->handle] = NULL;
	file->first_free = MIN(file->first_free, object->handle);
	nic_host_count(file->host, file->device, NIC_STAT_live_objects, -1);
	free(object);
}

void object_destroy(struct uverbs_file *file, struct uverbs_object *object)
{
	object->type->destroy(file, object);
	object_free(file, object);
}
