// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the provider stores in rings and doorbells, and what the card accepts.
 */
#include <sys/mman.h>

#include "scenario.h"

/*
 * Sees every store to a doorbell. Either its page or the ring is read-only, so
 * that the first write to the one shows that writing to the other is over.
 */
static struct {
	struct efadv_wq_attr queue;
	bool rung;
	int doorbells;
	uint16_t last; /* the value of the latest */
	uint32_t widest; /* the most entries that one covered */
} trap;

static void protect(void *start, size_t size, bool writable)
{
	uintptr_t slack = (uintptr_t)start % getpagesize();

	RIG_MUST(!mprotect((char *)start - slack, size + slack,
			   PROT_READ | (writable ? PROT_WRITE : 0)));
}

static void allow_writes(bool ring, bool doorbell)
{
	protect(trap.queue.buffer,
		trap.queue.num_entries * trap.queue.entry_size, ring);
	protect(trap.queue.doorbell, sizeof(uint32_t), doorbell);
}

static void note_doorbell(void)
{
	uint16_t covered = *trap.queue.doorbell - trap.last;

	trap.doorbells++;
	trap.last += covered;
	if (covered > trap.widest)
		trap.widest = covered;
	efasim_step_doorbell();
}

static void on_write(int signal_number)
{
	if (trap.rung)
		note_doorbell();
	trap.rung = !trap.rung;
	allow_writes(!trap.rung, trap.rung);
}

static void trap_begin(struct efadv_wq_attr queue)
{
	const struct sigaction action = { .sa_handler = on_write };

	memset(&trap, 0, sizeof(trap));
	trap.queue = queue;
	allow_writes(true, false);
	trap.last = *queue.doorbell;
	RIG_MUST(!sigaction(SIGSEGV, &action, NULL));
}

static void trap_end(void)
{
	if (trap.rung)
		note_doorbell();
	allow_writes(true, true);
	signal(SIGSEGV, SIG_DFL);
}

static void keeps_to_batch(uint32_t inline_size, uint32_t limit)
{
	const uint32_t counts[] = {
		limit - 1, limit, limit + 1, 64, 64, 3, 64
	};

	efasim_stop();
	PAIR(.cap = { 64, 64, 1, 1, inline_size });
	assert_int_equal(send_queue_of(tx).max_batch, limit);
	for (size_t i = 0; i < RIG_COUNT(counts); i++) {
		post_recvs(rx, 0, counts[i]);
		trap_begin(send_queue_of(tx));
		post_sends(tx, 0, counts[i]);
		trap_end();
		assert_in_range(trap.widest, 1, limit);
		assert_in_range(trap.doorbells, (counts[i] + limit - 1) / limit,
				counts[i] / limit + 2);
		expect_all(tx, 0, counts[i], EFA_IO_OK);
		expect_all(rx, 0, counts[i], EFA_IO_OK);
	}
}

static void batch_limit(void)
{
	keeps_to_batch(0, 16);
}

static void batch_limit_of_wide_descriptors(void)
{
	keeps_to_batch(EFA_IO_INLINE_SIZE_WIDE, 8);
}

static void no_doorbell_covers_the_whole_ring(void)
{
	keeps_to_batch(0, 63);
}

static void refusals_ring_no_doorbell(void)
{
	struct ibv_recv_wr recv = { .num_sge = 3 }, *bad;
	struct rig_wr wr;

	efasim_stop();
	PAIR();
	wr = rig_wr(tx, IBV_WR_SEND, 1, 0, 8);
	wr.num_sge = 3;
	trap_begin(send_queue_of(tx));
	assert_int_equal(try_post(tx, wr), EINVAL);
	trap_end();
	assert_int_equal(trap.doorbells, 0);

	trap_begin(recv_queue_of(rx));
	assert_int_equal(ibv_post_recv(rx->qp, &recv, &bad), EINVAL);
	assert_int_equal(ibv_post_recv(rx->qp, NULL, &bad), 0);
	trap_end();
	assert_int_equal(trap.doorbells, DIFFER(0, 1));
	pass_messages(tx, rx, 1);
}

static void failed_batch_leaves_the_ring_untouched(void)
{
	struct efadv_wq_attr sq;
	struct rig_wr wrs[20];
	struct ibv_qp_ex *qp;

	efasim_stop();
	PAIR(.extended = true, .cap = { 32, 32, 1, 1, 0 });
	pass_messages(tx, rx, 25);
	sq = send_queue_of(tx);
	memset(sq.buffer, 0xa5, sq.num_entries * sq.entry_size);

	qp = ibv_qp_to_qp_ex(tx->qp);
	ibv_wr_start(qp);
	for (size_t i = 0; i < RIG_COUNT(wrs); i++) {
		wrs[i] = rig_wr(tx, IBV_WR_SEND, i, 0, 8);
		rig_wr_add(qp, &wrs[i]);
	}
	ibv_wr_abort(qp);
	wrs[18].num_sge = 2;
	assert_int_equal(rig_post(tx, wrs, 20, NULL), EINVAL);
	expect_filled(sq.buffer, sq.num_entries * sq.entry_size, 0xa5);
	assert_int_equal(*sq.doorbell, 25);
	pass_messages(tx, rx, 25);
}

/* The descriptor that the card's format asks for, on the ring's first lap. */
static struct efa_io_tx_wqe descriptor_for(const struct rig_wr *wr)
{
	struct efa_io_buf local = { wr->sge->length, wr->sge->lkey,
				    wr->sge->addr };
	bool read = wr->opcode == IBV_WR_RDMA_READ;
	bool send =
		wr->opcode == IBV_WR_SEND || wr->opcode == IBV_WR_SEND_WITH_IMM;
	struct efa_io_tx_wqe wqe;
	struct efadv_ah_attr ah;

	assert_int_equal(efadv_query_ah(wr->ah, &ah, sizeof(ah)), 0);
	memset(&wqe, 0, sizeof(wqe));
	wqe.meta = (struct efa_io_tx_meta){
		.ctrl1 = 0x80 | (wr->imm ? 0x10 : 0) | (send ? 0 : 2 - read),
		.ctrl2 = 0x1c,
		.dest_qp_num = wr->qp_num,
		.length = 1,
		.imm = wr->imm,
		.ah = ah.ahn,
		.qkey = wr->qkey,
	};
	if (!send)
		wqe.rdma.remote = (struct efa_io_buf){ local.length, wr->rkey,
						       wr->remote_addr };
	if (wr->flags & IBV_SEND_INLINE) {
		wqe.meta.ctrl1 |= 0x20;
		wqe.meta.length = local.length;
		memcpy(send ? wqe.send.data : wqe.rdma.data,
		       (void *)(uintptr_t)local.addr, local.length);
	} else {
		*(send ? wqe.send.sgl : &wqe.rdma.local) = local;
	}
	return wqe;
}

static void check_descriptor(uint32_t index, enum ibv_wr_opcode opcode,
			     unsigned int flags)
{
	struct efadv_wq_attr sq = send_queue_of(tx);
	struct rig_wr wr = rig_wr(tx, opcode, 0, 16, 21);
	uint8_t *entry = sq.buffer + index * sq.entry_size;
	struct efa_io_tx_wqe wanted;

	wr.flags |= flags;
	if (opcode == IBV_WR_SEND_WITH_IMM ||
	    opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		wr.imm = 0x11223344;
	wanted = descriptor_for(&wr);
	memset(entry, 0xa5, sq.entry_size);
	post(tx, wr);
	memcpy(&wanted.meta.req_id, entry, sizeof(wanted.meta.req_id));
	assert_memory_equal(entry, &wanted, sq.entry_size);
	expect(tx, 0, EFA_IO_OK);
}

static void whole_descriptors_for_each_opcode(void)
{
	for (int wide = 0; wide < 2; wide++) {
		uint32_t index = 0;

		PAIR(.efa.flags = wide ? EFADV_QP_FLAGS_INLINE_WRITE : 0);
		assert_int_equal(send_queue_of(tx).entry_size, 64 << wide);
		rig_fill(tx->mem, 64, 1);
		post_recvs(rx, 1, 8);
		for (int op = 0; op <= IBV_WR_RDMA_READ; op++)
			check_descriptor(index++, op, 0);
		for (int op = wide ? 0 : IBV_WR_SEND; op < IBV_WR_RDMA_READ;
		     op++)
			check_descriptor(index++, op, IBV_SEND_INLINE);
	}
}

static void processing_hints(void)
{
	static const uint32_t hints[] = { 1, 0, UINT32_MAX };
	struct efadv_wq_attr sq;
	struct ibv_qp_ex *qp;
	struct rig_wr wr;

	PAIR(.efa.wr_flags = EFADV_WR_EX_WITH_PROCESSING_HINTS);
	qp = ibv_qp_to_qp_ex(tx->qp);
	wr = rig_wr(tx, IBV_WR_SEND, 1, 0, 8);
	post_recvs(rx, 0, 3);
	ibv_wr_start(qp);
	for (size_t i = 0; i < RIG_COUNT(hints); i++) {
		wr.id = i;
		rig_wr_add(qp, &wr);
		if (hints[i])
			efadv_wr_set_processing_hints(
				RIG_LATE(efadv_qp_from_ibv_qp_ex)(qp),
				hints[i]);
	}
	assert_int_equal(ibv_wr_complete(qp), 0);
	expect_all(tx, 0, 3, EFA_IO_OK);
	sq = send_queue_of(tx);
	for (size_t i = 0; i < RIG_COUNT(hints); i++)
		assert_int_equal(
			sq.buffer[i * sq.entry_size +
				  offsetof(struct efa_io_tx_meta, ctrl3)],
			hints[i] & EFA_IO_TX_HINT_BURST_PPS);
}

/* As libfabric does: straight into the ring, behind the provider's back. */
static void write_ring(const struct efa_io_tx_wqe *wqe, uint32_t count)
{
	struct efadv_wq_attr sq = send_queue_of(tx);

	for (uint32_t i = 0; i < count && i < sq.num_entries; i++)
		memcpy(sq.buffer + i * sq.entry_size, wqe, sq.entry_size);
	__atomic_store_n(sq.doorbell, count, __ATOMIC_RELEASE);
	efasim_step_doorbell();
	efasim_step();
}

static struct efa_io_tx_wqe fresh_pair_and_send(void)
{
	struct rig_wr wr;

	close_fixtures();
	efasim_stop();
	PAIR(.cap = { 32, 64, 2, 1, 32 }, .sig_all = true);
	post_recvs(rx, 0, 64);
	wr = rig_wr(tx, IBV_WR_SEND, 0, 0, 8);
	return descriptor_for(&wr);
}

static void rings_can_be_driven_directly(void)
{
	struct efa_io_tx_wqe wqe = fresh_pair_and_send();
	bool wide_ids = send_queue_of(tx).caps & EFADV_WQ_CAPS_64_BIT_REQ_ID;
	const struct efa_io_cqe *cqe;
	struct efadv_cq_attr cq;

	assert_int_equal(wide_ids, the_card()->attr.vendor_part_id == 0xefa4);
	assert_int_equal(RIG_LATE(efadv_query_cq)(cq_of(tx), &cq, sizeof(cq)),
			 0);
	assert_int_equal(cq.entry_size, EFA_IO_CQE_SIZE);
	assert_true(cq.num_entries >= cq_of(tx)->cqe);
	wqe.meta.req_id = 0xbeef;
	if (wide_ids)
		rig_fill(wqe.meta.req_id_ex, 6, 1);
	write_ring(&wqe, 1);

	cqe = (void *)cq.buffer;
	assert_int_equal(cqe->flags, 0x03);
	assert_int_equal(cqe->status, EFA_IO_OK);
	assert_int_equal(cqe->req_id, 0xbeef);
	assert_int_equal(cqe->qp_num, tx->qp->qp_num);
	if (wide_ids)
		assert_memory_equal(cqe->req_id_ex, wqe.meta.req_id_ex, 6);
	assert_int_equal(expect(rx, 0, EFA_IO_OK).byte_len, 8);
}

static void own_64_bit_ids_can_be_polled_through_verbs(void)
{
	const uint64_t id = 0xfedcba9876540003;
	struct efa_io_tx_wqe wqe = fresh_pair_and_send();

	wqe.meta.req_id = (uint16_t)id;
	memcpy(wqe.meta.req_id_ex, (uint8_t *)&id + 2, 6);
	write_ring(&wqe, 2);
	expect(tx, id, EFA_IO_OK);
	expect(tx, id, EFA_IO_OK);

	/* A caller that only looks at its rings gets the provider's ids. */
	fresh_pair_and_send();
	send_queue_of(tx);
	post_send(tx, id, 8);
	expect(tx, id, EFA_IO_OK);
}

static void card_checks_each_descriptor_rule(void)
{
	static const struct {
		uint8_t offset, flip;
	} breaches[] = {
		{ 2, EFA_IO_TX_META_DESC },
		{ 2, EFA_IO_TX_META_EXTENSION },
		{ 3, EFA_IO_TX_PHASE },
		{ 3, EFA_IO_TX_FIRST },
		{ 3, EFA_IO_TX_LAST },
		{ 3, 0x02 }, /* reserved, like those of the next five rows */
		{ 3, 0x80 },
		{ 14, 0x04 },
		{ 15, 0x01 },
		{ 25, 0x01 },
		{ 39, 0x01 },
		{ 26, 0x01 }, /* a 64-bit id on a QP without them */
		{ 6, 0x02 }, /* three buffers */
	};

	for (size_t i = 0; i < RIG_COUNT(breaches); i++) {
		struct efa_io_tx_wqe wqe = fresh_pair_and_send();

		printf("byte %d ^ %#x\n", breaches[i].offset, breaches[i].flip);
		((uint8_t *)&wqe)[breaches[i].offset] ^= breaches[i].flip;
		write_ring(&wqe, 1);
		expect_misuse();
	}
}

static void breach_with_one_doorbell(uint32_t allowed, uint32_t too_many)
{
	struct efa_io_tx_wqe wqe = fresh_pair_and_send();

	write_ring(&wqe, allowed);
	expect_all(rx, 0, allowed, EFA_IO_OK);
	assert_int_equal(efasim_counter("misuse"), 0);
	wqe = fresh_pair_and_send();
	write_ring(&wqe, too_many);
	expect_misuse();
}

static void card_checks_the_batch_limit(void)
{
	breach_with_one_doorbell(16, 17);
	card_says("misuse: QP [0-9]+.*batch");
}

static void card_checks_for_a_whole_ring(void)
{
	breach_with_one_doorbell(31, 32);
}

static void card_checks_for_overrun(void)
{
	breach_with_one_doorbell(32, 33);
}

#define NO_BATCH_LIMIT "--set max_tx_batch=0"

const struct scenario scenarios[] = {
	SCENARIO(batch_limit, VARIANTS | STOCK_65, BOTH_ID_WIDTHS),
	SCENARIO(batch_limit_of_wide_descriptors, VARIANTS | STOCK_65, NEWEST),
	SCENARIO(no_doorbell_covers_the_whole_ring, VARIANTS | STOCK_65,
		 NO_BATCH_LIMIT),
	SCENARIO(refusals_ring_no_doorbell, VARIANTS | STOCK_65),
	SCENARIO(failed_batch_leaves_the_ring_untouched, VARIANTS | STOCK_65),
	SCENARIO(whole_descriptors_for_each_opcode, VARIANTS | STOCK_65,
		 NEWEST),
	SCENARIO(processing_hints, VARIANTS | STOCK_65, NEWEST),
	SCENARIO(rings_can_be_driven_directly, STOCK_65, BOTH_ID_WIDTHS),
	SCENARIO(own_64_bit_ids_can_be_polled_through_verbs,
		 VARIANTS | STOCK_65, NEWEST),
	SCENARIO(card_checks_each_descriptor_rule, STOCK_65 | IDLE),
	SCENARIO(card_checks_the_batch_limit, STOCK_65),
	SCENARIO(card_checks_for_a_whole_ring, STOCK_65, NO_BATCH_LIMIT),
	SCENARIO(card_checks_for_overrun, STOCK_65, "--model 0xefa0"),
	SCENARIOS_END,
};
