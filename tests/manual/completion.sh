#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Bash offers the right words for efasim and efa-info.
# shellcheck source=tests/lib.sh
. "$EFA_SOURCE/tests/lib.sh"

# offers EXPECTED WORD...: the last word is being completed.
offers() {
	local expected=$1 found

	shift
	found=$(
		set +eu
		# shellcheck source=/dev/null
		for file in /usr/share/bash-completion/bash_completion \
			"$EFA_SOURCE"/{sim/man,tools/efa-info}/completion.bash; do
			. "$file"
		done
		# The real one works only under readline.
		# shellcheck disable=SC2317
		compopt() { :; }
		COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$* COMP_POINT=${#COMP_LINE}
		"_${1/-/_}" "$1" "${@: -1}" "${@: -2:1}"
		printf '%s\n' "${COMPREPLY[@]}" | sort -u | xargs
	)
	[[ $found == "$expected" ]] || fail "'$*' offers '$found', not '$expected'"
}

offers '--fabric --fault' efasim --fa
offers stock efasim --check --provider s
offers '0xefa0 0xefa1 0xefa2 0xefa3 0xefa4' efasim --model ''
offers 'rdma_read= rdma_write=' efasim --set rdma_
offers 'rnr=0.1,delay= rnr=0.1,drop=' efasim --fault rnr=0.1,d
offers '' efasim --seed ''
offers ibv_ud_pingpong efasim --stats -- ibv_ud_p
offers ibv_ud_pingpong efasim --stats ibv_ud_p
offers --status efasim -- efa-info --s
mkdir -p "$WORK"/class/infiniband/rdmap0s6
SYSFS_PATH=$WORK offers rdmap0s6 efa-info r
SYSFS_PATH=$WORK offers '' efa-info --status ''
