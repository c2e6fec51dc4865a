// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Prints a word for each feature that the card has through this provider. */
#include <errno.h>
#include <stdio.h>

#include "efa_io.h"
#include "lib/rig.h"

static bool has_events(struct ibv_context *context)
{
	struct ibv_comp_channel *channel = ibv_create_comp_channel(context);
	struct ibv_cq *cq;

	RIG_MUST(channel);
	cq = ibv_create_cq(context, 32, NULL, channel, 0);
	RIG_MUST(cq ? !ibv_destroy_cq(cq) : errno == EOPNOTSUPP);
	RIG_MUST(!ibv_destroy_comp_channel(channel));
	return cq;
}

static void feature(const char *word, bool present)
{
	if (present)
		printf(" %s", word);
}

int main(void)
{
	struct rig_card card;

	rig_card_open(&card, 0);
	feature("read", card.srd_ops & IBV_QP_EX_WITH_RDMA_READ);
	feature("write", card.srd_ops & IBV_QP_EX_WITH_RDMA_WRITE);
	feature("events", has_events(card.context));
	feature("wide", card.efa.inline_buf_size_ex >= EFA_IO_INLINE_SIZE_WIDE);
	feature("unsolicited",
		card.efa.device_caps &
			EFADV_DEVICE_ATTR_CAPS_UNSOLICITED_WRITE_RECV);
	feature("scatter", card.efa.max_rq_sge >= 3);
	printf("\n");
	rig_card_close(&card);
	return 0;
}
