# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Bash completion for efa-info.
_efa_info() {
	local words=

	if [[ $2 = -* ]]; then
		words='--json --status --help --version'
	elif [[ $3 != -s && $3 != --status ]]; then
		words=$(ls "${SYSFS_PATH:-/sys}/class/infiniband" 2>/dev/null)
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}
complete -F _efa_info efa-info
