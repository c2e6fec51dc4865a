// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The efadv queries, and the rules for structs that travel with their size. */
#include <sys/mman.h>

#include "scenario.h"

enum {
	EXTRA = 24,
	POISON = 0xa5
};

/* Stock keeps within inlen only if that could be the size of a struct. */
#define SIZE_STEP DIFFER(2, 8)

/* @size bytes that end where an inaccessible page begins. */
static void *before_guard(size_t size)
{
	static uint8_t *pages;
	size_t page = getpagesize();

	if (!pages) {
		pages = mmap(NULL, 2 * page, PROT_NONE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		RIG_MUST(!mprotect(pages, page, PROT_READ | PROT_WRITE));
	}
	return pages + page - size;
}

static int query_device(void *attr, uint32_t inlen)
{
	return efadv_query_device(the_card()->context, attr, inlen);
}

static int query_ah(void *attr, uint32_t inlen)
{
	return efadv_query_ah(tx->ah, attr, inlen);
}

static int query_mr(void *attr, uint32_t inlen)
{
	return RIG_LATE(efadv_query_mr)(tx->mr, attr, inlen);
}

static int query_cq(void *attr, uint32_t inlen)
{
	return RIG_LATE(efadv_query_cq)(cq_of(tx), attr, inlen);
}

static int query_sq(void *attr, uint32_t inlen)
{
	struct efadv_wq_attr other[2];

	return RIG_LATE(efadv_query_qp_wqs)(tx->qp, attr, other, inlen);
}

static int query_rq(void *attr, uint32_t inlen)
{
	struct efadv_wq_attr other[2];

	return RIG_LATE(efadv_query_qp_wqs)(tx->qp, other, attr, inlen);
}

/* @least is the struct's first size, and @tail what a longer one ends with. */
static void check_query(int (*query)(void *, uint32_t), uint32_t least,
			uint32_t size, uint8_t tail)
{
	uint64_t whole[8] = { 0 };

	assert_int_equal(query(whole, size), 0);
	assert_int_equal(whole[0], 0);
	for (uint32_t inlen = 0; inlen <= size + EXTRA; inlen += SIZE_STEP) {
		uint8_t *attr = before_guard((inlen + 7) & ~7);

		memset(attr, POISON, (inlen + 7) & ~7);
		assert_int_equal(query(attr, inlen),
				 inlen < least ? EINVAL : 0);
		expect_filled(attr + inlen, -inlen % 8, POISON);
		if (inlen >= least)
			assert_memory_equal(attr, whole, least);
		if (inlen > size)
			expect_filled(attr + size, inlen - size, tail);
	}
}

static void queries_take_every_size(void)
{
	PAIR();
	check_query(query_device, 24, sizeof(struct efadv_device_attr), 0);
	check_query(query_ah, 10, sizeof(struct efadv_ah_attr), 0);
	check_query(query_mr, 16, sizeof(struct efadv_mr_attr), 0);
	check_query(query_cq, 24, sizeof(struct efadv_cq_attr), POISON);
	check_query(query_sq, 36, sizeof(struct efadv_wq_attr), POISON);
	check_query(query_rq, 36, sizeof(struct efadv_wq_attr), POISON);
	pass_messages(tx, rx, 1);
}

/* Each of these takes a struct, and gives 0 or the errno. */
static int create_qp(void *efa, uint32_t inlen)
{
	struct ibv_qp_init_attr_ex attr = { .send_cq = cq_of(tx),
					    .recv_cq = cq_of(tx),
					    .cap = { 1, 1, 1, 1, 0 },
					    .qp_type = IBV_QPT_DRIVER,
					    .comp_mask = IBV_QP_INIT_ATTR_PD,
					    .pd = tx->pd };
	struct ibv_qp *qp =
		efadv_create_qp_ex(the_card()->context, &attr, efa, inlen);

	return qp ? ibv_destroy_qp(qp) : errno;
}

static int create_cq(void *efa, uint32_t inlen)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 8 };
	struct ibv_cq_ex *cq =
		efadv_create_cq(the_card()->context, &attr, efa, inlen);

	return cq ? ibv_destroy_cq(ibv_cq_ex_to_cq(cq)) : errno;
}

static int sq_depth(void *attr, uint32_t inlen)
{
	int depth = RIG_LATE(efadv_get_max_sq_depth)(the_card()->context, attr,
						     inlen);

	return depth < 0 ? -depth : 0;
}

static int rq_depth(void *attr, uint32_t inlen)
{
	int depth;

	if (inlen >= 12)
		((struct efadv_rq_depth_attr *)attr)->max_recv_sge = 1;
	depth = RIG_LATE(efadv_get_max_rq_depth)(the_card()->context, attr,
						 inlen);
	return depth < 0 ? -depth : 0;
}

/* @tail_err is the answer to a longer struct that is not zero at its end. */
static void check_input(int (*call)(void *, uint32_t), uint32_t least,
			uint32_t size, int tail_err)
{
	for (uint32_t inlen = DIFFER(0, (least + 7) & ~7);
	     inlen <= size + EXTRA; inlen += SIZE_STEP) {
		uint8_t *attr = before_guard((inlen + 7) & ~7);

		printf("%u of %u bytes\n", inlen, size);
		memset(attr, 0, inlen);
		memset(attr + inlen, POISON, -inlen % 8);
		assert_int_equal(call(attr, inlen), inlen < least ? EINVAL : 0);
		if (inlen < least)
			continue;
		attr[0] = 1;
		assert_int_equal(call(attr, inlen), EINVAL);
		attr[0] = 0;
		if (inlen > size) {
			attr[inlen - 1] = 1;
			assert_int_equal(call(attr, inlen), tail_err);
		}
	}
}

static void inputs_take_every_size(void)
{
	tx = ENDPOINT();
	check_input(create_qp, 12, sizeof(struct efadv_qp_init_attr), EINVAL);
	check_input(create_cq, 16, sizeof(struct efadv_cq_init_attr), EINVAL);
	check_input(sq_depth, 24, sizeof(struct efadv_sq_depth_attr), 0);
	check_input(rq_depth, 12, sizeof(struct efadv_rq_depth_attr), 0);
}

static void unknown_flags(void)
{
	struct efadv_qp_init_attr qps[] = { { .driver_qp_type = 1 },
					    { .flags = 1 << 9 },
					    { .wr_flags = 1ULL << 40 } };
	struct efadv_cq_init_attr wc = { .wc_flags = 1ULL << 40 };
	struct efadv_cq_init_attr cq = { .flags = 1ULL << 40 };
	struct efadv_sq_depth_attr sq = { .flags = 1 << 9 };

	tx = ENDPOINT();
	for (size_t i = 0; i < RIG_COUNT(qps); i++)
		assert_int_equal(create_qp(&qps[i], sizeof(*qps)), EOPNOTSUPP);
	assert_int_equal(create_cq(&wc, sizeof(wc)), EOPNOTSUPP);
	assert_int_equal(create_cq(&cq, sizeof(cq)), 0);
	assert_int_equal(sq_depth(&sq, sizeof(sq)), 0);
}

static int max_sends(struct efadv_sq_depth_attr attr)
{
	return RIG_LATE(efadv_get_max_sq_depth)(the_card()->context, &attr,
						sizeof(attr));
}

static int max_receives(uint32_t sges)
{
	struct efadv_rq_depth_attr attr = { .max_recv_sge = sges };

	return RIG_LATE(efadv_get_max_rq_depth)(the_card()->context, &attr,
						sizeof(attr));
}

static void expect_limit(uint32_t *depth, int limit)
{
	*depth = limit + 1;
	assert_int_equal(rig_ep_create_qp(tx), EINVAL);
	*depth = limit;
	assert_int_equal(rig_ep_create_qp(tx), 0);
	rig_ep_destroy_qp(tx);
	*depth = 1;
}

static void depth_queries_agree_with_creation(void)
{
	struct ibv_qp_cap *cap;

	tx = ENDPOINT(.sig_all = true);
	rig_ep_destroy_qp(tx);
	cap = &tx->attr.cap;
	for (uint32_t sges = 1; sges <= 3; sges++) {
		assert_int_equal(max_receives(sges), 32768 / sges);
		cap->max_recv_sge = sges;
		expect_limit(&cap->max_recv_wr, 32768 / sges);
	}
	assert_int_equal(max_receives(4), -EINVAL);

	for (uint32_t bytes = 32; bytes <= 33; bytes++) {
		struct efadv_sq_depth_attr attr = { .max_inline_data = bytes };

		assert_int_equal(max_sends(attr), bytes > 32 ? 2048 : 4096);
		cap->max_inline_data = bytes;
		expect_limit(&cap->max_send_wr, max_sends(attr));
	}
	assert_int_equal(max_sends((struct efadv_sq_depth_attr){
				 .flags = EFADV_SQ_DEPTH_ATTR_INLINE_WRITE }),
			 2048);
	assert_int_equal(max_sends((struct efadv_sq_depth_attr){
				 .max_inline_data = 81 }),
			 -EINVAL);
	assert_int_equal(
		max_sends((struct efadv_sq_depth_attr){ .max_send_sge = 3 }),
		-EINVAL);
	assert_int_equal(
		max_sends((struct efadv_sq_depth_attr){ .max_rdma_sge = 2 }),
		-EINVAL);
}

static void receive_depth_for_no_sge(void)
{
	assert_int_equal(max_receives(1), 32768);
	stock_dies_of(SIGFPE);
	assert_int_equal(max_receives(0), 32768);
}

static void queues_are_described(void)
{
	struct efadv_wq_attr sq, rq;

	PAIR(.cap = { 100, 20, 1, 3, 0 });
	sq = send_queue_of(tx);
	rq = recv_queue_of(rx);
	assert_int_equal(sq.entry_size, 64);
	assert_int_equal(sq.num_entries, 128);
	assert_int_equal(rq.entry_size, 16);
	assert_int_equal(rq.num_entries, 64);
	assert_int_equal(rq.max_batch, 64);
	pass_messages(tx, rx, 3);
	assert_int_equal(*sq.doorbell, 3);
	assert_int_equal(*rq.doorbell, 3);
	assert_int_equal(((struct efa_io_rx_desc *)rq.buffer)->length, SLOT);

	rq = recv_queue_of(ENDPOINT(.cap = { 32, 0, 1, 2, 0 }));
	assert_null(rq.buffer);
	assert_int_equal(rq.num_entries, DIFFER(0, 1));
}

static void region_ids_follow_its_rights(void)
{
	struct efadv_mr_attr attr;

	tx = ENDPOINT();
	assert_int_equal(query_mr(&attr, sizeof(attr)), 0);
	assert_int_equal(attr.ic_id_validity,
			 EFADV_MR_ATTR_VALIDITY_RECV_IC_ID |
				 EFADV_MR_ATTR_VALIDITY_RDMA_READ_IC_ID |
				 EFADV_MR_ATTR_VALIDITY_RDMA_RECV_IC_ID);
}

const struct scenario scenarios[] = {
	SCENARIO(queries_take_every_size, STOCK_65),
	SCENARIO(inputs_take_every_size, IDLE | STOCK_65),
	SCENARIO(unknown_flags, IDLE | STOCK_65, NEWEST),
	SCENARIO(depth_queries_agree_with_creation, IDLE | STOCK_65, NEWEST),
	SCENARIO(receive_depth_for_no_sge, IDLE | STOCK_65),
	SCENARIO(queues_are_described, STOCK_65),
	SCENARIO(region_ids_follow_its_rights, IDLE | STOCK_65),
	SCENARIOS_END,
};
