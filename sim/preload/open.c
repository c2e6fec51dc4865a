// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opening a card or one of its counters, and each call on its descriptor. */
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <linux/userfaultfd.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/watch.h"
#include "preload/preload.h"

static int counter_named(const char *path)
{
	const char *slash = strrchr(path, '/');

	for (int i = 0; i < NIC_FIRST_SIM_COUNTER; i++)
		if (!strcmp(slash ? slash + 1 : path, nic_counter_names[i]))
			return i;
	return -1;
}

/* The card in whose sysfs folder @fd lies, however it was reached, or -1. */
static int device_of_attribute(int fd)
{
	const char *folder = preload_folder();
	char link[48], path[512] = "";
	const char *rest;

	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", fd);
	if (!folder || readlink(link, path, sizeof(path) - 1) < 0)
		return -1;
	/* /dev/shm may be a link, so only the folder's own name is sure. */
	rest = strstr(path, strrchr(folder, '/') ?: folder);
	rest = rest ? strstr(rest, "/infiniband/") : NULL;
	/* The card's PCI address comes just before, and ends in its slot. */
	return rest ? (int)strtol(rest - strlen("00.0"), NULL, 16) : -1;
}

/* A counter's file is empty; its reader gets a private one with the value. */
static void refresh_counter(int fd, const char *path)
{
	int counter = counter_named(path);
	int saved = errno;
	int device = counter < 0 ? -1 : device_of_attribute(fd);
	struct nic_host *host = device < 0 ? NULL : preload_host();
	int value = host ? memfd_create("efasim-counter", MFD_CLOEXEC) : -1;

	if (value >= 0) {
		dprintf(value, "%" PRIu64 "\n",
			nic_host_counter(host, device, counter));
		lseek(value, 0, SEEK_SET);
		dup3(value, fd,
		     fcntl(fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
		close(value);
	}
	errno = saved;
}

static int open_card(int device, int flags)
{
	int saved = errno;
	int fd = -ENXIO;

	if (preload_host()) {
		signals_adopt();
		fd = uverbs_open(device, flags & O_CLOEXEC);
	}
	errno = fd < 0 ? -fd : saved;
	return fd < 0 ? -1 : fd;
}

static int open_at(int dir, const char *path, int flags, mode_t mode)
{
	int device = flags & (O_PATH | O_DIRECTORY) ? -1 : device_of_path(path);
	struct path_buffer buffer;
	int fd;

	if (device >= 0)
		return open_card(device, flags);

	fd = NEXT(openat)(dir, redirect(path, &buffer), flags, mode);
	if (fd >= 0 && !(flags & O_PATH))
		refresh_counter(fd, path);
	return fd;
}

static mode_t mode_argument(int flags, va_list args)
{
	if (flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE)
		return va_arg(args, mode_t);
	return 0;
}

static int wrap_openat(int dir, const char *path, int flags, ...)
{
	va_list args;
	mode_t mode;

	va_start(args, flags);
	mode = mode_argument(flags, args);
	va_end(args);
	return open_at(dir, path, flags, mode);
}
EXPORT(openat, wrap_openat);
EXPORT(openat64, wrap_openat);

static int wrap_open(const char *path, int flags, ...)
{
	va_list args;
	mode_t mode;

	va_start(args, flags);
	mode = mode_argument(flags, args);
	va_end(args);
	return open_at(AT_FDCWD, path, flags, mode);
}
EXPORT(open, wrap_open);
EXPORT(open64, wrap_open);

/* What _FORTIFY_SOURCE makes of the two when they have no mode. */
static int wrap_openat_2(int dir, const char *path, int flags)
{
	return open_at(dir, path, flags, 0);
}
EXPORT(__openat_2, wrap_openat_2);
EXPORT(__openat64_2, wrap_openat_2);

static int wrap_open_2(const char *path, int flags)
{
	return open_at(AT_FDCWD, path, flags, 0);
}
EXPORT(__open_2, wrap_open_2);
EXPORT(__open64_2, wrap_open_2);

static FILE *wrap_fopen(const char *path, const char *mode)
{
	struct path_buffer buffer;
	FILE *file;

	if (is_log_path(path))
		return log_open();

	file = NEXT(fopen)(redirect(path, &buffer), mode);
	if (file)
		refresh_counter(fileno(file), path);
	return file;
}
EXPORT(fopen, wrap_fopen);
EXPORT(fopen64, wrap_fopen);

/*
 * The memory hooks of MPI libraries may write their own code over this. That
 * loses the check and nothing else.
 */
static void *wrap_mmap(void *addr, size_t length, int prot, int flags, int fd,
		       off_t offset)
{
	int saved = errno;
	int err = uverbs_check_mmap(fd, length, flags, offset);

	errno = err ? err : saved;
	if (err)
		return MAP_FAILED;
	return NEXT(mmap)(addr, length, prot, flags, fd, offset);
}
EXPORT(mmap, wrap_mmap);
EXPORT(mmap64, wrap_mmap);

static int wrap_close(int fd)
{
	int saved = errno;

	uverbs_release(fd);
	errno = saved;
	return NEXT(close)(fd);
}
EXPORT(close, wrap_close);

/*
 * Whoever had libibverbs make the context is the provider that drives the
 * card, whichever one was asked for. With no libibverbs, it is the program.
 */
static const char *calling_provider(void)
{
	void *frames[16];
	int depth = backtrace(frames, sizeof(frames) / sizeof(frames[0]));
	bool in_libibverbs = false;

	for (int i = 0; i < depth; i++) {
		struct link_map *object;
		Dl_info info;

		if (!dladdr1(frames[i], &info, (void **)&object,
			     RTLD_DL_LINKMAP))
			continue;
		if (strstr(basename(object->l_name), "libibverbs"))
			in_libibverbs = true;
		else if (in_libibverbs && !object->l_name[0])
			break;
		else if (in_libibverbs)
			return object->l_name;
	}
	return "/proc/thread-self/exe";
}

static void note_provider(void)
{
	char path[HANDOVER_FOLDER_SIZE + sizeof(HANDOVER_PROVIDERS)];
	char *provider = realpath(calling_provider(), NULL);
	int fd;

	snprintf(path, sizeof(path), "%s/" HANDOVER_PROVIDERS,
		 preload_folder());
	fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (provider && fd >= 0)
		dprintf(fd, "provider %s\n", provider);
	if (fd >= 0)
		close(fd);
	free(provider);
}

/*
 * Finding the provider takes the loader's locks, so it waits for the kernel's.
 */
static __thread bool has_new_context;

void note_new_context(void)
{
	has_new_context = true;
}

/* A mapping can have only one userfaultfd, and the program's comes first. */
static int register_userfaults(int fd, struct uffdio_register *request)
{
	int saved = errno;
	int ret = NEXT(ioctl)(fd, UFFDIO_REGISTER, request);

	if (!ret || errno != EBUSY)
		return ret;
	watch_give_way(request->range.start, request->range.len);
	errno = saved;
	return NEXT(ioctl)(fd, UFFDIO_REGISTER, request);
}

static int wrap_ioctl(int fd, unsigned long request, ...)
{
	int saved = errno;
	int err = ENOTTY;
	va_list args;
	void *arg;

	va_start(args, request);
	arg = va_arg(args, void *);
	va_end(args);

	if ((unsigned int)request == (unsigned int)UFFDIO_REGISTER)
		return register_userfaults(fd, arg);
	if ((unsigned int)request == RDMA_VERBS_IOCTL)
		err = uverbs_ioctl(fd, arg);
	if (!err && has_new_context && preload_handover()->stats)
		note_provider();
	if (!err)
		has_new_context = false;

	errno = err && err != ENOTTY ? err : saved;
	if (err == ENOTTY)
		return NEXT(ioctl)(fd, request, arg);
	return err ? -1 : 0;
}
EXPORT(ioctl, wrap_ioctl);
