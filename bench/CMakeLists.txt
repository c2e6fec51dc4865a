# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The programs behind bench/run, and the tests that keep them honest.
if(NOT TARGET rig)
  return()
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_library(bench_measure STATIC measure.c)
target_link_libraries(bench_measure PUBLIC rig)

# A shared object, so that calls reach it as they reach a provider.
add_library(bench_floor SHARED floor.c)
target_link_libraries(bench_floor PRIVATE ibverbs_headers)

add_executable(bench_datapath datapath.c phases.c rows.c threads.c traffic.c)
target_link_libraries(bench_datapath PRIVATE bench_measure bench_floor)
# The table of rows names only what differs from the defaults.
set_source_files_properties(rows.c PROPERTIES
  COMPILE_OPTIONS -Wno-missing-field-initializers)

file(GENERATE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/stack" CONTENT
  "${STOCK_LIBEFA}\n${RDMA_CORE_RELEASE}\n${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}\n")
