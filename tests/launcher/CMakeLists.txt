# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The efasim command, its preload and its kernel.
efa_test_program(launcher_commands commands.c LIBS efasim_kernel)
efa_add_test(launcher/commands STACKS system
  COMMAND $<TARGET_FILE:launcher_commands>)

if(NOT TARGET efa)
  return()
endif()

efa_test_program(launcher_process process.c LIBS rig)
efa_test_program(launcher_kernel kernel.c LIBS rig)
efa_test_program(launcher_misuse misuse.c LIBS rig)

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
foreach(script child programs)
  efa_add_test(launcher/${script} COMMAND "${here}/${script}.sh")
endforeach()
foreach(script options reports sysfs)
  efa_add_test(launcher/${script} STACKS system COMMAND "${here}/${script}.sh")
endforeach()

foreach(provider ours stock)
  foreach(model 0xefa0 0xefa1)
    efa_add_test(launcher/pingpong-${provider}-${model} TIMEOUT 300 SERIAL
      COMMAND "${here}/pingpong.sh" ${provider} ${model})
  endforeach()
endforeach()

execute_process(COMMAND id -u OUTPUT_VARIABLE uid OUTPUT_STRIP_TRAILING_WHITESPACE)
if(uid EQUAL 0)
  efa_add_test(launcher/users STACKS system COMMAND "${here}/users.sh")
else()
  message(STATUS "launcher/users is left out: only root can be two users")
endif()
