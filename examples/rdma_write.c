// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The client writes 1 MiB into the server's memory. The write carries
 * immediate data, so the server gets a completion when all of it is there.
 *
 * RDMA over SRD needs the ibv_wr_ calls: struct ibv_send_wr has room for a
 * destination or for a remote address, and SRD needs both.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>

#include "srd.h"

enum {
	WORDS = 1 << 18
};

static uint32_t buffer[WORDS];

static void write_buffer(struct srd *srd)
{
	for (uint32_t i = 0; i < WORDS; i++)
		buffer[i] = ~i;
	ibv_wr_start(srd->qpx);
	ibv_wr_rdma_write_imm(srd->qpx, srd->peer.rkey, srd->peer.buffer,
			      htonl(WORDS));
	srd_wr_finish(srd, buffer, sizeof(buffer));
	srd_wr_complete(srd);
	srd_wait(srd->send_cq);
	printf("wrote %d words\n", WORDS);
}

static void check_buffer(struct srd *srd)
{
	uint32_t words = ntohl(srd_wait(srd->recv_cq).imm_data);

	if (words != WORDS)
		errx(1, "the write announced %u words", words);
	for (uint32_t i = 0; i < words; i++)
		if (buffer[i] != ~i)
			errx(1, "word %u is wrong", i);
	printf("checked %u words\n", words);
}

int main(int argc, char **argv)
{
	struct srd srd;

	srd_open(&srd, buffer, sizeof(buffer),
		 IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM);
	/* The immediate data uses up a receive, but puts nothing in it. */
	srd_post_recv(&srd, buffer, 0);
	if (srd_meet(&srd, argc, argv))
		check_buffer(&srd);
	else
		write_buffer(&srd);
	srd_close(&srd);
	return 0;
}
