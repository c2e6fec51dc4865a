#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# UCX 1.22 on its two transports for EFA.
# shellcheck source=tests/clients/common.sh
. "$(dirname "$0")/common.sh"

info() {
	run_host host --check -- ucx_info -d
	assert_provider host
	assert_output host.out 'Transport: srd'
	assert_output host.out 'Transport: ud_verbs'
	refute_output host.out 'UCX +(WARN|ERROR)|< failed to (open (interface|memory domain)|query)'
}

# perf COUNTER LEAST TRANSPORT TEST SIZE ROUNDS [OPTION...]
perf() {
	pair "$1" "$2" "${@:7}" -- env "UCX_TLS=$3" ucx_perftest -p @PORT@ \
		-t "$4" -s "$5" -n "$6" -w 10
	assert_output client.out "^Final: +$6 "
	refute_output client.out 'UCX +(WARN|ERROR)'
}

case $SET in
quick)
	try info
	try perf send_wrs 200 srd tag_lat 8 200
	try perf send_wrs 200 ud_verbs tag_lat 8 200
	finish 3
	;;
slow)
	for transport in srd ud_verbs; do
		try perf tx_bytes $((1000 << 10)) $transport tag_bw 1024 1000
		try perf tx_bytes $((20 << 20)) $transport tag_bw 1048576 20
		try perf send_wrs 200 $transport ucp_am_lat 64 200
		try perf tx_bytes $((100 << 16)) $transport stream_bw 65536 100
		try perf tx_bytes $((100 << 16)) $transport ucp_put_bw 65536 100
		try perf rx_bytes $((100 << 16)) $transport ucp_get 65536 100
		try perf send_wrs 200 $transport tag_lat 8 200 --model 0xefa0
		try perf send_wrs 200 $transport tag_lat 8 200 --model 0xefa4
	done
	finish 16
	;;
*) fail "no such set" ;;
esac
