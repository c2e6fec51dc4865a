#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Runs the tests that need a card, on both providers.
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"
programs=$EFA_BUILD/tests/launcher

for PROVIDER in ours stock; do
	run_host process -- "$programs/launcher_process"
	assert_output process.err 'PASSED  \] 10 test'
	assert_provider process
	assert_counter process recv_wrs -gt 0

	for methods in 0 1; do
		run_host kernel --set ioctl_methods=$methods \
			--set memlock_limit=1048576 -- "$programs/launcher_kernel"
		assert_output kernel.err 'PASSED  \] 9 test'
		assert_provider kernel
		assert_output kernel.err 'locked-memory limit .* of 1048576'
		assert_output kernel.err 'going from RESET to INIT needs IBV_QP_PORT'
	done
done
