/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The library that efasim loads into every process of a host. A wrapper passes
 * on whatever does not concern a card, and leaves errno as libc would.
 */
#ifndef PRELOAD_PRELOAD_H
#define PRELOAD_PRELOAD_H

#include <dlfcn.h>
#include <stdatomic.h>

#include "kernel/uverbs.h"
#include "os/guard.h"
#include "preload/handover.h"

/* The large-file calls are then the plain ones under a second name. */
_Static_assert(sizeof(long) == 8, "efasim needs a 64-bit machine");

/*
 * Gives @wrapper libc's @name. Only the assembler sees that name, so the
 * inline functions and attributes of libc's headers stay out of the way.
 */
#define EXPORT(name, wrapper)                               \
	extern typeof(wrapper) export_##name __asm__(#name) \
		__attribute__((alias(#wrapper), visibility("default")))

void *preload_find_next(void *_Atomic *cache, const char *name);

/* The function that the program would have called without us. */
#define NEXT(name)                                               \
	({                                                       \
		static void *_Atomic next;                       \
		(typeof(name) *)preload_find_next(&next, #name); \
	})

/* process.c. Each gives NULL outside efasim, and keeps errno. */
const char *preload_folder(void);
const struct handover *preload_handover(void);
struct nic_host *preload_host(void);

/* paths.c */
struct path_buffer {
	char text[512];
};

/* @path, or its stand-in in the host's folder. */
const char *redirect(const char *path, struct path_buffer *buffer);
/* The N of /dev/infiniband/uverbsN, or -1. */
int device_of_path(const char *path);

/* log.c */
bool is_log_path(const char *path);
FILE *log_open(void);

/* open.c */
void note_new_context(void);

/* hooks.c. The first three are the kernel's observer. */
void hooks_cq_created(const struct uverbs_sighting *seen, struct nic *nic,
		      struct nic_cq *cq);
void hooks_qp_modified(const struct uverbs_sighting *seen);
void hooks_closed(int fd);
void hooks_after_fork(void);
/* Changes whenever this thread makes a hooked call. */
extern FAST_TLS unsigned int hooked_calls;

/* signals.c */
void signals_adopt(void);
void signals_after_fork(void);

#endif
