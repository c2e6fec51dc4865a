# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Throw-away Debian systems: an overlay on a cached, minimal image.

# shellcheck source=tests/packages/common.sh
. "$EFA_SOURCE/tests/packages/common.sh"
# shellcheck source=scripts/apt.sh
. "$EFA_SOURCE/scripts/apt.sh"

if ((EUID)); then
	echo "This test builds a chroot, and must run as root." >&2
	exit 1
fi

chroot_cache=${XDG_CACHE_HOME:-$HOME/.cache}/libefa/chroots

# chroot_image SUITE [PACKAGE...]: prints the folder of an image.
chroot_image() {
	local suite=$1 image mirror

	shift
	image=$chroot_cache/$suite-$(cksum <<<"$*" | cut -d ' ' -f 1)
	mkdir -p "$chroot_cache"
	{
		flock 9
		if [ ! -d "$image" ]; then
			mirror=$(debian_mirror) || return
			rm -rf --one-file-system "$image.new"
			unshare --mount mmdebstrap --quiet --variant=apt \
				--include="mount passwd sudo $*" --dpkgopt=force-unsafe-io \
				--keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
				--chrooted-customize-hook='useradd --create-home user' \
				"$suite" "$image.new" "$mirror" >&2 || return
			mv "$image.new" "$image"
		fi
	} 9>"$image.lock"
	echo "$image"
}

# Runs in new namespaces, which take the mounts with them when they end.
chroot_enter() {
	local image=$1 share=$2 layers=$3 root=$3/root

	shift 3
	mount -t tmpfs tmpfs "$layers"
	mkdir "$layers"/{upper,work,root}
	mount -t overlay overlay \
		-o "lowerdir=$image,upperdir=$layers/upper,workdir=$layers/work" "$root"
	mount -t proc proc "$root/proc"
	mount -t sysfs -o ro sysfs "$root/sys"
	mount --rbind /dev "$root/dev"
	mount -t tmpfs tmpfs "$root/dev/shm"
	mount --bind "$share" "$root/mnt"
	cp -L --remove-destination /etc/resolv.conf /etc/hosts "$root/etc"
	exec chroot "$root" env -i --chdir=/mnt HOME=/root LC_ALL=C.UTF-8 \
		PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive "$@"
}

# What a chroot sees at /mnt. Only what it writes there outlives it.
SHARE=$WORK/share
commit_sources "$SHARE/src"

# chroot_run IMAGE SCRIPT [ARGUMENT...]: runs a script of inside/ as root.
chroot_run() {
	mkdir -p "$chroot_cache/layers"
	unshare --mount --pid --kill-child bash -euc \
		"$(declare -f chroot_enter); chroot_enter \"\$@\"" chroot_enter \
		"${1:?}" "$SHARE" "$chroot_cache/layers" \
		EFA_SOURCE=/mnt/src "/mnt/src/tests/packages/inside/$2" "${@:3}"
}
