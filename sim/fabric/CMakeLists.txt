# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(efasim_fabric STATIC
  bell.c fabric.c file.c pool.c port.c store.c tenancy.c wire.c)
target_link_libraries(efasim_fabric PUBLIC efasim_os)
