// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A card for fuzzers to drive. Each ring is an allocation of its own, for
 * AddressSanitizer to guard. Regions lie between margins that hold a byte which
 * no payload does.
 */
#include <stdlib.h>
#include <string.h>

#include "fuzz/sim.h"

enum {
	MARGIN = 12288,
	PAGE_SHIFT = 12,
	PAGES = (REGION_SIZE >> PAGE_SHIFT) + 1,
	FILL = 0x5a,
	MARGIN_FILL = 0xa5,
};

struct sim_card driven;
static void *cq_ring, *pages[PAGES];
static uint64_t counter_cell;
static _Alignas(1 << PAGE_SHIFT) struct {
	uint8_t before[MARGIN], inside[REGION_SIZE];
	uint8_t after[(PAGES << PAGE_SHIFT) - REGION_SIZE + MARGIN];
} memory[REGIONS], pristine;

static void ignore_event(void *cookie, uint16_t cqn)
{
}

static void count(void *arg, enum efasim_tap_kind kind, uint32_t qpn,
		  void *bytes, size_t length)
{
	const struct efa_io_cqe *cqe = bytes;

	MUST(qpn < QPS);
	if (kind == EFASIM_TAP_SEND)
		driven.qps[qpn].fetched++;
	if (kind == EFASIM_TAP_COMPLETION &&
	    (cqe->flags & EFA_IO_CQE_QUEUE_MASK) ==
		    EFA_IO_SEND_QUEUE << EFA_IO_CQE_QUEUE_SHIFT)
		MUST(++driven.qps[qpn].completed <= driven.qps[qpn].fetched);
}

void card_close(void)
{
	if (driven.nic)
		nic_close(driven.nic);
	driven.nic = NULL;
}

static void open_card(void)
{
	static const struct nic_callbacks callbacks = { .cq_event =
								ignore_event };

	MUST(driven.nic = nic_open(sim_host(), 0, &callbacks));
	if (!pages[0])
		atexit(card_close);
	nic_set_stopped(driven.nic, true);
	nic_set_tap(driven.nic, count, NULL);
	nic_host_gid(sim_host(), 0, driven.gid);
	memset(&pristine, MARGIN_FILL, sizeof(pristine));
	memset(pristine.inside, FILL, REGION_SIZE);
	for (int i = 0; i < REGIONS; i++)
		memory[i] = pristine;
	for (int i = 0; i < PAGES; i++)
		pages[i] = memory[REGION_PAGES].inside +
			   ((i < 2 ? 1 - i : i) << PAGE_SHIFT);
}

static void add_regions(void)
{
	uint16_t other;

	MUST(!nic_alloc_pd(driven.nic, &other));
	for (int i = 0; i < REGIONS; i++) {
		struct nic_mr_attr attr = {
			.pdn = i == REGION_OTHER_PD ? other : driven.pdn,
			.access = NIC_ACCESS_REMOTE_READ,
			.iova = (i + 1) << 20,
			.length = REGION_SIZE,
			.base = memory[i].inside,
			.pages = i == REGION_PAGES ? pages : NULL,
			.page_shift = PAGE_SHIFT,
		};

		if (i != REGION_READ_ONLY)
			attr.access |= NIC_ACCESS_LOCAL_WRITE |
				       NIC_ACCESS_REMOTE_WRITE;
		driven.regions[i].addr = attr.iova;
		MUST(!nic_reg_mr(driven.nic, &attr, &driven.regions[i].key));
	}
	MUST(!nic_dereg_mr(driven.nic, driven.regions[REGION_GONE].key));
}

static void set_state(const struct sim_qp *qp, enum nic_qp_state state,
		      uint8_t rnr_retry)
{
	struct nic_qp_params params = { .state = state,
					.qkey = QKEY,
					.rnr_retry = rnr_retry };

	MUST(!nic_modify_qp(driven.nic, qp->qpn,
			    NIC_QP_STATE | NIC_QP_QKEY | NIC_QP_RNR_RETRY,
			    &params));
}

static void add_qp(int i, uint16_t uarn, uint16_t cqn)
{
	size_t wqe_size = i == 2 ? EFA_IO_WQE_SIZE_WIDE : EFA_IO_WQE_SIZE;
	struct nic_qp_attr attr = {
		.uarn = uarn,
		.pdn = driven.pdn,
		.send_cqn = cqn,
		.recv_cqn = cqn,
		.srd = i > 0,
		.req_id_64 = i == 2,
		.unsolicited_write_recv = i == 3,
		.sq_ring = calloc(DEPTH, wqe_size),
		.sq_ring_size = DEPTH * wqe_size,
		.sq_depth = DEPTH,
		.rq_ring = calloc(DEPTH, sizeof(struct efa_io_rx_desc)),
		.rq_ring_size = DEPTH * sizeof(struct efa_io_rx_desc),
	};
	struct nic_qp_result result;

	MUST(!nic_create_qp(driven.nic, &attr, &result));
	driven.qps[i] = (struct sim_qp){
		.qpn = result.qpn,
		.wqe_size = wqe_size,
		.sq = attr.sq_ring,
		.rq = attr.rq_ring,
		.sq_doorbell = &driven.doorbells[result.sq_db_offset / 4],
		.rq_doorbell = &driven.doorbells[result.rq_db_offset / 4],
	};
	set_state(&driven.qps[i], NIC_QPS_RTS, i);
}

void card_begin(void)
{
	struct nic_cq_attr attr = { .ring = calloc(DEPTH, EFA_IO_CQE_SIZE),
				    .entry_size = EFA_IO_CQE_SIZE,
				    .depth = DEPTH,
				    .sub_cqs = 1,
				    .events = true,
				    .sgid = true };
	struct nic_cq_result cq;
	uint16_t counter;

	if (!driven.nic)
		open_card();
	cq_ring = attr.ring;
	MUST(!nic_alloc_uar(driven.nic, driven.doorbells, &attr.uarn));
	MUST(!nic_alloc_pd(driven.nic, &driven.pdn));
	MUST(!nic_create_ah(driven.nic, driven.pdn, driven.gid, &driven.ahn));
	MUST(!nic_create_cq(driven.nic, &attr, &cq));
	driven.cq_doorbell = &driven.doorbells[cq.db_offset / 4];
	add_regions();
	for (int i = 0; i < QPS; i++)
		add_qp(i, attr.uarn, cq.cqn);
	MUST(!nic_create_event_counter(driven.nic, &counter_cell, &counter));
	MUST(!nic_attach_event_counter(driven.nic, counter, driven.qps[2].qpn,
				       (1 << NIC_COUNT_OPS) - 1, false));
}

void card_end(void)
{
	for (int i = 0; i < QPS; i++) {
		set_state(&driven.qps[i], NIC_QPS_ERR, 0);
		MUST(driven.qps[i].completed == driven.qps[i].fetched);
	}
	nic_step(driven.nic, false);
	nic_reset(driven.nic);
	for (int i = 0; i < QPS; i++) {
		free(driven.qps[i].sq);
		free(driven.qps[i].rq);
	}
	free(cq_ring);
	/* A write to a closed region shows, since these hold other bytes. */
	memset(memory[REGION_OPEN].inside, 1, REGION_SIZE);
	memset(memory[REGION_PAGES].inside, 2, REGION_SIZE);
	for (int i = 0; i < REGIONS; i++) {
		MUST(!memcmp(memory[i].before, pristine.before, MARGIN));
		MUST(!memcmp(memory[i].after, pristine.after,
			     sizeof(pristine.after)));
		MUST(i <= REGION_PAGES ||
		     !memcmp(memory[i].inside, pristine.inside, REGION_SIZE));
	}
}

struct efa_io_buf choose_buffer(void)
{
	uint64_t choice = take(1);
	struct efa_io_buf buf = driven.regions[choice % 8 % REGIONS];

	buf.length = take(choice & 8 ? 2 : 1);
	if (choice & 16)
		buf.addr += REGION_SIZE - buf.length;
	if (choice & 32)
		buf.addr += choice & 64 ? (int8_t)take(1) :
			    choice & 16 ? 1 :
					  -1;
	return buf;
}

void post_send(struct sim_qp *qp, uint16_t ahn, uint16_t dest_qpn)
{
	uint32_t position = *qp->sq_doorbell;
	struct efa_io_tx_wqe wqe = {
		.meta.ctrl1 =
			EFA_IO_TX_META_DESC |
			(take(1) & (3 | EFA_IO_TX_HAS_IMM | EFA_IO_TX_INLINE)),
		.meta.ctrl2 = EFA_IO_TX_FIRST | EFA_IO_TX_LAST |
			      EFA_IO_TX_COMP_REQ | !!(position & DEPTH),
		.meta.dest_qp_num = dest_qpn,
		.meta.length = 1,
		.meta.ah = ahn,
		.meta.qkey = QKEY,
	};

	wqe.send.sgl[0] = choose_buffer();
	wqe.send.sgl[1] = choose_buffer();
	wqe.rdma.remote.length = wqe.rdma.local.length;
	mutate(&wqe, qp->wqe_size);
	memcpy(qp->sq + position % DEPTH * qp->wqe_size, &wqe, qp->wqe_size);
	*qp->sq_doorbell = (uint16_t)(position + 1);
}

void post_receive(struct sim_qp *qp)
{
	struct efa_io_buf buf = choose_buffer();
	struct efa_io_rx_desc desc = {
		.addr = buf.addr,
		.length = buf.length,
		.lkey_ctrl = buf.key | EFA_IO_RX_FIRST | EFA_IO_RX_LAST,
	};

	mutate(&desc, sizeof(desc));
	qp->rq[*qp->rq_doorbell % DEPTH] = desc;
	*qp->rq_doorbell = (uint16_t)(*qp->rq_doorbell + 1);
}

void change_state(struct sim_qp *qp)
{
	enum nic_qp_state state = take(1) % (NIC_QPS_ERR + 1);

	set_state(qp, state, take(1) % 8);
	/* RESET forgets requests without a word. */
	if (state == NIC_QPS_RESET)
		qp->completed = qp->fetched;
}
