# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# What the package tests share, inside and outside their chroots.
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

# commit_sources FOLDER: a repository of the checkout as it is now.
commit_sources() {
	mkdir -p "$1"
	git -C "$EFA_SOURCE" ls-files -z --cached --others --exclude-standard |
		tar -c -C "$EFA_SOURCE" --null -T - | tar -x -C "$1" --no-same-owner
	git -C "$1" init -q -b main
	git -C "$1" add -A
	git -C "$1" -c user.name=test -c user.email=test@invalid commit -qm Sources
}

# quietly COMMAND...: shows the end of its output only if it fails.
quietly() {
	"$@" >"$WORK/command.out" 2>&1 || fail "$*"
	rm "$WORK/command.out"
}

# ours_is LIBRARY: what assert_provider takes for our provider from now on.
ours_is() {
	EFA_BUILD=$WORK/expected
	mkdir -p "$EFA_BUILD/lib"
	ln -sfn "$1" "$EFA_BUILD/lib/libefa.so.1"
}

# A prefix for a host's command. It takes the provider out of efasim's preloads,
# so that the command gets whichever the machine would give it.
# shellcheck disable=SC2016,SC2034
unforced=(bash -c 'LD_PRELOAD=${LD_PRELOAD%:*} exec "$@"' -)

# ping_pong COMMAND...: ibv_ud_pingpong, or a command that ends in it.
ping_pong() {
	local command=("$@" -g 0 -c -n 1000 -p @PORT@)

	run_pair --check -- "${command[@]}" -- "${command[@]}" 127.0.0.1
	assert_counter client recv_wrs -eq 1000
	echo "ping-pong on $(grep '^provider ' "$WORK/client.err")"
}
