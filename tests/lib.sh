# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Helpers for tests that run programs on simulated hosts. Source it from bash.
#
# A test gets a scratch folder, $WORK, and a fabric of its own, $FABRIC. Each
# host has a name, and leaves its stdout and stderr in $WORK/NAME.out and
# $WORK/NAME.err. A test sets PROVIDER to ours or stock, and may set
# HOST_TIMEOUT, in seconds.
set -euo pipefail

WORK=$(mktemp -d)
FABRIC=test-$$-$RANDOM
PROVIDER=${PROVIDER:-ours}
HOST_TIMEOUT=${HOST_TIMEOUT:-100}
declare -A host_pids=()
run_as=()

clean_up() {
	local pid
	for pid in "${host_pids[@]}"; do
		kill "$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done
	rm -rf "$WORK"
}
trap clean_up EXIT

# fail MESSAGE: ends the test, and shows what the hosts printed.
fail() {
	local file
	for file in "$WORK"/*.out "$WORK"/*.err; do
		[[ -s $file ]] || continue
		echo "--- ${file##*/}"
		grep -av '^[a-z_]* 0$' "$file" | tail -n 60 || true
	done >&2
	echo "FAIL: $*" >&2
	exit 1
}

# wait_until COMMAND...: returns non-zero if it has not succeeded in time.
wait_until() {
	local deadline=$((SECONDS + HOST_TIMEOUT))
	until "$@"; do
		((SECONDS < deadline)) || return 1
		sleep 0.02
	done
}

# From now on, root runs its hosts as nobody. They keep the right to read, since
# the build may lie in root's home.
use_ordinary_user() {
	((EUID)) || run_as=(setpriv --reuid 65534 --regid 65534 --clear-groups
		--inh-caps +dac_read_search --ambient-caps +dac_read_search)
}

# start_host NAME [OPTION...] -- COMMAND...: in the background, with --stats.
start_host() {
	local name=$1
	shift
	timeout --kill-after=5 "$HOST_TIMEOUT" "${run_as[@]}" efasim \
		--provider "$PROVIDER" --fabric "$FABRIC" --stats "$@" \
		>"$WORK/$name.out" 2>"$WORK/$name.err" &
	host_pids[$name]=$!
}

# wait_host NAME [STATUS]: it must end with STATUS, by default 0.
wait_host() {
	local status=0
	wait "${host_pids[$1]}" || status=$?
	unset "host_pids[$1]"
	((status == ${2:-0})) || fail "$1 ended with $status, not ${2:-0}"
}

# run_host NAME [OPTION...] -- COMMAND...: it must succeed.
run_host() {
	start_host "$@"
	wait_host "$1"
}

# port_has_state PORT STATE: STATE is a pattern for the kernel's TCP state.
port_has_state() {
	grep -qsE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$1") [0-9A-F:]+ $2 " \
		/proc/net/tcp /proc/net/tcp6
}

# Prints an unused TCP port, from below those that the kernel hands out.
free_port() {
	local port
	while port=$((20000 + SRANDOM % 12000)); port_has_state "$port" ..; do
		continue
	done
	echo "$port"
}

listens_or_ended() {
	port_has_state "$2" 0A || ! kill -0 "${host_pids[$1]}" 2>/dev/null
}

# wait_for_port NAME PORT: until that host listens there.
wait_for_port() {
	wait_until listens_or_ended "$1" "$2" || true
	port_has_state "$2" 0A || fail "$1 did not listen on port $2"
}

# run_pair [OPTION...] -- SERVER... -- CLIENT...
#
# Runs the hosts "server" and "client", with a free port for each @PORT@. Both
# must succeed, on $PROVIDER, without misusing the card.
run_pair() {
	local port options=() server=() client=() part=0 word
	port=$(free_port)
	for word; do
		if [[ $word == -- ]] && ((part < 2)); then
			part=$((part + 1))
			continue
		fi
		case $part in
		0) options+=("$word") ;;
		1) server+=("${word//@PORT@/$port}") ;;
		2) client+=("${word//@PORT@/$port}") ;;
		esac
	done

	start_host server "${options[@]}" -- "${server[@]}"
	wait_for_port server "$port"
	run_host client "${options[@]}" -- "${client[@]}"
	wait_host server
	for word in server client; do
		assert_provider $word
		assert_counter $word misuse -eq 0
	done
}

# counter NAME COUNTER: prints it, summed if NAME.err holds several hosts.
counter() {
	awk -v name="$2" '$1 == name && NF == 2 { sum += $2; seen = 1 }
		END { if (!seen) exit 1; printf "%.0f\n", sum }' "$WORK/$1.err"
}

# assert_counter NAME COUNTER -eq|-ge|-gt|-le|-lt NUMBER
assert_counter() {
	local value
	value=$(counter "$1" "$2") || fail "$1 printed no counter $2"
	test "$value" "$3" "$4" || fail "$1: $2 is $value, which is not $3 $4"
}

# providers_loaded FILE...: names each libefa in the output of LD_DEBUG=libs, as
# --stats would.
providers_loaded() {
	sed -n 's/.*calling init: \(.*\/libefa[.-][^/]*\)$/\1/p' "$@" |
		sort -u | xargs -d '\n' realpath | sed 's/^/provider /'
}

# assert_provider NAME: $PROVIDER drove its cards, and no other.
assert_provider() {
	local expected=$EFA_BUILD/lib/libefa.so.1 seen
	[[ $PROVIDER == ours ]] || expected=$EFA_STOCK
	expected=$(realpath "$expected")
	seen=$(sed -n 's/^provider //p' "$WORK/$1.err" | sort -u)
	[[ $seen == "$expected" ]] ||
		fail "$1 ran on '$seen', not on '$expected'"
}

# assert_output NAME.out|NAME.err REGEX, and its opposite.
assert_output() {
	grep -aqE -- "$2" "$WORK/$1" || fail "$1 lacks /$2/"
}

refute_output() {
	[[ -f $WORK/$1 ]] || fail "there is no $1"
	! grep -aqE -- "$2" "$WORK/$1" || fail "$1 has /$2/"
}
