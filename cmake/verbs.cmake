# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Finds the stack's libibverbs, its rdma-core release and the stock provider.
find_library(IBVERBS_LIBRARY ibverbs REQUIRED HINTS "${VERBS_PREFIX}"
  PATH_SUFFIXES "lib/${CMAKE_LIBRARY_ARCHITECTURE}" lib64 lib)
find_path(IBVERBS_INCLUDE_DIR infiniband/verbs.h HINTS "${VERBS_PREFIX}/include" REQUIRED)

# The file's name ends in the release, as in libibverbs.so.1.14.44.0.
file(REAL_PATH "${IBVERBS_LIBRARY}" ibverbs_file)
if(NOT ibverbs_file MATCHES "\\.so\\.1\\.[0-9]+\\.([0-9]+\\.[0-9]+)$")
  message(FATAL_ERROR "The name of ${ibverbs_file} holds no rdma-core release")
endif()
set(RDMA_CORE_RELEASE "${CMAKE_MATCH_1}")

get_filename_component(IBVERBS_LIBDIR "${ibverbs_file}" DIRECTORY)
set(STOCK_LIBEFA "${IBVERBS_LIBDIR}/libefa.so.1")

add_library(ibverbs_headers INTERFACE)
target_include_directories(ibverbs_headers SYSTEM INTERFACE "${IBVERBS_INCLUDE_DIR}")

add_library(ibverbs INTERFACE)
target_link_libraries(ibverbs INTERFACE ibverbs_headers "${IBVERBS_LIBRARY}")

set(PUBLIC_INCLUDE "${PROJECT_BINARY_DIR}/include")
