// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Cards, memory regions and address handles. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/rig.h"

static int by_name(const void *a, const void *b)
{
	return strverscmp(ibv_get_device_name(*(struct ibv_device **)a),
			  ibv_get_device_name(*(struct ibv_device **)b));
}

void rig_card_open(struct rig_card *card, int index)
{
	int count = 0;
	struct ibv_device **list = ibv_get_device_list(&count);

	RIG_MUST(list && index < count);
	/* Without netlink, libibverbs lists them as readdir() does. */
	qsort(list, count, sizeof(*list), by_name);
	*card = (struct rig_card){
		.context = ibv_open_device(list[index]),
		.access = IBV_ACCESS_LOCAL_WRITE,
		.srd_ops = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
	};
	ibv_free_device_list(list);
	RIG_MUST(card->context);
	RIG_MUST(!ibv_query_device(card->context, &card->attr));
	RIG_MUST(!efadv_query_device(card->context, &card->efa,
				     sizeof(card->efa)));
	RIG_MUST(!ibv_query_gid(card->context, 1, 0, &card->gid));
	RIG_MUST(card->pd = ibv_alloc_pd(card->context));

	if (card->efa.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ) {
		card->access |= IBV_ACCESS_REMOTE_READ;
		card->srd_ops |= IBV_QP_EX_WITH_RDMA_READ;
	}
	if (card->efa.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE) {
		card->access |= IBV_ACCESS_REMOTE_WRITE;
		card->srd_ops |= IBV_QP_EX_WITH_RDMA_WRITE |
				 IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	}
}

void rig_card_close(struct rig_card *card)
{
	RIG_MUST(!ibv_dealloc_pd(card->pd));
	RIG_MUST(!ibv_close_device(card->context));
}

struct ibv_mr *rig_mr_create(struct ibv_pd *pd, size_t size,
			     unsigned int access)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr;

	RIG_MUST(pages != MAP_FAILED);
	RIG_MUST(mr = ibv_reg_mr(pd, pages, size, access));
	return mr;
}

void rig_mr_destroy(struct ibv_mr *mr)
{
	void *pages = mr->addr;
	size_t size = mr->length;

	RIG_MUST(!ibv_dereg_mr(mr));
	RIG_MUST(!munmap(pages, size));
}

struct ibv_sge rig_sge(const struct ibv_mr *mr, size_t offset, uint32_t length)
{
	return (struct ibv_sge){ .addr = (uintptr_t)mr->addr + offset,
				 .length = length,
				 .lkey = mr->lkey };
}

struct ibv_ah *rig_ah_try(struct ibv_pd *pd, const union ibv_gid *gid)
{
	struct ibv_ah_attr attr = { .grh.dgid = *gid,
				    .is_global = 1,
				    .port_num = 1 };

	return ibv_create_ah(pd, &attr);
}
