# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

add_executable(efasim child.c environment.c folder.c main.c soname.c sysfs.c)
target_link_libraries(efasim PRIVATE efasim_frontend efasim_kernel)
add_dependencies(efasim efasim_preload)

file(RELATIVE_PATH bin_to_lib
  "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")

# Only a libibverbs outside the loader's usual folders has to be named.
set(ibverbs "${IBVERBS_LIBDIR}/libibverbs.so.1")
if(VERBS_PREFIX STREQUAL "/usr")
  set(ibverbs "")
endif()

# An instrumented preload needs its sanitizer in programs that have none.
set(sanitizer "")
if(SANITIZE MATCHES "address|thread" AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
  string(SUBSTRING "${CMAKE_MATCH_0}" 0 1 letter)
  execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-file-name=lib${letter}san.so
    OUTPUT_VARIABLE sanitizer OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()

target_compile_definitions(efasim PRIVATE
  EFASIM_BIN_TO_LIB="${bin_to_lib}"
  EFASIM_IBVERBS="${ibverbs}"
  EFASIM_SANITIZER="${sanitizer}"
  EFASIM_STOCK="${STOCK_LIBEFA}")

install(TARGETS efasim)
