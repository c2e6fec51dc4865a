#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: probe.sh MODEL
#
# efa.ko binds to the card, hears from it, lets it go and binds again. Nothing
# of ours is loaded into any program of the guest.
PROVIDER=stock
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

model=$1

in_guest() {
	local card=/sys/class/infiniband/efa_0 busybox=/run/efasim/busybox

	echo "preload '${LD_PRELOAD:-}'"
	echo "id $(<$card/device/vendor):$(<$card/device/device)"
	ibv_devices
	until (($(<$card/hw_counters/keep_alive_rcvd) >= 2)); do
		sleep 0.2
	done
	echo "failed commands $(<$card/hw_counters/cmds_err)"

	$busybox rmmod efa
	[[ ! -e $card ]]
	$busybox insmod /run/efasim/efa.ko
	ibv_devinfo
}
export -f in_guest

run_guest guest --model "$model" -- env -u LD_PRELOAD bash -ec in_guest
assert_output guest.out "^preload ''\$"
assert_output guest.out "^id 0x1d0f:$model\$"
assert_output guest.out '^ +efa_0\s+[0-9a-f]{16}$'
assert_output guest.out '^failed commands 0$'
assert_output guest.out "vendor_part_id:\s+$((model))\$"
assert_output guest.out PORT_ACTIVE
assert_counter guest cmds_err -eq 0
[[ $(grep -c 'IB device registered' "$WORK/guest.log") = 2 ]] ||
	fail "the driver did not bind twice"
