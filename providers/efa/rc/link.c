// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The life of a link: its memory, its SRD queue pair and its peer. */
#include <sys/mman.h>

#include "qp.h"

static size_t buffer_size(const struct rc_engine *engine)
{
	return align(engine->mtu, 64);
}

static int make_memory(struct rc_qp *qp, struct ibv_pd *pd)
{
	size_t size =
		RC_SLOTS * RC_SLOT_SIZE + RC_BUFFERS * buffer_size(qp->engine);
	void *next = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rc_link *link = &qp->link;

	if (next == MAP_FAILED)
		return errno;
	link->memory = (struct efa_mapping){ next, size };
	/* Older kernels would leave the card with the child's copy. */
	if (madvise(next, size, MADV_DONTFORK))
		return errno;
	link->mr = efa_reg_mr(pd, next, size, (uintptr_t)next,
			      IBV_ACCESS_LOCAL_WRITE);
	if (!link->mr)
		return errno;

	for (size_t i = 0; i < RC_SLOTS; i++, next += RC_SLOT_SIZE)
		link->slots[i] = (struct rc_slot){ .qp = qp, .bytes = next };
	for (size_t i = 0; i < RC_BUFFERS; i++) {
		struct rc_buffer *buffer = &link->buffers[i];

		buffer->qp = qp;
		buffer->sge =
			(struct ibv_sge){ (uintptr_t)next, qp->engine->mtu,
					  link->mr->lkey };
		buffer->wr = (struct ibv_recv_wr){ .wr_id = (uintptr_t)buffer,
						   .sg_list = &buffer->sge,
						   .num_sge = 1 };
		next += buffer_size(qp->engine);
	}
	return 0;
}

static void free_memory(struct rc_link *link)
{
	if (link->mr)
		efa_dereg_mr(verbs_get_mr(link->mr));
	efa_unmap(&link->memory);
}

/* A packet that is only a header travels in its descriptor, if that can be. */
static uint32_t max_inline(const struct efa_context *ctx)
{
	return min_t(uint32_t, ctx->max_inline, EFA_IO_INLINE_SIZE);
}

static int make_srd(struct rc_qp *qp, struct ibv_pd *pd)
{
	struct efadv_qp_init_attr efa = { .driver_qp_type =
						  EFADV_QP_DRIVER_TYPE_SRD };
	struct efa_context *ctx = qp->engine->ctx;
	struct ibv_cq *cq = rc_claim_cq(qp->engine);
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = RC_SLOTS,
			 .max_recv_wr = RC_BUFFERS,
			 .max_send_sge = EFA_IO_TX_BUFS,
			 .max_recv_sge = 1,
			 .max_inline_data = max_inline(ctx) },
		.qp_type = IBV_QPT_DRIVER,
		.sq_sig_all = 1,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags =
			IBV_QP_EX_WITH_SEND |
			(efa_has(ctx, RDMA_READ) ? IBV_QP_EX_WITH_RDMA_READ :
						   0) |
			(efa_has(ctx, RDMA_WRITE) ? IBV_QP_EX_WITH_RDMA_WRITE :
						    0),
	};
	struct ibv_qp *srd =
		cq ? efa_qp_create(pd->context, &attr, &efa) : NULL;

	if (!srd) {
		rc_release_cq(qp->engine, cq);
		return errno;
	}
	/* The engine's lock stands in for the queues' own. */
	to_efa_qp(srd)->sq.poster.lock.needed = false;
	to_efa_qp(srd)->rq.poster.lock.needed = false;
	qp->link.srd = ibv_qp_to_qp_ex(srd);
	return 0;
}

int rc_link_create(struct rc_qp *qp, struct ibv_pd *pd)
{
	int err = make_memory(qp, pd) ?: make_srd(qp, pd);

	if (err)
		free_memory(&qp->link);
	return err;
}

static void drop_ah(struct rc_link *link)
{
	if (link->ah)
		ibv_destroy_ah(link->ah);
	link->ah = NULL;
}

int rc_link_destroy(struct rc_qp *qp)
{
	struct rc_link *link = &qp->link;
	struct ibv_cq *cq = link->srd->qp_base.send_cq;
	int err = ibv_destroy_qp(&link->srd->qp_base);

	if (err)
		return err;
	rc_release_cq(qp->engine, cq);
	drop_ah(link);
	free_memory(link);
	return 0;
}

static int move(struct ibv_qp *qp, enum ibv_qp_state state, int mask,
		uint32_t qkey)
{
	struct ibv_qp_attr attr = { .qp_state = state,
				    .qkey = qkey,
				    .port_num = 1 };

	return ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask);
}

int rc_native_start(struct ibv_qp *qp, uint32_t qkey)
{
	int err = move(qp, IBV_QPS_INIT,
		       IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, qkey);

	if (!err)
		err = move(qp, IBV_QPS_RTR, 0, 0);
	return err ?: move(qp, IBV_QPS_RTS, IBV_QP_SQ_PSN, 0);
}

int rc_link_reset(struct rc_link *link)
{
	int err = move(&link->srd->qp_base, IBV_QPS_RESET, 0, 0);

	if (!err)
		drop_ah(link);
	return err;
}

/*
 * A link takes only the qkey that its peer's address gives, so the card turns
 * away the packets and RDMA of whoever had that peer's place before.
 */
static uint32_t qkey_of_sender(const union ibv_gid *gid, uint32_t qp_num)
{
	uint32_t hash = qp_num;

	for (size_t i = 0; i < sizeof(gid->raw); i++)
		hash = (hash ^ gid->raw[i]) * 16777619U;
	/* The top bit is for privileged users. */
	return hash & INT32_MAX;
}

int rc_link_connect(struct rc_qp *qp, const struct ibv_qp_attr *attr)
{
	struct ibv_ah_attr path = { .grh.dgid = attr->ah_attr.grh.dgid,
				    .is_global = 1,
				    .port_num = 1 };
	struct rc_link *link = &qp->link;
	union ibv_gid own;
	int err;

	if (ibv_query_gid(qp->ibv.qp.context, 1, 0, &own))
		return errno;
	link->peer_qp_num = attr->dest_qp_num;
	link->peer_qkey = qkey_of_sender(&own, qp->ibv.qp.qp_num);
	link->ah = ibv_create_ah(qp->ibv.qp.pd, &path);
	if (!link->ah)
		return errno;
	err = rc_native_start(
		&link->srd->qp_base,
		qkey_of_sender(&path.grh.dgid, attr->dest_qp_num));
	if (err)
		rc_link_reset(link);
	return err;
}

void rc_link_open(struct rc_link *link)
{
	link->free_count = 0;
	link->free_slots = NULL;
	link->used_buffers = NULL;
	for (size_t i = 0; i < RC_SLOTS; i++)
		rc_link_give_slot(link, &link->slots[i]);
	for (size_t i = 0; i < RC_BUFFERS; i++)
		rc_link_give_buffer(link, &link->buffers[i]);
	link->is_open = link->can_post = true;
}

int rc_link_stop(struct rc_link *link)
{
	link->can_post = false;
	return move(&link->srd->qp_base, IBV_QPS_ERR, 0, 0);
}
