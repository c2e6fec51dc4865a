/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The system calls of the uverbs core and efa.ko, served inside the calling
 * process. Nothing here intercepts libc, so a test can call it directly. All
 * are thread-safe, and any of them may change errno.
 */
#ifndef KERNEL_UVERBS_H
#define KERNEL_UVERBS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "nic/nic.h"

struct uverbs_file;
struct uverbs_qp;

/* Shown the program's own objects, inside the command that names them. */
struct uverbs_watcher {
	void (*cq_created)(struct uverbs_file *file, uint64_t user_handle);
	void (*qp_modified)(struct uverbs_file *file, struct uverbs_qp *qp);
};

/* Comes before the first uverbs_open(). @watcher may be NULL. */
void uverbs_init(struct nic_host *host, const struct uverbs_watcher *watcher);

/* Returns a descriptor, or a negative errno. */
int uverbs_open(uint32_t device, bool close_on_exec);
/* The card that @fd is open on, or -1. @st is what fstat() says of it. */
int uverbs_device_of(int fd, const struct stat *st);
/*
 * Serves RDMA_VERBS_IOCTL. Returns 0 or an errno, which is ENOTTY just when
 * @fd is no card.
 */
int uverbs_ioctl(int fd, void *header);
/* Returns the errno with which the driver would refuse this mmap(), or 0. */
int uverbs_check_mmap(int fd, size_t length, int flags, uint64_t key);
/* Frees what @fd stands for, if anything. The caller then closes it. */
void uverbs_release(int fd);

/* Passes a line of a provider's log to the card that it names, to explain. */
void uverbs_explain(const char *line);

/* For pthread_atfork(). */
void uverbs_before_fork(void);
void uverbs_forked_parent(void);
void uverbs_forked_child(void);
void uverbs_at_exit(void);

/* What efasim.h asks, of the cards that this process has open or opens. */
void uverbs_set_stopped(bool stopped);
void uverbs_step(bool saw_every_doorbell);
void uverbs_set_faults(const struct nic_faults *faults);
void uverbs_set_tap(efasim_tap_fn *fn, void *arg);

/* Room for the longest answer: a dump of a host that is full of cards. */
enum {
	UVERBS_NETLINK_REPLY_SIZE = 8192
};

/*
 * Answers an RDMA netlink request from the socket @port. Returns the length of
 * the reply, or 0 if it is no such request.
 */
size_t uverbs_netlink(const struct nic_host *host, uint32_t port,
		      const void *request, size_t length, void *reply);

#endif
