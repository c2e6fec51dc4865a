# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(efasim_pci STATIC
  admin_queue.c card.c config_space.c counters.c domains.c events.c features.c
  guest_memory.c msix.c page_list.c queues.c regions.c registers.c ring.c
  vfio_user.c)
target_link_libraries(efasim_pci PUBLIC efasim_nic)

add_executable(efasim-pci main.c)
target_link_libraries(efasim-pci PRIVATE efasim_pci efasim_frontend)
install(TARGETS efasim-pci)

# efasim-vm runs from the build folder, and finds what it needs beside its link.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/bin" "${PROJECT_BINARY_DIR}/lib/efasim")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/vm/efasim-vm"
  "${PROJECT_BINARY_DIR}/bin/efasim-vm" SYMBOLIC)
get_filename_component(stock_folder "${STOCK_LIBEFA}" DIRECTORY)
file(CREATE_LINK "${stock_folder}" "${PROJECT_BINARY_DIR}/lib/efasim/stock" SYMBOLIC)
