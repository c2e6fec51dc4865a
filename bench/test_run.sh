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

bench control simulator --row '^qp/256$|^round_trip/(16|300) ' || fail "$(<"$WORK/out")"
for row in 'create \(us\)' 'destroy \(system calls\)' 'resident \(KiB\)'; do
	assert_output out "^\| qp/256 $row +\|($number){3}$"
done
assert_output out "^\| round_trip/16 QPs \(us\) +\|$number"
assert_output out "^\| round_trip/300 waiting sends \(us\) +\|$number"
assert_output out "^\| ibv_reg_mr/300 regions \(us\) +\|$number"
assert_output out "^\| memory/16 hosts \(MiB each\) +\|$number"

printf '0xefa1\ta/1/locked\t%s\t%s\n' stock 1 stock 8 stock 8 stock 90 ours 1 >"$WORK/samples"
printf '0xefa1\ta/1/td\t%s\t%s\n' stock 6 ours 3 >>"$WORK/samples"
awk -F '\t' -v section=others -f "$EFA_SOURCE/bench/samples.awk" \
	-f "$EFA_SOURCE/bench/tables.awk" "$WORK/samples" >"$WORK/out"
# Outliers go, the mean of 8x and 2x is 4x, and the worst row comes first.
assert_output out '^\| 0xefa1 +\| +2 \| +4.00x \| +a/1/td \| +2.00x \|$'
[[ $(sed -n 3p "$WORK/out") = '| a/1/td '* ]] || fail "not sorted: $(<"$WORK/out")"

refused 'selects no row' bench headline --row nothing
refused "no section 'tail'" bench tail
refused 'needs every card' bench --docs --row send
refused 'only the headline section' bench --card own others
SYSFS_PATH=$WORK refused 'no EFA card' bench --card own

# This card is slower than the first wait for it, so trials must be repeated.
run_host slow --fault delay=3ms -- "$EFA_SOURCE/bench/run" --build "$EFA_BUILD" \
	--rounds 1 --card own --row ^poll_send/16/td
assert_output slow.out "^\| poll_send/16/td +\|($number){5}$"
# Each provider takes 4 turns, of 6 trials of 256 sends.
assert_counter slow send_wrs -gt $((2 * 4 * 6 * 256))

# datapath LIBRARY OPTION...
datapath() {
	efasim --fabric "$FABRIC" "${@:2}" -- "$EFA_BUILD/bench/bench_datapath" \
		ours "$1" headline ^post_send/1/td 0 </dev/zero 3>/dev/null >"$WORK/out" 2>&1
}

refused 'is driven by' datapath "$EFA_BUILD/lib/libefa.so.1" --provider stock
refused 'kept every request in order' datapath "$EFA_BUILD/lib/libefa.so.1" --in-order
