// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Copies between the program's memory and the slots. The kernel makes them, so
 * bad memory is an error and not a signal.
 */
#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "fabric/layout.h"

payload_t port_payload(const struct port *port, unsigned int slot)
{
	return fabric_offset(port->fabric, port->shared->slots[slot]);
}

void *port_map(const struct port *port, payload_t payload)
{
	return (uint8_t *)port->fabric->shared + payload;
}

/* qemu-user lacks the quicker calls, and some containers forbid them. */
static long copy_through_file(const struct port *port, long call,
			      const struct iovec *memory, payload_t payload)
{
	int fd = fabric_borrow_fd(port->fabric);
	long done;

	if (fd < 0)
		return -1;
	done = syscall(call, fd, memory->iov_base, memory->iov_len, payload);
	fabric_return_fd(fd);
	return done;
}

/* A process needs no ptrace right to reach its own memory. */
static bool copy(const struct port *port, bool load, struct iovec memory,
		 payload_t payload)
{
	struct iovec slots = { port_map(port, payload), memory.iov_len };
	long done = syscall(load ? SYS_process_vm_writev : SYS_process_vm_readv,
			    port->tid, &memory, 1UL, &slots, 1UL, 0UL);

	if (done < 0 && errno != EFAULT)
		done = copy_through_file(port,
					 load ? SYS_pwrite64 : SYS_pread64,
					 &memory, payload);
	return done == (long)memory.iov_len;
}

bool port_load(const struct port *port, payload_t to, const void *from,
	       size_t length)
{
	return copy(port, true, (struct iovec){ (void *)from, length }, to);
}

bool port_store(const struct port *port, void *to, payload_t from,
		size_t length)
{
	return copy(port, false, (struct iovec){ to, length }, from);
}
