# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Programs that others wrote, unmodified, on our provider and on the stock one.
include("${PROJECT_SOURCE_DIR}/examples/mpi.cmake")
efa_mpi_program(mpi_check)
efa_mpi_program(mpi_last_words)

# conda-forge's libfabric has no headers, and Debian's serve for it too.
find_path(FABRIC_INCLUDE_DIR rdma/fabric.h)
find_library(FABRIC_LIBRARY libfabric.so.1 HINTS "${IBVERBS_LIBDIR}")
if(FABRIC_INCLUDE_DIR AND FABRIC_LIBRARY)
  efa_test_program(fabric_self fabric_self.c LIBS "${FABRIC_LIBRARY}")
endif()

# client_test(SCRIPT SET STACK...)
function(client_test script set)
  if(set STREQUAL slow)
    set(options GROUP clients TIMEOUT 3000)
  else()
    set(options TIMEOUT 600) # the first run may build a client
  endif()
  foreach(provider ours stock)
    efa_add_test(clients/${script}-${set}-${provider} STACKS ${ARGN} ${options}
      COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh" ${provider} ${set})
  endforeach()
endfunction()

client_test(examples quick system latest)
client_test(perftest quick system)
client_test(perftest slow system latest)
foreach(set quick slow)
  client_test(libfabric ${set} system latest)
  client_test(mpi ${set} system latest)
  client_test(fabtests ${set} latest)
  client_test(ucx ${set} latest)
endforeach()

efa_add_test(clients/mpi-seeds GROUP clients TIMEOUT 3000
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/mpi.sh" ours seeds)

foreach(provider ours stock)
  efa_add_test(clients/pyverbs-${provider} STACKS system
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/pyverbs.sh" ${provider} 62)
endforeach()
