// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Objects by number. */
#include <stdlib.h>
#include <string.h>

#include "nic/table.h"

void table_init(struct table *table, struct report *report,
		const char *limit_name, uint32_t limit)
{
	*table = (struct table){ .report = report,
				 .limit_name = limit_name,
				 .limit = limit };
}

static bool grow(struct table *table)
{
	uint32_t more = table->size ? table->size : 8;
	void **objects = reallocarray(table->objects, table->size + more,
				      sizeof(*objects));

	if (!objects)
		return false;
	memset(objects + table->size, 0, more * sizeof(*objects));
	table->objects = objects;
	table->size += more;
	return true;
}

void *table_new(struct table *table, size_t size, uint32_t *number)
{
	while (table_get(table, table->first_free))
		table->first_free++;
	if (table->first_free >= table->limit)
		return REFUSE(table->report, NULL,
			      "the limit %s = %u is reached; destroy one first",
			      table->limit_name, table->limit);
	if (table->first_free == table->size && !grow(table))
		return NULL;
	*number = table->first_free;
	return table->objects[*number] = calloc(1, size);
}

void table_delete(struct table *table, uint32_t number)
{
	free(table->objects[number]);
	table->objects[number] = NULL;
	if (number < table->first_free)
		table->first_free = number;
}

void table_clear(struct table *table)
{
	for (uint32_t i = 0; i < table->size; i++)
		free(table->objects[i]);
	free(table->objects);
	table_init(table, table->report, table->limit_name, table->limit);
}
