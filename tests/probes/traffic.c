// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Through each interface: one message that arrives, and one that fails. */
#include "lib/rig.h"

int main(void)
{
	static struct rig_card card;
	static struct rig_ep eps[2];

	rig_card_open(&card, 0);
	for (int i = 0; i < 2; i++) {
		struct rig_ep *ep = &eps[i];
		struct ibv_wc wc[2];
		struct rig_wr wr;

		rig_ep_open(ep, &card, &(struct rig_ep_attr){ .extended = i });
		rig_ep_connect(ep, rig_ep_address(ep));
		wr = rig_wr(ep, IBV_WR_SEND, 100 * i + 2, 0, 8);
		RIG_MUST(!rig_post_recv(ep, 100 * i + 1, 64, 8));
		RIG_MUST(!rig_post(ep, &wr, 1, NULL));
		rig_wait(ep, 2, wc);
		wr.id++;
		wr.qkey++;
		RIG_MUST(!rig_post(ep, &wr, 1, NULL));
		rig_wait(ep, 1, wc);
	}
	return 0;
}
