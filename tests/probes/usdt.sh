#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# A tracer sees each post and completion once, with the right arguments.
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

cat >"$WORK/script" <<'END'
set startup-with-shell off
break main
run
break -probe-stap efa:post_recv
commands
silent
printf "probe post_recv %u %lu\n", $_probe_arg0, $_probe_arg1
continue
end
break -probe-stap efa:post_send
commands
silent
printf "probe post_send %u %lu\n", $_probe_arg0, $_probe_arg1
continue
end
break -probe-stap efa:completion
commands
silent
printf "probe completion %u %lu %u\n", $_probe_arg0, $_probe_arg1, $_probe_arg2
continue
end
continue
END

run_host traced -- gdb -q -nx -batch -x "$WORK/script" "$1"
assert_provider traced
assert_counter traced recv_wrs -eq 2
sed -n 's/^probe //p' "$WORK/traced.out" | sort >"$WORK/seen"
sort <<'END' | diff - "$WORK/seen" || fail "the probes saw something else"
post_recv 0 1
post_send 0 2
post_send 0 3
completion 0 1 0
completion 0 2 0
completion 0 3 9
post_recv 1 101
post_send 1 102
post_send 1 103
completion 1 101 0
completion 1 102 0
completion 1 103 9
END
