// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Creates, queries, arms, resets and destroys at random, in the shapes of real
 * clients and in odd ones, and prints a line for each call:
 *
 *   ERRNO OBJECTS CALL: RESULTS
 *
 * ERRNO is ENOSYS for a call that was not made. OBJECTS is the card's count
 * afterwards. Given the lines of an earlier run, it destroys at once what that
 * run failed to create, so that the two stay in step.
 *
 * usage: control SEED [EARLIER-RUN]
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "differential/clients.h"
#include "efasim.h"

enum {
	CALLS = 1500,
	CQS = 12,
	QPS = 12,
};

static struct rig_card card;
/* Lends every QP its memory and address handle. */
static struct ibv_mr *mr;
static struct ibv_ah *ah;
static struct ibv_comp_channel *channel;
static struct ibv_pd *parent; /* with a thread domain; NULL if there are none */

static struct cq_slot {
	struct ibv_cq *cq;
	bool has_doorbell; /* stock crashes if one without is armed */
} cqs[CQS];
static struct qp_slot {
	struct ibv_qp *qp;
	struct ibv_qp_cap cap;
} qps[QPS];

static uint64_t seed;
static char line[512];
static bool failed_earlier;

#define SAY(...) \
	snprintf(line + strlen(line), sizeof(line) - strlen(line), __VA_ARGS__)
/* NULL in a provider that is too old for it */
#define OPTIONAL(function) \
	((__typeof__(&(function)))dlsym(RTLD_DEFAULT, #function))

/* The queries leave out a last field that older stock providers lack. */
#define SIZE(object, last) \
	(RELEASE < 65 ? offsetof(__typeof__(object), last) : sizeof(object))

static uint32_t below(uint32_t limit)
{
	return (rig_random(&seed) >> 32) % limit;
}

static uint32_t usually(uint32_t usual)
{
	return below(3) ? usual : below(2 << below(16));
}

static int create_cq(struct cq_slot *slot)
{
	const struct client *client = &clients[below(client_count)];
	struct efadv_cq_init_attr efa = { .wc_flags = below(4) };
	struct ibv_cq_init_attr_ex attr = {
		.cqe = usually(client->cq_depth) ?: 1,
		.channel = client->waits || !below(4) ? channel : NULL,
		.comp_vector = below(5),
		.wc_flags = IBV_WC_STANDARD_FLAGS,
	};
	int way = client->direct_cq ? 2 : below(2);
	struct ibv_cq *cq;

	if (client->lockless && parent) {
		attr.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD;
		attr.parent_domain = parent;
	}
	SAY("create_cq way %d of %u:", way, attr.cqe);
	if (way == 0)
		cq = ibv_create_cq(card.context, attr.cqe, NULL, attr.channel,
				   attr.comp_vector);
	else
		cq = ibv_cq_ex_to_cq(
			way == 1 ?
				ibv_create_cq_ex(card.context, &attr) :
				efadv_create_cq(card.context, &attr, &efa,
						below(2) ? sizeof(efa) : 16));
	if (!cq)
		return errno;
	SAY(" cqe %d, input %u", cq->cqe, attr.cqe);
	if (failed_earlier)
		return ibv_destroy_cq(cq);
	*slot = (struct cq_slot){ cq, attr.channel };
	return 0;
}

/* An old stock provider unmaps a CQ that is in use, so that is not tried. */
static int destroy_cq(struct cq_slot *slot)
{
	int err;

	SAY("destroy_cq:");
	for (const struct qp_slot *user = qps; user < qps + QPS; user++)
		if (user->qp && (user->qp->send_cq == slot->cq ||
				 user->qp->recv_cq == slot->cq))
			return ENOSYS;
	err = ibv_destroy_cq(slot->cq);
	if (!err)
		slot->cq = NULL;
	return err;
}

/* The depth of the ring is left out, as ours has headroom. */
static int query_cq(struct cq_slot *slot)
{
	struct efadv_cq_attr attr = { 0 };
	int err = OPTIONAL(efadv_query_cq) ?
			  OPTIONAL(efadv_query_cq)(slot->cq, &attr,
						   SIZE(attr, doorbell)) :
			  ENOSYS;

	SAY("query_cq: %u bytes, holds cqe %d, buffer %d, doorbell %d",
	    attr.entry_size, attr.num_entries >= slot->cq->cqe, !!attr.buffer,
	    !!attr.doorbell);
	if (!failed_earlier)
		slot->has_doorbell |= !!attr.doorbell;
	return err;
}

static int arm(struct cq_slot *slot)
{
	bool solicited = !below(8);

	SAY("arm %d:", solicited);
	return slot->has_doorbell ? ibv_req_notify_cq(slot->cq, solicited) :
				    ENOSYS;
}

static void say_cap(const struct ibv_qp_cap *cap)
{
	SAY(" %u %u %u %u %u", cap->max_send_wr, cap->max_recv_wr,
	    cap->max_send_sge, cap->max_recv_sge, cap->max_inline_data);
}

static struct ibv_qp_init_attr_ex random_qp(const struct client *client)
{
	/* Stock divides by max_recv_sge. */
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = cqs[below(CQS)].cq,
		.recv_cq = cqs[below(CQS)].cq,
		.cap.max_send_sge = below(3),
		.qp_type = below(5) ? IBV_QPT_DRIVER : IBV_QPT_UD,
		.sq_sig_all = client->sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = client->lockless && parent ? parent : card.pd,
	};

	attr.cap.max_send_wr = usually(client->sends);
	attr.cap.max_recv_wr = usually(client->receives);
	attr.cap.max_recv_sge = 1 + below(3);
	attr.cap.max_inline_data = below(4) ? 32 : below(90);
	if (client->cqs != CQ_FOR_EACH_QUEUE)
		attr.recv_cq = attr.send_cq;
	if (!client->post_send) {
		attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		attr.send_ops_flags = IBV_QP_EX_WITH_SEND | below(32);
	}
	return attr;
}

static int create_qp(struct qp_slot *slot)
{
	const struct client *client = &clients[below(client_count)];
	struct ibv_qp_init_attr_ex attr = random_qp(client);
	struct efadv_qp_init_attr efa = {
		.flags = usually(client->unsolicited) % 4
	};
	struct ibv_qp *qp;

	SAY("create_qp type %d flags %d", attr.qp_type, efa.flags);
	say_cap(&attr.cap);
	SAY(":");
	if (!attr.send_cq || !attr.recv_cq)
		return ENOSYS;
	qp = attr.qp_type == IBV_QPT_UD ?
		     ibv_create_qp_ex(card.context, &attr) :
		     efadv_create_qp_ex(card.context, &attr, &efa, sizeof(efa));
	if (!qp)
		return errno;
	SAY(" QP %u, state %d, extended %d,", qp->qp_num, qp->state,
	    !!ibv_qp_to_qp_ex(qp));
	say_cap(&attr.cap);
	if (failed_earlier)
		return ibv_destroy_qp(qp);
	*slot = (struct qp_slot){ qp, attr.cap };
	return 0;
}

static int destroy_qp(struct qp_slot *slot)
{
	int err = ibv_destroy_qp(slot->qp);

	SAY("destroy_qp:");
	if (!err)
		slot->qp = NULL;
	return err;
}

/* Mostly one state on, and sometimes to any, RESET and ERR among them. */
static int modify_qp(struct qp_slot *slot)
{
	static const int masks[IBV_QPS_ERR + 1] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN,
	};
	enum ibv_qp_state from = slot->qp->state;
	struct ibv_qp_attr attr = {
		.qp_state = below(5) ? from + 1 : below(IBV_QPS_ERR + 1),
		.port_num = 1,
		.qkey = RIG_QKEY,
	};
	int err;

	if (from >= IBV_QPS_RTS && below(2))
		attr.qp_state = IBV_QPS_RESET;
	attr.qp_state %= IBV_QPS_ERR + 1;
	err = ibv_modify_qp(slot->qp, &attr,
			    IBV_QP_STATE | masks[attr.qp_state]);
	SAY("modify_qp %d to %d: state %d", from, attr.qp_state,
	    slot->qp->state);
	return err;
}

/* sq_sig_all is left out, as stock always reports 1. */
static int query_qp(struct qp_slot *slot)
{
	struct ibv_qp_init_attr init = { 0 };
	struct ibv_qp_attr attr = { 0 };
	int err = ibv_query_qp(slot->qp, &attr,
			       IBV_QP_STATE | IBV_QP_QKEY | IBV_QP_CAP, &init);

	SAY("query_qp: state %d, qkey %u, type %d, CQs %d,", attr.qp_state,
	    attr.qkey, init.qp_type,
	    init.send_cq == slot->qp->send_cq &&
		    init.recv_cq == slot->qp->recv_cq);
	say_cap(&attr.cap);
	say_cap(&init.cap);
	return err;
}

static int query_rings(struct qp_slot *slot)
{
	struct efadv_wq_attr rings[2] = { 0 };
	int err =
		OPTIONAL(efadv_query_qp_wqs) ?
			OPTIONAL(efadv_query_qp_wqs)(slot->qp, rings, rings + 1,
						     SIZE(*rings, caps)) :
			ENOSYS;

	SAY("query_rings:");
	/* Stock gives one entry to a receive ring that is not there. */
	for (const struct efadv_wq_attr *ring = rings; ring < rings + 2; ring++)
		if (ring->buffer)
			SAY(" %u of %u bytes, batch %u, caps %u, doorbell %d;",
			    ring->num_entries, ring->entry_size,
			    ring->max_batch, ring->caps, !!ring->doorbell);
	return err;
}

static void say_completions(struct ibv_cq *cq)
{
	struct ibv_wc wc[2];
	int got = ibv_poll_cq(cq, RIG_COUNT(wc), wc);
	/* A provider may visit the sub-CQs in any order. */
	bool swap = got == 2 && wc[0].wr_id > wc[1].wr_id;

	SAY(" %d", got);
	for (int i = 0; i < got; i++)
		SAY(" (%d %d %d)", (int)wc[i ^ swap].wr_id, wc[i ^ swap].status,
		    wc[i ^ swap].opcode);
}

/* A message to itself, which shows that the QP and its CQs work. */
static int exchange(struct qp_slot *slot)
{
	struct rig_ep ep = { .qp = slot->qp, .mr = mr, .ah = ah };
	struct rig_wr wr = rig_wr(&ep, IBV_WR_SEND, 2, 0, 8);
	int err;

	SAY("exchange:");
	if (ep.qp->state != IBV_QPS_RTS || !slot->cap.max_recv_wr ||
	    !slot->cap.max_send_sge || ep.qp->send_cq->cqe < 2)
		return ENOSYS;
	wr.qp_num = ep.qp->qp_num;
	err = rig_post_recv(&ep, 1, 64, 64) ?: rig_post(&ep, &wr, 1, NULL);
	efasim_step();
	say_completions(ep.qp->send_cq);
	say_completions(ep.qp->recv_cq);
	return err;
}

static int call_at_random(void)
{
	static int (*const on_cq[])(struct cq_slot *) = { destroy_cq, query_cq,
							  arm };
	static int (*const on_qp[])(struct qp_slot *) = {
		destroy_qp, query_qp,  query_rings, exchange,  exchange,
		exchange,   modify_qp, modify_qp,   modify_qp, modify_qp,
	};
	struct cq_slot *cq = &cqs[below(CQS)];
	struct qp_slot *qp = &qps[below(QPS)];

	if (!below(4))
		return cq->cq ? on_cq[below(RIG_COUNT(on_cq))](cq) :
				create_cq(cq);
	return qp->qp ? on_qp[below(RIG_COUNT(on_qp))](qp) : create_qp(qp);
}

static void describe_device(void)
{
	const struct ibv_device_attr *attr = &card.attr;
	const struct efadv_device_attr *efa = &card.efa;

	printf("0 0 query_device: %d %d %d %d %d %d %s; %u %u %u %u %u\n",
	       attr->max_qp, attr->max_qp_wr, attr->max_sge, attr->max_sge_rd,
	       attr->max_cq, attr->max_cqe, attr->fw_ver, efa->max_sq_wr,
	       efa->max_rq_wr, efa->max_sq_sge, efa->max_rq_sge,
	       efa->inline_buf_size);
}

static void set_up(void)
{
	struct ibv_parent_domain_init_attr attr = { 0 };

	efasim_stop();
	rig_card_open(&card, 0);
	mr = rig_mr_create(card.pd, 4096, IBV_ACCESS_LOCAL_WRITE);
	RIG_MUST(ah = rig_ah_try(card.pd, &card.gid));
	RIG_MUST(channel = ibv_create_comp_channel(card.context));
	attr.pd = card.pd;
	attr.td = ibv_alloc_td(card.context, &(struct ibv_td_init_attr){});
	parent = attr.td ? ibv_alloc_parent_domain(card.context, &attr) : NULL;
}

static bool next_failed(FILE *earlier)
{
	char text[2 * sizeof(line)];

	return earlier && fgets(text, sizeof(text), earlier) && *text != '0';
}

int main(int argc, char **argv)
{
	FILE *earlier = argc > 2 ? fopen(argv[2], "r") : NULL;

	RIG_MUST(efasim_stop && argc == (earlier ? 3 : 2));
	seed = strtoull(argv[1], NULL, 0);
	set_up();
	next_failed(earlier);
	describe_device();
	for (int i = 0; i < CALLS; i++) {
		int err;

		failed_earlier = next_failed(earlier);
		*line = '\0';
		err = call_at_random();
		printf("%d %d %s\n", err, (int)efasim_counter("live_objects"),
		       line);
	}
	return 0;
}
