# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The provider under stress: random use, threads, and a system that refuses.
if(NOT TARGET efa)
  return()
endif()

add_library(imports STATIC imports.c resources.c)
target_include_directories(imports PUBLIC "${PROJECT_SOURCE_DIR}/providers/efa")
target_link_libraries(imports PUBLIC rig)
if(RDMA_CORE_RELEASE VERSION_GREATER_EQUAL 65)
  target_compile_definitions(imports PUBLIC WITH_COUNTERS)
endif()

efa_test_program(robust_corners corners.c LIBS imports)
efa_test_program(robust_failures failures.c LIBS imports)
efa_test_program(robust_fences fences.c observer.c LIBS imports)
efa_test_program(robust_model model.c ledger.c LIBS imports)
efa_test_program(robust_replies replies.c LIBS imports)
target_include_directories(robust_replies PRIVATE "${PROJECT_SOURCE_DIR}/kernel-headers")
efa_test_program(robust_threads threads.c LIBS rig)

set(run "${CMAKE_CURRENT_SOURCE_DIR}/run")
function(robust_test name)
  efa_add_test(robust/${name} TIMEOUT 600 ${ARGN})
endfunction()

robust_test(corners COMMAND "${run}" plain corners)
robust_test(failures COMMAND "${run}" plain failures)
robust_test(replies COMMAND "${run}" plain replies)
robust_test(threads COMMAND "${run}" plain threads running 20000)
robust_test(model/0xefa1 STACKS system arm COMMAND "${run}" plain model 1 1000000)
robust_test(model/0xefa0 STACKS latest
  COMMAND "${run}" plain model 2 1000000 --model 0xefa0)
robust_test(model/0xefa4 STACKS latest
  COMMAND "${run}" plain model 3 1000000 --model 0xefa4)
robust_test(model/odd STACKS system
  COMMAND "${run}" plain model 4 500000 --model 0xefa4 --set min_sq_wr=0
  --set max_tx_batch=3 --set sub_cqs_per_cq=3 --set qpn_base=0xf123
  --set cq_doorbell=0)

# These are about the provider as it ships, or instrument it themselves.
if(SANITIZE OR ENABLE_COVERAGE)
  return()
endif()
robust_test(fences COMMAND "${run}" plain fences)
robust_test(tsan/threads STACKS latest COMMAND "${run}" tsan threads stepped 5000)
robust_test(asan/failures STACKS latest COMMAND "${run}" asan failures)
robust_test(asan/threads STACKS latest COMMAND "${run}" asan threads running 5000)
robust_test(asan/model STACKS latest
  COMMAND "${run}" asan model 5 300000 --model 0xefa4)
