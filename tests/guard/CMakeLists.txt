# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
efa_add_test(guard/release COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/release.sh")
