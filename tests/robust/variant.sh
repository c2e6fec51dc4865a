# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Builds this stack once more, with instrumentation. Source it after lib.sh.

# build_variant asan|tsan|fuzz|coverage [TARGET...]: its folder is $VARIANT.
build_variant() {
	local name=$1 options
	shift
	case $name in
	asan) options=("-DSANITIZE=address,undefined") ;;
	tsan) options=(-DSANITIZE=thread) ;;
	fuzz) options=(-DCMAKE_C_COMPILER=clang
		"-DSANITIZE=address,undefined,fuzzer-no-link") ;;
	coverage) options=(-DENABLE_COVERAGE=ON -DCMAKE_BUILD_TYPE=Debug) ;;
	esac
	VARIANT=$EFA_BUILD/variants/$name
	mkdir -p "$VARIANT"
	{
		flock 9
		cmake -S "$EFA_SOURCE" -B "$VARIANT" -G Ninja -DEFA_STACK="$EFA_STACK" \
			-DVERBS_PREFIX="$EFA_PREFIX" "${options[@]}" &&
			ninja -C "$VARIANT" "$@"
	} 9>"$VARIANT.lock" >"$WORK/build.out" 2>&1 || fail "the $name build failed"
	rm "$WORK/build.out"
}

# run_variant NAME [OPTION...] -- COMMAND...
#
# Like run_host, with the provider of $VARIANT on the ordinary simulator.
run_variant() {
	local provider=$VARIANT/lib/libefa.so.1
	[[ $VARIANT != "$EFA_BUILD" ]] || provider=ours
	PROVIDER=$provider start_host "$@"
	# The simulator's report lists every QP, and would hide the reason.
	# shellcheck disable=SC2154
	wait "${host_pids[$1]}" ||
		sed '/^provider /,$d' "$WORK/$1.err" | tail -n 200 >&2
	wait_host "$1"
	PROVIDER=ours EFA_BUILD=$VARIANT assert_provider "$1"
}

# test_variant LEAST [CTEST_OPTION...]: runs its quick tests, at least so many.
test_variant() {
	local ctest=(ctest --test-dir "$VARIANT" -L quick "${@:2}") count
	count=$("${ctest[@]}" -N | sed -n 's/^Total Tests: //p')
	((count >= $1)) || fail "there are only $count tests"
	"${ctest[@]}" -j "$(nproc)" --output-on-failure
}
