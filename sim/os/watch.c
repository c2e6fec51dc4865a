// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The watcher is a thread that reads a userfaultfd. It asks for no page faults,
 * only for news of munmap(), mremap() and madvise(), however those were called:
 * from inside free(), or past the hooks that MPI libraries put in libc.
 *
 * Such a call does not return until the news has been read, and its caller may
 * hold any lock of malloc's. So the watcher never allocates, and nothing is
 * allocated or unmapped under its lock. Nor does it map: it could land in the
 * very hole that the program is about to fill.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/fd.h"
#include "os/thread.h"
#include "os/watch.h"

#define NEWS                                                    \
	(UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | \
	 UFFD_FEATURE_EVENT_REMAP)
/* UFFD_FEATURE_WP_ASYNC of Linux 6.7, which admits mappings of any file. */
#define ANY_MAPPING (1 << 15)

static struct {
	pthread_mutex_t lock; /* guards the tree and its watches */
	struct tree watches;
	atomic_bool reading; /* news may have been read, and not yet applied */

	/* Written only as the thread starts and ends */
	struct thread thread;
	struct kept_fd fd;
	int own_fd; /* the same, in the thread's own table */
	/* A page whose unmapping ends the thread; NULL if none runs. */
	void *bell;
	int refusal; /* why it cannot start */
} watcher = { .lock = PTHREAD_MUTEX_INITIALIZER };

struct loss {
	uint64_t start, end;
	bool discarded; /* or else unmapped */
};

/* Bare system calls, because MPI libraries take locks in their hooks. */
static void *map_zeroes(size_t size)
{
	long map = syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);

	return map == -1 ? NULL : (void *)map;
}

static int control(int fd, unsigned long request, void *arg)
{
	return syscall(SYS_ioctl, fd, request, arg) ? errno : 0;
}

static uint64_t page_of(const struct watch *watch, uint64_t address)
{
	return (address - watch->range.key) / getpagesize();
}

static void mark_lost(struct tree_node *range, void *arg)
{
	struct watch *watch = TREE_OWNER(range, struct watch, range);
	const struct loss *loss = arg;
	uint64_t start = MAX(loss->start, range->key);
	uint64_t end = MIN(loss->end, range->end);

	if (loss->discarded && watch->shared)
		return;
	watch->damaged = true;
	for (; start < end; start += getpagesize())
		setbit(watch->lost, page_of(watch, start));
}

static struct loss read_news(int fd)
{
	struct uffd_msg news;

	if (syscall(SYS_read, fd, &news, sizeof(news)) != sizeof(news))
		return (struct loss){};
	if (news.event == UFFD_EVENT_REMAP)
		return (struct loss){
			.start = news.arg.remap.from,
			.end = news.arg.remap.from + news.arg.remap.len,
		};
	return (struct loss){ news.arg.remove.start, news.arg.remove.end,
			      news.event == UFFD_EVENT_REMOVE };
}

/*
 * With a descriptor table of its own, no close() of the program's reaches it.
 */
static int take_descriptor(void *unused)
{
	int fd = watcher.own_fd = watcher.fd.fd;

	if (syscall(SYS_close_range, fd + 1, ~0U, CLOSE_RANGE_UNSHARE) ||
	    (fd && syscall(SYS_close_range, 0, fd - 1, 0)))
		return errno;
	return 0;
}

static void run_watcher(void *unused)
{
	struct pollfd news = { .fd = watcher.own_fd, .events = POLLIN };
	uintptr_t bell = (uintptr_t)watcher.bell;
	struct loss loss = {};

	while (loss.start != bell) {
		syscall(SYS_ppoll, &news, 1, NULL, NULL, 0);
		pthread_mutex_lock(&watcher.lock);
		watcher.reading = true;
		loss = read_news(news.fd);
		tree_visit(&watcher.watches, loss.start, loss.end, mark_lost,
			   &loss);
		watcher.reading = false;
		pthread_mutex_unlock(&watcher.lock);
	}
	/* Now, since the end of this thread may unmap memory too. */
	fd_close(news.fd);
}

static int open_userfaultfd(uint64_t features)
{
	struct uffdio_api api = { .api = UFFD_API, .features = features };
	int fd = syscall(SYS_userfaultfd,
			 O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
	int err = fd < 0 ? errno : control(fd, UFFDIO_API, &api);

	if (!err)
		fd_keep(&watcher.fd, fd);
	else if (fd >= 0)
		fd_close(fd);
	return err;
}

/* No page is ever write-protected, so this mode brings no faults. */
static int subscribe(uint64_t start, uint64_t length)
{
	struct uffdio_register request = { .range = { start, length },
					   .mode = UFFDIO_REGISTER_MODE_WP };

	return control(fd_get(&watcher.fd), UFFDIO_REGISTER, &request);
}

static int start_watcher(void)
{
	int err;

	/* Valgrind lacks the call, and would print a warning. */
	if (strstr(getenv("LD_PRELOAD") ?: "", "vgpreload"))
		return ENOSYS;
	err = open_userfaultfd(NEWS | ANY_MAPPING) ? open_userfaultfd(NEWS) : 0;
	if (err)
		return err;
	watcher.thread = (struct thread){ .prepare = take_descriptor,
					  .run = run_watcher };
	watcher.bell = map_zeroes(getpagesize());
	err = subscribe((uintptr_t)watcher.bell, getpagesize());
	if (!err)
		err = thread_start(&watcher.thread);
	if (err) {
		fd_drop(&watcher.fd);
		syscall(SYS_munmap, watcher.bell, getpagesize());
		watcher.bell = NULL;
	}
	return err;
}

void watch_end(void)
{
	if (!watcher.bell)
		return;
	fd_drop(&watcher.fd);
	syscall(SYS_munmap, watcher.bell, getpagesize());
	thread_join(&watcher.thread);
	watcher.bell = NULL;
}

/* A child's copy would keep the parent's calls waiting, with no reader. */
void watch_after_fork(void)
{
	fd_drop(&watcher.fd);
	pthread_mutex_init(&watcher.lock, NULL);
	watcher.watches = (struct tree){};
	watcher.reading = false;
	watcher.bell = NULL;
}

/* All of it, since a part would split the mapping, and break mremap(). */
int watch_mapping(const struct mapping *mapping)
{
	if (!watcher.bell && !watcher.refusal)
		watcher.refusal = start_watcher();
	return watcher.refusal ?:
		       subscribe(mapping->start, mapping->end - mapping->start);
}

/*
 * Another thread may have unmapped these very addresses just before they were
 * mapped anew. This harmless request fails while such news is on its way.
 */
static void await_old_news(void)
{
	struct uffdio_writeprotect request = {
		.range = { (uintptr_t)watcher.bell, getpagesize() },
	};

	while (watcher.bell && control(fd_get(&watcher.fd), UFFDIO_WRITEPROTECT,
				       &request) == EAGAIN)
		sched_yield();
}

int watch_add(struct watch *watch, uint64_t start, uint64_t end, bool shared)
{
	*watch = (struct watch){ .range = { .key = start, .end = end },
				 .shared = shared };
	watch->lost = calloc(howmany(page_of(watch, end), NBBY), 1);
	if (!watch->lost)
		return ENOMEM;
	await_old_news();
	pthread_mutex_lock(&watcher.lock);
	tree_insert(&watcher.watches, &watch->range);
	pthread_mutex_unlock(&watcher.lock);
	return 0;
}

void watch_remove(struct watch *watch)
{
	pthread_mutex_lock(&watcher.lock);
	tree_remove(&watcher.watches, &watch->range);
	pthread_mutex_unlock(&watcher.lock);
	free(watch->lost);
}

bool watch_is_intact(const struct watch *watch, const void *start,
		     size_t length)
{
	uint64_t page, last;
	bool intact = true;

	if (!watcher.reading && !watch->damaged)
		return true;
	page = page_of(watch, (uintptr_t)start);
	last = page_of(watch, (uintptr_t)start + length - 1);
	pthread_mutex_lock(&watcher.lock);
	for (; intact && page <= last; page++)
		intact = isclr(watch->lost, page);
	pthread_mutex_unlock(&watcher.lock);
	return intact;
}

void watch_give_way(uint64_t start, uint64_t length)
{
	control(fd_get(&watcher.fd), UFFDIO_UNREGISTER,
		&(struct uffdio_range){ start, length });
}
