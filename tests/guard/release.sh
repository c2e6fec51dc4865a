#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Beside a libibverbs of another release, our provider says so in one line and
# leaves the card and every efadv call to the stock one.
#
# usage: release.sh PROGRAM, which passes two messages over SRD
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

traffic=$1
ours=$(realpath "$EFA_BUILD/lib/libefa.so.1")
own_ibverbs=$(realpath "${EFA_STOCK%/*}/libibverbs.so.1")

# run_beside LIBIBVERBS LIBEFA COMMAND...: with those preloaded, the second of
# which may be empty, and binding every symbol.
run_beside() {
	# shellcheck disable=SC2016 # The inner shell expands these.
	run_host host --provider "$ours" -- bash -c '
		simulator=$(tr ": " "\n" <<<"$LD_PRELOAD" | grep efasim_preload)
		sanitizer=$(tr ": " "\n" <<<"$LD_PRELOAD" | grep "lib.san")
		LD_BIND_NOW=1 LD_PRELOAD=$sanitizer:$0:$1:$simulator exec "${@:2}"' "$@"
}

# said LIBIBVERBS RELEASE OUTCOME
said() {
	[[ $(grep '^libefa:' "$WORK/host.err") == \
		"libefa: built for rdma-core $EFA_RELEASE, but $1 is from $2; $3" ]] ||
		fail "no single line about $2"
}

# stepped_aside LIBIBVERBS RELEASE
stepped_aside() {
	local stock=${1%/*}/libefa.so.1

	said "$1" "$2" "using $stock until libefa is rebuilt"
	PROVIDER=stock EFA_STOCK=$stock assert_provider host
}

# A copy keeps the private symbol version, as 56.1 keeps that of 44.
other=$WORK/libibverbs.so.1.14.45.0
cp "$own_ibverbs" "$other"
cp "$own_ibverbs" "$WORK/libibverbs.so.1"
export LD_LIBRARY_PATH=${EFA_STOCK%/*}:${EFA_STOCK%/*}/libibverbs

# With no stock provider beside it, or with ours in that place
for link in absent libefa.so.1; do
	ln -s "$ours" "$WORK/$link"
	run_beside "$other" "$ours" "$EFA_PREFIX/bin/ibv_devices"
	said "$other" 45.0 'no stock provider lies beside it, so rebuild libefa'
	rm "$WORK/$link"
done

# Preloaded, and then found by the loader, as a program that links it finds an
# installed one
cp "$EFA_STOCK" "$WORK/libefa.so.1"
for preloaded in "$ours" ''; do
	LD_LIBRARY_PATH=${ours%/*}:$LD_LIBRARY_PATH run_beside "$other" "$preloaded" "$traffic"
	stepped_aside "$other" 45.0
	assert_counter host recv_wrs -eq 2
done

# Installed as libibverbs' driver. This copy has lost its folder of drivers, and
# so takes ours from the search path.
LC_ALL=C sed -i 's,/lib%s-rdmav,/nil%s-rdmav,' "$other"
LD_LIBRARY_PATH=${ours%/*} run_beside "$other" '' "$EFA_PREFIX/bin/ibv_devinfo"
stepped_aside "$other" 45.0

# The second name does not tell its release, so the symbol version decides.
for ibverbs in "$own_ibverbs" "$WORK/libibverbs.so.1"; do
	run_beside "$ibverbs" "$ours" "$traffic"
	refute_output host.err '^libefa:'
	assert_provider host
done
unset LD_LIBRARY_PATH

# The real thing: the newest provider under the distribution's libfabric.
if [[ $EFA_STACK == latest ]]; then
	export ASAN_OPTIONS=detect_leaks=0 # It leaks.
	other=$(realpath "$(cc -print-file-name=libibverbs.so.1)")
	run_beside "$other" "$ours" /usr/bin/fi_info -p efa
	stepped_aside "$other" "${other##*.so.1.??.}"
	assert_output host.out 'type: FI_EP_RDM'
	cp "$other" "${other%/*}/libefa.so.1" "$WORK"
	mv "$WORK/${other##*/}" "$WORK/libibverbs.so.1"
	run_beside "$WORK/libibverbs.so.1" "$ours" /usr/bin/fi_info -p efa
	stepped_aside "$WORK/libibverbs.so.1" 'another release'
fi
