/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * MSI-X interrupts. The hypervisor keeps the table and the masks, and gives us
 * an eventfd for each vector that the guest uses. Any thread may call these.
 */
#ifndef PCI_MSIX_H
#define PCI_MSIX_H

#include <pthread.h>

/* One for the admin queue, and one for each event queue. */
enum {
	MSIX_MAX_VECTORS = 1 + 64
};

struct msix {
	unsigned int num_vectors;
	pthread_mutex_t lock;
	int eventfds[MSIX_MAX_VECTORS]; /* under lock; -1 for none */
};

void msix_init(struct msix *msix, unsigned int num_vectors);

/* Takes over @eventfd, which is -1 to disconnect @vector. */
void msix_connect(struct msix *msix, unsigned int vector, int eventfd);
void msix_disconnect_all(struct msix *msix);

/* A vector that is not connected, or does not exist, goes nowhere. */
void msix_raise(struct msix *msix, unsigned int vector);

#endif
