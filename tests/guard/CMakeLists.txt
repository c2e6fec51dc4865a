# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Loading the provider where it meets what it was not built for.
efa_add_test(guard/release COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/release.sh"
  $<TARGET_FILE:probes_traffic>)

efa_test_program(guard_open open.c LIBS ${CMAKE_DL_LIBS})
efa_add_test(guard/tls STACKS system latest
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/tls.sh" $<TARGET_FILE:guard_open>)
