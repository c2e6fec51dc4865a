// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Descriptors that the program does not know of. */
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/fd.h"

int fd_identify(int fd, struct file_id *id)
{
	struct stat st;

	if (syscall(SYS_fstat, fd, &st))
		return errno;
	*id = (struct file_id){ st.st_dev, st.st_ino };
	return 0;
}

bool fd_is(int fd, const struct file_id *id)
{
	struct file_id now = {};

	return !fd_identify(fd, &now) && now.dev == id->dev &&
	       now.ino == id->ino;
}

int fd_open(const char *path, int flags)
{
	return syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0);
}

void fd_close(int fd)
{
	syscall(SYS_close, fd);
}

bool fd_read_text(const char *path, char *text, size_t size)
{
	int fd = fd_open(path, O_RDONLY);
	long length;

	if (fd < 0)
		return false;
	length = syscall(SYS_read, fd, text, size - 1);
	fd_close(fd);
	text[MAX(length, 0)] = '\0';
	return length > 0;
}

void fd_keep(struct kept_fd *kept, int fd)
{
	struct rlimit limit;
	int high;

	*kept = (struct kept_fd){};
	if (fd < 0)
		return;
	getrlimit(RLIMIT_NOFILE, &limit);
	high = fcntl(fd, F_DUPFD_CLOEXEC, MIN(limit.rlim_cur, 1024) / 4 * 3);
	if (high >= 0)
		fd_close(fd);
	kept->fd = high >= 0 ? high : fd;
	fd_identify(kept->fd, &kept->id);
}

int fd_get(const struct kept_fd *kept)
{
	return kept->id.ino && fd_is(kept->fd, &kept->id) ? kept->fd : -1;
}

void fd_drop(struct kept_fd *kept)
{
	if (fd_get(kept) >= 0)
		fd_close(kept->fd);
	*kept = (struct kept_fd){};
}
