#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: habits.sh PROVIDER HABIT...
#
# Each habit of habit.c works and ends. "valgrind" is the plain one under that.
HOST_TIMEOUT=60
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

PROVIDER=$1
export FABRIC_FILE=/dev/shm/efasim-$EUID-fabric-$FABRIC
program=$EFA_BUILD/tests/sim/sim_habit
cd "$WORK"

for habit in "${@:2}"; do
	command=("$program" "$habit")
	[[ $habit != valgrind ]] ||
		command=(valgrind --quiet --error-exitcode=9 "$program" plain)
	run_host "$habit" --check -- "${command[@]}"
	assert_output "$habit.out" '^worked$'
	assert_provider "$habit"
	assert_counter "$habit" recv_wrs -gt 0
	case $habit in
	locks_all_memory) assert_counter "$habit" fabric_kib -lt 1024 ;;
	changes_root) assert_output "$habit.err" 'ibv_create_comp_channel: .* /proc' ;;
	esac
done
