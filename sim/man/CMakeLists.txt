# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
rdma_man_pages(efasim.1 efasim-pci.1)
install(FILES completion.bash RENAME efasim
  DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
