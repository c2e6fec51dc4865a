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
assert_output instance.out "^ours: $2 passed, $((35 - $2)) skipped, 0 failed\$"
assert_output instance.out "^stock: $3 passed, $((35 - $3)) skipped, 0 failed\$"
# The cases that run first are the rows that the docs mark as unverified.
# shellcheck disable=SC2016 # The quotes are Markdown's.
marked=$(sed -n 's/^| .*(unverified).* `\(.*\)`: `\(.*\)` |$/\1\/\2/p' \
	"$EFA_SOURCE/docs/differences.md" | sort)
first=$(sed -n '/ ours exchange/q; s/^passed  ours //p' "$WORK/instance.out" | sort)
[[ $marked && $first == "$marked" ]] || fail "it began with '$first', not with '$marked'"
assert_output instance.out "^benchmark: $4 rows measured"
