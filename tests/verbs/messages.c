// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sends and receives of every shape arrive whole, with the right completions.
 */
#include <endian.h>

#include "scenario.h"

enum {
	MTU = 8928
};

static size_t rx_offset(void)
{
	return rx->attr.ud ? EFA_IO_UD_OFFSET : 0;
}

/* Sends @wr, whose payload must be what tx->mem starts with. */
static struct ibv_wc deliver(struct rig_wr wr, uint32_t length)
{
	struct ibv_wc wc;

	memset(rx->mem, 0xee, rx_offset() + length + 64);
	rig_fill(tx->mem, length, length);
	post_recv(rx, ~wr.id, rx_offset() + length + 32);
	post(tx, wr);

	wc = expect(tx, wr.id, EFA_IO_OK);
	assert_int_equal(wc.opcode, IBV_WC_SEND);
	assert_int_equal(wc.qp_num, tx->qp->qp_num);
	wc = expect(rx, ~wr.id, EFA_IO_OK);
	assert_int_equal(wc.opcode, IBV_WC_RECV);
	assert_int_equal(wc.qp_num, rx->qp->qp_num);
	assert_int_equal(wc.src_qp, tx->qp->qp_num);
	assert_int_equal(wc.byte_len, rx_offset() + length);
	assert_int_equal(wc.wc_flags,
			 wr.opcode == IBV_WR_SEND ? 0 : IBV_WC_WITH_IMM);
	assert_memory_equal(rx->mem + rx_offset(), tx->mem, length);
	expect_filled(rx->mem + rx_offset() + length, 64, 0xee);
	return wc;
}

static void every_size(void)
{
	uint32_t sizes[] = { 0, 1, 63, 64, 4096, 4097, MTU };
	struct ibv_port_attr port;

	assert_int_equal(ibv_query_port(the_card()->context, 1, &port), 0);
	if (on_card)
		sizes[RIG_COUNT(sizes) - 1] = port.max_msg_sz;
	for (int ud = 0; ud < 2; ud++) {
		PAIR(.ud = ud);
		for (size_t i = 0; i < RIG_COUNT(sizes); i++)
			deliver(rig_wr(tx, IBV_WR_SEND, 0xfedcba9876543210 + i,
				       0, sizes[i]),
				sizes[i]);
	}
}

static void immediate_data(void)
{
	for (int ud = 0; ud < 2; ud++) {
		struct rig_wr wr;

		PAIR(.ud = ud);
		wr = rig_wr(tx, IBV_WR_SEND_WITH_IMM, 1, 0, 10);
		wr.imm = 0x01020384;
		assert_int_equal(be32toh(deliver(wr, 10).imm_data), wr.imm);
		wr.imm = wr.num_sge = 0;
		assert_int_equal(deliver(wr, 0).imm_data, 0);
	}
}

static struct rig_wr in_pieces(uint32_t length, int pieces, unsigned int flags)
{
	struct rig_wr wr = rig_wr(tx, IBV_WR_SEND, length, 0, 0);

	wr.flags |= flags;
	wr.num_sge = pieces;
	for (int i = 0; i < pieces; i++) {
		uint32_t from = length * i / pieces;

		wr.sge[i] =
			rig_sge(tx->mr, from, length * (i + 1) / pieces - from);
	}
	return wr;
}

static void inline_up_to(uint32_t limit)
{
	PAIR(.cap = { 32, 32, 1, 1, limit });
	for (uint32_t length = 0; length <= limit; length++)
		for (int pieces = 1; pieces <= RIG_MAX_SGE; pieces++)
			deliver(in_pieces(length, pieces, IBV_SEND_INLINE),
				length);
	for (int pieces = 1; pieces <= 2; pieces++)
		assert_int_equal(try_post(tx, in_pieces(limit + 1, pieces,
							IBV_SEND_INLINE)),
				 EINVAL);
}

static void inline_data(void)
{
	inline_up_to(EFA_IO_INLINE_SIZE);
}

static void wide_inline_data(void)
{
	inline_up_to(EFA_IO_INLINE_SIZE_WIDE);
	deliver(rig_wr(tx, IBV_WR_SEND, 1, 0, 500), 500);
}

static void inline_data_is_copied_at_once(void)
{
	char text[] = "not registered";
	struct rig_wr wr;

	efasim_stop();
	PAIR();
	wr = in_pieces(0, 1, IBV_SEND_INLINE);
	wr.sge[0] = (struct ibv_sge){ (uintptr_t)text, sizeof(text), ~0U };
	post_recv(rx, 1, 64);
	post(tx, wr);
	explicit_bzero(text, sizeof(text));
	expect(rx, 1, EFA_IO_OK);
	assert_string_equal((char *)rx->mem, "not registered");
}

/* Three descriptors a request, so that requests straddle the ring's end. */
static void gather_and_scatter(void)
{
	PAIR(.cap = { 32, 5, 2, 3, 0 });
	for (uint32_t i = 0; i < 40; i++) {
		struct ibv_sge sge[] = { rig_sge(rx->mr, 2000, i),
					 rig_sge(rx->mr, 1000, 7),
					 rig_sge(rx->mr, 0, 200) };
		struct ibv_recv_wr wr = { i, NULL, sge, 3 }, *bad;

		rig_fill(tx->mem, 100, i);
		assert_int_equal(ibv_post_recv(rx->qp, &wr, &bad), 0);
		post(tx, in_pieces(100, 2, 0));
		expect(tx, 100, EFA_IO_OK);
		assert_int_equal(expect(rx, i, EFA_IO_OK).byte_len, 100);
		assert_memory_equal(rx->mem + 2000, tx->mem, i);
		assert_memory_equal(rx->mem + 1000, tx->mem + i, 7);
		assert_memory_equal(rx->mem, tx->mem + i + 7, 100 - i - 7);
	}
}

static void receive_buffers_past_64k(void)
{
	static const uint32_t sizes[] = { 65535, 65536, 65537, UINT32_MAX };

	PAIR(.mem_size = 1 << 17);
	for (size_t i = 0; i < RIG_COUNT(sizes); i++) {
		post_recv(rx, i, sizes[i]);
		post_send(tx, i, MTU);
		expect(tx, i, EFA_IO_OK);
		assert_int_equal(expect(rx, i, EFA_IO_OK).byte_len, MTU);
	}
}

/* On a card, its stores race with the loads of the poll and of the payload. */
static void payload_is_there_when_its_completion_is(void)
{
	struct ibv_wc wc;

	PAIR();
	for (uint32_t i = 0; i < 2000; i++) {
		struct rig_wr wr =
			rig_wr(tx, IBV_WR_SEND_WITH_IMM, i, 0, 1 + i);

		memset(tx->mem, i, 1 + i);
		wr.imm = i;
		post_recv(rx, i, 4096);
		post(tx, wr);
		rig_wait(rx, 1, &wc);
		assert_int_equal(rx->mem[i], (uint8_t)i);
		assert_int_equal(be32toh(wc.imm_data), i);
		assert_int_equal(wc.byte_len, 1 + i);
		rig_wait(tx, 1, &wc);
	}
}

static void empty_receive_needs_a_valid_key(void)
{
	struct ibv_sge sge = { 0 };
	struct ibv_recv_wr empty = { 7, NULL, &sge, 1 }, *bad;

	PAIR();
	assert_int_equal(ibv_post_recv(rx->qp, &empty, &bad), 0);
	post_send(tx, 1, 0);
	expect(rx, 7, EFA_IO_INVALID_LKEY);
	expect(tx, 1, EFA_IO_REMOTE_ABORT);
}

static void receive_without_sge(void)
{
	struct ibv_recv_wr empty = { .wr_id = 7 }, *bad;
	struct rig_wr wr;

	PAIR();
	assert_int_equal(ibv_post_recv(rx->qp, &empty, &bad), 0);
	post_recv(rx, 8, 64);
	wr = rig_wr(tx, IBV_WR_SEND_WITH_IMM, 1, 0, 0);
	wr.imm = 99;
	post(tx, wr);
	assert_int_equal(be32toh(expect(rx, DIFFER(7, 8), EFA_IO_OK).imm_data),
			 99);

	/* Stock has lost the slot for good. */
	post_recvs(rx, 100, rx->attr.cap.max_recv_wr - 1);
	assert_int_equal(rig_post_recv(rx, 0, 0, 64), ENOMEM);
}

static void every_field_is_written(void)
{
	struct ibv_wc sent, received;

	PAIR();
	memset(&sent, 0xff, sizeof(sent));
	received = sent;
	post_recv(rx, 1, 64);
	post_send(tx, 2, 8);
	rig_wait(tx, 1, &sent);
	rig_wait(rx, 1, &received);
	assert_int_equal(sent.byte_len, DIFFER(0, UINT32_MAX));
	assert_int_equal(sent.pkey_index, DIFFER(0, UINT16_MAX));
	assert_int_equal(received.pkey_index, DIFFER(0, UINT16_MAX));
	assert_int_equal(received.dlid_path_bits, DIFFER(0, UINT8_MAX));
	assert_int_equal(received.sl, 0);
}

/* slid holds the receiver's AH number for the sender, or else the GID comes. */
static void sender_is_identified(void)
{
	struct ibv_poll_cq_attr attr = { 0 };
	struct efadv_ah_attr ah;
	union ibv_gid gid;

	tx = ENDPOINT();
	rx = open_endpoint(open_card(1),
			   ATTR(.efa_wc_flags = EFADV_WC_EX_WITH_SGID));
	rig_ep_connect(tx, rig_ep_address(rx));
	for (int known = 0; known < 2; known++) {
		post_recv(rx, 1, 64);
		post_send(tx, 2, 8);
		expect(tx, 2, EFA_IO_OK);
		efasim_step();
		assert_int_equal(ibv_start_poll(rx->cq, &attr), 0);
		assert_int_equal(ibv_wc_read_slid(rx->cq),
				 known ? ah.ahn : EFA_IO_NO_AH);
		assert_int_equal(efadv_wc_read_sgid(
					 efadv_cq_from_ibv_cq_ex(rx->cq), &gid),
				 known ? -ENOENT : 0);
		ibv_end_poll(rx->cq);
		assert_memory_equal(&gid, &tx->card->gid, sizeof(gid));

		rig_ep_connect(rx, rig_ep_address(tx));
		assert_int_equal(efadv_query_ah(rx->ah, &ah, sizeof(ah)), 0);
	}
}

static void sig_all_needs_no_flag(void)
{
	struct rig_wr wr;

	PAIR(.sig_all = true);
	wr = rig_wr(tx, IBV_WR_SEND, 1, 0, 8);
	wr.flags = 0;
	deliver(wr, 8);
}

static void separate_cqs(void)
{
	struct rig_ep *receives = ENDPOINT();

	tx = ENDPOINT(.recv_cq = receives->cq);
	link_up(tx, tx);
	post_recvs(tx, 100, 10);
	post_sends(tx, 0, 10);
	expect_all(tx, 0, 10, EFA_IO_OK);
	expect_all(receives, 100, 10, EFA_IO_OK);
	expect_nothing(tx);
}

static void echo_peer(void)
{
	rx = ENDPOINT();
	post_recv(rx, 1, MTU);
	connect_to_peer(rx);
	post_send(rx, 2, expect(rx, 1, EFA_IO_OK).byte_len);
	expect(rx, 2, EFA_IO_OK);
}

static void between_hosts(void)
{
	tx = ENDPOINT();
	connect_to_peer(tx);
	assert_memory_not_equal(&tx->peer.gid, &tx->card->gid, 16);
	rig_fill(tx->mem, MTU, 1);
	post_send(tx, 1, MTU);
	expect(tx, 1, EFA_IO_OK);
	assert_int_equal(rig_post_recv(tx, 2, MTU, MTU), 0);
	assert_int_equal(expect(tx, 2, EFA_IO_OK).byte_len, MTU);
	assert_memory_equal(tx->mem, tx->mem + MTU, MTU);
	await_peer_exit();
}

const struct scenario scenarios[] = {
	SCENARIO(every_size, VARIANTS | ON_CARD, GENERATIONS),
	SCENARIO(immediate_data, VARIANTS | ON_CARD, GENERATIONS),
	SCENARIO(inline_data, VARIANTS | ON_CARD, GENERATIONS),
	SCENARIO(wide_inline_data, VARIANTS | STOCK_65 | IF_WIDE, NEWEST),
	SCENARIO(inline_data_is_copied_at_once, VARIANTS),
	SCENARIO(gather_and_scatter, VARIANTS | IF_SCATTER, GENERATIONS),
	SCENARIO(receive_buffers_past_64k, STOCK_65),
	SCENARIO(payload_is_there_when_its_completion_is,
		 VARIANTS | UNVERIFIED),
	SCENARIO(empty_receive_needs_a_valid_key, 0),
	SCENARIO(receive_without_sge, VARIANTS | UNVERIFIED),
	SCENARIO(every_field_is_written, ON_CARD),
	SCENARIO(sender_is_identified, 0, "--devices 2"),
	SCENARIO(sig_all_needs_no_flag, VARIANTS | ON_CARD),
	SCENARIO(separate_cqs, VARIANTS | ON_CARD, GENERATIONS),
	SCENARIO(between_hosts, 0, GENERATIONS, echo_peer),
	SCENARIOS_END,
};
