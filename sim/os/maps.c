// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds the mapping that holds an address. From Linux 6.11 that is one query;
 * before, it takes reading the list up to that address.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/fd.h"
#include "os/maps.h"

/* /proc/self has no mappings once the main thread has ended. */
#define MAPS_PATH "/proc/thread-self/maps"

/* The start of Linux's struct procmap_query, which older headers lack. */
struct query {
	uint64_t size, flags, address;
	uint64_t start, end, rights;
	uint64_t rest[7];
};

#define QUERY_MAPPING _IOWR('f', 17, struct query)

enum {
	QUERY_READABLE = 1 << 0,
	QUERY_WRITABLE = 1 << 1,
	QUERY_SHARED = 1 << 3,
};

static struct kept_fd list;

static int list_fd(void)
{
	int fd = fd_get(&list);

	if (fd >= 0)
		return fd;
	fd_keep(&list, fd_open(MAPS_PATH, O_RDONLY));
	return fd_get(&list);
}

void maps_open(void)
{
	list_fd();
}

void maps_close(void)
{
	fd_drop(&list);
}

static int ask(uint64_t address, struct mapping *mapping)
{
	struct query query = { .size = sizeof(query), .address = address };

	if (syscall(SYS_ioctl, list_fd(), QUERY_MAPPING, &query))
		return errno;
	*mapping = (struct mapping){
		.start = query.start,
		.end = query.end,
		.readable = query.rights & QUERY_READABLE,
		.writable = query.rights & QUERY_WRITABLE,
		.shared = query.rights & QUERY_SHARED,
	};
	return 0;
}

static int read_list(uint64_t address, struct mapping *mapping)
{
	int fd = fcntl(list_fd(), F_DUPFD_CLOEXEC, 0);
	FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
	char *line = NULL, *rest;
	size_t size = 0;

	if (!maps) {
		fd_close(fd);
		return fd < 0 ? ENOENT : ENOMEM;
	}
	rewind(maps);
	*mapping = (struct mapping){};
	while (mapping->end <= address && getline(&line, &size, maps) > 0) {
		mapping->start = strtoull(line, &rest, 16);
		mapping->end = strtoull(rest + 1, &rest, 16);
		mapping->readable = rest[1] == 'r';
		mapping->writable = rest[2] == 'w';
		mapping->shared = rest[4] == 's';
	}
	free(line);
	fclose(maps);
	return mapping->start <= address && address < mapping->end ? 0 : EFAULT;
}

int maps_find(uint64_t address, struct mapping *mapping)
{
	int err = ask(address, mapping);

	if (err == ENOENT)
		return EFAULT;
	return err ? read_list(address, mapping) : 0;
}
