/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The card's BARs, and the 32-bit registers in the first of them. */
#ifndef PCI_REGISTERS_H
#define PCI_REGISTERS_H

#include <stdint.h>

/* The driver fixes the first two, and asks the card for the third. */
enum pci_bar {
	BAR_REGISTERS = 0,
	BAR_MEMORY = 2,
	BAR_DOORBELLS = 4,
};

enum {
	MSIX_TABLE_OFFSET = 0x1000,
	MSIX_PENDING_OFFSET = 0x2000,
	BAR_REGISTERS_SIZE = 0x4000,
	BAR_DOORBELLS_SIZE = 16 << 20,
};

/*
 * An address takes two registers, low half first. A queue's shape has its depth
 * in bits 15:0, its entry size in 23:16 and its interrupt vector in 31:24.
 */
enum pci_register {
	REG_VERSION = 0x00,
	REG_CONTROLLER_VERSION = 0x04,
	REG_CAPS = 0x08,
	REG_COMMANDS_ADDR = 0x10,
	REG_COMMANDS_SHAPE = 0x18,
	REG_COMPLETIONS_ADDR = 0x20,
	REG_COMPLETIONS_SHAPE = 0x28,
	REG_COMMANDS_DOORBELL = 0x2c,
	REG_ASYNC_SHAPE = 0x34,
	REG_ASYNC_ADDR = 0x38,
	REG_ASYNC_CONSUMED = 0x40,
	REG_INTERRUPT_MASK = 0x4c,
	REG_CONTROL = 0x54,
	REG_STATUS = 0x58,
	REG_READ_REQUEST = 0x5c, /* an id in 15:0, a register in 31:16 */
	REG_READ_REPLY_ADDR = 0x60,
	REG_EQ_DOORBELL = 0x68,
	REG_END = 0x6c,
};

enum {
	REG_CAPS_CONTIGUOUS_QUEUES = 1 << 0,
	REG_CAPS_RESET_TIMEOUT_SHIFT = 1, /* in tenths of a second */
	REG_CAPS_ADDRESS_BITS_SHIFT = 8,
	REG_INTERRUPT_MASKED = 1 << 0,
	REG_CONTROL_RESET = 1 << 0,
	REG_STATUS_READY = 1 << 0,
	REG_STATUS_RESETTING = 1 << 3,
	REG_STATUS_RESET_DONE = 1 << 4,
	REG_STATUS_FATAL = 1 << 5,
};

#define REG_EQ_DOORBELL_ARM (1U << 31)

/* The driver never loads a register: it has the card send this instead. */
struct register_reply {
	uint32_t request;
	uint32_t value;
};

#endif
