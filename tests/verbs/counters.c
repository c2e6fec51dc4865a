// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion counters, which libibverbs has had since release 65. */
#include "scenario.h"

static struct ibv_comp_cntr *try_counter(struct efadv_comp_cntr_init_attr efa)
{
	struct ibv_comp_cntr_init_attr attr = { 0 };

	return efadv_create_comp_cntr(the_card()->context, &attr, &efa,
				      sizeof(efa));
}

static struct ibv_comp_cntr *new_counter(void)
{
	struct ibv_comp_cntr_init_attr attr = { 0 };
	struct ibv_comp_cntr *counter =
		ibv_create_comp_cntr(the_card()->context, &attr);

	assert_non_null(counter);
	return counter;
}

static int attach(struct rig_ep *ep, struct ibv_comp_cntr *counter,
		  uint32_t ops)
{
	struct ibv_qp_attach_comp_cntr_attr attr = { .op_mask = ops };

	return ibv_qp_attach_comp_cntr(ep->qp, counter, &attr);
}

static void expect_counts(struct ibv_comp_cntr *counter, uint64_t good,
			  uint64_t bad)
{
	uint64_t value;

	efasim_step();
	assert_int_equal(ibv_read_comp_cntr(counter, &value), 0);
	assert_int_equal(value, good);
	assert_int_equal(ibv_read_err_comp_cntr(counter, &value), 0);
	assert_int_equal(value, bad);
}

static void start_pair(void)
{
	rig_qp_start(tx->qp, -1);
	rig_qp_start(rx->qp, -1);
}

static void destroy_qps(void)
{
	rig_ep_destroy_qp(tx);
	rig_ep_destroy_qp(rx);
}

static void set_increment_and_wrap(void)
{
	struct ibv_comp_cntr *counter = new_counter();
	struct ibv_comp_cntr_caps caps;

	assert_int_equal(ibv_query_comp_cntr_caps(counter->context, &caps), 0);
	assert_int_equal(caps.max_value, INT32_MAX);
	assert_int_equal(caps.supported_qp_attach_ops, 0x3f);
	expect_counts(counter, 0, 0);
	assert_int_equal(ibv_set_comp_cntr(counter, 10), 0);
	assert_int_equal(ibv_set_err_comp_cntr(counter, 20), 0);
	assert_int_equal(ibv_inc_comp_cntr(counter, 1), 0);
	assert_int_equal(ibv_inc_err_comp_cntr(counter, 2), 0);
	expect_counts(counter, 11, 22);
	assert_int_equal(ibv_inc_comp_cntr(counter, caps.max_value), 0);
	expect_counts(counter, 10, 22);
	assert_int_equal(ibv_destroy_comp_cntr(counter), 0);
}

static void each_operation_has_its_counter(void)
{
	/* Send, receive, read, remote read, write, remote write. */
	static const uint64_t good[] = { 5, 5, 2, 2, 3, 3 };
	struct ibv_comp_cntr *counters[RIG_COUNT(good)];
	struct rig_wr bad;

	PAIR(.stay_in_reset = true);
	for (size_t op = 0; op < RIG_COUNT(good); op++) {
		counters[op] = new_counter();
		assert_int_equal(
			attach(op % 2 ? rx : tx, counters[op], 1 << op), 0);
	}
	start_pair();
	pass_messages(tx, rx, 5);
	for (int i = 0; i < 5; i++)
		post(tx,
		     rig_wr(tx, i < 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, i,
			    64 * i, 8));
	expect_all(tx, 0, 5, EFA_IO_OK);
	bad = rig_wr(tx, IBV_WR_RDMA_WRITE, 9, 0, 8);
	bad.rkey ^= 0x8000;
	post(tx, bad);
	expect(tx, 9, EFA_IO_REMOTE_BAD_ADDRESS);

	destroy_qps();
	for (size_t op = 0; op < RIG_COUNT(good); op++) {
		expect_counts(counters[op], good[op], op == 4);
		assert_int_equal(ibv_destroy_comp_cntr(counters[op]), 0);
	}
}

/* libibverbs drops such a bit, so the kernel has no chance to refuse it. */
static void attaching_for_an_unknown_operation(void)
{
	struct ibv_comp_cntr *counter = new_counter();
	uint32_t unknown = IBV_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_WRITE << 1;

	PAIR(.stay_in_reset = true);
	assert_int_equal(
		attach(tx, counter, IBV_QP_ATTACH_COMP_CNTR_OP_SEND | unknown),
		0);
	destroy_qps();
	assert_int_equal(ibv_destroy_comp_cntr(counter), 0);
}

static void rules_for_attaching(void)
{
	struct ibv_comp_cntr *counter = new_counter();

	PAIR(.stay_in_reset = true);
	assert_int_equal(attach(tx, counter, IBV_QP_ATTACH_COMP_CNTR_OP_SEND),
			 0);
	assert_int_equal(attach(tx, counter, IBV_QP_ATTACH_COMP_CNTR_OP_SEND),
			 EBUSY);
	start_pair();
	assert_int_equal(attach(rx, counter, IBV_QP_ATTACH_COMP_CNTR_OP_RECV),
			 EINVAL);
	assert_int_equal(ibv_destroy_comp_cntr(counter), EBUSY);
	pass_messages(tx, rx, 3);
	expect_counts(counter, 3, 0);
	destroy_qps();
	assert_int_equal(ibv_destroy_comp_cntr(counter), 0);
}

/* No verb but the read: the card's own thread moves the data. */
static void payload_is_there_when_the_count_is(void)
{
	struct ibv_comp_cntr *counter = new_counter();

	PAIR(.stay_in_reset = true);
	assert_int_equal(attach(rx, counter,
				IBV_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_WRITE),
			 0);
	start_pair();
	for (uint64_t round = 1, count = 0; round < 50; round++) {
		memset(tx->mem, round, 30000);
		post(tx, rig_wr(tx, IBV_WR_RDMA_WRITE, round, 0, 30000));
		while (count < round)
			assert_int_equal(ibv_read_comp_cntr(counter, &count),
					 0);
		expect_filled(rx->mem, 30000, round);
		expect(tx, round, EFA_IO_OK);
	}
	destroy_qps();
	assert_int_equal(ibv_destroy_comp_cntr(counter), 0);
}

static void counts_in_the_callers_memory(void)
{
	static uint64_t good;
	struct efadv_comp_cntr_init_attr efa = {
		.flags = EFADV_COMP_CNTR_INIT_WITH_COMP_EXTERNAL_MEM |
			 EFADV_COMP_CNTR_INIT_WITH_ERR_EXTERNAL_MEM,
		.comp_cntr_ext_mem = { .ptr = (uint8_t *)&good,
				       .type = EFADV_MEMORY_LOCATION_VA },
		.err_cntr_ext_mem = { .dmabuf.offset = 64,
				      .type = EFADV_MEMORY_LOCATION_DMABUF },
	};
	struct ibv_comp_cntr *counter;
	uint64_t value;
	uint8_t *pages;

	efa.err_cntr_ext_mem.dmabuf.fd = open_dmabuf(getpagesize(), &pages);
	counter = try_counter(efa);
	assert_non_null(counter);
	PAIR(.stay_in_reset = true);
	assert_int_equal(attach(tx, counter, IBV_QP_ATTACH_COMP_CNTR_OP_SEND),
			 0);
	start_pair();
	pass_messages(tx, rx, 4);
	post_send(tx, 1, 9000);
	expect(tx, 1, EFA_IO_BAD_LENGTH);
	assert_int_equal(good, 4);
	assert_int_equal(*(uint64_t *)(pages + 64), 1);
	/* It was given no pointer into the dma-buf. */
	assert_int_equal(ibv_read_err_comp_cntr(counter, &value), EOPNOTSUPP);
	destroy_qps();
	assert_int_equal(ibv_destroy_comp_cntr(counter), 0);

	efa.comp_cntr_ext_mem.ptr++;
	expect_null(try_counter(efa), EINVAL);
}

static void creation_refuses_the_unknown(void)
{
	struct ibv_comp_cntr_init_attr bytes = {
		.type = IBV_COMP_CNTR_TYPE_BYTES
	};
	struct ibv_comp_cntr_init_attr plain = { 0 };
	struct efadv_comp_cntr_init_attr efa[] = {
		{ .comp_mask = 1 },
		{ .flags = 1 << 9 },
		{ .flags = EFADV_COMP_CNTR_INIT_WITH_COMP_EXTERNAL_MEM,
		  .comp_cntr_ext_mem.type = 9 },
	};
	struct efadv_comp_cntr_init_attr longer[2] = { [1].comp_mask = 1 };
	struct ibv_context *context = the_card()->context;

	for (size_t i = 0; i < RIG_COUNT(efa); i++)
		expect_null(try_counter(efa[i]), EOPNOTSUPP);
	expect_null(ibv_create_comp_cntr(context, &bytes), EOPNOTSUPP);
	expect_null(efadv_create_comp_cntr(context, &plain, longer, 8), EINVAL);
	expect_null(
		efadv_create_comp_cntr(context, &plain, longer, sizeof(longer)),
		EINVAL);
}

static void counters_run_out(void)
{
	struct ibv_comp_cntr *counter = new_counter();

	expect_null(try_counter((struct efadv_comp_cntr_init_attr){ 0 }),
		    ENOMEM);
	assert_int_equal(ibv_destroy_comp_cntr(counter), 0);
	assert_int_equal(ibv_destroy_comp_cntr(new_counter()), 0);
}

static void card_without_counters(void)
{
	assert_false(the_card()->efa.device_caps &
		     EFADV_DEVICE_ATTR_CAPS_COMP_CNTR);
	expect_null(try_counter((struct efadv_comp_cntr_init_attr){ 0 }),
		    EOPNOTSUPP);
}

const struct scenario scenarios[] = {
	SCENARIO(set_increment_and_wrap, IDLE, NEWEST),
	SCENARIO(each_operation_has_its_counter, 0, NEWEST),
	SCENARIO(attaching_for_an_unknown_operation, IDLE, NEWEST),
	SCENARIO(rules_for_attaching, 0, NEWEST),
	SCENARIO(payload_is_there_when_the_count_is, 0, NEWEST),
	SCENARIO(counts_in_the_callers_memory, 0, NEWEST),
	SCENARIO(creation_refuses_the_unknown, IDLE, NEWEST),
	SCENARIO(counters_run_out, IDLE, NEWEST " --set max_comp_cntr=1"),
	SCENARIO(card_without_counters, IDLE, NEWEST " --set comp_cntr=0"),
	SCENARIOS_END,
};
