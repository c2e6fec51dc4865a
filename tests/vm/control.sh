#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: control.sh real|simulated MODEL
#
# The table of control commands gives what control/MODEL.txt records. That file
# is the real kernel's output, so both kernels are held to the same text.
PROVIDER=stock
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

# The real driver has an event queue for each of the guest's two CPUs.
run=(table --model "$2" --set num_comp_vectors=2 --quiet
	-- "$EFA_BUILD/tests/vm/vm-control")

if [[ $1 == real ]]; then
	# The driver logs each refusal by the card, but must not be upset.
	start_guest "${run[@]}"
	wait_host table
	refute_output table.kernel.out '^<[0-2]>|WARNING|BUG|timed out|timeout'
else
	run_host "${run[@]}"
fi
diff -u "$(dirname "$0")/control/$2.txt" "$WORK/table.out" >&2 || exit 1
echo "$(grep -cv $'^\t' "$WORK/table.out") rows agree"
