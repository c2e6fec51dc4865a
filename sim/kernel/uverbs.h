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

enum {
	UVERBS_MAX_FDS = 1 << 20,
	UVERBS_MAX_HANDLES = 1 << 21,
};

/* An object, as the program and the kernel each name it. */
struct uverbs_sighting {
	int fd;
	uint32_t handle;
	uint64_t user_handle;
};

/*
 * Told of the program's objects, under the kernel's lock. It hears of no CQ or
 * QP on a file that was opened while the cards were stopped.
 */
struct uverbs_observer {
	void (*context_created)(void);
	void (*cq_created)(const struct uverbs_sighting *seen, struct nic *nic,
			   struct nic_cq *cq);
	void (*qp_modified)(const struct uverbs_sighting *seen);
	void (*closed)(int fd);
};

/* Comes before the first uverbs_open(). @observer may be NULL. */
void uverbs_init(struct nic_host *host, const struct uverbs_observer *observer);
/* NULL unless a file is open on that card. It takes no lock. */
struct nic *uverbs_nic(uint32_t device);

/* Returns a descriptor, or a negative errno. */
int uverbs_open(uint32_t device, bool close_on_exec);
/* The card that a descriptor is open on, or -1, by what fstat() says of it. */
int uverbs_device_of(const struct stat *st);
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
