# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The programs behind bench/run, and the tests that keep them honest.
# A sanitizer would stand where heap.c does.
if(NOT TARGET rig OR SANITIZE)
  return()
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_library(bench_measure STATIC measure.c)
target_link_libraries(bench_measure PUBLIC rig)

# A shared object, so that calls reach it as they reach a provider.
add_library(bench_floor SHARED floor.c)
target_link_libraries(bench_floor PRIVATE ibverbs_headers)

add_library(bench_traffic STATIC phases.c rows.c traffic.c)
target_link_libraries(bench_traffic PUBLIC bench_measure bench_floor)
# The table of rows names only what differs from the defaults.
set_source_files_properties(rows.c PROPERTIES
  COMPILE_OPTIONS -Wno-missing-field-initializers)

add_executable(bench_datapath datapath.c threads.c)
target_link_libraries(bench_datapath PRIVATE bench_traffic)

add_executable(bench_control control.c heap.c)
add_executable(bench_network network.c)
add_executable(bench_tcp tcp.c)
add_executable(bench_rc rc.c)
target_link_libraries(bench_rc PRIVATE rc_side)
foreach(program control network rc tcp)
  target_link_libraries(bench_${program} PRIVATE bench_measure)
endforeach()

add_library(bench_mpi_clock MODULE mpi_clock.c)
target_link_libraries(bench_mpi_clock PRIVATE bench_measure)

file(GENERATE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/stack" CONTENT
  "${STOCK_LIBEFA}\n${RDMA_CORE_RELEASE}\n${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}\n")

efa_test_program(bench_test_datapath test_datapath.c heap.c LIBS bench_traffic)
foreach(model 0xefa0 0xefa4)
  efa_add_test(bench/datapath-${model} COMMAND $<TARGET_FILE:efasim>
    --fabric bench-${EFA_STACK}-${model} --model ${model} --seed 1 --check --quiet
    --set rdma_write=1 --set inline_buf_size_ex=80 --set max_qp=512
    -- $<TARGET_FILE:bench_test_datapath> $<TARGET_FILE:efa>)
endforeach()
efa_add_test(bench/run STACKS latest
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/test_run.sh")
