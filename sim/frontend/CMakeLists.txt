# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

# What any front end needs to take a host's options and report on its run.
add_library(efasim_frontend STATIC options.c report.c)
target_link_libraries(efasim_frontend PUBLIC efasim_nic sim_headers)
target_compile_definitions(efasim_frontend PRIVATE
  EFASIM_VERSION="${PROJECT_VERSION}")
