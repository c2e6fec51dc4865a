#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# libfabric 1.17 and 2.6. conda-forge has no programs for 2.6, so fi_info
# 1.17 and fi_pingpong 2.1 run on that library.
CLIENT=fabtests
# shellcheck source=tests/clients/common.sh
. "$(dirname "$0")/common.sh"

# info VERSION
info() {
	local library=(env "LD_LIBRARY_PATH=$EFA_PREFIX/lib")
	run_host host --check -- "${library[@]}" fi_info -p efa
	assert_provider host
	assert_output host.out 'domain: efa0-rdm'
	assert_output host.out 'domain: efa0-dgrm'
	run_host version -- "${library[@]}" fi_info --version
	assert_output version.out "^libfabric: $1"
}

# pingpong FABRIC COUNTER LEAST 'OPTION...' 'VARIABLE=VALUE...' ARGUMENT...
#
# FABRIC is efa, efa-direct or dgram. The data is checked.
pingpong() {
	local options variables command=(fi_pingpong -c '-B|-P' @PORT@)
	read -ra options <<<"$4"
	read -ra variables <<<"$5"
	case $EFA_STACK-$1 in
	*-dgram) command+=(-e dgram) ;;
	system-efa) command+=(-e rdm) ;;
	latest-efa-direct) command+=(-e rdm -f efa-direct) ;;
	# fi_pingpong offers FI_MSG_PREFIX, which 2.6.0 mishandles on this fabric.
	latest-efa) command=(fi_rdm_pingpong -v -w 0 -E=@PORT@ -f efa) ;;
	esac
	pair "$2" "$3" "${options[@]}" -- env "${variables[@]}" "${command[@]}" -p efa "${@:6}"
}

# faulty FABRIC SIZE SEED
faulty() {
	pingpong "$1" send_bytes $((200 * $2)) "--seed $3 --fault $FAULTS" '' -S "$2" -I 200
	assert_counter client retrans_pkts -gt 0
}

# self NAME STATUS MODE OPTION...
#
# Debian's libfabric brings in PSM, whose signal handler would hide an abort.
self() {
	start_host "$1" "${@:4}" -- env FI_EFA_ENABLE_SHM_TRANSFER=0 IPATH_NO_BACKTRACE=1 \
		"$EFA_BUILD/tests/clients/fabric_self" "$3"
	wait_host "$1" "$2"
}

order() {
	local name
	self first 1 any-order --seed 1
	self again 1 any-order --seed 1
	cmp first.out again.out || fail "one seed gave two orders"
	self lucky 0 any-order --seed 1 --in-order
	self ordered 0 ordered --seed 1
	for name in first again lucky ordered; do
		crossed $name recv_wrs 16
	done
}

fork() {
	self safe 0 fork --check
	crossed safe recv_wrs 16
	ulimit -c 0
	self old-kernel 134 fork --set copy_on_fork=0
	assert_output old-kernel.err FI_EFA_FORK_SAFE
}

direct=FI_EFA_USE_DATA_PATH_DIRECT
rdma=FI_EFA_USE_DEVICE_RDMA=1
small=(-S 1024 -I 100)
large=(-S $((4 << 20)) -I 2)

case $EFA_STACK-$SET in
system-quick)
	try info 1.17
	try pingpong efa send_wrs 100 '' '' "${small[@]}"
	try pingpong dgram send_wrs 100 '' '' "${small[@]}"
	try pingpong efa rdma_read_bytes $((8 << 20)) '' $rdma "${large[@]}"
	try fork
	try faulty efa 20000 1
	finish 6
	;;
latest-quick)
	try info 2.6
	try pingpong efa send_wrs 100 '' $direct=0 "${small[@]}"
	try pingpong efa rdma_read_bytes $((8 << 20)) '' "$direct=1 $rdma" "${large[@]}"
	try pingpong efa-direct send_wrs 100 '' $direct=1 "${small[@]}"
	try pingpong dgram send_wrs 100 '' $direct=0 "${small[@]}"
	try order
	try fork
	finish 7
	;;
system-slow)
	for model in 0xefa0 0xefa1; do
		try pingpong efa send_bytes $((16 << 20)) "--model $model" '' -S all -I 2
		try pingpong dgram send_wrs 200 "--model $model" '' -S all -I 10
	done
	try pingpong efa send_wrs 100 '' '' -m tagged "${small[@]}"
	for seed in {1..20}; do
		try faulty efa 20000 "$seed"
	done
	finish 25
	;;
latest-slow)
	for path in $direct={0,1}; do
		try pingpong efa rx_bytes $((16 << 20)) '' "$path" -S all -I 2
		try pingpong efa rdma_read_bytes $((8 << 20)) '' "$path $rdma" "${large[@]}"
		try pingpong efa-direct send_wrs 200 '' "$path" -S all -I 10
		try pingpong dgram send_wrs 200 '' "$path" -S all -I 10
	done
	for model in 0xefa{0,2,3,4}; do
		try pingpong efa send_wrs 300 "--model $model" '' -S 20000 -I 100
	done
	for seed in {1..20..2}; do
		try faulty efa 20000 "$seed"
		try faulty efa-direct 8192 $((seed + 1))
	done
	finish 32
	;;
*) fail "no such set" ;;
esac
