// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * While the program polls, the thread stands by: peers do not wake it, and it
 * only looks now and then whether the polls go on. Otherwise it listens, and
 * any packet wakes it. Nothing can wake it for a doorbell, so it also naps for
 * no longer than a part of the time that the card has been idle.
 *
 * A program that sleeps on a channel leaves its core free, so the thread stays
 * awake there for a moment after any work. That saves one wake-up of two.
 *
 * A poll never sleeps. One that is plainly waiting yields, in case the program
 * that it waits for needs this core.
 */
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "nic/runner.h"
#include "os/clock.h"
#include "os/guard.h"

#define SHORTEST_NAP (20 * MICROSECOND)
#define STANDBY_NAP MILLISECOND
#define LONG_NAP (16 * MILLISECOND)
/* Hundreds of idle hosts would take a whole core for the shorter one. */
#define LONGEST_NAP (250 * MILLISECOND)
/* A poll this recent shows a program that will take the next packet itself. */
#define RECENT (50 * MICROSECOND)
/* A peer that has not answered by then is not polling. */
#define ROUSE_TIME (50 * MICROSECOND)
/* Empty polls this close together are a program that does nothing else. */
#define SPIN_GAP (2 * MICROSECOND)
#define SPIN_TIME (5 * MICROSECOND)
#define VIGIL (50 * MICROSECOND)
/* A yield that takes this long has lost the core to a thread that keeps it. */
#define LOST_CORE (500 * MICROSECOND)
#define LOST_CORE_PAUSE (200 * MILLISECOND)
/* CPU time in which a program that keeps up has posted its receives again */
#define LAG_ALLOWANCE MILLISECOND
/*
 * How long a QP's end waits for room on the wire: without progress, and in all
 */
#define DRAIN_STALL (500 * MILLISECOND)
#define DRAIN_LIMIT (5 * SECOND)

enum {
	/*
	 * One may be the thread's luck; more mean that nobody announces them.
	 */
	UNANNOUNCED_LIMIT = 2,
	IDLE_PER_NAP = 4,
};

/* The calling thread's run of empty polls, on whichever cards. */
static FAST_TLS struct {
	uint64_t latest, yield_at;
	bool shares_core;
} spin;

static bool program_lags(void *arg, const struct nic_cq *cq, uint64_t *mark)
{
	const struct runner *runner = arg;

	return thread_lags(cq->poller ?: runner->caller, LAG_ALLOWANCE, mark);
}

void runner_init(struct runner *runner, struct device *device)
{
	pthread_mutex_init(&runner->lock, NULL);
	runner->device = device;
	runner->unannounced = UNANNOUNCED_LIMIT - 1;
	device->receiver.lags = program_lags;
	device->receiver.lag_arg = runner;
}

static void note_caller(struct runner *runner)
{
	atomic_store_explicit(&runner->caller, thread_id(),
			      memory_order_relaxed);
}

void runner_lock(struct runner *runner)
{
	guard_enter();
	thread_lock(&runner->lock);
	note_caller(runner);
	device_set_time(runner->device, clock_now());
}

/* Nothing wakes the thread for a new receive, a death or a bare doorbell. */
static uint64_t longest_nap(const struct runner *runner)
{
	return runner->unannounced || device_is_waiting(runner->device) ?
		       LONG_NAP :
		       LONGEST_NAP;
}

int runner_unlock(struct runner *runner, int ret)
{
	struct device *device = runner->device;

	if (runner->wakes_at > device->now &&
	    MIN(device_deadline(device), device->now + longest_nap(runner)) <
		    runner->wakes_at) {
		runner->wakes_at = 0;
		port_wake(device->port);
	}
	pthread_mutex_unlock(&runner->lock);
	guard_leave();
	return ret;
}

bool runner_is_running(struct runner *runner)
{
	return device_is_running(runner->device) && !runner->stopped;
}

void runner_catch_up(struct runner *runner)
{
	if (runner_is_running(runner))
		device_catch_up(runner->device);
}

void runner_drain(struct runner *runner, const uint32_t *unsent)
{
	struct device *device = runner->device;
	uint64_t start = device->now, moved_at = start, sent = 0;
	const struct timespec nap = clock_timespec(SHORTEST_NAP);

	runner_catch_up(runner);
	while (*unsent && runner_is_running(runner) &&
	       device->now - moved_at < DRAIN_STALL &&
	       device->now - start < DRAIN_LIMIT) {
		port_rouse(device->port);
		pthread_mutex_unlock(&runner->lock);
		syscall(SYS_nanosleep, &nap, NULL);
		thread_lock(&runner->lock);
		device_set_time(device, clock_now());
		runner_catch_up(runner);
		if (sent != device->sender.lanes.bytes_sent)
			moved_at = device->now;
		sent = device->sender.lanes.bytes_sent;
	}
}

void runner_posted(struct runner *runner, const uint16_t *qpn)
{
	struct device *device = runner->device;
	struct qp *qp;

	spin.latest = 0;
	runner_lock(runner);
	runner->unannounced = 0;
	runner->worked_at = device->now;
	if (runner_is_running(runner)) {
		qp = qpn ? qp_find(&device->qps, *qpn) : NULL;
		if (qp)
			sender_fetch(&device->sender, qp);
		else
			sender_scan(&device->sender, false);
	}
	runner_unlock(runner, 0);
}

void runner_will_block(struct runner *runner, struct nic_cq *cq)
{
	struct device *device = runner->device;

	runner_lock(runner);
	runner->polled_at = 0;
	runner->blocked_at = device->now;
	if (cq && device->callbacks.cq_armed)
		device->callbacks.cq_armed(cq->attr.cookie);
	if (cq)
		cq_note_armed(cq, !runner->stopped);
	else
		cqs_scan_doorbells(&device->cqs);
	if (runner_is_running(runner)) {
		port_listen(device->port);
		/* It may be standing by, and so not keep to any deadline. */
		runner->wakes_at =
			runner->wakes_at ?: device->now + STANDBY_NAP;
		device_step(device);
		if (!cq)
			device_push(device);
	}
	runner_unlock(runner, 0);
}

static bool step(struct runner *runner, bool by_thread)
{
	struct device *device = runner->device;
	uint64_t flags = device->receiver.flags_written;

	if (!device_step(device))
		return false;
	runner->worked_at = device->now;
	if (flags != device->receiver.flags_written)
		runner->watches_memory = by_thread;
	return true;
}

/* Returns whether the poll is in vain, and nothing else was done either. */
static bool step_for_poll(struct runner *runner, struct nic_cq *cq,
			  bool found_nothing)
{
	struct device *device = runner->device;
	uint64_t *mark = cq ? &cq->vain_mark : &runner->vain_mark;
	bool work = step(runner, false);

	if (cq ? cq->produced != cq->polled : !found_nothing)
		return false;
	/* One empty poll may lie between two posts. A second is a wait. */
	if (*mark == device->sender.fetched || (cq && cq->armed))
		work |= device_push(device);
	*mark = device->sender.fetched;
	if (device->now - runner->worked_at > ROUSE_TIME)
		port_rouse(device->port);
	if (!work && !spin.shares_core)
		work = receiver_warm(&device->receiver);
	return !work;
}

/* A yield that took long has found a thread that waits for this core. */
static void spin_once(uint64_t now)
{
	if (now - spin.latest > SPIN_GAP)
		spin.yield_at = spin.shares_core ? now : now + SPIN_TIME;
	else if (now >= spin.yield_at) {
		uint64_t before = now;

		sched_yield();
		now = clock_now();
		spin.shares_core = now - before > SPIN_GAP;
		spin.yield_at = spin.shares_core ? now : now + SPIN_TIME;
	}
	spin.latest = now;
}

void runner_poll(struct runner *runner, struct nic_cq *cq, bool found_nothing)
{
	uint64_t now = clock_now();
	bool in_vain = true;

	atomic_store_explicit(&runner->polled_at, now, memory_order_relaxed);
	guard_enter();
	/* Whoever has the lock is doing the work already. */
	if (pthread_mutex_trylock(&runner->lock)) {
		guard_leave();
	} else {
		note_caller(runner);
		device_set_time(runner->device, MAX(now, runner->device->now));
		in_vain = runner_is_running(runner) &&
			  step_for_poll(runner, cq, found_nothing);
		runner_unlock(runner, 0);
	}
	if (in_vain)
		spin_once(now);
	else
		spin.latest = 0;
}

/* One that has armed a CQ, or watches memory, may stop at any moment. */
static bool polls_within(const struct runner *runner, uint64_t now,
			 uint64_t time)
{
	return runner->polled_at + time > now && !runner->device->cqs.armed &&
	       !runner->watches_memory;
}

static bool step_for_thread(struct runner *runner)
{
	struct device *device = runner->device;
	uint64_t fetched = device->sender.fetched;
	bool work;

	cqs_scan_doorbells(&device->cqs);
	work = step(runner, true);
	if (fetched != device->sender.fetched &&
	    runner->unannounced < UNANNOUNCED_LIMIT)
		runner->unannounced++;
	return work;
}

static uint64_t choose_nap(const struct runner *runner, enum port_rest rest)
{
	const struct device *device = runner->device;
	uint64_t now = device->now, deadline = device_deadline(device);
	uint64_t nap = (now - runner->worked_at) / IDLE_PER_NAP;

	if (runner->unannounced < UNANNOUNCED_LIMIT)
		nap = MAX(nap, STANDBY_NAP);
	nap = MIN(nap,
		  rest == PORT_LISTENING ? longest_nap(runner) : STANDBY_NAP);
	nap = MAX(nap, SHORTEST_NAP);
	return MIN(nap, deadline > now ? deadline - now : 0);
}

/* Returns for how long to sleep. */
static uint64_t take_turn(struct runner *runner)
{
	struct device *device = runner->device;
	enum port_rest rest = polls_within(runner, device->now, STANDBY_NAP) ?
				      PORT_STANDING_BY :
				      PORT_LISTENING;
	uint64_t nap;

	runner->wakes_at = 0;
	if (!runner_is_running(runner)) {
		port_doze(device->port, PORT_STANDING_BY);
		return LONG_NAP;
	}
	if (step_for_thread(runner))
		return 0;
	port_doze(device->port, rest);
	if (step_for_thread(runner))
		return 0;
	nap = choose_nap(runner, rest);
	if (rest == PORT_LISTENING)
		runner->wakes_at = device->now + nap;
	if (nap > STANDBY_NAP) {
		port_rouse(device->port);
		trace_flush(device->trace);
	}
	return nap;
}

/* It leaves the lock alone, lest it lose its core while the program waits. */
static bool stand_by(struct runner *runner)
{
	struct port *port = runner->device->port;

	port_doze(port, PORT_STANDING_BY);
	if (!polls_within(runner, clock_now(), RECENT))
		return false;
	port_sleep(port, STANDBY_NAP);
	return true;
}

/* Until when the thread stays awake in place of that nap, or 0. */
static uint64_t plan_vigil(const struct runner *runner, uint64_t nap)
{
	uint64_t now = runner->device->now, end = runner->worked_at + VIGIL;

	if (!runner->wakes_at || now >= end || now < runner->no_vigil_until ||
	    now - runner->blocked_at > STANDBY_NAP)
		return 0;
	return MIN(end, now + nap);
}

static void keep_vigil(struct runner *runner, uint64_t end)
{
	struct port *port = runner->device->port;
	uint64_t now = clock_now();

	port_doze(port, PORT_AWAKE);
	while (now < end && runner->wakes_at && !port_has_mail(port)) {
		uint64_t before = now;

		sched_yield();
		now = clock_now();
		if (now - before > LOST_CORE)
			runner->no_vigil_until = now + LOST_CORE_PAUSE;
	}
}

static void run_thread(void *arg)
{
	struct runner *runner = arg;
	bool closing = false;

	while (!closing) {
		uint64_t nap = 0, vigil;

		if (!runner->wakes_at && stand_by(runner))
			continue;
		port_doze(runner->device->port, PORT_AWAKE);
		pthread_mutex_lock(&runner->lock);
		device_set_time(runner->device, clock_now());
		closing = runner->closing;
		if (!closing)
			nap = take_turn(runner);
		vigil = plan_vigil(runner, nap);
		pthread_mutex_unlock(&runner->lock);
		if (vigil)
			keep_vigil(runner, vigil);
		else
			port_sleep(runner->device->port, nap);
	}
}

/* The thread that starts this one holds the lock for it. */
static int connect_card(void *arg)
{
	return device_connect(((struct runner *)arg)->device);
}

int runner_start(struct runner *runner)
{
	struct report *report = &runner->device->report;
	int err;

	if (runner->device->port)
		return 0;
	runner->thread = (struct thread){ .prepare = connect_card,
					  .run = run_thread,
					  .arg = runner };
	runner->worked_at = runner->device->now;
	err = thread_start(&runner->thread);
	if (err == EUSERS)
		return REFUSE(
			report, ENOMEM,
			"the fabric already has %d cards in use, counting each once per process",
			FABRIC_MAX_PORTS);
	if (err == ENOSPC)
		return REFUSE(
			report, ENOMEM,
			"/dev/shm is full: each process needs %d KiB there for each card that it uses",
			PORT_LEAST_KIB);
	return err ? REFUSE(report, ENOMEM, "cannot start the card: %s",
			    strerror(err)) :
		     0;
}

void runner_end(struct runner *runner)
{
	if (runner->device->port) {
		runner_lock(runner);
		runner->closing = true;
		runner->polled_at = 0;
		port_wake(runner->device->port);
		runner_unlock(runner, 0);
		thread_join(&runner->thread);
	}
	pthread_mutex_destroy(&runner->lock);
}
