/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Notices when registered pages are unmapped, replaced or discarded.
 *
 * A card pins its pages, and so never reaches what takes their place. We use
 * addresses instead, and must know when one has come to mean other memory.
 * Calls must not overlap, except for watch_is_intact() and watch_give_way().
 */
#ifndef OS_WATCH_H
#define OS_WATCH_H

#include <stdatomic.h>
#include <stdbool.h>

#include "os/maps.h"
#include "os/tree.h"

/* A range of whole pages. The watcher's lock guards it. */
struct watch {
	struct tree_node range;
	bool shared; /* its pages survive MADV_DONTNEED */
	atomic_bool damaged; /* also read without the lock */
	uint8_t *lost; /* a bit for each page */
};

/* Has the kernel report on that mapping. Returns 0, or why it will not. */
int watch_mapping(const struct mapping *mapping);
/* For a range in such mappings. Returns 0 or ENOMEM. */
int watch_add(struct watch *watch, uint64_t start, uint64_t end, bool shared);
/* Does nothing to a zeroed watch. */
void watch_remove(struct watch *watch);
/* Whether those bytes are still on the pages that they had when added. */
bool watch_is_intact(const struct watch *watch, const void *start,
		     size_t length);

/* Leaves that range to a userfaultfd of the program's own. */
void watch_give_way(uint64_t start, uint64_t length);

/* Ends the watcher's thread, once every watch has been removed. */
void watch_end(void);
void watch_after_fork(void);

#endif
