#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# fabtests 2.1 on libfabric 2.6. The cases and exclusions are its own, but its
# runner is not used: that kills every fi_* process on the machine, and cannot
# give each side a host.
CLIENT=fabtests
# shellcheck source=tests/clients/common.sh
. "$(dirname "$0")/common.sh"

# What libfabric does not offer on EFA: connected endpoints, RMA events, socket
# addresses, and datagrams without a prefix. These end at fi_getinfo.
not_offered='-e msg|^fi_msg|rma_event|fi_av_test|dgram'

# cases LIST...: prints those of the runner's lists that apply to EFA.
cases() {
	local list exclusions=$CLIENT_PREFIX/share/fabtests/test_configs/efa/efa.exclude
	for list; do
		sed -n "/^${list}_tests=(/,/^)/s/^\t\"\(.*\)\"\$/\1/p" \
			"$CLIENT_PREFIX/bin/runfabtests.sh"
	done | grep -vf <(grep '^[a-z]' "$exclusions") | grep -vE -- "$not_offered"
}

# two_hosts PROGRAM ARGUMENT...
two_hosts() {
	pair tx_pkts 1 -- "$1" -p efa -f efa -E=@PORT@ "${@:2}"
}

# The efa-direct fabric offers RMA to these only with unsolicited write receive.
direct_rma() {
	pair tx_pkts 5 --model 0xefa2 -- fi_rma_bw -p efa -f efa-direct -E=@PORT@ \
		-o "$1" -v -S 65536 -I 5
}

# one_host PROGRAM ARGUMENT...: each *_ADDR stands for the host's own GID.
one_host() {
	# shellcheck disable=SC2016
	run_host host --check -- bash -c 'gid=$(</sys/class/infiniband/efa0/ports/1/gids/0)
		exec "${@/*_ADDR/$gid}"' - "$@" -p efa -f efa
	crossed host completed_cmds 1
}

# each FUNCTION LIST...
each() {
	local words
	while read -ru 3 -a words; do
		try "$1" "${words[@]}"
	done 3< <(cases "${@:2}")
}

case $SET in
quick)
	try two_hosts fi_rdm_tagged_peek
	try two_hosts fi_rma_bw -o writedata -v -S 65536 -I 5
	try two_hosts fi_efa_rnr_read_cq_error
	try two_hosts fi_efa_rdm_remote_exit_early -S 131072
	finish 4
	;;
slow)
	each one_host unit
	each two_hosts functional short prov_efa
	# The rest are not in those lists.
	for size in 65536 131072 1048576; do
		try two_hosts fi_efa_rdm_remote_exit_early -S $size
		for option in -otagged -owritedata --post-rx; do
			try two_hosts fi_efa_rdm_remote_exit_early -S $size $option
		done
	done
	try two_hosts fi_dgram_pingpong -k -v -I 5
	for operation in read write writedata; do
		try direct_rma $operation
	done
	finish 93
	;;
*) fail "no such set" ;;
esac
