// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A caller that keeps the rules, and a card that keeps none. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "efa_io.h"
#include "efasim.h"
#include "fuzz/driver.h"
#include "robust/imports.h"

enum {
	LARGEST_MAPPING = 1 << 22,
	MAX_LIST = 80,
	MAX_RINGS = 32,
};

#define WR_ID 0x1d1d1d1d1d1d1d1dULL

static const uint8_t *input, *input_end;
static int mappings;
static struct ring {
	struct efa_io_cqe *entries;
	size_t size, next;
} rings[MAX_RINGS];
static int ring_count;

static struct ibv_cq_ex *cq;
static struct rig_ep eps[DRIVER_QPS];

uint64_t driver_take(size_t bytes)
{
	uint64_t value = 0;

	if (bytes > input_end - input)
		bytes = input_end - input;
	memcpy(&value, input, bytes);
	input += bytes;
	return value;
}

/* From the heap, so that AddressSanitizer knows where each mapping ends. */
static void *fake_mmap(void *at, size_t size, int prot, int flags, int fd,
		       off_t key)
{
	void *memory;

	if (!size || size > LARGEST_MAPPING) {
		errno = EINVAL;
		return MAP_FAILED;
	}
	RIG_MUST(!posix_memalign(&memory, 64, size));
	mappings++;
	if (prot == PROT_READ) {
		RIG_MUST(ring_count < MAX_RINGS);
		rings[ring_count++] =
			(struct ring){ memset(memory, 0, size),
				       size / EFA_IO_CQE_SIZE, 0 };
	}
	return memory;
}

static int fake_munmap(void *memory, size_t size)
{
	for (int i = 0; i < ring_count; i++)
		if (rings[i].entries == memory)
			rings[i] = rings[--ring_count];
	mappings--;
	free(memory);
	return 0;
}

void driver_start(const uint8_t *data, size_t size)
{
	if (!input) {
		RIG_MUST(efasim_stop);
		efasim_stop();
		RIG_MUST(imports_replace(IMPORTS_PROVIDER, "mmap", fake_mmap));
		RIG_MUST(imports_replace(IMPORTS_PROVIDER, "munmap",
					 fake_munmap));
		/* The symbolizer could not load an instrumented provider. */
		unsetenv("LD_PRELOAD");
	}
	input = data;
	input_end = data + size;
}

/* The id in a queue's first descriptor, which has that queue's generation. */
static uint16_t first_id(const struct rig_ep *ep, uint8_t entry_flags)
{
	struct efadv_wq_attr sq, rq;

	RIG_MUST(!efadv_query_qp_wqs(ep->qp, &sq, &rq, sizeof(sq)));
	if (entry_flags & EFA_IO_SEND_QUEUE << EFA_IO_CQE_QUEUE_SHIFT ||
	    !rq.buffer)
		return ((struct efa_io_tx_meta *)sq.buffer)->req_id;
	return ((struct efa_io_rx_desc *)rq.buffer)->req_id;
}

/* Any bytes at all; but most are worth reading only with a live QP's number. */
static void write_entries(const struct rig_ep *ep, uint8_t choice)
{
	struct ring *ring = &rings[driver_take(1) % ring_count];
	uint64_t words[4] = { driver_take(8) };
	struct efa_io_cqe entry;

	for (int i = 1; i < 4 && choice & 1; i++)
		words[i] = driver_take(8);
	memcpy(&entry, words, sizeof(entry));
	if (choice & 2)
		entry.qp_num = ep->qp->qp_num;
	if (choice & 16)
		entry.req_id ^= first_id(ep, entry.flags);
	if (choice & 4)
		ring->next = driver_take(2);
	for (int count = 1 << (choice >> 5); count--; ring->next++) {
		ring->entries[ring->next % ring->size] = entry;
		ring->entries[ring->next % ring->size].flags ^=
			ring->next / ring->size % 2;
		entry.req_id += !!(choice & 8);
	}
}

static void post_sends(struct rig_ep *ep, uint8_t choice)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_READ,
		IBV_WR_RDMA_WRITE_WITH_IMM
	};
	static uint8_t data[256];
	int count = 1 + driver_take(1) % MAX_LIST, err;
	uint8_t signalled = driver_take(1), length = driver_take(1);
	struct rig_wr wrs[MAX_LIST];

	for (int i = 0; i < count; i++)
		wrs[i] = (struct rig_wr){
			.id = WR_ID,
			.opcode = opcodes[choice & 3],
			.flags = (signalled >> i % 8 & 1) * IBV_SEND_SIGNALED |
				 (choice & 4 ? IBV_SEND_INLINE : 0),
			.num_sge = choice >> 6,
			.sge = { [0 ... 2] = { (uintptr_t)data, length, 1 } },
			.ah = ep->ah,
		};
	ep->attr.extended = choice & 8;
	err = rig_post(ep, wrs, count, NULL);
	RIG_MUST(!err || err == EINVAL || err == ENOMEM);
}

static void post_receives(struct rig_ep *ep, uint8_t choice)
{
	struct ibv_sge sges[3] = {};
	struct ibv_recv_wr wr = { WR_ID, NULL, sges, choice & 3 }, *bad;
	int err = 0;

	for (int left = choice >> 2; !err && left >= 0; left--)
		err = ibv_post_recv(ep->qp, &wr, &bad);
	RIG_MUST(!err || err == EINVAL || err == ENOMEM);
}

static bool is_live(uint32_t qp_num)
{
	for (int i = 0; i < DRIVER_QPS; i++)
		if (eps[i].qp && eps[i].qp->qp_num == qp_num)
			return true;
	return false;
}

static void poll_entries(uint8_t choice)
{
	struct efadv_cq *dv = efadv_cq_from_ibv_cq_ex(cq);
	int wanted = choice >> 2, got;
	struct ibv_wc wc[wanted ?: 1];
	union ibv_gid gid;

	got = rig_poll(cq, choice & 1, wanted, wc);
	RIG_MUST(got >= 0 && got <= wanted);
	for (int i = 0; i < got; i++) {
		RIG_MUST(is_live(wc[i].qp_num));
		RIG_MUST(wc[i].status <= IBV_WC_GENERAL_ERR);
		RIG_MUST(!wc[i].status == !wc[i].vendor_err);
	}
	if (choice & 2 && !ibv_start_poll(cq, &(struct ibv_poll_cq_attr){})) {
		got = efadv_wc_read_sgid(dv, &gid);
		RIG_MUST(!got || got == -ENOENT);
		if (efadv_wc_is_unsolicited(dv) &&
		    ibv_wc_read_opcode(cq) & IBV_WC_RECV)
			RIG_MUST(!cq->wr_id);
		ibv_end_poll(cq);
	}
}

static void create_qp(struct driver *driver, struct rig_ep *ep)
{
	uint8_t choice = driver_take(1);

	*ep = (struct rig_ep){
		.card = &driver->card,
		.attr = { .ud = choice & 1,
			  .sig_all = choice & 2,
			  .efa.flags = choice >> 2 & 3,
			  .cap = { .max_send_sge = 2,
				   .max_recv_sge = choice >> 4 & 3,
				   .max_inline_data = (choice >> 6) * 26 } },
		.pd = driver->card.pd,
		.cq = cq,
		.ah = driver->ah,
	};
	ep->attr.cap.max_send_wr = driver_take(1) % 70;
	ep->attr.cap.max_recv_wr = driver_take(1) % 70;
	if (!rig_ep_create_qp(ep))
		rig_qp_start(ep->qp, -1);
}

static void act(struct driver *driver)
{
	uint8_t action = driver_take(1), choice = driver_take(1);
	struct rig_ep *ep = &eps[(action >> 4) % DRIVER_QPS];

	if (!ep->qp)
		return create_qp(driver, ep);
	switch (action & 15) {
	case 0 ... 3:
		return write_entries(ep, choice);
	case 4 ... 7:
		return poll_entries(choice);
	case 8 ... 10:
		return post_sends(ep, choice);
	case 11 ... 12:
		return post_receives(ep, choice);
	case 13:
		RIG_MUST(!rig_qp_move(ep->qp, IBV_QPS_RESET));
		return rig_qp_start(ep->qp, -1);
	case 14:
		return rig_ep_destroy_qp(ep);
	default:
		ibv_req_notify_cq(ibv_cq_ex_to_cq(cq), 0);
	}
}

void driver_run(struct driver *driver)
{
	uint8_t choice = driver_take(1);
	struct efadv_cq_init_attr efa = {
		.wc_flags = choice & 1 ? EFADV_WC_EX_WITH_SGID : 0,
	};
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 1 << (choice >> 5),
		.channel = choice & 2 ? driver->channel : NULL,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
	};

	cq = efadv_create_cq(driver->card.context, &attr, &efa, sizeof(efa));
	if (cq) {
		while (input < input_end)
			act(driver);
		for (int i = 0; i < DRIVER_QPS; i++)
			if (eps[i].qp)
				rig_ep_destroy_qp(&eps[i]);
		RIG_MUST(!ibv_destroy_cq(ibv_cq_ex_to_cq(cq)));
	}
	RIG_MUST(!mappings);
}
