#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# What the switch needs of the card and of the loader, and what is said without it.
. "$EFA_SOURCE/tests/lib.sh"

programs=$EFA_BUILD/tests/rc

start_host off -- "$programs/rc_random" 1 1
wait_host off 1
assert_output off.err 'EFA has no .*EFA_RC=1'

# With no events from the card, the thread has to look for itself.
export EFA_RC=1
run_host eventless --set cq_notifications=0 --devices 2 -- "$programs/rc_promises" 1 'p2*'
assert_provider eventless
assert_counter eventless recv_wrs -ge 30

start_host small --set max_cqe=128 -- "$programs/rc_random" 1 1
wait_host small 1
assert_output small.err 'EFA_RC cannot start'

# The provider is not preloaded here, so only its thread keeps it.
library=$EFA_BUILD/lib/libefa.so.1
# shellcheck disable=SC2016 # The host's shell expands it.
run_host unload -- bash -c 'LD_PRELOAD=$(tr ": " "\n\n" <<<"$LD_PRELOAD" | grep -v "/libefa\.so" | xargs) exec "$@"' \
	unload "$programs/rc_unload" "$library"
assert_output unload.out '^still loaded$'
