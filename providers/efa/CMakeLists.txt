# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

# libibverbs' private interface changes under one version number. Its headers
# cannot be compiled before the build has run, so these probes read them.
function(efa_probe name header pattern)
  file(READ "${BUILD_INCLUDE}/infiniband/${header}" text)
  if(text MATCHES "${pattern}")
    add_definitions(-D${name})
  endif()
endfunction()

efa_probe(HAVE_CONTEXT_FD_ARR driver.h "ibv_cmd_get_context\\([^)]*ibv_fd_arr")
efa_probe(HAVE_CQ_PROV_ATTR driver.h "ibv_cmd_create_cq_ex\\([^)]*prov_attr")
efa_probe(HAVE_DMABUF_MR_DRIVER driver.h "ibv_cmd_reg_dmabuf_mr\\([^)]*command_buffer")
efa_probe(HAVE_COMP_CNTR driver.h "ibv_cmd_create_comp_cntr")
efa_probe(HAVE_PORT_SPEED driver.h "ibv_cmd_query_port_speed")
efa_probe(HAVE_IN_ORDER_128 verbs.h "DATA_IN_ORDER_ALIGNED_128_BYTES")

# For RC's thread. rdma-core's own build does not define it.
add_definitions(-D_GNU_SOURCE)

# Callers have just written their requests field by field, and a vector load
# across such stores stalls.
add_compile_options(-fno-tree-vectorize -fno-tree-slp-vectorize)
# The data path is short functions, each of which then spans the fewest lines.
add_compile_options(-falign-functions=64)

# No two files may share a name: rdma-core unpacks its static library flat.
rdma_shared_provider(efa libefa.map
  1 1.7.${PACKAGE_VERSION}
  ah.c
  args.c
  context.c
  counter.c
  cq.c
  event.c
  mr.c
  pd.c
  poll.c
  qp.c
  qp_caps.c
  rc/async.c
  rc/bell.c
  rc/connection.c
  rc/switch.c
  rc/completion.c
  rc/engine.c
  rc/link.c
  rc/outcome.c
  rc/packet.c
  rc/polling.c
  rc/post.c
  rc/create.c
  rc/receive.c
  rc/region.c
  rc/requester.c
  rc/responder.c
  rc/state.c
  rc/thread.c
  rc/transition.c
  recv.c
  ring.c
  send.c
  unsignalled.c
  wq.c
  wr.c
)
target_link_libraries(efa PRIVATE ${CMAKE_DL_LIBS})

publish_headers(infiniband efadv.h)

rdma_pkg_config("efa" "libibverbs" "${CMAKE_THREAD_LIBS_INIT}")
