#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: build.sh FOLDER
#
# The packages build, and their distributions' linters find nothing.
# shellcheck source=tests/packages/common.sh
. "$EFA_SOURCE/tests/packages/common.sh"

"$EFA_SOURCE/scripts/package" "$1"
cd "$1"
lintian --allow-root --fail-on error,warning debian/*.changes
for family in redhat suse; do
	rpms=("$family"/*.rpm)
	((${#rpms[@]} == 3)) || fail "$family has ${#rpms[@]} packages"
	rpmlint --strict --config "$EFA_SOURCE/tests/packages/rpmlint.toml" \
		"$EFA_SOURCE/$family/efa-provider.spec" "${rpms[@]}"
done
