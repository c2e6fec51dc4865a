#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: pyverbs.sh ours|stock PASSES [OPTION...]
#
# Runs the Python suite of the installed rdma-core, which Debian ships among its
# documentation. A broken card shows mostly as skips, so exactly PASSES cases
# must pass. The options are efasim's.
PROVIDER=$1
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

cp -rL /usr/share/doc/rdma-core/tests "$WORK/tests"
gunzip -r "$WORK/tests"
cd "$WORK"
# Some cases draw random attributes, and skip if EFA lacks one. With this seed,
# none of release 44 does.
PYTHONPATH=tests run_host suite "${@:3}" -- /usr/bin/python3 -c '
import random, runpy
random.seed(11)
runpy.run_module("run_tests", run_name="__main__", alter_sys=True)' --dev efa0 --gid 0 -v

ran=$(sed -n 's/^Ran \([0-9]*\) tests.*/\1/p' suite.err)
skipped=$(sed -n 's/^OK (skipped=\([0-9]*\))$/\1/p' suite.err)
echo "$((ran - skipped)) passed, $skipped skipped"
((ran - skipped == $2)) || fail "expected $2 cases to pass"
assert_provider suite
assert_counter suite recv_wrs -ge 100
assert_counter suite rdma_read_wrs -gt 0
assert_counter suite misuse -eq 0
