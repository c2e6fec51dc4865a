# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# One build folder serves one stack: a libibverbs and the clients beside it.
cmake_minimum_required(VERSION 3.22)
project(libefa VERSION 0.1.0 LANGUAGES C)

option(ENABLE_PROVIDER "Build libefa, which needs rdma-core's private headers" ON)
option(ENABLE_TAKEOVER "Install libefa in a folder that the loader searches first" OFF)
include(CMakeDependentOption)
cmake_dependent_option(ENABLE_TESTS "Build the tests, examples and benchmarks" ON
  ENABLE_PROVIDER OFF)
option(ENABLE_WERROR "Treat warnings as errors" OFF)
option(ENABLE_COVERAGE "Instrument for gcov" OFF)
set(SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")
set(VERBS_PREFIX /usr CACHE PATH "Where libibverbs is installed")
set(EFA_STACK system CACHE STRING "Name of the stack, which selects its tests")

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/verbs.cmake)
include(cmake/man.cmake)
include(cmake/testing.cmake)

# Hidden visibility, because the simulator is loaded into other programs.
add_library(sim_headers INTERFACE)
target_include_directories(sim_headers INTERFACE
  sim sim/include kernel-headers providers/efa)
target_compile_options(sim_headers INTERFACE -fvisibility=hidden)
target_link_libraries(sim_headers INTERFACE ibverbs_headers Threads::Threads)

if(ENABLE_PROVIDER)
  add_subdirectory(libibverbs)
  add_subdirectory(providers/efa)
  add_subdirectory(providers/efa/man)
endif()

foreach(part os fabric nic frontend kernel preload launcher pci man)
  add_subdirectory(sim/${part})
endforeach()
add_subdirectory(tools/efa-info)

if(ENABLE_TESTS)
  # What a program needs to use the public verbs and efadv calls.
  add_library(verbs INTERFACE)
  target_include_directories(verbs INTERFACE "${PUBLIC_INCLUDE}")
  target_link_libraries(verbs INTERFACE efa ibverbs Threads::Threads)

  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
