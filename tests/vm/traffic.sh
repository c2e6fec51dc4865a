#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: traffic.sh ours|stock MODEL
#
# Checked traffic under the real driver: between two processes of a guest, and
# then between the guest and an ordinary simulated host.
PROVIDER=$1
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

model=$2
exchange=$EFA_BUILD/tests/vm/vm-exchange
cases='UD SRD events read write'
# Neither the first generation nor the stock provider of release 44 can write.
if [[ $model == 0xefa0 || $PROVIDER-$EFA_RELEASE == stock-44.* ]]; then
	cases=${cases% write}
fi

in_guest() {
	"$exchange" first "$WORK/inside" &
	"$exchange" second "$WORK/inside"
	wait $!
	"$exchange" first "$WORK/across"
	echo "the driver counts $(</sys/class/infiniband/efa_0/ports/1/hw_counters/recv_wrs)"
}
export -f in_guest
export exchange WORK

# assert_parties NAME COUNT: so many programs there ran every case.
assert_parties() {
	[[ $(grep -cx "passed: $cases" "$WORK/$1.out") = "$2" ]] ||
		fail "$1 did not pass '$cases' $2 times"
	assert_provider "$1"
	assert_counter "$1" recv_wrs -ge $((300 * $2))
	assert_counter "$1" rdma_read_resp_bytes -ge $((100000 * $2))
	[[ $cases != *write ]] ||
		assert_counter "$1" rdma_write_recv_bytes -ge $((100000 * $2))
	assert_counter "$1" error_completions -eq 0
}

mkdir "$WORK/inside" "$WORK/across"
start_host peer --model "$model" --check -- "$exchange" second "$WORK/across"
run_guest guest --model "$model" --check -- "${NAMING_PROVIDER[@]}" in_guest
wait_host peer

assert_parties guest 3
assert_parties peer 1
assert_output guest.out "^the driver counts $(counter guest recv_wrs)\$"
