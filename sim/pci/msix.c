// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Delivers interrupts through the hypervisor's eventfds. */
#include <sys/eventfd.h>
#include <unistd.h>

#include "pci/msix.h"

void msix_init(struct msix *msix, unsigned int num_vectors)
{
	msix->num_vectors = num_vectors;
	pthread_mutex_init(&msix->lock, NULL);
	for (unsigned int i = 0; i < num_vectors; i++)
		msix->eventfds[i] = -1;
}

void msix_connect(struct msix *msix, unsigned int vector, int eventfd)
{
	pthread_mutex_lock(&msix->lock);
	if (msix->eventfds[vector] >= 0)
		close(msix->eventfds[vector]);
	msix->eventfds[vector] = eventfd;
	pthread_mutex_unlock(&msix->lock);
}

void msix_disconnect_all(struct msix *msix)
{
	for (unsigned int i = 0; i < msix->num_vectors; i++)
		msix_connect(msix, i, -1);
}

void msix_raise(struct msix *msix, unsigned int vector)
{
	pthread_mutex_lock(&msix->lock);
	if (vector < msix->num_vectors && msix->eventfds[vector] >= 0)
		eventfd_write(msix->eventfds[vector], 1);
	pthread_mutex_unlock(&msix->lock);
}
