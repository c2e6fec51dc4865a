# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# RC queue pairs: what EFA_RC switches on.
if(NOT TARGET efa)
  return()
endif()

add_library(rc_side STATIC side.c)
target_link_libraries(rc_side PUBLIC rig)
target_compile_options(rc_side PUBLIC -Wno-missing-field-initializers)
foreach(program hostile process promises queues random)
  efa_test_program(rc_${program} ${program}.c LIBS rc_side)
  target_include_directories(rc_${program} PRIVATE "${PROJECT_SOURCE_DIR}/providers/efa")
endforeach()
efa_test_program(rc_unload unload.c LIBS ibverbs_headers ${CMAKE_DL_LIBS})

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
# rc_test(NAME FLAVOUR PROGRAM FIRST_SEED LAST_SEED [OPTION...])
function(rc_test name flavour program first last)
  efa_add_test(rc/${name} ${ARGN}
    COMMAND "${here}/run" ${flavour} ${program} ${first} ${last})
endfunction()

rc_test(promises plain promises 0 4)
rc_test(random plain random 0 4)
rc_test(queues plain queues 0 1)
rc_test(hostile plain hostile 0 1)
rc_test(process plain process 0 0)

if(SANITIZE OR ENABLE_COVERAGE)
  return()
endif()
efa_add_test(rc/switch COMMAND "${here}/switch.sh")
efa_add_test(clients/rc-quick STACKS system latest COMMAND "${here}/clients.sh" ours quick)
efa_add_test(clients/rc-slow GROUP clients STACKS system latest TIMEOUT 3000
  COMMAND "${here}/clients.sh" ours slow)
efa_add_test(clients/rc-pyverbs STACKS system
  COMMAND env EFA_RC=1 "${here}/../clients/pyverbs.sh" ours 88)
efa_add_test(vm/rc-oracle GROUP vm STACKS system TIMEOUT 900 SERIAL COMMAND "${here}/oracle.sh")

set(soak GROUP soak STACKS latest TIMEOUT 3600)
efa_add_test(rc/soak/mutants ${soak} COMMAND "${here}/mutants.sh")
rc_test(soak/promises plain promises 1 200 ${soak})
rc_test(soak/random plain random 1 100 ${soak})
rc_test(soak/asan/promises asan promises 1 200 ${soak})
rc_test(soak/asan/random asan random 1 10 ${soak})
rc_test(soak/asan/hostile asan hostile 1 50 ${soak})
rc_test(soak/tsan/process tsan process 0 1 ${soak})
