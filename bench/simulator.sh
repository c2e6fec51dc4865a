# shellcheck shell=bash disable=SC2154
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The part of bench/run that measures the running simulator beside loopback TCP.
# Its functions print samples.

wanted() {
	[[ $1 =~ $pattern ]]
}

# Waits for every process given, and fails if any of them did.
wait_all() {
	local pid status=0

	for pid; do
		wait "$pid" || status=$?
	done
	return "$status"
}

# network TEST QPS HOSTS
network() (
	local rank pids=()

	wanted "$1" || return 0
	cd "$(mktemp -d -p "$work")" || exit
	for ((rank = 0; rank < $3; rank++)); do
		host "$driver" --set memlock_limit=0 -- "$build/bench/bench_network" \
			"${library[$driver]}" "/dev/shm/efasim-$UID-fabric-$fabric" \
			"$1" "$((ms + 100))" "$2" "$3" "$rank" &
		pids+=($!)
	done
	wait_all "${pids[@]}"
)

beside_tcp() {
	network "$1" 1 2
	! wanted "$1" || "$build/bench/bench_tcp" "$1" "$((ms + 100))"
}

# port_is PORT STATE: as /proc/net/tcp numbers the states.
port_is() {
	grep -qsE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$1") [0-9A-F:]+ $2" /proc/net/tcp{,6}
}

# pingpong ROW COLUMN TRIPS COMMAND...: COMMAND ends in fi_pingpong's options.
pingpong() {
	local run=("${@:4}" -S 8 -I "$3") port server

	while port=$((20000 + SRANDOM % 12000)) && port_is "$port" ..; do
		continue
	done
	"${run[@]}" -B "$port" >"$work/server" 2>&1 &
	server=$!
	while ! port_is "$port" 0A && kill -0 "$server" 2>/dev/null; do
		sleep 0.02
	done
	if ! "${run[@]}" -P "$port" 127.0.0.1 >"$work/client" 2>&1 || ! wait "$server"; then
		die "fi_pingpong failed: $(cat "$work/server" "$work/client")"
	fi
	# It reports the time of one transfer, and a round trip has two.
	awk -v name="$1 (us)\t$2" '$1 == 8 && $3 ~ /^=/ { print name "\t" 2 * $7; found = 1 }
		END { exit !found }' "$work/client"
}

# libfabric_row ROW DIRECT TRIPS
libfabric_row() {
	local command=(timeout 60 env "FI_EFA_USE_DATA_PATH_DIRECT=$2" FI_TCP_IFACE=lo)
	local libfabric=${stock%/*}/libfabric.so.1

	wanted "$1" || return 0
	[ "$2" = 0 ] || grep -q efadv_query_qp_wqs "$libfabric" ||
		die "$libfabric has no direct path; choose other rows with --row"
	LD_PRELOAD=$libfabric pingpong "$1" efasim "$3" \
		host "$driver" --stats -- "${command[@]}" fi_pingpong -p efa -e rdm
	[ "$(awk '$1 == "recv_wrs" { print $2 }' "$work/client")" -ge "$3" ] ||
		die "$1: the messages did not cross the card"
	grep -qxF "provider $(realpath "${library[$driver]}")" "$work/client" ||
		die "$1: another provider drove the card"
	pingpong "$1" tcp 10000 "${command[@]}" "LD_PRELOAD=$libfabric" \
		fi_pingpong -p tcp -e msg -d lo
}

start_up() {
	local start

	wanted start_up || return 0
	for _ in {1..10}; do
		start=${EPOCHREALTIME/./}
		"$build/bin/efasim" --fabric "$fabric" --provider "$driver" -- true
		printf 'start_up (ms)\tefasim\t%se-3\n' $((${EPOCHREALTIME/./} - start))
	done
}

measure_simulator() {
	local driver=${providers[0]} count

	[ "$driver" != floor ] || return 0
	for _ in $(seq "$rounds"); do
		beside_tcp round_trip/verbs
		beside_tcp round_trip/verbs_asleep
		libfabric_row round_trip/fi_pingpong 0 20000
		libfabric_row round_trip/fi_pingpong_direct 1 2000
		beside_tcp bandwidth
		for count in 1 16 250; do
			network "round_trip/$count QPs" "$count" 2
		done
		for count in 2 16 64 256; do
			network "round_trip/$count hosts" 1 "$count"
		done
		for count in {300,30000}\ {regions,waiting\ sends}; do
			network "round_trip/$count" 1 2
		done
		start_up
	done
	network idle 1 2
}
