// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Opening and closing a card. Its descriptor is a memfd that holds the rings
 * and doorbells, so the program's mmap() needs only checking.
 *
 * A program can lose a descriptor without close(), as through dup2(), so an
 * entry of the table is checked against the file before that is touched.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernel/objects.h"

struct uverbs_file *_Atomic uverbs_fds[UVERBS_MAX_FDS];
static atomic_int fds_end; /* of those ever in use; written under the lock */

struct uverbs_file *file_find(int fd)
{
	return fd >= 0 && fd < UVERBS_MAX_FDS ? uverbs_fds[fd] : NULL;
}

static void file_free(struct uverbs_file *file)
{
	objects_free(file);
	while (!LIST_EMPTY(&file->channels))
		channel_fd_closed(LIST_FIRST(&file->channels));
	if (file->has_context)
		nic_dealloc_uar(file->nic, file->uarn);
	memory_release(&file->doorbells);
	card_detach(file);
	free(file);
}

static void forget_fd(int fd)
{
	struct uverbs_file *file = uverbs_fds[fd];

	uverbs_fds[fd] = NULL;
	if (file && file->observer)
		file->observer->closed(fd);
	if (!file || file->inherited)
		return;

	if (fd == file->fd) {
		objects_report(file, "ibv_close_device");
		file_free(file);
	} else {
		channel_fd_closed(channel_find(file, fd));
	}
}

int file_install(int fd, struct uverbs_file *file)
{
	if (fd >= UVERBS_MAX_FDS)
		return EMFILE;
	forget_fd(fd);
	uverbs_fds[fd] = file;
	if (fd >= fds_end)
		fds_end = fd + 1;
	return 0;
}

static int file_open(int fd, uint32_t device)
{
	struct uverbs_file *file = calloc(1, sizeof(*file));
	int err;

	if (!file)
		return ENOMEM;
	file->fd = fd;
	file->owner = getpid();
	err = card_attach(file, device);
	if (err) {
		free(file);
		return err;
	}

	err = fd_identify(fd, &file->id);
	if (!err)
		err = memory_init(file);
	if (!err)
		err = file_install(fd, file);
	if (err)
		file_free(file);
	return err;
}

int uverbs_open(uint32_t device, bool close_on_exec)
{
	int fd = memfd_create("efasim-card", close_on_exec ? MFD_CLOEXEC : 0);
	int err;

	if (fd < 0)
		return -errno;

	uverbs_lock();
	err = file_open(fd, device);
	if (err)
		close(fd);
	uverbs_unlock();
	return err ? -err : fd;
}

/* The kernel's own calls to libc come back here through the preload. */
static bool may_be_ours(int fd)
{
	return file_find(fd) && !uverbs_is_locked_by_me();
}

/* This goes by the file, so that a duplicate looks like its original. */
int uverbs_device_of(const struct stat *st)
{
	int device = -1;

	if (st->st_nlink || !S_ISREG(st->st_mode) || !fds_end ||
	    uverbs_is_locked_by_me())
		return -1;

	uverbs_lock();
	for (int fd = 0; fd < fds_end; fd++) {
		const struct uverbs_file *file = uverbs_fds[fd];

		if (file && file->id.dev == st->st_dev &&
		    file->id.ino == st->st_ino)
			device = (int)file->device;
	}
	uverbs_unlock();
	return device;
}

/* The length that @key must be mapped with, or 0 if it is no key. */
static size_t length_of_key(const struct uverbs_file *file, uint64_t key)
{
	const struct uverbs_object *object;

	if (!file->has_context)
		return 0;
	if (key - file->doorbells.key < file->doorbells.map_size)
		return page_size();
	LIST_FOREACH(object, &file->all_objects, entry)
		for (size_t i = 0; i < UVERBS_MAX_MEMORIES; i++)
			if (object->memory[i].is_ring &&
			    object->memory[i].key == key)
				return object->memory[i].map_size;
	return 0;
}

static int check_mmap(struct uverbs_file *file, size_t length, int flags,
		      uint64_t key)
{
	size_t wanted = length_of_key(file, key);

	if (!wanted)
		nic_explain(file->nic,
			    "mmap: %#" PRIx64
			    " is not the key of a live ring or doorbell",
			    key);
	else if (page_align(length) != wanted)
		nic_explain(file->nic,
			    "mmap: this key needs a length of %zu, not %zu",
			    wanted, length);
	else if ((flags & MAP_TYPE) == MAP_PRIVATE)
		nic_explain(file->nic, "mmap: use MAP_SHARED");
	else
		return 0;
	nic_host_count(file->host, file->device, NIC_STAT_mmap_err, 1);
	return EINVAL;
}

int uverbs_check_mmap(int fd, size_t length, int flags, uint64_t key)
{
	struct uverbs_file *file;
	int err = 0;

	if (flags & MAP_ANONYMOUS || !may_be_ours(fd))
		return 0;

	uverbs_lock();
	file = file_find(fd);
	if (file && !file->inherited && fd_is(fd, &file->id))
		err = check_mmap(file, length, flags, key);
	uverbs_unlock();
	return err;
}

void uverbs_release(int fd)
{
	struct uverbs_file *file;

	if (!may_be_ours(fd))
		return;

	uverbs_lock();
	file = file_find(fd);
	/* A child of vfork() shares our memory, but not our descriptors. */
	if (file && file->owner == getpid())
		forget_fd(fd);
	uverbs_unlock();
}
