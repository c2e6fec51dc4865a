/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Descriptors that the simulator keeps among the program's. A program may close
 * any of them and reuse its number, so each is checked before it is used.
 *
 * These make bare system calls: libc's are cancellation points, and may lead
 * back into the simulator.
 */
#ifndef OS_FD_H
#define OS_FD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Tells a file from whatever takes its descriptor's number later. */
struct file_id {
	uint64_t dev, ino;
};

/* Returns 0 or an errno. */
int fd_identify(int fd, struct file_id *id);
bool fd_is(int fd, const struct file_id *id);

/* With O_CLOEXEC. Returns -1 with errno set. */
int fd_open(const char *path, int flags);
void fd_close(int fd);
/* Reads a short file as a string, and returns whether it could. */
bool fd_read_text(const char *path, char *text, size_t size);

/* All zeroes is none. */
struct kept_fd {
	int fd;
	struct file_id id;
};

/* Moves @fd to a high number, so that the program's come out as on a card. */
void fd_keep(struct kept_fd *kept, int fd);
/* The descriptor, or -1 if there is none or the program has closed it. */
int fd_get(const struct kept_fd *kept);
void fd_drop(struct kept_fd *kept);

#endif
