add_library(efasim_fabric STATIC fabric.c file.c payload.c port.c tenancy.c)
target_link_libraries(efasim_fabric PUBLIC sim_headers)
