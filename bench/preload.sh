# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Chooses the provider of a program that efasim does not start.

# preload_for LIBRARY LINK: prints LD_PRELOAD with LIBRARY as its only libefa.
# That variable cannot quote, so LINK is made to stand for the library's folder.
preload_for() {
	local entry entries

	IFS=': ' read -ra entries <<<"${LD_PRELOAD:-}"
	for entry in "${entries[@]}"; do
		[[ ${entry##*/} = libefa[.-]* ]] || printf %s: "$entry"
	done
	ln -sfn "${1%/*}" "$2"
	echo "$2/${1##*/}"
}
