#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The random RC program must print the same on Linux's Soft-RoCE, on ours over
# the real efa.ko, and on ours in the simulator.
# shellcheck source=tests/vm/lib.sh
. "$(dirname "$0")/../vm/lib.sh"

export EFA_RC=1 WORK
export program=$EFA_BUILD/tests/rc/rc_random seeds='1 2 3' rounds=32

# transcript NAME [soft-roce]
transcript() {
	local seed
	for seed in $seeds; do
		"$program" "$seed" $rounds "${@:2}"
	done >"$WORK/$1.txt"
}

in_guest() {
	PATH=$PATH:/usr/sbin
	naming_provider transcript real
	xargs -I @ /run/efasim/busybox insmod /run/efasim/modules/@.ko </run/efasim/modules/spare
	ip link add d0 type dummy
	ip address add 192.0.2.1/24 dev d0
	ip link set d0 up
	rdma link add rxe0 type rxe netdev d0
	transcript rxe soft-roce
	rdma statistic show link rxe0/1
}
export -f transcript in_guest

run_host simulated --quiet -- bash -ec 'transcript simulated'
run_host software --quiet --set rdma_read=0 --set rdma_write=0 -- bash -ec 'transcript software'
start_guest guest --quiet -- bash -ec in_guest
wait_host guest

assert_output guest.out 'rcvd_pkts [0-9]{4}'
for host in simulated software guest; do
	assert_provider $host
	assert_counter $host recv_wrs -ge 1000
	assert_counter $host misuse -eq 0
done

# For four faults Soft-RoCE has other statuses than InfiniBand; see docs/rc.md.
awk -F ': ' -v OFS=': ' '
	function mend(theirs, ours) { if ($2 == theirs) $2 = ours }
	/^round/ { fault = $2; mended = 0 }
	fault ~ /^(lkey|local bounds)$/ && /^  request/ && $2 !~ /^success/ && !mended++ {
		mend("Work Request Flushed Error", "local protection error")
	}
	fault == "small receive" {
		mend("remote operation error", "remote invalid request error")
		mend("local QP operation error", "local length error")
	}
	fault ~ /^receive.s lkey$/ { mend("local QP operation error", "local protection error") }
	{ print }' "$WORK/rxe.txt" >"$WORK/expected.txt"
for name in simulated software real; do
	diff -u "$WORK/expected.txt" "$WORK/$name.txt" | head -n 60 ||
		fail "$name differs from Soft-RoCE"
done
echo "$(wc -l <"$WORK/rxe.txt") lines agree"
