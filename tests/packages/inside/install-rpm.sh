#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Installs, uses and removes the .rpm files of each family. rpm does not know
# Debian's packages, so it cannot check their dependencies here.
# shellcheck source=tests/packages/inside/machine.sh
. "$EFA_SOURCE/tests/packages/inside/machine.sh"

for family in redhat suse; do
	rpm -q --requires -p $family/efa-provider-[0-9]*.rpm >"$WORK/requires.out"
	assert_output requires.out '^libibverbs.* = 44\.0$'

	quietly rpm -i --nodeps $family/*.rpm
	ours_is "$(rpm -ql efa-provider | grep 'libefa\.so\.1$')"
	ours_has_taken_over
	PKG_CONFIG_PATH=$(rpm --eval %_libdir)/pkgconfig example_works efa-provider

	quietly rpm --reinstall --nodeps $family/*.rpm
	ours_has_taken_over

	quietly rpm -e efa-provider efa-provider-devel
	stock_is_back
	quietly rpm -e efasim
	dpkg_verifies
done
