#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: rpm.sh PACKAGES
#
# The .rpm files take over and give back, as far as Debian 12 can show that.
# shellcheck source=tests/packages/chroot.sh
. "$EFA_SOURCE/tests/packages/chroot.sh"

cp -r "$1"/{redhat,suse} "$SHARE"
chroot_run "$(chroot_image bookworm gcc ibverbs-providers ibverbs-utils libc6-dev \
	libfabric-bin libibverbs-dev libjson-c5 pkgconf rpm)" install-rpm.sh
