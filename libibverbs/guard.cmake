# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The target ibverbs_guarded: libibverbs, behind the check in guard.c.
#
# The check can speak only if the provider loads beside any libibverbs, so it
# must not demand private symbols or their version. It therefore declares them
# weak, and is linked against a stand-in that has only the public ones.
execute_process(COMMAND "${CMAKE_NM}" -D --defined-only "${IBVERBS_LIBRARY}"
  OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [a-z0-9_]+@@IBVERBS_[A-Z0-9_.]+" symbols "${listing}")

set(prelude "#pragma GCC system_header\n")
foreach(symbol ${symbols})
  string(REGEX MATCH " (.+)@@(.+)" symbol "${symbol}")
  set(name ${CMAKE_MATCH_1})
  set(node ${CMAKE_MATCH_2})
  if(node MATCHES PRIVATE)
    string(APPEND prelude "#pragma weak ${name}\n")
  else()
    string(APPEND functions "void ${name}(void) {}\n")
    string(APPEND names_${node} " ${name};")
    list(APPEND nodes ${node})
  endif()
endforeach()
list(REMOVE_DUPLICATES nodes)
foreach(node ${nodes})
  string(APPEND map "${node} { global:${names_${node}} };\n")
endforeach()

# forward.c exports the efadv calls, so the provider's own get other names.
set(version_script "${PROJECT_SOURCE_DIR}/providers/efa/libefa.map")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${version_script}")
file(READ "${version_script}" exports)
string(REGEX MATCHALL "efadv_[a-z0-9_]+" exports "${exports}")
foreach(name ${exports})
  string(APPEND prelude "#define ${name} own_${name}\n")
endforeach()

set(dir "${CMAKE_CURRENT_BINARY_DIR}")
file(CONFIGURE OUTPUT prelude.h CONTENT "${prelude}")
file(CONFIGURE OUTPUT public.c CONTENT "${functions}")
file(CONFIGURE OUTPUT public.map CONTENT "${map}")

add_library(ibverbs_public SHARED "${dir}/public.c")
target_compile_options(ibverbs_public PRIVATE -w)
target_link_options(ibverbs_public PRIVATE "LINKER:--version-script=${dir}/public.map")
set_target_properties(ibverbs_public PROPERTIES
  OUTPUT_NAME ibverbs SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${dir}")

# As a link option, so that CMake adds no run path to the stand-in.
add_library(ibverbs_guarded INTERFACE)
add_dependencies(ibverbs_guarded ibverbs_public)
target_sources(ibverbs_guarded INTERFACE forward.c guard.c)
target_compile_options(ibverbs_guarded INTERFACE "-include${dir}/prelude.h")
target_link_libraries(ibverbs_guarded INTERFACE
  ibverbs_private ibverbs_headers ${CMAKE_DL_LIBS})
target_link_options(ibverbs_guarded INTERFACE
  "LINKER:--push-state,--no-as-needed,$<TARGET_FILE:ibverbs_public>,--pop-state")
