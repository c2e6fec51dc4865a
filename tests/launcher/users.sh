#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# One user can neither join another's fabric, nor read or plant its files.
# shellcheck disable=SC2016 source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

# A copy that both can reach without any privilege.
mkdir "$WORK/bin"
cp "$EFA_BIN/efasim" "$WORK/bin"
cp -r "$EFA_BUILD/lib" "$WORK"
chmod -R a+rX "$WORK"
PATH=$WORK/bin:$PATH
alice=(setpriv --reuid 61001 --regid 61001 --clear-groups)
bob=(setpriv --reuid 61002 --regid 61002 --clear-groups)

port=$(free_port)
run_as=("${alice[@]}")
start_host alice -- sh -c 'echo "$EFASIM_HOST"
	exec ibv_ud_pingpong -g 0 -p "$1"' - "$port"
wait_for_port alice "$port"
folder=$(head -n 1 "$WORK/alice.out")
fabric=$(compgen -G "/dev/shm/efasim-61001-*$FABRIC")

"${alice[@]}" cat "$folder/config" >/dev/null || fail 'alice is locked out'
for attempt in "ls $folder" "cat $folder/config" "touch $folder/x" \
	"head -c 1 $fabric"; do
	! "${bob[@]}" sh -c "$attempt" >/dev/null 2>&1 || fail "bob can $attempt"
done

# The same name is another network, so her address means nothing to him.
run_as=("${bob[@]}")
start_host bob -- ibv_ud_pingpong -g 0 -p "$port" 127.0.0.1
wait_host bob 1
wait_host alice 1
assert_output alice.err 'another fabric'
assert_counter alice rx_pkts -eq 0

# What he puts where her files go is neither used nor removed.
"${bob[@]}" sh -c 'umask 0; : >"$1"; mkdir "$2"' - "$fabric" "$folder"
run_as=("${alice[@]}")
start_host planted -- true
status=0
wait "${host_pids[planted]}" || status=$?
size=$(stat -c %s "$fabric")
rm "$fabric"
rmdir "$folder" || fail 'his folder was removed'
((status == 125 && size == 0)) || fail 'his file was used'
assert_output planted.err "$fabric"
