// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The registers: reset, reads by DMA, and setting up the admin queues. */
#include "pci/admin.h"

enum {
	CONTROLLER_VERSION = 1,
	RESET_TIMEOUT_TENTHS = 10,
};

uint32_t *card_register(struct pci_card *card, enum pci_register reg)
{
	return &card->state.registers[reg / 4];
}

/*
 * Which generation has which version is not public. They are spread so that
 * each form of the interface can be tried.
 */
static enum admin_version version_of(const struct nic_model *model)
{
	if (model->pci_id == 0xefa0)
		return ADMIN_VERSION_FIRST;
	if (model->pci_id <= 0xefa2)
		return ADMIN_VERSION_COMPLETION_CRC;
	return ADMIN_VERSION_WIDE_ENTRY;
}

void registers_reset(struct pci_card *card)
{
	*card_register(card, REG_VERSION) = version_of(card->model);
	*card_register(card, REG_CONTROLLER_VERSION) = CONTROLLER_VERSION;
	*card_register(card, REG_STATUS) = REG_STATUS_READY;
	/* No command timeout is given, so the driver waits its longest. */
	*card_register(card, REG_CAPS) =
		REG_CAPS_CONTIGUOUS_QUEUES |
		RESET_TIMEOUT_TENTHS << REG_CAPS_RESET_TIMEOUT_SHIFT |
		GUEST_ADDRESS_BITS << REG_CAPS_ADDRESS_BITS_SHIFT;
}

void card_fail(struct pci_card *card, const char *why)
{
	card_misuse(card, "%s; the admin queue has stopped until a reset", why);
	*card_register(card, REG_STATUS) |= REG_STATUS_FATAL;
}

void card_admin_interrupt(struct pci_card *card, enum pci_register shape)
{
	if (*card_register(card, REG_INTERRUPT_MASK) & REG_INTERRUPT_MASKED)
		card->state.admin_interrupt_pending = true;
	else
		msix_raise(&card->msix, *card_register(card, shape) >> 24);
}

static void interrupt_mask_changed(struct pci_card *card)
{
	if (!card->state.admin_interrupt_pending)
		return;
	card->state.admin_interrupt_pending = false;
	card_admin_interrupt(card, REG_COMPLETIONS_SHAPE);
	card_admin_interrupt(card, REG_ASYNC_SHAPE);
}

static uint64_t address_in(struct pci_card *card, enum pci_register reg)
{
	const uint32_t *halves = card_register(card, reg);

	return halves[0] | (uint64_t)halves[1] << 32;
}

/* A queue starts when its shape is written, which comes after its address. */
static void start_queue(struct pci_card *card, struct ring *ring,
			enum pci_register addr, uint32_t shape)
{
	uint32_t entry_size = shape >> 16 & 0xff;
	bool may_be_wide =
		ring == &card->state.commands &&
		*card_register(card, REG_VERSION) >= ADMIN_VERSION_WIDE_ENTRY;

	if (entry_size != ADMIN_ENTRY_SIZE &&
	    !(may_be_wide && entry_size == ADMIN_WIDE_ENTRY_SIZE))
		card_fail(card, "an admin queue has the wrong entry size");
	else if (shape >> 24 >= card->msix.num_vectors)
		card_fail(card, "an admin queue's vector does not exist");
	else if (!ring_init(ring, &card->memory, address_in(card, addr),
			    shape & 0xffff, entry_size))
		card_fail(card, "an admin queue is outside guest memory, "
				"or its depth is not a power of two");
}

static void control(struct pci_card *card, uint32_t value)
{
	uint32_t *status = card_register(card, REG_STATUS);

	if (value & REG_CONTROL_RESET) {
		card_reset(card);
		*status |= REG_STATUS_RESETTING;
	} else if (*status & REG_STATUS_RESETTING) {
		*status = REG_STATUS_READY | REG_STATUS_RESET_DONE;
	}
}

uint32_t registers_read(struct pci_card *card, uint32_t offset)
{
	if (offset >= REG_END || offset % 4)
		return 0;
	return *card_register(card, offset);
}

static void send_register(struct pci_card *card, uint32_t request)
{
	struct register_reply *reply = guest_memory_at(
		&card->memory, address_in(card, REG_READ_REPLY_ADDR),
		sizeof(*reply), _Alignof(struct register_reply));

	if (!reply) {
		card_misuse(card, "register replies go outside guest memory");
		return;
	}
	reply->value = registers_read(card, request >> 16);
	__atomic_store_n(&reply->request, request, __ATOMIC_RELEASE);
}

static bool is_writable(uint32_t offset)
{
	return offset >= REG_COMMANDS_ADDR && offset < REG_END &&
	       offset != REG_STATUS;
}

void registers_write(struct pci_card *card, uint32_t offset, uint32_t value)
{
	struct card_state *state = &card->state;

	if (!is_writable(offset)) {
		card_misuse(card, "register %#x cannot be written", offset);
		return;
	}
	*card_register(card, offset) = value;

	switch (offset) {
	case REG_COMMANDS_SHAPE:
		start_queue(card, &state->commands, REG_COMMANDS_ADDR, value);
		break;
	case REG_COMPLETIONS_SHAPE:
		start_queue(card, &state->completions, REG_COMPLETIONS_ADDR,
			    value);
		break;
	case REG_ASYNC_SHAPE:
		start_queue(card, &state->async_events, REG_ASYNC_ADDR, value);
		break;
	case REG_COMMANDS_DOORBELL:
		admin_queue_run(card, value);
		break;
	case REG_INTERRUPT_MASK:
		interrupt_mask_changed(card);
		break;
	case REG_CONTROL:
		control(card, value);
		break;
	case REG_READ_REQUEST:
		send_register(card, value);
		break;
	case REG_EQ_DOORBELL:
		if (value & REG_EQ_DOORBELL_ARM)
			events_arm(card, value);
		break;
	default:
		break;
	}
}
