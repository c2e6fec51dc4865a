// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads the sysfs tree that libibverbs reads. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "efa-info.h"

struct sysfs_line sysfs_read(const char *folder, const char *file)
{
	struct sysfs_line line = {};
	char path[PATH_MAX];
	FILE *stream;

	snprintf(path, sizeof(path), "%s/%s", folder, file);
	stream = fopen(path, "re");
	if (!stream)
		return line;
	if (fgets(line.text, sizeof(line.text), stream))
		line.text[strcspn(line.text, "\n")] = '\0';
	fclose(stream);
	return line;
}

/* So that uverbs2 comes before uverbs10 */
static int by_number(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* The caller frees @found with globfree(), even if it is empty. */
void sysfs_glob(glob_t *found, const char *folder, const char *pattern)
{
	char quoted[3 * PATH_MAX];
	size_t length = 0;

	for (const char *c = folder; *c && c < folder + PATH_MAX; c++) {
		if (strchr("\\*?[", *c))
			quoted[length++] = '\\';
		quoted[length++] = *c;
	}
	snprintf(quoted + length, sizeof(quoted) - length, "/%s", pattern);
	*found = (glob_t){};
	if (!glob(quoted, GLOB_NOSORT, NULL, found))
		qsort(found->gl_pathv, found->gl_pathc,
		      sizeof(*found->gl_pathv), by_number);
}

const char *sysfs_root(void)
{
	return secure_getenv("SYSFS_PATH") ?: "/sys";
}

/* Says whether @file of @folder is the modalias of PCI device 1d0f:efa?. */
bool sysfs_is_efa(const char *folder, const char *file)
{
	static const char prefix[] = "pci:v00001D0Fd0000EFA";
	struct sysfs_line alias = sysfs_read(folder, file);

	return !strncasecmp(alias.text, prefix, strlen(prefix));
}
