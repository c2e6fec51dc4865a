#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: leavers.sh PROVIDER FIRST_SEED RUNS
#
# What a sender has posted arrives once, however it leaves.
HOST_TIMEOUT=$((100 + $3))
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

PROVIDER=$1
run_host all -- "$EFA_BUILD/tests/sim/sim_leavers" "$2" "$3" \
	"efasim --provider $PROVIDER --fabric $FABRIC --stats --quiet"

# The counters are those of the receiver and of each sender that kept its host.
assert_provider all
assert_counter all misuse -eq 0
assert_counter all messages -gt "$3"
assert_counter all recv_wrs -eq "$(counter all messages)"
assert_counter all rx_drops -gt 0
assert_counter all unsent_requests -eq 0
refute_output all.err discarded
echo "$3 seeded runs; $(counter all messages) messages arrived once"
