// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A queue pair's life: creation, state changes, queries and destruction. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "sq.h"

DECLARE_DRV_CMD(efa_create_qp, IB_USER_VERBS_CMD_CREATE_QP, efa_ibv_create_qp,
		efa_ibv_create_qp_resp);

static uint32_t wqe_size_of(const struct efa_sq *sq)
{
	return sq->mode & EFA_SQ_WIDE ? EFA_IO_WQE_SIZE_WIDE : EFA_IO_WQE_SIZE;
}

static uint32_t rq_descriptors_of(const struct efa_rq *rq)
{
	return rq->poster.wq->depth ? rq->mask + 1 : 0;
}

/* A queue shares its CQ's thread, and so needs no lock, only in one domain. */
static bool needs_lock(struct ibv_pd *ibv, struct ibv_cq *cq)
{
	struct efa_pd *pd = to_efa_pd(ibv);

	return !pd->td || to_efa_cq(cq)->domain != pd;
}

/* Everything that needs no kernel QP. */
static int prepare_queues(struct efa_qp *qp,
			  const struct ibv_qp_init_attr_ex *attr,
			  const struct efa_qp_shape *shape, uint16_t flags)
{
	const struct ibv_qp_cap *cap = &shape->cap;
	struct efa_sq *sq = &qp->sq;
	struct efa_rq *rq = &qp->rq;

	sq->poster.lock.needed = needs_lock(attr->pd, attr->send_cq);
	sq->max_batch = shape->max_batch;
	sq->max_sge = cap->max_send_sge;
	sq->max_inline = cap->max_inline_data;
	sq->mode = shape->wqe_size == EFA_IO_WQE_SIZE_WIDE ? EFA_SQ_WIDE : 0;
	sq->phase_factor = EFA_W0_PHASE / cap->max_send_wr;
	sq->flag_value = attr->sq_sig_all ? 0 : IBV_SEND_SIGNALED;
	sq->flag_mask = sq->flag_value | ~(IBV_SEND_SIGNALED | IBV_SEND_INLINE);
	sq->sig_all = attr->sq_sig_all;
	sq->inline_write = flags & EFADV_QP_FLAGS_INLINE_WRITE;
	rq->poster.lock.needed = needs_lock(attr->pd, attr->recv_cq);
	rq->mask = shape->rq_descriptors - 1;
	rq->max_sge = cap->max_recv_sge;
	qp->send_slots = cap->max_send_wr;
	/* Only the caller's own sizing bounds unsolicited completions. */
	qp->recv_slots = flags & EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV ?
				 attr->recv_cq->cqe :
				 cap->max_recv_wr;

	sq->poster.wq = efa_wq_create(cap->max_send_wr, !sq->sig_all);
	rq->poster.wq = efa_wq_create(cap->max_recv_wr, false);
	if (!sq->poster.wq || !rq->poster.wq)
		return ENOMEM;
	return attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS ?
		       efa_wr_init(qp, shape->send_ops) :
		       0;
}

static int create_in_kernel(struct efa_context *ctx, struct efa_qp *qp,
			    const struct ibv_qp_init_attr_ex *attr,
			    const struct efadv_qp_init_attr *efa,
			    const struct efa_qp_shape *shape,
			    struct efa_create_qp_resp *resp)
{
	struct ibv_qp_init_attr_ex ours = {
		.qp_context = attr->qp_context,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.cap = shape->cap,
		.qp_type = attr->qp_type,
		.sq_sig_all = attr->sq_sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = attr->pd,
	};
	struct efa_create_qp cmd = {};
	struct efa_ibv_create_qp *payload = &cmd.drv_payload;
	int err;

	payload->rq_ring_size =
		shape->rq_descriptors * sizeof(struct efa_io_rx_desc);
	payload->sq_ring_size = shape->cap.max_send_wr * shape->wqe_size;
	payload->driver_qp_type = EFA_QP_DRIVER_TYPE_SRD;
	payload->sl = efa->sl;
	if (efa->flags & EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV)
		payload->flags |= EFA_CREATE_QP_WITH_UNSOLICITED_WRITE_RECV;
	/* For callers that write descriptors themselves; ours need 16 bits. */
	if (efa_has(ctx, SQ_64_BIT_REQ_ID))
		payload->flags |= EFA_CREATE_QP_WITH_SQ_64_BIT_REQ_ID;

	err = ibv_cmd_create_qp_ex(ctx->for_kernel, &qp->ibv, &ours,
				   &cmd.ibv_cmd, sizeof(cmd), &resp->ibv_resp,
				   sizeof(*resp));
	qp->ibv.qp.context = &ctx->ibv.context;
	return efa_kernel_refused(ctx, err, "create a QP");
}

static int map_sq(struct efa_context *ctx, struct efa_qp *qp,
		  const struct efa_ibv_create_qp_resp *reply)
{
	size_t size = (size_t)qp->send_slots * wqe_size_of(&qp->sq);
	uint32_t offset = reply->llq_desc_offset;
	int err;

	if (offset >= ctx->page_size || offset % sizeof(uint64_t))
		return efa_bad_reply(ctx, "offset for a send ring");
	err = efa_map(ctx, &qp->sq_map, reply->llq_desc_mmap_key,
		      align(size + offset, ctx->page_size), PROT_WRITE);
	if (err)
		return err;
	qp->sq.ring = qp->sq_map.base + offset;
	return efa_map_doorbell(ctx, &qp->sq_doorbell_map,
				reply->sq_db_mmap_key, reply->sq_db_offset,
				&qp->sq.doorbell);
}

static int map_rq(struct efa_context *ctx, struct efa_qp *qp,
		  const struct efa_ibv_create_qp_resp *reply)
{
	size_t size = rq_descriptors_of(&qp->rq) * sizeof(*qp->rq.ring);
	int err;

	if (!size)
		return 0;
	if (reply->rq_mmap_size < size)
		return efa_bad_reply(ctx, "size for a receive ring");
	err = efa_map(ctx, &qp->rq_map, reply->rq_mmap_key, reply->rq_mmap_size,
		      PROT_WRITE);
	if (err)
		return err;
	qp->rq.ring = qp->rq_map.base;
	return efa_map_doorbell(ctx, &qp->rq_doorbell_map,
				reply->rq_db_mmap_key, reply->rq_db_offset,
				&qp->rq.doorbell);
}

static int attach(struct efa_qp *qp, struct ibv_cq *ibv, struct efa_wq *wq,
		  uint32_t sub_cq, enum efa_io_queue type)
{
	struct efa_context *ctx = efa_qp_context(qp);
	struct efa_cq *cq = to_efa_cq(ibv);
	uint64_t qp_num = qp->ibv.qp.qp_num;

	if (sub_cq >= ctx->sub_cqs || qp_num > UINT16_MAX)
		return efa_bad_reply(ctx, "sub-CQ or QP number");
	return efa_cq_attach(cq, wq, &cq->rings[sub_cq],
			     EFA_HEAD_FLAGS(type << EFA_IO_CQE_QUEUE_SHIFT) |
				     qp_num << EFA_HEAD_QP_SHIFT);
}

static int connect_queues(struct efa_context *ctx, struct efa_qp *qp,
			  const struct efa_ibv_create_qp_resp *reply)
{
	struct ibv_qp *ibv = &qp->ibv.qp;
	int err = map_sq(ctx, qp, reply) ?: map_rq(ctx, qp, reply);

	if (!err)
		err = attach(qp, ibv->send_cq, qp->sq.poster.wq,
			     reply->send_sub_cq_idx, EFA_IO_SEND_QUEUE);
	if (!err)
		err = attach(qp, ibv->recv_cq, qp->rq.poster.wq,
			     reply->recv_sub_cq_idx, EFA_IO_RECV_QUEUE);
	return err;
}

/* Puts the posting side of a QP in the state of a new one. */
static void start_queues(struct efa_qp *qp, struct efa_wq *sends,
			 struct efa_wq *receives)
{
	efa_wq_adopt(&qp->sq.poster, sends);
	efa_wq_adopt(&qp->rq.poster, receives);
	qp->sq.mode |= EFA_SQ_UNUSED;
	qp->sq.group = 0;
	qp->sq.group_size = 0;
	qp->rq.descriptors = 0;
}

/* With @sign 1, counts the queues among those of their CQs; with -1, stops. */
static void reserve(struct efa_qp *qp, int64_t sign)
{
	int64_t sends = sign * qp->send_slots;
	int64_t hiding = qp->sq.sig_all ? 0 : sends;

	efa_cq_reserve(to_efa_cq(qp->ibv.qp.send_cq), hiding, sends - hiding);
	efa_cq_reserve(to_efa_cq(qp->ibv.qp.recv_cq), 0, sign * qp->recv_slots);
}

static void release_queues(struct efa_qp *qp, struct efa_wq *sends,
			   struct efa_wq *receives)
{
	if (sends)
		efa_cq_release(to_efa_cq(qp->ibv.qp.send_cq), sends);
	if (receives)
		efa_cq_release(to_efa_cq(qp->ibv.qp.recv_cq), receives);
}

/* Frees as much as has been set up, after release_queues(). */
static void free_qp(struct efa_qp *qp)
{
	if (qp->rq.empty_mr)
		efa_dereg_mr(verbs_get_mr(qp->rq.empty_mr));
	efa_unmap(&qp->sq_map);
	efa_unmap(&qp->sq_doorbell_map);
	efa_unmap(&qp->rq_map);
	efa_unmap(&qp->rq_doorbell_map);
	free(qp->sq.stage);
	free(qp);
}

struct ibv_qp *efa_qp_create(struct ibv_context *context,
			     struct ibv_qp_init_attr_ex *attr,
			     const struct efadv_qp_init_attr *efa)
{
	static const struct efadv_qp_init_attr none;
	struct efa_context *ctx = to_efa_context(context);
	struct efa_create_qp_resp resp = {};
	struct efa_qp_shape shape;
	int err = efa_qp_shape(ctx, attr, efa, &shape);
	struct efa_qp *qp;

	if (err)
		return efa_fail(err);
	if (!efa)
		efa = &none;
	qp = efa_zalloc(sizeof(*qp), 0);
	if (!qp)
		return NULL;
	qp->ibv.qp.send_cq = attr->send_cq;
	qp->ibv.qp.recv_cq = attr->recv_cq;
	err = prepare_queues(qp, attr, &shape, efa->flags);
	if (!err)
		err = create_in_kernel(ctx, qp, attr, efa, &shape, &resp);
	if (err)
		goto err_free;
	err = connect_queues(ctx, qp, &resp.drv_payload);
	if (err)
		goto err_destroy;

	start_queues(qp, qp->sq.poster.wq, qp->rq.poster.wq);
	reserve(qp, 1);
	if (qp->sq.stage)
		qp->ibv.comp_mask |= VERBS_QP_EX;
	to_efa_pd(attr->pd)->users++;
	attr->cap = shape.cap;
	return &qp->ibv.qp;

err_destroy:
	ibv_cmd_destroy_qp(&qp->ibv.qp);
err_free:
	release_queues(qp, qp->sq.poster.wq, qp->rq.poster.wq);
	free_qp(qp);
	return efa_fail(err);
}

struct ibv_qp_init_attr_ex efa_qp_attr_ex(struct ibv_pd *pd,
					  const struct ibv_qp_init_attr *attr)
{
	return (struct ibv_qp_init_attr_ex){
		.qp_context = attr->qp_context,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.cap = attr->cap,
		.qp_type = attr->qp_type,
		.sq_sig_all = attr->sq_sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
	};
}

static struct ibv_qp *create_basic_qp(struct ibv_pd *pd,
				      struct ibv_qp_init_attr *attr,
				      const struct efadv_qp_init_attr *efa)
{
	struct ibv_qp_init_attr_ex ex = efa_qp_attr_ex(pd, attr);
	struct ibv_qp *qp = efa_qp_create(pd->context, &ex, efa);

	if (qp)
		attr->cap = ex.cap;
	return qp;
}

static struct ibv_qp *efa_create_qp(struct ibv_pd *pd,
				    struct ibv_qp_init_attr *attr)
{
	return create_basic_qp(pd, attr, NULL);
}

static struct ibv_qp *efa_create_qp_ex(struct ibv_context *context,
				       struct ibv_qp_init_attr_ex *attr)
{
	return efa_qp_create(context, attr, NULL);
}

struct ibv_qp *efadv_create_driver_qp(struct ibv_pd *pd,
				      struct ibv_qp_init_attr *attr,
				      uint32_t driver_qp_type)
{
	struct efadv_qp_init_attr efa = { .driver_qp_type = driver_qp_type };

	return efa_owns(pd->context) ? create_basic_qp(pd, attr, &efa) :
				       efa_fail(EOPNOTSUPP);
}

struct ibv_qp *efadv_create_qp_ex(struct ibv_context *context,
				  struct ibv_qp_init_attr_ex *attr_ex,
				  struct efadv_qp_init_attr *efa_attr,
				  uint32_t inlen)
{
	struct efadv_qp_init_attr efa;
	int err = efa_copy_in(context, &efa, sizeof(efa), efa_attr, inlen,
			      offsetofend(typeof(efa), driver_qp_type));

	return err ? efa_fail(err) : efa_qp_create(context, attr_ex, &efa);
}

static int efa_destroy_qp(struct ibv_qp *ibv)
{
	struct efa_pd *pd = to_efa_pd(ibv->pd);
	struct efa_qp *qp = to_efa_qp(ibv);
	int err = ibv_cmd_destroy_qp(ibv);

	if (err)
		return efa_kernel_refused(efa_qp_context(qp), err,
					  "destroy a QP");
	release_queues(qp, qp->sq.poster.wq, qp->rq.poster.wq);
	reserve(qp, -1);
	free_qp(qp);
	pd->users--;
	return 0;
}

static int modify_in_kernel(struct ibv_qp *ibv, struct ibv_qp_attr *attr,
			    int mask)
{
	struct ibv_modify_qp cmd = {};

	return efa_kernel_refused(
		to_efa_context(ibv->context),
		ibv_cmd_modify_qp(ibv, attr, mask, &cmd, sizeof(cmd)),
		"modify a QP (INIT needs PKEY_INDEX, PORT and QKEY; RTR nothing; RTS needs SQ_PSN)");
}

static int reset_qp(struct efa_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct efa_wq *old_sq = qp->sq.poster.wq, *old_rq = qp->rq.poster.wq;
	struct efa_wq *sq = efa_wq_create(old_sq->depth, old_sq->track);
	struct efa_wq *rq = efa_wq_create(old_rq->depth, false);
	struct ibv_qp *ibv = &qp->ibv.qp;
	int err = sq && rq ? modify_in_kernel(ibv, attr, mask) : ENOMEM;

	if (err) {
		release_queues(qp, sq, rq);
		return err;
	}
	efa_store(&sq->is_shown, efa_load(&old_sq->is_shown));
	/* Each takes its predecessor's place in the table, so none can fail. */
	efa_cq_attach(to_efa_cq(ibv->send_cq), sq, old_sq->ring, old_sq->tag);
	efa_cq_attach(to_efa_cq(ibv->recv_cq), rq, old_rq->ring, old_rq->tag);
	release_queues(qp, old_sq, old_rq);
	start_queues(qp, sq, rq);
	return 0;
}

static int efa_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask)
{
	return mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_RESET ?
		       reset_qp(to_efa_qp(ibv), attr, mask) :
		       modify_in_kernel(ibv, attr, mask);
}

static int efa_query_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask,
			struct ibv_qp_init_attr *init_attr)
{
	struct efa_qp *qp = to_efa_qp(ibv);
	struct ibv_query_qp cmd = {};
	int err =
		ibv_cmd_query_qp(ibv, attr, mask, init_attr, &cmd, sizeof(cmd));

	if (!err)
		init_attr->sq_sig_all = qp->sq.sig_all;
	return efa_kernel_refused(efa_qp_context(qp), err, "describe a QP");
}

/* An older libibverbs can ask only about whole messages, and EFA cannot say so.
 */
static int efa_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op,
				      uint32_t flags)
{
#ifdef HAVE_IN_ORDER_128
	if (efa_has(to_efa_context(qp->context), DATA_POLLING_128))
		return IBV_QUERY_QP_DATA_IN_ORDER_ALIGNED_128_BYTES;
#endif
	return 0;
}

int efadv_query_qp_wqs(struct ibv_qp *ibv, struct efadv_wq_attr *sq_attr,
		       struct efadv_wq_attr *rq_attr, uint32_t inlen)
{
	size_t first_size = offsetof(struct efadv_wq_attr, caps);
	size_t size = inlen < sizeof(*sq_attr) ? first_size : sizeof(*sq_attr);
	int err = efa_check_call(ibv->context, inlen, first_size);
	struct efa_qp *qp = to_efa_qp(ibv);
	struct efadv_wq_attr ours;

	if (err)
		return err;
	if (ibv->qp_type == IBV_QPT_RC)
		return efa_refuse(
			efa_qp_context(qp), EOPNOTSUPP,
			"an RC QP has no rings of the card's to show");
	ours = (struct efadv_wq_attr){
		.buffer = qp->sq.ring,
		.entry_size = wqe_size_of(&qp->sq),
		.num_entries = qp->send_slots,
		.doorbell = qp->sq.doorbell,
		.max_batch = qp->sq.max_batch,
		.caps = efa_has(efa_qp_context(qp), SQ_64_BIT_REQ_ID) ?
				EFADV_WQ_CAPS_64_BIT_REQ_ID :
				0,
	};
	memcpy(sq_attr, &ours, size);
	efa_store(&qp->sq.poster.wq->is_shown, ours.caps);
	ours = (struct efadv_wq_attr){
		.buffer = (uint8_t *)qp->rq.ring,
		.entry_size = sizeof(*qp->rq.ring),
		.num_entries = rq_descriptors_of(&qp->rq),
		.doorbell = qp->rq.doorbell,
		.max_batch = rq_descriptors_of(&qp->rq),
	};
	memcpy(rq_attr, &ours, size);
	return 0;
}

static struct ibv_srq *efa_create_srq_ex(struct ibv_context *context,
					 struct ibv_srq_init_attr_ex *attr)
{
	return efa_fail(
		efa_refuse(to_efa_context(context), EOPNOTSUPP, EFA_NO_SRQ));
}

static struct ibv_srq *efa_create_srq(struct ibv_pd *pd,
				      struct ibv_srq_init_attr *attr)
{
	return efa_create_srq_ex(pd->context, NULL);
}

const struct verbs_context_ops efa_qp_ops = {
	.create_qp = efa_create_qp,
	.create_qp_ex = efa_create_qp_ex,
	.create_srq = efa_create_srq,
	.create_srq_ex = efa_create_srq_ex,
	.destroy_qp = efa_destroy_qp,
	.modify_qp = efa_modify_qp,
	.query_qp = efa_query_qp,
	.query_qp_data_in_order = efa_query_qp_data_in_order,
};
