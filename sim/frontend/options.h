/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The options that describe a host, shared by every front end of the card.
 * Whatever is wrong with one ends the program with a line on stderr.
 */
#ifndef FRONTEND_OPTIONS_H
#define FRONTEND_OPTIONS_H

#include "nic/host.h"

/* The status for a failure of our own, as with env and timeout. */
enum {
	EXIT_LAUNCH = 125
};

/* An option of the front end's own, which takes a value. */
struct text_option {
	const char *name;
	const char **value;
};

struct front_end {
	const char *usage; /* what --help says before the shared options */
	const char *epilogue; /* and after them */
	const struct text_option *options; /* ends with an empty entry */
};

struct host_options {
	struct nic_config config; /* with a random seed, unless one is given */
	bool stats;
	const char *trace; /* or NULL */
};

/* Returns the index of the first argument that is no option. */
int host_options_parse(struct host_options *options,
		       const struct front_end *front_end, int argc,
		       char **argv);

/* One line on stderr, with control characters made visible. */
__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);
#define die(...) (complain(__VA_ARGS__), exit(EXIT_LAUNCH))

#endif
