# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
efa_test_program(probes_traffic traffic.c LIBS rig)
efa_add_test(probes/usdt
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/usdt.sh" $<TARGET_FILE:probes_traffic>)
