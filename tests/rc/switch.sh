#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# What the switch needs of the card and of the loader, and what is explained.
. "$EFA_SOURCE/tests/lib.sh"

programs=$EFA_BUILD/tests/rc

run_host off -- "$programs/rc_process" 'the_switch*'
assert_output off.err 'no RC queue pairs.*EFA_RC=1'
assert_output off.err 'refused to register.*with EFA_RC=1, atomics'

export EFA_RC=1
run_host limits -- "$programs/rc_queues" 'creation*'
for words in 'no memory windows$' 'no XRC$' 'on-demand paging$' 'no UC .*qp_ex$'; do
	assert_output limits.err "$words"
done

run_host faults -- "$programs/rc_random" 1 16
for words in 'wrong lkey' 'has met a receive of' "receive's buffer" 'qp_access_flags forbid' \
	'its rkey, remote range' 'has refused a request'; do
	assert_output faults.err "provider: QP [0-9]+: .*$words"
done

# With no events from the card, the thread has to look for itself.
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
