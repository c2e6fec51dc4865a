#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Builds and installs Debian's rdma-core with our provider in it, and runs a
# ping-pong on the shared library and on the static one.
# shellcheck source=tests/packages/inside/machine.sh
. "$EFA_SOURCE/tests/packages/inside/machine.sh"

cp -r efasim/usr/local /usr
PATH=/usr/local/bin:$PATH
quietly dpkg-source -x rdma-core_*.dsc tree
"$EFA_SOURCE/scripts/install-in-tree" tree
# At this level, a symbol that the packaging does not list is an error.
DEB_BUILD_OPTIONS=noopt DPKG_GENSYMBOLS_CHECK_LEVEL=2 \
	quietly env -C tree dpkg-buildpackage -b --no-sign
quietly apt-get update
apt_install ./{ibverbs-providers,ibverbs-utils,libibverbs1,libibverbs-dev}_*.deb

# Ours now has the stock provider's place. That of 44 stops at EFA_1.2.
PROVIDER=stock
nm -D "$EFA_STOCK" | grep -c '@@EFA_1\.6$' >/dev/null || fail "ibverbs-providers lacks ours"
ping_pong "${unforced[@]}" ibv_ud_pingpong

cc -w -D_GNU_SOURCE -DRDMA_STATIC_PROVIDERS=efa -I tree/build-deb/include \
	-o "$WORK/static" tree/libibverbs/examples/{ud_pingpong,pingpong}.c \
	-Wl,-Bstatic -lefa -libverbs -Wl,-Bdynamic -lnl-route-3 -lnl-3
! ldd "$WORK/static" | grep -E 'ibverbs|efa' || fail "the program is not static"
nm "$WORK/static" | grep -c efadv_qp_from_ibv_qp_ex >/dev/null || fail "the program lacks ours"
EFA_STOCK=$WORK/static
ping_pong "${unforced[@]}" "$WORK/static"
