# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Helpers for tests that boot guests. A guest is a host of tests/lib.sh, which
# shares $WORK and also leaves its kernel log in $WORK/NAME.kernel.out.
HOST_TIMEOUT=500

# shellcheck source=../lib.sh
. "$EFA_SOURCE/tests/lib.sh"

# --stats cannot see into a guest. NAMING_PROVIDER, before its command or exported
# function, names each libefa that gets loaded there, for assert_provider.
naming_provider() {
	LD_DEBUG=libs LD_DEBUG_OUTPUT=/run/efasim/loaded "$@"
	providers_loaded /run/efasim/loaded.* >&2
}
export -f naming_provider providers_loaded
# shellcheck disable=SC2034 # The tests use it.
NAMING_PROVIDER=(bash -ec 'naming_provider "$@"' guest)

# start_guest NAME [OPTION...] -- COMMAND...
start_guest() {
	local name=$1
	shift
	timeout --kill-after=5 "$HOST_TIMEOUT" efasim-vm --provider "$PROVIDER" \
		--fabric "$FABRIC" --stats --share "$WORK" \
		--kernel-log "$WORK/$name.kernel.out" "$@" \
		>"$WORK/$name.out" 2>"$WORK/$name.err" &
	host_pids["$name"]=$!
}

# wait_guest NAME: it must succeed, with the card unabused and no warning from
# the kernel, other than that we built the module ourselves.
wait_guest() {
	wait_host "$1"
	assert_counter "$1" misuse -eq 0
	assert_output "$1.kernel.out" 'efa_0: IB device registered'
	grep -v 'efa: loading out-of-tree module' "$WORK/$1.kernel.out" >"$WORK/$1.log"
	refute_output "$1.log" '^<[0-4]>'
}

run_guest() {
	start_guest "$@"
	wait_guest "$1"
}
