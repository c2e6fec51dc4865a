// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating and destroying a CQ. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "cq.h"

DECLARE_DRV_CMD(efa_create_cq, IB_USER_VERBS_EX_CMD_CREATE_CQ,
		efa_ibv_create_cq, efa_ibv_create_cq_resp);

/* Entries beyond those asked for, where unsignalled sends can complete. */
enum {
	HEADROOM = 2048
};

static int check_attr(struct efa_context *ctx,
		      const struct ibv_cq_init_attr_ex *attr)
{
	if (!check_comp_mask(attr->comp_mask,
			     IBV_CQ_INIT_ATTR_MASK_PD |
				     IBV_CQ_INIT_ATTR_MASK_FLAGS) ||
	    (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS &&
	     attr->flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
		return efa_refuse(
			ctx, EOPNOTSUPP,
			"a CQ's only options are a parent domain and IBV_CREATE_CQ_ATTR_SINGLE_THREADED");
	if (!check_comp_mask(attr->wc_flags, IBV_WC_STANDARD_FLAGS))
		return efa_refuse(
			ctx, EOPNOTSUPP,
			"a CQ with wc_flags %#" PRIx64
			": EFA's completions have only IBV_WC_STANDARD_FLAGS",
			attr->wc_flags);
	if (attr->channel && !efa_has(ctx, CQ_NOTIFICATIONS))
		return efa_refuse(
			ctx, EOPNOTSUPP,
			"this card or kernel has no completion events; create the CQ without a channel, and poll it");
	if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD &&
	    !(attr->parent_domain && to_efa_pd(attr->parent_domain)->inner))
		return efa_refuse(
			ctx, EINVAL,
			"a CQ's parent_domain must come from ibv_alloc_parent_domain");
	if (!attr->cqe || attr->cqe > ctx->max_cqe)
		return efa_refuse(ctx, EINVAL,
				  "a CQ of %d entries: ask for 1 to %u",
				  (int)attr->cqe, ctx->max_cqe);
	return 0;
}

static int check_efa_attr(struct efa_context *ctx,
			  const struct efadv_cq_init_attr *efa)
{
	uint64_t wc_flags =
		(efa_has(ctx, CQ_WITH_SGID) ? EFADV_WC_EX_WITH_SGID : 0) |
		(efa_has(ctx, UNSOLICITED_WRITE_RECV) ?
			 EFADV_WC_EX_WITH_IS_UNSOLICITED :
			 0);
	bool external = efa->flags & EFADV_CQ_INIT_FLAGS_EXT_MEM_DMABUF;

	if (efa->comp_mask)
		return efa_refuse(ctx, EINVAL,
				  "efadv_create_cq: comp_mask must be 0");
	if (!check_comp_mask(efa->wc_flags, wc_flags))
		return efa_refuse(ctx, EOPNOTSUPP,
				  "efadv_create_cq with wc_flags %#" PRIx64
				  ": here they may be %#" PRIx64
				  "; see efadv_query_device",
				  efa->wc_flags, wc_flags);
	if (external && !efa_has(ctx, CQ_WITH_EXT_MEM))
		return efa_refuse(
			ctx, EOPNOTSUPP,
			"this kernel or libibverbs has no CQs in a dma-buf; see efadv_query_device");
	if (external &&
	    (uintptr_t)efa->ext_mem_dmabuf.buffer % sizeof(uint64_t))
		return efa_refuse(ctx, EINVAL,
				  "a CQ's buffer must be aligned to 8 bytes");
	return 0;
}

static uint8_t flags_for(struct efa_cq *cq, bool events)
{
	return (events ? EFA_CREATE_CQ_WITH_COMPLETION_CHANNEL : 0) |
	       (cq->with_sgid ? EFA_CREATE_CQ_WITH_SGID : 0) |
	       (efa_has(efa_cq_context(cq), SQ_64_BIT_REQ_ID) ?
			EFA_CREATE_CQ_WITH_SQ_COMP_64_BIT_REQ_ID :
			0);
}

static int create_in_kernel(struct efa_cq *cq, uint32_t depth,
			    const struct ibv_cq_init_attr_ex *attr,
			    const struct efadv_cq_init_attr *efa,
			    struct efa_create_cq_resp *resp)
{
	struct efa_context *ctx = efa_cq_context(cq);
	struct efa_create_cq cmd = {
		.drv_payload.cq_entry_size = EFA_IO_CQE_SIZE,
		.drv_payload.num_sub_cqs = ctx->sub_cqs,
		.drv_payload.flags = flags_for(cq, attr->channel),
	};
	struct ibv_cq_init_attr_ex ours = {
		.cqe = depth,
		.channel = attr->channel,
		.comp_vector = attr->comp_vector,
	};
#ifdef HAVE_CQ_PROV_ATTR
	struct verbs_create_cq_prov_attr memory = {
		.buffer.length = efa->ext_mem_dmabuf.length,
		.buffer.dmabuf.offset = efa->ext_mem_dmabuf.offset,
		.buffer.dmabuf.fd = efa->ext_mem_dmabuf.fd,
	};
	int err = ibv_cmd_create_cq_ex(
		ctx->for_kernel, &ours, &memory, &cq->ibv, &cmd.ibv_cmd,
		sizeof(cmd), &resp->ibv_resp, sizeof(*resp),
		cq->external ? CREATE_CQ_CMD_FLAGS_WITH_MEM_DMABUF : 0);
#else
	int err = ibv_cmd_create_cq_ex(ctx->for_kernel, &ours, &cq->ibv,
				       &cmd.ibv_cmd, sizeof(cmd),
				       &resp->ibv_resp, sizeof(*resp), 0);
#endif

	cq->ibv.cq.context = &ctx->ibv.context;
	return err;
}

/* Finds the rings, at the depth that the kernel has granted. */
static int find_rings(struct efa_cq *cq, const struct efadv_cq_init_attr *efa,
		      const struct efa_ibv_create_cq_resp *reply)
{
	struct efa_context *ctx = efa_cq_context(cq);
	uint64_t size =
		cq->external ? efa->ext_mem_dmabuf.length : reply->q_mmap_size;
	int err = 0;

	cq->depth = cq->ibv.cq.cqe;
	if (!cq->depth || cq->depth > ctx->max_cqe ||
	    cq->depth != efa_pow2_below(cq->depth) ||
	    size < (uint64_t)cq->depth * ctx->sub_cqs * EFA_IO_CQE_SIZE)
		return efa_bad_reply(ctx, "size for a CQ");
	if (!cq->external)
		err = efa_map(ctx, &cq->ring_map, reply->q_mmap_key, size,
			      PROT_READ);
	if (!err && reply->comp_mask & EFA_CREATE_CQ_RESP_DB_OFF)
		err = efa_map_doorbell(ctx, &cq->doorbell_map,
				       reply->db_mmap_key, reply->db_off,
				       &cq->doorbell);
	cq->buffer =
		cq->external ? efa->ext_mem_dmabuf.buffer : cq->ring_map.base;
	return err ?: efa_rings_init(cq);
}

static void free_cq(struct efa_cq *cq)
{
	efa_rings_free(cq);
	efa_unmap(&cq->doorbell_map);
	efa_unmap(&cq->ring_map);
	free(cq);
}

static struct efa_cq *new_cq(struct efa_context *ctx,
			     const struct ibv_cq_init_attr_ex *attr,
			     const struct efadv_cq_init_attr *efa)
{
	struct efa_cq *cq =
		efa_zalloc(sizeof(*cq) + ctx->sub_cqs * sizeof(*cq->rings), 0);

	if (!cq)
		return NULL;
	cq->ibv.cq.context = &ctx->ibv.context;
	if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD)
		cq->domain = to_efa_pd(attr->parent_domain);
	cq->lock.needed = !(cq->domain && cq->domain->td) &&
			  !(attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS &&
			    attr->flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
	cq->external = efa->flags & EFADV_CQ_INIT_FLAGS_EXT_MEM_DMABUF;
	cq->with_sgid = efa->wc_flags & EFADV_WC_EX_WITH_SGID;
	efa_poll_init(cq);
	return cq;
}

struct ibv_cq_ex *efa_cq_create(struct ibv_context *context,
				struct ibv_cq_init_attr_ex *attr,
				const struct efadv_cq_init_attr *efa,
				uint32_t headroom)
{
	struct efa_context *ctx = to_efa_context(context);
	struct efa_create_cq_resp resp = {};
	int err = check_efa_attr(ctx, efa) ?: check_attr(ctx, attr);
	uint32_t asked, depth;
	struct efa_cq *cq;

	if (err)
		return efa_fail(err);
	cq = new_cq(ctx, attr, efa);
	if (!cq)
		return NULL;
	asked = efa_pow2_above(attr->cqe);
	depth = min(efa_pow2_above(asked + headroom), ctx->max_cqe);
	err = create_in_kernel(cq, depth, attr, efa, &resp);
	if (err && depth != asked) {
		depth = asked;
		err = create_in_kernel(cq, depth, attr, efa, &resp);
	}
	if (efa_kernel_refused(ctx, err, "create a CQ"))
		goto err_free;
	err = find_rings(cq, efa, &resp.drv_payload);
	if (err)
		goto err_destroy;

	/* The headroom is not the caller's to fill. */
	if (cq->depth == depth)
		cq->ibv.cq.cqe = asked;
	attr->cqe = asked;
	if (cq->domain)
		cq->domain->users++;
	return &cq->ibv.cq_ex;

err_destroy:
	ibv_cmd_destroy_cq(&cq->ibv.cq);
err_free:
	free_cq(cq);
	return efa_fail(err);
}

static struct ibv_cq_ex *efa_create_cq_ex(struct ibv_context *context,
					  struct ibv_cq_init_attr_ex *attr)
{
	return efa_cq_create(context, attr, &(struct efadv_cq_init_attr){},
			     HEADROOM);
}

static struct ibv_cq *efa_create_cq(struct ibv_context *context, int cqe,
				    struct ibv_comp_channel *channel,
				    int comp_vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = cqe,
		.channel = channel,
		.comp_vector = comp_vector,
	};

	return ibv_cq_ex_to_cq(efa_create_cq_ex(context, &attr));
}

struct ibv_cq_ex *efadv_create_cq(struct ibv_context *context,
				  struct ibv_cq_init_attr_ex *attr_ex,
				  struct efadv_cq_init_attr *efa_attr,
				  uint32_t inlen)
{
	struct efadv_cq_init_attr efa;
	int err = efa_copy_in(context, &efa, sizeof(efa), efa_attr, inlen,
			      offsetofend(typeof(efa), wc_flags));
	struct ibv_cq_ex *cq;
	bool has_rc;

	if (err)
		return efa_fail(err);
	/* RC raises events with completions that the caller never sees. */
	has_rc = to_efa_context(context)->rc;
	cq = efa_cq_create(context, attr_ex, &efa,
			   has_rc && attr_ex->channel ? HEADROOM : 0);
	if (has_rc)
		cq = rc_cq_adopt(cq, attr_ex->channel);
	/*
	 * libibverbs does this for the verbs that pass through it. The channel
	 * is left out, as callers may destroy it before such a CQ.
	 */
	if (cq)
		verbs_init_cq(ibv_cq_ex_to_cq(cq), context, NULL,
			      attr_ex->cq_context);
	return cq;
}

static int efa_destroy_cq(struct ibv_cq *ibv)
{
	struct efa_cq *cq = to_efa_cq(ibv);
	int err = ibv_cmd_destroy_cq(ibv);

	if (err)
		return efa_kernel_refused(
			efa_cq_context(cq), err,
			"destroy a CQ (its QPs must go first)");
	if (cq->domain)
		cq->domain->users--;
	free_cq(cq);
	return 0;
}

struct efadv_cq *efadv_cq_from_ibv_cq_ex(struct ibv_cq_ex *cq)
{
	return &to_efa_cq(ibv_cq_ex_to_cq(cq))->dv;
}

int efadv_query_cq(struct ibv_cq *ibv, struct efadv_cq_attr *attr,
		   uint32_t inlen)
{
	size_t first_size = offsetof(struct efadv_cq_attr, doorbell);
	int err = efa_check_call(ibv->context, inlen, first_size);
	struct efa_cq *cq = to_efa_cq(ibv);
	struct efadv_cq_attr ours = { .entry_size = EFA_IO_CQE_SIZE };

	if (err)
		return err;
	ours.buffer = cq->buffer;
	ours.num_entries = cq->depth;
	ours.doorbell = cq->doorbell;
	memcpy(attr, &ours, inlen < sizeof(ours) ? first_size : sizeof(ours));
	return 0;
}

const struct verbs_context_ops efa_cq_ops = {
	.create_cq = efa_create_cq,
	.create_cq_ex = efa_create_cq_ex,
	.destroy_cq = efa_destroy_cq,
};
