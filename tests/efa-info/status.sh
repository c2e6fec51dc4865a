#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# efa-info explains status codes, and refuses wrong command lines.
# shellcheck source=tests/efa-info/common.sh
. "$EFA_SOURCE/tests/efa-info/common.sh"

for code in 14 014 0xe 0XE ' 14 '; do
	ends 0 efa-info --json --status "$code"
	holds '.vendor_err == 14 and .wc_status == "IBV_WC_REM_OP_ERR"'
done
ends 0 efa-info --status=14
assert_output info.out '^meaning +.*no address handle'

for code in {0..15} 18; do
	ends 0 efa-info -j -s "$code"
	holds ".vendor_err == $code and (.meaning | length > 0)"
done
for code in 16 17 19 4100 4294967310 99999999999999999999; do
	ends 1 efa-info --status $code
	assert_output info.err "^efa-info: $code is no known status"
done
for code in '' -1 14x 0x fourteen 1.4; do
	ends 2 efa-info --status "$code"
	assert_output info.err 'takes a number'
done

ends 2 efa-info --nonsense
ends 2 efa-info efa0 efa1
ends 2 efa-info --status 14 efa0
ends 1 sh -c 'efa-info --status 14 >/dev/full'
assert_output info.err 'No space left'
