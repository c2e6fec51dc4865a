# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The provider's long runs, and the quick tests again under instrumentation.
if(NOT TARGET efa OR SANITIZE OR ENABLE_COVERAGE)
  return()
endif()

set(run "${PROJECT_SOURCE_DIR}/tests/robust/run")
function(soak_test name)
  efa_add_test(soak/${name} GROUP soak STACKS latest TIMEOUT 3600 COMMAND ${ARGN})
endfunction()

# 100 million requests in all.
foreach(model 0xefa0 0xefa1 0xefa2 0xefa4)
  soak_test(model/${model} "${run}" plain model ${model} 25000000 --model ${model})
endforeach()
soak_test(threads "${run}" plain threads running 1000000)
soak_test(tsan "${run}" tsan threads stepped 100000)
soak_test(asan "${CMAKE_CURRENT_SOURCE_DIR}/asan")
soak_test(coverage "${CMAKE_CURRENT_SOURCE_DIR}/coverage")
