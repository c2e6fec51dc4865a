// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posts seeded random requests, good and bad, and prints every result,
 * descriptor and completion, so that two providers' output can be compared.
 * It leaves out request ids, which are the provider's own business, and the
 * fields of send completions that stock leaves unwritten.
 *
 * usage: transcript SEED ud|srd|wide classic|extended
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "efa_io.h"
#include "efasim.h"
#include "lib/rig.h"

enum {
	ROUNDS = 60,
	DEPTH = 64,
	MAX_LIST = 24,
	MEM_SIZE = 1 << 16,
	OPCODES = IBV_WR_RDMA_READ + 1,
};

/* Both runs give their memory this address, wherever it really is. */
static const uint64_t iova = 0x123400000000;

static struct rig_ep tx, rx;
static struct ibv_mr *tx_mr, *rx_mr;
static uint64_t seed, next_id;
static int sends, receives; /* posted and not yet polled */
static bool wide;

static uint32_t below(uint32_t limit)
{
	return rig_random(&seed) % limit;
}

static void print_descriptor(void *arg, enum efasim_tap_kind kind,
			     uint32_t qp_num, void *bytes, size_t length)
{
	union {
		struct efa_io_tx_meta send;
		struct efa_io_rx_desc recv;
		uint8_t bytes[EFA_IO_WQE_SIZE_WIDE];
	} copy;

	if (kind == EFASIM_TAP_COMPLETION)
		return;
	memcpy(&copy, bytes, length);
	if (kind == EFASIM_TAP_SEND) {
		copy.send.req_id = 0;
		memset(copy.send.req_id_ex, 0, sizeof(copy.send.req_id_ex));
		printf("send-descriptor %zu ctrl1 %02x ", length,
		       copy.send.ctrl1);
	} else {
		copy.recv.req_id = 0;
		printf("receive-descriptor ");
	}
	for (size_t i = 0; i < length; i++)
		printf("%02x", copy.bytes[i]);
	putchar('\n');
}

static struct ibv_sge random_sge(const struct ibv_mr *mr, uint32_t least,
				 uint32_t most)
{
	uint32_t length = least + below(most - least + 1);

	return (struct ibv_sge){ iova + below(MEM_SIZE - length), length,
				 mr->lkey };
}

static enum ibv_wr_opcode random_opcode(void)
{
	static const uint64_t needs[OPCODES] = {
		[IBV_WR_RDMA_WRITE] = IBV_QP_EX_WITH_RDMA_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] =
			IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM,
		[IBV_WR_RDMA_READ] = IBV_QP_EX_WITH_RDMA_READ,
	};
	/* One list in two is fit for ibv_post_send(). */
	bool rdma = !tx.attr.ud && (tx.attr.extended || next_id >> 32 & 1);
	enum ibv_wr_opcode opcode;

	do
		opcode = below(OPCODES);
	while (needs[opcode] & ~(rdma ? tx.card->srd_ops : 0));
	return opcode;
}

static void make_inline(struct rig_wr *wr)
{
	uint32_t left = tx.attr.cap.max_inline_data;

	wr->flags |= IBV_SEND_INLINE;
	wr->num_sge = 1 + below(RIG_MAX_SGE);
	for (int i = 0; i < wr->num_sge; i++) {
		wr->sge[i] = rig_sge(tx.mr, below(1000), below(left + 1));
		left -= wr->sge[i].length;
	}
}

/* For the provider to refuse, or for the card to fail. */
static void spoil(struct rig_wr *wr)
{
	switch (below(16)) {
	case 0:
		wr->flags |= IBV_SEND_FENCE;
		break;
	case 1:
		wr->flags &= ~IBV_SEND_INLINE;
		wr->num_sge = 3;
		break;
	case 2:
		make_inline(wr);
		wr->sge[0].length = tx.attr.cap.max_inline_data + 1;
		break;
	case 3 ... 5:
		wr->sge[0].lkey ^= 0x800000;
		break;
	case 6 ... 8:
		wr->rkey = rig_random(&seed);
		break;
	case 9 ... 11:
		wr->qkey = rig_random(&seed);
		break;
	default:
		wr->qp_num = 1000 + below(64000);
	}
}

static struct rig_wr random_request(void)
{
	struct rig_wr wr = rig_wr(&tx, random_opcode(), next_id++, 0, 0);
	bool send =
		wr.opcode == IBV_WR_SEND || wr.opcode == IBV_WR_SEND_WITH_IMM;

	wr.imm = rig_random(&seed);
	wr.rkey = rx_mr->rkey;
	wr.remote_addr = iova + below(MEM_SIZE / 2);
	wr.num_sge = send ? below(3) : 1;
	for (int i = 0; i < wr.num_sge; i++)
		wr.sge[i] = random_sge(tx_mr, 0, send ? 2000 : 20000);
	if (!below(3) && (send || (wide && wr.opcode != IBV_WR_RDMA_READ)))
		make_inline(&wr);
	if (!below(12))
		spoil(&wr);
	return wr;
}

static void post_random_list(void)
{
	struct rig_wr wrs[MAX_LIST];
	int count = 1 + below(MAX_LIST), posted, err;

	next_id += (uint64_t)(1 + below(1000)) << 32;
	for (int i = 0; i < count; i++)
		wrs[i] = random_request();
	err = rig_post(&tx, wrs, count, &posted);
	sends += posted;
	printf("post %d took %d errno %d\n", count, posted, err);
}

/* Every send finds a buffer that is big enough, so time plays no part. */
static void refill_receives(void)
{
	for (; receives < DEPTH; receives++) {
		struct ibv_sge sge[3];
		struct ibv_recv_wr wr = { next_id++, NULL, sge, 1 + below(3) };
		struct ibv_recv_wr *bad;

		for (int i = 0; i < wr.num_sge; i++)
			sge[i] = random_sge(
				rx_mr, i + 1 < wr.num_sge ? 0 : 4100, 5000);
		RIG_MUST(!ibv_post_recv(rx.qp, &wr, &bad));
	}
}

static int by_id(const void *a, const void *b)
{
	uint64_t first = ((const struct ibv_wc *)a)->wr_id;
	uint64_t second = ((const struct ibv_wc *)b)->wr_id;

	return (first > second) - (first < second);
}

static void print_completion(const struct ibv_wc *wc)
{
	printf("completion %" PRIx64 " status %d vendor %u qp %u opcode %d",
	       wc->wr_id, wc->status, wc->vendor_err, wc->qp_num, wc->opcode);
	printf(" flags %x", wc->wc_flags);
	if (wc->wc_flags & IBV_WC_WITH_IMM)
		printf(" imm %x", wc->imm_data);
	if (wc->opcode & IBV_WC_RECV)
		printf(" bytes %u from %u ah %u sl %u", wc->byte_len,
		       wc->src_qp, wc->slid, wc->sl);
	putchar('\n');
}

/* Sorted, since a provider may visit the sub-CQs in any order. */
static int drain(const struct rig_ep *ep)
{
	struct ibv_wc wc[2 * DEPTH];
	int count = 0, got;

	while ((got = rig_poll(ep->cq, ep->attr.extended, 7, wc + count))) {
		count += got;
		RIG_MUST(got > 0 && count <= DEPTH);
	}
	qsort(wc, count, sizeof(*wc), by_id);
	for (int i = 0; i < count; i++)
		print_completion(&wc[i]);
	return count;
}

static uint64_t checksum(const struct rig_ep *ep)
{
	const uint64_t *words = ep->mr->addr;
	uint64_t sum = 0;

	for (size_t i = 0; i < MEM_SIZE / sizeof(*words); i++)
		sum = (sum ^ words[i]) * 0x100000001b3 + (sum >> 32);
	return sum;
}

static struct ibv_mr *open_end(struct rig_ep *ep, struct rig_card *card,
			       const struct rig_ep_attr *attr)
{
	struct ibv_mr *mr;

	rig_ep_open(ep, card, attr);
	rig_fill(ep->mem, MEM_SIZE, rig_random(&seed));
	RIG_MUST(mr = ibv_reg_mr_iova2(card->pd, ep->mem, MEM_SIZE, iova,
				       card->access));
	return mr;
}

int main(int argc, char **argv)
{
	struct rig_ep_attr attr = { .cap = { DEPTH, DEPTH, 2, 3, 32 },
				    .mem_size = MEM_SIZE };
	struct rig_card card;

	RIG_MUST(argc == 4 && efasim_stop);
	seed = strtoull(argv[1], NULL, 0);
	attr.ud = !strcmp(argv[2], "ud");
	attr.extended = !strcmp(argv[3], "extended");
	wide = !strcmp(argv[2], "wide");
	if (wide) {
		attr.cap.max_inline_data = EFA_IO_INLINE_SIZE_WIDE;
		attr.efa.flags = EFADV_QP_FLAGS_INLINE_WRITE;
	}

	efasim_stop();
	efasim_tap(print_descriptor, NULL);
	rig_card_open(&card, 0);
	tx_mr = open_end(&tx, &card, &attr);
	rx_mr = open_end(&rx, &card, &attr);
	rig_ep_connect(&tx, rig_ep_address(&rx));
	for (int round = 0; round < ROUNDS; round++) {
		refill_receives();
		for (int lists = 1 + below(10); lists; lists--)
			post_random_list();
		efasim_step();
		RIG_MUST(drain(&tx) == sends);
		sends = 0;
		receives -= drain(&rx);
		printf("memory %" PRIx64 " %" PRIx64 "\n", checksum(&tx),
		       checksum(&rx));
	}

	RIG_MUST(!ibv_dereg_mr(tx_mr) && !ibv_dereg_mr(rx_mr));
	rig_ep_close(&tx);
	rig_ep_close(&rx);
	rig_card_close(&card);
	return 0;
}
