// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The card enforces keys, rights, bounds and addresses, and says which. */
#include "scenario.h"

static void fails_with(struct rig_wr wr, unsigned int status)
{
	/* Twice, since a repeat is not to be explained again. */
	for (int i = 0; i < 2; i++) {
		post(tx, wr);
		expect(tx, wr.id, status);
	}
}

/* After an error, nothing has arrived and both QPs go on working. */
static void expect_no_harm(void)
{
	expect_nothing(rx);
	expect_filled(rx->mem, rx->mr->length, 0);
	pass_messages(tx, rx, 1);
}

static void local_key_and_bounds(void)
{
	struct ibv_mr *foreign;
	struct rig_wr wr;

	PAIR();
	memset(tx->mem, 1, tx->mr->length);
	wr = rig_wr(tx, IBV_WR_SEND, 1, 0, 8);
	wr.sge[0].lkey ^= 0x8000;
	fails_with(wr, EFA_IO_INVALID_LKEY);
	fails_with(rig_wr(tx, IBV_WR_SEND, 2, -1, 8), EFA_IO_INVALID_LKEY);
	fails_with(rig_wr(tx, IBV_WR_SEND, 3, tx->mr->length - 7, 8),
		   EFA_IO_INVALID_LKEY);

	foreign = rig_mr_create(open_card(0)->pd, 4096, 0);
	wr.sge[0] = rig_sge(foreign, 0, 8);
	fails_with(wr, EFA_IO_INVALID_LKEY);
	rig_mr_destroy(foreign);
	expect_no_harm();
}

static void local_write_right(void)
{
	struct ibv_mr *read_only = rig_mr_create(the_card()->pd, 4096, 0);
	struct ibv_sge sge = rig_sge(read_only, 0, 64);
	struct ibv_recv_wr recv = { 5, NULL, &sge, 1 }, *bad;
	struct rig_wr wr;

	PAIR();
	memset(rx->mem, 1, 64);
	memset(tx->mem, 1, 64);
	wr = rig_wr(tx, IBV_WR_RDMA_READ, 1, 0, 64);
	wr.sge[0] = sge;
	fails_with(wr, EFA_IO_INVALID_LKEY);

	assert_int_equal(ibv_post_recv(rx->qp, &recv, &bad), 0);
	post_send(tx, 2, 8);
	expect(rx, 5, EFA_IO_INVALID_LKEY);
	expect_filled(read_only->addr, 64, 0);
	rig_mr_destroy(read_only);
}

static void remote_checks(enum ibv_wr_opcode opcode, unsigned int right)
{
	struct ibv_mr *mr;
	struct rig_wr wr;

	PAIR();
	memset(tx->mem, 1, 64);
	wr = rig_wr(tx, opcode, 1, 0, 8);
	wr.rkey ^= 0x8000;
	fails_with(wr, EFA_IO_REMOTE_BAD_ADDRESS);
	wr.rkey = tx->peer.rkey + (1 << 24);
	fails_with(wr, EFA_IO_REMOTE_BAD_ADDRESS);
	wr.rkey = tx->peer.rkey;
	wr.remote_addr = tx->peer.mem - 1;
	fails_with(wr, EFA_IO_REMOTE_BAD_ADDRESS);
	wr.remote_addr = tx->peer.mem + rx->mr->length - 7;
	fails_with(wr, EFA_IO_REMOTE_BAD_ADDRESS);
	wr.remote_addr = UINT64_MAX - 3;
	fails_with(wr, EFA_IO_REMOTE_BAD_ADDRESS);

	for (int foreign = 0; foreign < 2; foreign++) {
		mr = foreign ? rig_mr_create(open_card(0)->pd, 4096,
					     the_card()->access) :
			       rig_mr_create(the_card()->pd, 4096,
					     the_card()->access & ~right);
		wr.rkey = mr->rkey;
		wr.remote_addr = (uintptr_t)mr->addr;
		fails_with(wr, EFA_IO_REMOTE_BAD_ADDRESS);
		expect_filled(mr->addr, 8, 0);
		rig_mr_destroy(mr);
	}
	expect_filled(tx->mem, 64, 1);
	expect_no_harm();
}

static void remote_read_key_bounds_and_right(void)
{
	remote_checks(IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ);
	assert_int_equal(efasim_counter("rdma_read_wr_err"), 14);
}

static void remote_write_key_bounds_and_right(void)
{
	remote_checks(IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE);
	assert_int_equal(efasim_counter("rdma_write_wr_err"), 14);
}

static void rdma_needs_an_ah_at_the_target(void)
{
	tx = ENDPOINT();
	rx = open_endpoint(open_card(0), ATTR());
	rig_ep_connect(tx, rig_ep_address(rx));
	memset(tx->mem, 1, 8);
	fails_with(rig_wr(tx, IBV_WR_RDMA_WRITE, 1, 0, 8),
		   EFA_IO_REMOTE_UNKNOWN_PEER);
	card_says("QP [0-9]+.*fe80:.*address handle");
	expect_filled(rx->mem, 8, 0);

	rig_ep_connect(rx, rig_ep_address(tx));
	post(tx, rig_wr(tx, IBV_WR_RDMA_WRITE, 2, 0, 8));
	expect(tx, 2, EFA_IO_OK);
	expect_filled(rx->mem, 8, 1);
}

static void messages_over_the_limit(void)
{
	for (int ud = 0; ud < 2; ud++) {
		PAIR(.ud = ud);
		fails_with(rig_wr(tx, IBV_WR_SEND, 1, 0, 8929),
			   EFA_IO_BAD_LENGTH);
		expect_no_harm();
	}
	PAIR();
	fails_with(rig_wr(tx, IBV_WR_RDMA_READ, 2, 0, 20001),
		   EFA_IO_BAD_LENGTH);
	post(tx, rig_wr(tx, IBV_WR_RDMA_READ, 3, 0, 20000));
	expect(tx, 3, EFA_IO_OK);
}

static void receive_buffer_too_small(void)
{
	PAIR();
	memset(tx->mem, 1, 100);
	post_recv(rx, 1, 99);
	post_send(tx, 2, 100);
	expect(tx, 2, EFA_IO_REMOTE_BAD_LENGTH);
	expect(rx, 1, EFA_IO_BAD_LENGTH);
	expect_no_harm();
}

static void wrong_qkey(bool ud)
{
	struct rig_wr wr;

	PAIR(.ud = ud);
	post_recv(rx, 5, 64);
	wr = rig_wr(tx, IBV_WR_SEND, 1, 0, 8);
	wr.qkey++;
	fails_with(wr, ud ? EFA_IO_OK : EFA_IO_REMOTE_BAD_DEST_QPN);
	card_says("QP [0-9]+.*qkey");
	expect_nothing(rx);
	post_send(tx, 2, 8);
	expect(rx, 5, EFA_IO_OK);
}

static void wrong_qkey_fails_srd(void)
{
	wrong_qkey(false);
}

static void wrong_qkey_drops_ud(void)
{
	wrong_qkey(true);
	assert_int_equal(efasim_counter("rx_drops"), 2);
}

static void ud_drops_without_a_buffer(void)
{
	PAIR(.ud = true);
	post_send(tx, 1, 8);
	expect(tx, 1, EFA_IO_OK);
	assert_int_equal(efasim_counter("rx_drops"), 1);
	card_says("QP [0-9]+.*no receive");
	post_recv(rx, 2, 64);
	expect_nothing(rx);
}

static void target_qp_that_cannot_receive(void)
{
	struct rig_ep *ud = ENDPOINT(.ud = true);
	struct rig_wr wr;

	PAIR();
	post_recv(ud, 1, 64);
	wr = rig_wr(tx, IBV_WR_SEND, 1, 0, 8);
	wr.qp_num = 200;
	fails_with(wr, EFA_IO_REMOTE_BAD_DEST_QPN);
	wr.qp_num = ud->qp->qp_num;
	fails_with(wr, EFA_IO_REMOTE_BAD_DEST_QPN);
	assert_int_equal(rig_qp_move(rx->qp, IBV_QPS_ERR), 0);
	fails_with(rig_wr(tx, IBV_WR_SEND, 2, 0, 8),
		   EFA_IO_REMOTE_BAD_DEST_QPN);
	restart(rx, -1);
	expect_no_harm();
}

static void ah_of_another_pd(void)
{
	struct rig_wr wr;

	PAIR();
	wr = rig_wr(tx, IBV_WR_SEND, 1, 0, 8);
	wr.ah = rig_ah_try(open_card(0)->pd, &the_card()->gid);
	assert_non_null(wr.ah);
	fails_with(wr, EFA_IO_INVALID_AH);
	assert_int_equal(ibv_destroy_ah(wr.ah), 0);
	expect_no_harm();
}

static void rnr_retries_run_out(void)
{
	PAIR();
	for (int retries = 0; retries < 7; retries++) {
		restart(tx, retries);
		post_send(tx, retries, 8);
		expect(tx, retries, EFA_IO_REMOTE_RNR);
		pass_messages(tx, rx, 1);
	}
}

static void endless_rnr_retry_blocks_no_other_peer(void)
{
	struct rig_ep *other = ENDPOINT();

	PAIR();
	restart(tx, 7);
	post_send(tx, 1, 8);
	link_up(tx, other);
	/* Longer than the card waits for a peer that does not answer. */
	for (uint64_t end = rig_now_ms() + 120; rig_now_ms() < end;
	     usleep(1000))
		pass_messages(tx, other, 1);
	post_recvs(rx, 2, 2);
	expect(tx, 1, EFA_IO_OK);
	expect(rx, 2, EFA_IO_OK);
	expect_nothing(rx);
}

static void set_status(void *status, enum efasim_tap_kind kind, uint32_t qp_num,
		       void *bytes, size_t length)
{
	if (kind == EFASIM_TAP_COMPLETION)
		((struct efa_io_cqe *)bytes)->status = *(unsigned int *)status;
}

static void all_256_statuses(void)
{
	static unsigned int status;

	efasim_stop();
	PAIR();
	efasim_tap(set_status, &status);
	for (status = 0; status < 256; status++) {
		post_recv(rx, status, 8);
		post_send(tx, status, 8);
		expect(tx, status, status);
		expect(rx, status, status);
	}
}

const struct scenario scenarios[] = {
	SCENARIO(local_key_and_bounds, VARIANTS),
	SCENARIO(local_write_right, 0),
	SCENARIO(remote_read_key_bounds_and_right, STOCK_65),
	SCENARIO(remote_write_key_bounds_and_right, STOCK_65),
	SCENARIO(rdma_needs_an_ah_at_the_target, STOCK_65),
	SCENARIO(messages_over_the_limit, 0, "--set max_rdma_size=20000"),
	SCENARIO(receive_buffer_too_small, VARIANTS | STOCK_65),
	SCENARIO(wrong_qkey_fails_srd, 0),
	SCENARIO(wrong_qkey_drops_ud, 0),
	SCENARIO(ud_drops_without_a_buffer, 0),
	SCENARIO(target_qp_that_cannot_receive, 0),
	SCENARIO(ah_of_another_pd, 0),
	SCENARIO(rnr_retries_run_out, 0),
	SCENARIO(endless_rnr_retry_blocks_no_other_peer, 0,
		 "--set timeout_ms=100"),
	SCENARIO(all_256_statuses, VARIANTS | STOCK_65, BOTH_ID_WIDTHS),
	SCENARIOS_END,
};
