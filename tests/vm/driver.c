// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Drives the PCI card through its registers, as a guest would. */
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vm/driver.h"

struct driver driver;

void *ram(uint64_t addr)
{
	void *at = guest_memory_at(&driver.card->memory, addr, 1, 1);

	assert_non_null(at);
	return at;
}

uint32_t read_register(enum pci_register reg)
{
	uint32_t value;

	assert_int_equal(card_read(driver.card, BAR_REGISTERS, reg, &value, 4),
			 0);
	return value;
}

void write_bar(enum pci_bar bar, uint32_t offset, uint32_t value)
{
	assert_int_equal(card_write(driver.card, bar, offset, &value, 4), 0);
}

void start_queue(enum pci_register addr_reg, enum pci_register shape_reg,
		 uint64_t addr, uint32_t shape)
{
	write_bar(BAR_REGISTERS, addr_reg, addr);
	write_bar(BAR_REGISTERS, addr_reg + 4, addr >> 32);
	write_bar(BAR_REGISTERS, shape_reg, shape);
}

uint64_t take_interrupts(int vector)
{
	eventfd_t count;

	return eventfd_read(driver.interrupts[vector], &count) ? 0 : count;
}

uint64_t misuse_count(void)
{
	return nic_host_counter(driver.host, 0, NIC_STAT_misuse);
}

void driver_start(void)
{
	write_bar(BAR_REGISTERS, REG_CONTROL, REG_CONTROL_RESET);
	write_bar(BAR_REGISTERS, REG_CONTROL, 0);
	memset(ram(RAM), 0, SPARE - RAM);
	driver.posted = 0;
	start_queue(REG_COMMANDS_ADDR, REG_COMMANDS_SHAPE, COMMANDS,
		    ADMIN_WIDE_ENTRY_SIZE << 16 | QUEUE_DEPTH);
	start_queue(REG_COMPLETIONS_ADDR, REG_COMPLETIONS_SHAPE, COMPLETIONS,
		    ADMIN_ENTRY_SIZE << 16 | QUEUE_DEPTH);
	start_queue(REG_ASYNC_ADDR, REG_ASYNC_SHAPE, ASYNC_EVENTS,
		    ADMIN_ENTRY_SIZE << 16 | QUEUE_DEPTH);
}

int driver_setup(void **state)
{
	struct nic_config config;
	struct nic_error err;

	nic_config_init(&config);
	assert_int_equal(nic_model_init(&config.model, "0xefa4", &err), 0);
	snprintf(config.fabric, sizeof(config.fabric), "pci-test-%d", getpid());
	config.quiet = true;
	config.check = *state;
	driver.host = nic_host_start(&config, &err);
	assert_non_null(driver.host);
	driver.card = card_open(driver.host, &err);
	assert_non_null(driver.card);

	driver.ram_fd = memfd_create("guest", MFD_CLOEXEC);
	assert_int_equal(ftruncate(driver.ram_fd, RAM_SIZE), 0);
	assert_int_equal(guest_memory_add(&driver.card->memory, RAM, RAM_SIZE,
					  driver.ram_fd, 0),
			 0);
	for (int i = 0; i < 2; i++) {
		driver.interrupts[i] = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
		msix_connect(&driver.card->msix, i, dup(driver.interrupts[i]));
	}
	driver_start();
	return 0;
}

int driver_teardown(void **state)
{
	card_close(driver.card);
	nic_host_close(driver.host);
	close(driver.ram_fd);
	close(driver.interrupts[0]);
	close(driver.interrupts[1]);
	return 0;
}

static uint8_t phase(void)
{
	return !(driver.posted & QUEUE_DEPTH);
}

void seal(struct admin_header *header)
{
	header->crc = 0;
	header->crc = admin_crc(header, ADMIN_WIDE_ENTRY_SIZE);
}

struct admin_header *prepare(uint8_t opcode, uint8_t flags,
			     const union admin_request *in)
{
	struct admin_header *header = ram(
		COMMANDS + driver.posted % QUEUE_DEPTH * ADMIN_WIDE_ENTRY_SIZE);

	*header = (struct admin_header){ .id = driver.posted & ADMIN_ID_MASK,
					 .opcode = opcode,
					 .flags = flags | phase() };
	memcpy(header + 1, in, sizeof(*in));
	seal(header);
	return header;
}

enum admin_status complete(void)
{
	struct admin_completion done;
	uint16_t crc;

	write_bar(BAR_REGISTERS, REG_COMMANDS_DOORBELL, driver.posted + 1);
	memcpy(&done,
	       ram(COMPLETIONS + driver.posted % QUEUE_DEPTH * sizeof(done)),
	       sizeof(done));
	assert_int_equal(done.phase, phase());
	assert_int_equal(done.id, driver.posted++ & ADMIN_ID_MASK);
	crc = done.crc;
	done.crc = 0;
	assert_int_equal(crc, admin_crc(&done, sizeof(done)));
	driver.out = done.response;
	return done.status;
}

enum admin_status command(uint8_t opcode, uint8_t flags,
			  const union admin_request *in)
{
	prepare(opcode, flags, in);
	return complete();
}

union admin_request good_request(uint8_t opcode)
{
	static const union admin_request requests[UINT8_MAX + 1] = {
		[ADMIN_CREATE_QP].create_qp = { .type = ADMIN_QP_SRD,
						.rq_addr = RQ_RING,
						.sq_ring_size = RING_DEPTH * 64,
						.sq_depth = RING_DEPTH,
						.rq_ring_size = RING_DEPTH * 16,
						.rq_depth = RING_DEPTH },
		[ADMIN_MODIFY_QP].modify_qp = { .mask = ADMIN_QP_STATE,
						.state = NIC_QPS_INIT },
		[ADMIN_REG_MR].reg_mr = { .pages = { SPARE, SPARE + PAGE },
					  .length = PAGE,
					  .page_shift = CARD_PAGE_SHIFT,
					  .iova = 100 },
		[ADMIN_CREATE_CQ]
			.create_cq = { .flags = ADMIN_CQ_EVENTS |
						8 << ADMIN_CQ_ENTRY_WORDS_SHIFT,
				       .depth = RING_DEPTH,
				       .addr = CQ_RING,
				       .sub_cqs = 1 },
		[ADMIN_GET_FEATURE].feature.id = ADMIN_FEATURE_DEVICE,
		[ADMIN_SET_FEATURE]
			.feature = { .id = ADMIN_FEATURE_ASYNC,
				     .async.enabled_groups =
					     1 << ADMIN_ASYNC_KEEP_ALIVE },
		[ADMIN_CREATE_EQ]
			.create_eq = { .depth = QUEUE_DEPTH,
				       .vector = 1,
				       .entry_words = 4,
				       .addr = EQ_RING,
				       .events = ADMIN_EQ_COMPLETION_EVENTS },
		[ADMIN_CREATE_COUNTER].create_counter.addr = SPARE,
		[ADMIN_ATTACH_COUNTER].attach_counter.events = 3,
		[ADMIN_DETACH_COUNTER].attach_counter.events = 3,
	};

	return requests[opcode];
}

void make_objects(void)
{
	static const uint8_t opcodes[] = {
		ADMIN_ALLOC_UAR, ADMIN_ALLOC_PD,  ADMIN_CREATE_EQ,
		ADMIN_CREATE_CQ, ADMIN_CREATE_QP, ADMIN_CREATE_COUNTER
	};

	for (size_t i = 0; i < sizeof(opcodes); i++) {
		union admin_request in = good_request(opcodes[i]);

		assert_int_equal(command(opcodes[i], 0, &in), ADMIN_OK);
		assert_int_equal(driver.out.number, 0);
	}
}
