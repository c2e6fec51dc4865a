// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: sim_holder COUNT
 *
 * Starts up to COUNT processes that each pass a message and keep their QP, and
 * says how many got one before the card refused.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/rig.h"

static bool gets_a_qp(struct rig_card *card)
{
	struct ibv_cq *cq = ibv_create_cq(card->context, 64, NULL, NULL, 0);
	struct ibv_qp_init_attr attr = { .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { 1, 1, 1, 1, 0 },
					 .qp_type = IBV_QPT_UD };
	struct ibv_qp *qp;

	RIG_MUST(cq);
	qp = ibv_create_qp(card->pd, &attr);
	RIG_MUST(qp ? !ibv_destroy_qp(qp) : errno == ENOMEM);
	return qp;
}

static bool take_place(void)
{
	static struct rig_card card;
	static struct rig_ep ep;
	struct ibv_wc wc[2];
	struct rig_wr wr;

	rig_card_open(&card, 0);
	if (!gets_a_qp(&card))
		return false;
	rig_ep_open(&ep, &card, &(struct rig_ep_attr){});
	rig_ep_connect(&ep, rig_ep_address(&ep));
	wr = rig_wr(&ep, IBV_WR_SEND, 1, 0, 100);
	RIG_MUST(!rig_post_recv(&ep, 2, 100, 100) &&
		 !rig_post(&ep, &wr, 1, NULL));
	rig_wait(&ep, 2, wc);
	RIG_MUST(!wc[0].status && !wc[1].status);
	return true;
}

int main(int argc, char **argv)
{
	int release[2], holders = 0, status;
	bool placed = true;

	RIG_MUST(argc == 2 && !pipe(release));
	while (placed && holders < strtol(argv[1], NULL, 10)) {
		int answer[2];

		RIG_MUST(!pipe(answer));
		if (!fork()) {
			close(release[1]);
			placed = take_place();
			RIG_MUST(write(answer[1], &placed, 1) == 1);
			_exit(read(release[0], &placed, 1) != 0);
		}
		close(answer[1]);
		RIG_MUST(read(answer[0], &placed, 1) == 1 && !close(answer[0]));
		holders += placed;
	}
	close(release[1]);
	while (wait(&status) > 0)
		RIG_MUST(!status);
	fprintf(stderr, "holders %d\n", holders);
	return EXIT_SUCCESS;
}
