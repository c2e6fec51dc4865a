#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: run.sh BUILD_FOLDER
#
# Cross-builds everything for aarch64, and runs the provider's tests under QEMU.
# That shows the code and its layouts to be right, but not Arm's memory order.
set -euo pipefail
# shellcheck source=scripts/apt.sh
. "$EFA_SOURCE/scripts/apt.sh"

build=$1
packages=(ibverbs-providers libcmocka-dev libcmocka0 libibverbs-dev libibverbs1
	libjson-c-dev libjson-c5 libnl-3-200 libnl-route-3-200 systemtap-sdt-dev)
root=${XDG_CACHE_HOME:-$HOME/.cache}/libefa/arm64-$(cksum <<<"${packages[*]}" | cut -d ' ' -f 1)
# QEMU has no RDMA netlink, without which stock 44 does not know the newer cards.
tests='^arm/(verbs/.*/ours|differential/|robust/(fences|corners|model))'
least_tests=15

unpack_packages() {
	local deb

	rm -rf "$root.new"
	mkdir -p "$root.new/usr/lib"
	cd "$root.new"
	ln -s usr/lib lib
	private_apt_update "$PWD/apt" deb bookworm arm64
	private_apt "$PWD/apt" apt-get -qq -o APT::Architectures::=arm64 download \
		"${packages[@]/%/:arm64}"
	for deb in *.deb; do
		dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink --no-same-owner
	done
	rm -r apt ./*.deb
	mv "$root.new" "$root"
}

mkdir -p "${root%/*}"
(
	flock 9
	[[ -d $root ]] || unpack_packages
) 9>"$root.lock"

rm -f "$build/bin/efasim"
cmake -S "$EFA_SOURCE" -B "$build" -G Ninja --toolchain "$EFA_SOURCE/tests/arm/toolchain.cmake" \
	-DEFA_STACK=arm -DVERBS_PREFIX="$root/usr" -DENABLE_WERROR=ON
cmake --build "$build"
readelf -h "$build/lib/libefa.so.1" | grep 'Machine: *AArch64'
ln -sf "$EFA_SOURCE/tests/arm/efasim" "$build/bin/efasim"

count=$(ctest --test-dir "$build" -N -L quick -R "$tests" | sed -n 's/^Total Tests: //p')
if ((count < least_tests)); then
	echo "only $count tests match $tests" >&2
	exit 1
fi
NATIVE_EFASIM=$EFA_BIN/efasim exec ctest --test-dir "$build" -L quick -R "$tests" \
	-j "$(nproc)" --output-on-failure
