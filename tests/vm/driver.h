/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A small driver for the PCI card, in this process, that can also misbehave. */
#ifndef VM_DRIVER_H
#define VM_DRIVER_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "pci/admin.h"

/* The guest's memory, and what the driver keeps where. */
enum {
	PAGE = CARD_PAGE_SIZE,
	RAM = 1 << 20,
	RAM_SIZE = 1 << 22,
	RAM_END = RAM + RAM_SIZE,
	COMMANDS = RAM,
	COMPLETIONS = RAM + PAGE,
	ASYNC_EVENTS = RAM + 2 * PAGE,
	EQ_RING = RAM + 3 * PAGE,
	CQ_RING = RAM + 4 * PAGE,
	RQ_RING = RAM + 5 * PAGE,
	SPARE = RAM + 16 * PAGE,
	QUEUE_DEPTH = 8,
	RING_DEPTH = 32,
};

struct driver {
	struct nic_host *host;
	struct pci_card *card;
	int ram_fd;
	int interrupts[2]; /* eventfds of the first two vectors */
	uint16_t posted;
	union admin_response out; /* of the last command */
};

extern struct driver driver;

/* For cmocka: a 0xefa4 with its admin queues running; with a state, --check. */
int driver_setup(void **state);
int driver_teardown(void **state);
#define TEST(name) \
	cmocka_unit_test_setup_teardown(name, driver_setup, driver_teardown)

/* Resets the card and sets up the admin queues. */
void driver_start(void);

void *ram(uint64_t addr);
uint32_t read_register(enum pci_register reg);
void write_bar(enum pci_bar bar, uint32_t offset, uint32_t value);
void start_queue(enum pci_register addr_reg, enum pci_register shape_reg,
		 uint64_t addr, uint32_t shape);
/* How many have come on @vector since the last call. */
uint64_t take_interrupts(int vector);
uint64_t misuse_count(void);

/* Writes the next command, and returns where it lies. */
struct admin_header *prepare(uint8_t opcode, uint8_t flags,
			     const union admin_request *in);
void seal(struct admin_header *header);
/* Rings for the prepared command, and checks its completion's framing. */
enum admin_status complete(void);
enum admin_status command(uint8_t opcode, uint8_t flags,
			  const union admin_request *in);

/* A command that succeeds once make_objects() has made one of each kind. */
union admin_request good_request(uint8_t opcode);
/* A UAR, PD, EQ, CQ, QP and counter, each of which is number 0. */
void make_objects(void);

#endif
