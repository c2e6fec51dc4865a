# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# What ./dev card runs on a machine's own card, and the tests of that command.
# A sanitizer's build has no benchmark.
if(NOT TARGET efa OR SANITIZE)
  return()
endif()

efa_test_program(card_features features.c LIBS rig)
target_include_directories(card_features PRIVATE "${PROJECT_SOURCE_DIR}/providers/efa")
add_custom_target(card)
add_dependencies(card card_features bench_datapath vm-exchange srd_pingpong rdma_write
  verbs_cqs verbs_messages verbs_queues verbs_rdma verbs_states verbs_threads
  verbs_unsignalled)

# The numbers: cases that pass with ours and with stock, and rows measured.
set(newest 35 26 38)
set(test "${CMAKE_CURRENT_SOURCE_DIR}/test.sh")
efa_add_test(card/newest STACKS latest TIMEOUT 500
  COMMAND "${test}" simulated ${newest} --model 0xefa4)
efa_add_test(card/plainest STACKS system TIMEOUT 500
  COMMAND "${test}" simulated 21 16 17 --model 0xefa0 --set rdma_read=0
  --set cq_notifications=0)
efa_add_test(card/failures STACKS system
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/failures.sh")
efa_add_test(card/guest GROUP vm STACKS latest TIMEOUT 1800 SERIAL
  COMMAND "${test}" guest ${newest} --model 0xefa4)
