#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# efasim is invisible between a command and its caller, and leaves nothing.
# shellcheck disable=SC2016 source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"
# In a sanitized build the tools get a leak checker too, and they do leak.
export LSAN_OPTIONS=detect_leaks=0
sim=(efasim --fabric "$FABRIC")

start_host status --seed 41 -- sh -c 'exit 7'
wait_host status 7
assert_output status.err 'run failed; --seed 41 '
start_host quiet --quiet -- false
wait_host quiet 1
refute_output quiet.err efasim

[[ $(echo in | "${sim[@]}" -- cat 2>&1) == in ]] || fail 'stdin or stderr'

# A shell cannot tell death by a signal from a status of 128 and more.
python3 -c 'import subprocess, sys
sys.exit(subprocess.run(sys.argv[1:]).returncode != -10)' \
	"${sim[@]}" --quiet -- sh -c 'kill -USR1 $$' ||
	fail 'the fatal signal was not passed back'

# The command inherits what it would have without us, and nothing else.
inherited() {
	env --ignore-signal=CHLD,HUP --block-signal=USR2 "$@" \
		grep -E '^(Umask|SigBlk|SigIgn)' /proc/self/status
	"$@" ls /proc/self/fd
}
[[ $(inherited) == "$(inherited "${sim[@]}" --trace "$WORK/trace" --)" ]] ||
	fail 'signals, umask or descriptors differ'

# Starts a host that waits, and sets $launcher, $child and $folder.
start_waiting() {
	rm -f "$WORK/ready"
	env --default-signal "${sim[@]}" --quiet -- bash -c '
		trap "exit 42" $2
		ibv_devinfo >/dev/null
		echo $$ $EFASIM_HOST >"$1"
		while :; do sleep 0.02; done' - "$WORK/ready" "$1" &
	launcher=$!
	host_pids[waiting]=$launcher
	wait_until test -s "$WORK/ready" || fail 'the command did not start'
	read -r child folder <"$WORK/ready"
}

fabric_files() {
	compgen -G "/dev/shm/efasim-$EUID-*$FABRIC*"
}

for signal in TERM INT HUP QUIT USR1 ALRM RTMIN; do
	start_waiting $signal
	[[ $(stat -c %a "$folder" "$(fabric_files)") == $'700\n600' ]] ||
		fail 'the files are not private'
	kill -$signal "$launcher"
	wait_host waiting 42
	[[ ! -e $folder && ! $(fabric_files) ]] || fail "SIG$signal left files"
done

has_ended() {
	! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

# A live host's folder stays; a killed one's goes with the next run.
start_waiting TERM
"${sim[@]}" -- true
[[ -d $folder ]] || fail "a running host's folder was removed"
kill -KILL "$launcher"
wait_host waiting 137 2>/dev/null
wait_until has_ended "$child" || fail 'the command outlived its host'
"${sim[@]}" -- true
wait_until test ! -e "$folder" || fail 'a killed host left its folder'
[[ ! $(fabric_files) ]] || fail 'a killed host left its fabric'

# An efasim inside another is a host of its own.
PROVIDER=stock
start_host inner -- env LD_PRELOAD=libm.so.6 "${sim[@]}" --provider ours \
	--name outer -- "${sim[@]}" --provider stock --name inner --stats -- \
	sh -c 'ibv_devinfo; echo "$LD_PRELOAD"'
wait_host inner
assert_provider inner
assert_output inner.out 'hca_id:.inner0'
assert_output inner.out '^libm.so.6:[^:]*(san[^:]*:[^:]*)?libefasim_preload.so:'
refute_output inner.out 'outer0|preload.*preload'

# The distribution's programs run, whichever stack efasim was built for.
PROVIDER=ours
command=(/usr/bin/ibv_ud_pingpong -g 0 -n 10 -p @PORT@)
run_pair -- "${command[@]}" -- "${command[@]}" 127.0.0.1
