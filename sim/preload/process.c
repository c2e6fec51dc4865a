// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The process's tie to its host. Most processes never touch a card, so nothing
 * is opened until one does.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/thread.h"
#include "preload/preload.h"

/* Each is written once, under its own pthread_once_t. */
static char folder[HANDOVER_FOLDER_SIZE];
static struct handover handover;
static struct nic_host *host;

void *preload_find_next(void *_Atomic *cache, const char *name)
{
	void *next = atomic_load_explicit(cache, memory_order_relaxed);

	if (!next) {
		int saved = errno;

		next = dlsym(RTLD_NEXT, name);
		atomic_store_explicit(cache, next, memory_order_relaxed);
		errno = saved;
	}
	return next;
}

static void run_once(pthread_once_t *once, void (*fn)(void))
{
	int saved = errno;

	pthread_once(once, fn);
	errno = saved;
}

static void find_folder(void)
{
	const char *name = secure_getenv(HANDOVER_VARIABLE);

	if (name && strlen(name) < sizeof(folder))
		memcpy(folder, name, strlen(name) + 1);
}

const char *preload_folder(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	run_once(&once, find_folder);
	return folder[0] ? folder : NULL;
}

static void read_handover(void)
{
	char path[sizeof(folder) + sizeof(HANDOVER_FILE)];
	int fd;

	snprintf(path, sizeof(path), "%s/" HANDOVER_FILE, folder);
	fd = NEXT(open)(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 ||
	    read(fd, &handover, sizeof(handover)) != sizeof(handover)) {
		fprintf(stderr,
			"efasim: this process has no cards: %s is unreadable, "
			"so its efasim has ended or is another user's\n",
			path);
		handover.config.devices = 0;
	}
	if (fd >= 0)
		NEXT(close)(fd);
}

const struct handover *preload_handover(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (preload_folder())
		run_once(&once, read_handover);
	return handover.config.devices ? &handover : NULL;
}

static void open_host(void)
{
	static const struct uverbs_observer observer = {
		.context_created = note_new_context,
		.cq_created = hooks_cq_created,
		.qp_modified = hooks_qp_modified,
		.closed = hooks_closed,
	};
	struct nic_error err;

	host = nic_host_open(&handover.config, &err);
	if (host)
		uverbs_init(host, &observer);
	else
		fprintf(stderr, "efasim: %s\n", err.text);
}

struct nic_host *preload_host(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (preload_handover())
		run_once(&once, open_host);
	return host;
}

static void at_exit(int status, void *arg)
{
	uverbs_at_exit();
}

static void in_forked_child(void)
{
	thread_note_main();
	signals_after_fork();
	hooks_after_fork();
	uverbs_forked_child();
}

/*
 * The folder is noted before the program can clear its environment. An exit
 * handler from this early runs after every destructor, and libraries free
 * their verbs objects in those.
 */
__attribute__((constructor)) static void preload_init(void)
{
	preload_folder();
	thread_note_main();
	pthread_atfork(uverbs_before_fork, uverbs_forked_parent,
		       in_forked_child);
	on_exit(at_exit, NULL);
}
