// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fails each allocation, mapping and kernel command of each verb in turn.
 *
 * The verbs form a ladder, on which every rung needs those below it. After a
 * failure on the way up or down, the rest is climbed again, messages cross at
 * the top, and nothing may be left at the bottom.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/rig.h"
#include "robust/resources.h"

enum {
	QPS = 4,
	DEPTH = 32,
	CQ_DEPTH = 2 * QPS * DEPTH,
	MAX_CQ = 16,
};

static struct ibv_device *device;
static struct rig_card card;
static struct ibv_td *td;
static struct ibv_pd *parent;
static struct ibv_comp_channel *channel;
static struct ibv_cq_ex *cq;
static struct ibv_mr *mrs[2];
static struct ibv_ah *ah;
static struct rig_ep eps[QPS];
static uint8_t memory[4096] __attribute__((aligned(4096)));
static int dmabuf;
/* Only destroying the QP undoes that. */
static bool attached;

static int made(const void *object)
{
	RIG_MUST(object || errno);
	return object ? 0 : errno;
}

static int open_device(int which)
{
	return made(card.context = ibv_open_device(device));
}

static int close_device(int which)
{
	return ibv_close_device(card.context);
}

static int query_device(int which)
{
	struct ibv_port_attr port;

	return ibv_query_device(card.context, &card.attr) ?:
		       ibv_query_port(card.context, 1, &port);
}

static int alloc_pd(int which)
{
	return made(card.pd = ibv_alloc_pd(card.context));
}

static int free_pd(int which)
{
	return ibv_dealloc_pd(which ? parent : card.pd);
}

static int alloc_td(int which)
{
	return made(
		td = ibv_alloc_td(card.context, &(struct ibv_td_init_attr){}));
}

static int free_td(int which)
{
	return ibv_dealloc_td(td);
}

static int alloc_parent(int which)
{
	struct ibv_parent_domain_init_attr attr = { .pd = card.pd, .td = td };

	return made(parent = ibv_alloc_parent_domain(card.context, &attr));
}

static int create_channel(int which)
{
	return made(channel = ibv_create_comp_channel(card.context));
}

static int destroy_channel(int which)
{
	return ibv_destroy_comp_channel(channel);
}

static int create_cq(int which)
{
	struct efadv_cq_init_attr efa = {};
	struct ibv_cq_init_attr_ex attr = {
		.cqe = CQ_DEPTH,
		.channel = channel,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
		.parent_domain = parent,
	};

	return made(
		cq = efadv_create_cq(card.context, &attr, &efa, sizeof(efa)));
}

static int destroy_cq(int which)
{
	return ibv_destroy_cq(ibv_cq_ex_to_cq(cq));
}

static int reg_mr(int which)
{
	return made(mrs[0] = ibv_reg_mr(card.pd, memory, sizeof(memory),
					IBV_ACCESS_LOCAL_WRITE));
}

static int reg_dmabuf(int which)
{
	return made(mrs[1] = ibv_reg_dmabuf_mr(card.pd, 0, sizeof(memory), 0,
					       dmabuf, IBV_ACCESS_LOCAL_WRITE));
}

static int dereg_mr(int which)
{
	return ibv_dereg_mr(mrs[which]);
}

static int query_mr(int which)
{
	struct efadv_mr_attr attr;

	return efadv_query_mr(mrs[0], &attr, sizeof(attr));
}

static int create_ah(int which)
{
	return made(ah = rig_ah_try(card.pd, &card.gid));
}

static int destroy_ah(int which)
{
	return ibv_destroy_ah(ah);
}

static int create_qp(int which)
{
	attached &= which > 0;
	eps[which] = (struct rig_ep){
		.card = &card,
		.attr = { .ud = which == 1,
			  .extended = which % 2,
			  .cap = { DEPTH, DEPTH, 1, 1, 0 } },
		.pd = which % 2 ? parent : card.pd,
		.cq = cq,
		.mr = mrs[0],
		.ah = ah,
	};
	return rig_ep_create_qp(&eps[which]);
}

static int destroy_qp(int which)
{
	return ibv_destroy_qp(eps[which].qp);
}

static int query_qp(int which)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	return ibv_query_qp(eps[0].qp, &attr, IBV_QP_STATE, &init);
}

static int start_qps(int which)
{
	resources_pause(true);
	for (int i = 0; i < QPS; i++)
		if (eps[i].qp->state == IBV_QPS_RESET)
			rig_qp_start(eps[i].qp, -1);
	resources_pause(false);
	return 0;
}

static int reset_qp(int which)
{
	return rig_qp_move(eps[0].qp, IBV_QPS_RESET);
}

#ifdef WITH_COUNTERS
static struct ibv_comp_cntr *counter;

static int create_counter(int which)
{
	struct ibv_comp_cntr_init_attr attr = {
		.type = IBV_COMP_CNTR_TYPE_WRS
	};

	return made(counter = ibv_create_comp_cntr(card.context, &attr));
}

static int destroy_counter(int which)
{
	return ibv_destroy_comp_cntr(counter);
}

static int attach_counter(int which)
{
	struct ibv_qp_attach_comp_cntr_attr attr = {
		.op_mask = IBV_QP_ATTACH_COMP_CNTR_OP_SEND,
	};
	int err = attached ? 0 :
			     ibv_qp_attach_comp_cntr(eps[0].qp, counter, &attr);

	attached = !err;
	return err;
}
#endif

static const struct rung {
	const char *name;
	int (*up)(int which);
	int (*down)(int which);
	int which;
	/* Commands whose failure only costs a feature, such as a probe. */
	int optional;
} ladder[] = {
	{ "context", .up = open_device, close_device, .optional = 2 },
	{ "device query", .up = query_device },
	{ "PD", .up = alloc_pd, free_pd },
	{ "thread domain", .up = alloc_td, free_td },
	{ "parent domain", .up = alloc_parent, free_pd, 1 },
	{ "channel", .up = create_channel, destroy_channel },
	{ "CQ", .up = create_cq, destroy_cq },
	{ "region", .up = reg_mr, dereg_mr },
	{ "dma-buf region", .up = reg_dmabuf, dereg_mr, 1 },
	{ "region query", .up = query_mr },
	{ "address handle", .up = create_ah, destroy_ah },
#ifdef WITH_COUNTERS
	{ "counter", .up = create_counter, destroy_counter },
#endif
	{ "first QP", .up = create_qp, destroy_qp },
	{ "UD QP", .up = create_qp, destroy_qp, 1 },
	{ "third QP", .up = create_qp, destroy_qp, 2 },
	{ "last QP", .up = create_qp, destroy_qp, 3 },
#ifdef WITH_COUNTERS
	{ "attachment", .up = attach_counter },
#endif
	{ "QP query", .up = query_qp },
	{ "RTS", .up = start_qps, reset_qp },
};

static size_t height;

/* Moves one rung, unless that fails. */
static int move(bool up)
{
	const struct rung *rung = &ladder[up ? height : height - 1];
	int (*verb)(int which) = up ? rung->up : rung->down;
	int err;

	errno = 0;
	err = verb ? verb(rung->which) : 0;
	if (!err)
		height += up ? 1 : -1;
	return err;
}

static void climb_to(size_t goal)
{
	while (height != goal)
		RIG_MUST(!move(goal > height));
}

static void exchange(struct rig_ep *ep, uint64_t id)
{
	struct rig_wr wr = rig_wr(ep, IBV_WR_SEND, id + 1, 0, 8);
	struct ibv_wc wc[2];

	wr.qp_num = ep->qp->qp_num;
	wr.sge[0] = (struct ibv_sge){ 0, 8, mrs[1]->lkey };
	RIG_MUST(!rig_post_recv(ep, id, 0, 64));
	wr.flags = 0;
	RIG_MUST(!rig_post(ep, &wr, 1, NULL));
	RIG_MUST(!rig_post_recv(ep, id, 0, 64));
	wr.flags = IBV_SEND_SIGNALED;
	RIG_MUST(!rig_post(ep, &wr, 1, NULL));
	for (int sends = 0, left = 3; left--;) {
		rig_wait(ep, 1, wc);
		RIG_MUST(!wc->status && wc->qp_num == wr.qp_num);
		RIG_MUST(wc->wr_id == id + (wc->opcode == IBV_WC_SEND));
		sends += wc->opcode == IBV_WC_SEND;
		RIG_MUST(left || sends == 1);
	}
}

/* A CQ that only the kernel still knows of would be missing here. */
static void check_all_cqs_free(void)
{
	struct ibv_cq *cqs[MAX_CQ];

	RIG_MUST(card.attr.max_cq == MAX_CQ);
	for (int i = 0; i < MAX_CQ; i++)
		RIG_MUST(cqs[i] =
				 ibv_create_cq(card.context, 1, NULL, NULL, 0));
	for (int i = 0; i < MAX_CQ; i++)
		RIG_MUST(!ibv_destroy_cq(cqs[i]));
}

static void work_and_leave(void)
{
	climb_to(RIG_COUNT(ladder));
	for (int i = 0; i < QPS; i++)
		exchange(&eps[i], 2 * i + 100);
	climb_to(1);
	check_all_cqs_free();
	climb_to(0);
}

/* Returns how many calls of that kind the rung makes. */
static int fail_each(size_t rung, bool up, enum resource kind)
{
	int survived = 0;

	for (int nth = 1;; nth++) {
		int descriptors = resources_descriptors(), err;
		bool struck;

		if (!up)
			climb_to(RIG_COUNT(ladder));
		climb_to(rung + !up);
		resources_fail(kind, nth);
		err = move(up);
		struck = resources_have_failed();
		if (struck)
			printf("%s %s: %s %d: errno %d\n", up ? "make" : "undo",
			       ladder[rung].name, resource_names[kind], nth,
			       err);
		if (struck && !err)
			RIG_MUST(kind == COMMAND &&
				 ++survived <= ladder[rung].optional);
		else
			RIG_MUST(err == (struck ? resource_errors[kind] : 0));
		work_and_leave();
		RIG_MUST(!resources_held());
		RIG_MUST(resources_descriptors() == descriptors);
		if (!struck)
			return nth - 1;
	}
}

int main(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	setlinebuf(stdout);
	rig_card_open(&card, 0);
	rig_card_close(&card);
	device = list[0];
	dmabuf = memfd_create("dma-buf", 0);
	RIG_MUST(!ftruncate(dmabuf, getpagesize()));
	work_and_leave();

	resources_watch();
	for (enum resource kind = 0; kind < RESOURCES; kind++) {
		int cases = 0;

		for (size_t rung = 0; rung < RIG_COUNT(ladder); rung++)
			cases += fail_each(rung, true, kind) +
				 fail_each(rung, false, kind);
		fprintf(stderr, "failed_%ss %d\n", resource_names[kind], cases);
	}
	ibv_free_device_list(list);
	return 0;
}
