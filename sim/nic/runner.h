/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Who steps the card, and when: its lock, its thread, and all naps and yields.
 *
 * The program's own post and poll calls are the quickest way, since they
 * already have a core. The thread covers for a program that makes none.
 */
#ifndef NIC_RUNNER_H
#define NIC_RUNNER_H

#include "nic/device.h"
#include "os/thread.h"

struct runner {
	pthread_mutex_t lock; /* guards the device, and what names no other */
	struct device *device;
	struct thread thread;
	bool closing;
	atomic_bool stopped; /* also read without the lock */

	_Atomic uint64_t polled_at; /* no lock */
	_Atomic int caller; /* the program's latest thread in here; no lock */
	uint64_t worked_at, blocked_at;
	/* No poll came for the latest flag. Also read without the lock. */
	atomic_bool watches_memory;
	uint64_t no_vigil_until; /* the thread's own */
	/*
	 * When a listening thread will look, or 0. Also read without the lock.
	 */
	_Atomic uint64_t wakes_at;
	uint64_t vain_mark; /* for polls of no known CQ */
	unsigned int unannounced; /* doorbells in a row that the thread found */
};

void runner_init(struct runner *runner, struct device *device);
/* Starts the thread and connects the card, once. Explains an errno. */
int runner_start(struct runner *runner);
void runner_end(struct runner *runner); /* without the lock */

/* Also tells the card the time. Signal handlers wait until the unlock. */
void runner_lock(struct runner *runner);
/* Returns @ret, so that an operation can end in one line. */
int runner_unlock(struct runner *runner, int ret);

/* Whether the card moves by itself. */
bool runner_is_running(struct runner *runner);
/* For a command: lets the card do what a real one would have done before it. */
void runner_catch_up(struct runner *runner);
/* The same, and waits within a bound for *@unsent requests to get out. */
void runner_drain(struct runner *runner, const uint32_t *unsent);

/* These take the lock themselves: see nic.h. @qpn and @cq may be NULL. */
void runner_posted(struct runner *runner, const uint16_t *qpn);
void runner_will_block(struct runner *runner, struct nic_cq *cq);
void runner_poll(struct runner *runner, struct nic_cq *cq, bool found_nothing);

#endif
