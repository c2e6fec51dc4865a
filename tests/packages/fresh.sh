#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: fresh.sh demo|test
#
# That command of ./dev works alone, for an ordinary user with sudo, in a fresh
# clone on a clean Debian 12.
# shellcheck source=tests/packages/chroot.sh
. "$EFA_SOURCE/tests/packages/chroot.sh"

chroot_run "$(chroot_image bookworm)" fresh-clone.sh "$1" >"$WORK/dev.out" 2>&1 ||
	fail "./dev $1 failed"
assert_output dev.out '^Using sudo to install .* libibverbs-dev'
if [[ $1 == demo ]]; then
	assert_output dev.out '^ +efa0\s'
	assert_output dev.out '^10000 iters in '
	assert_output dev.out '^4 ranks: 1048576 of 1048576 numbers arrived intact$'
else
	assert_output dev.out '^SKIPPED: the latest stack needs micromamba'
	assert_output dev.out '^100% tests passed, 0 tests failed out of [0-9]{2,}$'
fi
tail -n 20 "$WORK/dev.out"
