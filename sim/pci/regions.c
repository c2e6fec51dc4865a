// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The commands for memory regions. Keeps each one's pages for the nic. */
#include <search.h>
#include <stdlib.h>

#include "pci/page_list.h"

enum {
	MAX_PAGE_SHIFT = 31,
	/*
	 * In all regions together. A guest may list one page many times, so
	 * only this bounds the memory that it makes us spend: 256 MiB.
	 */
	MAX_PAGES = 1 << 25,
	ALL_ACCESS = NIC_ACCESS_LOCAL_WRITE | NIC_ACCESS_REMOTE_WRITE |
		     NIC_ACCESS_REMOTE_READ,
};

struct region {
	uint32_t key;
	uint32_t num_pages;
	void *pages[];
};

static int compare_keys(const void *a, const void *b)
{
	const struct region *left = a, *right = b;

	return (left->key > right->key) - (left->key < right->key);
}

static int check_region(const struct admin_command *cmd)
{
	const struct admin_reg_mr *in = &cmd->in.reg_mr;

	if (in->reserved || in->reserved2 || in->access & ~ALL_ACCESS ||
	    in->page_shift & ~ADMIN_MR_PAGE_SHIFT_MASK)
		return admin_refuse_reserved(cmd);
	if (in->page_shift < CARD_PAGE_SHIFT || in->page_shift > MAX_PAGE_SHIFT)
		return admin_refuse(cmd, EINVAL, "no such page size exists");
	if (!in->length || in->length - 1 > UINT64_MAX - in->iova)
		return admin_refuse(cmd, EINVAL,
				    "it is empty, or its addresses wrap round");
	if (page_list_length(in) > MAX_PAGES - cmd->card->state.region_pages)
		return admin_refuse(cmd, ENOMEM,
				    "the card can hold no more pages");
	return 0;
}

static int add_region(struct admin_command *cmd, struct region *region)
{
	const struct admin_reg_mr *in = &cmd->in.reg_mr;
	const struct nic_mr_attr attr = {
		.pdn = in->pdn,
		.access = in->access,
		.iova = in->iova,
		.length = in->length,
		.pages = region->pages,
		.page_shift = in->page_shift,
	};
	struct pci_card *card = cmd->card;
	int ret = page_list_read(cmd, region->pages);

	if (!ret)
		ret = nic_reg_mr(card->nic, &attr, &region->key);
	if (ret)
		return ret;
	if (!tsearch(region, &card->state.regions, compare_keys)) {
		nic_dereg_mr(card->nic, region->key);
		return ENOMEM;
	}
	card->state.region_pages += region->num_pages;
	cmd->out.mr = (struct admin_mr_registered){
		.lkey = region->key,
		.rkey = region->key,
		.valid_paths = 1 | card->model->rdma_read << 1 |
			       card->model->rdma_write << 2,
		.paths = { 1, 2, 3 },
	};
	return 0;
}

int admin_reg_mr(struct admin_command *cmd)
{
	struct region *region;
	uint32_t num_pages;
	int ret = check_region(cmd);

	if (ret)
		return ret;
	num_pages = page_list_length(&cmd->in.reg_mr);
	region = malloc(sizeof(*region) + num_pages * sizeof(void *));
	if (!region)
		return ENOMEM;
	region->num_pages = num_pages;

	ret = add_region(cmd, region);
	if (ret)
		free(region);
	return ret;
}

int admin_dereg_mr(struct admin_command *cmd)
{
	const struct region wanted = { .key = cmd->in.handle };
	struct card_state *state = &cmd->card->state;
	struct region **found = tfind(&wanted, &state->regions, compare_keys);
	struct region *region;
	int ret;

	if (!found)
		return admin_refuse(cmd, EINVAL, "no such key exists");
	region = *found;
	ret = nic_dereg_mr(cmd->card->nic, region->key);
	if (ret)
		return ret;

	tdelete(region, &state->regions, compare_keys);
	state->region_pages -= region->num_pages;
	free(region);
	return 0;
}

void regions_free(struct pci_card *card)
{
	tdestroy(card->state.regions, free);
}
