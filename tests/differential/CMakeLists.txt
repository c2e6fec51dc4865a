# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Tests that hold our provider against the stock one.
if(NOT TARGET efa)
  return()
endif()

efa_test_program(transcript transcript.c LIBS rig)
target_include_directories(transcript PRIVATE "${PROJECT_SOURCE_DIR}/providers/efa")
efa_add_test(differential/requests COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/requests"
  $<TARGET_FILE:transcript>)
efa_add_test(differential/abi STACKS latest COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/abi"
  $<TARGET_FILE:efa> "${PUBLIC_INCLUDE}")

string(REGEX MATCH "^[0-9]+" release "${RDMA_CORE_RELEASE}")
efa_test_program(differential_control control.c clients.c LIBS rig)
target_compile_definitions(differential_control PRIVATE RELEASE=${release})
efa_add_test(differential/control TIMEOUT 300
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/control" $<TARGET_FILE:differential_control>)

# This is about the provider as it ships.
if(NOT SANITIZE AND NOT ENABLE_COVERAGE)
  efa_test_program(differential_costs costs.c clients.c ../robust/observer.c LIBS imports)
  target_compile_definitions(differential_costs PRIVATE RELEASE=${release})
  efa_add_test(differential/costs COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/costs"
    $<TARGET_FILE:differential_costs>)
endif()
