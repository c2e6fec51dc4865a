#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# RDMA reaches the right bytes through each form of page list. The driver's
# debug messages show that it really sent each form.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

in_guest() {
	echo "module efa func *pbl* +p" >/proc/dynamic_debug/control
	"$EFA_BUILD/tests/vm/vm-page-lists"
}
export -f in_guest

run_guest guest --check -- bash -ec in_guest
assert_output guest.out '^4 regions checked$'
assert_output guest.log 'inline_pbl_array - pages\[[2-4]\]'
assert_output guest.log 'pbl continuous'
assert_output guest.log 'pbl indirect .* chunks\[[2-9]\]'
