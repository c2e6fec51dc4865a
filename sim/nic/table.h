/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Objects by number. The lowest free number is the next one given out. */
#ifndef NIC_TABLE_H
#define NIC_TABLE_H

#include "nic/report.h"

struct table {
	struct report *report;
	const char *limit_name;
	uint32_t limit;
	void **objects;
	uint32_t size;
	uint32_t first_free; /* no number below it is free */
};

void table_init(struct table *table, struct report *report,
		const char *limit_name, uint32_t limit);
/* Allocates a zeroed object of @size and numbers it, or explains the limit. */
void *table_new(struct table *table, size_t size, uint32_t *number);
void table_delete(struct table *table, uint32_t number);
void table_clear(struct table *table);

static inline void *table_get(const struct table *table, uint32_t number)
{
	return number < table->size ? table->objects[number] : NULL;
}

#endif
