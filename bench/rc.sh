# shellcheck shell=bash disable=SC2154
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The part of bench/run that measures RC beside what it is built on. Its
# functions print samples, in the columns rc and peer.

# rc_sample ROW COLUMN PROVIDER EFA_RC TEST SIZE [OPTION...]
rc_sample() {
	local figure

	figure=$(host "$3" --devices 2 "${@:7}" -- "$build/bench/bench_rc" \
		"${library[$3]}" "$4" "$5" "$6" $((ms + 100)))
	printf '%s\t%s\t%s\n' "$1" "$2" "$figure"
}

# rc_row ROW PEER EFA_RC TEST SIZE [OPTION...]: PEER is srd, stock, tcp or none.
rc_row() {
	wanted "$1" || return 0
	rc_sample "$1" rc ours "${@:3}"
	case $2 in
	srd) rc_sample "$1" peer ours 0 "${@:4}" ;;
	stock) rc_sample "$1" peer stock 0 "${@:4}" ;;
	tcp) printf '%s\tpeer\t%s\n' "$1" "$("$build/bench/bench_tcp" "$5" $((ms + 100)))" ;;
	esac
}

# rc_operations PREFIX UNIT TEST [OPTION...]: each operation, one at a time.
rc_operations() {
	rc_row "$1 send 8 B$2" srd 1 "$3/send" 8 "${@:4}"
	rc_row "$1 send 64 KiB$2" none 1 "$3/send" 65536 "${@:4}"
	rc_row "$1 write 8 B$2" srd 1 "$3/write" 8 "${@:4}"
	rc_row "$1 write 4 KiB$2" srd 1 "$3/write" 4096 "${@:4}"
	rc_row "$1 relaxed write 4 KiB$2" srd relaxed "$3/write" 4096 "${@:4}"
	rc_row "$1 read 4 KiB$2" srd 1 "$3/read" 4096 "${@:4}"
	rc_row "$1 atomic$2" none 1 "$3/atomic" 8 "${@:4}"
}

# rc_streams PREFIX [OPTION...]
rc_streams() {
	local kib

	rc_row "${1}round trip (us)" srd 1 round_trip 8 "${@:2}"
	for kib in 64 1024; do
		rc_row "${1}read $kib KiB (GB/s)" srd 1 bandwidth/read $((kib << 10)) "${@:2}"
		rc_row "${1}relaxed write $kib KiB (GB/s)" srd relaxed bandwidth/write $((kib << 10)) "${@:2}"
		rc_row "${1}write $kib KiB (GB/s)" srd 1 bandwidth/write $((kib << 10)) "${@:2}"
	done
}

measure_rc() {
	for _ in $(seq "$rounds"); do
		rc_streams ''
		rc_row 'send 256 KiB, beside TCP (GB/s)' tcp 1 bandwidth/send $((256 << 10))
		rc_row 'CPU for a message, beside stock (ns)' stock 1 cpu 8
		rc_row 'CPU for a message (ns)' srd 1 cpu 8
		rc_streams 'delayed: ' --fault delay=10us
		rc_operations 'delayed: one' ' (us)' latency --fault delay=10us
	done
	rc_operations 'card requests:' '' requests
	rc_row 'memory of a connection (KiB)' none 1 memory 8
}
