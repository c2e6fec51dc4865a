add_library(efasim_nic STATIC
  ah.c counter.c cq.c fault.c flight.c host.c model.c mr.c nic.c progress.c qp.c
  report.c request.c responder.c rq.c sq.c table.c text.c trace.c transport.c)
target_link_libraries(efasim_nic PUBLIC efasim_fabric)
