#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: install-deb.sh SUITE
#
# Installs, uses and removes the .deb files.
# shellcheck source=tests/packages/inside/machine.sh
. "$EFA_SOURCE/tests/packages/inside/machine.sh"

# What rdma-core's packages own, and where their links lead.
stock_files() {
	dpkg -L ibverbs-providers libibverbs-dev | grep ^/ |
		xargs stat -c '%N %s' | grep efa
}

quietly apt-get update
apt_install ./efasim_*.deb ibverbs-utils libfabric-bin
! dpkg -s efa-provider &>/dev/null || fail "efasim does not install alone"
stock_is_back

apt_install gcc libc6-dev libibverbs-dev pkgconf
stock_files >before
apt_install ./efa-provider_*.deb ./efa-provider-dev_*.deb
ours_has_taken_over
example_works libefa

apt_install --reinstall ibverbs-providers libibverbs-dev
ours_has_taken_over
example_works libefa
quietly dpkg -i ./efa-provider_*.deb ./efa-provider-dev_*.deb
ours_has_taken_over

if [[ $1 == trixie ]]; then
	# 44 and 56.1 share a private symbol version, so only our check stops this.
	run_host old --provider ./libefa-for-44.so -- ibv_devinfo
	assert_output old.err '^libefa: built for rdma-core 44.0, but .* is from 56.1;'
	refute_output old.err '^provider .*for-44'

	apt_install iproute2 python3-pyverbs rdma-core
	export EFA_BUILD EFA_STOCK
	"$EFA_SOURCE/tests/clients/pyverbs.sh" stock 64
	"$EFA_SOURCE/tests/clients/pyverbs.sh" ours 64
fi

quietly apt-get remove -y efa-provider efa-provider-dev
stock_is_back
quietly apt-get purge -y efa-provider efa-provider-dev efasim
stock_files | diff before - || fail "rdma-core's files have changed"
dpkg_verifies
! dpkg-divert --list | grep efa || fail "a diversion is left"
! find /etc /usr -name 'stock-*efa*' -o -name '*libefa.conf' -o -name libefa | grep . ||
	fail "files are left"
