# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Installs plain roff pages. The names and arguments are those of rdma-core's
# functions, which providers/efa/man meets when it is built in that tree.

function(rdma_man_pages)
  foreach(page ${ARGN})
    string(REGEX MATCH "[0-9]$" section "${page}")
    install(FILES ${page} DESTINATION "${CMAKE_INSTALL_MANDIR}/man${section}")
  endforeach()
endfunction()

# rdma_alias_man_pages(PAGE ALIAS [PAGE ALIAS]...)
function(rdma_alias_man_pages)
  while(ARGN)
    list(POP_FRONT ARGN page alias)
    file(CREATE_LINK ${page} "${CMAKE_CURRENT_BINARY_DIR}/${alias}" SYMBOLIC)
    rdma_man_pages("${CMAKE_CURRENT_BINARY_DIR}/${alias}")
  endwhile()
endfunction()
