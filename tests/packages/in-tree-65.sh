#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The newest rdma-core builds our provider without a warning, and runs on it.
# shellcheck source=tests/packages/common.sh
. "$EFA_SOURCE/tests/packages/common.sh"

cd "$WORK"
mkdir tree
tar -xf "$("$EFA_SOURCE/libibverbs/fetch-source" 65.0)"/*.orig.tar.* -C tree \
	--strip-components=1 --exclude=providers/efa
cp tree/debian/ibverbs-providers.symbols symbols
"$EFA_SOURCE/scripts/install-in-tree" tree/
cmp symbols tree/debian/ibverbs-providers.symbols || fail "65 does not list all that we export"
"$EFA_SOURCE/scripts/install-in-tree" "$WORK" 2>wrong.err && fail "any folder is taken for a tree"
assert_output wrong.err 'is not an rdma-core source tree'

quietly cmake -S tree -B build -G Ninja -DIN_PLACE=1 -DENABLE_WERROR=1 \
	-DNO_MAN_PAGES=1 -DNO_PYVERBS=1
quietly ninja -C build efa ibv_ud_pingpong
ours_is "$WORK/build/lib/libefa.so.1"
ping_pong "${unforced[@]}" build/bin/ibv_ud_pingpong
