#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The simulator's includes run one way, as docs/architecture.md draws them.
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

declare -A may_include=(
	[launcher]='frontend/ preload/handover.h kernel/abi.h kernel/identity.h'
	[pci]='frontend/ nic/nic.h os/'
	[preload]='kernel/uverbs.h kernel/identity.h nic/host.h os/'
	[frontend]='nic/host.h'
	[kernel]='nic/nic.h nic/host.h os/'
	[nic]='fabric/fabric.h fabric/packet.h fabric/port.h os/'
	[fabric]='os/'
	[os]=''
)

cd "$EFA_SOURCE/sim"
grep -oHE '^#include "[a-z]+/[^"]+' -- */*.[ch] | sed 's/:#include "/ /' >"$WORK/edges"
(($(wc -l <"$WORK/edges") > 100)) || fail 'the includes were not found'

while read -r file header; do
	for allowed in "${file%/*}/" ${may_include[${file%/*}]}; do
		[[ $header != "$allowed"* ]] || continue 2
	done
	fail "$file includes $header"
done <"$WORK/edges"
tsort "$WORK/edges" >/dev/null || fail 'some headers include each other'

# reaches FILE: prints each header that it includes, directly or not.
reaches() {
	awk -v start="$1" '
		function visit(file,    i) {
			for (i = 1; i <= NR; i++)
				if (from[i] == file && !seen[to[i]]++) {
					print to[i]
					visit(to[i])
				}
		}
		{ from[NR] = $1; to[NR] = $2 }
		END { visit(start) }' "$WORK/edges"
}

# assert_apart PATTERN FILE...: none of the files sees such a header.
assert_apart() {
	local file
	for file in "${@:2}"; do
		reaches "$file" >"$WORK/seen"
		[[ -s $WORK/seen ]] || fail "$file includes nothing"
		! grep -E "$1" "$WORK/seen" || fail "$file sees too much"
	done
}

sending=(nic/{sender,lane,request,sq}.c)
receiving=(nic/{receiver,arrival,responder,rq}.c)
objects=(nic/{ah,counter,cq,domain,mr,qp}.c)
assert_apart 'nic/(receiver|arrival|responder|rq)\.h' "${sending[@]}" "${objects[@]}"
assert_apart 'nic/(sender|lane|request)\.h' "${receiving[@]}" "${objects[@]}"
assert_apart 'nic/device\.h' "${sending[@]}" "${receiving[@]}" "${objects[@]}"
# The model has no thread, and so cannot sleep.
assert_apart 'nic/runner\.h|os/thread\.h' nic/device.c "${sending[@]}" "${receiving[@]}" \
	"${objects[@]}"
