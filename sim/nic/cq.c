// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues: their entries, their events and their overflow. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "nic/cq.h"
#include "os/clock.h"

/* A completion of a destroyed QP, which --fault flush has yet to let out. */
struct late_entry {
	TAILQ_ENTRY(late_entry) entry;
	struct outlet outlet;
	uint64_t due;
	struct efa_io_cqe cqe;
};

void cqs_init(struct cqs *cqs, struct report *report, struct domains *domains,
	      const struct tap *tap, void (*raise_event)(void *, uint16_t))
{
	table_init(&cqs->table, report, "max_cq", report->model->max_cq);
	cqs->domains = domains;
	cqs->tap = tap;
	cqs->raise_event = raise_event;
	TAILQ_INIT(&cqs->late);
}

void cqs_clear(struct cqs *cqs)
{
	for (uint32_t i = 0; i < cqs->table.size; i++)
		if (table_get(&cqs->table, i))
			cq_destroy(cqs, i);
	table_clear(&cqs->table);
}

static int check_attr(struct report *report, const struct nic_cq_attr *attr)
{
	const struct nic_model *model = report->model;

	if (!is_power_of_2(attr->depth) || attr->depth > model->max_cqe)
		return REFUSE(
			report, EINVAL,
			"a CQ of %u entries: the depth must be a power of two, up to max_cqe = %" PRIu64,
			attr->depth, model->max_cqe);
	if (attr->entry_size != EFA_IO_CQE_SIZE &&
	    (attr->entry_size != EFA_IO_CQE_SIZE_SHORT || attr->sgid))
		return REFUSE(
			report, EINVAL,
			"CQ entries of %u bytes: they have 32, or 16 without source GIDs",
			attr->entry_size);
	if (attr->sub_cqs != model->sub_cqs_per_cq)
		return REFUSE(report, EINVAL,
			      "a CQ of %u rings: this card has %" PRIu64,
			      attr->sub_cqs, model->sub_cqs_per_cq);
	if ((attr->events && !model->cq_notifications) ||
	    (attr->sgid && !model->cq_with_sgid))
		return REFUSE(
			report, EOPNOTSUPP,
			"a CQ asks for events or source GIDs, which this card lacks");
	return 0;
}

int cq_create(struct cqs *cqs, const struct nic_cq_attr *attr,
	      struct nic_cq_result *result)
{
	struct uar *uar = uar_find(cqs->domains, attr->uarn);
	struct report *report = cqs->table.report;
	int err = check_attr(report, attr);
	struct nic_cq *cq;
	uint32_t number;

	if (err)
		return err;
	if (!uar)
		return REFUSE(report, EINVAL, "a CQ names no doorbell region");
	cq = table_new(&cqs->table,
		       sizeof(*cq) + attr->sub_cqs * sizeof(*cq->sub_produced),
		       &number);
	if (!cq)
		return ENOMEM;
	cq->cqs = cqs;
	cq->attr = *attr;
	cq->cqn = number;
	uar->cqs++;
	*result = (struct nic_cq_result){
		.cqn = number,
		.has_doorbell = !attr->no_doorbell &&
				(attr->events || report->model->cq_doorbell),
		.db_offset = UAR_CQ_PAGE + number * sizeof(uint32_t),
		.cq = cq,
	};
	if (result->has_doorbell) {
		cq->doorbell = uar_doorbell(uar, UAR_CQ_PAGE, number);
		*cq->doorbell = 0;
		if (attr->events)
			LIST_INSERT_HEAD(&cqs->with_events, cq, entry);
	}
	return 0;
}

static void set_armed(struct nic_cq *cq, bool armed)
{
	cq->cqs->armed += armed - cq->armed;
	cq->armed = armed;
}

int cq_destroy(struct cqs *cqs, uint16_t cqn)
{
	struct nic_cq *cq = table_get(&cqs->table, cqn);

	if (!cq || cq->users)
		return REFUSE(cqs->table.report, EINVAL,
			      "CQ %u does not exist, or is in use", cqn);
	for (struct late_entry *late = TAILQ_FIRST(&cqs->late), *next; late;
	     late = next) {
		next = TAILQ_NEXT(late, entry);
		if (late->outlet.cq == cq) {
			TAILQ_REMOVE(&cqs->late, late, entry);
			free(late);
		}
	}
	set_armed(cq, false);
	if (cq->doorbell && cq->attr.events)
		LIST_REMOVE(cq, entry);
	uar_find(cqs->domains, cq->attr.uarn)->cqs--;
	table_delete(&cqs->table, cqn);
	return 0;
}

struct outlet cq_attach(struct nic_cq *cq)
{
	cq->users++;
	return (struct outlet){ cq, cq->next_sub_cq++ % cq->attr.sub_cqs };
}

static void raise_event(struct nic_cq *cq)
{
	int cancel_state;

	set_armed(cq, false);
	cq->events++;
	cq->announced = cq->produced;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	cq->cqs->raise_event(cq->attr.cookie, cq->cqn);
	pthread_setcancelstate(cancel_state, NULL);
}

/*
 * How many entries the program has consumed, at least. Either of two counts may
 * lag: stock does not always ring the doorbell, and a poll may consume entries
 * that it does not return. The doorbell has only 16 bits, so for a CQ that
 * holds more they are taken as the next such count after the polls' own.
 */
static uint64_t consumed(const struct nic_cq *cq, uint32_t doorbell)
{
	uint64_t produced = cq->produced, polled = cq->polled;
	uint16_t ahead = doorbell - polled;

	if (cq->attr.depth <= EFA_IO_CQ_DB_COUNT_MASK)
		return MAX(polled,
			   produced - MIN((uint16_t)(produced - doorbell),
					  produced));
	return ahead <= INT16_MAX ? MIN(polled + ahead, produced) : polled;
}

static void scan_doorbell(struct nic_cq *cq)
{
	const uint32_t sn_bits = EFA_IO_CQ_DB_SN_MASK << EFA_IO_CQ_DB_SN_SHIFT;
	uint32_t doorbell;

	if (!(*cq->doorbell & EFA_IO_CQ_DB_ARM))
		return;
	/* Clearing the bit makes each arming count once. */
	doorbell = atomic_fetch_and(cq->doorbell, ~EFA_IO_CQ_DB_ARM);
	if (doorbell & ~(EFA_IO_CQ_DB_ARM | sn_bits | EFA_IO_CQ_DB_COUNT_MASK))
		report_misuse(cq->cqs->table.report,
			      "CQ %u: reserved doorbell bits are set", cq->cqn);
	/* An event that the program has yet to read answers it. */
	if ((doorbell ^ cq->events << EFA_IO_CQ_DB_SN_SHIFT) & sn_bits)
		return;
	/* An entry that has had its event gets no second one. */
	if ((uint16_t)(cq->produced - doorbell) &&
	    cq->produced != cq->announced)
		raise_event(cq);
	else
		set_armed(cq, true);
}

void cqs_scan_doorbells(struct cqs *cqs)
{
	struct nic_cq *cq;

	LIST_FOREACH(cq, &cqs->with_events, entry)
		scan_doorbell(cq);
}

void cq_note_armed(struct nic_cq *cq, bool others_may_poll)
{
	if (!cq->doorbell || !cq->attr.events)
		return;
	/*
	 * Memory keeps only the last store. If a poller's has replaced the
	 * arming, there was an entry to poll, so the event is due.
	 */
	if (others_may_poll && !cq->armed && cq->produced &&
	    !(*cq->doorbell & EFA_IO_CQ_DB_ARM))
		*cq->doorbell = (*cq->doorbell & ~EFA_IO_CQ_DB_COUNT_MASK) |
				EFA_IO_CQ_DB_ARM | (uint16_t)(cq->produced - 1);
	scan_doorbell(cq);
}

void cq_write(struct outlet outlet, struct efa_io_cqe *cqe)
{
	struct nic_cq *cq = outlet.cq;
	uint32_t position = cq->sub_produced[outlet.sub_cq]++;
	uint32_t depth = cq->attr.depth, size = cq->attr.entry_size, head;
	size_t slot = (size_t)outlet.sub_cq * depth + (position & (depth - 1));
	uint8_t *entry = (uint8_t *)cq->attr.ring + slot * size;

	/* Before the entry lets a poller overwrite an arming. */
	if (cq->doorbell && cq->attr.events)
		scan_doorbell(cq);
	if (!(position & depth))
		cqe->flags |= EFA_IO_CQE_PHASE;
	tap_show(cq->cqs->tap, EFASIM_TAP_COMPLETION, cqe->qp_num, cqe, size);

	/* The word with the phase goes last. */
	memcpy(&head, cqe, sizeof(head));
	memcpy(entry + sizeof(head), (uint8_t *)cqe + sizeof(head),
	       size - sizeof(head));
	atomic_store_explicit((_Atomic uint32_t *)entry, head,
			      memory_order_release);
	atomic_store_explicit(&cq->produced, cq->produced + 1,
			      memory_order_release);
	if (cq->armed)
		raise_event(cq);
}

void cq_write_later(struct outlet outlet, struct efa_io_cqe *cqe, uint64_t due)
{
	struct late_entry *late = malloc(sizeof(*late));

	if (!late)
		return cq_write(outlet, cqe);
	*late = (struct late_entry){ .outlet = outlet,
				     .due = due,
				     .cqe = *cqe };
	TAILQ_INSERT_TAIL(&outlet.cq->cqs->late, late, entry);
}

uint64_t cqs_deadline(const struct cqs *cqs)
{
	return TAILQ_EMPTY(&cqs->late) ? NEVER : TAILQ_FIRST(&cqs->late)->due;
}

bool cqs_write_due(struct cqs *cqs, uint64_t now)
{
	struct late_entry *late = TAILQ_FIRST(&cqs->late), *next;
	bool any = false;

	for (; late && late->due <= now; late = next, any = true) {
		next = TAILQ_NEXT(late, entry);
		TAILQ_REMOVE(&cqs->late, late, entry);
		cq_write(late->outlet, &late->cqe);
		free(late);
	}
	return any;
}

bool cq_needs_check(const struct nic_cq *cq)
{
	return cq->produced - cq->polled > MIN(cq->attr.depth, INT16_MAX);
}

void cq_check_overflow(struct nic_cq *cq)
{
	if (cq->overflowed || !cq->doorbell || cq->pollers > 1 ||
	    !cq_needs_check(cq))
		return;
	cq->polled = consumed(cq, *cq->doorbell);
	if (cq->produced - cq->polled <= cq->attr.depth)
		return;
	cq->overflowed = true;
	report_misuse(
		cq->cqs->table.report,
		"CQ %u: overflow: more than its %u entries were waiting to be polled; make it larger, or poll sooner",
		cq->cqn, cq->attr.depth);
}

void cq_note_polled(struct nic_cq *cq, uint64_t mark, unsigned int got,
		    bool drained)
{
	uint64_t polled = cq->polled, next;

	do {
		next = MIN(polled + got, cq->produced);
		if (drained && next < mark)
			next = mark;
	} while (next != polled &&
		 !atomic_compare_exchange_weak(&cq->polled, &polled, next));
}
