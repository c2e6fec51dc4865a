# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# What the tests of efa-info share.
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

# ends STATUS COMMAND...: leaves its output in info.out and info.err.
ends() {
	local status=0

	"${@:2}" >"$WORK/info.out" 2>"$WORK/info.err" || status=$?
	((status == $1)) || fail "'${*:2}' ended with $status, not $1"
}

# holds FILTER: it is true of the JSON in info.out.
holds() {
	jq -e "$1" "$WORK/info.out" >/dev/null || fail "not true: $1"
}
