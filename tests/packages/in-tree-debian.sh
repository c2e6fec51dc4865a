#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Debian's source package of rdma-core builds with our provider inside it.
# shellcheck source=tests/packages/chroot.sh
. "$EFA_SOURCE/tests/packages/chroot.sh"

private_apt_update "$WORK/apt" deb-src bookworm
(cd "$SHARE" && private_apt "$WORK/apt" apt-get -qq source --download-only rdma-core)
DESTDIR=$SHARE/efasim cmake --install "$EFA_BUILD/sim/launcher" --prefix /usr/local
DESTDIR=$SHARE/efasim cmake --install "$EFA_BUILD/sim/preload" --prefix /usr/local
chroot_run "$(chroot_image bookworm build-essential cmake cython3 debhelper dh-python \
	libnl-3-dev libnl-route-3-dev libsystemd-dev libudev-dev ninja-build pandoc \
	pkg-config python3-dev python3-docutils systemtap-sdt-dev valgrind)" in-tree.sh
