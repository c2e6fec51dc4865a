// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What the card tells the driver unasked: that a CQ has completions, through an
 * event queue, and that it is alive, through the asynchronous queue.
 */
#include "os/clock.h"
#include "pci/admin.h"

/* An armed queue interrupts once, as soon as it has entries that are news. */
static void announce(struct event_queue *eq)
{
	if (!eq->armed || eq->announced == eq->ring.position)
		return;
	eq->armed = false;
	eq->announced = eq->ring.position;
	msix_raise(&eq->card->msix, eq->vector);
}

void events_cq_ready(void *event_queue, uint16_t cqn)
{
	struct event_queue *eq = event_queue;
	struct admin_cq_event event = { .cqn = cqn };

	pthread_mutex_lock(&eq->card->event_lock);
	/* The guest may have destroyed the queue from under its CQs. */
	if (eq->ring.entries) {
		event.phase = ring_phase(&eq->ring);
		ring_push(&eq->ring, &event, &event.phase);
		announce(eq);
	}
	pthread_mutex_unlock(&eq->card->event_lock);
}

/* Only the calling thread changes ring.entries, so it needs no lock here. */
struct event_queue *events_find(struct pci_card *card, uint16_t eqn)
{
	if (eqn >= CARD_MAX_EQS || !card->eqs[eqn].ring.entries)
		return NULL;
	return &card->eqs[eqn];
}

void events_arm(struct pci_card *card, uint16_t eqn)
{
	struct event_queue *eq = events_find(card, eqn);

	if (!eq) {
		card_misuse(card, "EQ %u is armed, but does not exist", eqn);
		return;
	}
	pthread_mutex_lock(&card->event_lock);
	eq->armed = true;
	announce(eq);
	pthread_mutex_unlock(&card->event_lock);
}

static void set_queue(struct event_queue *eq, struct ring ring, uint8_t vector)
{
	pthread_mutex_lock(&eq->card->event_lock);
	eq->ring = ring;
	eq->vector = vector;
	eq->announced = 0;
	eq->armed = false;
	pthread_mutex_unlock(&eq->card->event_lock);
}

/* The nic has no CQs at this point, so nothing else looks at the queues. */
void events_reset(struct pci_card *card)
{
	for (unsigned int i = 0; i < CARD_MAX_EQS; i++)
		card->eqs[i] = (struct event_queue){ .card = card };
}

int admin_create_eq(struct admin_command *cmd)
{
	const struct admin_create_eq *in = &cmd->in.create_eq;
	struct pci_card *card = cmd->card;
	struct ring ring;
	uint16_t eqn = 0;

	if (!card->model->cq_notifications)
		return admin_refuse(cmd, EOPNOTSUPP, "the card lacks them");
	if (in->events != ADMIN_EQ_COMPLETION_EVENTS)
		return admin_refuse(cmd, EINVAL, "no such events exist");
	if (in->vector >= card->msix.num_vectors)
		return admin_refuse(cmd, EINVAL, "no such vector exists");
	if (in->entry_words != sizeof(struct admin_cq_event) / 4 ||
	    in->depth > CARD_MAX_EQ_DEPTH ||
	    !ring_init(&ring, &card->memory, in->addr, in->depth,
		       sizeof(struct admin_cq_event)))
		return admin_refuse(
			cmd, EINVAL,
			"its ring has the wrong shape, or is outside guest memory");

	while (events_find(card, eqn))
		eqn++;
	if (eqn == card->model->num_comp_vectors)
		return admin_refuse(cmd, ENOMEM,
				    "all of num_comp_vectors are in use");
	set_queue(&card->eqs[eqn], ring, in->vector);
	cmd->out.number = eqn;
	return 0;
}

int admin_destroy_eq(struct admin_command *cmd)
{
	struct event_queue *eq = events_find(cmd->card, cmd->in.number);

	if (!eq)
		return admin_refuse(cmd, EINVAL, "no such EQ exists");
	set_queue(eq, (struct ring){ 0 }, 0);
	return 0;
}

void events_keep_alive(struct pci_card *card)
{
	struct ring *ring = &card->state.async_events;
	uint16_t unread =
		ring->position - *card_register(card, REG_ASYNC_CONSUMED);
	struct admin_async_event event = {
		.group = ADMIN_ASYNC_KEEP_ALIVE,
		.phase = ring_phase(ring),
		.timestamp = clock_now(),
	};

	if (!(card->state.async_groups & 1 << ADMIN_ASYNC_KEEP_ALIVE) ||
	    !ring->entries || unread >= ring->depth)
		return;
	ring_push(ring, &event, &event.phase);
	card_admin_interrupt(card, REG_ASYNC_SHAPE);
}
