/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Counts what the provider takes from the system, and refuses it on demand. */
#ifndef RESOURCES_H
#define RESOURCES_H

#include <stdbool.h>

enum resource {
	ALLOCATION,
	MAPPING,
	COMMAND,
	RESOURCES
};

extern const char *const resource_names[RESOURCES];
/* What a refusal of each kind sets errno to. */
extern const int resource_errors[RESOURCES];

/* For a program that calls verbs from one thread. */
void resources_watch(void);

/* Refuses the @nth request of that kind from now. */
void resources_fail(enum resource kind, int nth);
/* Says whether that has happened, and calls it off. */
bool resources_have_failed(void);
/* Requests in a pause are not counted. */
void resources_pause(bool paused);

/* Blocks and mappings taken since resources_watch(), and not given back. */
int resources_held(void);
int resources_descriptors(void);

#endif
