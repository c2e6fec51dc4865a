#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# perftest: Debian's 4.5 on the system stack, and 25.01 on the latest.
CLIENT=perftest
# shellcheck source=tests/clients/common.sh
. "$(dirname "$0")/common.sh"

# perf COUNTER LEAST MODEL PROGRAM ARGUMENT...
perf() {
	pair "$1" "$2" --model "$3" -- "${@:4}" -x 0 -F -p @PORT@
	assert_output client.out '^ [0-9]+ +[0-9]+(\s+[0-9.]+){3}'
}

# Without -x the address handles have no GID, and a card would say nothing.
empty_gid() {
	local port command
	port=$(free_port)
	command=(ib_send_lat -c UD -F -p "$port")
	start_host server -- "${command[@]}"
	wait_for_port server "$port"
	start_host client -- "${command[@]}" 127.0.0.1
	wait_until grep -q 'empty GID' client.err ||
		fail "the empty GID was not explained"
	kill "${host_pids[client]}"
	wait_host client 143
	assert_provider client
}

# The default moderation signals one send in 100.
unsignalled() {
	local command=(ib_send_bw -c UD -s 1024 -n 5000) port
	if [[ $PROVIDER == ours ]]; then
		perf send_wrs 5000 "$1" "${command[@]}"
		assert_output client.out 'CQ Moderation +: 100'
		return
	fi
	port=$(free_port)
	command+=(-x 0 -F -p "$port")
	start_host server --model "$1" -- "${command[@]}"
	wait_for_port server "$port"
	start_host client --model "$1" -- "${command[@]}" 127.0.0.1
	wait_host client 17
	assert_provider client
	assert_output client.err "Couldn't post send"
}

case $EFA_STACK-$SET in
system-quick)
	for model in 0xefa0 0xefa1; do
		try perf send_wrs 200 $model ib_send_lat -c SRD -n 200
		try perf send_wrs 2000 $model ib_send_bw -c SRD -s 4096 -n 2000
	done
	try perf send_wrs 200 0xefa1 ib_send_lat -c UD -n 200
	try perf rdma_read_wrs 200 0xefa1 ib_read_bw -c SRD -n 200
	try unsignalled 0xefa1
	try empty_gid
	finish 8
	;;
system-slow)
	for type in UD SRD; do
		try perf send_wrs 1200 0xefa1 ib_send_lat -c $type -a -n 100
		try perf send_wrs 6000 0xefa1 ib_send_bw -c $type -Q 1 -a -n 500
		try perf send_wrs 1600 0xefa1 ib_send_bw -c $type -Q 1 -s 64 -n 1600 -l 32
		try perf send_wrs 4000 0xefa0 ib_send_bw -c $type -Q 1 -s 1024 -n 1000 -q 4
		try perf recv_wrs 1000 0xefa1 ib_send_bw -c $type -Q 1 -s 1024 -n 1000 -b
	done
	try perf send_wrs 1000 0xefa1 ib_send_bw -c SRD -s 512 -n 1000 --use_old_post_send
	try perf rdma_read_bytes $((80 << 20)) 0xefa1 ib_read_lat -c SRD -a -n 10
	try perf rdma_read_bytes $((80 << 20)) 0xefa1 ib_read_bw -c SRD -a -n 10
	try perf rdma_read_wrs 1280 0xefa0 ib_read_bw -c SRD -s 4096 -n 320 -l 16 -q 4
	try unsignalled 0xefa0
	finish 15
	;;
latest-slow)
	try perf rdma_write_bytes $((80 << 20)) 0xefa1 ib_write_bw -c SRD -a -n 10
	try perf rdma_write_wrs 1280 0xefa3 ib_write_bw -c SRD -s 4096 -n 320 -l 16 -q 4
	try perf rdma_write_wrs 200 0xefa1 ib_write_lat -c SRD -n 200 -I 0
	try perf rdma_write_wrs 200 0xefa1 ib_write_lat -c SRD -n 200 -I 0 --write_with_imm
	try perf rdma_write_wrs 1000 0xefa1 ib_write_bw -c SRD -n 1000 --write_with_imm
	try perf rdma_write_wrs 1000 0xefa2 ib_write_bw -c SRD -n 1000 --write_with_imm \
		--unsolicited_write
	try perf send_wrs 200 0xefa1 ib_send_lat -c SRD -n 200 -e
	try perf send_wrs 200 0xefa1 ib_send_lat -c UD -n 200 -e
	try perf send_wrs 1000 0xefa1 ib_send_bw -c SRD -s 4096 -n 1000 -e
	try perf rdma_read_wrs 200 0xefa1 ib_read_lat -c SRD -n 200 -e
	try perf rdma_read_wrs 500 0xefa2 ib_read_bw -c SRD -n 500 -e
	try perf send_wrs 1000 0xefa3 ib_send_bw -c SRD -s 4096 -n 1000 --no_lock
	try unsignalled 0xefa1
	finish 13
	;;
*) fail "no such set" ;;
esac
