#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Builds the .deb files from the source archive.
# shellcheck source=tests/packages/common.sh
. "$EFA_SOURCE/tests/packages/common.sh"

tar -xf libefa-*.tar.gz
cd libefa-*/
RDMA_CORE_SOURCE_DIR=/mnt/rdma-core quietly dpkg-buildpackage -b --no-sign
