# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The functions that rdma-core offers to a provider's build file, with the same
# arguments, so that one providers/efa serves inside and outside that tree.

function(rdma_shared_provider name map soversion version)
  get_filename_component(map "${map}" ABSOLUTE)
  add_library(${name} SHARED ${ARGN})
  target_include_directories(${name} PRIVATE "${PUBLIC_INCLUDE}")
  target_link_libraries(${name} PRIVATE ibverbs_guarded Threads::Threads)
  target_link_options(${name} PRIVATE "LINKER:--version-script=${map}")
  set_target_properties(${name} PROPERTIES
    SOVERSION ${soversion} VERSION ${version} LINK_DEPENDS "${map}")
  if(NOT IBVERBS_LIBDIR IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
    set_target_properties(${name} PROPERTIES
      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "${IBVERBS_LIBDIR}")
  endif()

  # The name under which libibverbs loads a driver.
  set(plugin "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/lib${name}-rdmav${IBVERBS_PABI_VERSION}.so")
  file(MAKE_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
  file(CREATE_LINK lib${name}.so.${soversion} "${plugin}" SYMBOLIC)
  install(TARGETS ${name} DESTINATION "${PROVIDER_LIBDIR}")
  install(FILES "${plugin}" DESTINATION "${PROVIDER_LIBDIR}")
endfunction()

function(publish_headers folder)
  file(MAKE_DIRECTORY "${PUBLIC_INCLUDE}/${folder}")
  foreach(header ${ARGN})
    file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${header}"
      "${PUBLIC_INCLUDE}/${folder}/${header}" SYMBOLIC)
  endforeach()
  install(FILES ${ARGN} DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/${folder}")
endfunction()

# The third argument is for static linking, which only the in-tree build offers.
function(rdma_pkg_config name requires static_libs)
  get_target_property(version ${name} VERSION)
  # Paths are relative to the file, so that the prefix can be chosen late.
  set(pc_dir "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")
  get_filename_component(libdir "${PROVIDER_LIBDIR}" ABSOLUTE BASE_DIR "${CMAKE_INSTALL_PREFIX}")
  file(RELATIVE_PATH libdir "${pc_dir}" "${libdir}")
  file(RELATIVE_PATH includedir "${pc_dir}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/provider.pc.in" lib${name}.pc @ONLY)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/lib${name}.pc"
    DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()
