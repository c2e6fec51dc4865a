// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the admin interface does with input that Linux never sends. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "efa_io.h"
#include "vm/driver.h"

#define ILLEGAL ADMIN_ILLEGAL_PARAMETER
#define MALFORMED ADMIN_MALFORMED

static union admin_request in;

/* A good command, with some changes to "in", must end with @status. */
#define EXPECT_WITH(status, opcode, flags, ...)          \
	(in = good_request(ADMIN_##opcode), __VA_ARGS__, \
	 assert_int_equal(command(ADMIN_##opcode, flags, &in), status))
#define EXPECT(status, opcode, ...) EXPECT_WITH(status, opcode, 0, __VA_ARGS__)
#define AS_IS ((void)0)

static void crc_matches_the_published_check(void **state)
{
	assert_int_equal(admin_crc("123456789", 9), 0xb4c8);
}

static void bad_framing_gets_a_status(void **state)
{
	struct admin_header *header;

	in = good_request(ADMIN_ALLOC_PD);
	assert_int_equal(command(0, 0, &in), ADMIN_BAD_OPCODE);
	assert_int_equal(command(ADMIN_NUM_OPCODES, 0, &in), ADMIN_BAD_OPCODE);
	assert_int_equal(command(20, 0, &in), ADMIN_UNSUPPORTED);
	EXPECT_WITH(MALFORMED, ALLOC_PD, 0x80, AS_IS);
	EXPECT(MALFORMED, ALLOC_PD, in.bytes[0] = 1);
	EXPECT(MALFORMED, REG_MR, in.bytes[sizeof(in) - 1] = 1);

	in = good_request(ADMIN_ALLOC_PD);
	prepare(ADMIN_ALLOC_PD, 0, &in)->crc ^= 1;
	assert_int_equal(complete(), MALFORMED);
	header = prepare(ADMIN_ALLOC_PD, 0, &in);
	header->reserved[0] = 1;
	seal(header);
	assert_int_equal(complete(), MALFORMED);

	EXPECT(ADMIN_OK, ALLOC_PD, AS_IS);
	assert_int_equal(driver.out.number, 0);
}

static void bad_features_are_refused(void **state)
{
	EXPECT(ADMIN_OK, GET_FEATURE, AS_IS);
	EXPECT(ADMIN_UNSUPPORTED, GET_FEATURE, in.feature.id = 8);
	EXPECT(ADMIN_UNSUPPORTED, GET_FEATURE, in.feature.id = 65);
	EXPECT(MALFORMED, GET_FEATURE, in.feature.reserved = 1);
	EXPECT(ILLEGAL, GET_FEATURE, in.feature.id = ADMIN_FEATURE_HOST_INFO);
	EXPECT(ILLEGAL, SET_FEATURE, in.feature.id = ADMIN_FEATURE_DEVICE);
	EXPECT(ILLEGAL, SET_FEATURE, in.feature.async.enabled_groups = 1);
	EXPECT_WITH(ILLEGAL, SET_FEATURE, ADMIN_HAS_BUFFER,
		    in.feature.id = ADMIN_FEATURE_HOST_INFO,
		    in.feature.buffer =
			    (struct admin_buffer){ 2, RAM_END - 1 });
	EXPECT(ADMIN_OK, GET_STATS, in.get_stats.type = ADMIN_STATS_NETWORK);
	EXPECT(ILLEGAL, GET_STATS, in.get_stats.type = ADMIN_NUM_STATS_TYPES);
	EXPECT(ADMIN_UNSUPPORTED, GET_STATS, in.get_stats.scope = 1);
}

static void bad_queues_are_refused(void **state)
{
	make_objects();
	EXPECT(ADMIN_OK, CREATE_CQ, in.create_cq.addr = RAM_END - 1024);
	EXPECT(ILLEGAL, CREATE_CQ, in.create_cq.addr = RAM_END - 1016);
	EXPECT(ILLEGAL, CREATE_CQ, in.create_cq.addr = RAM - 8);
	EXPECT(ILLEGAL, CREATE_CQ, in.create_cq.addr = UINT64_MAX - 7);
	EXPECT(ILLEGAL, CREATE_CQ, in.create_cq.addr++);
	EXPECT(ILLEGAL, CREATE_CQ, in.create_cq.eqn = 1);
	EXPECT(ILLEGAL, CREATE_CQ, in.create_cq.eqn = UINT16_MAX);
	EXPECT(ILLEGAL, CREATE_CQ, in.create_cq.uarn = UINT16_MAX);
	EXPECT(MALFORMED, CREATE_CQ, in.create_cq.flags |= 1);

	EXPECT(ILLEGAL, CREATE_QP, in.create_qp.rq_addr = RAM_END - 8);
	EXPECT(ILLEGAL, CREATE_QP, in.create_qp.sq_ring_size = UINT32_MAX);
	EXPECT(ILLEGAL, CREATE_QP, in.create_qp.send_cqn = 1 << 16);
	EXPECT(ILLEGAL, CREATE_QP, in.create_qp.type = 3);
	EXPECT(ILLEGAL, CREATE_QP, in.create_qp.uarn = 1);
	EXPECT(MALFORMED, CREATE_QP, in.create_qp.flags = 1);
	EXPECT(ILLEGAL, MODIFY_QP, in.modify_qp.state = NIC_QPS_ERR + 1);
	EXPECT(MALFORMED, MODIFY_QP, in.modify_qp.mask = 1 << 6);
	EXPECT(ILLEGAL, QUERY_QP, in.handle = 1);
	EXPECT(ILLEGAL, DESTROY_QP, in.handle = UINT32_MAX);
	EXPECT(ILLEGAL, DEALLOC_UAR, AS_IS);
	EXPECT(ILLEGAL, DESTROY_CQ, AS_IS);

	EXPECT(ILLEGAL, CREATE_EQ, in.create_eq.addr = RAM_END - 8);
	EXPECT(ILLEGAL, CREATE_EQ, in.create_eq.depth = 0);
	EXPECT(ILLEGAL, CREATE_EQ, in.create_eq.vector = 5);
	EXPECT(ILLEGAL, CREATE_EQ, in.create_eq.entry_words = 1);
	for (int i = 1; i < 4; i++)
		EXPECT(ADMIN_OK, CREATE_EQ, AS_IS);
	EXPECT(ADMIN_NO_RESOURCE, CREATE_EQ, AS_IS);
}

static void counters_attach_and_detach(void **state)
{
	make_objects();
	EXPECT(ILLEGAL, CREATE_COUNTER, in.create_counter.addr += 4);
	EXPECT(ILLEGAL, CREATE_COUNTER, in.create_counter.addr = RAM_END);
	EXPECT(ILLEGAL, MODIFY_COUNTER, in.modify_counter.counter = 1 << 16);
	EXPECT(ILLEGAL, MODIFY_COUNTER, in.modify_counter.add = 2);
	EXPECT(ADMIN_OK, MODIFY_COUNTER, in.modify_counter.value = 5);
	assert_int_equal(*(uint64_t *)ram(SPARE), 5);
	EXPECT(MALFORMED, ATTACH_COUNTER, in.attach_counter.events = 1 << 10);

	/*
	 * When only the errors are taken, the successes must not stay behind.
	 */
	EXPECT(ADMIN_OK, ATTACH_COUNTER, in.attach_counter.events = 2);
	EXPECT(ILLEGAL, ATTACH_COUNTER, AS_IS);
	EXPECT(ADMIN_OK, ATTACH_COUNTER, in.attach_counter.events = 1);
	EXPECT(ILLEGAL, DESTROY_COUNTER, AS_IS);
	EXPECT(ADMIN_OK, DETACH_COUNTER, AS_IS);
	EXPECT(ADMIN_OK, DESTROY_COUNTER, AS_IS);
}

static void bad_regions_are_refused(void **state)
{
	make_objects();
	EXPECT(ADMIN_OK, REG_MR, AS_IS);
	EXPECT(ADMIN_OK, DEREG_MR, in.handle = driver.out.mr.lkey);
	assert_int_equal(command(ADMIN_DEREG_MR, 0, &in), ILLEGAL);

	EXPECT(ILLEGAL, REG_MR, in.reg_mr.pages[1] = RAM_END);
	EXPECT(ILLEGAL, REG_MR, in.reg_mr.pages[0] += 8);
	EXPECT(ILLEGAL, REG_MR, in.reg_mr.length = 0);
	EXPECT(ILLEGAL, REG_MR, in.reg_mr.length = 4UL * PAGE);
	EXPECT(ILLEGAL, REG_MR, in.reg_mr.iova = UINT64_MAX - 5);
	EXPECT(ILLEGAL, REG_MR, in.reg_mr.page_shift = 11);
	EXPECT(ILLEGAL, REG_MR, in.reg_mr.page_shift = 63);
	EXPECT(ILLEGAL, REG_MR, in.reg_mr.pdn = 1);
	EXPECT(MALFORMED, REG_MR, in.reg_mr.access = 8);
	EXPECT(ADMIN_NO_RESOURCE, REG_MR, in.reg_mr.length = 1ULL << 62);

	/* A page of 1 GiB at address 0, of which only RAM is used. */
	EXPECT(ADMIN_OK, REG_MR, in.reg_mr.page_shift = 30,
	       in.reg_mr.pages[0] = 0, in.reg_mr.iova = RAM,
	       in.reg_mr.length = RAM_SIZE);
	in.reg_mr.length++;
	assert_int_equal(command(ADMIN_REG_MR, 0, &in), ILLEGAL);
}

static enum admin_status register_list(uint8_t flags, uint64_t pages,
				       uint64_t addr, uint32_t length)
{
	in = good_request(ADMIN_REG_MR);
	in.reg_mr.list = (struct admin_buffer){ length, addr };
	in.reg_mr.iova = 0;
	in.reg_mr.length = pages * PAGE;
	return command(ADMIN_REG_MR, ADMIN_HAS_BUFFER | flags, &in);
}

static void bad_page_lists_are_refused(void **state)
{
	enum {
		CHUNK = SPARE + PAGE,
		PER_PIECE = PAGE / 8
	};
	struct {
		uint64_t piece;
		struct admin_buffer next;
	} ADMIN_PACKED *chunk = ram(CHUNK);
	uint64_t *piece = ram(SPARE);

	make_objects();
	for (int i = 0; i < PER_PIECE; i++)
		piece[i] = RAM + i * PAGE;
	assert_int_equal(register_list(0, 8, SPARE, 64), ADMIN_OK);
	assert_int_equal(register_list(0, 8, SPARE, 63), ILLEGAL);
	assert_int_equal(register_list(0, 8, RAM_END - 56, 64), ILLEGAL);

	chunk->piece = SPARE;
	assert_int_equal(register_list(ADMIN_INDIRECT, PER_PIECE, CHUNK, 20),
			 ADMIN_OK);
	assert_int_equal(
		register_list(ADMIN_INDIRECT, PER_PIECE + 1, CHUNK, 20),
		ILLEGAL);
	assert_int_equal(register_list(ADMIN_INDIRECT, 8, RAM_END - 8, 20),
			 ILLEGAL);

	/* Chains that loop: one that gives pages, and one that gives none. */
	chunk->next = (struct admin_buffer){ 20, CHUNK };
	assert_int_equal(register_list(ADMIN_INDIRECT, 5000, CHUNK, 20),
			 ADMIN_OK);
	chunk->next = (struct admin_buffer){ 12, CHUNK + 8 };
	assert_int_equal(register_list(ADMIN_INDIRECT, 5000, CHUNK, 20),
			 ILLEGAL);

	piece[PER_PIECE - 1] = RAM_END;
	assert_int_equal(register_list(ADMIN_INDIRECT, PER_PIECE, CHUNK, 20),
			 ILLEGAL);
}

static void expect_fatal_then_recover(void)
{
	assert_true(read_register(REG_STATUS) & REG_STATUS_FATAL);
	driver_start();
	assert_false(read_register(REG_STATUS) & REG_STATUS_FATAL);
	/* The reset has freed number 0 of everything. */
	make_objects();
}

static void a_broken_queue_stops_until_reset(void **state)
{
	static const struct {
		uint64_t addr;
		uint32_t shape;
	} queues[] = {
		{ RAM_END - 64, 64 << 16 | 2 },
		{ 1ULL << 32 | RAM, 64 << 16 | 2 },
		{ RAM, 64 << 16 | 3 },
		{ RAM, 128 << 16 | 2 },
		{ RAM, 5 << 24 | 64 << 16 | 2 },
	};

	for (size_t i = 0; i < sizeof(queues) / sizeof(queues[0]); i++) {
		start_queue(REG_COMPLETIONS_ADDR, REG_COMPLETIONS_SHAPE,
			    queues[i].addr, queues[i].shape);
		expect_fatal_then_recover();
	}
	write_bar(BAR_REGISTERS, REG_COMMANDS_DOORBELL,
		  driver.posted + QUEUE_DEPTH + 1);
	expect_fatal_then_recover();
	/* No command has been written, so the phase is wrong. */
	write_bar(BAR_REGISTERS, REG_COMMANDS_DOORBELL, driver.posted + 1);
	expect_fatal_then_recover();
	write_bar(BAR_REGISTERS, REG_CONTROL, REG_CONTROL_RESET);
	write_bar(BAR_REGISTERS, REG_COMMANDS_DOORBELL, 1);
	expect_fatal_then_recover();
	assert_int_equal(misuse_count(), 8);
}

static void bad_stores_are_counted_and_ignored(void **state)
{
	uint32_t status = read_register(REG_STATUS);

	write_bar(BAR_REGISTERS, REG_STATUS, 0);
	write_bar(BAR_REGISTERS, REG_END, 0);
	write_bar(BAR_REGISTERS, REG_READ_REQUEST, 0);
	write_bar(BAR_REGISTERS, REG_EQ_DOORBELL, REG_EQ_DOORBELL_ARM | 0xffff);
	write_bar(BAR_DOORBELLS, 2, 0);
	assert_int_equal(misuse_count(), 5);
	assert_int_equal(read_register(REG_STATUS), status);
}

static void a_quiet_check_names_the_misuse(void **state)
{
	int saved = dup(STDERR_FILENO), file = memfd_create("stderr", 0);
	char said[256] = "";

	dup2(file, STDERR_FILENO);
	write_bar(BAR_REGISTERS, REG_STATUS, 0);
	dup2(saved, STDERR_FILENO);
	assert_true(pread(file, said, sizeof(said) - 1, 0) > 0);
	assert_non_null(strstr(said, "misuse: "));
	close(file);
	close(saved);
}

/* Empty sends to an AH that does not exist, so each ends at once. */
static void post_sends(const struct admin_qp_created *qp, uint32_t *posted,
		       int count)
{
	for (; count--; ++*posted) {
		struct efa_io_tx_meta send = {
			.ctrl1 = EFA_IO_TX_META_DESC | EFA_IO_TX_INLINE,
			.ctrl2 = EFA_IO_TX_FIRST | EFA_IO_TX_LAST |
				 EFA_IO_TX_COMP_REQ | *posted / RING_DEPTH % 2,
		};
		uint32_t at =
			qp->sq_ring + *posted % RING_DEPTH * EFA_IO_WQE_SIZE;

		assert_int_equal(card_write(driver.card, BAR_MEMORY, at, &send,
					    sizeof(send)),
				 0);
	}
	write_bar(BAR_DOORBELLS, qp->sq_doorbell, (uint16_t)*posted);
}

/* Often, since the nic's own thread might get to a doorbell first. */
static void every_doorbell_is_held_to_the_batch_limit(void **state)
{
	const int limit = (int)driver.card->model->max_tx_batch;
	struct admin_qp_created qp;
	uint32_t posted = 0;

	make_objects();
	EXPECT(ADMIN_OK, CREATE_QP, AS_IS);
	qp = driver.out.qp_created;
	EXPECT(ADMIN_OK, MODIFY_QP, in.modify_qp.handle = qp.handle,
	       in.modify_qp.state = NIC_QPS_RTS);

	for (int i = 0; i < 10000; i++) {
		post_sends(&qp, &posted, limit);
		assert_int_equal(misuse_count(), i);
		post_sends(&qp, &posted, limit + 1);
	}
}

static void a_masked_interrupt_waits(void **state)
{
	write_bar(BAR_REGISTERS, REG_INTERRUPT_MASK, REG_INTERRUPT_MASKED);
	EXPECT(ADMIN_OK, ALLOC_PD, AS_IS);
	assert_int_equal(take_interrupts(0), 0);
	write_bar(BAR_REGISTERS, REG_INTERRUPT_MASK, 0);
	assert_int_not_equal(take_interrupts(0), 0);
}

static void an_event_queue_interrupts_once_per_arming(void **state)
{
	const struct admin_cq_event *events = ram(EQ_RING);
	struct event_queue *eq;

	make_objects();
	eq = events_find(driver.card, 0);
	write_bar(BAR_REGISTERS, REG_EQ_DOORBELL, REG_EQ_DOORBELL_ARM);
	assert_int_equal(take_interrupts(1), 0);
	events_cq_ready(eq, 7);
	events_cq_ready(eq, 8);
	assert_int_equal(take_interrupts(1), 1);
	assert_int_equal(events[1].cqn, 8);
	/* The second event may have come after the driver looked. */
	write_bar(BAR_REGISTERS, REG_EQ_DOORBELL, REG_EQ_DOORBELL_ARM);
	assert_int_equal(take_interrupts(1), 1);

	EXPECT(ADMIN_OK, DESTROY_EQ, AS_IS);
	events_cq_ready(eq, 9);
	assert_int_equal(events[2].phase, 0);
}

static void keep_alive_never_overruns(void **state)
{
	const struct admin_async_event *events = ram(ASYNC_EVENTS);

	events_keep_alive(driver.card);
	assert_int_equal(events[0].phase, 0);
	EXPECT(ADMIN_OK, SET_FEATURE, AS_IS);
	for (int i = 0; i <= QUEUE_DEPTH; i++)
		events_keep_alive(driver.card);
	assert_int_equal(events[0].group, ADMIN_ASYNC_KEEP_ALIVE);
	assert_int_equal(events[0].phase, 1);
	write_bar(BAR_REGISTERS, REG_ASYNC_CONSUMED, 1);
	events_keep_alive(driver.card);
	assert_int_equal(events[0].phase, 0);
}

static void memory_can_vanish_under_the_card(void **state)
{
	struct admin_completion *completions = ram(COMPLETIONS);

	in = good_request(ADMIN_ALLOC_PD);
	prepare(ADMIN_ALLOC_PD, 0, &in);
	assert_int_equal(
		guest_memory_remove(&driver.card->memory, RAM, RAM_SIZE), 0);
	write_bar(BAR_REGISTERS, REG_COMMANDS_DOORBELL, 1);
	assert_true(read_register(REG_STATUS) & REG_STATUS_FATAL);
	assert_int_equal(completions[0].phase, 0);
}

/* Good commands with a few random bytes: each must complete, somehow. */
static void mutated_commands_all_complete(void **state)
{
	unsigned int seen[ADMIN_UNKNOWN_ERROR + 1] = { 0 };
	unsigned short seed[3] = { 1, 2, 3 };

	for (int i = 0; i < 50000; i++) {
		uint8_t opcode = nrand48(seed) % (ADMIN_NUM_OPCODES + 1);
		enum admin_status status;

		if (i % 500 == 0) {
			driver_start();
			make_objects();
		}
		in = good_request(opcode);
		for (long n = nrand48(seed) % 3; n; n--)
			in.bytes[nrand48(seed) % sizeof(in.reg_mr)] =
				nrand48(seed);
		status = command(opcode, nrand48(seed) % 4 * 2, &in);
		assert_in_range(status, ADMIN_OK, ILLEGAL);
		seen[status]++;
	}
	for (int status = ADMIN_OK; status <= ILLEGAL; status++)
		assert_true(seen[status] > 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(crc_matches_the_published_check),
		TEST(bad_framing_gets_a_status),
		TEST(bad_features_are_refused),
		TEST(bad_queues_are_refused),
		TEST(counters_attach_and_detach),
		TEST(bad_regions_are_refused),
		TEST(bad_page_lists_are_refused),
		TEST(a_broken_queue_stops_until_reset),
		TEST(bad_stores_are_counted_and_ignored),
		cmocka_unit_test_prestate_setup_teardown(
			a_quiet_check_names_the_misuse, driver_setup,
			driver_teardown, &driver),
		TEST(every_doorbell_is_held_to_the_batch_limit),
		TEST(a_masked_interrupt_waits),
		TEST(an_event_queue_interrupts_once_per_arming),
		TEST(keep_alive_never_overruns),
		TEST(memory_can_vanish_under_the_card),
		TEST(mutated_commands_all_complete),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
