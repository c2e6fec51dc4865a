#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The verbs programs in examples/.
# shellcheck source=tests/clients/common.sh
. "$(dirname "$0")/common.sh"

PATH=$EFA_BUILD/examples:$PATH

# two_hosts PROGRAM COUNTER LEAST SERVER_OUTPUT
two_hosts() {
	run_pair --check -- "$1" server 127.0.0.1 @PORT@ -- "$1" client 127.0.0.1 @PORT@
	crossed client "$2" "$3"
	assert_output server.out "$4"
}

# order NAME PROGRAM STATUS OPTION...
order() {
	start_host "$1" --check "${@:4}" -- "$2"
	wait_host "$1" "$3"
	crossed "$1" recv_wrs 16
}

assumed() {
	local seed
	order lucky order_assumed 0 --in-order
	assert_output lucky.out '^SRD may reorder\.$'
	order first order_assumed 1
	seed=$(sed -n 's/.*--seed \([0-9]*\) repeats.*/\1/p' first.err)
	order again order_assumed 1 --seed "$seed"
	cmp first.out again.out || fail "seed $seed gave two orders"
}

restored() {
	order host order_restored 0 "$@"
	assert_output host.out '^SRD may reorder\.$'
}

try two_hosts srd_pingpong send_wrs 1000 '^1000 round trips$'
try assumed
try restored --in-order
try restored
# Release 44's own provider has no RDMA write.
if [[ $PROVIDER-$EFA_RELEASE == stock-44.0 ]]; then
	finish 4
else
	try two_hosts rdma_write rdma_write_bytes $((1 << 20)) '^checked 262144 words$'
	finish 5
fi
