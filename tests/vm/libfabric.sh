#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: libfabric.sh ours|stock
#
# libfabric passes checked messages of up to 1 MiB under the real driver.
PROVIDER=$1
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

in_guest() {
	local pingpong=(fi_pingpong -p efa -e rdm -c -I 5)

	"${pingpong[@]}" -B 9000 &
	until port_has_state 9000 0A; do
		kill -0 $!
		sleep 0.2
	done
	"${pingpong[@]}" -P 9000 127.0.0.1
	wait $!
}
export -f in_guest port_has_state
export FI_EFA_ENABLE_SHM_TRANSFER=0

run_guest guest --check -- "${NAMING_PROVIDER[@]}" in_guest
assert_output guest.out '^1m +5 +=5 '
assert_counter guest recv_wrs -ge 50
assert_counter guest recv_bytes -ge 10000000
assert_provider guest
