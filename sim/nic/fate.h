/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Chance on the wire: delay, loss and the place in the order. A sender draws a
 * fate at the doorbell, from the seed and the numbers of the QP and the request
 * alone. Whoever holds the packet then carries it out.
 */
#ifndef NIC_FATE_H
#define NIC_FATE_H

#include "fabric/packet.h"
#include "nic/qp.h"

/*
 * A late request waits to be overtaken until its sender starts waiting too. A
 * sender that shows no sign of that makes it wait in vain, so those waits have
 * a budget. Waits that were not in vain add to it.
 */
struct patience {
	uint64_t repaid_at;
};

struct fate fate_draw(const struct qp *qp, uint64_t request,
		      const struct nic_faults *faults, uint64_t now);
/* For how long a packet that is sent now may wait to be overtaken. */
uint32_t patience_hold(const struct patience *patience, uint64_t now);
void patience_spend(struct patience *patience, uint64_t now);
/* A request has come @gap after the one before, in time to overtake. */
void patience_earn(struct patience *patience, uint64_t gap);

/* Whether --fault drop takes that attempt at the packet at @offset. */
bool fate_drops(const struct fate *fate, uint32_t offset, uint32_t attempt);
/* Whether --fault rnr takes this QP's next arrival. */
bool fate_refuses(struct qp *qp, const struct nic_faults *faults);
/* The pause before a retry, after so many earlier ones. */
uint64_t fate_backoff(uint32_t retries);

/* Attempts in a row that got no answer. All zeroes is none. */
struct losses {
	uint32_t count;
	uint64_t since;
};

/* Counts one more, and returns whether it is time to give up. */
bool losses_add(struct losses *losses, const struct fate *fate, uint64_t now);

#endif
