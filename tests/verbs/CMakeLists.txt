# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Black-box tests through verbs and efadv: a program for each topic, run with
# our provider and with the stock one.
if(NOT TARGET efa)
  return()
endif()

string(REGEX MATCH "^[0-9]+" release "${RDMA_CORE_RELEASE}")
add_library(scenario OBJECT play.c runner.c steps.c)
target_include_directories(scenario PUBLIC "${PROJECT_SOURCE_DIR}/providers/efa")
target_compile_options(scenario PUBLIC -Wno-missing-field-initializers)
target_compile_definitions(scenario PUBLIC RELEASE=${release}
  PRIVATE OUR_LIBEFA="$<TARGET_FILE:efa>" STOCK_LIBEFA="${STOCK_LIBEFA}")
target_link_libraries(scenario PUBLIC rig PkgConfig::cmocka)

# The numbers say how many scenarios must run: with ours and with stock on
# rdma-core 65, then the same on an older release.
function(topic name ours stock ours_before stock_before)
  if(release LESS 65)
    set(ours ${ours_before})
    set(stock ${stock_before})
  endif()
  if(ours EQUAL 0)
    return()
  endif()
  efa_test_program(verbs_${name} ${name}.c LIBS scenario)
  foreach(provider ours stock)
    if(${provider} GREATER 0)
      efa_add_test(verbs/${name}/${provider} TIMEOUT 300
        COMMAND $<TARGET_FILE:verbs_${name}> ${provider} ${${provider}})
    endif()
  endforeach()
endfunction()

topic(capabilities 15 15 15 2)
topic(counters 9 9 0 0)
topic(cqs 14 13 14 7)
topic(direct 7 7 7 0)
if(release LESS 59)
  topic(dropin 6 6 5 4)
else()
  topic(dropin 6 6 6 4)
endif()
topic(errors 15 15 15 10)
topic(faults 21 21 21 20)
topic(messages 15 15 15 13)
topic(objects 16 15 15 8)
topic(queues 20 18 20 16)
topic(rdma 12 12 12 3)
topic(refusals 14 13 14 12)
topic(rings 13 13 13 0)
topic(states 22 14 22 8)
topic(threads 13 10 13 4)
topic(unsignalled 21 1 21 1)
