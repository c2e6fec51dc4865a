# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Functions that build and register tests.
if(ENABLE_TESTS)
  pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
endif()

# efa_test_program(TARGET SOURCE... [LIBS LIBRARY...])
#
# A program that is not installed. It lands in the build folder that mirrors
# its source folder, and includes from tests/.
function(efa_test_program target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LIBS)
  add_executable(${target} ${arg_UNPARSED_ARGUMENTS})
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  target_link_libraries(${target} PRIVATE ${arg_LIBS} PkgConfig::cmocka)
  set_target_properties(${target} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()

# efa_add_test(NAME COMMAND WORD... [GROUP GROUP] [STACKS STACK...]
#              [TIMEOUT SECONDS] [SERIAL])
#
# Registers the test STACK/NAME. No exit status counts as a skip. SERIAL is for
# a test that needs every core.
function(efa_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg SERIAL "GROUP;TIMEOUT" "COMMAND;STACKS")
  if(NOT ENABLE_TESTS OR (arg_STACKS AND NOT EFA_STACK IN_LIST arg_STACKS))
    return()
  endif()
  if(NOT arg_GROUP)
    set(arg_GROUP quick)
  elseif(NOT arg_GROUP MATCHES "^(quick|lint|clients|packages|arm|vm|fuzz|soak)$")
    message(FATAL_ERROR "${name}: no command runs the group ${arg_GROUP}")
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 120)
  endif()
  if(CMAKE_CROSSCOMPILING_EMULATOR)
    math(EXPR arg_TIMEOUT "${arg_TIMEOUT} * 10")
  endif()

  set(environment
    "EFA_STACK=set:${EFA_STACK}"
    "EFA_RELEASE=set:${RDMA_CORE_RELEASE}"
    "EFA_PREFIX=set:${VERBS_PREFIX}"
    "EFA_STOCK=set:${STOCK_LIBEFA}"
    "EFA_SOURCE=set:${PROJECT_SOURCE_DIR}"
    "EFA_BUILD=set:${PROJECT_BINARY_DIR}"
    "EFA_BIN=set:${PROJECT_BINARY_DIR}/bin"
    "PATH=path_list_prepend:${VERBS_PREFIX}/bin"
    "PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin")
  add_test(NAME "${EFA_STACK}/${name}"
    COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${arg_COMMAND})
  set_tests_properties("${EFA_STACK}/${name}" PROPERTIES
    LABELS ${arg_GROUP} TIMEOUT ${arg_TIMEOUT} RUN_SERIAL ${arg_SERIAL}
    ENVIRONMENT_MODIFICATION "${environment}")
endfunction()
