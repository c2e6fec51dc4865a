// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fuzzes the provider's set-up: the input spoils the kernel's replies, and then
 * whatever the provider made of them is used.
 */
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "fuzz/driver.h"
#include "robust/imports.h"

static void spoil(const struct ib_uverbs_attr *attr)
{
	uint8_t *reply = (uint8_t *)(uintptr_t)attr->data;

	for (int edits = driver_take(1) % 4; attr->len && edits; edits--) {
		size_t width = 1 << driver_take(1) % 4;
		size_t offset = driver_take(1) % attr->len & -width;
		uint64_t value = driver_take(width);

		if (offset + width <= attr->len)
			memcpy(reply + offset, &value, width);
	}
}

/* Other generic replies hold handles, without which nothing could be freed. */
static bool is_fair_game(const struct ib_uverbs_ioctl_hdr *command,
			 const struct ib_uverbs_attr *attr)
{
	if (attr->attr_id == UVERBS_ATTR_UHW_OUT)
		return true;
	if (command->object_id == UVERBS_OBJECT_QP)
		return command->method_id == UVERBS_METHOD_QP_CREATE &&
		       attr->attr_id == UVERBS_ATTR_CREATE_QP_RESP_QP_NUM;
	return command->object_id == UVERBS_OBJECT_DEVICE &&
	       command->method_id == UVERBS_METHOD_INVOKE_WRITE &&
	       attr->attr_id == UVERBS_ATTR_CORE_OUT &&
	       attr->len >= sizeof(struct ib_uverbs_query_device_resp);
}

static int spoiling_ioctl(int fd, unsigned long request,
			  struct ib_uverbs_ioctl_hdr *command)
{
	if (ioctl(fd, request, command))
		return -1;
	for (int i = 0; i < command->num_attrs; i++)
		if (is_fair_game(command, &command->attrs[i]))
			spoil(&command->attrs[i]);
	return 0;
}

/* Whatever depth the provider offers must fit its formats. */
static void query_limits(struct rig_card *card)
{
	struct efadv_sq_depth_attr sq = {};
	struct efadv_rq_depth_attr rq = {};

	RIG_MUST(!ibv_query_device(card->context, &card->attr));
	RIG_MUST(!efadv_query_device(card->context, &card->efa,
				     sizeof(card->efa)));
	RIG_MUST((unsigned int)efadv_get_max_sq_depth(card->context, &sq,
						      sizeof(sq)) <= 1 << 15);
	RIG_MUST((unsigned int)efadv_get_max_rq_depth(card->context, &rq,
						      sizeof(rq)) <= 1 << 15);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* It stays open, so that the simulator need not start anew each time.
	 */
	static struct rig_ep keeper;
	static struct rig_card honest;
	struct driver driver = {};
	struct rig_card *card = &driver.card;

	if (!honest.context) {
		rig_card_open(&honest, 0);
		rig_ep_open(&keeper, &honest, &(struct rig_ep_attr){});
		RIG_MUST(imports_replace(IMPORTS_IBVERBS, "ioctl",
					 spoiling_ioctl));
	}
	driver_start(data, size);
	*card = honest;
	card->context = ibv_open_device(honest.context->device);
	if (!card->context) {
		RIG_MUST(errno == EPROTO || errno == EOPNOTSUPP);
		return 0;
	}
	query_limits(card);
	RIG_MUST(card->pd = ibv_alloc_pd(card->context));
	RIG_MUST(driver.ah = rig_ah_try(card->pd, &card->gid));
	RIG_MUST(driver.channel = ibv_create_comp_channel(card->context));
	driver_run(&driver);
	RIG_MUST(!ibv_destroy_comp_channel(driver.channel));
	RIG_MUST(!ibv_destroy_ah(driver.ah));
	rig_card_close(card);
	return 0;
}
