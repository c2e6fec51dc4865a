// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* RDMA reads and writes, and the kinds of memory that they reach. */
#include <endian.h>
#include <sys/mman.h>

#include "scenario.h"

enum {
	BIG = 1 << 20
};

static const uint32_t sizes[] = { 0, 1, 8928, 8929, 65536, BIG - 200 };

/* Moves @length bytes, at an odd offset, and checks them and their borders. */
static struct ibv_wc transfer(struct rig_wr wr, uint32_t length)
{
	bool read = wr.opcode == IBV_WR_RDMA_READ;
	uint8_t *from = read ? rx->mem : tx->mem,
		*to = read ? tx->mem : rx->mem;
	struct ibv_wc wc;

	rig_fill(from, length + 100, length);
	memset(to, 0xee, length + 100);
	post(tx, wr);
	wc = expect(tx, wr.id, EFA_IO_OK);
	expect_filled(to, 33, 0xee);
	assert_int_equal(memcmp(to + 33, from + 33, length), 0);
	expect_filled(to + 33 + length, 67, 0xee);
	return wc;
}

static void reads(void)
{
	PAIR(.mem_size = BIG);
	for (size_t i = 0; i < RIG_COUNT(sizes); i++) {
		struct ibv_wc wc =
			transfer(rig_wr(tx, IBV_WR_RDMA_READ, i, 33, sizes[i]),
				 sizes[i]);

		assert_int_equal(wc.opcode, IBV_WC_SEND);
		assert_int_equal(wc.byte_len, 0);
	}
	expect_nothing(rx);
}

static void writes(void)
{
	PAIR(.mem_size = BIG);
	for (size_t i = 0; i < RIG_COUNT(sizes); i++) {
		struct rig_wr wr =
			rig_wr(tx, IBV_WR_RDMA_WRITE, i, 33, sizes[i]);

		assert_int_equal(transfer(wr, sizes[i]).opcode,
				 IBV_WC_RDMA_WRITE);
	}
	expect_nothing(rx);
}

static void writes_with_immediate(void)
{
	PAIR(.mem_size = BIG);
	for (size_t i = 0; i < RIG_COUNT(sizes); i++) {
		struct rig_wr wr =
			rig_wr(tx, IBV_WR_RDMA_WRITE_WITH_IMM, i, 33, sizes[i]);
		struct ibv_wc wc;

		wr.imm = 0x80000001 + i;
		post_recv(rx, 50 + i, 16);
		assert_int_equal(transfer(wr, sizes[i]).opcode,
				 IBV_WC_RDMA_WRITE);
		wc = expect(rx, 50 + i, EFA_IO_OK);
		assert_int_equal(wc.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
		assert_int_equal(wc.wc_flags, IBV_WC_WITH_IMM);
		assert_int_equal(be32toh(wc.imm_data), wr.imm);
		assert_int_equal(wc.byte_len, sizes[i]);
	}
}

static void inline_writes(void)
{
	struct rig_wr wr;

	PAIR(.efa.flags = EFADV_QP_FLAGS_INLINE_WRITE,
	     .cap = { 32, 32, 1, 1, EFA_IO_INLINE_SIZE_WIDE });
	for (uint32_t length = 0; length <= EFA_IO_INLINE_SIZE_WIDE; length++) {
		wr = rig_wr(tx, IBV_WR_RDMA_WRITE, length, 33, length);
		wr.flags |= IBV_SEND_INLINE;
		transfer(wr, length);
		wr.num_sge = 2;
		wr.sge[0].length = length / 3;
		wr.sge[1] =
			rig_sge(tx->mr, 33 + length / 3, length - length / 3);
		transfer(wr, length);
	}
	wr.sge[1].length++;
	assert_int_equal(try_post(tx, wr), EINVAL);
}

static void shapes_that_rdma_cannot_take(void)
{
	struct rig_wr wr;

	PAIR();
	for (int read = 0; read < 2; read++) {
		wr = rig_wr(tx, read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 1,
			    0, 8);
		wr.flags |= IBV_SEND_INLINE;
		assert_int_equal(try_post(tx, wr), EINVAL);
		wr.flags = IBV_SEND_SIGNALED;
		wr.sge[wr.num_sge++] = wr.sge[0];
		assert_int_equal(try_post(tx, wr), EINVAL);
	}
	pass_messages(tx, rx, 1);
}

static void opcodes_of_failed_requests(void)
{
	const enum ibv_wc_opcode opcodes[] = {
		[IBV_WR_RDMA_WRITE] = IBV_WC_RDMA_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = IBV_WC_RDMA_WRITE,
		[IBV_WR_SEND] = IBV_WC_SEND,
		[IBV_WR_SEND_WITH_IMM] = IBV_WC_SEND,
		[IBV_WR_RDMA_READ] = IBV_WC_SEND,
	};

	PAIR();
	rig_ep_destroy_qp(rx);
	for (size_t op = 0; op < RIG_COUNT(opcodes); op++) {
		post(tx, rig_wr(tx, op, op, 0, 8));
		assert_int_equal(
			expect(tx, op, EFA_IO_REMOTE_BAD_DEST_QPN).opcode,
			opcodes[op]);
	}
}

static struct rig_ep_attr unsolicited(bool on)
{
	return ATTR(.efa.flags = on ? EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV : 0,
		    .efa_wc_flags = EFADV_WC_EX_WITH_IS_UNSOLICITED);
}

static void expect_write_receive(bool is_unsolicited)
{
	struct ibv_poll_cq_attr attr = { 0 };

	assert_int_equal(ibv_start_poll(rx->cq, &attr), 0);
	assert_int_equal(rx->cq->status, IBV_WC_SUCCESS);
	assert_int_equal(rx->cq->wr_id, is_unsolicited ? 0 : 5);
	assert_int_equal(ibv_wc_read_opcode(rx->cq), IBV_WC_RECV_RDMA_WITH_IMM);
	assert_int_equal(ibv_wc_read_byte_len(rx->cq), 100);
	assert_int_equal(
		efadv_wc_is_unsolicited(efadv_cq_from_ibv_cq_ex(rx->cq)),
		is_unsolicited);
	ibv_end_poll(rx->cq);
}

static void both_ends_must_agree_on_unsolicited(void)
{
	for (int ends = 0; ends < 4; ends++) {
		bool sender = ends & 1, receiver = ends & 2;

		open_pair(unsolicited(sender), unsolicited(receiver));
		post_recv(rx, 5, 16);
		post(tx, rig_wr(tx, IBV_WR_RDMA_WRITE_WITH_IMM, 1, 0, 100));
		if (sender == receiver) {
			expect(tx, 1, EFA_IO_OK);
			expect_write_receive(receiver);
		} else {
			expect(tx, 1, EFA_IO_REMOTE_FEATURE_MISMATCH);
		}
		expect_nothing(rx);
	}
}

static void accessors_that_were_not_asked_for(void)
{
	struct ibv_poll_cq_attr attr = { 0 };
	struct efadv_cq *cq;
	union ibv_gid gid;

	PAIR();
	post_recv(rx, 1, 8);
	post(tx, rig_wr(tx, IBV_WR_RDMA_WRITE_WITH_IMM, 2, 0, 8));
	expect(tx, 2, EFA_IO_OK);
	cq = efadv_cq_from_ibv_cq_ex(rx->cq);
	assert_int_equal(ibv_start_poll(rx->cq, &attr), 0);
	stock_dies_of(SIGSEGV);
	assert_false(efadv_wc_is_unsolicited(cq));
	assert_int_equal(efadv_wc_read_sgid(cq, &gid), -ENOENT);
	ibv_end_poll(rx->cq);
}

static void unsolicited_writes_take_and_free_no_receive(void)
{
	open_pair(unsolicited(true), unsolicited(true));
	post_recvs(rx, 1, 64);
	for (int i = 0; i < 200; i++) {
		post(tx, rig_wr(tx, IBV_WR_RDMA_WRITE_WITH_IMM, 1, 0, 100));
		expect(tx, 1, EFA_IO_OK);
		assert_int_equal(expect(rx, 0, EFA_IO_OK).byte_len, 100);
	}
	assert_int_equal(rig_post_recv(rx, 0, 0, 8), ENOMEM);
	post_sends(tx, 0, 64);
	expect_all(rx, 1, 64, EFA_IO_OK);
}

static void read_through(struct ibv_mr *mr, uint64_t iova, const uint8_t *data)
{
	struct rig_wr wr = rig_wr(tx, IBV_WR_RDMA_READ, 1, 0, 5000);

	assert_non_null(mr);
	wr.rkey = mr->rkey;
	wr.remote_addr = iova + 100;
	post(tx, wr);
	expect(tx, 1, EFA_IO_OK);
	assert_memory_equal(tx->mem, data + 100, 5000);
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void region_with_its_own_addresses(void)
{
	const uint64_t iova = 0x7700000000;

	PAIR();
	rig_fill(rx->mem, 8192, 1);
	read_through(ibv_reg_mr_iova(rx->pd, rx->mem, 8192, iova,
				     IBV_ACCESS_REMOTE_READ |
					     IBV_ACCESS_RELAXED_ORDERING),
		     iova, rx->mem);
}

static void region_in_a_dmabuf(void)
{
	const size_t page = getpagesize(), size = 4 * page;
	const uint64_t iova = 0x7700000000;
	uint8_t *pages;
	int fd = open_dmabuf(size, &pages);
	struct ibv_mr *mr;

	PAIR();
	rig_fill(pages, size, 2);
	mr = ibv_reg_dmabuf_mr(rx->pd, page, 2 * page, iova, fd,
			       IBV_ACCESS_REMOTE_READ);
	expect_null(ibv_reg_dmabuf_mr(rx->pd, page, size, iova, fd, 0), EINVAL);
	close(fd);
	expect_null(ibv_reg_dmabuf_mr(rx->pd, 0, page, iova, fd, 0), EBADF);
	read_through(mr, iova, pages + page);
}

/* The target calls no verb: its card has to serve the requests alone. */
static void passive_peer(void)
{
	rx = ENDPOINT(.mem_size = BIG);
	connect_to_peer(rx);
	meet_peer();
}

static void between_hosts(void)
{
	struct rig_wr back;

	tx = ENDPOINT(.mem_size = 2 * BIG);
	connect_to_peer(tx);
	rig_fill(tx->mem, BIG, 3);
	post(tx, rig_wr(tx, IBV_WR_RDMA_WRITE, 1, 0, BIG));
	expect(tx, 1, EFA_IO_OK);
	back = rig_wr(tx, IBV_WR_RDMA_READ, 2, 0, BIG);
	back.sge[0].addr += BIG;
	post(tx, back);
	expect(tx, 2, EFA_IO_OK);
	assert_int_equal(memcmp(tx->mem, tx->mem + BIG, BIG), 0);
	meet_peer();
}

const struct scenario scenarios[] = {
	SCENARIO(reads, VARIANTS | IF_READ, GENERATIONS),
	SCENARIO(writes, VARIANTS | STOCK_65 | IF_WRITE, BOTH_ID_WIDTHS),
	SCENARIO(writes_with_immediate, VARIANTS | STOCK_65 | IF_WRITE,
		 BOTH_ID_WIDTHS),
	SCENARIO(inline_writes, VARIANTS | STOCK_65 | IF_WRITE | IF_WIDE,
		 NEWEST),
	SCENARIO(shapes_that_rdma_cannot_take, VARIANTS | STOCK_65, NEWEST),
	SCENARIO(opcodes_of_failed_requests, VARIANTS | STOCK_65),
	SCENARIO(both_ends_must_agree_on_unsolicited, STOCK_65, NEWEST),
	SCENARIO(accessors_that_were_not_asked_for, STOCK_65),
	SCENARIO(unsolicited_writes_take_and_free_no_receive,
		 VARIANTS | STOCK_65 | IF_WRITE | IF_UNSOLICITED, NEWEST),
	SCENARIO(region_with_its_own_addresses, IF_READ),
	SCENARIO(region_in_a_dmabuf, 0),
	SCENARIO(between_hosts, STOCK_65, "", passive_peer),
	SCENARIOS_END,
};
