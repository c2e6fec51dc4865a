// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The seeded choices, and the times that the card keeps to. */
#include <sys/param.h>

#include "nic/fate.h"
#include "os/clock.h"
#include "os/tree.h"

#define FIRST_BACKOFF (100 * MICROSECOND)
/* Long enough for a program that computes between its posts */
#define LONG_HOLD MILLISECOND
/* Long enough for one that does not */
#define SHORT_HOLD (10 * MICROSECOND)
/* Long holds that were in vain take at most 2% of the time, or ten at once. */
#define HOLD_PRICE (50 * LONG_HOLD)
#define HOLD_CREDIT (10 * HOLD_PRICE)

enum {
	/*
	 * On top, they may take a quarter of the time of those that were not.
	 */
	HOLD_REFUND = HOLD_PRICE / LONG_HOLD / 4,
	MAX_BACKOFF_SHIFT = 7,
	/* Time alone could pass while this process was not running. */
	MIN_LOSSES_FOR_TIMEOUT = 8,
};

enum draw {
	DRAW_NOT_READY,
	DRAW_LATENESS,
	DRAW_DELAY,
	DRAW_LOSS, /* and up */
};

static uint64_t luck_of(const struct qp *qp, uint64_t n)
{
	const struct report *card = qp->report;
	uint64_t x = scramble(scramble(card->config->seed) + card->device);

	return scramble(scramble(x + qp->ordinal) + n);
}

/* A number in [0, 1). */
static double draw(uint64_t luck, uint64_t which)
{
	return (double)(scramble(luck + which) >> 11) * 0x1p-53;
}

struct fate fate_draw(const struct qp *qp, uint64_t request,
		      const struct nic_faults *faults, uint64_t now)
{
	const struct nic_config *config = qp->report->config;
	double spread = (double)(faults->delay_max - faults->delay_min);
	struct fate fate = {
		.sent_at = now,
		.delay = faults->delay_min,
		.luck = luck_of(qp, request),
		.drop = (float)faults->drop,
		.timeout_ms = config->model.timeout_ms,
	};

	if (faults->delay_max)
		fate.delay += (uint64_t)(draw(fate.luck, DRAW_DELAY) * spread);
	/* A card from before the setting existed does not retry at all. */
	if (qp->attr.srd && config->model.rnr_retry)
		fate.rnr_retries = qp->params.rnr_retry;
	/*
	 * Every other SRD request lets some of those that follow it go first.
	 */
	if (qp->attr.srd && !config->in_order) {
		uint32_t lateness = (uint32_t)(draw(fate.luck, DRAW_LATENESS) *
					       2 * faults->reorder);

		fate.lateness = lateness < faults->reorder ? lateness + 1 : 0;
	}
	return fate;
}

uint32_t patience_hold(const struct patience *patience, uint64_t now)
{
	return patience->repaid_at < now + HOLD_CREDIT ? LONG_HOLD : SHORT_HOLD;
}

void patience_spend(struct patience *patience, uint64_t now)
{
	if (patience_hold(patience, now) == LONG_HOLD)
		patience->repaid_at =
			MAX(patience->repaid_at, now) + HOLD_PRICE;
}

void patience_earn(struct patience *patience, uint64_t gap)
{
	if (gap < LONG_HOLD)
		patience->repaid_at -=
			MIN(patience->repaid_at, gap * HOLD_REFUND);
}

bool fate_drops(const struct fate *fate, uint32_t offset, uint32_t attempt)
{
	return fate->drop &&
	       draw(fate->luck, ((uint64_t)offset << 32) + DRAW_LOSS +
					attempt) < fate->drop;
}

bool fate_refuses(struct qp *qp, const struct nic_faults *faults)
{
	qp->arrivals++;
	return faults->rnr &&
	       draw(luck_of(qp, qp->arrivals), DRAW_NOT_READY) < faults->rnr;
}

uint64_t fate_backoff(uint32_t retries)
{
	return FIRST_BACKOFF << MIN(retries, MAX_BACKOFF_SHIFT);
}

bool losses_add(struct losses *losses, const struct fate *fate, uint64_t now)
{
	if (!losses->count++)
		losses->since = now;
	return losses->count >= MIN_LOSSES_FOR_TIMEOUT &&
	       now - losses->since >= fate->timeout_ms * MILLISECOND;
}
