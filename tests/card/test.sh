#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: test.sh simulated|guest OURS STOCK ROWS OPTION...
#
# tests/card/run, with a simulated host or a guest standing in for an instance:
# so many cases pass with each provider, and so many rows are measured.
# shellcheck source=../vm/lib.sh
. "$EFA_SOURCE/tests/vm/lib.sh"

run=("$EFA_SOURCE/tests/card/run" "$EFA_BUILD" --rounds 1)
if [ "$1" = guest ]; then
	HOST_TIMEOUT=1700
	run_guest instance --check "${@:5}" -- "${run[@]}"
else
	run_host instance --check "${@:5}" -- "${run[@]}"
fi
assert_output instance.out "^ours: $2 passed, $((33 - $2)) skipped, 0 failed\$"
assert_output instance.out "^stock: $3 passed, $((33 - $3)) skipped, 0 failed\$"
assert_output instance.out "^benchmark: $4 rows measured"
