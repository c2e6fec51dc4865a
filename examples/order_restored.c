// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sends a text to itself, a letter at a time, each with its position as
 * immediate data. This is the corrected twin of order_assumed.c.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "srd.h"

#define TEXT "SRD may reorder."
enum {
	LENGTH = sizeof(TEXT) - 1
};

static struct {
	char out[LENGTH], in[LENGTH];
} buffer = { .out = TEXT };

int main(void)
{
	char text[LENGTH + 1] = "";
	struct srd srd;

	srd_open(&srd, &buffer, sizeof(buffer), IBV_QP_EX_WITH_SEND_WITH_IMM);
	srd_connect(&srd, &srd.self);
	for (int i = 0; i < LENGTH; i++)
		srd_post_recv(&srd, &buffer.in[i], 1);

	ibv_wr_start(srd.qpx);
	for (int i = 0; i < LENGTH; i++) {
		ibv_wr_send_imm(srd.qpx, htonl(i));
		srd_wr_finish(&srd, &buffer.out[i], 1);
	}
	srd_wr_complete(&srd);

	for (int i = 0; i < LENGTH; i++) {
		struct ibv_wc wc = srd_wait(srd.recv_cq);

		text[ntohl(wc.imm_data)] = *(char *)(uintptr_t)wc.wr_id;
		srd_wait(srd.send_cq);
	}
	puts(text);
	srd_close(&srd);
	return strcmp(text, TEXT) != 0;
}
