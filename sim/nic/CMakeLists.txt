# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(efasim_nic STATIC
  ah.c arrival.c counter.c cq.c device.c domain.c fate.c fault.c host.c lane.c
  model.c mr.c nic.c qp.c receiver.c report.c request.c responder.c rq.c
  runner.c sender.c sq.c table.c text.c trace.c)
target_link_libraries(efasim_nic PUBLIC efasim_fabric)
