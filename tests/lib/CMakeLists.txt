# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The helpers that tests and benchmarks share. They need our efadv.h.
if(NOT TARGET efa)
  return()
endif()

add_library(rig STATIC card.c endpoint.c io.c util.c)
target_include_directories(rig PUBLIC .. "${PROJECT_SOURCE_DIR}/sim/include")
target_link_libraries(rig PUBLIC verbs ${CMAKE_DL_LIBS})
