// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* RC's states, limits, errors, shared receive queues and events. */
#include <efasim.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rc/pair.h"

static struct ibv_cq *plain(struct ibv_cq_ex *cq)
{
	return ibv_cq_ex_to_cq(cq);
}

static void assert_nothing_completes(const struct side *side)
{
	struct ibv_wc wc;

	usleep(30000);
	assert_int_equal(side_poll(side, side->send_cq, &wc), 0);
	assert_int_equal(side_poll(side, side->recv_cq, &wc), 0);
}

static int modify(const struct side *side, struct ibv_qp_attr attr, int mask)
{
	return ibv_modify_qp(side->qp, &attr, mask);
}

static void open_apart(struct side_attr attr)
{
	side_open(&a, attr);
	attr.card = 1;
	side_open(&b, attr);
}

static void the_port_suits_both_kinds_of_program(void **state)
{
	struct ibv_ah_attr by_lid = { .dlid = 1, .port_num = 1 };
	struct efadv_device_attr efa;
	struct ibv_device_attr device;
	struct ibv_port_attr port;

	side_open(&a, (struct side_attr){});
	assert_int_equal(ibv_query_device(a.context, &device), 0);
	assert_int_equal(device.max_qp, 256);
	assert_int_equal(device.atomic_cap, IBV_ATOMIC_HCA);
	assert_true(device.max_srq && device.max_qp_rd_atom);
	assert_int_equal(ibv_query_port(a.context, 1, &port), 0);
	assert_int_equal(port.link_layer, IBV_LINK_LAYER_ETHERNET);
	assert_int_equal(port.max_msg_sz, 1 << 30);
	assert_null(ibv_create_ah(a.pd, &by_lid));
	assert_int_equal(ibv_query_qp_data_in_order(a.qp, IBV_WR_RDMA_WRITE, 0),
			 0);

	assert_int_equal(efadv_query_device(a.context, &efa, sizeof(efa)), 0);
	assert_int_equal(ibv_query_port(a.context, 1, &port), 0);
	assert_int_equal(port.link_layer, IBV_LINK_LAYER_UNSPECIFIED);
	assert_int_equal(port.max_msg_sz, 8928);
}

static void creation_has_limits(void **state)
{
	static const struct ibv_qp_cap too_much[] = {
		{ .max_send_wr = 32769 },   { .max_recv_wr = 32769 },
		{ .max_send_sge = 9 },	    { .max_recv_sge = 9 },
		{ .max_inline_data = 513 },
	};
	struct ibv_srq_init_attr srq = { .attr = { 32769, 1 } };
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RC };
	struct ibv_qp *qps[300];
	int count = 0;

	side_open(&a, (struct side_attr){});
	attr.send_cq = attr.recv_cq = plain(a.send_cq);
	for (size_t i = 0; i < RIG_COUNT(too_much); i++) {
		attr.cap = too_much[i];
		assert_null(ibv_create_qp(a.pd, &attr));
		assert_int_equal(errno, EINVAL);
	}
	assert_null(ibv_create_srq(a.pd, &srq));
	assert_int_equal(ibv_destroy_cq(attr.send_cq), EBUSY);

	attr.cap = (struct ibv_qp_cap){};
	while ((qps[count] = ibv_create_qp(a.pd, &attr)))
		count++;
	assert_int_equal(count + 1, 256);
	while (count--)
		assert_int_equal(ibv_destroy_qp(qps[count]), 0);
	assert_null(ibv_alloc_mw(a.pd, IBV_MW_TYPE_1));
	assert_null(ibv_open_xrcd(a.context, &(struct ibv_xrcd_init_attr){}));
	assert_null(ibv_reg_mr(a.pd, a.mem, 4096, IBV_ACCESS_ON_DEMAND));
	attr.qp_type = IBV_QPT_UC;
	assert_null(ibv_create_qp(a.pd, &attr));
	assert_int_equal(errno, EOPNOTSUPP);
}

static void states_follow_infiniband(void **state)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTR,
				    .path_mtu = IBV_MTU_256 };
	struct ibv_sge nothing = {};
	struct ibv_qp_init_attr init;
	struct side_address nowhere;
	struct request send;

	open_apart((struct side_attr){});
	send = side_request(&a, IBV_WR_SEND, 1, 0, 0, 1);
	assert_int_equal(side_post_receive(&a, 1, &nothing, 0), EINVAL);
	assert_int_equal(rig_qp_move(a.qp, IBV_QPS_ERR), EINVAL);
	assert_int_equal(rig_qp_move(a.qp, IBV_QPS_INIT), EINVAL);
	assert_int_equal(rig_qp_move(a.qp, 99), EINVAL);
	assert_int_equal(side_listen(&a, side_address(&b)), EINVAL);
	assert_int_equal(side_init(&a, ALL_REMOTE), 0);
	assert_int_equal(
		modify(&a, (struct ibv_qp_attr){ .port_num = 2 }, IBV_QP_PORT),
		EINVAL);
	assert_int_equal(modify(&a, attr,
				IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
					IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
					IBV_QP_MAX_DEST_RD_ATOMIC |
					IBV_QP_MIN_RNR_TIMER),
			 EINVAL);
	nowhere = side_address(&b);
	nowhere.qp_num = 1 << 16;
	assert_int_equal(side_listen(&a, nowhere), EINVAL);
	assert_int_equal(side_listen(&a, side_address(&b)), 0);
	assert_int_equal(side_post(&a, &send, 1), EINVAL);

	/* In RTR it receives already, and says so once. */
	side_connect(&b, side_address(&a));
	assert_works(&b, &a);
	side_expect_event(&a, IBV_EVENT_COMM_EST);
	assert_works(&b, &a);
	assert_false(is_readable(a.context->async_fd, 0));
	assert_int_equal(side_start(&a), 0);
	assert_works(&a, &b);

	assert_int_equal(ibv_query_qp(a.qp, &attr, ~0, &init), 0);
	assert_int_equal(attr.qp_state, IBV_QPS_RTS);
	assert_int_equal(attr.dest_qp_num, b.qp->qp_num);
	assert_int_equal(attr.timeout, 20);
	assert_memory_equal(&attr.ah_attr.grh.dgid, &a.peer.gid, 16);
	assert_int_equal(init.cap.max_inline_data, MAX_INLINE);
}

static void a_drained_queue_holds_its_requests(void **state)
{
	struct ibv_qp_attr drain = { .qp_state = IBV_QPS_SQD,
				     .en_sqd_async_notify = 1 };
	struct ibv_qp_init_attr init;

	open_pair((struct side_attr){});
	assert_works(&a, &b);
	side_do(&a, IBV_WR_SEND, 1, 0, 0, 10);
	assert_int_equal(
		modify(&a, drain, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY),
		0);
	side_do(&a, IBV_WR_RDMA_WRITE, 2, 0, 0, 10);
	assert_int_equal(ibv_query_qp(a.qp, &drain, IBV_QP_STATE, &init), 0);
	assert_true(drain.sq_draining);
	side_receive(&b, 3, 0, 10);
	side_expect_event(&a, IBV_EVENT_SQ_DRAINED);
	side_sent(&a, 1, IBV_WC_SUCCESS);
	assert_nothing_completes(&a);
	assert_int_equal(rig_qp_move(a.qp, IBV_QPS_RTS), 0);
	side_sent(&a, 2, IBV_WC_SUCCESS);
}

/* Each time one end is back before the other has left. */
static void a_reset_starts_afresh(void **state)
{
	open_pair((struct side_attr){ .one_cq = true });
	for (int i = 0; i < 4; i++) {
		assert_works(&a, &b);
		side_receive(&a, 1, 0, 10);
		side_do(&b, IBV_WR_SEND, 2, 0, 0, 10);
		side_sent(&b, 2, IBV_WC_SUCCESS);
		if (i % 2)
			assert_int_equal(rig_qp_move(a.qp, IBV_QPS_ERR), 0);
		assert_int_equal(rig_qp_move(a.qp, IBV_QPS_RESET), 0);
		side_connect(&a, side_address(&b));
		side_do(&a, IBV_WR_RDMA_READ, 3, 0, 0, 10);
		assert_nothing_completes(&a);
		assert_int_equal(rig_qp_move(b.qp, IBV_QPS_RESET), 0);
		side_connect(&b, side_address(&a));
		side_sent(&a, 3, IBV_WC_SUCCESS);
	}
}

static void bad_posts_lose_nothing(void **state)
{
	struct ibv_sge many[MAX_SGE + 1] = {};

	for (int extended = 0; extended < 2; extended++) {
		struct request list[2];

		close_pair(state);
		open_pair(
			(struct side_attr){ .extended = extended, .depth = 4 });
		list[0] = side_request(&a, IBV_WR_RDMA_WRITE, 1, 0, 0, 10);
		for (int way = 0; way < 3; way++) {
			static const uint32_t lengths[] = { MAX_INLINE + 1,
							    (1 << 30) + 1, 4 };

			list[1] = side_request(
				&a,
				way < 2 ? IBV_WR_SEND :
					  IBV_WR_ATOMIC_CMP_AND_SWP,
				2, 0, 0, lengths[way]);
			list[1].wr.send_flags |= way ? 0 : IBV_SEND_INLINE;
			assert_int_equal(side_post(&a, list, 2), EINVAL);
			/* A list goes up to its bad request, and a batch not at
			 * all. */
			if (!extended)
				side_sent(&a, 1, IBV_WC_SUCCESS);
		}
		list[1].wr.opcode = IBV_WR_BIND_MW;
		assert_true(extended || side_post(&a, list + 1, 1) == EINVAL);
		assert_int_equal(side_post_receive(&b, 1, many, MAX_SGE + 1),
				 EINVAL);
		assert_works(&a, &b);
		for (int i = 0; i < 4; i++) {
			side_do(&a, IBV_WR_RDMA_WRITE, i, 0, 0, 10);
			side_receive(&a, i, 0, 10);
		}
		assert_int_equal(side_post(&a, list, 1), ENOMEM);
		assert_int_equal(side_post_receive(&a, 1, many, 1), ENOMEM);
		side_sent(&a, 0, IBV_WC_SUCCESS);
		assert_int_equal(side_post(&a, list, 1), 0);
	}
}

static void a_late_peer_is_waited_for(void **state)
{
	open_apart((struct side_attr){});
	side_connect(&a, side_address(&b));
	a.mem[0] = 7;
	side_do(&a, IBV_WR_RDMA_WRITE, 1, 0, 0, 1);
	assert_nothing_completes(&a);
	side_connect(&b, side_address(&a));
	side_sent(&a, 1, IBV_WC_SUCCESS);
	assert_int_equal(b.mem[0], 7);
}

static void retries_run_out(void **state)
{
	open_apart((struct side_attr){ .impatient = true });
	side_connect(&a, side_address(&b));
	side_do(&a, IBV_WR_SEND, 1, 0, 0, 1);
	side_do(&a, IBV_WR_SEND, 2, 0, 0, 1);
	side_sent(&a, 1, IBV_WC_RETRY_EXC_ERR);
	side_sent(&a, 2, IBV_WC_WR_FLUSH_ERR);

	assert_int_equal(rig_qp_move(a.qp, IBV_QPS_RESET), 0);
	side_connect(&b, side_address(&a));
	side_connect(&a, side_address(&b));
	side_do(&a, IBV_WR_SEND, 3, 0, 0, 1);
	side_sent(&a, 3, IBV_WC_RNR_RETRY_EXC_ERR);
	assert_int_equal(side_state(&b), IBV_QPS_RTS);
	side_receive(&b, 4, 0, 1);
	assert_nothing_completes(&b);
}

/* Only a probe can tell: the card has delivered the send. */
static void a_peer_that_leaves_is_noticed(void **state)
{
	open_pair((struct side_attr){});
	side_do(&a, IBV_WR_SEND, 1, 0, 0, 1);
	usleep(250000);
	assert_nothing_completes(&a);
	assert_int_equal(ibv_destroy_qp(b.qp), 0);
	b.qp = NULL;
	side_sent(&a, 1, IBV_WC_RETRY_EXC_ERR);
}

static void a_qps_rights_can_change(void **state)
{
	open_pair((struct side_attr){});
	side_do(&a, IBV_WR_RDMA_WRITE, 1, 0, 0, 100);
	side_sent(&a, 1, IBV_WC_SUCCESS);
	assert_int_equal(
		modify(&b, (struct ibv_qp_attr){}, IBV_QP_ACCESS_FLAGS), 0);
	assert_nothing_completes(&a);
	a.mem[0] = 1;
	side_do(&a, IBV_WR_RDMA_WRITE, 2, 0, 0, 100);
	side_sent(&a, 2, IBV_WC_REM_INV_REQ_ERR);
	side_expect_event(&b, IBV_EVENT_QP_REQ_ERR);
	assert_int_equal(b.mem[0], 0);
}

static void a_misaligned_atomic_is_invalid(void **state)
{
	open_pair((struct side_attr){});
	side_do(&a, IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0, 4, 8);
	side_sent(&a, 1, IBV_WC_REM_INV_REQ_ERR);
	side_expect_event(&b, IBV_EVENT_QP_REQ_ERR);
}

static void a_region_may_have_another_address(void **state)
{
	struct ibv_mr *mr;

	open_pair((struct side_attr){});
	mr = ibv_reg_mr_iova2(b.pd, b.mem + 4096, 4096, 1 << 20, ALL_ACCESS);
	assert_non_null(mr);
	a.peer = (struct side_address){ .rkey = mr->rkey, .mem = 1 << 20 };
	rig_fill(a.mem, 100, 1);
	side_do(&a, IBV_WR_RDMA_WRITE, 1, 0, 0, 100);
	side_do(&a, IBV_WR_RDMA_READ, 2, 200, 0, 100);
	side_do(&a, IBV_WR_ATOMIC_FETCH_AND_ADD, 3, 400, 8, 8);
	for (int i = 1; i <= 3; i++)
		side_sent(&a, i, IBV_WC_SUCCESS);
	assert_memory_equal(b.mem + 4096, a.mem, 100);
	assert_memory_equal(a.mem + 200, a.mem, 100);
	assert_memory_equal(a.mem + 400, a.mem + 8, 8);
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

/* Each way is one request, on the peer's dma-buf or, from FETCH on, on ours. */
static void the_cpu_keeps_off_a_dma_buf(void **state)
{
	enum {
		READ,
		WRITE,
		ATOMIC,
		RECEIVE,
		FETCH,
		SEND,
		WAYS
	};
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_RDMA_READ,
		IBV_WR_RDMA_WRITE,
		IBV_WR_ATOMIC_FETCH_AND_ADD,
		IBV_WR_SEND,
		IBV_WR_ATOMIC_FETCH_AND_ADD,
		IBV_WR_SEND,
	};
	int fd = memfd_create("gpu", 0);

	assert_int_equal(ftruncate(fd, 4096), 0);
	for (int way = 0; way < WAYS; way++) {
		enum ibv_wc_status status =
			way == FETCH ? IBV_WC_LOC_PROT_ERR : IBV_WC_REM_OP_ERR;
		uint64_t word = 0x1122334455667788 + way, theirs;
		struct efadv_device_attr efa;
		struct request request;
		struct ibv_sge sge;
		struct ibv_mr *mr;

		close_pair(state);
		open_pair((struct side_attr){});
		assert_int_equal(
			efadv_query_device(a.context, &efa, sizeof(efa)), 0);
		if (way == READ || way == SEND ||
		    (way == WRITE &&
		     efa.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE))
			status = IBV_WC_SUCCESS;
		assert_int_equal(pwrite(fd, &word, 8, 0), 8);
		mr = ibv_reg_dmabuf_mr(way < FETCH ? b.pd : a.pd, 0, 4096, 0,
				       fd, ALL_ACCESS);
		assert_non_null(mr);
		sge = (struct ibv_sge){ 0, 8, mr->lkey };
		if (way == RECEIVE)
			assert_int_equal(side_post_receive(&b, 2, &sge, 1), 0);
		else
			side_receive(&b, 2, 0, 8);
		if (way < FETCH)
			a.peer = (struct side_address){ .rkey = mr->rkey };
		request = side_request(&a, opcodes[way], 1, 0, 0, 8);
		request.sge[0] = way < FETCH ? request.sge[0] : sge;
		assert_int_equal(side_post(&a, &request, 1), 0);
		side_sent(&a, 1, status);
		if (way == SEND)
			side_received(&b, 2, IBV_WC_SUCCESS);
		assert_int_equal(pread(fd, &theirs, 8, 0), 8);
		assert_int_equal(
			theirs,
			status ? word :
				 *(uint64_t *)(way == SEND ? b.mem : a.mem));
		assert_int_equal(ibv_dereg_mr(mr), 0);
	}
	close(fd);
}

/*
 * A peer can say that its read is over before the card has completed the
 * response. A slow wire stretches that moment, where reads are software's.
 */
static void a_region_can_go_with_its_response_in_flight(void **state)
{
	struct efadv_device_attr efa;
	struct ibv_mr *mr;
	int64_t received;

	open_pair((struct side_attr){});
	assert_int_equal(efadv_query_device(a.context, &efa, sizeof(efa)), 0);
	assert_works(&a, &b);
	assert_nothing_completes(&a);
	mr = ibv_reg_mr(b.pd, b.mem, 4096, ALL_ACCESS);
	a.peer.rkey = mr->rkey;
	received = efasim_counter("recv_wrs");
	assert_int_equal(efasim_fault("delay=100ms"), 0);
	side_do(&a, IBV_WR_RDMA_READ, 1, 0, 0, 4096);
	if (efa.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ) {
		side_sent(&a, 1, IBV_WC_SUCCESS);
		assert_int_equal(ibv_dereg_mr(mr), 0);
	} else {
		WAIT_UNTIL(efasim_counter("recv_wrs") > received);
		assert_nothing_completes(&b);
		assert_int_equal(ibv_dereg_mr(mr), 0);
		side_sent(&a, 1, IBV_WC_SUCCESS);
	}
	assert_int_equal(efasim_fault("delay=0us..300us,reorder=64"), 0);
	assert_works(&b, &a);
}

static void a_direct_cq_serves_rc_too(void **state)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 1,
					    .wc_flags = IBV_WC_STANDARD_FLAGS };
	struct efadv_cq_init_attr efa = { .wc_flags = EFADV_WC_EX_WITH_SGID };
	struct side direct;

	side_open(&a, (struct side_attr){ .events = true, .extended = true });
	attr.channel = a.channel;
	direct = a;
	direct.recv_cq = efadv_create_cq(a.context, &attr, &efa, sizeof(efa));
	assert_non_null(direct.recv_cq);
	direct = side_sibling(&direct);
	side_connect(&direct, side_address(&direct));
	/* Its ring takes more events than it has entries, with no poll. */
	for (int i = 0; i < 4; i++) {
		assert_int_equal(ibv_req_notify_cq(plain(direct.recv_cq), 0),
				 0);
		side_receive(&direct, i, 0, 0);
		side_do(&direct, IBV_WR_SEND, i, 0, 0, 0);
		side_sent(&direct, i, IBV_WC_SUCCESS);
		take_cq_event(&direct, direct.recv_cq);
	}
	for (int i = 0; i < 4; i++)
		side_received(&direct, i, IBV_WC_SUCCESS);
	assert_int_equal(ibv_destroy_qp(direct.qp), 0);
	assert_int_equal(ibv_destroy_cq(plain(direct.recv_cq)), 0);
}

static void a_shared_queue_serves_each_qp_in_turn(void **state)
{
	struct ibv_srq_attr attr = { .srq_limit = 2 };
	struct side c, d;
	int to_d = 0;

	open_pair((struct side_attr){ .shared = true });
	c = side_sibling(&a);
	d = side_sibling(&b);
	side_connect(&c, side_address(&d));
	side_connect(&d, side_address(&c));
	assert_int_equal(ibv_destroy_srq(b.srq), EBUSY);
	assert_int_equal(ibv_post_recv(b.qp, &(struct ibv_recv_wr){},
				       &(struct ibv_recv_wr *){ NULL }),
			 EINVAL);
	assert_works(&a, &b);
	assert_works(&c, &d);
	for (int i = 0; i < 16; i++)
		side_do(i < 8 ? &a : &c, IBV_WR_SEND, i, 0, 0, 10);
	for (int i = 0; i < 16; i++) {
		side_receive(&b, i, 0, 10);
		to_d += side_received(&b, i, IBV_WC_SUCCESS).qp_num ==
			d.qp->qp_num;
	}
	assert_int_equal(to_d, 8);
	for (int i = 0; i < 16; i++)
		assert_int_equal(side_wait(&a, a.send_cq).status,
				 IBV_WC_SUCCESS);

	for (int i = 0; i < 3; i++)
		side_receive(&b, i, 0, 10);
	assert_int_equal(ibv_modify_srq(b.srq, &attr, IBV_SRQ_MAX_WR), EINVAL);
	assert_int_equal(ibv_modify_srq(b.srq, &attr, IBV_SRQ_LIMIT), 0);
	side_do(&a, IBV_WR_SEND, 0, 0, 0, 10);
	side_received(&b, 0, IBV_WC_SUCCESS);
	assert_false(is_readable(b.context->async_fd, 0));

	/* A QP that fails leaves the receives to the others. */
	assert_int_equal(rig_qp_move(b.qp, IBV_QPS_ERR), 0);
	side_expect_event(&b, IBV_EVENT_QP_LAST_WQE_REACHED);
	side_do(&c, IBV_WR_SEND, 1, 0, 0, 10);
	side_received(&b, 1, IBV_WC_SUCCESS);
	side_expect_event(&b, IBV_EVENT_SRQ_LIMIT_REACHED);
	assert_int_equal(ibv_query_srq(b.srq, &attr), 0);
	assert_int_equal(attr.srq_limit, 0);

	/* Destroying a QP takes back its unread event, and no other's. */
	assert_int_equal(rig_qp_move(c.qp, IBV_QPS_ERR), 0);
	assert_int_equal(rig_qp_move(a.qp, IBV_QPS_ERR), 0);
	assert_int_equal(ibv_destroy_qp(c.qp), 0);
	assert_int_equal(ibv_destroy_qp(d.qp), 0);
	side_expect_event(&a, IBV_EVENT_QP_LAST_WQE_REACHED);
	assert_false(is_readable(a.context->async_fd, 0));
}

/* The usual server: it refills on the event, and then arms the limit again. */
static void a_limit_wakes_for_waiting_sends(void **state)
{
	open_pair((struct side_attr){ .shared = true });
	for (int i = 0; i < 30; i++)
		side_do(&a, IBV_WR_SEND, i, 0, 0, 10);
	for (int i = 0; i < 30; i += 10) {
		for (int j = 0; j < 10; j++)
			side_receive(&b, i + j, 0, 10);
		for (int j = 0; j < 10; j++)
			side_received(&b, i + j, IBV_WC_SUCCESS);
		assert_int_equal(
			ibv_modify_srq(b.srq,
				       &(struct ibv_srq_attr){ .srq_limit = 4 },
				       IBV_SRQ_LIMIT),
			0);
		if (i < 20)
			side_expect_event(&b, IBV_EVENT_SRQ_LIMIT_REACHED);
	}
	assert_false(is_readable(b.context->async_fd, 0));
}

static void only_solicited_messages_wake(void **state)
{
	for (int extended = 0; extended < 2; extended++) {
		struct request send;

		close_pair(state);
		open_pair((struct side_attr){ .events = true,
					      .extended = extended });
		send = side_request(&a, IBV_WR_RDMA_WRITE_WITH_IMM, 1, 0, 0,
				    10);
		send.wr.send_flags = IBV_SEND_SOLICITED;
		for (int i = 0; i < 40; i++) {
			assert_int_equal(ibv_req_notify_cq(plain(b.recv_cq), 1),
					 0);
			assert_works(&a, &b);
			assert_false(is_readable(b.channel->fd, i ? 0 : 30));
			side_receive(&b, 2, 0, 0);
			assert_int_equal(side_post(&a, &send, 1), 0);
			take_cq_event(&b, b.recv_cq);
			side_received(&b, 2, IBV_WC_SUCCESS);
		}
		assert_int_equal(ibv_req_notify_cq(plain(b.recv_cq), 1), 0);
		side_receive(&b, 3, 0, 0);
		assert_int_equal(rig_qp_move(b.qp, IBV_QPS_ERR), 0);
		take_cq_event(&b, b.recv_cq);
		side_received(&b, 3, IBV_WC_WR_FLUSH_ERR);
		assert_nothing_completes(&b);
	}
}

static void one_cq_serves_rc_ud_and_srd(void **state)
{
	for (int extended = 0; extended < 2; extended++) {
		int seen[3] = {}, left = 3 * 2 * 20;
		struct rig_card card;
		struct rig_ep eps[2];

		close_pair(state);
		side_open(&a, (struct side_attr){ .events = true,
						  .one_cq = true,
						  .extended = extended });
		side_connect(&a, side_address(&a));
		card = (struct rig_card){ a.context, a.pd, a.peer.gid,
					  .access = IBV_ACCESS_LOCAL_WRITE,
					  .srd_ops = IBV_QP_EX_WITH_SEND };
		for (int i = 0; i < 2; i++) {
			rig_ep_open(&eps[i], &card,
				    &(struct rig_ep_attr){ .ud = i,
							   .cq = a.send_cq });
			rig_ep_connect(&eps[i], rig_ep_address(&eps[i]));
		}
		assert_int_equal(ibv_req_notify_cq(plain(a.send_cq), 0), 0);
		for (int i = 0; i < 40; i++) {
			struct rig_wr send =
				rig_wr(&eps[i % 2], IBV_WR_SEND, i % 2, 0, 8);

			assert_int_equal(
				rig_post_recv(&eps[i % 2], i % 2, 64, 64), 0);
			assert_int_equal(rig_post(&eps[i % 2], &send, 1, NULL),
					 0);
			if (i % 2) {
				side_receive(&a, 2, 0, 8);
				side_do(&a, IBV_WR_SEND, 2, 0, 0, 8);
			}
		}
		while (left) {
			struct ibv_wc wc[3];
			int count;

			take_cq_event(&a, a.send_cq);
			assert_int_equal(ibv_req_notify_cq(plain(a.send_cq), 0),
					 0);
			while ((count = rig_poll(a.send_cq, extended, 3, wc))) {
				for (left -= count; count--;
				     seen[wc[count].wr_id]++) {
					uint64_t id = wc[count].wr_id;

					assert_int_equal(wc[count].status,
							 IBV_WC_SUCCESS);
					assert_int_equal(
						wc[count].qp_num,
						(id < 2 ? eps[id].qp : a.qp)
							->qp_num);
				}
			}
		}
		assert_memory_equal(seen, ((int[]){ 40, 40, 40 }),
				    sizeof(seen));
		rig_ep_close(&eps[0]);
		rig_ep_close(&eps[1]);
	}
}

/* This comes last, since the card does not come back. */
static void the_kernels_events_pass_through(void **state)
{
	open_pair((struct side_attr){});
	assert_works(&a, &b);
	side_receive(&a, 1, 0, 10);
	assert_int_equal(efasim_fault("unplug=1ms"), 0);
	side_expect_event(&a, IBV_EVENT_DEVICE_FATAL);
	side_received(&a, 1, IBV_WC_WR_FLUSH_ERR);
	side_do(&a, IBV_WR_RDMA_WRITE, 2, 0, 0, 10);
	side_sent(&a, 2, IBV_WC_WR_FLUSH_ERR);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(the_port_suits_both_kinds_of_program),
		PAIR_TEST(creation_has_limits),
		PAIR_TEST(states_follow_infiniband),
		PAIR_TEST(a_drained_queue_holds_its_requests),
		PAIR_TEST(a_reset_starts_afresh),
		PAIR_TEST(bad_posts_lose_nothing),
		PAIR_TEST(a_late_peer_is_waited_for),
		PAIR_TEST(retries_run_out),
		PAIR_TEST(a_peer_that_leaves_is_noticed),
		PAIR_TEST(a_qps_rights_can_change),
		PAIR_TEST(a_misaligned_atomic_is_invalid),
		PAIR_TEST(a_region_may_have_another_address),
		PAIR_TEST(the_cpu_keeps_off_a_dma_buf),
		PAIR_TEST(a_region_can_go_with_its_response_in_flight),
		PAIR_TEST(a_direct_cq_serves_rc_too),
		PAIR_TEST(a_shared_queue_serves_each_qp_in_turn),
		PAIR_TEST(a_limit_wakes_for_waiting_sends),
		PAIR_TEST(only_solicited_messages_wake),
		PAIR_TEST(one_cq_serves_rc_ud_and_srd),
		PAIR_TEST(the_kernels_events_pass_through),
	};

	/* So that what an unplugged card leaves can be freed */
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 1);
	cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
