// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A good instance of each command. Those that end in _old use the older write()
 * layouts, carried in an ioctl, where libibverbs now has a method of its own.
 */
#include <fcntl.h>
#include <string.h>

#include "control.h"

#define COMMAND(name, type)                                                    \
	begin_write(IB_USER_VERBS_CMD_##name, sizeof(struct ib_uverbs_##type), \
		    sizeof(struct ib_uverbs_##type##_resp))

enum {
	DEPTH = 64
};

static void begin_write(uint32_t command, size_t size, size_t reply_size)
{
	begin(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE);
	c.arg[CORE_IN] = input(&c.in, size);
	if (reply_size)
		c.arg[CORE_OUT] = output(&c.out, reply_size);
	c.arg[WRITE_CMD] = value(command, 8);
	c.arg[TAIL] = input(&c.tail, 0);
	c.arg[TAIL_OUT] = output(&c.tail_out, 0);
}

static void add_tails(size_t size, size_t reply_size)
{
	c.arg[TAIL] = input(&c.tail, size);
	c.arg[TAIL_OUT] = output(&c.tail_out, reply_size);
}

void query_context(void)
{
	begin(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT);
	c.arg[0] = output(&c.out.words[0], 4);
	c.arg[1] = output(&c.out.words[1], 8);
}

void get_context(void)
{
	query_context();
	c.method = UVERBS_METHOD_GET_CONTEXT;
	c.fd = open(f.path, O_RDWR | O_CLOEXEC);
	c.owns_fd = true;
	add_tails(sizeof(c.tail.context), sizeof(c.tail_out.context));
	c.tail.context.supported_caps =
		EFA_ALLOC_UCONTEXT_CMD_SUPP_CAPS_TX_BATCH |
		EFA_ALLOC_UCONTEXT_CMD_SUPP_CAPS_MIN_SQ_WR;
}

static void scrub_device(void)
{
	c.out.device.base.node_guid = 0;
}

void query_device(void)
{
	COMMAND(QUERY_DEVICE, query_device);
	c.scrub = scrub_device;
}

void query_device_ex(void)
{
	begin_write(IB_USER_VERBS_EX_CMD_QUERY_DEVICE |
			    IB_USER_VERBS_CMD_FLAG_EXTENDED,
		    sizeof(c.in.device), sizeof(c.out.device));
	add_tails(0, sizeof(struct efa_ibv_ex_query_device_resp));
	c.scrub = scrub_device;
}

void query_port(void)
{
	COMMAND(QUERY_PORT, query_port);
	c.in.port.port_num = 1;
}

void query_port_ex(void)
{
	begin(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT);
	c.arg[0] = value(1, 8);
	c.arg[1] = output(&c.out, sizeof(struct ib_uverbs_query_port_resp_ex));
}

void query_port_speed(void)
{
	begin(UVERBS_OBJECT_DEVICE, DEVICE_QUERY_PORT_SPEED);
	c.arg[0] = value(1, 8);
	c.arg[1] = output(&c.out, 8);
}

static void scrub_gid(void)
{
	c.out.gid.gid[1] = 0;
}

void query_gid(void)
{
	begin(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY);
	c.arg[UVERBS_ATTR_QUERY_GID_ENTRY_PORT] = value(1, 8);
	c.arg[UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX] = value(0, 8);
	c.arg[UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS] = value(0, 4);
	c.arg[UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY] =
		output(&c.out, sizeof(c.out.gid));
	c.scrub = scrub_gid;
}

void create_channel(void)
{
	COMMAND(CREATE_COMP_CHANNEL, create_comp_channel);
}

void alloc_pd(void)
{
	COMMAND(ALLOC_PD, alloc_pd);
	add_tails(0, sizeof(struct efa_ibv_alloc_pd_resp));
	c.creates = UVERBS_OBJECT_PD;
}

void reg_mr(void)
{
	COMMAND(REG_MR, reg_mr);
	c.in.mr.start = c.in.mr.hca_va = f.memory;
	c.in.mr.length = PAGE;
	c.in.mr.pd_handle = f.pd;
	c.in.mr.access_flags = IBV_ACCESS_LOCAL_WRITE;
	c.creates = UVERBS_OBJECT_MR;
}

void reg_mr_ex(void)
{
	begin(UVERBS_OBJECT_MR, MR_REG);
	c.arg[HANDLE] = value(0, 0);
	c.arg[1] = value(f.pd, 0);
	c.arg[MR_IOVA] = c.arg[MR_ADDR] = value(f.memory, 8);
	c.arg[MR_LENGTH] = value(PAGE, 8);
	c.arg[MR_ACCESS] = value(IBV_ACCESS_LOCAL_WRITE, 4);
	c.arg[9] = output(&c.out.words[0], 4);
	c.arg[10] = output(&c.out.words[1], 4);
	c.creates = UVERBS_OBJECT_MR;
}

void query_mr(void)
{
	begin(UVERBS_OBJECT_MR, UVERBS_METHOD_QUERY_MR);
	c.arg[HANDLE] = value(f.mr, 0);
	c.arg[UVERBS_ATTR_QUERY_MR_RESP_LKEY] = output(&c.out.words[0], 4);
	c.arg[UVERBS_ATTR_QUERY_MR_RESP_RKEY] = output(&c.out.words[1], 4);
	c.arg[UVERBS_ATTR_QUERY_MR_RESP_LENGTH] = output(&c.out.words[2], 8);
}

void query_mr_efa(void)
{
	uint16_t *ids = (uint16_t *)&c.tail_out;

	begin(UVERBS_OBJECT_MR, EFA_IB_METHOD_MR_QUERY);
	c.arg[TAIL] = value(f.mr, 0);
	for (unsigned int i = 0; i < 4; i++)
		c.arg[TAIL + 1 + i] = output(&ids[i], sizeof(*ids));
}

void create_ah(void)
{
	COMMAND(CREATE_AH, create_ah);
	add_tails(0, sizeof(c.tail_out.ah));
	c.in.ah.pd_handle = f.pd;
	c.in.ah.attr.is_global = c.in.ah.attr.port_num = 1;
	memcpy(c.in.ah.attr.grh.dgid, f.gid, sizeof(f.gid));
	c.creates = UVERBS_OBJECT_AH;
}

static void scrub_cq(void)
{
	struct efa_ibv_create_cq_resp *reply = &c.tail_out.cq;

	reply->q_mmap_key = reply->db_mmap_key = 0;
	reply->cq_idx = reply->db_off = 0;
}

static void add_cq_tails(void)
{
	add_tails(sizeof(c.tail.cq), sizeof(c.tail_out.cq));
	c.tail.cq.cq_entry_size = 32;
	c.tail.cq.num_sub_cqs = f.sub_cqs;
	c.creates = UVERBS_OBJECT_CQ;
	c.scrub = scrub_cq;
}

void create_cq(void)
{
	begin(UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE);
	c.arg[HANDLE] = value(0, 0);
	c.arg[CQE] = value(DEPTH, 4);
	c.arg[UVERBS_ATTR_CREATE_CQ_USER_HANDLE] = value(0, 8);
	c.arg[CQ_VECTOR] = value(0, 4);
	c.arg[CQ_RESP] = output(&c.out, 4);
	add_cq_tails();
}

void create_cq_old(void)
{
	COMMAND(CREATE_CQ, create_cq);
	c.in.cq.cqe = DEPTH;
	c.in.cq.comp_channel = -1;
	add_cq_tails();
}

static void scrub_qp(void)
{
	uint64_t rq_size = c.tail_out.qp.rq_mmap_size;

	c.out.words[sizeof(c.in.cap) / 4] = 0;
	c.tail_out.qp = (struct efa_ibv_create_qp_resp){
		.comp_mask = c.tail_out.qp.comp_mask,
		.rq_mmap_size = rq_size,
	};
}

static void add_qp_tails(void)
{
	add_tails(sizeof(c.tail.qp), sizeof(c.tail_out.qp));
	c.tail.qp.sq_ring_size = DEPTH * 64;
	c.tail.qp.rq_ring_size = DEPTH * 16;
	c.creates = UVERBS_OBJECT_QP;
	c.scrub = scrub_qp;
}

void create_qp(void)
{
	begin(UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE);
	c.in.cap = (struct ib_uverbs_qp_cap){ DEPTH, DEPTH, 1, 1, 0 };
	c.arg[HANDLE] = value(0, 0);
	c.arg[QP_PD] = value(f.pd, 0);
	c.arg[QP_SEND_CQ] = c.arg[QP_RECV_CQ] = value(f.cq, 0);
	c.arg[UVERBS_ATTR_CREATE_QP_USER_HANDLE] = value(0, 8);
	c.arg[QP_CAP] = input(&c.in.cap, sizeof(c.in.cap));
	c.arg[QP_TYPE] = value(IBV_QPT_DRIVER, 8);
	c.arg[UVERBS_ATTR_CREATE_QP_RESP_CAP] =
		output(&c.out, sizeof(c.in.cap));
	c.arg[UVERBS_ATTR_CREATE_QP_RESP_QP_NUM] =
		output(&c.out.words[sizeof(c.in.cap) / 4], 4);
	add_qp_tails();
}

void create_qp_old(void)
{
	COMMAND(CREATE_QP, create_qp);
	c.in.qp.pd_handle = f.pd;
	c.in.qp.send_cq_handle = c.in.qp.recv_cq_handle = f.cq;
	c.in.qp.max_send_wr = c.in.qp.max_recv_wr = DEPTH;
	c.in.qp.max_send_sge = c.in.qp.max_recv_sge = 1;
	c.in.qp.qp_type = IBV_QPT_UD;
	add_qp_tails();
}

/* The fixture's QP rests in INIT, and this keeps it there. */
void modify_qp(void)
{
	begin_write(IB_USER_VERBS_CMD_MODIFY_QP, sizeof(c.in.modify), 0);
	c.in.modify.qp_handle = f.qp;
	c.in.modify.attr_mask =
		IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
	c.in.modify.qp_state = IBV_QPS_INIT;
	c.in.modify.port_num = 1;
	c.in.modify.qkey = 0x1234;
}

void query_qp(void)
{
	COMMAND(QUERY_QP, query_qp);
	c.in.query.qp_handle = f.qp;
	c.in.query.attr_mask = IBV_QP_STATE;
}

void query_counter_caps(void)
{
	begin(UVERBS_OBJECT_DEVICE, DEVICE_QUERY_COUNTER_CAPS);
	c.arg[0] = output(&c.out.words[0], 4);
	c.arg[1] = output(&c.out.words[1], 8);
	c.arg[2] = output(&c.out.words[3], 4);
}

void create_counter(void)
{
	begin(OBJECT_COUNTER, COUNTER_CREATE);
	c.arg[HANDLE] = value(0, 0);
	for (size_t i = 0; i < 2; i++) {
		c.in.cells[i] = (struct buffer_desc){ .type = 1,
						      .addr = f.memory + 8 * i,
						      .length = 8 };
		c.arg[TAIL + i] = input(&c.in.cells[i], sizeof(c.in.cells[i]));
	}
	c.creates = OBJECT_COUNTER;
}

void modify_counter(void)
{
	begin(OBJECT_COUNTER, COUNTER_MODIFY);
	c.arg[HANDLE] = value(f.counter, 0);
	c.arg[1] = c.arg[2] = value(0, 8); /* the successes; set */
	c.arg[3] = value(7, 8);
}

void read_counter(void)
{
	begin(OBJECT_COUNTER, COUNTER_READ);
	c.arg[HANDLE] = value(f.counter, 0);
	c.arg[1] = value(0, 8);
	c.arg[2] = output(&c.out, 8);
}

void attach_counter(void)
{
	begin(UVERBS_OBJECT_QP, QP_ATTACH_COUNTER);
	c.arg[HANDLE] = value(f.qp, 0);
	c.arg[1] = value(f.counter, 0);
	c.arg[2] = value(1, 4); /* sends */
}
