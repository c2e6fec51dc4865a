/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Turns the bus addresses of a memory region's pages into pointers. */
#ifndef PCI_PAGE_LIST_H
#define PCI_PAGE_LIST_H

#include "pci/admin.h"

/* How many pages the region spans. Its length and page size must be valid. */
uint64_t page_list_length(const struct admin_reg_mr *mr);

/*
 * Fills @pages from the list that the registration @cmd gives, in any of its
 * three forms. Returns 0, or EINVAL after explaining why.
 */
int page_list_read(const struct admin_command *cmd, void **pages);

#endif
