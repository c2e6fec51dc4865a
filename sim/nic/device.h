/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The card as a model: its parts, put together. It is told the time, does what
 * is due, and says when more will be. It has no thread or lock and never
 * sleeps; see runner.h for who drives it.
 */
#ifndef NIC_DEVICE_H
#define NIC_DEVICE_H

#include "nic/receiver.h"
#include "nic/sender.h"

struct device {
	struct nic_callbacks callbacks;
	struct nic_faults faults;
	struct tap tap;
	struct trace *trace; /* or NULL */
	struct port *port; /* from the first QP on; then constant */
	uint64_t now, tended_at;
	bool is_unplugged; /* and has said so */

	struct domains domains;
	struct addresses addresses;
	struct regions regions;
	struct cqs cqs;
	struct table counters;
	struct qps qps;
	struct sender sender;
	struct receiver receiver;
	struct report report;
};

/* Of a zeroed struct. Close it even if this returns an errno. */
int device_open(struct device *device, struct nic_host *host, uint32_t index,
		const struct nic_callbacks *callbacks);
/* Puts it on the wire, for the life of the calling thread: see port_open(). */
int device_connect(struct device *device);
/* Once it has no objects, and that thread has ended. */
void device_close(struct device *device);

/* Comes before any step or command. */
void device_set_time(struct device *device, uint64_t now);
/* Whether it is on the wire and in its slot. Announces a removal. */
bool device_is_running(struct device *device);
/* These three need it to be running. They return whether they did anything. */
bool device_step(struct device *device);
/* The program is waiting, so nothing follows soon on what it has sent. */
bool device_push(struct device *device);
/* Also does all that a card would have done by now, but for faults. */
bool device_catch_up(struct device *device);
uint64_t device_deadline(const struct device *device);
/* Whether it waits for what has no deadline: an answer, room or a receive. */
bool device_is_waiting(const struct device *device);

/* The commands that concern more than one part. */
void device_enter_state(struct device *device, struct qp *qp,
			enum nic_qp_state state);
/* With @flush its requests complete, as they do when a driver destroys it. */
void device_destroy_qp(struct device *device, struct qp *qp, bool flush);
void device_destroy_mr(struct device *device, struct mr *mr);
void device_destroy_ah(struct device *device, struct ah *ah);
void device_reset(struct device *device);
/* For the end of the process: says what is lost, and writes out all reports. */
void device_take_leave(struct device *device);

#endif
