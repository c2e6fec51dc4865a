#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The provider can be opened after other libraries have used up the thread-local
# storage that glibc keeps for late comers, as happens in large Python programs.
#
# usage: tls.sh OPEN-PROGRAM
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

hogs=()
for size in 4096 2048 1024 512 256 128 64 32 16 8 4 2 1; do
	cc -shared -fPIC -ftls-model=initial-exec -o "$WORK/$size.so" -x c - \
		<<<"static __thread char hog[$size]; char *use(void) { return hog; }"
	cp "$WORK/$size.so" "$WORK/$size-again.so"
	hogs+=("$WORK/$size.so" "$WORK/$size-again.so")
done
"$1" "${hogs[@]}" "$EFA_BUILD/lib/libefa.so.1" >"$WORK/open.out"
assert_output open.out '/1-again\.so: cannot allocate memory in static TLS block$'
assert_output open.out '/libefa\.so\.1: opened$'
