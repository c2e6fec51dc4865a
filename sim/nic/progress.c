// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Who runs the card, and when.
 *
 * The program's own post and poll calls are the quickest way, since they
 * already have a core. A thread covers for a program that makes none. It naps,
 * for longer the longer that nothing happens, and peers wake it for packets
 * unless the program has lately been polling.
 */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "nic/card.h"

#define SHORTEST_NAP (20 * MICROSECOND)
#define LONGEST_NAP (16 * MILLISECOND)
/* The thread's nap while the program drives the card, and how long that lasts
 */
#define STANDBY_NAP MILLISECOND
#define STANDBY_TIME (10 * MILLISECOND)
/* How long after a poll the next one is expected */
#define ATTENTION (40 * MICROSECOND)
/* How long requests wait for others to overtake them, unless a poll comes */
#define LONGEST_HOLD MILLISECOND
#define LONGEST_LINGER (200 * MILLISECOND)
#define HOLD_PAUSE (100 * MILLISECOND)
/* Empty polls this close together, for this long, are a program that waits. */
#define SPIN_GAP (5 * MICROSECOND)
#define SPIN_TIME (40 * MICROSECOND)
#define POLLER_NAP (100 * MICROSECOND)

/* The calling thread's run of empty polls, on whichever cards. */
static __thread __attribute__((tls_model("initial-exec"))) struct {
	uint64_t since, latest;
	unsigned int skips;
} spin;

static bool is_running(const struct nic *nic)
{
	return nic->port && nic->now < nic->card->unplugged_at &&
	       !nic->unplug_reported;
}

/*
 * Held requests wait for the program's next call. If that did not come, it
 * waits for them in some other way, and holding more would only slow it down.
 */
static bool release_overdue(struct nic *nic)
{
	if (!nic->posts_are_seen || nic->armed_cqs || nic->config->in_order ||
	    nic->now < nic->hold_again_at)
		return sq_release(nic, nic->now);
	if (!sq_release(nic, nic->now - LONGEST_HOLD))
		return false;
	nic->hold_again_at = nic->now + HOLD_PAUSE;
	return true;
}

static bool step(struct nic *nic, bool may_hold)
{
	bool work;

	if (!is_running(nic))
		return false;
	cq_scan_doorbells(nic);
	work = sq_scan_doorbells(nic, false);
	work |= responder_serve(nic);
	work |= transport_collect(nic);
	work |= transport_run_timers(nic);
	work |= cq_write_late_entries(nic);
	work |= may_hold ? release_overdue(nic) : sq_release(nic, nic->now);
	work |= transport_transmit(nic);
	if (work) {
		nic->last_work = nic->now;
		port_wake(nic->port, PORT_POLLER);
	}
	return work;
}

void progress_drain(struct nic *nic)
{
	if (!nic->stopped)
		step(nic, false);
}

static bool has_unsent(const struct nic *nic, const struct qp *qp)
{
	const struct request *request;

	TAILQ_FOREACH(request, &nic->requests, all_link)
		if (request->qp == qp && !request->all_sent &&
		    !request->rnr_retries)
			return true;
	return false;
}

/*
 * Programs close a QP just after their last send, which a card has long sent by
 * then. A delay or loss that was asked for must not turn that into a hang.
 */
void progress_linger(struct nic *nic, const struct qp *qp)
{
	uint64_t end = nic->now + LONGEST_LINGER;

	progress_drain(nic);
	while ((nic->faults.drop || nic->faults.delay_max) && !nic->stopped &&
	       is_running(nic) && nic->now < end && has_unsent(nic, qp)) {
		syscall(SYS_nanosleep,
			&(struct timespec){ .tv_nsec = SHORTEST_NAP }, NULL);
		nic->now = fabric_now();
		progress_drain(nic);
	}
}

bool nic_step(struct nic *nic, bool saw_every_doorbell)
{
	bool work = false;

	card_lock(nic);
	if (is_running(nic))
		work = sq_scan_doorbells(nic, saw_every_doorbell);
	while (step(nic, false))
		work = true;
	return card_unlock(nic, work);
}

void nic_set_stopped(struct nic *nic, bool stopped)
{
	card_lock(nic);
	nic->stopped = stopped;
	if (nic->port)
		port_wake(nic->port, PORT_THREAD);
	card_unlock(nic, 0);
}

void nic_posted(struct nic *nic)
{
	int saved_errno = errno;

	spin.latest = 0;
	if (nic->stopped)
		return;
	card_lock(nic);
	nic->posts_are_seen = true;
	nic->last_call = nic->now;
	if (is_running(nic)) {
		sq_scan_doorbells(nic, false);
		release_overdue(nic);
		transport_transmit(nic);
	}
	card_unlock(nic, 0);
	errno = saved_errno;
}

static void attend(struct nic *nic, uint64_t until)
{
	nic->attended_until = until;
	port_attend(nic->port, until);
}

void nic_armed(struct nic_cq *cq)
{
	struct nic *nic = cq->nic;
	int saved_errno = errno;

	card_lock(nic);
	/*
	 * Memory keeps only the last store. If a poller's has replaced the
	 * arming, there was an entry to poll, so the event is due.
	 */
	if (cq->doorbell && !nic->stopped && !cq->armed && cq->produced &&
	    !(*cq->doorbell & EFA_IO_CQ_DB_ARM))
		*cq->doorbell = (*cq->doorbell & ~EFA_IO_CQ_DB_COUNT_MASK) |
				EFA_IO_CQ_DB_ARM | (uint16_t)(cq->produced - 1);
	cq_scan_doorbells(nic);
	if (nic->port) {
		attend(nic, 0);
		progress_drain(nic);
	}
	card_unlock(nic, 0);
	errno = saved_errno;
}

/* Returns whether the program is only waiting, and had better sleep. */
static bool poll_step(struct nic *nic)
{
	uint64_t now = nic->now;

	nic->last_call = now;
	/* A program that has armed a CQ may block at any moment. */
	if (!nic->armed_cqs && nic->attended_until < now + ATTENTION * 3 / 4)
		attend(nic, now + ATTENTION);
	if (step(nic, false) || now - spin.latest > SPIN_GAP)
		spin.since = now;
	spin.latest = now;
	return now - spin.since > SPIN_TIME;
}

/*
 * With more pollers than cores, the one that has work may be waiting for this
 * core. Sleeping hands it over, and the next packet ends the sleep.
 */
static void poller_nap(struct nic *nic)
{
	uint64_t nap = POLLER_NAP;

	port_doze(nic->port, PORT_POLLER);
	if (step(nic, false) || nic->next_due <= nic->now)
		nap = 0;
	else
		nap = min_u64(nap, nic->next_due - nic->now);
	card_unlock(nic, 0);
	port_sleep(nic->port, PORT_POLLER, nap);
	card_lock(nic);
	spin.latest = nic->now;
	if (!nic->stopped)
		poll_step(nic);
	/* Its other CQs and channels get their turn before the next nap. */
	if (spin.since < nic->now - SPIN_TIME + SPIN_GAP)
		spin.since = nic->now - SPIN_TIME + SPIN_GAP;
}

uint64_t nic_poll_begin(struct nic_cq *cq)
{
	struct nic *nic = cq->nic;
	int saved_errno;

	cq->pollers++;
	/* What is there already needs no help, and the card loses no time. */
	if (cq->produced - cq->polled <= cq->attr.depth &&
	    (nic->stopped || (cq->produced != cq->polled && ++spin.skips % 16)))
		return cq->produced;

	saved_errno = errno;
	card_lock(nic);
	if (nic->port && !nic->stopped && poll_step(nic) &&
	    cq->produced == cq->polled)
		poller_nap(nic);
	cq_check_overflow(cq);
	card_unlock(nic, 0);
	errno = saved_errno;
	return cq->produced;
}

void nic_poll_end(struct nic_cq *cq, uint64_t mark, unsigned int got,
		  bool drained)
{
	uint64_t polled = cq->polled, next;

	if (got)
		spin.latest = 0;
	do {
		next = min_u64(polled + got, cq->produced);
		if (drained && next < mark)
			next = mark;
	} while (next != polled &&
		 !atomic_compare_exchange_weak(&cq->polled, &polled, next));
	cq->pollers--;
}

static uint64_t thread_nap(const struct nic *nic)
{
	uint64_t now = nic->now, due = nic->card->unplugged_at;
	uint64_t nap = now - nic->last_call < STANDBY_TIME ?
			       STANDBY_NAP :
			       (now - nic->last_work) / 4;

	/* While the program polls, it runs the timers. */
	if (nic->attended_until < now)
		due = min_u64(due, nic->next_due);
	nap = min_u64(min_u64(nap, LONGEST_NAP), due > now ? due - now : 0);
	return nap > SHORTEST_NAP ? nap : SHORTEST_NAP;
}

static void thread_turn(struct nic *nic)
{
	uint64_t nap = 0;

	if (!nic->unplug_reported && nic_is_unplugged(nic)) {
		nic->unplug_reported = true;
		nic_explain(nic, "the card is unplugged");
		if (nic->callbacks.unplugged)
			nic->callbacks.unplugged(nic->callbacks.cookie);
	}
	if (nic->stopped || nic->unplug_reported) {
		port_doze(nic->port, PORT_THREAD);
		nap = LONGEST_NAP;
	} else {
		/* Work that the program is about to do is left to it. */
		if (nic->attended_until > nic->now || !step(nic, true)) {
			port_doze(nic->port, PORT_THREAD);
			if (nic->attended_until > nic->now || !step(nic, true))
				nap = thread_nap(nic);
		}
	}
	/* Waking it from so short a nap costs the program more than it gains.
	 */
	if (nap == SHORTEST_NAP && !nic->armed_cqs && !nic->posts_are_seen)
		port_attend(nic->port, nic->now + 2 * nap);
	if (nic->now - nic->last_work > STANDBY_TIME)
		trace_flush(nic);
	card_unlock(nic, 0);
	port_sleep(nic->port, PORT_THREAD, nap);
	card_lock(nic);
}

/*
 * From Linux 6.12, a thread that asks for short time slices gets the core as
 * soon as it wakes. Older kernels ignore the field.
 */
static void ask_for_short_slices(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attr;

	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) ||
	    attr.policy != SCHED_OTHER)
		return;
	attr.runtime = 100 * MICROSECOND;
	syscall(SYS_sched_setattr, 0, &attr, 0);
}

static void *run_thread(void *arg)
{
	struct nic *nic = arg;
	/* The thread that started this one holds the lock, and waits. */
	struct port *port = port_open(nic->host->fabric);

	nic->port = port;
	nic->thread_errno = port ? 0 : errno;
	sem_post(&nic->thread_started);
	if (!port)
		return NULL;
	prctl(PR_SET_NAME, "efasim");
	prctl(PR_SET_TIMERSLACK, 1);
	ask_for_short_slices();
	card_lock(nic);
	while (!nic->closing)
		thread_turn(nic);
	card_unlock(nic, 0);
	return NULL;
}

int progress_start(struct nic *nic)
{
	int err, cancel_state;
	sigset_t all, old;

	if (nic->port)
		return 0;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	sem_init(&nic->thread_started, 0, 0);
	/* The program's signals must go to its own threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(&nic->thread, NULL, run_thread, nic);
	if (!err) {
		while (sem_wait(&nic->thread_started))
			;
		err = nic->thread_errno;
		if (err)
			pthread_join(nic->thread, NULL);
	}
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	pthread_setcancelstate(cancel_state, NULL);

	if (err == EUSERS)
		return REFUSE(
			nic, ENOMEM,
			"the fabric already has %d cards in use, counting each once per process",
			FABRIC_MAX_PORTS);
	if (err == ENOSPC)
		return REFUSE(
			nic, ENOMEM,
			"/dev/shm is full: each process needs 608 KiB there for each card that it uses");
	return err ? REFUSE(nic, ENOMEM, "cannot start the card: %s",
			    strerror(err)) :
		     0;
}

void progress_end(struct nic *nic)
{
	if (!nic->port)
		return;
	card_lock(nic);
	nic->closing = true;
	port_wake(nic->port, PORT_THREAD);
	card_unlock(nic, 0);
	pthread_join(nic->thread, NULL);
	port_close(nic->port);
}
