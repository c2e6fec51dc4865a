#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# efasim-vm passes on arguments, environment, output and status; keeps the guest
# from this machine's files and network; and leaves nothing behind.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

odd=$'a b,c\'"$(d)\n*'
mkdir "$WORK/tmp" "$WORK/$odd"
export TMPDIR=$WORK/tmp ODD=$odd
cd "$WORK"

in_guest() {
	printf '%s\n' "$1" "$ODD" "$PWD" >"$1/seen"
	echo discarded >kept || exit
	echo "interfaces $(ls /sys/class/net)"
	echo "to stderr" >/dev/stderr
	head -c 1000000 /dev/zero
	sleep 1000 &
	exit 42
}

echo kept >kept
status=0
efasim-vm --fabric "$FABRIC" --share="$odd" -- \
	bash -c "$(declare -f in_guest); in_guest \"\$1\"" - "$odd" \
	>guest.out 2>guest.err || status=$?
((status == 42)) || fail "the status is $status"
[[ $(<"$odd/seen") == "$odd"$'\n'"$odd"$'\n'"$WORK" ]] || fail "text was changed"
[[ $(<kept) == kept ]] || fail "the guest wrote outside --share"
[[ $(<guest.err) == "to stderr" ]] || fail "stderr was changed"
assert_output guest.out '^interfaces lo$'
[[ $(tr -cd '\0' <guest.out | wc -c) == 1000000 ]] || fail "output was lost"

start_guest missing -- no-such-command
wait_host missing 127

start_guest crashed -- sh -c 'echo c >/proc/sysrq-trigger'
wait_host crashed 125
assert_output crashed.err 'Kernel panic'

start_guest stopped -- sh -c 'echo started; sleep 1000'
wait_until grep -q started stopped.out || fail "the guest did not start"
kill "${host_pids[stopped]}"
wait_host stopped 143

[[ -z $(ls -A tmp) ]] || fail "left behind: $(ls -A tmp)"
