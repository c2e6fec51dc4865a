// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table of single commands, good and bad. */
#include <string.h>

#include "control.h"

#define BAD_POINTER ((void *)(uintptr_t)f.unmapped)
#define REGION(at, size) \
	(c.in.mr.start = c.in.mr.hca_va = (at), c.in.mr.length = (size))
#define CQ_AT(at, size) \
	(c.arg[CQ_VA] = value(at, 8), c.arg[CQ_LENGTH] = value(size, 8))
#define SQ(depth, entry)                 \
	(c.in.cap.max_send_wr = (depth), \
	 c.tail.qp.sq_ring_size = (depth) * (entry))
#define RQ(depth) \
	(c.in.cap.max_recv_wr = (depth), c.tail.qp.rq_ring_size = (depth)*16)

static void framing(void)
{
	TRY(query_port_ex, c.driver = RDMA_DRIVER_MLX5);
	TRY(query_port_ex, c.object = 99);
	TRY(query_port_ex, c.method = 99);
	TRY(query_port_ex, c.reserved = 1);
	TRY(query_port_ex, c.extra_length = 16);
	TRY(query_port_ex, c.extra_length = -16);
	TRY(query_port_ex, OMIT(0));
	TRY(query_port_ex, OMIT(1));
	TRY(query_port_ex, c.arg[UNKNOWN] = value(0, 4));
	TRY(query_port_ex, c.arg[UNKNOWN] = value(0, 4),
	    c.arg[UNKNOWN].flags = 0);
	TRY(query_port_ex, c.arg[0].flags = 0x80);
	TRY(query_port_ex, c.arg[0].reserved = 1);
	TRY(query_port_ex, c.arg[0].len = 4);
	TRY(query_port_ex, c.arg[1].len = 8);
	TRY(query_port_ex, c.arg[1].len = 128);
	TRY(query_port_ex, c.arg[1].ptr = BAD_POINTER);
	TRY(query_port, c.arg[WRITE_CMD].value = 200);
	TRY(query_port, c.arg[WRITE_CMD].value = 1 << 20);
	TRY(query_port, OMIT(WRITE_CMD));
	TRY(query_port, OMIT(CORE_IN));
	TRY(query_port, OMIT(CORE_OUT));
	TRY(query_port, c.arg[CORE_IN].len = 12);
	TRY(query_port, c.arg[CORE_IN].len = 64);
	TRY(query_port, c.arg[CORE_IN].len = 64, c.in.bytes[63] = 1);
	TRY(query_port, c.arg[CORE_IN].ptr = BAD_POINTER);
	TRY(query_port, c.arg[CORE_OUT].len = 8);
	TRY(query_port, c.arg[CORE_OUT].len = 128);
	TRY(query_port, c.arg[CORE_OUT].ptr = BAD_POINTER);
	TRY(alloc_pd, c.arg[WRITE_CMD].value = IB_USER_VERBS_CMD_CREATE_SRQ);
	TRY(alloc_pd, c.arg[WRITE_CMD].value = IB_USER_VERBS_CMD_ALLOC_MW);
	TRY(alloc_pd, c.arg[WRITE_CMD].value = IB_USER_VERBS_CMD_POST_SEND);
	TRY(alloc_pd, c.arg[WRITE_CMD].value = IB_USER_VERBS_CMD_POLL_CQ);
	TRY(alloc_pd, c.arg[WRITE_CMD].value = IB_USER_VERBS_CMD_RESIZE_CQ);
	TRY(alloc_pd, c.arg[WRITE_CMD].value = IB_USER_VERBS_CMD_REREG_MR);
	TRY(alloc_pd, c.arg[WRITE_CMD].value = IB_USER_VERBS_CMD_ATTACH_MCAST);
}

static void device(void)
{
	SHOW(get_context, AS_IS);
	TRY(get_context, c.tail.context.supported_caps = 0);
	TRY(get_context, c.tail.context.supported_caps = 1);
	TRY(get_context, c.tail.context.supported_caps = 2);
	TRY(get_context, c.tail.context.supported_caps = ~0U);
	TRY(get_context, c.tail.context.reserved_20[0] = 1);
	TRY(get_context, c.arg[TAIL].len = 64, c.tail.bytes[63] = 1);
	TRY(get_context, OMIT(TAIL));
	TRY(get_context, OMIT(TAIL_OUT));
	TRY(get_context, c.arg[TAIL_OUT].len = 16);
	TRY(get_context, c.arg[TAIL_OUT].len = 64);
	TRY(query_context, AS_IS);
	SHOW(query_device, AS_IS);
	SHOW(query_device_ex, AS_IS);
	TRY(query_device_ex, c.in.device.comp_mask = 1);
	TRY(query_device_ex, c.in.device.reserved = 1);
	TRY(query_device_ex, c.arg[CORE_OUT].len = 176);
	TRY(query_device_ex, c.arg[CORE_OUT].len = 184);
	TRY(query_device_ex, c.arg[TAIL].len = 16);
	TRY(query_device_ex, c.arg[TAIL].len = 16, c.tail.bytes[15] = 1);
	TRY(query_device_ex, c.arg[TAIL_OUT].len = 0);
	TRY(query_device_ex, c.arg[TAIL_OUT].len = 16);
	TRY(query_device_ex, c.arg[TAIL_OUT].len = 64);
	SHOW(query_port, AS_IS);
	TRY(query_port, c.in.port.port_num = 0);
	TRY(query_port, c.in.port.port_num = 2);
	SHOW(query_port_ex, AS_IS);
	TRY(query_port_ex, c.arg[0].value = 2);
	TRY(query_port_ex, c.arg[0].value = 257);
	SHOW(query_port_speed, AS_IS);
	TRY(query_port_speed, c.arg[0].value = 2);
	SHOW(query_gid, AS_IS);
	TRY(query_gid, c.arg[0].value = 2);
	TRY(query_gid, c.arg[1].value = 1);
	TRY(query_gid, c.arg[2].value = 1);
}

static void domains(void)
{
	TRY(alloc_pd, AS_IS);
	TRY(alloc_pd, c.arg[TAIL].len = 16);
	TRY(alloc_pd, c.arg[TAIL].len = 16, c.tail.bytes[0] = 1);
	TRY(alloc_pd, c.arg[TAIL].len = 4, c.tail.bytes[0] = 1);
	TRY(alloc_pd, c.arg[TAIL_OUT].len = 0);
	TRY(alloc_pd, c.arg[TAIL_OUT].len = 32);
	TRY(alloc_pd, c.arg[TAIL_OUT].ptr = BAD_POINTER);
	TRY(create_ah, AS_IS);
	TRY(create_ah, c.in.ah.pd_handle = NO_SUCH);
	TRY(create_ah, c.in.ah.pd_handle = f.cq);
	TRY(create_ah, c.in.ah.attr.port_num = 0);
	TRY(create_ah, c.in.ah.attr.port_num = 2);
	TRY(create_ah, c.in.ah.attr.is_global = 0);
	TRY(create_ah, c.in.ah.attr.grh.sgid_index = 1);
	TRY(create_ah, c.in.ah.attr.sl = 8, c.in.ah.attr.dlid = 5);
	TRY(create_ah, memset(c.in.ah.attr.grh.dgid, 0, 16));
	TRY(create_ah, c.arg[TAIL].len = 16, c.tail.bytes[0] = 1);
	TRY(create_ah, c.arg[TAIL_OUT].len = 0);
}

static void regions(void)
{
	TRY(reg_mr, AS_IS);
	TRY(reg_mr, REGION(f.memory + 1, 1));
	TRY(reg_mr, REGION(f.memory + 100, 7UL * PAGE));
	TRY(reg_mr, REGION(f.memory, 0));
	TRY(reg_mr, REGION(f.memory + 1, 0));
	TRY(reg_mr, REGION(0, PAGE));
	TRY(reg_mr, REGION(f.memory, UINT64_MAX));
	TRY(reg_mr, REGION(f.unmapped, PAGE));
	TRY(reg_mr, REGION(f.read_only, PAGE));
	TRY(reg_mr, REGION(f.read_only, PAGE), c.in.mr.access_flags = 0);
	TRY(reg_mr, REGION(f.read_only, PAGE + 1), c.in.mr.access_flags = 0);
	TRY(reg_mr, c.in.mr.hca_va = 0);
	TRY(reg_mr, c.in.mr.hca_va = 1);
	TRY(reg_mr, c.in.mr.pd_handle = NO_SUCH);
	TRY(reg_mr, c.in.mr.pd_handle = f.mr);
	TRY(reg_mr, c.in.mr.access_flags = IBV_ACCESS_REMOTE_READ);
	TRY(reg_mr, c.in.mr.access_flags = IBV_ACCESS_REMOTE_WRITE);
	TRY(reg_mr, c.in.mr.access_flags = IBV_ACCESS_REMOTE_ATOMIC);
	TRY(reg_mr, c.in.mr.access_flags |= IBV_ACCESS_REMOTE_WRITE);
	TRY(reg_mr, c.in.mr.access_flags |= IBV_ACCESS_REMOTE_ATOMIC);
	TRY(reg_mr, c.in.mr.access_flags |= IBV_ACCESS_MW_BIND);
	TRY(reg_mr, c.in.mr.access_flags |= IBV_ACCESS_ZERO_BASED);
	TRY(reg_mr, c.in.mr.access_flags |= IBV_ACCESS_ON_DEMAND);
	TRY(reg_mr, c.in.mr.access_flags |= IBV_ACCESS_HUGETLB);
	TRY(reg_mr, c.in.mr.access_flags |= IBV_ACCESS_RELAXED_ORDERING);
	TRY(reg_mr, c.in.mr.access_flags |= 1 << 8);
	TRY(reg_mr, c.in.mr.access_flags |= 1 << 15);
	TRY(reg_mr, c.in.mr.access_flags |= 1 << 29);
	TRY(reg_mr, c.in.mr.access_flags |= 1 << 30);
	TRY(reg_mr, c.arg[TAIL].len = 16, c.tail.bytes[0] = 1);
	TRY(reg_mr_ex, AS_IS);
	TRY(reg_mr_ex, OMIT(MR_ADDR));
	TRY(reg_mr_ex, c.arg[MR_IOVA].value = 1);
	TRY(reg_mr_ex, c.arg[MR_LENGTH].value = 0);
	TRY(reg_mr_ex, c.arg[MR_ACCESS].value = IBV_ACCESS_REMOTE_WRITE);
	TRY(query_mr, AS_IS);
	TRY(query_mr, c.arg[HANDLE].value = f.pd);
	SHOW(query_mr_efa, AS_IS);
	TRY(query_mr_efa, c.arg[TAIL].value = NO_SUCH);
	TRY(query_mr_efa, OMIT(TAIL + 4));
}

static void completion_queues(void)
{
	SHOW(create_cq, AS_IS);
	SHOW(create_cq, c.arg[CQE].value = 1);
	SHOW(create_cq, c.arg[CQE].value = 32768);
	TRY(create_cq, c.arg[CQE].value = 0);
	TRY(create_cq, c.arg[CQE].value = 3);
	TRY(create_cq, c.arg[CQE].value = 65536);
	TRY(create_cq, c.arg[CQE].len = 2);
	TRY(create_cq, OMIT(CQE));
	TRY(create_cq, OMIT(HANDLE));
	TRY(create_cq, c.arg[HANDLE].len = 4);
	TRY(create_cq, OMIT(CQ_RESP));
	TRY(create_cq, c.arg[CQ_VECTOR].value = 1);
	TRY(create_cq, c.arg[CQ_VECTOR].value = 2);
	TRY(create_cq, c.arg[CQ_FLAGS] = value(1, 4));
	TRY(create_cq, c.arg[CQ_FLAGS] = value(2, 4));
	TRY(create_cq, c.arg[CQ_FLAGS] = value(4, 4));
	TRY(create_cq, c.arg[CQ_CHANNEL] = value(f.channel, 0));
	TRY(create_cq, c.arg[CQ_CHANNEL] = value(f.channel, 0),
	    c.tail.cq.flags = 1);
	TRY(create_cq, c.arg[CQ_CHANNEL] = value(NO_SUCH, 0));
	TRY(create_cq, c.arg[CQ_CHANNEL] = value(f.fd, 0));
	TRY(create_cq, c.tail.cq.flags = 1);
	TRY(create_cq, c.tail.cq.flags = 2);
	TRY(create_cq, c.tail.cq.flags = 4);
	TRY(create_cq, c.tail.cq.flags = 0x80);
	TRY(create_cq, c.tail.cq.cq_entry_size = 16);
	TRY(create_cq, c.tail.cq.cq_entry_size = 16, c.tail.cq.flags = 2);
	TRY(create_cq, c.tail.cq.cq_entry_size = 64);
	TRY(create_cq, c.tail.cq.num_sub_cqs = 0);
	TRY(create_cq, c.tail.cq.num_sub_cqs = 3);
	TRY(create_cq, c.tail.cq.comp_mask = 1);
	TRY(create_cq, c.tail.cq.reserved_58[4] = 1);
	TRY(create_cq, OMIT(TAIL));
	TRY(create_cq, c.arg[TAIL].len = 9);
	TRY(create_cq, c.arg[TAIL].len = 10);
	TRY(create_cq, c.arg[TAIL].len = 64);
	TRY(create_cq, c.arg[TAIL].len = 64, c.tail.bytes[63] = 1);
	TRY(create_cq, c.arg[TAIL].ptr = BAD_POINTER);
	TRY(create_cq, c.arg[TAIL_OUT].len = 32);
	TRY(create_cq, c.arg[TAIL_OUT].len = 64);
	SHOW(create_cq, CQ_AT(f.memory, PAGE));
	TRY(create_cq, CQ_AT(f.memory, PAGE - 1));
	TRY(create_cq, CQ_AT(f.read_only, PAGE));
	TRY(create_cq, CQ_AT(f.unmapped, PAGE));
	TRY(create_cq, CQ_AT(f.memory, PAGE), OMIT(CQ_LENGTH));
	TRY(create_cq, CQ_AT(f.memory, PAGE), OMIT(CQ_VA));
	TRY(create_cq_old, AS_IS);
}

static void queue_pairs(void)
{
	SHOW(create_qp, AS_IS);
	TRY(create_qp, c.arg[QP_TYPE].value = IBV_QPT_UD);
	TRY(create_qp, c.arg[QP_TYPE].value = IBV_QPT_RC);
	TRY(create_qp, c.arg[QP_TYPE].value = IBV_QPT_UC);
	TRY(create_qp, c.arg[QP_TYPE].value = IBV_QPT_XRC_SEND);
	TRY(create_qp, c.arg[QP_TYPE].value = 77);
	TRY(create_qp, c.tail.qp.driver_qp_type = 1);
	TRY(create_qp, c.tail.qp.driver_qp_type = 1,
	    c.arg[QP_TYPE].value = IBV_QPT_UD);
	TRY(create_qp, OMIT(QP_PD));
	TRY(create_qp, OMIT(QP_SEND_CQ));
	TRY(create_qp, OMIT(QP_RECV_CQ));
	TRY(create_qp, OMIT(QP_CAP));
	TRY(create_qp, c.arg[QP_PD].value = NO_SUCH);
	TRY(create_qp, c.arg[QP_SEND_CQ].value = f.pd);
	TRY(create_qp, c.arg[QP_SRQ] = value(NO_SUCH, 0));
	TRY(create_qp,
	    c.arg[QP_FLAGS] = value(IB_UVERBS_QP_CREATE_SQ_SIG_ALL, 4));
	TRY(create_qp,
	    c.arg[QP_FLAGS] = value(IB_UVERBS_QP_CREATE_SCATTER_FCS, 4));
	TRY(create_qp, c.arg[QP_FLAGS] = value(1, 4));
	TRY(create_qp, c.arg[QP_SOURCE] = value(1, 4));
	TRY(create_qp, c.tail.qp.flags = 1);
	TRY(create_qp, c.tail.qp.flags = 2);
	TRY(create_qp, c.tail.qp.flags = 4);
	TRY(create_qp, c.tail.qp.sl = 8);
	TRY(create_qp, c.tail.qp.sl = 255);
	TRY(create_qp, c.tail.qp.comp_mask = 1);
	TRY(create_qp, c.tail.qp.reserved_98[4] = 1);
	TRY(create_qp, c.arg[TAIL].len = 15);
	TRY(create_qp, c.arg[TAIL].len = 16);
	TRY(create_qp, c.arg[TAIL].len = 64, c.tail.bytes[63] = 1);
	TRY(create_qp, c.arg[TAIL_OUT].len = 128);
	TRY(create_qp_old, AS_IS);
	TRY(create_qp_old, c.in.qp.qp_type = IBV_QPT_DRIVER);
	TRY(create_qp_old, c.in.qp.qp_type = IBV_QPT_RC);
	TRY(create_qp_old, c.in.qp.qp_type = 77);
	TRY(create_qp_old, c.in.qp.pd_handle = NO_SUCH);
	TRY(create_qp_old, c.in.qp.recv_cq_handle = NO_SUCH);
	TRY(create_qp_old, c.in.qp.is_srq = 1);
}

static void queue_sizes(void)
{
	TRY(create_qp, SQ(0, 64));
	TRY(create_qp, SQ(16, 64));
	TRY(create_qp, SQ(48, 64));
	TRY(create_qp, SQ(64, 32));
	TRY(create_qp, SQ(64, 128));
	TRY(create_qp, SQ(4096, 64));
	TRY(create_qp, SQ(4096, 128));
	TRY(create_qp, SQ(8192, 32));
	SHOW(create_qp, RQ(0));
	TRY(create_qp, RQ(48));
	SHOW(create_qp, RQ(32768));
	TRY(create_qp, RQ(65536));
	TRY(create_qp, c.tail.qp.rq_ring_size = 1 << 20);
	TRY(create_qp, c.in.cap.max_send_sge = 2, c.in.cap.max_recv_sge = 3);
	TRY(create_qp, c.in.cap.max_send_sge = 3);
	TRY(create_qp, c.in.cap.max_recv_sge = 4);
	TRY(create_qp, c.in.cap.max_inline_data = 32);
	TRY(create_qp, c.in.cap.max_inline_data = 33);
	TRY(create_qp, c.in.cap.max_inline_data = 81);
	/* Two faults at once show the order of the checks. */
	TRY(create_qp, SQ(8192, 64), c.tail.qp.flags = 4);
	TRY(create_qp, SQ(8192, 64), c.arg[QP_TYPE].value = IBV_QPT_RC);
	TRY(create_qp, c.tail.qp.reserved_98[0] = 1, c.tail.qp.flags = 4);
}

static void queue_attributes(void)
{
	TRY(modify_qp, AS_IS);
	TRY(modify_qp, c.in.modify.attr_mask = 0);
	TRY(modify_qp, c.in.modify.qp_handle = NO_SUCH);
	TRY(modify_qp, c.in.modify.qp_handle = f.cq);
	TRY(modify_qp, c.in.modify.port_num = 0);
	TRY(modify_qp, c.in.modify.port_num = 2);
	TRY(modify_qp, c.in.modify.pkey_index = 1);
	TRY(modify_qp, c.in.modify.qp_state = 7);
	TRY(modify_qp, c.in.modify.attr_mask |= IBV_QP_CUR_STATE,
	    c.in.modify.cur_qp_state = 7);
	TRY(modify_qp, c.in.modify.attr_mask |= IBV_QP_ACCESS_FLAGS);
	TRY(modify_qp, c.in.modify.attr_mask |= IBV_QP_AV);
	TRY(modify_qp, c.in.modify.attr_mask |= IBV_QP_ALT_PATH);
	TRY(modify_qp, c.in.modify.attr_mask |= IBV_QP_CAP);
	TRY(modify_qp, c.in.modify.attr_mask |= IBV_QP_RATE_LIMIT);
	TRY(modify_qp, c.in.modify.attr_mask |= 1U << 31);
	TRY(modify_qp, c.arg[TAIL].len = 16, c.tail.bytes[0] = 1);
	SHOW(query_qp, AS_IS);
	TRY(query_qp, c.in.query.attr_mask = 0);
	TRY(query_qp, c.in.query.attr_mask = IBV_QP_CAP | IBV_QP_RNR_RETRY);
	TRY(query_qp, c.in.query.attr_mask = IBV_QP_CUR_STATE);
	TRY(query_qp, c.in.query.attr_mask = IBV_QP_AV);
	TRY(query_qp, c.in.query.qp_handle = NO_SUCH);
}

/* On a card without counters, these show how each command is refused. */
static void counters(void)
{
	SHOW(query_counter_caps, AS_IS);
	TRY(create_counter, AS_IS);
	TRY(create_counter, OMIT(TAIL + 1));
	TRY(create_counter, c.arg[TAIL].len = 24);
	TRY(create_counter, c.in.cells[0].addr += 4);
	TRY(create_counter, c.in.cells[1].addr = f.read_only);
	TRY(create_counter, c.in.cells[1].addr = f.unmapped);
	TRY(create_counter, c.in.cells[0].length = 4);
	TRY(create_counter, c.in.cells[0].length = 16);
	TRY(create_counter, c.in.cells[0].flags = 1);
	TRY(create_counter, c.in.cells[0].optional_flags = 1);
	TRY(create_counter, c.in.cells[0].type = 2);
	TRY(create_counter, c.in.cells[0].type = 0, c.in.cells[0].fd = NO_SUCH);
	TRY(modify_counter, AS_IS);
	TRY(modify_counter, c.arg[1].value = 1, c.arg[2].value = 1);
	TRY(modify_counter, c.arg[1].value = 2);
	TRY(modify_counter, c.arg[2].value = 2);
	TRY(modify_counter, c.arg[3].value = 1ULL << 40);
	TRY(modify_counter, c.arg[HANDLE].value = f.cq);
	TRY(read_counter, AS_IS);
	TRY(attach_counter, AS_IS);
	TRY(attach_counter, c.arg[2].value = 3);
	TRY(attach_counter, c.arg[2].value = 2);
	TRY(attach_counter, c.arg[2].value = 0x28);
	TRY(attach_counter, c.arg[2].value = 0x40);
	TRY(attach_counter, c.arg[2].value = 0);
	TRY(attach_counter, c.arg[1].value = NO_SUCH);
}

void run_table(void)
{
	framing();
	device();
	domains();
	regions();
	completion_queues();
	queue_pairs();
	queue_sizes();
	queue_attributes();
	counters();
}
