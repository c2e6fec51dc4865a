#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: fresh-clone.sh COMMAND
#
# Runs ./dev COMMAND as a newcomer would, and the demo again with MPI.
set -euo pipefail

if dpkg-query -W | grep -E 'ibverbs|rdma|gcc\s|cmake'; then
	echo "this system is not clean" >&2
	exit 1
fi
echo 'user ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
cp -r /mnt/src /home/user/libefa
chown -R user: /home/user/libefa
cd /home/user/libefa
dev=(runuser -u user -- env PATH=/usr/bin:/bin ./dev "$1")
"${dev[@]}"
if [[ $1 == demo ]]; then
	apt-get -qq install -y --no-install-recommends openmpi-bin libopenmpi-dev
	"${dev[@]}"
fi
