# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
efa_add_test(arm/provider GROUP arm STACKS system TIMEOUT 3600 SERIAL
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run.sh" "${CMAKE_CURRENT_BINARY_DIR}/cross")
