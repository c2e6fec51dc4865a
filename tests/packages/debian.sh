#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: debian.sh bookworm|trixie PACKAGES
#
# The .deb files work in a clean Debian. Those for trixie are built there first.
# shellcheck source=tests/packages/chroot.sh
. "$EFA_SOURCE/tests/packages/chroot.sh"

if [[ $1 == bookworm ]]; then
	cp "$2"/debian/*.deb "$SHARE"
else
	cp "$2"/libefa-*.tar.gz "$SHARE"
	cp "$EFA_BUILD/lib/libefa.so.1" "$SHARE/libefa-for-44.so"
	cp -r "$("$EFA_SOURCE/libibverbs/fetch-source" 56.1)/src" "$SHARE/rdma-core"
	mapfile -t tools < <(cat "$EFA_SOURCE"/deps/{build,package}.txt)
	chroot_run "$(chroot_image trixie "${tools[@]}")" build-deb.sh
fi
chroot_run "$(chroot_image "$1")" install-deb.sh "$1"
