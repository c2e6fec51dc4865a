# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(efasim_preload SHARED
  control.c hooks.c log.c open.c paths.c process.c socket.c stat.c)
target_link_libraries(efasim_preload PRIVATE efasim_kernel ${CMAKE_DL_LIBS})
set_target_properties(efasim_preload PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/efasim")

install(TARGETS efasim_preload DESTINATION "${CMAKE_INSTALL_LIBDIR}/efasim")
install(FILES ../include/efasim.h TYPE INCLUDE)
