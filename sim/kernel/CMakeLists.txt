# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(efasim_kernel STATIC
  ah.c call.c card.c counter.c cq.c device.c event.c file.c identity.c ioctl.c
  memory.c mr.c netlink.c object.c pd.c qp.c qp_state.c)
target_link_libraries(efasim_kernel PUBLIC efasim_nic sim_headers)
