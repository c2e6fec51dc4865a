// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Refusals keep stock's errno and name their cause. Each is provoked twice,
 * since a repeat is not to be explained again.
 */
#include "scenario.h"

static void connected_queue_pairs(void)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC };

	attr.send_cq = attr.recv_cq = cq_of(ENDPOINT());
	for (int i = 0; i < 2; i++)
		expect_null(ibv_create_qp(the_card()->pd, &attr), EOPNOTSUPP);
	provider_says("RC.*UD.*SRD");
}

static void shared_receive_queues(void)
{
	struct ibv_srq_init_attr attr = { .attr = { 8, 1 } };

	for (int i = 0; i < 2; i++)
		expect_null(ibv_create_srq(the_card()->pd, &attr), EOPNOTSUPP);
	provider_says("no shared receive queues");
}

static void atomics(void)
{
	struct rig_wr wr;

	PAIR();
	wr = rig_wr(tx, IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0, 8);
	assert_int_equal(rig_post_list(tx->qp, &wr, 1, NULL), EINVAL);
	pass_messages(tx, rx, 1);
	rig_ep_destroy_qp(tx);
	tx->card->srd_ops |= IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
	for (int i = 0; i < 2; i++)
		assert_int_equal(rig_ep_create_qp(tx), EOPNOTSUPP);
	provider_says("send_ops_flags");
}

static void rdma_through_post_send(void)
{
	struct rig_wr wrs[2];
	int posted;

	PAIR();
	wrs[0] = rig_wr(tx, IBV_WR_SEND, 1, 0, 8);
	wrs[1] = rig_wr(tx, IBV_WR_RDMA_READ, 2, 0, 8);
	for (int i = 0; i < 2; i++) {
		post_recv(rx, 1, 8);
		assert_int_equal(rig_post_list(tx->qp, wrs, 2, &posted),
				 EINVAL);
		assert_int_equal(posted, 1);
		expect(tx, 1, EFA_IO_OK);
	}
	provider_says("ibv_wr_");
}

static void solicited_events(void)
{
	rx = ENDPOINT(.channel = open_channel());
	for (int i = 0; i < 2; i++)
		assert_int_equal(ibv_req_notify_cq(cq_of(rx), 1), EOPNOTSUPP);
	provider_says("solicited");
}

static void too_much_inline_data(void)
{
	struct rig_wr wr;

	PAIR();
	wr = rig_wr(tx, IBV_WR_SEND, 1, 0, 777);
	wr.flags |= IBV_SEND_INLINE;
	for (int i = 0; i < 2; i++)
		assert_int_equal(try_post(tx, wr), EINVAL);
	provider_says("777.*32");
}

static void too_deep_a_queue(void)
{
	tx = ENDPOINT();
	rig_ep_destroy_qp(tx);
	tx->attr.cap.max_send_wr = 5000;
	for (int i = 0; i < 2; i++)
		assert_int_equal(rig_ep_create_qp(tx), EINVAL);
	provider_says("5000.*4096");
}

static void full_queue_is_not_logged(void)
{
	off_t before;

	PAIR(.cap = { 32, 32, 1, 1, 0 });
	pass_messages(tx, rx, 1);
	post_recvs(tx, 0, 32);
	post_recvs(rx, 0, 32);
	post_sends(tx, 0, 32);
	fflush(NULL);
	before = lseek(STDERR_FILENO, 0, SEEK_END);
	assert_int_equal(try_post(tx, rig_wr(tx, IBV_WR_SEND, 1, 0, 8)),
			 ENOMEM);
	assert_int_equal(rig_post_recv(tx, 1, 0, 8), ENOMEM);
	fflush(NULL);
	assert_int_equal(lseek(STDERR_FILENO, 0, SEEK_END), before);
}

static void address_handles(void)
{
	union ibv_gid roce = { .raw = { [10] = 0xff, 0xff, 192, 0, 2, 1 } };
	union ibv_gid elsewhere = the_card()->gid;

	/* These bits of a simulated GID name its fabric. */
	elsewhere.raw[9] ^= 0x55;
	for (int i = 0; i < 2; i++) {
		expect_null(rig_ah_try(the_card()->pd, &roce), EINVAL);
		expect_null(rig_ah_try(the_card()->pd, &elsewhere), EINVAL);
		the_card()->pd->handle += 1000;
		expect_null(rig_ah_try(the_card()->pd, &the_card()->gid),
			    ENOENT);
		the_card()->pd->handle -= 1000;
	}
	card_says("192\\.0\\.2\\.1.*unknown GID");
	card_says("another fabric");
	card_says("ibv_create_ah: handle [0-9]+ names no object");
}

static void empty_gid(void)
{
	PAIR();
	for (int i = 0; i < 2; i++)
		rig_ep_connect(tx, (struct rig_address){ 0 });
	card_says("empty GID");
}

/* Each makes one object more, or gives NULL. */
static void *make_pd(void)
{
	return ibv_alloc_pd(the_card()->context);
}

static void *make_cq(void)
{
	return ibv_create_cq(the_card()->context, 8, NULL, NULL, 0);
}

static void *make_mr(void)
{
	return ibv_reg_mr(tx->pd, tx->mem, 64, 0);
}

static void *make_qp(void)
{
	struct ibv_qp_init_attr attr = { .send_cq = cq_of(tx),
					 .recv_cq = cq_of(tx),
					 .cap = { 1, 1, 1, 1, 0 },
					 .qp_type = IBV_QPT_UD };

	return ibv_create_qp(tx->pd, &attr);
}

/* The limit is 2, and the endpoint has taken one. */
#define EXPECT_LIMIT(make, destroy, name)             \
	do {                                          \
		void *object = make();                \
                                                      \
		assert_non_null(object);              \
		expect_null(make(), ENOMEM);          \
		expect_null(make(), ENOMEM);          \
		card_says("limit " name " = 2");      \
		assert_int_equal(destroy(object), 0); \
		assert_non_null(object = make());     \
		assert_int_equal(destroy(object), 0); \
	} while (0)

static void objects_run_out_and_recover(void)
{
	tx = ENDPOINT();
	EXPECT_LIMIT(make_pd, ibv_dealloc_pd, "max_pd");
	EXPECT_LIMIT(make_cq, ibv_destroy_cq, "max_cq");
	EXPECT_LIMIT(make_mr, ibv_dereg_mr, "max_mr");
	EXPECT_LIMIT(make_qp, ibv_destroy_qp, "max_qp");
}

static void address_handles_run_out(void)
{
	struct rig_card *other;

	PAIR();
	other = open_card(1);
	for (int i = 0; i < 2; i++)
		expect_null(rig_ah_try(tx->pd, &other->gid), ENOMEM);
	card_says("max_ah");
}

/* The endpoint has registered 64 KiB, and the limit leaves as much again. */
static void expect_room_for_64k(void)
{
	struct ibv_mr *mr = rig_mr_create(tx->pd, 65536, 0);

	for (int i = 0; i < 2; i++)
		expect_null(make_mr(), ENOMEM);
	rig_mr_destroy(mr);
	assert_non_null(mr = make_mr());
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void registered_memory_runs_out(void)
{
	tx = ENDPOINT();
	expect_room_for_64k();
	card_says("max_mr_size = 131072");
}

static void locked_memory_runs_out(void)
{
	tx = ENDPOINT();
	expect_room_for_64k();
	card_says("locked-memory limit.*131072");
}

const struct scenario scenarios[] = {
	SCENARIO(connected_queue_pairs, IDLE),
	SCENARIO(shared_receive_queues, IDLE),
	SCENARIO(atomics, 0),
	SCENARIO(rdma_through_post_send, 0),
	SCENARIO(solicited_events, IDLE | STOCK_65),
	SCENARIO(too_much_inline_data, IDLE),
	SCENARIO(too_deep_a_queue, IDLE),
	SCENARIO(full_queue_is_not_logged, VARIANTS | OURS_ONLY),
	SCENARIO(address_handles, IDLE),
	SCENARIO(empty_gid, IDLE),
	SCENARIO(objects_run_out_and_recover, IDLE,
		 "--set max_pd=2 --set max_cq=2 --set max_mr=2 --set max_qp=2"),
	SCENARIO(address_handles_run_out, IDLE, "--devices 2 --set max_ah=1"),
	SCENARIO(registered_memory_runs_out, IDLE, "--set max_mr_size=131072"),
	SCENARIO(locked_memory_runs_out, IDLE, "--set memlock_limit=131072"),
	SCENARIOS_END,
};
