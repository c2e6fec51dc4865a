#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# ./dev card fails with no card, and on a card that counts no traffic.
# shellcheck source=../lib.sh
. "$EFA_SOURCE/tests/lib.sh"

! SYSFS_PATH=$WORK "$EFA_SOURCE/dev" card >"$WORK/none.out" 2>&1 ||
	fail "it passed with no card"
assert_output none.out 'no EFA card'
[ "$(wc -l <"$WORK/none.out")" = 1 ] || fail "that took more than one line"

# Programs find the simulated card by netlink; the script reads this copy.
card=$WORK/class/infiniband/efa_0
mkdir -p "$card/device" "$card/ports/1/hw_counters"
echo pci:v00001D0Fd0000EFA1 >"$card/device/modalias"
echo 7 >"$card/ports/1/hw_counters/tx_pkts"
start_host idle -- env SYSFS_PATH="$WORK" "$EFA_SOURCE/tests/card/run" "$EFA_BUILD"
wait_until grep -qsE '^(FAILED|passed) ' "$WORK/idle.out" || fail "no case ended"
assert_output idle.out '^FAILED +ours messages/'
assert_output idle.err 'no traffic crossed the card'
