/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Completion queues: their entries, their events and their overflow. */
#ifndef NIC_CQ_H
#define NIC_CQ_H

#include "nic/domain.h"
#include "nic/nic.h"

/* What efasim_tap() asked for. */
struct tap {
	efasim_tap_fn *fn;
	void *arg;
};

struct late_entry;

struct cqs {
	struct table table;
	struct domains *domains;
	const struct tap *tap;
	void (*raise_event)(void *cq_cookie, uint16_t cqn);
	LIST_HEAD(, nic_cq) with_events;
	TAILQ_HEAD(, late_entry) late;
	_Atomic uint32_t armed; /* also read without the lock */
};

struct nic_cq {
	struct cqs *cqs;
	LIST_ENTRY(nic_cq) entry; /* in cqs->with_events */
	struct nic_cq_attr attr;
	_Atomic uint32_t *doorbell; /* or NULL */
	_Atomic uint64_t produced; /* also read without the lock */
	uint32_t users;
	uint32_t events;
	uint64_t announced; /* produced, at the latest event */
	uint16_t cqn;
	uint16_t next_sub_cq;
	bool armed, overflowed;

	/* What the front end has seen of the program's polls. No lock. */
	_Atomic uint64_t polled; /* at least so many entries */
	_Atomic uint32_t pollers;
	_Atomic int poller; /* the latest thread, or 0 */
	uint64_t vain_mark; /* the runner's, under the lock */

	uint32_t sub_produced[];
};

/* The ring that a queue completes on. */
struct outlet {
	struct nic_cq *cq;
	uint16_t sub_cq;
};

static inline void tap_show(const struct tap *tap, enum efasim_tap_kind kind,
			    uint16_t qpn, void *bytes, size_t length)
{
	if (tap->fn)
		tap->fn(tap->arg, kind, qpn, bytes, length);
}

static inline bool is_power_of_2(uint64_t n)
{
	return n && !(n & (n - 1));
}

void cqs_init(struct cqs *cqs, struct report *report, struct domains *domains,
	      const struct tap *tap, void (*raise_event)(void *, uint16_t));
void cqs_clear(struct cqs *cqs);

int cq_create(struct cqs *cqs, const struct nic_cq_attr *attr,
	      struct nic_cq_result *result);
int cq_destroy(struct cqs *cqs, uint16_t cqn);
struct outlet cq_attach(struct nic_cq *cq);

void cq_write(struct outlet outlet, struct efa_io_cqe *cqe);
/* The same at @due, unless the CQ has gone by then. */
void cq_write_later(struct outlet outlet, struct efa_io_cqe *cqe, uint64_t due);
bool cqs_write_due(struct cqs *cqs, uint64_t now);
uint64_t cqs_deadline(const struct cqs *cqs);

/* Acts on each doorbell that arms its CQ. */
void cqs_scan_doorbells(struct cqs *cqs);
/* The same for one CQ that is known to have been armed just now. */
void cq_note_armed(struct nic_cq *cq, bool others_may_poll);

/* Whether cq_check_overflow() has anything to do. Needs no lock. */
bool cq_needs_check(const struct nic_cq *cq);
/* For the start of a poll. */
void cq_check_overflow(struct nic_cq *cq);
/* For its end: see nic_poll_end(). Needs no lock. */
void cq_note_polled(struct nic_cq *cq, uint64_t mark, unsigned int got,
		    bool drained);

#endif
