# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Language, warnings, instrumentation and output folders of every target.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
# An installed file keeps finding the libibverbs that it was built for.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

add_compile_definitions(_GNU_SOURCE)
# rdma-core's set, so that the provider also builds quietly in that tree.
add_compile_options(-Wall -Wextra -Wno-sign-compare -Wno-unused-parameter
  -Wmissing-prototypes -Wmissing-declarations -Wwrite-strings -Wformat=2
  -Wcast-function-type -Wdate-time -Wnested-externs -Wshadow
  -Wstrict-prototypes -Wold-style-definition -Wredundant-decls)
add_link_options(-Wl,--as-needed)

if(ENABLE_WERROR)
  add_compile_options(-Werror)
endif()
if(ENABLE_COVERAGE)
  add_compile_options(--coverage -fprofile-update=atomic)
  add_link_options(--coverage)
endif()
if(SANITIZE)
  add_compile_options(-fsanitize=${SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SANITIZE})
else()
  add_link_options(-Wl,-z,defs)
endif()
