// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The file that libibverbs writes the provider's log to. Its lines join the
 * card's own explanations: each appears at once, and repeats are counted.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "preload/preload.h"

bool is_log_path(const char *path)
{
	const char *folder = preload_folder();

	return path && folder && !strncmp(path, folder, strlen(folder)) &&
	       !strcmp(path + strlen(folder), "/" HANDOVER_LOG);
}

static ssize_t log_write(void *cookie, const char *text, size_t size)
{
	int saved = errno;
	char line[512];

	for (size_t at = 0, length; at < size; at += length + 1) {
		const char *end = memchr(text + at, '\n', size - at);

		length = end ? end - (text + at) : size - at;
		snprintf(line, sizeof(line), "%.*s", (int)length, text + at);
		if (length)
			uverbs_explain(line);
	}
	errno = saved;
	return (ssize_t)size;
}

FILE *log_open(void)
{
	FILE *file = fopencookie(NULL, "w",
				 (cookie_io_functions_t){ .write = log_write });

	if (file)
		setvbuf(file, NULL, _IOLBF, 0);
	return file;
}
