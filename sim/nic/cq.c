// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues: their entries, their events and their overflow. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "nic/card.h"

static int check_attr(struct nic *nic, const struct nic_cq_attr *attr)
{
	const struct nic_model *model = nic->model;

	if (!is_power_of_2(attr->depth) || attr->depth > model->max_cqe)
		return REFUSE(
			nic, EINVAL,
			"a CQ of %u entries: the depth must be a power of two, up to max_cqe = %" PRIu64,
			attr->depth, model->max_cqe);
	if (attr->entry_size != EFA_IO_CQE_SIZE &&
	    (attr->entry_size != EFA_IO_CQE_SIZE_SHORT || attr->sgid))
		return REFUSE(
			nic, EINVAL,
			"CQ entries of %u bytes: they have 32, or 16 without source GIDs",
			attr->entry_size);
	if (attr->sub_cqs != model->sub_cqs_per_cq)
		return REFUSE(nic, EINVAL,
			      "a CQ of %u rings: this card has %" PRIu64,
			      attr->sub_cqs, model->sub_cqs_per_cq);
	if ((attr->events && !model->cq_notifications) ||
	    (attr->sgid && !model->cq_with_sgid))
		return REFUSE(
			nic, EOPNOTSUPP,
			"a CQ asks for events or source GIDs, which this card lacks");
	return 0;
}

static int create_cq(struct nic *nic, const struct nic_cq_attr *attr,
		     struct nic_cq_result *result)
{
	struct uar *uar = table_get(&nic->uars, attr->uarn);
	int err = check_attr(nic, attr);
	struct nic_cq *cq;
	uint32_t number;

	if (err)
		return err;
	if (!uar)
		return REFUSE(nic, EINVAL, "a CQ names no doorbell region");
	cq = card_new(nic, &nic->cqs,
		      sizeof(*cq) + attr->sub_cqs * sizeof(*cq->sub_produced),
		      "max_cq", nic->model->max_cq, &number);
	if (!cq)
		return ENOMEM;
	cq->nic = nic;
	cq->attr = *attr;
	cq->cqn = number;
	uar->cqs++;
	*result = (struct nic_cq_result){
		.cqn = number,
		.has_doorbell = !attr->no_doorbell &&
				(attr->events || nic->model->cq_doorbell),
		.db_offset = UAR_CQ_PAGE + number * sizeof(uint32_t),
		.cq = cq,
	};
	if (result->has_doorbell) {
		cq->doorbell = (void *)(uar->doorbells + result->db_offset);
		*cq->doorbell = 0;
		if (attr->events)
			LIST_INSERT_HEAD(&nic->event_cqs, cq, link);
	}
	return 0;
}

int nic_create_cq(struct nic *nic, const struct nic_cq_attr *attr,
		  struct nic_cq_result *result)
{
	return COMMAND(nic, create_cq(nic, attr, result));
}

static void set_armed(struct nic_cq *cq, bool armed)
{
	cq->nic->armed_cqs += armed - cq->armed;
	cq->armed = armed;
}

static int destroy_cq(struct nic *nic, uint16_t cqn)
{
	struct nic_cq *cq = table_get(&nic->cqs, cqn);
	struct uar *uar;

	if (!cq || cq->users)
		return REFUSE(nic, EINVAL, "CQ %u does not exist, or is in use",
			      cqn);
	set_armed(cq, false);
	cq_drop_late_entries(nic, cq);
	if (cq->doorbell && cq->attr.events)
		LIST_REMOVE(cq, link);
	uar = table_get(&nic->uars, cq->attr.uarn);
	uar->cqs--;
	card_delete(&nic->cqs, cqn);
	return 0;
}

int nic_destroy_cq(struct nic *nic, uint16_t cqn)
{
	return CLEANUP_COMMAND(nic, destroy_cq(nic, cqn));
}

static void raise_event(struct nic_cq *cq)
{
	int cancel_state;

	set_armed(cq, false);
	cq->events++;
	cq->announced = cq->produced;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	cq->nic->callbacks.cq_event(cq->attr.cookie, cq->cqn);
	pthread_setcancelstate(cancel_state, NULL);
}

static void write_entry(struct nic_cq *cq, size_t sub_cq,
			struct efa_io_cqe *cqe)
{
	struct nic *nic = cq->nic;
	uint32_t position = cq->sub_produced[sub_cq]++;
	uint32_t depth = cq->attr.depth, size = cq->attr.entry_size, head;
	uint8_t *entry = (uint8_t *)cq->attr.ring +
			 (sub_cq * depth + (position & (depth - 1))) * size;

	if (!(position & depth))
		cqe->flags |= EFA_IO_CQE_PHASE;
	if (nic->tap)
		nic->tap(nic->tap_arg, EFASIM_TAP_COMPLETION, cqe->qp_num, cqe,
			 size);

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

/* Puts the QP's number in an entry, and finds the ring that it goes to. */
static struct nic_cq *address(const struct qp *qp, struct efa_io_cqe *cqe,
			      uint16_t *sub_cq)
{
	bool send = (cqe->flags & EFA_IO_CQE_QUEUE_MASK) ==
		    EFA_IO_SEND_QUEUE << EFA_IO_CQE_QUEUE_SHIFT;

	cqe->qp_num = qp->qpn;
	*sub_cq = send ? qp->send_sub_cq : qp->recv_sub_cq;
	return send ? qp->send_cq : qp->recv_cq;
}

void cq_push(struct nic *nic, struct qp *qp, struct efa_io_cqe *cqe)
{
	uint16_t sub_cq;
	struct nic_cq *cq = address(qp, cqe, &sub_cq);

	if (cqe->status) {
		count(nic, NIC_STAT_error_completions, 1);
		qp->stats.errors++;
	}
	write_entry(cq, sub_cq, cqe);
}

/* No program is meant to see these entries, so they count as no error. */
void cq_flush(struct nic *nic, struct qp *qp, struct efa_io_cqe *cqe)
{
	struct late_entry *late =
		nic->faults.flush == NIC_NEVER ? NULL : malloc(sizeof(*late));
	uint16_t sub_cq;
	struct nic_cq *cq = address(qp, cqe, &sub_cq);

	if (!late)
		return write_entry(cq, sub_cq, cqe);
	*late = (struct late_entry){ .cq = cq,
				     .due = nic->now + nic->faults.flush,
				     .sub_cq = sub_cq,
				     .cqe = *cqe };
	TAILQ_INSERT_TAIL(&nic->late_entries, late, link);
	nic->next_due = min_u64(nic->next_due, late->due);
}

bool cq_write_late_entries(struct nic *nic)
{
	struct late_entry *late = TAILQ_FIRST(&nic->late_entries), *next;
	bool any = false;

	for (; late && late->due <= nic->now; late = next, any = true) {
		next = TAILQ_NEXT(late, link);
		TAILQ_REMOVE(&nic->late_entries, late, link);
		write_entry(late->cq, late->sub_cq, &late->cqe);
		free(late);
	}
	if (late)
		nic->next_due = min_u64(nic->next_due, late->due);
	return any;
}

void cq_drop_late_entries(struct nic *nic, const struct nic_cq *cq)
{
	struct late_entry *late = TAILQ_FIRST(&nic->late_entries), *next;

	for (; late; late = next) {
		next = TAILQ_NEXT(late, link);
		if (!cq || late->cq == cq) {
			TAILQ_REMOVE(&nic->late_entries, late, link);
			free(late);
		}
	}
}

static uint16_t unconsumed(const struct nic_cq *cq, uint32_t doorbell)
{
	return (uint16_t)(cq->produced - doorbell);
}

void cq_scan_doorbells(struct nic *nic)
{
	const uint32_t sn_bits = EFA_IO_CQ_DB_SN_MASK << EFA_IO_CQ_DB_SN_SHIFT;
	struct nic_cq *cq;

	LIST_FOREACH(cq, &nic->event_cqs, link) {
		uint32_t doorbell;

		if (!(*cq->doorbell & EFA_IO_CQ_DB_ARM))
			continue;
		/* Clearing the bit makes each arming count once. */
		doorbell = atomic_fetch_and(cq->doorbell, ~EFA_IO_CQ_DB_ARM);
		if (doorbell &
		    ~(EFA_IO_CQ_DB_ARM | sn_bits | EFA_IO_CQ_DB_COUNT_MASK))
			report_misuse(nic,
				      "CQ %u: reserved doorbell bits are set",
				      cq->cqn);
		/* An event that the program has yet to read answers it. */
		if ((doorbell ^ cq->events << EFA_IO_CQ_DB_SN_SHIFT) & sn_bits)
			continue;
		/* An entry that has had its event gets no second one. */
		if (unconsumed(cq, doorbell) && cq->produced != cq->announced)
			raise_event(cq);
		else
			set_armed(cq, true);
	}
}

/*
 * Either count of consumed entries may lag: stock does not always ring the
 * doorbell, and a poll may consume entries that it does not return.
 */
void cq_check_overflow(struct nic_cq *cq)
{
	if (cq->overflowed || !cq->doorbell || cq->pollers > 1 ||
	    cq->produced - cq->polled <= cq->attr.depth ||
	    unconsumed(cq, *cq->doorbell) <= cq->attr.depth)
		return;
	cq->overflowed = true;
	report_misuse(
		cq->nic,
		"CQ %u: overflow: more than its %u entries were waiting to be polled; make it larger, or poll sooner",
		cq->cqn, cq->attr.depth);
}
