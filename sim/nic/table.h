/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Objects by number. The lowest free number is the next one given out. */
#ifndef NIC_TABLE_H
#define NIC_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct table {
	void **objects;
	uint32_t size;
	uint32_t first_free; /* no number below it is free */
};

/* Returns 0, ENOSPC if @limit numbers are in use, or ENOMEM. */
int table_add(struct table *table, void *object, uint32_t limit,
	      uint32_t *number);
void table_remove(struct table *table, uint32_t number);
void table_free(struct table *table);

static inline void *table_get(const struct table *table, uint32_t number)
{
	return number < table->size ? table->objects[number] : NULL;
}

#endif
