#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Options do what they say, and a bad one gets one line that names it.
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

# refused STATUS REGEX ARGUMENT...
refused() {
	local status=0
	efasim "${@:3}" >"$WORK/bad.out" 2>"$WORK/bad.err" || status=$?
	((status == $1)) || fail "efasim ${*:3} ended with $status, not $1"
	assert_output bad.err "^efasim: .*$2"
	[[ $(wc -l <"$WORK/bad.err") == 1 && ! -s $WORK/bad.out ]] ||
		fail "efasim ${*:3} printed more than one line"
}

refused 125 'no command'
refused 125 'no command' --stats --
refused 125 "'--bogus' is not an option" --bogus -- true
refused 125 "'-x' is not an option" -x true
refused 125 '--model needs a value' --model
refused 125 '--stats takes no value' --stats=yes true
refused 125 '0xefa0.*0xefa4' --model 0xefa5 true
refused 125 'max_qq' --set max_qq=1 true
refused 125 'max_qp' --set max_qp=0 true
refused 125 'drop=0.03' --fault drop=2 true
refused 125 'ours, stock or the path' --provider mine true
refused 125 'No such file' --provider "$WORK/none.so" true
head -c 100 "$EFA_STOCK" >"$WORK/cut.so"
for bad in "$EFA_BUILD/lib/efasim/libefasim_preload.so" "$EFA_BIN/efa-info" "$WORK/cut.so" "$0"; do
	refused 125 'is not a libefa.so.1' --provider "$bad" true
done
refused 125 'cannot write' --trace "$WORK/none/trace" true
refused 125 'not a regular file' --trace /dev/null true
for bad in 0 33 -1 2x '' 18446744073709551617; do
	refused 125 '--devices takes a number from 1 to 32' --devices "$bad" true
done
refused 125 '--seed takes a number' --seed -1 true
long=$(printf 'a%.0s' {1..70})
for bad in ../x .. 'a b' a/b $'a\nb' '' "$long"; do
	refused 125 '--name takes' --name "$bad" true
done
refused 125 '--fabric takes' --fabric "$long" true
refused 127 "cannot run 'no such'" -- 'no such'
refused 126 'Permission denied' -- "$WORK"

efasim --help >"$WORK/help.out"
for option in provider model set devices name fabric seed in-order fault \
	check quiet stats trace show-model; do
	assert_output help.out "^  --$option "
done
efasim --version >"$WORK/version.out"
assert_output version.out '^efasim [0-9]+\.[0-9]+\.[0-9]+$'

# Spelling and order make no difference.
efasim --model 0xefa3 --set max_qp=16 --show-model >"$WORK/clean.out"
efasim --set 'max_qp = 0x10' --model=EFA3 --show-model >"$WORK/typed.out"
cmp "$WORK/clean.out" "$WORK/typed.out" || fail 'the models differ'
assert_output clean.out '^max_qp=16$'
assert_output clean.out '^link_gbps=400$'

for unit in 1T 1024G 1tib; do
	efasim --set max_mr_size=$unit --show-model >"$WORK/large.out"
	assert_output large.out "^max_mr_size=$((1 << 40))$"
done

# The command's own options stay its own, with or without the dashes.
[[ $(efasim --fabric "$FABRIC" echo --stats -- 'a  b') == '--stats -- a  b' ]] ||
	fail 'the arguments were changed'

run_host many --devices 032 --name rdmap0s --set max_cq=7 -- ibv_devinfo -v
[[ $(grep -c '^hca_id:.rdmap0s[0-9]*$' "$WORK/many.out") == 32 &&
	$(grep -c 'max_cq:\s*7$' "$WORK/many.out") == 32 &&
	$(grep 'GID\[' "$WORK/many.out" | sort -u | wc -l) == 32 ]] ||
	fail 'there are not 32 different cards'

PROVIDER=stock
run_host path --provider "$EFA_STOCK" -- ibv_devinfo
assert_provider path

# A fabric's name is only text.
run_host odd --fabric "../..$WORK/a b\"" -- ls -A "$WORK"
refute_output odd.out 'a b'

# A build runs from wherever it is moved to, and says what it lacks.
moved="$WORK/a b:c"
mkdir -p "$moved/bin" "$moved/lib"
cp "$EFA_BIN/efasim" "$moved/bin"
PATH=$WORK/bin:$PATH
ln -s "$moved/bin" "$WORK/bin"
refused 125 'libefasim_preload.so is missing' true
cp -r "$EFA_BUILD/lib/efasim" "$moved/lib"
refused 125 'libefa.so.1 is not in .*--provider stock' true
cp -L "$EFA_BUILD/lib/libefa.so.1" "$moved/lib"
PROVIDER=ours
run_host moved -- ibv_devinfo
EFA_BUILD=$moved assert_provider moved
