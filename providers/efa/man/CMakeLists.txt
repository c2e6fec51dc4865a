# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
rdma_man_pages(
  efadv.7
  efadv_cq_from_ibv_cq_ex.3
  efadv_create_comp_cntr.3
  efadv_create_cq.3
  efadv_create_driver_qp.3
  efadv_create_qp_ex.3
  efadv_get_max_rq_depth.3
  efadv_get_max_sq_depth.3
  efadv_qp_from_ibv_qp_ex.3
  efadv_query_ah.3
  efadv_query_cq.3
  efadv_query_device.3
  efadv_query_mr.3
  efadv_query_qp_wqs.3
)
# rdma-core's packaging lists its section 7 pages, and fails on any other.
if(PROJECT_NAME STREQUAL libefa)
  rdma_man_pages(efadv_rc.7)
endif()
rdma_alias_man_pages(
  efadv_cq_from_ibv_cq_ex.3 efadv_wc_is_unsolicited.3
  efadv_cq_from_ibv_cq_ex.3 efadv_wc_read_sgid.3
  efadv_qp_from_ibv_qp_ex.3 efadv_wr_set_processing_hints.3
)
