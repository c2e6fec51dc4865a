# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Stands in for the rdma-core tree around providers/efa: gathers the private
# headers of the installed release, which no distribution installs.
set(RDMA_CORE_SOURCE_DIR "" CACHE PATH
  "Source tree of the installed rdma-core; by default Debian's is downloaded")

if(RDMA_CORE_SOURCE_DIR)
  set(source "${RDMA_CORE_SOURCE_DIR}")
else()
  execute_process(COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/fetch-source" ${RDMA_CORE_RELEASE}
    OUTPUT_VARIABLE source OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "The provider needs the source of rdma-core "
      "${RDMA_CORE_RELEASE}. Name it with -DRDMA_CORE_SOURCE_DIR=, or build "
      "the simulator alone with -DENABLE_PROVIDER=OFF.")
  endif()
  string(APPEND source /src)
endif()
if(NOT EXISTS "${source}/libibverbs/driver.h")
  message(FATAL_ERROR "${source} is not an rdma-core source tree")
endif()

foreach(name PACKAGE_VERSION IBVERBS_PABI_VERSION)
  file(STRINGS "${source}/CMakeLists.txt" line REGEX "^set\\(${name} ")
  string(REGEX MATCH "[0-9.]+" ${name} "${line}")
  set(${name} "${${name}}" PARENT_SCOPE)
endforeach()
if(NOT PACKAGE_VERSION STREQUAL RDMA_CORE_RELEASE)
  message(FATAL_ERROR "${source} holds rdma-core ${PACKAGE_VERSION}, but "
    "${IBVERBS_LIBRARY} is from ${RDMA_CORE_RELEASE}")
endif()

set(BUILD_INCLUDE "${CMAKE_CURRENT_BINARY_DIR}/include")
set(BUILD_INCLUDE "${BUILD_INCLUDE}" PARENT_SCOPE)

function(link_headers folder)
  file(MAKE_DIRECTORY "${BUILD_INCLUDE}/${folder}")
  file(GLOB headers ${ARGN})
  foreach(header ${headers})
    get_filename_component(name "${header}" NAME)
    file(CREATE_LINK "${header}" "${BUILD_INCLUDE}/${folder}/${name}" SYMBOLIC)
  endforeach()
endfunction()

link_headers(infiniband "${source}/libibverbs/*.h"
  "${source}/kernel-headers/rdma/ib_user_ioctl_verbs.h")
link_headers(util "${source}/util/*.h")
link_headers(ccan "${source}/ccan/*.h")
link_headers(rdma "${source}/kernel-headers/rdma/*.h")
link_headers(rdma "${PROJECT_SOURCE_DIR}/kernel-headers/rdma/efa-abi.h")
configure_file(config.h.in "${BUILD_INCLUDE}/config.h" @ONLY)

find_program(PYTHON python3 REQUIRED)
file(MAKE_DIRECTORY "${BUILD_INCLUDE}/kernel-abi")
foreach(header ib_user_verbs.h efa-abi.h)
  set(input "${BUILD_INCLUDE}/rdma/${header}")
  set(output "${BUILD_INCLUDE}/kernel-abi/${header}")
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND "${PYTHON}"
    "${source}/buildlib/make_abi_structs.py" "${input}" "${output}.new")
  file(COPY_FILE "${output}.new" "${output}" ONLY_IF_DIFFERENT)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${input}")
endforeach()

add_library(ibverbs_private INTERFACE)
target_include_directories(ibverbs_private SYSTEM INTERFACE "${BUILD_INCLUDE}")

if(ENABLE_TAKEOVER)
  # Not beside the stock library: ldconfig would pick the higher version.
  set(PROVIDER_LIBDIR "${CMAKE_INSTALL_LIBDIR}/libefa" PARENT_SCOPE)
  file(CONFIGURE OUTPUT 00-libefa.conf CONTENT "${CMAKE_INSTALL_FULL_LIBDIR}/libefa\n")
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/00-libefa.conf"
    DESTINATION "${CMAKE_INSTALL_FULL_SYSCONFDIR}/ld.so.conf.d")
else()
  set(PROVIDER_LIBDIR "${CMAKE_INSTALL_LIBDIR}" PARENT_SCOPE)
endif()

include(guard.cmake)
include(rdma_functions.cmake)
