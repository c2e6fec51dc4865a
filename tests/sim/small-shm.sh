#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# In a /dev/shm of 64 MiB, as containers have, jobs run; when it is full they
# are refused by name; and killed hosts cost nothing after the next run.
if [[ ${1-} != inside ]]; then
	exec unshare --map-root-user --mount "$0" inside
fi
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

mount -t tmpfs -o size=64m tmpfs /dev/shm
holder=$EFA_BUILD/tests/sim/sim_holder

assert_empty() {
	[[ -z $(ls -A /dev/shm) ]] || fail "left behind: $(ls -A /dev/shm)"
}

leave_free() {
	rm -f /dev/shm/filler
	fallocate -l $((($(stat -f -c %a /dev/shm) * $(stat -f -c %S /dev/shm)) - \
		$1 * 1024)) /dev/shm/filler
}

# Processes take their places until there is none; all that have one can talk.
leave_free $((16 * 1024))
run_host many -- "$holder" 200
rm /dev/shm/filler
assert_provider many
assert_counter many holders -ge 100
assert_counter many holders -lt 200
assert_counter many recv_wrs -eq "$(counter many holders)"
assert_output many.err '/dev/shm is full: each process needs [0-9]+ KiB'
assert_empty

# The benchmark has each host pass a message, and keeps them all until its end.
if [[ -x $EFA_BUILD/bench/bench_network ]]; then
	"$EFA_SOURCE/bench/run" --build "$EFA_BUILD" --rounds 1 simulator --row '/64 hosts' \
		>"$WORK/hosts.out" 2>&1 || fail '64 hosts do not fit'
	assert_output hosts.out 'round_trip/64 hosts'
	assert_empty
fi

# However little is left, it is a message and never a signal.
refusals=0
for kib in 0 4 16 24 32 64 128 192 256; do
	leave_free $kib
	status=0
	efasim --fabric "$FABRIC" -- "$holder" 1 2>"$WORK/full.err" || status=$?
	((status == 125)) || assert_counter full holders -eq 0
	assert_output full.err '/dev/shm.*(No space left|is full)'
	((status == 125)) && refusals=$((refusals + 1))
	rm /dev/shm/filler
	assert_empty
done
((refusals > 0 && refusals < 9)) || fail "efasim itself refused $refusals times"

# shellcheck disable=SC2016
FABRIC=killed start_host killed -- sh -c '"$1" 1; kill -KILL $PPID' - "$holder"
wait_host killed 137
[[ $(ls /dev/shm) == *fabric*host* ]] || fail 'nothing was left to clear'
run_host next -- true
assert_empty
