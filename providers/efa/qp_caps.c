// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which QPs can be had, and how large their queues come out. */
#include <inttypes.h>

#include "qp.h"

static uint32_t wqe_size(uint32_t max_inline, bool inline_write)
{
	return inline_write || max_inline > EFA_IO_INLINE_SIZE ?
		       EFA_IO_WQE_SIZE_WIDE :
		       EFA_IO_WQE_SIZE;
}

static uint32_t max_sq_depth(const struct efa_context *ctx, uint32_t size)
{
	uint32_t depth = min(ctx->max_llq_size / size, ctx->max_sq_wr);

	return depth ? efa_pow2_below(depth) : 0;
}

static uint32_t max_rq_depth(const struct efa_context *ctx, uint32_t sges)
{
	return efa_pow2_below(ctx->max_rq_wr) / (sges ?: 1);
}

int efa_check_limit(struct efa_context *ctx, const char *name, uint32_t asked,
		    uint32_t limit)
{
	if (asked <= limit)
		return 0;
	return efa_refuse(ctx, EINVAL,
			  "a QP with %s = %u: the limit is %u; ask for less",
			  name, asked, limit);
}

static int check_send_caps(struct efa_context *ctx, uint32_t sges,
			   uint32_t max_inline)
{
	return efa_check_limit(ctx, "max_send_sge", sges, ctx->max_sq_sge) ?:
		       efa_check_limit(ctx, "max_inline_data", max_inline,
				       ctx->max_inline_ex);
}

int efadv_get_max_sq_depth(struct ibv_context *context,
			   struct efadv_sq_depth_attr *attr, uint32_t inlen)
{
	struct efa_context *ctx = to_efa_context(context);
	struct efadv_sq_depth_attr ours;
	int err = efa_copy_in(context, &ours, sizeof(ours), attr,
			      min_t(size_t, inlen, sizeof(ours)), sizeof(ours));

	if (err)
		return -err;
	if (ours.comp_mask)
		return efa_refuse(
			ctx, -EINVAL,
			"efadv_get_max_sq_depth: comp_mask must be 0");
	err = check_send_caps(ctx, ours.max_send_sge, ours.max_inline_data) ?:
		      efa_check_limit(ctx, "max_rdma_sge", ours.max_rdma_sge,
				      ctx->max_rdma_sge);
	if (err)
		return -err;
	return (int)max_sq_depth(
		ctx, wqe_size(ours.max_inline_data,
			      ours.flags & EFADV_SQ_DEPTH_ATTR_INLINE_WRITE));
}

int efadv_get_max_rq_depth(struct ibv_context *context,
			   struct efadv_rq_depth_attr *attr, uint32_t inlen)
{
	struct efa_context *ctx = to_efa_context(context);
	struct efadv_rq_depth_attr ours;
	int err = efa_copy_in(context, &ours, sizeof(ours), attr,
			      min_t(size_t, inlen, sizeof(ours)),
			      offsetofend(typeof(ours), max_recv_sge));

	if (err)
		return -err;
	if (ours.comp_mask)
		return efa_refuse(
			ctx, -EINVAL,
			"efadv_get_max_rq_depth: comp_mask must be 0");
	err = efa_check_limit(ctx, "max_recv_sge", ours.max_recv_sge,
			      ctx->max_rq_sge);
	return err ? -err : (int)max_rq_depth(ctx, ours.max_recv_sge);
}

static int check_qp_type(struct efa_context *ctx,
			 const struct ibv_qp_init_attr_ex *attr,
			 const struct efadv_qp_init_attr *efa)
{
	static const char *const names[] = {
		[IBV_QPT_RC] = "RC",
		[IBV_QPT_UC] = "UC",
		[IBV_QPT_RAW_PACKET] = "raw packet",
		[IBV_QPT_XRC_SEND] = "XRC",
		[IBV_QPT_XRC_RECV] = "XRC",
	};
	unsigned int type = attr->qp_type;

	if (!efa && type != IBV_QPT_UD)
		return efa_refuse(
			ctx, EOPNOTSUPP,
			"EFA has no %s queue pairs; use UD, or SRD through efadv_create_qp_ex%s",
			type <= IBV_QPT_XRC_RECV && names[type] ? names[type] :
								  "such",
			type == IBV_QPT_RC ? "; EFA_RC=1 gives RC in software" :
					     "");
	if (!efa)
		return 0;
	if (type != IBV_QPT_DRIVER || efa->comp_mask || efa->reserved)
		return efa_refuse(
			ctx, EINVAL,
			"an SRD QP needs qp_type IBV_QPT_DRIVER, and zero in comp_mask and reserved");
	if (efa->driver_qp_type != EFADV_QP_DRIVER_TYPE_SRD)
		return efa_refuse(
			ctx, EOPNOTSUPP,
			"driver_qp_type %u: the only one is EFADV_QP_DRIVER_TYPE_SRD",
			efa->driver_qp_type);
	return 0;
}

int efa_check_options(struct efa_context *ctx, const char *name, uint64_t asked,
		      uint64_t allowed)
{
	if (check_comp_mask(asked, allowed))
		return 0;
	return efa_refuse(
		ctx, EOPNOTSUPP,
		"a QP with %s %#" PRIx64
		": this card and QP type allow %#" PRIx64
		"; leave out the rest (RDMA needs SRD or RC, and atomics need RC)",
		name, asked, allowed);
}

static int check_features(struct efa_context *ctx,
			  const struct ibv_qp_init_attr_ex *attr,
			  const struct efadv_qp_init_attr *efa,
			  uint64_t send_ops)
{
	uint64_t ops = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
	uint64_t flags = 0;
	int err;

	if (efa && efa_has(ctx, RDMA_READ))
		ops |= IBV_QP_EX_WITH_RDMA_READ;
	if (efa && efa_has(ctx, RDMA_WRITE)) {
		ops |= IBV_QP_EX_WITH_RDMA_WRITE |
		       IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
		flags |= EFADV_QP_FLAGS_INLINE_WRITE;
	}
	if (efa_has(ctx, UNSOLICITED_WRITE_RECV))
		flags |= EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV;

	err = efa_check_options(ctx, "comp_mask", attr->comp_mask, IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) ?:
		      efa_check_options(ctx, "send_ops_flags", send_ops, ops);
	if (err || !efa)
		return err;
	return efa_check_options(ctx, "flags", efa->flags, flags) ?:
		       efa_check_options(ctx, "wr_flags", efa->wr_flags,
					 EFADV_WR_EX_WITH_PROCESSING_HINTS);
}

int efa_check_objects(struct efa_context *ctx,
		      const struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_context *context = &ctx->ibv.context;

	if (attr->srq && attr->qp_type != IBV_QPT_RC)
		return efa_refuse(ctx, EINVAL, EFA_NO_SRQ);
	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd ||
	    !attr->send_cq || !attr->recv_cq || attr->pd->context != context ||
	    attr->send_cq->context != context ||
	    attr->recv_cq->context != context)
		return efa_refuse(
			ctx, EINVAL,
			"a QP needs a PD, a send CQ and a receive CQ, all of its own context");
	return 0;
}

static int shape_sq(struct efa_context *ctx, struct efa_qp_shape *shape,
		    bool inline_write)
{
	struct ibv_qp_cap *cap = &shape->cap;
	int err = check_send_caps(ctx, cap->max_send_sge, cap->max_inline_data);
	uint32_t least = ctx->min_sq_wr ?: 1;

	shape->wqe_size = wqe_size(cap->max_inline_data, inline_write);
	cap->max_send_wr = max(cap->max_send_wr, least);
	if (!err)
		err = efa_check_limit(ctx, "max_send_wr", cap->max_send_wr,
				      max_sq_depth(ctx, shape->wqe_size));
	if (err)
		return err;
	cap->max_send_wr = efa_pow2_above(cap->max_send_wr);

	shape->max_batch =
		ctx->max_tx_batch ?
			ctx->max_tx_batch * EFA_IO_WQE_SIZE / shape->wqe_size :
			UINT16_MAX;
	shape->max_batch = min_t(uint32_t, shape->max_batch, UINT16_MAX);
	/* With a minimum depth, no doorbell may cover the whole ring. */
	if (ctx->min_sq_wr)
		shape->max_batch = min(shape->max_batch, cap->max_send_wr - 1);
	shape->max_batch = shape->max_batch ?: 1;
	return 0;
}

static int shape_rq(struct efa_context *ctx, struct efa_qp_shape *shape)
{
	struct ibv_qp_cap *cap = &shape->cap;
	int err =
		efa_check_limit(ctx, "max_recv_sge", cap->max_recv_sge, ctx->max_rq_sge) ?:
			efa_check_limit(ctx, "max_recv_wr", cap->max_recv_wr,
					max_rq_depth(ctx, cap->max_recv_sge));

	/* Stock grants one receive for none, and callers may use what they get.
	 */
	if (!cap->max_recv_wr && cap->max_recv_sge == 1)
		cap->max_recv_wr = 1;
	if (err || !cap->max_recv_wr)
		return err;
	cap->max_recv_sge = cap->max_recv_sge ?: 1;
	shape->rq_descriptors =
		efa_pow2_above(cap->max_recv_wr * cap->max_recv_sge);
	cap->max_recv_wr = shape->rq_descriptors / cap->max_recv_sge;
	return 0;
}

/* @efa is NULL for the generic verbs, which make UD QPs. */
int efa_qp_shape(struct efa_context *ctx,
		 const struct ibv_qp_init_attr_ex *attr,
		 const struct efadv_qp_init_attr *efa,
		 struct efa_qp_shape *shape)
{
	int err = check_qp_type(ctx, attr, efa);

	*shape = (struct efa_qp_shape){ .cap = attr->cap };
	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		shape->send_ops = attr->send_ops_flags;
	if (!err)
		err = check_features(ctx, attr, efa, shape->send_ops);
	if (!err)
		err = efa_check_objects(ctx, attr);
	if (!err)
		err = shape_sq(ctx, shape,
			       efa && efa->flags & EFADV_QP_FLAGS_INLINE_WRITE);
	return err ?: shape_rq(ctx, shape);
}
