# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(efasim_os STATIC fd.c guard.c maps.c thread.c tree.c watch.c)
target_link_libraries(efasim_os PUBLIC sim_headers)
