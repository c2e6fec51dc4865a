#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Programs that others wrote for InfiniBand, unmodified, under EFA_RC.
[[ $2 == quick ]] || CLIENT=perftest
HOST_TIMEOUT=120
# shellcheck source=tests/clients/common.sh
. "$(dirname "$0")/../clients/common.sh"

export EFA_RC=1
NO_RDMA=(--set rdma_read=0 --set rdma_write=0)

# pingpong [OPTION...] -- PROGRAM ARGUMENT...: -c checks the data.
pingpong() {
	pair send_wrs 300 "$@" -g 0 -c -n 300 -p @PORT@
	assert_output client.out '^300 iters in'
	refute_output server.out 'invalid data'
}

# perf COUNTER LEAST [OPTION...] -- PROGRAM ARGUMENT...
perf() {
	local options=(-F -p @PORT@)
	# Without this, perftest 25.01 takes every RC card for a ConnectX.
	[[ $EFA_STACK == system ]] || options+=(--no_ddp)
	pair "$@" "${options[@]}"
	assert_output client.out 'Connection type +: RC'
	assert_output client.out '^ [0-9]+ +[0-9]+(\s+[0-9.]+){3}'
}

# ucx TRANSPORTS COUNTER LEAST TEST SIZE [OPTION...]: 200 rounds through UCP.
ucx() {
	pair "$2" "$3" "${@:6}" -- env "UCX_TLS=$1" ucx_perftest -p @PORT@ \
		-t "$4" -s "$5" -n 200 -w 10
	assert_output client.out '^Final: +200 '
	refute_output client.out 'UCX +(WARN|ERROR)'
}

# UCX's module for EFA gives no transport a completion channel, which UCP needs.
# UCP's strong fence reads through a key that only Mellanox's module has.
ucp() {
	UCX_MODULES=^ib_efa,efa UCX_FENCE_MODE=weak ucx rc_verbs,tcp "$@"
}

# uct COUNTER TEST LAYOUT SIZE: the same on the transport itself.
uct() {
	pair "$1" 200 -- ucx_perftest -p @PORT@ -x rc_verbs -d efa0:1 \
		-t "$2" -D "$3" -s "$4" -n 200 -w 10
	assert_output client.out '^Final: +200 '
	refute_output client.out 'UCX +(WARN|ERROR)'
}

# With the switch on, EFA's own programs must still work.
libfabric() {
	run_host host --check -- env FI_EFA_ENABLE_SHM_TRANSFER=0 \
		"$EFA_BUILD/tests/clients/fabric_self" ordered
	crossed host recv_wrs 1
}

compile() {
	g++ -O1 -Wall -Werror -pthread -o "$PROGRAMS/$1" "$EFA_SOURCE/tests/rc/$1.cc" "-l$1"
}

# gloo RANKS [OPTION...]
gloo() {
	local rank
	for ((rank = 0; rank < $1; rank++)); do
		start_host "rank$rank" --check "${@:2}" -- "$PROGRAMS/gloo" $rank "$1" "$PWD"
	done
	for ((rank = 0; rank < $1; rank++)); do
		wait_host "rank$rank"
		assert_output "rank$rank.out" '^checked 90 allreduces$'
		crossed "rank$rank" tx_bytes 30000000
	done
}

tensorpipe() {
	pair tx_bytes 40000000 "$@" -- "$PROGRAMS/tensorpipe" @PORT@
	assert_output client.out '^checked 40 messages$'
}

case $EFA_STACK-$SET in
system-quick)
	for program in ibv_rc_pingpong ibv_srq_pingpong; do
		try pingpong -- $program
		try pingpong -- $program -e
	done
	try perf send_wrs 200 -- ib_send_lat -n 200
	try perf rdma_write_wrs 200 -- ib_write_lat -n 200
	try perf rdma_read_bytes $((200 << 16)) -- ib_read_bw -n 200
	try perf send_wrs 200 -- ib_atomic_bw -n 200
	finish 8
	;;
latest-quick)
	try ucp send_wrs 200 tag_lat 8
	try ucx srd send_wrs 200 tag_lat 8
	try uct send_wrs am_lat short 8
	try libfabric
	finish 4
	;;
*-slow)
	for kind in lat bw; do
		try perf send_bytes $((5 << 24)) -- ib_send_$kind -a -n 6
		try perf rdma_write_bytes $((5 << 24)) -- ib_write_$kind -a -n 6
		try perf rdma_read_bytes $((5 << 24)) -- ib_read_$kind -a -n 6
		try perf send_wrs 500 -- ib_atomic_$kind -n 500 -A CMP_AND_SWAP
		for test in send write read atomic; do
			try perf send_wrs 200 "${NO_RDMA[@]}" -- ib_${test}_$kind -n 200
			try perf tx_pkts 200 --fault $FAULTS -- ib_${test}_$kind -n 200
		done
		try perf send_wrs 300 -- ib_send_$kind -n 300 -e
		try perf rdma_read_wrs 300 -- ib_read_$kind -n 300 -e
	done
	try perf send_wrs 1000 -- ib_send_bw -n 1000 -s 256 -I 256 -q 4 --use-srq
	try perf rdma_write_wrs 1000 --model 0xefa4 -- ib_write_bw -n 1024 -b -l 16
	EFA_RC=relaxed try perf rdma_write_wrs 1000 -- ib_write_bw -n 1000
	;;&
system-slow)
	# shellcheck disable=SC2031 # This is the folder of the whole test.
	PROGRAMS=$WORK
	chmod a+rx "$PROGRAMS"
	compile gloo
	compile tensorpipe
	try pingpong --model 0xefa0 -- ibv_rc_pingpong -N -s 100000
	try pingpong --fault $FAULTS -- ibv_srq_pingpong -e
	try gloo 2
	try gloo 4
	try gloo 3 "${NO_RDMA[@]}"
	try gloo 2 --fault $FAULTS
	try tensorpipe
	try tensorpipe "${NO_RDMA[@]}"
	try tensorpipe --fault $FAULTS
	finish 40
	;;
latest-slow)
	export UCX_MODULES=^ib_efa,efa
	try uct send_wrs am_bw zcopy 4096
	try uct rdma_write_wrs put_lat short 8
	try uct rdma_write_wrs put_bw bcopy 4096
	try uct rdma_read_wrs get zcopy 65536
	try uct send_wrs fadd short 8
	try uct send_wrs cswap short 8
	try ucp tx_pkts 200 tag_bw 1048576
	try ucp rdma_write_bytes $((200 << 16)) ucp_put_bw 65536
	try ucp rdma_read_bytes $((200 << 16)) ucp_get 65536
	try ucp send_wrs 200 ucp_fadd 8
	try ucp tx_bytes $((200 << 16)) stream_bw 65536 "${NO_RDMA[@]}"
	finish 42
	;;
*) fail "no such set" ;;
esac
