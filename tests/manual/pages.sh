#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The installed man pages are sound, and cover every call, constant and option.
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

cd "$WORK"
cmake --install "$EFA_BUILD" --prefix "$WORK" >/dev/null
mandoc -T lint -W warning share/man/man?/*

text() {
	mandoc -T ascii -O width=200 "$@" | sed 's/.\x08//g'
}

calls=$(grep -oE '\<efadv_[a-z_]+\(' include/infiniband/efadv.h | tr -d '(' | sort -u)
(($(wc -w <<<"$calls") == 16)) || fail "efadv.h does not have 16 calls: $calls"
for call in $calls; do
	text "share/man/man3/$call.3" | sed -n '/^SYNOPSIS/,/^DESCRIPTION/{/^ /p}' >synopsis.c
	assert_output synopsis.c "$call\("
	# A prototype that differs from the header's is an error.
	cc -fsyntax-only -Werror -I include -I "$EFA_PREFIX/include" synopsis.c
done

for page in share/man/man[37]/*; do text "$page"; done >all
grep -oE '\<EFADV_[A-Z0-9_]+' include/infiniband/efadv.h | grep -v '_H$' | sort -u >defined
grep -oE '\<EFADV_[A-Z0-9_]+\>($|[^(])' all | grep -oE '[A-Z0-9_]+' | sort -u | diff defined - ||
	fail "the header and the pages have different constants"

for command in efasim efa-info; do
	text share/man/man1/$command.1 | grep -oE -- '--[a-z-]+' | sort -u >documented
	$command --help | grep -oE -- '--[a-z-]+' | sort -u | diff documented - ||
		fail "$command --help and its page have different options"
done
