#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The benchmark runs and reports what it was asked for. No figure is judged.
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

# bench ARG...
bench() {
	"$EFA_SOURCE/bench/run" --build "$EFA_BUILD" --rounds 1 "$@" >"$WORK/out" 2>&1
}

# refused WORDS COMMAND...
refused() {
	! "${@:2}" || fail "this should have failed: ${*:2}"
	assert_output out "$1"
}

number=' +[0-9]+\.[0-9]+x? \|'

bench headline --row '^wr_write/16/' || fail "$(<"$WORK/out")"
[ "$(grep -cE "^\| wr_write/16/(locked|td) +\|($number){5}$" "$WORK/out")" = 6 ] ||
	fail "two rows on three cards should have every figure: $(<"$WORK/out")"
assert_output out "^\| 0xefa4 +\| +2 \|$number"

bench control simulator --row '^qp/256$|^round_trip/16 ' || fail "$(<"$WORK/out")"
for row in 'create \(us\)' 'destroy \(system calls\)' 'resident \(KiB\)'; do
	assert_output out "^\| qp/256 $row +\|($number){3}$"
done
assert_output out "^\| round_trip/16 QPs \(us\) +\|$number"
assert_output out "^\| memory/16 hosts \(MiB each\) +\|$number"

refused 'selects no row' bench headline --row nothing
refused "no section 'tail'" bench tail
refused 'needs every section' bench --docs headline

# datapath LIBRARY OPTION...
datapath() {
	efasim --fabric "$FABRIC" "${@:2}" -- "$EFA_BUILD/bench/bench_datapath" \
		ours "$1" headline ^post_send/1/td 0 </dev/zero 3>/dev/null >"$WORK/out" 2>&1
}

refused 'is driven by' datapath "$EFA_BUILD/lib/libefa.so.1" --provider stock
refused 'kept every request in order' datapath "$EFA_BUILD/lib/libefa.so.1" --in-order
