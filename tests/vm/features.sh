#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: features.sh ours|stock COUNT
#
# All COUNT cases of features.c pass on the newest model.
PROVIDER=$1
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

run_guest guest --model 0xefa4 --check -- "${NAMING_PROVIDER[@]}" \
	"$EFA_BUILD/tests/vm/vm-features" "$1"
[[ $(grep -c '^passed ' "$WORK/guest.out") == "$2" ]] || fail "not $2 cases"
assert_provider guest
assert_counter guest recv_wrs -ge 400
