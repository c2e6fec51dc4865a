#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# pingpong.sh PROVIDER MODEL: rdma-core's own programs, as an ordinary user.
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"
PROVIDER=$1
model=$2
# Each round needs both hosts on a core, which is slow on a loaded machine.
HOST_TIMEOUT=250
use_ordinary_user

run_host id -- id -u
refute_output id.out '^0$'

run_host devices --model "$model" -- ibv_devices
assert_output devices.out '^\s+efa0\s+[0-9a-f]{16}$'

run_host info --model "$model" -- ibv_devinfo -v
assert_provider info
for line in 'hca_id: efa0' 'transport: unspecified \(4\)' 'vendor_id: 0x1d0f' \
	"vendor_part_id: $((model))" 'max_qp: 256' 'max_qp_wr: 4096' \
	'max_sge: 2' 'max_cqe: 32768' 'state: PORT_ACTIVE' 'port_lmc: 0x01' \
	'active_mtu: 4096' 'max_msg_sz: 0x22e0' 'link_layer: Unspecified' \
	'active_width: 4X' 'GID\[ 0\]: fe80:'; do
	assert_output info.out "^\s*${line// /\\s+}"
done

# ping_pong ROUNDS PINGPONG_OPTION [EFASIM_OPTION...]
ping_pong() {
	local command=(ibv_ud_pingpong -g 0 "$2" -n "$1" -p @PORT@) host
	run_pair --model "$model" --check "${@:3}" -- "${command[@]}" \
		-- "${command[@]}" 127.0.0.1
	for host in server client; do
		assert_output $host.out "^$1 iters"
		refute_output $host.out 'invalid data'
		refute_output $host.err 'efasim'
		assert_counter $host send_wrs -eq "$1"
		assert_counter $host recv_wrs -eq "$1"
		assert_counter $host rx_drops -eq 0
	done
}

ping_pong 100000 --chk
ping_pong 500 --events
ping_pong 500 --events --set ioctl_methods=0 --set netlink=0
if [[ $model == 0xefa0 ]]; then
	ping_pong 500 --chk --set short_replies=1
fi
