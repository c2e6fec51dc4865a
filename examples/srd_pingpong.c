// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Two hosts pass a counter back and forth over SRD, and each adds one. */
#include <err.h>
#include <stdio.h>

#include "srd.h"

enum {
	ROUNDS = 1000
};

static struct {
	unsigned int in, out;
} message;

static void send_value(struct srd *srd, unsigned int value)
{
	message.out = value;
	ibv_wr_start(srd->qpx);
	ibv_wr_send(srd->qpx);
	srd_wr_finish(srd, &message.out, sizeof(message.out));
	srd_wr_complete(srd);
	/* The buffer is the card's until the send has completed. */
	srd_wait(srd->send_cq);
}

static void expect_value(struct srd *srd, unsigned int value)
{
	srd_wait(srd->recv_cq);
	if (message.in != value)
		errx(1, "received %u instead of %u", message.in, value);
	/* Before we answer, so that the next message finds a receive. */
	srd_post_recv(srd, &message.in, sizeof(message.in));
}

int main(int argc, char **argv)
{
	struct srd srd;
	bool server;

	srd_open(&srd, &message, sizeof(message), IBV_QP_EX_WITH_SEND);
	srd_post_recv(&srd, &message.in, sizeof(message.in));
	server = srd_meet(&srd, argc, argv);

	for (unsigned int value = 1; value <= 2 * ROUNDS; value++) {
		if (value % 2 == server)
			expect_value(&srd, value);
		else
			send_value(&srd, value);
	}
	printf("%d round trips\n", ROUNDS);
	srd_close(&srd);
	return 0;
}
