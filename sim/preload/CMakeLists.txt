# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(efasim_preload SHARED
  control.c hooks.c log.c open.c paths.c process.c signals.c socket.c stat.c)
target_link_libraries(efasim_preload PRIVATE efasim_kernel ${CMAKE_DL_LIBS})

# Only the headers: the program brings its own libfabric, or none.
find_path(LIBFABRIC_INCLUDE rdma/fi_tagged.h NO_CMAKE_FIND_ROOT_PATH)
if(LIBFABRIC_INCLUDE)
  target_sources(efasim_preload PRIVATE libfabric.c)
  target_compile_options(efasim_preload PRIVATE -idirafter "${LIBFABRIC_INCLUDE}")
else()
  message(WARNING "Without libfabric's headers, efasim runs its direct data path slowly")
endif()

set_target_properties(efasim_preload PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/efasim")

install(TARGETS efasim_preload DESTINATION "${CMAKE_INSTALL_LIBDIR}/efasim")
install(FILES ../include/efasim.h TYPE INCLUDE)
