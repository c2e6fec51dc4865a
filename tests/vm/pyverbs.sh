#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: pyverbs.sh ours|stock
#
# rdma-core's own suite passes the same cases on the real and simulated kernels.
PROVIDER=$1
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

cp -rL /usr/share/doc/rdma-core/tests "$WORK/tests"
gunzip -r "$WORK/tests"
cd "$WORK"
# Cases draw random attributes, and skip when the card lacks one.
echo 'import random; random.seed(1)' >sitecustomize.py
export PYTHONPATH=$WORK PYTHONHASHSEED=0
suite=(/usr/bin/python3 -B tests/run_tests.py --dev efa_0 --gid 0 -v)

run_host simulated --quiet --name efa_ -- "${suite[@]}"
# Some cases provoke the card, and the driver logs each refusal.
start_guest real --quiet -- "${NAMING_PROVIDER[@]}" "${suite[@]}"
wait_host real

for kernel in simulated real; do
	awk '/^test_/ { name = $2 } / \.\.\. ok$/ { print name }' $kernel.err >$kernel.passed
done
diff simulated.passed real.passed || fail "other cases passed"
passed=$(wc -l <real.passed)
echo "$passed cases passed on both kernels"
((passed >= 50)) || fail "too few cases passed"
assert_provider simulated
assert_provider real
assert_counter real recv_wrs -ge 100
assert_counter real misuse -eq 0
