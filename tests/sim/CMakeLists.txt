# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The simulated card and its fabric.
foreach(unit parsers ports hosts)
  efa_test_program(sim_${unit} ${unit}.c LIBS efasim_nic)
  efa_add_test(sim/${unit} STACKS system COMMAND $<TARGET_FILE:sim_${unit}>)
endforeach()

efa_add_test(sim/layers STACKS system COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/layers.sh")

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
foreach(topic program:7 peers:11 order:8 waiting:8)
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

# 256 seeds meet each way of leaving with each mix of faults.
efa_test_program(sim_leavers leavers.c LIBS rig sim_headers)
efa_add_test(sim/leavers STACKS system TIMEOUT 400 COMMAND "${here}/leavers.sh" ours 0 256)
efa_add_test(sim/leavers STACKS latest TIMEOUT 400 COMMAND "${here}/leavers.sh" stock 256 32)
efa_add_test(sim/leavers-2048 GROUP soak STACKS system TIMEOUT 2400
  COMMAND "${here}/leavers.sh" ours 1000 2048)

efa_test_program(sim_habit habit.c LIBS rig)
set(habits main_ends_first main_ends_later closes_descriptors
  cleans_up_in_a_handler commands_in_a_handler)
execute_process(COMMAND id -u OUTPUT_VARIABLE uid OUTPUT_STRIP_TRAILING_WHITESPACE)
if(uid EQUAL 0)
  list(APPEND habits drops_privileges)
  # LeakSanitizer needs /proc at exit.
  if(NOT SANITIZE)
    list(APPEND habits changes_root)
  endif()
else()
  message(STATUS "sim/habits leaves out setuid() and chroot(): they need root")
endif()
# A sanitizer ignores mlockall(), and cannot run under valgrind.
if(NOT SANITIZE)
  list(APPEND habits valgrind)
  execute_process(COMMAND prlimit --memlock=0 python3 -c
    "import ctypes; exit(ctypes.CDLL(None).mlockall(2))" RESULT_VARIABLE no_locking)
  if(no_locking)
    message(STATUS "sim/habits leaves out mlockall(): it needs CAP_IPC_LOCK")
  else()
    list(APPEND habits locks_all_memory)
  endif()
endif()
efa_add_test(sim/habits COMMAND "${here}/habits.sh" ours ${habits})

efa_test_program(sim_regions regions.c LIBS scenario)
if(NOT CMAKE_CROSSCOMPILING)
  try_run(no_watcher built "${CMAKE_CURRENT_BINARY_DIR}" "${here}/can_watch.c")
endif()
if(no_watcher EQUAL 0 AND CMAKE_HOST_SYSTEM_VERSION VERSION_GREATER_EQUAL 6.11)
  efa_add_test(sim/regions COMMAND $<TARGET_FILE:sim_regions> ours 6)
elseif(no_watcher EQUAL 0)
  message(STATUS "sim/regions runs only one case: the others need Linux 6.11")
  efa_add_test(sim/regions
    COMMAND $<TARGET_FILE:sim_regions> ours 1 replaced_pages_are_out_of_reach)
else()
  message(STATUS "sim/regions is left out: it needs userfaultfd")
endif()

efa_test_program(sim_holder holder.c LIBS rig)
execute_process(COMMAND unshare --map-root-user --mount true
  RESULT_VARIABLE no_namespaces ERROR_QUIET)
if(no_namespaces)
  message(STATUS "sim/small-shm is left out: it needs a user namespace")
else()
  efa_add_test(sim/small-shm STACKS system COMMAND "${here}/small-shm.sh")
endif()
