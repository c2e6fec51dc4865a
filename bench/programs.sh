# shellcheck shell=bash disable=SC2154
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The part of bench/run that times MPI programs on efasim and on loopback TCP,
# with the Open MPI of each stack. Its functions print samples.

# mpi STACK efasim|tcp RANKS COMMAND...: runs in the current folder.
mpi() {
	local folder=${build%/*}/$1 mpirun=mpirun wrap=() options preload

	preload=$folder/bench/libbench_mpi_clock.so
	options=(--allow-run-as-root --oversubscribe -np "$3")
	if [ "$2" = tcp ]; then
		options+=(--mca pml ob1 --mca btl "self,tcp" --mca btl_tcp_if_include lo)
	else
		# Debian's Open MPI has libfabric switched off.
		[ "$1" != system ] || options+=(--mca mtl ofi)
		# A file for each host, since mpirun may mix their lines.
		# shellcheck disable=SC2016
		wrap=(sh -c 'exec "$@" 2>"host$$"' - "$folder/bin/efasim"
			--fabric "$fabric" --provider "$driver" --quiet --stats --)
	fi
	if [ "$1" = latest ]; then
		# Debian's programs run unchanged on the newer library.
		mpirun=$folder/env/bin/mpirun
		preload+=:$folder/env/lib/libmpi.so.40
	fi
	# shellcheck disable=SC2016
	wrap+=(sh -c 'LD_PRELOAD=$LD_PRELOAD:$0 exec "$@"' "$preload")
	rm -f host* worked
	OMP_NUM_THREADS=1 timeout 300 "$mpirun" "${options[@]}" "${wrap[@]}" "${@:4}" \
		>output 2>&1 </dev/null || die "$4 failed on $2: $(tail -n 20 output host* 2>&1)"
	[ "$2" = tcp ] || [ "$(grep -lE '^rx_bytes [0-9]{7}' host* | wc -l)" = "$3" ] ||
		die "$4: its traffic did not cross the card"
}

# timed ROW PROOF_FILE PROOF STACK RANKS COMMAND...
#
# The job is from mpirun's start to its end. The work is the longest that a rank
# took between MPI_Init() and MPI_Finalize().
timed() {
	local column start

	wanted "$1" || return 0
	for column in efasim tcp; do
		rm -f "$2"
		start=${EPOCHREALTIME/./}
		mpi "$4" $column "${@:5}"
		printf '%s, job (s)\t%s\t%se-6\n' "$1" $column $((${EPOCHREALTIME/./} - start))
		[ "$(wc -l <worked)" = "$5" ] || die "$1: not every rank was timed"
		printf '%s, work (s)\t%s\t%s\n' "$1" $column "$(sort -n worked | tail -n 1)"
		grep -qE "$3" "$2" || die "$1 gave a wrong result on $column"
	done
}

# hpcc_row STACK RANKS: Debian's example input, on a grid that fits.
hpcc_row() {
	sed -E "s/^[0-9]+( +Ps)/$(($2 / 2))\\1/" \
		/usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
	timed "hpcc/$1/$2 hosts" hpccoutf.txt '^Success=1' "$1" "$2" hpcc
}

# lammps_row STACK RANKS
lammps_row() {
	timed "lammps/$1/$2 hosts" output "on $2 procs for 500 steps with 6912 atoms" \
		"$1" "$2" lmp -log none -in "$here/melt.lammps"
}

# netpipe_rows STACK: a few of its sizes, and the one where efasim does worst.
netpipe_rows() {
	local column

	wanted "netpipe/$1" || return 0
	for column in efasim tcp; do
		mpi "$1" $column 2 NPopenmpi -u $((4 << 20)) -p 0 -n 200 -o $column
	done
	paste efasim tcp | awk -v row="netpipe/$1/" '
		function show(name, efasim, tcp) {
			print row name " (us)\tefasim\t" efasim * 1e6
			print row name " (us)\ttcp\t" tcp * 1e6
		}
		$1 ~ /^(1|1024|8192|65536|524288|1048576|4194304)$/ { show($1 " bytes", $3, $6) }
		$3 / $6 > worst { worst = $3 / $6; ours = $3; theirs = $6 }
		END { show("worst of " NR " sizes", ours, theirs) }'
}

measure_programs() (
	local driver=${providers[0]} stack ranks

	[ "$driver" != floor ] || return 0
	cd "$(mktemp -d -p "$work")" || exit
	for _ in $(seq "$rounds"); do
		for stack in system latest; do
			for ranks in 2 4; do
				hpcc_row $stack $ranks
				lammps_row $stack $ranks
			done
			netpipe_rows $stack
		done
	done
)
