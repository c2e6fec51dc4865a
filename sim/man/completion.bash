# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Bash completion for efasim, on the helpers of the bash-completion package.

# Prints the index in COMP_WORDS of the command to run, once it has begun.
_efasim_command_index() {
	local i

	for ((i = 1; i <= COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i - 1]} = -- ]] ||
			[[ ${COMP_WORDS[i - 1]} = @(*efasim|--check|--quiet|--stats|--in-order) &&
				${COMP_WORDS[i]} = [!-]* ]]; then
			echo "$i"
			return
		fi
	done
}

_efasim() {
	# shellcheck disable=SC2034 # _init_completion sets them all.
	local cur prev words cword split choices='' prefix='' index

	_init_completion -s || return
	index=$(_efasim_command_index)
	if [[ $index ]]; then
		_command_offset "$index"
		return
	fi

	case $prev in
	--provider) choices='ours stock' ;;
	--model) choices='0xefa0 0xefa1 0xefa2 0xefa3 0xefa4' ;;
	--set) choices=$("$1" --show-model 2>/dev/null | sed 's/=.*/=/') ;;
	--fault)
		choices='drop= delay= reorder= rnr= error= partition= unplug= flush= command='
		prefix=${cur%"${cur##*,}"}
		;;
	--devices | --name | --fabric | --seed) ;;
	--trace)
		_filedir
		return
		;;
	*) choices=$("$1" --help 2>/dev/null | grep -o -- '--[a-z][a-z-]*' | sort -u) ;;
	esac
	mapfile -t COMPREPLY < <(compgen -P "$prefix" -W "$choices" -- "${cur#"$prefix"}")
	[[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
}
complete -F _efasim efasim
