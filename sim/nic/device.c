// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One step of the card, and what a command to one part means for the others. */
#include <errno.h>
#include <sys/param.h>

#include "nic/device.h"
#include "os/clock.h"

/* How often it looks for peers that have died. */
#define TEND_INTERVAL (2 * MILLISECOND)

int device_open(struct device *device, struct nic_host *host, uint32_t index,
		const struct nic_callbacks *callbacks)
{
	struct report *report = &device->report;
	struct domains *domains = &device->domains;
	int err;

	report_open(report, host, index);
	device->callbacks = *callbacks;
	device->faults = report->config->faults;
	device->qps = (struct qps){ .report = report,
				    .domains = domains,
				    .cqs = &device->cqs };
	err = trace_open(&device->trace, report);
	domains_init(domains, report);
	addresses_init(&device->addresses, report, domains);
	cqs_init(&device->cqs, report, domains, &device->tap,
		 callbacks->cq_event);
	counters_init(&device->counters, report);
	sender_init(&device->sender, &device->qps,
		    (struct sq_rules){ &device->regions, &device->addresses,
				       &device->faults },
		    device->trace);
	receiver_init(&device->receiver, &device->qps,
		      (struct rq_parts){ &device->regions, &device->addresses,
					 device->trace },
		      &device->faults);
	return regions_open(&device->regions, report, domains) ?: err;
}

int device_connect(struct device *device)
{
	struct port *port = port_open(nic_host_fabric(device->report.host));

	if (!port)
		return errno;
	device->port = device->sender.lanes.port = port;
	device->qps.port = port_id(port);
	receiver_attach(&device->receiver, port);
	return 0;
}

static void forget_parcel(void *sender, struct parcel *parcel)
{
	sender_forget(sender, parcel);
}

void device_close(struct device *device)
{
	receiver_close(&device->receiver);
	if (device->port) {
		port_for_each_away(device->port, forget_parcel,
				   &device->sender);
		port_close(device->port);
	}
	sender_close(&device->sender);
	regions_close(&device->regions);
	trace_close(device->trace);
	report_close(&device->report);
}

void device_set_time(struct device *device, uint64_t now)
{
	device->now = device->sender.now = device->receiver.now = now;
}

static uint64_t unplugged_at(const struct device *device)
{
	return fabric_card_unplugged_at(
		nic_host_card(device->report.host, device->report.device));
}

bool device_is_running(struct device *device)
{
	if (!device->port || device->is_unplugged)
		return false;
	if (device->now < unplugged_at(device) &&
	    (device->now - device->tended_at < TEND_INTERVAL ||
	     nic_host_is_up(device->report.host)))
		return true;
	device->is_unplugged = true;
	report_explain(&device->report, "the card is unplugged");
	if (device->callbacks.unplugged)
		device->callbacks.unplugged(device->callbacks.cookie);
	return false;
}

/*
 * Answers and packets are taken in the order that they came. So the answer to a
 * request is seen before a reply to it, on which a program may reuse its
 * buffer.
 */
static bool take_mail(struct device *device)
{
	struct port_event event;

	if (!port_collect(device->port))
		return false;
	/* A packet may be younger than this step, if that has lost its core. */
	device_set_time(device,
			MAX(device->now, port_collected_at(device->port)));
	while (port_next(device->port, &event)) {
		if (event.kind == PORT_DELIVERY)
			receiver_take(&device->receiver, &event.delivery);
		else if (event.kind == PORT_WITHDRAWAL)
			receiver_take_withdrawals(&device->receiver);
		else
			sender_take_answer(&device->sender, &event);
	}
	return true;
}

bool device_step(struct device *device)
{
	bool work = sender_scan(&device->sender, false);

	work |= take_mail(device);
	work |= receiver_run(&device->receiver);
	work |= sender_run_timers(&device->sender);
	work |= cqs_write_due(&device->cqs, device->now);
	if (device->now - device->tended_at >= TEND_INTERVAL) {
		device->tended_at = device->now;
		port_tend(device->port, device->now);
		work |= take_mail(device);
		sender_tend(&device->sender);
	}
	return work;
}

bool device_push(struct device *device)
{
	return lanes_push(&device->sender.lanes);
}

bool device_catch_up(struct device *device)
{
	bool work = device_step(device);

	work |= device_push(device);
	receiver_catch_up(&device->receiver);
	return device_step(device) || work;
}

uint64_t device_deadline(const struct device *device)
{
	uint64_t deadline = receiver_deadline(&device->receiver);

	deadline = MIN(deadline, sender_deadline(&device->sender));
	deadline = MIN(deadline, cqs_deadline(&device->cqs));
	return MIN(deadline, unplugged_at(device));
}

bool device_is_waiting(const struct device *device)
{
	const struct lanes *lanes = &device->sender.lanes;

	return !LIST_EMPTY(&lanes->busy) || lanes->unsent ||
	       !LIST_EMPTY(&device->receiver.occupied);
}

void device_enter_state(struct device *device, struct qp *qp,
			enum nic_qp_state state)
{
	qp->params.state = state;
	if (state == NIC_QPS_RESET) {
		sender_discard_unsent(&device->sender, qp, "its RESET");
		sender_forget_qp(&device->sender, qp, false, 0);
		qp_rewind(qp);
	} else if (state == NIC_QPS_ERR) {
		sender_fail_qp(&device->sender, qp);
		sender_fetch(&device->sender, qp);
		rq_flush(&device->receiver.responder.parts, qp);
	} else if (state == NIC_QPS_RTS) {
		sender_fetch(&device->sender, qp);
	}
	receiver_review(&device->receiver, qp->index);
}

/*
 * Only --fault flush takes the receives too: no source says that a card does.
 */
void device_destroy_qp(struct device *device, struct qp *qp, bool flush)
{
	uint64_t delay = device->faults.flush;
	uint64_t due = delay == NIC_NEVER ? 0 : device->now + delay;
	uint32_t index = qp->index;

	sender_discard_unsent(&device->sender, qp, "its destruction");
	sender_forget_qp(&device->sender, qp, flush, due);
	if (flush && due)
		rq_flush_at(qp, due);
	qp_destroy(&device->qps, qp);
	receiver_review(&device->receiver, index);
}

void device_destroy_mr(struct device *device, struct mr *mr)
{
	sender_fail_region(&device->sender, mr);
	mr_destroy(&device->regions, mr);
}

void device_destroy_ah(struct device *device, struct ah *ah)
{
	if (ah->users == 1)
		sender_fail_address(&device->sender, ah);
	ah_destroy(&device->addresses, ah);
}

void device_reset(struct device *device)
{
	for (uint32_t i = 0; i < device->qps.end; i++)
		if (device->qps.by_index[i])
			device_destroy_qp(device, device->qps.by_index[i],
					  false);
	table_clear(&device->counters);
	cqs_clear(&device->cqs);
	addresses_clear(&device->addresses);
	regions_clear(&device->regions);
	domains_clear(&device->domains);
}

void device_take_leave(struct device *device)
{
	for (uint32_t i = 0; i < device->qps.end; i++) {
		struct qp *qp = device->qps.by_index[i];

		if (qp) {
			sender_discard_unsent(&device->sender, qp, "exit");
			qp_report_stats(qp);
		}
	}
	trace_flush(device->trace);
	report_flush(&device->report);
}
