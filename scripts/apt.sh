# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Runs apt on a private source list and state folder, so that packages of any
# Debian suite can be downloaded without root.

# Prints the Debian mirror that this machine uses, or $DEBIAN_MIRROR.
debian_mirror() {
	local mirror=${DEBIAN_MIRROR:-}

	if [ -z "$mirror" ]; then
		# shellcheck disable=SC2016 # apt expands the field.
		mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	fi
	if [ -z "$mirror" ]; then
		echo "apt knows no Debian mirror: run apt-get update, or set DEBIAN_MIRROR" >&2
		return 1
	fi
	echo "$mirror"
}

# private_apt STATE apt-get|apt-cache ARGUMENT...
private_apt() {
	local state=$1 tool=$2

	shift 2
	"$tool" -o "Dir::Etc::SourceList=$state/sources.list" \
		-o Dir::Etc::SourceParts=/dev/null \
		-o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state/cache" \
		-o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)" "$@"
}

# private_apt_update STATE deb|deb-src SUITE [ARCHITECTURE]
private_apt_update() {
	local state=$1 mirror

	mirror=$(debian_mirror) || return
	mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
	echo "$2 [${4:+arch=$4 }signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
		"$mirror $3 main" >"$state/sources.list"
	private_apt "$state" apt-get -qq update --error-on=any
}
