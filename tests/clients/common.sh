# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034 # The scripts use the variables.
#
# What the client tests share. Each is run as: SCRIPT ours|stock SET, where the
# set is quick, slow or its own. ONLY=REGEX picks cases, to look into a failure.
# A script sets CLIENT to have that built for the latest stack, and put on PATH.

# Several clients listen on every interface, so give them only loopback. Where
# namespaces are forbidden, they still connect to nothing but 127.0.0.1.
if [[ ! -v OWN_NETWORK ]]; then
	# Whatever has to be downloaded comes first.
	if [[ -v CLIENT && $EFA_STACK == latest ]]; then
		CLIENT_PREFIX=$("$EFA_SOURCE/tests/clients/build-client" "$CLIENT" "$EFA_PREFIX") || exit
		export CLIENT_PREFIX PATH=$CLIENT_PREFIX/bin:$PATH
	fi
	unshare=(unshare --net)
	((EUID == 0)) || unshare+=(--map-current-user --keep-caps)
	if "${unshare[@]}" true; then
		OWN_NETWORK=1 exec "${unshare[@]}" "$BASH" "$0" "$@"
	fi
else
	PATH=$PATH:/usr/sbin ip link set lo up
fi

PROVIDER=$1
SET=$2
[[ $SET == quick ]] || : "${HOST_TIMEOUT:=600}"
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

FAULTS=drop=0.1,delay=0us..300us,reorder=16

passed=0
failed=0

# try COMMAND...: one case, run in its own $WORK. If it fails, the others go on.
try() {
	local start=$SECONDS verdict=ok
	[[ $* =~ ${ONLY:-.} ]] || return 0
	# In the background, because a condition would switch off "set -e".
	(
		WORK=$(mktemp -d)
		trap clean_up EXIT
		cd "$WORK"
		"$@"
	) &
	if wait $!; then
		passed=$((passed + 1))
	else
		failed=$((failed + 1))
		verdict=FAILED
	fi
	echo "$verdict ($((SECONDS - start)) s): $*"
}

# finish COUNT: so many cases passed, and none failed.
finish() {
	echo "$passed passed, $failed failed"
	((passed == $1 && !failed)) || fail "expected $1 cases to pass"
}

# crossed NAME COUNTER LEAST: $PROVIDER carried that traffic, without misuse.
crossed() {
	assert_provider "$1"
	assert_counter "$1" "$2" -ge "$3"
	assert_counter "$1" misuse -eq 0
}

# pair COUNTER LEAST [OPTION...] -- COMMAND...
#
# Runs COMMAND under --check and without root, as a server and as its client,
# whose counter must reach LEAST. A word SERVER|CLIENT differs between them.
pair() {
	local counter=$1 least=$2 options=(--check)
	shift 2
	while [[ $1 != -- ]]; do
		options+=("$1")
		shift
	done
	use_ordinary_user
	run_pair "${options[@]}" "${@%|*}" "${@#*|}" 127.0.0.1
	crossed client "$counter" "$least"
}
