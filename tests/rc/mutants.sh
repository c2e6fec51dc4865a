#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Takes the mechanism of each promise out of a copy of the provider, and expects
# that promise's test to fail.
. "$EFA_SOURCE/tests/lib.sh"

export EFA_RC=1
copy=$WORK/source
mkdir "$copy"
git -C "$EFA_SOURCE" ls-files -z --cached --others --exclude-standard |
	tar -C "$EFA_SOURCE" --null -T - -cf - | tar -C "$copy" -xf -
cmake -S "$copy" -B "$WORK/build" -G Ninja -DVERBS_PREFIX="$EFA_PREFIX" \
	-DENABLE_TESTS=OFF -DCMAKE_BUILD_TYPE=Debug >/dev/null
PROVIDER=$WORK/build/lib/libefa.so.1
HOST_TIMEOUT=10

# passes TEST [OPTION...]: with each of three seeds.
passes() {
	local seed command
	ninja -C "$WORK/build" efa >"$WORK/build.out" || fail "the build failed"
	for seed in 1 2 3; do
		command=("$EFA_BUILD/tests/rc/rc_promises" "$seed" "$1")
		[[ $1 != p8_only* ]] || command=("$EFA_BUILD/tests/rc/rc_hostile" "$seed" 50)
		start_host host --quiet --devices 3 --seed $seed \
			--fault drop=5%,delay=0us..300us,reorder=64 "${@:2}" -- "${command[@]}"
		wait "${host_pids[host]}" || return 1
		assert_counter host recv_wrs -gt 0
	done
}

# mutant TEST FILE SED_SCRIPT [OPTION...]
mutant() {
	local file=$copy/providers/efa/rc/$2
	passes "$1" "${@:4}" || fail "$1 fails as it is"
	sed -z -i.whole "$3" "$file"
	! cmp -s "$file" "$file.whole" || fail "$3 changes nothing in $2"
	if passes "$1" "${@:4}"; then
		survivors+=("$1")
	else
		echo "$1 fails after $3"
	fi
	cp "$file.whole" "$file"
}

survivors=()
software=(--set rdma_read=0 --set rdma_write=0)

mutant 'p1_sends*' responder.c \
	's/number = packet->header->number;/number = responder->executed; while (responder->held[number % RC_WINDOW].buffer) number++;/'
mutant 'p1_a_cq*' outcome.c 's/!(request->flags & IBV_SEND_SIGNALED)/false/'
mutant 'p2_requests*' requester.c 's/requester->write_end = [^;]*;//'
mutant 'p2_overlapping*' requester.c 's/request->tail != request->length/false/'
mutant 'p2_a_fence*' requester.c 's/request->flags & IBV_SEND_FENCE/false/'
# The simulator reorders whole requests, so there a write must be several.
mutant 'p3*' requester.c 's/qp->engine->relaxed/true/' --set max_rdma_size=5000
mutant 'p4*' requester.c 's/requester->issued++;/&if (request->is_native \&\& !rc_fetches(request)) { while (request->tail \&\& request->pending) { rc_link_flush(\&qp->link); rc_collect(qp->engine); } if (request->tail) post_native(qp, requester->issued - 1, request->length - request->tail, request->tail); request->tail = 0; }/'
mutant 'p5_a_completed_write*' outcome.c 's/!request->pending && //; s/retired != requester->placed/retired != requester->issued/'
mutant 'p5_a_completed_send*' requester.c 's/!is_sure_to_fit(qp, size)/false/'
mutant 'p5_a_send_that*' responder.c 's/qp->connection.owed |= RC_OWED(RC_NAK);//'
mutant 'p6*' thread.c 's/while (!engine->is_stopping)/while (false)/'
mutant 'p7_the_rest*' outcome.c 's/is_first = !status;/if (!is_first) { requester->retired++; continue; } &/'
mutant 'p7_an_error*' requester.c 's/&& endangers_read(qp, request)/\&\& false/' \
	--fault delay=0us..20ms
mutant 'p7_nothing*' link.c 's/return move(&link->srd->qp_base, IBV_QPS_ERR, 0, 0);/return 0;/'
mutant p8_only_the_peer_is_heard link.h 's/wc->src_qp == link->peer_qp_num/true/'
mutant p8_only_the_peer_is_heard link.h 's/wc->slid == to_efa_ah(link->ah)->ahn/true/'
mutant p8_only_the_peer_is_heard connection.c 's/ || id != connection->id//'
mutant 'p8_software*' region.h 's/region->pd_handle != pd->handle/false/' "${software[@]}"
mutant 'p8_software*' region.h 's/access & ~region->access/false/' "${software[@]}"
mutant 'p8_software*' region.h 's/range->addr - region->iova/0/' "${software[@]}"
((!${#survivors[@]})) || fail "these pass without their mechanism: ${survivors[*]}"
