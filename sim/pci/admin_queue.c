// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fetches admin commands, checks their framing, runs and completes them. */
#include <string.h>

#include "pci/admin.h"

#define SIZE_OF(member) sizeof(((union admin_request *)NULL)->member)

static const struct operation {
	const char *name;
	admin_handler *handler;
	size_t size;
} operations[ADMIN_NUM_OPCODES] = {
	/* clang-format off */
	[ADMIN_CREATE_QP] = { "create QP", admin_create_qp, SIZE_OF(create_qp) },
	[ADMIN_MODIFY_QP] = { "modify QP", admin_modify_qp, SIZE_OF(modify_qp) },
	[ADMIN_QUERY_QP] = { "query QP", admin_query_qp, SIZE_OF(handle) },
	[ADMIN_DESTROY_QP] = { "destroy QP", admin_destroy_qp, SIZE_OF(handle) },
	[ADMIN_CREATE_AH] = { "create AH", admin_create_ah, SIZE_OF(create_ah) },
	[ADMIN_DESTROY_AH] = { "destroy AH", admin_destroy_ah, SIZE_OF(destroy_ah) },
	[ADMIN_REG_MR] = { "register MR", admin_reg_mr, SIZE_OF(reg_mr) },
	[ADMIN_DEREG_MR] = { "deregister MR", admin_dereg_mr, SIZE_OF(handle) },
	[ADMIN_CREATE_CQ] = { "create CQ", admin_create_cq, SIZE_OF(create_cq) },
	[ADMIN_DESTROY_CQ] = { "destroy CQ", admin_destroy_cq, SIZE_OF(number) },
	[ADMIN_GET_FEATURE] = { "get feature", admin_get_feature, SIZE_OF(feature) },
	[ADMIN_SET_FEATURE] = { "set feature", admin_set_feature, SIZE_OF(feature) },
	[ADMIN_GET_STATS] = { "get statistics", admin_get_stats, SIZE_OF(get_stats) },
	[ADMIN_ALLOC_PD] = { "allocate PD", admin_alloc_pd, 0 },
	[ADMIN_DEALLOC_PD] = { "free PD", admin_dealloc_pd, SIZE_OF(number) },
	[ADMIN_ALLOC_UAR] = { "allocate UAR", admin_alloc_uar, 0 },
	[ADMIN_DEALLOC_UAR] = { "free UAR", admin_dealloc_uar, SIZE_OF(number) },
	[ADMIN_CREATE_EQ] = { "create EQ", admin_create_eq, SIZE_OF(create_eq) },
	[ADMIN_DESTROY_EQ] = { "destroy EQ", admin_destroy_eq, SIZE_OF(number) },
	[ADMIN_CREATE_COUNTER] =
		{ "create counter", admin_create_counter, SIZE_OF(create_counter) },
	[ADMIN_DESTROY_COUNTER] =
		{ "destroy counter", admin_destroy_counter, SIZE_OF(handle) },
	[ADMIN_ATTACH_COUNTER] =
		{ "attach counter", admin_attach_counter, SIZE_OF(attach_counter) },
	[ADMIN_MODIFY_COUNTER] =
		{ "modify counter", admin_modify_counter, SIZE_OF(modify_counter) },
	[ADMIN_DETACH_COUNTER] =
		{ "detach counter", admin_detach_counter, SIZE_OF(attach_counter) },
	/* clang-format on */
};

union entry {
	struct admin_header header;
	uint8_t bytes[ADMIN_WIDE_ENTRY_SIZE];
};

/* CRC-16/USB: the polynomial 0x8005, reflected, inverted before and after. */
uint16_t admin_crc(const void *bytes, size_t size)
{
	uint16_t crc = 0xffff;

	for (size_t i = 0; i < size; i++) {
		crc ^= ((const uint8_t *)bytes)[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xa001 : 0);
	}
	return ~crc;
}

static bool is_zero(const uint8_t *bytes, size_t size)
{
	while (size--)
		if (bytes[size])
			return false;
	return true;
}

/* Checks the header of @entry, and leaves what follows it in @cmd. */
static int unwrap(struct admin_command *cmd, union entry *entry, uint32_t size)
{
	struct admin_header *header = &entry->header;
	size_t start = offsetof(struct admin_header, crc);

	if (size == ADMIN_WIDE_ENTRY_SIZE) {
		uint16_t crc = header->crc;

		header->crc = 0;
		if (crc != admin_crc(entry, size))
			return admin_refuse(cmd, EBADMSG, "its CRC is wrong");
		if (!is_zero(header->reserved, sizeof(header->reserved)))
			return admin_refuse_reserved(cmd);
		start = sizeof(*header);
	}
	if (header->id & ~ADMIN_ID_MASK ||
	    header->flags & ~(ADMIN_PHASE | ADMIN_HAS_BUFFER | ADMIN_INDIRECT))
		return admin_refuse_reserved(cmd);

	cmd->flags = header->flags;
	memcpy(&cmd->in, entry->bytes + start, size - start);
	return 0;
}

static enum admin_status status_of(int error)
{
	switch (error) {
	case 0:
		return ADMIN_OK;
	case ENOMEM:
		return ADMIN_NO_RESOURCE;
	case ENOSYS:
		return ADMIN_BAD_OPCODE;
	case EOPNOTSUPP:
		return ADMIN_UNSUPPORTED;
	case EBADMSG:
		return ADMIN_MALFORMED;
	case EINVAL:
		return ADMIN_ILLEGAL_PARAMETER;
	default:
		return ADMIN_UNKNOWN_ERROR;
	}
}

static int dispatch(struct admin_command *cmd, uint8_t opcode)
{
	const struct operation *op;

	if (!opcode || opcode >= ADMIN_NUM_OPCODES)
		return admin_refuse(cmd, ENOSYS, "no such opcode exists");
	op = &operations[opcode];
	if (!op->handler)
		return admin_refuse(cmd, EOPNOTSUPP, "the card lacks it");

	cmd->name = op->name;
	if (!is_zero(cmd->in.bytes + op->size, sizeof(cmd->in) - op->size))
		return admin_refuse_reserved(cmd);
	return op->handler(cmd);
}

static void execute(struct pci_card *card, union entry *entry)
{
	struct admin_command cmd = { .card = card, .name = "admin command" };
	struct ring *completions = &card->state.completions;
	struct admin_completion done = {
		.id = entry->header.id & ADMIN_ID_MASK,
		.phase = ring_phase(completions),
	};
	int ret = unwrap(&cmd, entry, card->state.commands.entry_size);

	if (!ret)
		ret = dispatch(&cmd, entry->header.opcode);
	if (!ret)
		done.response = cmd.out;
	done.status = status_of(ret);
	if (*card_register(card, REG_VERSION) >= ADMIN_VERSION_COMPLETION_CRC)
		done.crc = admin_crc(&done, sizeof(done));

	nic_host_count(card->host, 0, NIC_STAT_submitted_cmds, 1);
	nic_host_count(card->host, 0, NIC_STAT_completed_cmds, 1);
	nic_host_count(card->host, 0, NIC_STAT_cmds_err, ret != 0);
	ring_push(completions, &done, &done.phase);
	card_admin_interrupt(card, REG_COMPLETIONS_SHAPE);
}

void admin_queue_run(struct pci_card *card, uint16_t posted)
{
	struct ring *commands = &card->state.commands;
	uint16_t pending = posted - commands->position;

	if (*card_register(card, REG_STATUS) & REG_STATUS_FATAL)
		return;
	if (!commands->entries || !card->state.completions.entries) {
		card_fail(card, "the admin doorbell rang before set-up");
		return;
	}
	if (pending > commands->depth) {
		card_fail(card, "the admin doorbell overran its queue");
		return;
	}

	while (pending--) {
		uint8_t phase = ring_phase(commands);
		union entry entry;

		ring_pop(commands, &entry);
		if ((entry.header.flags & ADMIN_PHASE) != phase) {
			card_fail(card, "an admin command has the wrong phase");
			return;
		}
		execute(card, &entry);
	}
}
