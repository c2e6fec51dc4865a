#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: crowd.sh PROVIDER kill|stop|fork COUNT TIMEOUT_MS [EFASIM_OPTION...]
#
# Hosts talk, all to all, while COUNT of them are killed or stopped, or while
# they start COUNT children.
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

PROVIDER=$1
mode=$2 count=$3 timeout_ms=$4
shift 4
file=/dev/shm/efasim-$EUID-fabric-$FABRIC

cd "$WORK"
"$EFA_BUILD/tests/sim/sim_crowd" "$mode" "$count" "$timeout_ms" "$file" \
	efasim --provider "$PROVIDER" --fabric "$FABRIC" --stats --quiet \
	--set timeout_ms="$timeout_ms" "$@" -- "$EFA_BUILD/tests/sim/sim_member" \
	>crowd.err 2>&1 || fail 'the crowd came to harm'

assert_counter crowd disturbed -ge "$count"
assert_counter crowd messages -gt 0
for host in seat0 seat1 seat2; do
	assert_provider $host
	assert_counter $host misuse -eq 0
	for name in send_wrs recv_wrs rdma_write_wrs rdma_read_wrs; do
		assert_counter $host $name -gt 0
	done
done
# Room for all that nine members can have in flight: the dead must give way to
# those that follow them.
assert_counter crowd fabric_kib -le $((9 * 8 * 2 * 320))
[[ ! -e $file ]] || fail "$file was left behind"
if [[ $mode == kill ]]; then
	for name in killed_{program,launcher,both,at_start} orphaned execs \
		status_9 status_13; do
		assert_counter crowd "$name" -gt 0
	done
fi
cat crowd.err
