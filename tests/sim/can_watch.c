// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* For CMake: succeeds where a process may have a userfaultfd. */
#include <linux/userfaultfd.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	return syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY) < 0;
}
