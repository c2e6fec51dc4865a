#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: cards.sh ours|stock
#
# efa-info reports what the card was set up to be, and what it has carried.
PROVIDER=$1
# shellcheck source=tests/efa-info/common.sh
. "$EFA_SOURCE/tests/efa-info/common.sh"

run_host info --devices 2 --name rdmap --model 0xefa0 --set rdma_read=0 \
	--set max_qp=64 --set max_rq_sge=1 -- efa-info --json
assert_provider info
holds '.cards | keys == ["rdmap0", "rdmap1"] and .rdmap0.gid != .rdmap1.gid'
holds ".cards.rdmap1.provider == \"$(sed -n 's/^provider //p' "$WORK/info.err")\""
holds ".libibverbs | endswith(\".$EFA_RELEASE\")"
holds '.cards.rdmap1 | .generation == "0xefa0" and .port == "active" and .problem == null'
holds '.cards.rdmap1.limits | .max_qp == 64 and .max_rq_sge == 1 and .max_sq_sge == 2'
holds '.cards.rdmap1.capabilities | index("rdma_read") == null and index("rnr_retry") != null'

run_host info --model 0xefa4 -- efa-info --json
# What the stock provider shows depends on its release.
release=65
[[ $PROVIDER == ours ]] || release=${EFA_RELEASE%%.*}
holds ".cards.efa0.limits.max_inline_data == $((release < 63 ? 32 : 80))"
if ((release < 46)); then
	holds '.cards.efa0.capabilities == ["rdma_read", "rnr_retry", "cq_with_sgid"]'
else
	holds '.cards.efa0.capabilities | contains(["rdma_read", "rdma_write"])'
fi
((release < 53)) || holds '.cards.efa0.capabilities | contains(["unsolicited_write_recv"])'

# Both ends of a ping-pong in one host, then a look at its counters.
port=$(free_port)
# shellcheck disable=SC2016 # The inner shell expands these.
run_host info -- bash -ec '
	ibv_ud_pingpong -g 0 -n 7 -s 100 -p "$0" >&2 &
	until ibv_ud_pingpong -g 0 -n 7 -s 100 -p "$0" 127.0.0.1 >&2; do sleep 0.05; done
	wait $!
	efa-info --json' "$port"
holds '.cards.efa0.counters | .send_wrs == 14 and .send_bytes == 1400
	and .cmds_err == 0 and .lifespan == null'

run_host info --devices 2 -- efa-info efa1
assert_output info.out '^  efa1$'
assert_output info.out '^    generation +0xefa1$'
assert_output info.out '^    capabilities +rdma_read .*cq_with_sgid'
assert_output info.out '^      max_msg_sz +8928$'
refute_output info.out efa0$

# The summary has the cards in the order of their numbers.
EFA_RC=1 run_host info --devices 12 --set link_gbps=400 -- efa-info
[[ $(sed -n '2,13s/ .*//p' "$WORK/info.out" | xargs) == "$(echo efa{0..11})" ]] ||
	fail "the summary does not list the cards in order"
assert_output info.out '^efa11 +0xefa1 +0000:[0-9a-f:.]{7} +- +400 active +fe80::'
# EFA_RC does not change what the card is said to take.
assert_output info.out '^      max_msg_sz +8928$'
