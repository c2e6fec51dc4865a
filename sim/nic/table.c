// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Objects by number. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "nic/table.h"

int table_add(struct table *table, void *object, uint32_t limit,
	      uint32_t *number)
{
	while (table_get(table, table->first_free))
		table->first_free++;
	if (table->first_free >= limit)
		return ENOSPC;
	if (table->first_free == table->size) {
		uint32_t more = table->size ? table->size : 8;
		void **objects = reallocarray(
			table->objects, table->size + more, sizeof(*objects));

		if (!objects)
			return ENOMEM;
		memset(objects + table->size, 0, more * sizeof(*objects));
		table->objects = objects;
		table->size += more;
	}
	*number = table->first_free++;
	table->objects[*number] = object;
	return 0;
}

void table_remove(struct table *table, uint32_t number)
{
	table->objects[number] = NULL;
	if (number < table->first_free)
		table->first_free = number;
}

void table_free(struct table *table)
{
	free(table->objects);
	*table = (struct table){};
}
