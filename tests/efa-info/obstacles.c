// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A preload for what the simulator does not stage. With DENY_OPEN set, the card
 * may not be opened; without, libibverbs has no driver for it.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include <infiniband/verbs.h>

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	errno = EACCES;
	return NULL;
}

struct ibv_device **ibv_get_device_list(int *count)
{
	typeof(ibv_get_device_list) *real =
		dlvsym(RTLD_NEXT, "ibv_get_device_list", "IBVERBS_1.1");

	return getenv("DENY_OPEN") ? real(count) :
				     calloc(1, sizeof(struct ibv_device *));
}
