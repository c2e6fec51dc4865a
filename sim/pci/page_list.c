// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A page list is an array of 64-bit bus addresses. It comes in three forms:
 *
 *   inline    in the command itself
 *   direct    in one buffer
 *   indirect  in pieces of 4 KiB. Their addresses are in a chain of chunks,
 *             each of which ends with the admin_buffer of the next.
 *
 * The guest can change a list while we read it, so each word is read once.
 */
#include <string.h>
#include <sys/param.h>

#include "pci/page_list.h"

#define PIECE_ADDRESSES (CARD_PAGE_SIZE / sizeof(uint64_t))

struct reader {
	const struct admin_command *cmd;
	void **next;
	uint64_t pages_left;
	uint64_t page_size;
	/* The bytes of the region that are in pages yet to come. */
	uint64_t offset, length;
};

uint64_t page_list_length(const struct admin_reg_mr *mr)
{
	uint64_t last = mr->iova + mr->length - 1;

	return (last >> mr->page_shift) - (mr->iova >> mr->page_shift) + 1;
}

static uint64_t address_at(const uint8_t *list, size_t index)
{
	uint64_t addr;

	memcpy(&addr, list + index * sizeof(addr), sizeof(addr));
	return addr;
}

static const uint8_t *find_list(const struct reader *reader, uint64_t addr,
				uint64_t size)
{
	const uint8_t *list =
		guest_memory_at(&reader->cmd->card->memory, addr, size, 1);

	if (!list)
		admin_refuse(reader->cmd, EINVAL,
			     "its page list is outside guest memory");
	return list;
}

static int read_pages(struct reader *reader, const uint8_t *list,
		      uint64_t count)
{
	for (uint64_t i = 0; i < count; i++) {
		uint64_t page = address_at(list, i);
		uint64_t used =
			MIN(reader->length, reader->page_size - reader->offset);
		/* A large page may overhang guest memory where it is unused. */
		uint8_t *start =
			guest_memory_at(&reader->cmd->card->memory,
					page + reader->offset, used, 1);

		if (!start || page % reader->page_size)
			return admin_refuse(
				reader->cmd, EINVAL,
				"a page is misaligned, or outside guest memory");
		*reader->next++ = start - reader->offset;
		reader->pages_left--;
		reader->length -= used;
		reader->offset = 0;
	}
	return 0;
}

static int read_piece(struct reader *reader, uint64_t addr, uint64_t count)
{
	const uint8_t *list = find_list(reader, addr, count * sizeof(uint64_t));

	return list ? read_pages(reader, list, count) : EINVAL;
}

static int refuse_short(const struct reader *reader)
{
	return admin_refuse(reader->cmd, EINVAL,
			    "its page list is shorter than the region");
}

/* Every chunk must give pages, so a chain that loops still comes to an end. */
static int read_chain(struct reader *reader, struct admin_buffer link)
{
	while (reader->pages_left) {
		const uint8_t *chunk;
		size_t pieces;

		if (link.length < sizeof(uint64_t) + sizeof(link))
			return refuse_short(reader);
		chunk = find_list(reader, link.addr, link.length);
		if (!chunk)
			return EINVAL;

		pieces = (link.length - sizeof(link)) / sizeof(uint64_t);
		for (size_t i = 0; i < pieces && reader->pages_left; i++)
			if (read_piece(
				    reader, address_at(chunk, i),
				    MIN(reader->pages_left, PIECE_ADDRESSES)))
				return EINVAL;
		memcpy(&link, chunk + pieces * sizeof(uint64_t), sizeof(link));
	}
	return 0;
}

int page_list_read(const struct admin_command *cmd, void **pages)
{
	const struct admin_reg_mr *mr = &cmd->in.reg_mr;
	uint64_t page_size = 1ULL << mr->page_shift;
	uint64_t count = page_list_length(mr);
	struct reader reader = {
		.cmd = cmd,
		.next = pages,
		.pages_left = count,
		.page_size = page_size,
		.offset = mr->iova % page_size,
		.length = mr->length,
	};

	if (!(cmd->flags & ADMIN_HAS_BUFFER)) {
		if (count > ADMIN_INLINE_PAGES)
			return refuse_short(&reader);
		return read_pages(&reader, (const uint8_t *)mr->pages, count);
	}
	if (cmd->flags & ADMIN_INDIRECT)
		return read_chain(&reader, mr->list);
	if (mr->list.length / sizeof(uint64_t) < count)
		return refuse_short(&reader);
	return read_piece(&reader, mr->list.addr, count);
}
