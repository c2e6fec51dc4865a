# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Finds the stack's MPI libraries. CMake's own module finds only one.
include_guard(GLOBAL)

function(find_mpi flavour prefix)
  find_library(${flavour}_LIBRARY mpi NO_DEFAULT_PATH PATHS
    "${prefix}/lib/${CMAKE_LIBRARY_ARCHITECTURE}/${flavour}/lib" "${prefix}/lib")
  if(${flavour}_LIBRARY)
    get_filename_component(libdir "${${flavour}_LIBRARY}" DIRECTORY)
    add_library(${flavour} INTERFACE)
    target_include_directories(${flavour} SYSTEM INTERFACE "${libdir}/../include")
    target_link_libraries(${flavour} INTERFACE "${${flavour}_LIBRARY}")
  endif()
endfunction()

find_mpi(openmpi "${VERBS_PREFIX}")
find_mpi(mpich "${PROJECT_BINARY_DIR}/env-mpich")

# efa_mpi_program(NAME)
#
# Builds NAME.c into NAME for Open MPI and NAME-mpich for MPICH, where installed.
function(efa_mpi_program name)
  foreach(flavour openmpi mpich)
    if(TARGET ${flavour})
      string(REPLACE -openmpi "" target ${name}-${flavour})
      add_executable(${target} ${name}.c)
      target_link_libraries(${target} PRIVATE ${flavour})
      set_target_properties(${target} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
    endif()
  endforeach()
endfunction()
