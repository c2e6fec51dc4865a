# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Short programs to read, run and copy. tests/clients runs them all.
include(mpi.cmake)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_library(example_srd STATIC srd.c)
target_link_libraries(example_srd PUBLIC verbs)
foreach(name srd_pingpong rdma_write order_assumed order_restored)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE example_srd)
endforeach()

efa_mpi_program(mpi_ring)
