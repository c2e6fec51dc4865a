#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Everyday tools find the cards in /sys, /dev and netlink.
# shellcheck disable=SC2016 source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"
# In a sanitized build the tools get a leak checker too, and they do leak.
export LSAN_OPTIONS=detect_leaks=0

run_host tools --devices 2 --model 0xefa3 -- bash -ec '
	card=/sys/class/infiniband/efa1
	echo /sys/class/infiniband/*
	ls -l /dev/infiniband/uverbs1 /sys/class/infiniband/
	test -c /dev/infiniband/uverbs0 -a -w /dev/infiniband/uverbs0
	test ! -e /dev/infiniband/uverbs2
	cat $card/ports/1/rate /sys//class/infiniband/efa1/device/device
	(cd $card/device && pwd -P)
	echo "guid $(cat $card/node_guid)"
	rdma dev show
	rdma link show efa1/1'
assert_output tools.out '^/sys/class/infiniband/efa0 /sys/class/infiniband/efa1$'
assert_output tools.out '^crw-rw-rw-.* 231, 193 '
assert_output tools.out '^400 Gb/sec \(8X HDR\)$'
assert_output tools.out '^0xefa3$'
assert_output tools.out '/0000:ef:01\.0$'
guid=$(sed -n 's/^guid //p' "$WORK/tools.out")
assert_output tools.out "^1: efa1: .*node_guid $guid "
assert_output tools.out '^link efa1/1 state ACTIVE physical_state LINK_UP'
refute_output tools.err '^(ls|cat|bash)'

# The PCI bus has the cards and the machine's own devices. A launcher outside
# efasim knows no card, so the first has the address that means "unknown".
run_host pci --devices 2 -- lspci -Dnv
assert_output pci.out '^0000:00:00\.0 0200: 1d0f:efa1'
assert_output pci.out '^0000:ef:01\.0 0200: 1d0f:efa1'
for device in /sys/bus/pci/devices/*; do
	[[ ! -e $device ]] || assert_output pci.out "^${device##*/} "
done

# libibverbs sees the same through netlink as through sysfs alone.
for netlink in 0 1; do
	run_host "netlink$netlink" --devices 3 --set netlink=$netlink -- \
		sh -c 'ibv_devices | sort'
done
assert_output netlink0.out efa2
cmp "$WORK"/netlink[01].out || fail 'netlink and sysfs disagree'

# Counters are live, for each card, however their files are reached.
port=$(free_port)
start_host server -- ibv_ud_pingpong -g 0 -n 37 -s 100 -p "$port"
wait_for_port server "$port"
run_host client --devices 2 -- bash -ec '
	counters=/sys/class/infiniband/efa1/ports/1/hw_counters
	cat $counters/send_wrs
	ibv_ud_pingpong -d efa1 -g 0 -n 37 -s 100 -p "$1" 127.0.0.1 >/dev/null
	cat $counters/send_wrs ${counters/efa1/efa0}/send_wrs
	sed -n p $counters/tx_bytes
	cd $counters && echo "$(<recv_wrs)"
	echo other >"$2/send_wrs" 2>/dev/null && cat "$2/send_wrs"' - "$port" "$WORK"
wait_host server
[[ $(xargs <"$WORK/client.out") == '0 37 0 3700 37 other' ]] ||
	fail 'the counters are wrong'
