// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sleeping until something comes. The sleeper announces itself and then looks
 * for work; a peer adds work and then looks for a sleeper. So one of the two
 * always sees the other.
 */
#include <sys/syscall.h>
#include <unistd.h>

#include "fabric/link.h"
#include "os/clock.h"

void port_doze(struct port *port, enum port_rest rest)
{
	port->shared->rest = rest;
}

void port_sleep(struct port *port, uint64_t ns)
{
	struct timespec limit = clock_timespec(ns);
	_Atomic uint32_t *rest = &port->shared->rest;
	uint32_t announced = *rest;

	if (ns && announced != PORT_AWAKE)
		syscall(SYS_futex, rest, FUTEX_WAIT, announced, &limit, NULL,
			0);
	*rest = PORT_AWAKE;
}

bool port_has_mail(const struct port *port)
{
	return port->shared->inbox || port->shared->withdrawals;
}

void bell_ring(struct shared_port *shared, bool insist)
{
	uint32_t rest = shared->rest;

	if ((insist ? rest != PORT_AWAKE : rest == PORT_LISTENING) &&
	    atomic_exchange(&shared->rest, PORT_AWAKE) != PORT_AWAKE)
		syscall(SYS_futex, &shared->rest, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void port_wake(struct port *port)
{
	bell_ring(port->shared, true);
}

void port_listen(struct port *port)
{
	uint32_t rest = PORT_STANDING_BY;

	atomic_compare_exchange_strong(&port->shared->rest, &rest,
				       PORT_LISTENING);
}

void port_rouse(struct port *port)
{
	struct link *link;

	while ((link = LIST_FIRST(&port->unheeded))) {
		LIST_REMOVE(link, entry);
		link->is_unheeded = false;
		if (!TAILQ_EMPTY(&link->away))
			bell_ring(link->shared, true);
	}
}
