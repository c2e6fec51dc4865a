// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Misuses the card, is refused by kernel and provider, and frees nothing. */
#include <errno.h>

#include "lib/rig.h"

int main(void)
{
	static struct rig_card card;
	static struct rig_ep ep;
	struct ibv_wc wc;
	struct rig_wr wr;

	rig_card_open(&card, 0);
	rig_ep_open(&ep, &card, &(struct rig_ep_attr){ .ud = true });
	rig_ep_connect(&ep, rig_ep_address(&ep));
	RIG_MUST(rig_qp_move(ep.qp, IBV_QPS_INIT) == EINVAL);
	RIG_MUST(!ibv_reg_dmabuf_mr(card.pd, 0, 1, 0, -1, 0) && errno == EBADF);
	RIG_MUST(!ibv_reg_dmabuf_mr(card.pd, 0, 1, 0, -1,
				    IBV_ACCESS_REMOTE_ATOMIC |
					    IBV_ACCESS_LOCAL_WRITE) &&
		 errno == EOPNOTSUPP);
	for (int i = 0; i < 3; i++)
		RIG_MUST(ibv_req_notify_cq(ep.qp->send_cq, 1) == EOPNOTSUPP);

	/* A UD receive needs room for 40 bytes before the message. */
	RIG_MUST(!rig_post_recv(&ep, 0, 4096, 8));
	wr = rig_wr(&ep, IBV_WR_SEND, 1, 0, 8);
	RIG_MUST(!rig_post(&ep, &wr, 1, NULL));
	rig_wait(&ep, 1, &wc);
	rig_wait(&ep, 1, &wc);
	return 0;
}
