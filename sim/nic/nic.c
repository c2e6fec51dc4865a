// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The card's public calls. Each takes the runner's lock, and goes to a part. */
#include <errno.h>
#include <stdlib.h>

#include "nic/runner.h"
#include "os/clock.h"
#include "os/guard.h"

struct nic {
	struct runner runner;
	struct device device;
};

/* Runs @call under the lock. An unplugged card only lets objects go. */
#define CLEANUP_COMMAND(nic, call) \
	(runner_lock(&(nic)->runner), runner_unlock(&(nic)->runner, call))
#define COMMAND(nic, call) \
	CLEANUP_COMMAND(nic, nic_is_unplugged(nic) ? EIO : (call))

struct nic *nic_open(struct nic_host *host, uint32_t device,
		     const struct nic_callbacks *callbacks)
{
	struct nic *nic = calloc(1, sizeof(*nic));
	int err;

	if (!nic)
		return NULL;
	err = device_open(&nic->device, host, device, callbacks);
	runner_init(&nic->runner, &nic->device);
	/* It takes the thread to announce that on time. */
	if (!err && nic->device.faults.unplug != NIC_NEVER)
		err = CLEANUP_COMMAND(nic, runner_start(&nic->runner));
	if (!err)
		return nic;
	nic_close(nic);
	errno = err;
	return NULL;
}

void nic_reset(struct nic *nic)
{
	runner_lock(&nic->runner);
	runner_drain(&nic->runner, &nic->device.sender.lanes.unsent);
	device_reset(&nic->device);
	runner_unlock(&nic->runner, 0);
}

void nic_close(struct nic *nic)
{
	nic_reset(nic);
	runner_end(&nic->runner);
	device_close(&nic->device);
	free(nic);
}

void nic_take_leave(struct nic *nic)
{
	runner_lock(&nic->runner);
	runner_drain(&nic->runner, &nic->device.sender.lanes.unsent);
	device_take_leave(&nic->device);
	runner_unlock(&nic->runner, 0);
}

bool nic_is_unplugged(struct nic *nic)
{
	const struct report *report = &nic->device.report;

	return !nic_host_is_up(report->host) ||
	       clock_now() >= fabric_card_unplugged_at(nic_host_card(
				      report->host, report->device));
}

void nic_explain(struct nic *nic, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report_line(&nic->device.report, false, format, args);
	va_end(args);
}

void nic_misuse(struct nic *nic, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report_line(&nic->device.report, true, format, args);
	va_end(args);
}

int nic_alloc_uar(struct nic *nic, void *doorbells, uint16_t *uarn)
{
	return COMMAND(nic, uar_alloc(&nic->device.domains, doorbells, uarn));
}

int nic_dealloc_uar(struct nic *nic, uint16_t uarn)
{
	return CLEANUP_COMMAND(nic, uar_dealloc(&nic->device.domains, uarn));
}

int nic_alloc_pd(struct nic *nic, uint16_t *pdn)
{
	return COMMAND(nic, pd_alloc(&nic->device.domains, pdn));
}

int nic_dealloc_pd(struct nic *nic, uint16_t pdn)
{
	return CLEANUP_COMMAND(nic, pd_dealloc(&nic->device.domains, pdn));
}

int nic_reg_mr(struct nic *nic, const struct nic_mr_attr *attr, uint32_t *key)
{
	return COMMAND(nic, mr_create(&nic->device.regions, attr, key));
}

static int dereg_mr(struct nic *nic, uint32_t key)
{
	struct mr *mr = mr_find(&nic->device.regions, key);

	if (!mr)
		return REFUSE(&nic->device.report, EINVAL,
			      "no region has the key %#x", key);
	runner_catch_up(&nic->runner);
	device_destroy_mr(&nic->device, mr);
	return 0;
}

int nic_dereg_mr(struct nic *nic, uint32_t key)
{
	return CLEANUP_COMMAND(nic, dereg_mr(nic, key));
}

int nic_create_ah(struct nic *nic, uint16_t pdn, const uint8_t gid[16],
		  uint16_t *ahn)
{
	return COMMAND(nic, ah_create(&nic->device.addresses, pdn, gid, ahn));
}

static int destroy_ah(struct nic *nic, uint16_t ahn)
{
	struct ah *ah = ah_get(&nic->device.addresses, ahn);

	if (!ah)
		return REFUSE(&nic->device.report, EINVAL,
			      "there is no address handle %u", ahn);
	if (ah->users == 1)
		runner_drain(&nic->runner, &ah->unsent);
	device_destroy_ah(&nic->device, ah);
	return 0;
}

int nic_destroy_ah(struct nic *nic, uint16_t ahn)
{
	return CLEANUP_COMMAND(nic, destroy_ah(nic, ahn));
}

int nic_create_cq(struct nic *nic, const struct nic_cq_attr *attr,
		  struct nic_cq_result *result)
{
	return COMMAND(nic, cq_create(&nic->device.cqs, attr, result));
}

int nic_destroy_cq(struct nic *nic, uint16_t cqn)
{
	return CLEANUP_COMMAND(nic, cq_destroy(&nic->device.cqs, cqn));
}

int nic_create_qp(struct nic *nic, const struct nic_qp_attr *attr,
		  struct nic_qp_result *result)
{
	struct qps *qps = &nic->device.qps;

	return COMMAND(nic, qp_check_attr(qps, attr)	       ?:
				    runner_start(&nic->runner) ?:
				    qp_create(qps, attr, result));
}

static struct qp *find_qp(struct nic *nic, uint16_t qpn)
{
	struct qp *qp = qp_find(&nic->device.qps, qpn);

	if (!qp)
		report_explain(&nic->device.report, "there is no QP %u", qpn);
	return qp;
}

static struct send_queue *send_queue_of(struct nic *nic, const struct qp *qp)
{
	return &nic->device.sender.requests.queues[qp->index];
}

static int modify_qp(struct nic *nic, uint16_t qpn, unsigned int mask,
		     const struct nic_qp_params *params)
{
	struct qp *qp = find_qp(nic, qpn);
	int err;

	if (!qp)
		return EINVAL;
	runner_catch_up(&nic->runner);
	err = qp_set_params(qp, mask, params);
	if (!err && mask & NIC_QP_STATE)
		device_enter_state(&nic->device, qp, params->state);
	return err;
}

int nic_modify_qp(struct nic *nic, uint16_t qpn, unsigned int mask,
		  const struct nic_qp_params *params)
{
	return COMMAND(nic, modify_qp(nic, qpn, mask, params));
}

static int query_qp(struct nic *nic, uint16_t qpn, struct nic_qp_params *params)
{
	struct qp *qp = find_qp(nic, qpn);

	if (!qp)
		return EINVAL;
	*params = qp->params;
	params->sq_draining = params->state == NIC_QPS_SQD &&
			      send_queue_of(nic, qp)->outstanding;
	return 0;
}

int nic_query_qp(struct nic *nic, uint16_t qpn, struct nic_qp_params *params)
{
	return COMMAND(nic, query_qp(nic, qpn, params));
}

static int destroy_qp(struct nic *nic, uint16_t qpn)
{
	struct qp *qp = find_qp(nic, qpn);

	if (!qp)
		return EINVAL;
	runner_drain(&nic->runner, &send_queue_of(nic, qp)->unsent);
	device_destroy_qp(&nic->device, qp, !nic_is_unplugged(nic));
	return 0;
}

int nic_destroy_qp(struct nic *nic, uint16_t qpn)
{
	return CLEANUP_COMMAND(nic, destroy_qp(nic, qpn));
}

int nic_create_event_counter(struct nic *nic, void *cell, uint16_t *number)
{
	return COMMAND(nic,
		       counter_create(&nic->device.counters, cell, number));
}

int nic_destroy_event_counter(struct nic *nic, uint16_t number)
{
	return CLEANUP_COMMAND(nic,
			       counter_destroy(&nic->device.counters, number));
}

int nic_modify_event_counter(struct nic *nic, uint16_t number, bool add,
			     uint64_t *value)
{
	return COMMAND(
		nic, counter_modify(&nic->device.counters, number, add, value));
}

static int bind_counter(struct nic *nic, uint16_t number, uint16_t qpn,
			unsigned int ops, bool errors, bool attach)
{
	struct qp *qp = qp_find(&nic->device.qps, qpn);

	return counter_bind(&nic->device.counters, number, qpn,
			    qp ? &qp->counters : NULL, ops, errors, attach);
}

int nic_attach_event_counter(struct nic *nic, uint16_t number, uint16_t qpn,
			     unsigned int ops, bool errors)
{
	return COMMAND(nic, bind_counter(nic, number, qpn, ops, errors, true));
}

int nic_detach_event_counter(struct nic *nic, uint16_t number, uint16_t qpn,
			     unsigned int ops, bool errors)
{
	return COMMAND(nic, bind_counter(nic, number, qpn, ops, errors, false));
}

/* Runs @call for a hook, which keeps errno and must not run inside the card. */
#define LEND(call)                       \
	do {                             \
		int saved_errno = errno; \
                                         \
		if (!guard_is_entered()) \
			(call);          \
		errno = saved_errno;     \
	} while (0)

void nic_posted(struct nic *nic, uint16_t qpn)
{
	if (!nic->runner.stopped)
		LEND(runner_posted(&nic->runner, &qpn));
}

void nic_posted_somewhere(struct nic *nic)
{
	if (!nic->runner.stopped)
		LEND(runner_posted(&nic->runner, NULL));
}

void nic_polled_somewhere(struct nic *nic, bool found_nothing)
{
	if (!nic->runner.stopped)
		LEND(runner_poll(&nic->runner, NULL, found_nothing));
}

void nic_will_block(struct nic *nic, struct nic_cq *armed)
{
	LEND(runner_will_block(&nic->runner, armed));
}

static void check_overflow(struct nic *nic, struct nic_cq *cq)
{
	runner_lock(&nic->runner);
	cq_check_overflow(cq);
	runner_unlock(&nic->runner, 0);
}

uint64_t nic_poll_begin(struct nic *nic, struct nic_cq *cq)
{
	enum {
		POLLS_PER_STEP = 16
	};
	static FAST_TLS unsigned int polls;

	cq->pollers++;
	atomic_store_explicit(&cq->poller, thread_id(), memory_order_relaxed);
	/* What is there already needs no help, and the card loses no time. */
	if (!nic->runner.stopped &&
	    (cq->produced == cq->polled || !(++polls % POLLS_PER_STEP)))
		LEND(runner_poll(&nic->runner, cq, true));
	if (cq_needs_check(cq))
		LEND(check_overflow(nic, cq));
	return cq->produced;
}

void nic_poll_end(struct nic_cq *cq, uint64_t mark, unsigned int got,
		  bool drained)
{
	cq_note_polled(cq, mark, got, drained);
	cq->pollers--;
}

void nic_set_stopped(struct nic *nic, bool stopped)
{
	runner_lock(&nic->runner);
	nic->runner.stopped = stopped;
	if (nic->device.port && !stopped)
		port_wake(nic->device.port);
	runner_unlock(&nic->runner, 0);
}

bool nic_step(struct nic *nic, bool saw_every_doorbell)
{
	struct device *device = &nic->device;
	bool work = false;

	runner_lock(&nic->runner);
	if (device_is_running(device)) {
		cqs_scan_doorbells(&device->cqs);
		work = sender_scan(&device->sender, saw_every_doorbell);
		while (device_step(device) || device_push(device))
			work = true;
	}
	return runner_unlock(&nic->runner, work);
}

void nic_set_faults(struct nic *nic, const struct nic_faults *faults)
{
	struct device *device = &nic->device;

	runner_lock(&nic->runner);
	device->faults = *faults;
	nic_host_schedule_outage(device->report.host, device->report.device,
				 faults, device->now);
	if (faults->unplug != NIC_NEVER)
		runner_start(&nic->runner);
	runner_unlock(&nic->runner, 0);
}

void nic_set_tap(struct nic *nic, efasim_tap_fn *fn, void *arg)
{
	runner_lock(&nic->runner);
	nic->device.tap = (struct tap){ fn, arg };
	runner_unlock(&nic->runner, 0);
}
