# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
pkg_check_modules(json-c REQUIRED IMPORTED_TARGET json-c)

# It links no libefa, so that it starts even when that library cannot be loaded.
add_executable(efa-info card.c main.c report.c status.c survey.c sysfs.c)
target_include_directories(efa-info PRIVATE
  "${PROJECT_SOURCE_DIR}/providers/efa" "${PROJECT_SOURCE_DIR}/libibverbs")
target_compile_definitions(efa-info PRIVATE "VERSION=\"${PROJECT_VERSION}\"")
target_link_libraries(efa-info PRIVATE ibverbs PkgConfig::json-c ${CMAKE_DL_LIBS})

install(TARGETS efa-info)
rdma_man_pages(efa-info.1)
install(FILES completion.bash RENAME efa-info
  DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
