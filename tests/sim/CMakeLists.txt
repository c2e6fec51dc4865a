# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The simulated card and its fabric.
foreach(unit parsers ports hosts)
  efa_test_program(sim_${unit} ${unit}.c LIBS efasim_nic)
  efa_add_test(sim/${unit} STACKS system COMMAND $<TARGET_FILE:sim_${unit}>)
endforeach()

if(NOT TARGET efa)
  return()
endif()

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
efa_test_program(sim_crowd crowd.c LIBS rig)
efa_test_program(sim_member member.c LIBS rig)

efa_add_test(sim/kill STACKS system COMMAND "${here}/crowd.sh" ours kill 12 500)
efa_add_test(sim/kill STACKS latest COMMAND "${here}/crowd.sh" stock kill 12 50)
efa_add_test(sim/stop STACKS system COMMAND "${here}/crowd.sh" ours stop 18 100)
efa_add_test(sim/fork COMMAND "${here}/crowd.sh" ours fork 60 500)

efa_add_test(sim/kill-1000 GROUP soak STACKS system TIMEOUT 1800
  COMMAND "${here}/crowd.sh" ours kill 1000 50)
efa_add_test(sim/kill-lossy GROUP soak STACKS latest TIMEOUT 1800
  COMMAND "${here}/crowd.sh" stock kill 100 500 --fault drop=1%,rnr=1%)
efa_add_test(sim/stop-300 GROUP soak STACKS system TIMEOUT 1800
  COMMAND "${here}/crowd.sh" ours stop 300 100)

# glibc counts what its thread cache holds as in use, which looks like a leak.
set(no_cache GLIBC_TUNABLES=glibc.malloc.tcache_count=0)

# The number says how many scenarios must run.
foreach(topic program:7 peers:9)
  string(REPLACE : ";" topic ${topic})
  list(POP_FRONT topic name count)
  efa_test_program(sim_${name} ${name}.c LIBS scenario)
  efa_add_test(sim/${name} TIMEOUT 300
    COMMAND env ${no_cache} $<TARGET_FILE:sim_${name}> ours ${count})
endforeach()
foreach(what objects cards)
  efa_add_test(sim/level-${what} GROUP soak STACKS system TIMEOUT 300
    COMMAND env ${no_cache} LEVEL_ROUNDS=3000
    $<TARGET_FILE:sim_program> ours 1 ${what}_stay_level)
endforeach()

efa_test_program(sim_holder holder.c LIBS rig)
execute_process(COMMAND unshare --map-root-user --mount true
  RESULT_VARIABLE no_namespaces ERROR_QUIET)
if(no_namespaces)
  message(STATUS "sim/small-shm is left out: it needs a user namespace")
else()
  efa_add_test(sim/small-shm STACKS system COMMAND "${here}/small-shm.sh")
endif()
