// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues: creation, events, the doorbell and outside memory. */
#include <poll.h>

#include "scenario.h"

static bool event_pending(struct rig_ep *ep)
{
	struct pollfd channel = { cq_of(ep)->channel->fd, POLLIN };

	efasim_step();
	return poll(&channel, 1, 0);
}

static void one_event_for_each_arming(void)
{
	open_pair(ATTR(), ATTR(.channel = open_channel()));
	pass_messages(tx, rx, 3);
	assert_false(event_pending(rx));
	/* More rounds than the doorbell's 2-bit sequence number has values. */
	for (int round = 0; round < 10; round++) {
		assert_int_equal(ibv_req_notify_cq(cq_of(rx), 0), 0);
		assert_false(event_pending(rx));
		pass_messages(tx, rx, 2);
		assert_ptr_equal(take_event(rx), rx);
		pass_messages(tx, rx, 1);
		assert_false(event_pending(rx));
	}
}

/* perftest waits for an event, arms, and only then polls. */
static void no_second_event_for_one_entry(void)
{
	open_pair(ATTR(), ATTR(.channel = open_channel()));
	post_recvs(rx, 0, 4);
	assert_int_equal(ibv_req_notify_cq(cq_of(rx), 0), 0);
	for (uint64_t id = 0; id < 4; id++) {
		post_send(tx, id, 8);
		expect(tx, id, EFA_IO_OK);
		take_event(rx);
		assert_int_equal(ibv_req_notify_cq(cq_of(rx), 0), 0);
		assert_false(event_pending(rx));
		expect(rx, id, EFA_IO_OK);
	}
}

static void polling_does_not_disarm(void)
{
	open_pair(ATTR(), ATTR(.channel = open_channel()));
	post_recvs(rx, 0, 2);
	post_send(tx, 0, 8);
	expect(tx, 0, EFA_IO_OK);
	assert_int_equal(ibv_req_notify_cq(cq_of(rx), 0), 0);
	take_event(rx);
	expect(rx, 0, EFA_IO_OK);
	assert_int_equal(ibv_req_notify_cq(cq_of(rx), 0), 0);
	expect_nothing(rx);
	post_send(tx, 1, 8);
	take_event(rx);
}

static void arming_inside_an_open_poll(void)
{
	struct ibv_poll_cq_attr attr = { 0 };

	open_pair(ATTR(), ATTR(.channel = open_channel()));
	post_recvs(rx, 0, 2);
	post_send(tx, 0, 8);
	expect(tx, 0, EFA_IO_OK);
	assert_int_equal(ibv_start_poll(rx->cq, &attr), 0);
	assert_int_equal(ibv_req_notify_cq(cq_of(rx), 0), 0);
	ibv_end_poll(rx->cq);
	post_send(tx, 1, 8);
	take_event(rx);
	expect(rx, 1, EFA_IO_OK);
}

static void direct_cq_keeps_its_context(void)
{
	open_pair(ATTR(), ATTR(.channel = open_channel(),
			       .efa_wc_flags = EFADV_WC_EX_WITH_SGID));
	assert_ptr_equal(cq_of(rx)->cq_context, DIFFER(rx, NULL));
	assert_null(cq_of(rx)->channel);
	assert_int_equal(ibv_req_notify_cq(cq_of(rx), 0), 0);
	pass_messages(tx, rx, 1);
	assert_ptr_equal(take_event(rx), DIFFER(rx, NULL));
}

static void arming_without_a_doorbell(void)
{
	PAIR();
	pass_messages(tx, rx, 600);
	stock_dies_of(SIGSEGV);
	assert_int_equal(ibv_req_notify_cq(cq_of(rx), 0), EINVAL);
}

static void arming_without_a_channel(void)
{
	PAIR();
	assert_int_equal(ibv_req_notify_cq(cq_of(rx), 0), 0);
	pass_messages(tx, rx, 1);
}

static void consumed_count_reaches_the_card(void)
{
	struct efadv_cq_attr attr;
	struct ibv_wc wc[16];

	open_pair(ATTR(), ATTR(.channel = open_channel(), .cq_depth = 16,
			       .sig_all = true));
	assert_int_equal(
		RIG_LATE(efadv_query_cq)(cq_of(rx), &attr, sizeof(attr)), 0);
	for (int total = 5; total < 100; total += 5) {
		post_recvs(rx, 0, 5);
		post_sends(tx, 0, 5);
		expect_all(tx, 0, 5, EFA_IO_OK);
		assert_int_equal(poll_now(rx, 2, wc), 2);
		/* Asks for more than there is, so it ends with ENOENT. */
		assert_int_equal(poll_now(rx, 16, wc), 3);
		assert_int_equal(*attr.doorbell & EFA_IO_CQ_DB_COUNT_MASK,
				 variant.extended ? total - 3 : total);
	}
}

static void polls_that_ask_for_nothing(void)
{
	struct ibv_poll_cq_attr attr = { .comp_mask = 1 };

	PAIR();
	post_recv(rx, 1, 8);
	post_send(tx, 2, 8);
	efasim_step();
	assert_int_equal(ibv_poll_cq(cq_of(rx), 0, NULL), 0);
	assert_int_equal(ibv_start_poll(rx->cq, &attr), EINVAL);
	expect(rx, 1, EFA_IO_OK);
}

static void interfaces_can_be_mixed(void)
{
	PAIR(.cap = { 32, 32, 1, 1, 0 });
	for (int i = 0; i < 40; i++) {
		tx->attr.extended = i & 1;
		rx->attr.extended = i & 2;
		pass_messages(tx, rx, 7);
	}
}

static void creation_rounds_up(void)
{
	struct ibv_context *context = the_card()->context;
	struct ibv_cq_init_attr_ex attr = { .cqe = 100 };
	struct ibv_cq_ex *cq = ibv_create_cq_ex(context, &attr);
	struct efadv_cq_attr ring;

	assert_non_null(cq);
	assert_int_equal(cq->cqe, 128);
	assert_int_equal(attr.cqe, 128);
	assert_int_equal(RIG_LATE(efadv_query_cq)(ibv_cq_ex_to_cq(cq), &ring,
						  sizeof(ring)),
			 0);
	assert_int_equal(ring.num_entries, DIFFER(4096, 128));
	assert_int_equal(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)), 0);
}

static void creation_refuses_what_the_card_lacks(void)
{
	struct ibv_context *context = the_card()->context;
	const struct {
		struct ibv_cq_init_attr_ex attr;
		int err;
	} cases[] = {
		{ { .cqe = the_card()->attr.max_cqe + 1 }, EINVAL },
		{ { .cqe = 8, .comp_vector = context->num_comp_vectors },
		  EINVAL },
		{ { .cqe = 8, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP },
		  EOPNOTSUPP },
		{ { .cqe = 8, .comp_mask = 1 << 5 }, EOPNOTSUPP },
		{ { .cqe = 8,
		    .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		    .flags = IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN },
		  EOPNOTSUPP },
		{ { .cqe = 8,
		    .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
		    .parent_domain = the_card()->pd },
		  EINVAL },
	};

	for (size_t i = 0; i < RIG_COUNT(cases); i++) {
		struct ibv_cq_init_attr_ex attr = cases[i].attr;

		printf("case %zu\n", i);
		expect_null(ibv_create_cq_ex(context, &attr), cases[i].err);
	}
}

static void absurd_depths(void)
{
	static const int depths[] = { 0, -1, INT32_MIN, INT32_MAX };

	for (size_t i = 0; i < RIG_COUNT(depths); i++)
		expect_null(ibv_create_cq(the_card()->context, depths[i], NULL,
					  NULL, 0),
			    EINVAL);
}

static void cq_in_a_dmabuf(void)
{
	const size_t page = getpagesize();
	struct ibv_cq_init_attr_ex attr = { .cqe = page / EFA_IO_CQE_SIZE,
					    .wc_flags = IBV_WC_STANDARD_FLAGS };
	struct efadv_cq_init_attr efa = {
		.flags = EFADV_CQ_INIT_FLAGS_EXT_MEM_DMABUF,
		.ext_mem_dmabuf = { .length = page, .offset = page },
	};
	struct rig_wr unsignalled;
	struct ibv_cq_ex *cq;
	uint8_t *pages;

	efa.ext_mem_dmabuf.fd = open_dmabuf(2 * page, &pages);
	efa.ext_mem_dmabuf.buffer = pages + page;
	errno = 0;
	cq = efadv_create_cq(the_card()->context, &attr, &efa, sizeof(efa));
	if (!HAS_DMABUF_CQ) {
		assert_null(cq);
		assert_int_equal(errno, EOPNOTSUPP);
		return;
	}
	assert_non_null(cq);
	open_pair(ATTR(), ATTR(.cq = cq, .cap = { attr.cqe, 64, 1, 1, 0 }));
	pass_messages(tx, rx, 3 * attr.cqe);
	/* Such a CQ has no headroom, and these queues are deeper than it. */
	unsignalled = rig_wr(rx, IBV_WR_SEND, 1, 0, 8);
	unsignalled.flags = 0;
	assert_int_equal(try_post(rx, unsignalled), EINVAL);
	expect_filled(pages, page, 0);
	assert_int_equal(((struct efa_io_cqe *)(pages + page))->qp_num,
			 rx->qp->qp_num);
	rig_ep_destroy_qp(rx);
	assert_int_equal(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)), 0);

	attr.cqe *= 2;
	expect_null(
		efadv_create_cq(the_card()->context, &attr, &efa, sizeof(efa)),
		EINVAL);
}

const struct scenario scenarios[] = {
	SCENARIO(one_event_for_each_arming, VARIANTS, GENERATIONS),
	SCENARIO(no_second_event_for_one_entry, VARIANTS),
	SCENARIO(polling_does_not_disarm, VARIANTS),
	SCENARIO(arming_inside_an_open_poll, VARIANTS),
	SCENARIO(direct_cq_keeps_its_context, 0),
	SCENARIO(arming_without_a_doorbell, STOCK_65, "--set cq_doorbell=0"),
	SCENARIO(arming_without_a_channel, STOCK_65),
	SCENARIO(consumed_count_reaches_the_card, VARIANTS | STOCK_65),
	SCENARIO(polls_that_ask_for_nothing, VARIANTS),
	SCENARIO(interfaces_can_be_mixed, ON_CARD, GENERATIONS),
	SCENARIO(creation_rounds_up, IDLE | STOCK_65),
	SCENARIO(creation_refuses_what_the_card_lacks, IDLE | STOCK_65),
	SCENARIO(absurd_depths, IDLE | OURS_ONLY),
	SCENARIO(cq_in_a_dmabuf,
		 VARIANTS | STOCK_65 | (HAS_DMABUF_CQ ? 0 : IDLE)),
	SCENARIOS_END,
};
