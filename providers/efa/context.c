// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The driver's registration, a context's life, and queries of the device. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "efa.h"

enum {
	PCI_VENDOR_AMAZON = 0x1d0f,
	/* Ids and doorbells have 16 bits, and must tell full from empty. */
	MAX_QUEUE_DEPTH = 1 << 15,
	MAX_CQ_DEPTH = 1 << 24,
};

DECLARE_DRV_CMD(efa_alloc_context, IB_USER_VERBS_CMD_GET_CONTEXT,
		efa_ibv_alloc_ucontext_cmd, efa_ibv_alloc_ucontext_resp);
DECLARE_DRV_CMD(efa_query_device, IB_USER_VERBS_EX_CMD_QUERY_DEVICE, empty,
		efa_ibv_ex_query_device_resp);

/* Aligned, so that what the poster and the poller write can be kept apart. */
void *efa_zalloc(size_t size, size_t extra)
{
	void *memory = aligned_alloc(64, align(size + extra, 64));

	return memory ? memset(memory, 0, size) : efa_fail(ENOMEM);
}

int efa_bad_reply(struct efa_context *ctx, const char *what)
{
	return efa_refuse(ctx, EPROTO, "the kernel reported an impossible %s",
			  what);
}

int efa_map(struct efa_context *ctx, struct efa_mapping *mapping, uint64_t key,
	    size_t size, int prot)
{
	void *base = mmap(NULL, size, prot, MAP_SHARED, ctx->ibv.context.cmd_fd,
			  (off_t)key);

	if (base == MAP_FAILED)
		return efa_kernel_refused(ctx, errno, "map a ring or doorbell");
	*mapping = (struct efa_mapping){ base, size };
	return 0;
}

int efa_map_doorbell(struct efa_context *ctx, struct efa_mapping *mapping,
		     uint64_t key, uint32_t offset, uint32_t **doorbell)
{
	int err;

	if (offset >= ctx->page_size || offset % sizeof(**doorbell))
		return efa_bad_reply(ctx, "doorbell offset");
	err = efa_map(ctx, mapping, key, ctx->page_size, PROT_WRITE);
	if (!err)
		*doorbell = mapping->base + offset;
	return err;
}

void efa_unmap(struct efa_mapping *mapping)
{
	if (mapping->base)
		munmap(mapping->base, mapping->size);
}

static int efa_query_device_ex(struct ibv_context *context,
			       const struct ibv_query_device_ex_input *input,
			       struct ibv_device_attr_ex *attr, size_t size)
{
	struct efa_context *ctx = to_efa_context(context);
	struct ibv_device_attr *orig = &attr->orig_attr;
	struct ib_uverbs_ex_query_device_resp resp = {};
	size_t resp_size = sizeof(resp);
	uint32_t deepest = min_t(uint32_t, MAX_QUEUE_DEPTH,
				 ctx->max_llq_size / EFA_IO_WQE_SIZE);
	const uint8_t *version = (const uint8_t *)&resp.base.fw_ver;
	int err = ibv_cmd_query_device_any(context, input, attr, size, &resp,
					   &resp_size);

	if (err)
		return efa_kernel_refused(ctx, err, "describe the device");
	orig->max_qp_wr = min_t(uint32_t, orig->max_qp_wr, deepest);
	snprintf(orig->fw_ver, sizeof(orig->fw_ver), "%u.%u.%u.%u", version[0],
		 version[1], version[2], version[3]);
	return 0;
}

static int efa_query_port(struct ibv_context *context, uint8_t port,
			  struct ibv_port_attr *attr)
{
	struct ibv_query_port cmd = {};

	return efa_kernel_refused(
		to_efa_context(context),
		ibv_cmd_query_port(context, port, attr, &cmd, sizeof(cmd)),
		"describe that port (EFA has only port 1)");
}

int efadv_query_device(struct ibv_context *context,
		       struct efadv_device_attr *attr, uint32_t inlen)
{
	struct efa_context *ctx = to_efa_context(context);
	size_t first_size = offsetof(typeof(*attr), device_caps);
	int err = efa_check_call(context, inlen, first_size);
	struct efadv_device_attr ours;

	if (err)
		return err;
	ours = (struct efadv_device_attr){
		.max_sq_wr = ctx->max_sq_wr,
		.max_rq_wr = ctx->max_rq_wr,
		.max_sq_sge = ctx->max_sq_sge,
		.max_rq_sge = ctx->max_rq_sge,
		.inline_buf_size = ctx->max_inline,
		.inline_buf_size_ex = ctx->max_inline_ex,
	};
#define CAP(kernel, direct) \
	(efa_has(ctx, kernel) ? EFADV_DEVICE_ATTR_CAPS_##direct : 0)
	if (inlen >= offsetofend(typeof(ours), device_caps))
		ours.device_caps =
			CAP(RNR_RETRY, RNR_RETRY) |
			CAP(CQ_WITH_SGID, CQ_WITH_SGID) |
			CAP(UNSOLICITED_WRITE_RECV, UNSOLICITED_WRITE_RECV) |
			CAP(CQ_WITH_EXT_MEM, CQ_WITH_EXT_MEM_DMABUF) |
			CAP(COMP_CNTR, COMP_CNTR);
	/* RDMA is no use to a caller that cannot learn its size limit. */
	if (inlen >= offsetofend(typeof(ours), max_rdma_size)) {
		ours.device_caps |=
			CAP(RDMA_READ, RDMA_READ) | CAP(RDMA_WRITE, RDMA_WRITE);
		ours.max_rdma_size = ctx->max_rdma_size;
	}
#undef CAP
	efa_copy_out(attr, inlen, &ours, sizeof(ours));
	return 0;
}

static int shake_hands(struct efa_context *ctx, bool *has_limits)
{
	struct efa_alloc_context cmd = {};
	struct efa_alloc_context_resp resp = {};
	const struct efa_ibv_alloc_ucontext_resp *reply = &resp.drv_payload;
	int err;

	cmd.drv_payload.supported_caps =
		EFA_ALLOC_UCONTEXT_CMD_SUPP_CAPS_TX_BATCH |
		EFA_ALLOC_UCONTEXT_CMD_SUPP_CAPS_MIN_SQ_WR;
	err = ibv_cmd_get_context(&ctx->ibv, &cmd.ibv_cmd, sizeof(cmd),
#ifdef HAVE_CONTEXT_FD_ARR
				  NULL,
#endif
				  &resp.ibv_resp, sizeof(resp));
	if (err)
		return efa_kernel_refused(ctx, err, "open the device");
	if (!(reply->cmds_supp_udata_mask & EFA_USER_CMDS_SUPP_UDATA_CREATE_AH))
		return efa_refuse(
			ctx, EOPNOTSUPP,
			"this efa.ko does not give out address handle numbers; upgrade it");
	if (!reply->sub_cqs_per_cq)
		return efa_bad_reply(ctx, "number of sub-CQs");

	ctx->sub_cqs = reply->sub_cqs_per_cq;
	ctx->max_llq_size = reply->max_llq_size;
	ctx->max_tx_batch = reply->max_tx_batch;
	ctx->min_sq_wr = reply->min_sq_wr;
	ctx->max_inline = min_t(uint32_t, reply->inline_buf_size,
				EFA_IO_INLINE_SIZE_WIDE);
	ctx->max_inline_ex =
		min_t(uint32_t, reply->inline_buf_size_ex ?: ctx->max_inline,
		      EFA_IO_INLINE_SIZE_WIDE);
	*has_limits = reply->cmds_supp_udata_mask &
		      EFA_USER_CMDS_SUPP_UDATA_QUERY_DEVICE;
	return 0;
}

static int learn_limits(struct efa_context *ctx, bool has_limits)
{
	struct efa_query_device_resp resp = {};
	const struct efa_ibv_ex_query_device_resp *reply = &resp.drv_payload;
	size_t size = has_limits ? sizeof(resp) : sizeof(resp.ibv_resp);
	struct ibv_device_attr_ex attr;
	const struct ibv_device_attr *orig = &attr.orig_attr;
	uint32_t max_qp;
	int err = ibv_cmd_query_device_any(&ctx->ibv.context, NULL, &attr,
					   sizeof(attr), &resp.ibv_resp, &size);

	if (err)
		return efa_kernel_refused(ctx, err, "describe the device");
	ctx->caps = reply->device_caps;
#ifndef HAVE_CQ_PROV_ATTR
	ctx->caps &= ~EFA_QUERY_DEVICE_CAPS_CQ_WITH_EXT_MEM;
#endif
#ifndef HAVE_COMP_CNTR
	ctx->caps &= ~EFA_QUERY_DEVICE_CAPS_COMP_CNTR;
#endif
	/* Without EFA's own figures, the generic ones hold for both queues. */
	ctx->max_sq_wr = min_t(uint32_t, MAX_QUEUE_DEPTH,
			       reply->max_sq_wr ?: (uint32_t)orig->max_qp_wr);
	ctx->max_rq_wr = min_t(uint32_t, MAX_QUEUE_DEPTH,
			       reply->max_rq_wr ?: (uint32_t)orig->max_qp_wr);
	ctx->max_sq_sge = min_t(uint32_t, EFA_IO_TX_BUFS,
				reply->max_sq_sge ?: orig->max_sge);
	ctx->max_rq_sge =
		min_t(uint32_t, UINT16_MAX, reply->max_rq_sge ?: orig->max_sge);
	ctx->max_rdma_sge = !!orig->max_sge_rd;
	ctx->max_rdma_size = reply->max_rdma_size;
	max_qp = min_t(uint32_t, orig->max_qp, UINT16_MAX + 1);
	ctx->max_cqe = min_t(uint32_t, orig->max_cqe, MAX_CQ_DEPTH);
	if (!ctx->max_sq_wr || !ctx->max_rq_wr || !max_qp || !ctx->max_cqe)
		return efa_bad_reply(ctx, "limit of zero");
	ctx->max_cqe = efa_pow2_below(ctx->max_cqe);
	ctx->queue_mask = 2 * efa_pow2_above(max_qp) - 1;
	ctx->next_ids = calloc(ctx->queue_mask + 1, sizeof(*ctx->next_ids));
	return ctx->next_ids ? 0 : ENOMEM;
}

static void efa_free_context(struct ibv_context *context)
{
	struct efa_context *ctx = to_efa_context(context);

	efa_explain_repeats(ctx);
	pthread_mutex_destroy(&ctx->rings_mutex);
	verbs_uninit_context(&ctx->ibv);
	free(ctx->next_ids);
	free(ctx);
}

const struct verbs_context_ops efa_context_ops = {
	.free_context = efa_free_context,
	.query_device_ex = efa_query_device_ex,
	.query_port = efa_query_port,
#ifdef HAVE_PORT_SPEED
	.query_port_speed = ibv_cmd_query_port_speed,
#endif
};

static struct verbs_context *efa_alloc_context(struct ibv_device *device,
					       int cmd_fd, void *private_data)
{
	static const struct verbs_context_ops *const ops[] = {
		&efa_context_ops, &efa_ah_ops,	  &efa_counter_ops,
		&efa_cq_ops,	  &efa_event_ops, &efa_mr_ops,
		&efa_pd_ops,	  &efa_poll_ops,  &efa_qp_ops,
		&efa_recv_ops,	  &efa_send_ops,  NULL,
	};
	struct efa_context *ctx;
	bool has_limits = false;
	int err;

	ctx = verbs_init_and_alloc_context(device, cmd_fd, ctx, ibv,
					   RDMA_DRIVER_EFA);
	if (!ctx)
		return NULL;
	ctx->page_size = sysconf(_SC_PAGESIZE);
	ctx->for_kernel = &ctx->ibv.context;
	pthread_mutex_init(&ctx->rings_mutex, NULL);
	for (size_t i = 0; ops[i]; i++)
		verbs_set_ops(&ctx->ibv, ops[i]);
	err = shake_hands(ctx, &has_limits);
	if (!err)
		err = learn_limits(ctx, has_limits) ?: rc_open(ctx);
	if (err) {
		efa_free_context(&ctx->ibv.context);
		return efa_fail(err);
	}
	return &ctx->ibv;
}

static struct verbs_device *efa_alloc_device(struct verbs_sysfs_dev *sysfs_dev)
{
	return calloc(1, sizeof(struct verbs_device));
}

static void efa_free_device(struct verbs_device *device)
{
	free(device);
}

static const struct verbs_match_ent efa_matches[] = {
	VERBS_DRIVER_ID(RDMA_DRIVER_EFA),
	VERBS_PCI_MATCH(PCI_VENDOR_AMAZON, 0xefa0, NULL),
	VERBS_PCI_MATCH(PCI_VENDOR_AMAZON, 0xefa1, NULL),
	VERBS_PCI_MATCH(PCI_VENDOR_AMAZON, 0xefa2, NULL),
	VERBS_PCI_MATCH(PCI_VENDOR_AMAZON, 0xefa3, NULL),
	VERBS_PCI_MATCH(PCI_VENDOR_AMAZON, 0xefa4, NULL),
	{},
};

static const struct verbs_device_ops efa_device_ops = {
	.name = "efa",
	.match_min_abi_version = EFA_UVERBS_ABI_VERSION,
	.match_max_abi_version = EFA_UVERBS_ABI_VERSION,
	.match_table = efa_matches,
	.alloc_device = efa_alloc_device,
	.uninit_device = efa_free_device,
	.alloc_context = efa_alloc_context,
};

bool efa_owns(struct ibv_context *context)
{
	return verbs_get_device(context->device)->ops == &efa_device_ops;
}

PROVIDER_DRIVER(efa, efa_device_ops);
