#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# --stats, --trace, --check and --quiet.
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"
misuse=$EFA_BUILD/tests/launcher/launcher_misuse
trace="$WORK/a \"trace\".json"

# The number of processes that have events in the trace, which must parse.
traced_processes() {
	jq '[.[] | select(.ph != "M") | .pid] | unique | length' "$trace"
}

echo 'left from an earlier run' >"$trace"
run_host idle --trace "$trace" -- true
[[ $(traced_processes) == 0 ]] || fail 'an idle trace is wrong'
assert_counter idle tx_pkts -eq 0
refute_output idle.err '^(provider|card) '

command=(ibv_ud_pingpong -g 0 -n 50 -s 64 -p @PORT@)
run_pair --trace "$trace" -- "${command[@]}" -- "${command[@]}" 127.0.0.1
[[ $(traced_processes) == 2 ]] || fail 'the two hosts did not share the trace'
assert_counter client tx_bytes -eq 3200
assert_output client.err '^card +pid +qp '
assert_output client.err '^efa0 +[0-9]+ +[0-9]+ +UD +50 '

# The provider is the one that ran, not the one that was asked for.
run_host bypass -- bash -c \
	"LD_PRELOAD=\${LD_PRELOAD%:*} ibv_devinfo && LD_PRELOAD=\${LD_PRELOAD%:*} ibv_devinfo"
PROVIDER=stock assert_provider bypass
[[ $(grep -c '^provider ' "$WORK/bypass.err") == 1 ]] || fail 'listed twice'

run_host lenient -- "$misuse"
assert_counter lenient misuse -eq 1
assert_output lenient.err '^efasim: efa0: ibv_modify_qp: .* from RTS to INIT'
assert_output lenient.err '^efasim: efa0: .*solicited'
[[ $(grep -c 'solicited_only = 0' "$WORK/lenient.err") == 1 ]] ||
	fail "the provider's refusal was repeated"
refute_output lenient.err 'left at|dmabuf'

start_host strict --check -- "$misuse"
wait_host strict 123
assert_output strict.err 'misused 1 time$'
assert_output strict.err 'left at exit: 1 QP, 1 AH, 1 MR, 1 CQ, 1 PD$'
assert_output strict.err 'run failed; --seed [0-9]+ '

run_host quiet --quiet -- "$misuse"
refute_output quiet.err 'efasim|efa0:'

# A log that the user asked for is left alone.
VERBS_LOG_LEVEL=2 VERBS_LOG_FILE=$WORK/log.out run_host own -- "$misuse"
assert_output log.out solicited
refute_output own.err solicited

# Each run has its own seed.
for host in one two; do
	start_host $host -- false
	wait_host $host 1
done
[[ $(grep -h seed "$WORK"/{one,two}.err | sort -u | wc -l) == 2 ]] ||
	fail 'the seed is not random'
