#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# MPI jobs in which each rank is a host of its own.
# shellcheck source=tests/clients/common.sh
. "$(dirname "$0")/common.sh"

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# job LIBRARY HOSTS PROGRAM ARGUMENT [OPTION...]
job() {
	local launch=(mpirun --oversubscribe) program=$EFA_BUILD/$3 rank
	case $1 in
	openmpi4) launch+=(--mca mtl ofi --mca btl "self,ofi") ;;
	openmpi5) launch+=(--mca btl "self,ofi") ;;
	openmpi5-ucx)
		launch+=(--mca pml ucx --mca osc ucx --mca pml_ucx_tls any
			--mca pml_ucx_devices any -x "UCX_TLS=srd,self")
		;;
	mpich)
		launch=(env MPIR_CVAR_CH4_NETMOD=ofi MPIR_CVAR_NOLOCAL=1
			"$EFA_BUILD/env-mpich/bin/mpirun")
		program+=-mpich
		# libfabric 2.6.0 does not count small writes, and MPICH waits for that.
		set -- "$@" --set rdma_write=0
		;;
	esac
	# A file for each host, since mpirun may mix their lines.
	# shellcheck disable=SC2016
	timeout --kill-after=5 "$HOST_TIMEOUT" "${launch[@]}" -np "$2" \
		sh -c 'exec "$@" 2>"rank$$.err"' - \
		efasim --provider "$PROVIDER" --fabric "$FABRIC" --stats --check "${@:5}" -- \
		"$program" "$4" >job.out 2>mpirun.err </dev/null || fail "mpirun ended with $?"
	hosts=()
	for rank in rank*.err; do
		hosts+=("${rank%.err}")
	done
	((${#hosts[@]} == $2)) || fail "${#hosts[@]} hosts ran"
}

# each_received BYTES: whether by receive or by RDMA read.
each_received() {
	local host
	for host in "${hosts[@]}"; do
		crossed "$host" rx_bytes "$1"
	done
}

# example LIBRARY
example() {
	job "$1" 4 examples/mpi_ring ''
	assert_output job.out '^4 ranks: 1048576 of 1048576 numbers arrived intact$'
	each_received $((1 << 20))
}

# check LIBRARY HOSTS LARGEST [OPTION...]
check() {
	job "$1" "$2" tests/clients/mpi_check "${@:3}"
	assert_output job.out "^$2 ranks agree up to $3 bytes$"
	each_received $((2 * $3))
}

# faulty LIBRARY SEED
faulty() {
	check "$1" 2 65536 --seed "$2" --fault "$FAULTS"
	assert_counter "${hosts[0]}" retrans_pkts -gt 0
}

# harsh LIBRARY SEED
harsh() {
	check "$1" 2 65536 --seed "$2" --fault drop=5%,delay=0us..2ms,reorder=64,rnr=5%
	assert_counter "${hosts[0]}" retrans_pkts -gt 0
	assert_counter "${hosts[0]}" rx_drops -gt 0
}

# last_words LIBRARY
last_words() {
	job "$1" 2 tests/clients/mpi_last_words 1000
	assert_output job.out '^1000 messages arrived$'
	each_received 1
}

libraries=(openmpi4)
[[ $EFA_STACK == system ]] || libraries=(openmpi5 openmpi5-ucx mpich)

case $SET in
quick)
	try example "${libraries[0]}"
	for library in "${libraries[@]}"; do
		try check "$library" 2 $((1 << 20))
	done
	try last_words "${libraries[-1]}"
	finish $((2 + ${#libraries[@]}))
	;;
slow)
	for library in "${libraries[@]}"; do
		for size in 2 4 16; do
			try check "$library" $size $((64 << 20))
		done
	done
	for seed in {1..20}; do
		try faulty "${libraries[seed % ${#libraries[@]}]}" "$seed"
	done
	finish $((20 + 3 * ${#libraries[@]}))
	;;
seeds)
	for library in "${libraries[@]}"; do
		for seed in {1..50}; do
			try harsh "$library" "$seed"
		done
	done
	finish $((50 * ${#libraries[@]}))
	;;
*) fail "no such set" ;;
esac
