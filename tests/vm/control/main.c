// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sets up the fixture on the first card, and runs everything. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "control.h"

struct fixture f;

static void find_device(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	static char path[IBV_SYSFS_PATH_MAX];

	if (!devices || !devices[0]) {
		puts("there is no card");
		exit(1);
	}
	snprintf(path, sizeof(path), "/dev/infiniband/%s",
		 devices[0]->dev_name);
	f.path = path;
	ibv_free_device_list(devices);
}

/* The last page is merely inaccessible, so that no other mapping takes it. */
static void map_memory(void)
{
	uint8_t *pages = mmap(NULL, 10UL * PAGE, PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED || mprotect(pages, 9UL * PAGE, PROT_READ) ||
	    mprotect(pages, 8UL * PAGE, PROT_READ | PROT_WRITE)) {
		perror("mmap");
		exit(1);
	}
	f.memory = (uintptr_t)pages;
	f.read_only = f.memory + 8UL * PAGE;
	f.unmapped = f.read_only + PAGE;
}

static void make_objects(void)
{
	MAKE(get_context);
	f.fd = c.fd;
	f.sub_cqs = c.tail_out.context.sub_cqs_per_cq;
	MAKE(query_gid);
	memcpy(f.gid, c.out.gid.gid, sizeof(f.gid));
	f.channel = (int)MAKE(create_channel);
	f.pd = MAKE(alloc_pd);
	f.mr = MAKE(reg_mr);
	f.cq = MAKE(create_cq);
	f.qp = MAKE(create_qp);
	MAKE(modify_qp);
	create_counter();
	f.counter = submit() ? NO_SUCH : new_handle();
}

int main(void)
{
	setlinebuf(stdout);
	find_device();
	map_memory();
	make_objects();
	run_table();
	run_sequences();
	return 0;
}
