#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# A clone that is installed to a prefix works after the clone is deleted and the
# prefix has moved. So does the simulator alone, with no rdma-core source.
# shellcheck source=tests/packages/common.sh
. "$EFA_SOURCE/tests/packages/common.sh"

# install_clone PREFIX OPTION...
install_clone() {
	git clone -q "file://$WORK/origin" clone
	quietly cmake -S clone -B clone/build -G Ninja -DENABLE_TESTS=OFF \
		-DCMAKE_INSTALL_PREFIX="$WORK/staged" "${@:2}"
	quietly cmake --build clone/build
	quietly cmake --install clone/build
	rm -rf clone
	mv staged "$1"
	PATH=$WORK/$1/bin:/usr/bin:/bin
}

cd "$WORK"
commit_sources origin
install_clone "whole prefix"
ours_is "$WORK/whole prefix/lib/libefa.so.1"
use_ordinary_user
ping_pong ibv_ud_pingpong
PROVIDER=stock ping_pong ibv_ud_pingpong

ln -s "whole prefix" prefix
read -ra flags < <(PKG_CONFIG_PATH=$WORK/prefix/lib/pkgconfig pkgconf --cflags --libs libefa)
cc -H -o example origin/examples/{rdma_write,srd}.c "${flags[@]}" 2>headers.err
assert_output headers.err '/prefix/.*/infiniband/efadv.h'
rm headers.err

XDG_CACHE_HOME=$WORK/cache install_clone simulator -DENABLE_PROVIDER=OFF
[[ ! -e cache && ! -e simulator/lib/libefa.so.1 ]] || fail "the provider was built"
PROVIDER=stock ping_pong ibv_ud_pingpong
PROVIDER=stock run_host info -- efa-info
assert_output info.out 'generation +0xefa1'
