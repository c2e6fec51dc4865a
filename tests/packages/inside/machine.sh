# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Checks of a machine on which packages have been installed. The hosts run as
# an ordinary user.
# shellcheck source=tests/packages/common.sh
. "$EFA_SOURCE/tests/packages/common.sh"

libdir=/usr/lib/$(uname -m)-linux-gnu
# shellcheck disable=SC2034
EFA_STOCK=$libdir/libefa.so.1
ours_is "$libdir/libefa/libefa.so.1"
run_as=(setpriv --reuid user --regid user --init-groups)
chmod a+rx "$WORK"

apt_install() {
	quietly apt-get install -y --no-install-recommends "$@"
}

# programs_work [PREFIX...]: one that only uses verbs, and one that links libefa.
programs_work() {
	local fabric=("$@" fi_pingpong -p efa -e rdm -c -S 1024 -I 100)

	run_host devices -- "$@" ibv_devices
	assert_output devices.out '^ +efa0\s'
	ping_pong "$@" ibv_ud_pingpong
	run_pair -- "${fabric[@]}" -B @PORT@ -- "${fabric[@]}" -P @PORT@ 127.0.0.1
	assert_counter client send_wrs -ge 100
}

ours_has_taken_over() {
	programs_work
	programs_work "${unforced[@]}"
	PROVIDER=stock programs_work
}

stock_is_back() {
	PROVIDER=stock programs_work "${unforced[@]}"
}

# example_works PKG_CONFIG_NAME: it needs more than the header of 44 has.
example_works() {
	local flags

	read -ra flags < <(pkgconf --cflags --libs "$1")
	cc -o "$WORK/example" "$EFA_SOURCE"/examples/{rdma_write,srd}.c "${flags[@]}"
	run_pair -- "${unforced[@]}" "$WORK/example" server 127.0.0.1 @PORT@ \
		-- "${unforced[@]}" "$WORK/example" client 127.0.0.1 @PORT@
	assert_counter client tx_pkts -gt 0
}

dpkg_verifies() {
	dpkg -V >"$WORK/dpkg.out"
	refute_output dpkg.out .
}
