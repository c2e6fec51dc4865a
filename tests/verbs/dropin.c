// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What real clients do with the stock provider, and must be able to do with
 * ours, at no more cost in the card's objects.
 */
#include <sys/mman.h>

#include "scenario.h"

#if HAS_DMABUF_CQ
/* GPU clients pass a device pointer, which the CPU cannot follow. */
static void ring_out_of_reach_is_never_read(void)
{
	const size_t size = 1 << 16;
	struct ibv_cq_init_attr_ex attr = { .cqe = 256 };
	struct efadv_cq_init_attr efa = {
		.flags = EFADV_CQ_INIT_FLAGS_EXT_MEM_DMABUF,
		.ext_mem_dmabuf.length = size,
	};
	struct ibv_cq_ex *cq;
	uint8_t *pages;

	efa.ext_mem_dmabuf.fd = open_dmabuf(size, &pages);
	efa.ext_mem_dmabuf.buffer = pages;
	RIG_MUST(!mprotect(pages, size, PROT_NONE));
	cq = efadv_create_cq(the_card()->context, &attr, &efa, sizeof(efa));
	assert_non_null(cq);
	open_pair(ATTR(.cq = cq), ATTR());
	for (int round = 0; round < 2; round++) {
		post_recv(rx, 1, 8);
		post_send(tx, 2, 8);
		expect(rx, 1, EFA_IO_OK);
		restart(tx, -1);
		rig_ep_destroy_qp(tx);
		assert_int_equal(rig_ep_create_qp(tx), 0);
		rig_qp_start(tx->qp, -1);
	}
	rig_ep_destroy_qp(tx);
	assert_int_equal(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)), 0);
}
#endif

static struct ibv_cq *small_cq(void)
{
	struct ibv_cq *cq =
		ibv_create_cq(the_card()->context, 16, NULL, NULL, 0);

	assert_non_null(cq);
	return cq;
}

/* As UCCL and perftest make them: no sq_sig_all, and each request signalled. */
static struct ibv_qp *signalling_qp(struct ibv_cq *sends,
				    struct ibv_cq *receives)
{
	struct ibv_qp_init_attr attr = { .send_cq = sends,
					 .recv_cq = receives,
					 .cap = { 64, 64, 1, 1, 0 },
					 .qp_type = IBV_QPT_DRIVER };
	struct ibv_qp *qp = efadv_create_driver_qp(the_card()->pd, &attr,
						   EFADV_QP_DRIVER_TYPE_SRD);

	assert_non_null(qp);
	return qp;
}

static void every_qp_can_have_two_small_cqs(void)
{
	struct ibv_qp *qps[256];

	assert_int_equal(the_card()->attr.max_qp, RIG_COUNT(qps));
	assert_int_equal(the_card()->attr.max_cq, 2 * RIG_COUNT(qps));
	for (size_t i = 0; i < RIG_COUNT(qps); i++)
		qps[i] = signalling_qp(small_cq(), small_cq());
	for (size_t i = 0; i < RIG_COUNT(qps); i++) {
		struct ibv_cq *cqs[] = { qps[i]->send_cq, qps[i]->recv_cq };

		assert_int_equal(ibv_destroy_qp(qps[i]), 0);
		assert_int_equal(ibv_destroy_cq(cqs[0]), 0);
		assert_int_equal(ibv_destroy_cq(cqs[1]), 0);
	}
}

static void every_qp_can_share_one_small_cq(void)
{
	struct ibv_cq *cq = small_cq();
	int64_t before = efasim_counter("live_objects");
	struct ibv_qp *qps[256];

	for (size_t i = 0; i < RIG_COUNT(qps); i++)
		qps[i] = signalling_qp(cq, cq);
	assert_int_equal(efasim_counter("live_objects") - before,
			 RIG_COUNT(qps));
	for (size_t i = 0; i < RIG_COUNT(qps); i++)
		assert_int_equal(ibv_destroy_qp(qps[i]), 0);
	assert_int_equal(ibv_destroy_cq(cq), 0);
}

static void any_cq_can_be_queried(void)
{
	static const struct rig_ep_attr shapes[] = {
		{ .cap = { 128, 1, 1, 1, 0 }, .cq_depth = 128 },
		{ .cap = { 4096, 4096, 1, 1, 0 }, .cq_depth = 4 },
		{ .cap = { 32, 32, 1, 1, 0 },
		  .cq_depth = 32768,
		  .efa.flags = EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV },
	};

	for (size_t i = 0; i < RIG_COUNT(shapes); i++) {
		struct efadv_cq_attr attr;

		open_pair(shapes[i], ATTR());
		assert_int_equal(RIG_LATE(efadv_query_cq)(cq_of(tx), &attr,
							  sizeof(attr)),
				 0);
		pass_messages(tx, rx, 1);
		assert_int_equal(((struct efa_io_cqe *)attr.buffer)->qp_num,
				 tx->qp->qp_num);
	}
}

/* The queues of ibv_ud_pingpong -e, which are deeper than its CQ. */
static void events_have_one_source(void)
{
	struct ibv_comp_channel *channel = open_channel();
	int64_t before = efasim_counter("live_objects");

	tx = ENDPOINT(.ud = true, .cap = { 1, 500, 1, 1, 0 }, .cq_depth = 501,
		      .channel = channel);
	/* Its CQ, its QP and its region */
	assert_int_equal(efasim_counter("live_objects") - before, 3);
	rx = ENDPOINT(.ud = true);
	link_up(tx, rx);
	for (int round = 0; round < 20; round++) {
		assert_int_equal(ibv_req_notify_cq(cq_of(tx), 0), 0);
		pass_messages(round % 3 ? tx : rx, round % 3 ? rx : tx, 1);
		take_event(tx);
	}
}

static void channel_may_go_before_a_direct_cq(void)
{
	struct ibv_context *context = the_card()->context;
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 8,
		.channel = ibv_create_comp_channel(context),
	};
	struct efadv_cq_init_attr efa = { 0 };
	struct ibv_cq_ex *cq =
		efadv_create_cq(context, &attr, &efa, sizeof(efa));

	assert_non_null(cq);
	assert_int_equal(ibv_destroy_comp_channel(attr.channel), 0);
	assert_int_equal(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)), 0);
}

const struct scenario scenarios[] = {
#if HAS_DMABUF_CQ
	SCENARIO(ring_out_of_reach_is_never_read, STOCK_65),
#endif
	SCENARIO(every_qp_can_have_two_small_cqs, IDLE),
	SCENARIO(every_qp_can_share_one_small_cq, IDLE,
		 "|--set ioctl_methods=0|--set max_cq=1"),
	SCENARIO(any_cq_can_be_queried, STOCK_65, "--model 0xefa2"),
	SCENARIO(events_have_one_source, VARIANTS),
	SCENARIO(channel_may_go_before_a_direct_cq, IDLE),
	SCENARIOS_END,
};
