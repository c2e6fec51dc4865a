#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Beside a libibverbs of another release, our provider says so in one line and
# leaves the card to the stock one.
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

ours=$EFA_BUILD/lib/libefa.so.1
devinfo=$EFA_PREFIX/bin/ibv_devinfo
own_ibverbs=$(realpath "${EFA_STOCK%/*}/libibverbs.so.1")

# run_beside LIBIBVERBS: ibv_devinfo with that library, binding every symbol.
run_beside() {
	# shellcheck disable=SC2016 # The inner shell expands these.
	run_host host --provider "$ours" -- bash -c \
		'LD_BIND_NOW=1 LD_PRELOAD=$0:$LD_PRELOAD exec "$1"' "$1" "$devinfo"
}

# refuses LIBIBVERBS RELEASE
refuses() {
	run_beside "$1"
	[[ $(grep '^libefa:' "$WORK/host.err") == \
		"libefa: built for rdma-core $EFA_RELEASE, but $1 is from $2; rebuild libefa for it" ]] ||
		fail "no single line about $2"
	refute_output host.err "^provider $(realpath "$ours")"
	assert_output host.err '^provider .*libefa\.so'
}

# A copy keeps the private symbol version, as 56.1 keeps that of 44.
cp "$own_ibverbs" "$WORK/libibverbs.so.1.14.45.0"
cp "$own_ibverbs" "$WORK/libibverbs.so.1"
export LD_LIBRARY_PATH=${EFA_STOCK%/*}:${EFA_STOCK%/*}/libibverbs
refuses "$WORK/libibverbs.so.1.14.45.0" 45.0

# The second name does not tell its release, so the symbol version decides.
for ibverbs in "$own_ibverbs" "$WORK/libibverbs.so.1"; do
	run_beside "$ibverbs"
	refute_output host.err '^libefa:'
	assert_provider host
done
unset LD_LIBRARY_PATH

# The real thing: the newest provider in the distribution's libibverbs.
if [[ $EFA_STACK == latest ]]; then
	devinfo=/usr/bin/ibv_devinfo
	other=$(realpath "$(cc -print-file-name=libibverbs.so.1)")
	refuses "$other" "${other##*.so.1.??.}"
	cp "$other" "$WORK/libibverbs.so.1"
	refuses "$WORK/libibverbs.so.1" 'another release'
fi
