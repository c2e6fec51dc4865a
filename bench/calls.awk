# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Turns strace's log of control.c into samples for the provider named by who.

!/^write\(-1, "/ { calls += !depth; next }

{ split($0, quoted, "\""); mark = quoted[2] }
mark ~ /^row / { row = substr(mark, 5) }
mark == "begin" { calls = 0 }
mark == "enter" { calls += !depth++ }
mark == "leave" { depth-- }
mark == "end" { print row "\t" who "\t" calls }
