// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Claims on slots, which the kernel ends when their thread dies. */
#include <sys/syscall.h>
#include <unistd.h>

#include "fabric/tenancy.h"

uint32_t tenancy_begin(struct tenancy *tenancy, tenant_t *tenant, uint64_t old)
{
	uint32_t generation =
		tenant_generation(old) % (TENANT_GENERATIONS - 1) + 1;

	if (tenant_lives(old))
		return 0;

	/* The list stays private: only the futex is where peers can write. */
	tenancy->entry.next = &tenancy->head.list;
	tenancy->head.list.next = &tenancy->entry;
	tenancy->head.futex_offset =
		(long)((uintptr_t)tenant - (uintptr_t)&tenancy->entry);
	syscall(SYS_set_robust_list, &tenancy->head, sizeof(tenancy->head));

	tenancy->value = (uint64_t)generation << 32 | (uint32_t)gettid();
	if (!atomic_compare_exchange_strong(tenant, &old, tenancy->value))
		return 0;
	tenancy->tenant = tenant;
	return generation;
}

void tenancy_end(struct tenancy *tenancy)
{
	uint64_t mine = tenancy->value;

	if (tenancy->tenant)
		atomic_compare_exchange_strong(tenancy->tenant, &mine,
					       mine >> 32 << 32);
	tenancy->tenant = NULL;
	tenancy->head.list.next = &tenancy->head.list;
	if ((pid_t)tenancy->value == gettid())
		syscall(SYS_set_robust_list, NULL, sizeof(tenancy->head));
}
