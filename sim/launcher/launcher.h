/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The parts of the efasim command. A part that fails calls die(). */
#ifndef LAUNCHER_LAUNCHER_H
#define LAUNCHER_LAUNCHER_H

#include <signal.h>
#include <stdlib.h>

#include "frontend/options.h"
#include "preload/handover.h"

/*
 * folder.c: the host's private folder. Paths are relative to it, and missing
 * folders on the way are made.
 */
const char *folder_create(void);
void folder_write(const char *path, const void *bytes, size_t size);
void folder_link(const char *path, const char *target);
void folder_remove(void);

/* sysfs.c */
void sysfs_create(const struct nic_host *host);

/* soname.c. False too for a file that is no library of this machine's. */
bool library_is_named(const char *path, const char *soname);

/* environment.c */
struct libraries {
	char preload[PATH_MAX];
	char provider[PATH_MAX];
	const char *ibverbs; /* empty for the program's own */
};

void libraries_find(struct libraries *libraries, const char *provider);
void environment_set(const struct libraries *libraries, const char *folder,
		     bool quiet);

/* child.c. From the first call on, signals wait for the command. */
void signals_hold(void);
/* Returns a status as from wait(), and says whether the command started. */
int child_run(char **command, bool *started);
_Noreturn void exit_like(int status);

#endif
