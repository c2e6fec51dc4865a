# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Cross-compiles for aarch64. VERBS_PREFIX is the usr folder of a tree of
# unpacked arm64 packages; the C library is the cross compiler's own.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES VERBS_PREFIX)

set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES "${VERBS_PREFIX}/include")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-Wl,-rpath-link,${VERBS_PREFIX}/lib/aarch64-linux-gnu")
set(ENV{PKG_CONFIG_LIBDIR} "${VERBS_PREFIX}/lib/aarch64-linux-gnu/pkgconfig")
set(ENV{PKG_CONFIG_SYSROOT_DIR} "${VERBS_PREFIX}/..")

set(CMAKE_CROSSCOMPILING_EMULATOR "${CMAKE_CURRENT_LIST_DIR}/emulate")
