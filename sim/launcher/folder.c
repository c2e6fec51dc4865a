// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The host's private folder. Its efasim holds a lock on it, so a folder that
 * can be locked was left by one that was killed.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/launcher.h"

#define PARENT "/dev/shm"

static char folder[HANDOVER_FOLDER_SIZE];
static int folder_fd = -1;

static int remove_entry(const char *path, const struct stat *st, int kind,
			struct FTW *where)
{
	remove(path);
	return 0;
}

static void remove_tree(const char *path)
{
	nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* Returns -1 unless the folder is our user's, unused, and still there. */
static int lock_folder(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;

	if (fd < 0)
		return -1;
	if (fstat(fd, &st) || st.st_uid != geteuid() ||
	    flock(fd, LOCK_EX | LOCK_NB) || access(path, F_OK)) {
		close(fd);
		return -1;
	}
	return fd;
}

static void remove_abandoned(const char *prefix)
{
	DIR *dir = opendir(PARENT);
	char path[PATH_MAX];

	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		int fd;

		snprintf(path, sizeof(path), PARENT "/%s", entry->d_name);
		if (strncmp(path, prefix, strlen(prefix)) != 0 ||
		    strlen(path) != strlen(prefix) + strlen("XXXXXX"))
			continue;
		fd = lock_folder(path);
		if (fd >= 0) {
			remove_tree(path);
			close(fd);
		}
	}
	if (dir)
		closedir(dir);
}

const char *folder_create(void)
{
	char prefix[48];

	snprintf(prefix, sizeof(prefix), PARENT "/efasim-%u-host-", geteuid());
	remove_abandoned(prefix);

	/* Until it is locked, another efasim may take it for abandoned. */
	for (int tries = 0; folder_fd < 0; tries++) {
		snprintf(folder, sizeof(folder), "%sXXXXXX", prefix);
		if (tries == 100 || !mkdtemp(folder))
			die("cannot make a folder in " PARENT ": %m");
		folder_fd = lock_folder(folder);
	}
	return folder;
}

void folder_remove(void)
{
	if (folder_fd >= 0)
		remove_tree(folder);
}

static bool make_parents(const char *path)
{
	char parent[PATH_MAX];

	if (errno != ENOENT)
		return false;
	for (const char *end = path; (end = strchr(end, '/')); end++) {
		snprintf(parent, sizeof(parent), "%.*s", (int)(end - path),
			 path);
		if (mkdirat(folder_fd, parent, 0755) && errno != EEXIST)
			return false;
	}
	return true;
}

void folder_write(const char *path, const void *bytes, size_t size)
{
	int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
	int fd = openat(folder_fd, path, flags, 0644);

	if (fd < 0 && make_parents(path))
		fd = openat(folder_fd, path, flags, 0644);
	/* A short write sets no errno. */
	if (fd >= 0)
		errno = ENOSPC;
	if (fd < 0 || (size && write(fd, bytes, size) != size))
		die("cannot write %s/%s: %m", folder, path);
	close(fd);
}

void folder_link(const char *path, const char *target)
{
	if (symlinkat(target, folder_fd, path) &&
	    (!make_parents(path) || symlinkat(target, folder_fd, path)))
		die("cannot make %s/%s: %m", folder, path);
}
