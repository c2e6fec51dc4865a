// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating and destroying a CQ, and the hardware CQs behind it. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "cq.h"

DECLARE_DRV_CMD(efa_create_cq, IB_USER_VERBS_EX_CMD_CREATE_CQ,
		efa_ibv_create_cq, efa_ibv_create_cq_resp);

static struct efa_ibv_create_cq command_for(struct efa_cq *cq)
{
	return (struct efa_ibv_create_cq){
		.cq_entry_size = EFA_IO_CQE_SIZE,
		.num_sub_cqs = efa_cq_context(cq)->sub_cqs,
		.flags = cq->create_flags,
	};
}

static void close_hw(struct efa_cq *cq, struct efa_hw_cq *hw)
{
	efa_rings_free(cq, hw);
	efa_unmap(&hw->doorbell_map);
	efa_unmap(&hw->ring_map);
}

static int map_hw(struct efa_cq *cq, struct efa_hw_cq *hw,
		  const struct efa_ibv_create_cq_resp *reply)
{
	struct efa_context *ctx = efa_cq_context(cq);
	int err;

	if (reply->q_mmap_size <
	    (uint64_t)hw->depth * ctx->sub_cqs * EFA_IO_CQE_SIZE)
		return efa_bad_reply(ctx, "size for a CQ");
	err = efa_map(ctx, &hw->ring_map, reply->q_mmap_key, reply->q_mmap_size,
		      PROT_READ);
	if (!err && reply->comp_mask & EFA_CREATE_CQ_RESP_DB_OFF)
		err = efa_map_doorbell(ctx, &hw->doorbell_map,
				       reply->db_mmap_key, reply->db_off,
				       &hw->doorbell);
	return err ?: efa_rings_init(cq, hw, hw->ring_map.base);
}

/*
 * A further hardware CQ must raise its events under the name of the caller's
 * CQ, which libibverbs' own commands cannot arrange.
 */
static int create_further(struct efa_cq *cq, struct efa_hw_cq *hw,
			  struct efa_ibv_create_cq_resp *reply)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE,
			       8);
	struct efa_ibv_create_cq payload = command_for(cq);
	struct ibv_cq *ibv = &cq->ibv.cq;
	struct ib_uverbs_attr *handle;
	uint32_t depth;
	int err;

	handle = fill_attr_out_obj(cmd, UVERBS_ATTR_CREATE_CQ_HANDLE);
	fill_attr_in_uint32(cmd, UVERBS_ATTR_CREATE_CQ_CQE, hw->depth);
	fill_attr_in_uint64(cmd, UVERBS_ATTR_CREATE_CQ_USER_HANDLE,
			    (uintptr_t)ibv);
	if (ibv->channel)
		fill_attr_in_fd(cmd, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL,
				ibv->channel->fd);
	fill_attr_in_uint32(cmd, UVERBS_ATTR_CREATE_CQ_COMP_VECTOR,
			    cq->comp_vector);
	fill_attr_out_ptr(cmd, UVERBS_ATTR_CREATE_CQ_RESP_CQE, &depth);
	fill_attr_in_ptr(cmd, UVERBS_ATTR_UHW_IN, &payload);
	fill_attr_out_ptr(cmd, UVERBS_ATTR_UHW_OUT, reply);
	err = execute_ioctl(ibv->context, cmd);
	if (!err)
		hw->handle =
			read_attr_obj(UVERBS_ATTR_CREATE_CQ_HANDLE, handle);
	return err;
}

static int destroy_further(struct efa_cq *cq, struct efa_hw_cq *hw)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_DESTROY,
			       2);
	struct ib_uverbs_destroy_cq_resp resp = {};
	struct ibv_cq *ibv = &cq->ibv.cq;
	int err;

	fill_attr_in_obj(cmd, UVERBS_ATTR_DESTROY_CQ_HANDLE, hw->handle);
	fill_attr_out_ptr(cmd, UVERBS_ATTR_DESTROY_CQ_RESP, &resp);
	err = execute_ioctl(ibv->context, cmd);
	/* With the device gone, the main CQ's destruction gives the verdict. */
	if (err && err != EIO)
		return err;
	/* libibverbs will expect acknowledgements for the main one's alone. */
	pthread_mutex_lock(&ibv->mutex);
	ibv->comp_events_completed -= resp.comp_events_reported;
	pthread_mutex_unlock(&ibv->mutex);
	return 0;
}

int efa_cq_grow(struct efa_cq *cq, uint32_t depth, struct efa_hw_cq **result,
		bool *by_kernel)
{
	struct efa_hw_cq *hw = calloc(1, sizeof(*hw));
	struct efa_ibv_create_cq_resp reply = {};
	int err;

	*by_kernel = false;
	if (!hw)
		return ENOMEM;
	hw->depth = depth;
	err = create_further(cq, hw, &reply);
	if (err) {
		*by_kernel = true;
		goto err_free;
	}
	err = map_hw(cq, hw, &reply);
	if (err)
		goto err_destroy;

	efa_store(&cq->plain, false);
	efa_store(&hw->next, efa_load(&cq->main.next));
	efa_store_release(&cq->main.next, hw);
	efa_rings_link(cq, hw);
	*result = hw;
	return 0;

err_destroy:
	destroy_further(cq, hw);
	close_hw(cq, hw);
err_free:
	free(hw);
	return err;
}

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
	uint64_t flags = efa_has(ctx, CQ_WITH_EXT_MEM) ?
				 EFADV_CQ_INIT_FLAGS_EXT_MEM_DMABUF :
				 0;

	if (efa->comp_mask)
		return efa_refuse(ctx, EINVAL,
				  "efadv_create_cq: comp_mask must be 0");
	if (!check_comp_mask(efa->wc_flags, wc_flags) ||
	    !check_comp_mask(efa->flags, flags))
		return efa_refuse(ctx, EOPNOTSUPP,
				  "efadv_create_cq with wc_flags %#" PRIx64
				  " and flags %#" PRIx64
				  ": here they may be %#" PRIx64
				  " and %#" PRIx64 "; see efadv_query_device",
				  efa->wc_flags, efa->flags, wc_flags, flags);
	if (efa->flags &&
	    (uintptr_t)efa->ext_mem_dmabuf.buffer % sizeof(uint64_t))
		return efa_refuse(ctx, EINVAL,
				  "a CQ's buffer must be aligned to 8 bytes");
	return 0;
}

static int create_main(struct efa_cq *cq,
		       const struct ibv_cq_init_attr_ex *attr,
		       const struct efadv_cq_init_attr *efa,
		       struct efa_create_cq_resp *resp)
{
	struct efa_create_cq cmd = { .drv_payload = command_for(cq) };
	struct ibv_cq_init_attr_ex ours = {
		.cqe = cq->main.depth,
		.channel = attr->channel,
		.comp_vector = attr->comp_vector,
	};
#ifdef HAVE_CQ_PROV_ATTR
	struct verbs_create_cq_prov_attr memory = {
		.buffer.length = efa->ext_mem_dmabuf.length,
		.buffer.dmabuf.offset = efa->ext_mem_dmabuf.offset,
		.buffer.dmabuf.fd = efa->ext_mem_dmabuf.fd,
	};

	return ibv_cmd_create_cq_ex(
		cq->ibv.cq.context, &ours, &memory, &cq->ibv, &cmd.ibv_cmd,
		sizeof(cmd), &resp->ibv_resp, sizeof(*resp),
		cq->external ? CREATE_CQ_CMD_FLAGS_WITH_MEM_DMABUF : 0);
#else
	return ibv_cmd_create_cq_ex(cq->ibv.cq.context, &ours, &cq->ibv,
				    &cmd.ibv_cmd, sizeof(cmd), &resp->ibv_resp,
				    sizeof(*resp), 0);
#endif
}

static void configure(struct efa_cq *cq, const struct ibv_cq_init_attr_ex *attr,
		      const struct efadv_cq_init_attr *efa)
{
	if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD)
		cq->domain = to_efa_pd(attr->parent_domain);
	cq->lock.needed = !(cq->domain && cq->domain->td) &&
			  !(attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS &&
			    attr->flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
	cq->external = efa->flags & EFADV_CQ_INIT_FLAGS_EXT_MEM_DMABUF;
	cq->exposed = cq->external;
	cq->comp_vector = attr->comp_vector;
	cq->main.depth = efa_pow2_above(attr->cqe);
	if (attr->channel)
		cq->create_flags |= EFA_CREATE_CQ_WITH_COMPLETION_CHANNEL;
	if (efa->wc_flags & EFADV_WC_EX_WITH_SGID)
		cq->create_flags |= EFA_CREATE_CQ_WITH_SGID;
	if (efa_has(efa_cq_context(cq), SQ_64_BIT_REQ_ID))
		cq->create_flags |= EFA_CREATE_CQ_WITH_SQ_COMP_64_BIT_REQ_ID;
}

static struct ibv_cq_ex *create_cq(struct ibv_context *context,
				   const struct ibv_cq_init_attr_ex *attr,
				   const struct efadv_cq_init_attr *efa)
{
	struct efa_context *ctx = to_efa_context(context);
	struct efa_create_cq_resp resp = {};
	int err = check_efa_attr(ctx, efa) ?: check_attr(ctx, attr);
	struct efa_cq *cq;

	if (err)
		return efa_fail(err);
	cq = efa_zalloc(sizeof(*cq), 0);
	if (!cq)
		return NULL;
	cq->ibv.cq.context = context;
	configure(cq, attr, efa);
	err = efa_kernel_refused(ctx, create_main(cq, attr, efa, &resp),
				 "create a CQ");
	if (err)
		goto err_free;
	cq->main.handle = cq->ibv.cq.handle;
	err = cq->external ? efa_rings_init(cq, &cq->main,
					    efa->ext_mem_dmabuf.buffer) :
			     map_hw(cq, &cq->main, &resp.drv_payload);
	if (err)
		goto err_destroy;

	efa_store(&cq->ring, cq->main.rings);
	efa_store(&cq->plain, cq->main.doorbell && !attr->channel);
	efa_poll_init(cq);
	if (cq->domain)
		cq->domain->users++;
	return &cq->ibv.cq_ex;

err_destroy:
	ibv_cmd_destroy_cq(&cq->ibv.cq);
	close_hw(cq, &cq->main);
err_free:
	free(cq);
	return efa_fail(err);
}

static struct ibv_cq_ex *efa_create_cq_ex(struct ibv_context *context,
					  struct ibv_cq_init_attr_ex *attr)
{
	return create_cq(context, attr, &(struct efadv_cq_init_attr){});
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
	size_t first_size = offsetofend(typeof(efa), wc_flags);
	int err = efa_copy_in(context, &efa, sizeof(efa), efa_attr, inlen,
			      first_size);
	struct ibv_cq_ex *cq;

	if (err)
		return efa_fail(err);
	/*
	 * Callers built with the first form of this struct have only ever seen
	 * a read complete as a send, and some hang on anything else.
	 */
	if (inlen == first_size)
		efa_store(&to_efa_context(context)->reads_are_sends, true);
	cq = create_cq(context, attr_ex, &efa);
	/* libibverbs does this for the verbs that pass through it. */
	if (cq)
		verbs_init_cq(ibv_cq_ex_to_cq(cq), context, attr_ex->channel,
			      attr_ex->cq_context);
	return cq;
}

static int efa_destroy_cq(struct ibv_cq *ibv)
{
	struct efa_context *ctx = to_efa_context(ibv->context);
	struct efa_cq *cq = to_efa_cq(ibv);
	struct efa_hw_cq *hw;
	int err;

	if (cq->queues)
		return efa_refuse(
			ctx, EBUSY,
			"a CQ is still in use; destroy its QPs first");
	while ((hw = efa_load(&cq->main.next))) {
		err = destroy_further(cq, hw);
		if (err)
			return efa_kernel_refused(ctx, err, "destroy a CQ");
		efa_store(&cq->main.next, efa_load(&hw->next));
		efa_rings_unlink(cq, hw);
		close_hw(cq, hw);
		free(hw);
	}
	err = ibv_cmd_destroy_cq(ibv);
	if (err)
		return efa_kernel_refused(ctx, err, "destroy a CQ");
	close_hw(cq, &cq->main);
	if (cq->domain)
		cq->domain->users--;
	free(cq);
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
	struct efa_context *ctx = to_efa_context(ibv->context);
	struct efa_cq *cq = to_efa_cq(ibv);
	struct efadv_cq_attr ours = { .entry_size = EFA_IO_CQE_SIZE };
	bool whole;

	if (err)
		return err;
	pthread_mutex_lock(&ctx->rings_mutex);
	whole = !efa_load(&cq->main.next);
	if (whole)
		efa_store(&cq->exposed, true);
	pthread_mutex_unlock(&ctx->rings_mutex);
	if (!whole)
		return efa_refuse(
			ctx, EOPNOTSUPP,
			"this CQ has further rings, for unsignalled sends; query it before creating its QPs, or give them sq_sig_all");
	ours.buffer =
		cq->main.rings->is_visible ? cq->main.rings->entries : NULL;
	ours.num_entries = cq->main.depth;
	ours.doorbell = cq->main.doorbell;
	efa_copy_out(attr, inlen, &ours,
		     inlen < sizeof(ours) ? first_size : sizeof(ours));
	return 0;
}

const struct verbs_context_ops efa_cq_ops = {
	.create_cq = efa_create_cq,
	.create_cq_ex = efa_create_cq_ex,
	.destroy_cq = efa_destroy_cq,
};
