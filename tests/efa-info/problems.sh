#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# usage: problems.sh OBSTACLES_LIBRARY
#
# efa-info fails with the right explanation for each unusable machine.
# shellcheck source=tests/efa-info/common.sh
. "$EFA_SOURCE/tests/efa-info/common.sh"

# explains PHRASE COMMAND...
explains() {
	ends 1 "${@:2}" --json
	holds "[.. | .problem? // empty] | length == 1 and (.[0] | test(\"$1\"))"
}

sys="$WORK/s[y]s *"
on_tree=(env SYSFS_PATH="$sys" efa-info)
mkdir -p "$sys"/bus/pci/devices/0000:00:0{5,6}.0
echo pci:v00001D0Fd0000EC20sv0 >"$sys/bus/pci/devices/0000:00:05.0/modalias"
explains 'no EFA card' "${on_tree[@]}"

echo pci:v00001D0Fd0000EFA1sv0 >"$sys/bus/pci/devices/0000:00:06.0/modalias"
explains '0000:00:06.0 .* kernel modules' "${on_tree[@]}"

mkdir -p "$sys"/class/{infiniband_verbs/uverbs9999,infiniband/rdmap0s6}
echo rdmap0s6 >"$sys/class/infiniband_verbs/uverbs9999/ibdev"
ln -s "$sys/bus/pci/devices/0000:00:06.0" "$sys/class/infiniband/rdmap0s6/device"
explains '/dev/infiniband/uverbs9999: No such file' "${on_tree[@]}"

host=(efasim --quiet --fabric "$FABRIC")
explains 'no EFA card is called mlx5_0' "${host[@]}" efa-info mlx5_0
explains 'locked-memory limit of 1024 bytes' \
	prlimit --memlock=1024 "${host[@]}" --set memlock_limit=1024 efa-info

blocked=(env LD_PRELOAD="$1" "${host[@]}")
explains 'no permission to open /dev/infiniband/uverbs0' \
	env DENY_OPEN=1 "${blocked[@]}" efa-info
explains 'efa.driver is installed' "${blocked[@]}" efa-info

cp "$EFA_BUILD/lib/libefa.so.1" "$WORK/libefa.so.1.7.30.0"
explains "for rdma-core 30.0 and does not match libibverbs, which is from $EFA_RELEASE" \
	"${blocked[@]}" --provider "$WORK/libefa.so.1.7.30.0" efa-info

mkdir "$WORK/broken"
echo >"$WORK/broken/libefa.so.1"
# shellcheck disable=SC2016 # The inner shell drops the provider from the list.
explains 'missing or does not match libibverbs: .*file too short' "${blocked[@]}" \
	bash -c 'LD_PRELOAD=${LD_PRELOAD%:*} LD_LIBRARY_PATH=$0 exec efa-info "$1"' "$WORK/broken"

# One bad card of two leaves the machine usable.
ends 0 "${host[@]}" --devices 2 --fault command=1:EIO efa-info --json
holds '[.cards[] | .problem] | sort == [null, "cannot open the card: Input/output error"]'
