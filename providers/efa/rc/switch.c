// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The switch EFA_RC, the engine's life, and what a context with RC reports. */
#include <stdarg.h>
#include <stdlib.h>
#include <strings.h>

#include "cq.h"

enum {
	/* This card reads only from its own kind, and so do all later ones. */
	FIRST_CARD = 0xefa0,
	MAX_SRQS = 1 << 16,
};

void rc_complain(struct efa_context *ctx, const char *format, ...)
{
	char text[320];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, "libefa: %s: %s\n", ctx->ibv.context.device->name,
		text);
}

/* The limits on queues stay the card's, which UD and SRD programs rely on. */
static int rc_query_device_ex(struct ibv_context *context,
			      const struct ibv_query_device_ex_input *input,
			      struct ibv_device_attr_ex *attr, size_t size)
{
	int err = efa_context_ops.query_device_ex(context, input, attr, size);
	struct ibv_device_attr *orig = &attr->orig_attr;

	if (err)
		return err;
	orig->device_cap_flags |= IBV_DEVICE_RC_RNR_NAK_GEN;
	orig->atomic_cap = IBV_ATOMIC_HCA;
	orig->max_qp_rd_atom = RC_MAX_RD_ATOMIC;
	orig->max_qp_init_rd_atom = RC_MAX_RD_ATOMIC;
	orig->max_res_rd_atom = RC_MAX_RD_ATOMIC * orig->max_qp;
	orig->max_sge_rd = orig->max_sge_rd ?: 1;
	orig->max_srq = MAX_SRQS;
	orig->max_srq_wr = RC_MAX_DEPTH;
	orig->max_srq_sge = RC_MAX_SGE;
	return 0;
}

/*
 * RC programs insist on a LID unless the link is Ethernet. EFA's own programs
 * take max_msg_sz for the size of a packet, and get the card's figures.
 */
static int rc_query_port(struct ibv_context *context, uint8_t port,
			 struct ibv_port_attr *attr)
{
	int err = efa_context_ops.query_port(context, port, attr);

	if (err || efa_load(&to_efa_context(context)->uses_efadv))
		return err;
	attr->link_layer = IBV_LINK_LAYER_ETHERNET;
	attr->flags |= IBV_QPF_GRH_REQUIRED;
	attr->max_msg_sz = RC_MAX_MESSAGE;
	return 0;
}

/* As on any Ethernet port. The card would take it, and deliver nothing. */
static struct ibv_ah *rc_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct efa_context *ctx = to_efa_context(pd->context);

	if (!attr->is_global && !efa_load(&ctx->uses_efadv))
		return efa_fail(efa_refuse(ctx, EINVAL, RC_NO_LIDS));
	return efa_ah_ops.create_ah(pd, attr);
}

/* A provider need not call a domain's allocators, and RC programs expect no
 * error. */
static struct ibv_pd *rc_alloc_parent_domain(
	struct ibv_context *context, struct ibv_parent_domain_init_attr *attr)
{
	struct ibv_parent_domain_init_attr plain = {
		.pd = attr->pd,
		.td = attr->td,
		.comp_mask = attr->comp_mask &
			     ~IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS,
	};

	return efa_pd_ops.alloc_parent_domain(context, &plain);
}

static void *refuse_object(struct ibv_context *context, const char *what)
{
	return efa_fail(efa_refuse(to_efa_context(context), EOPNOTSUPP,
				   "EFA_RC has no %s", what));
}

static struct ibv_mw *rc_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	return refuse_object(pd->context, "memory windows");
}

static struct ibv_xrcd *rc_open_xrcd(struct ibv_context *context,
				     struct ibv_xrcd_init_attr *attr)
{
	return refuse_object(context, "XRC");
}

static void free_engine(struct rc_engine *engine)
{
	rc_qps_free(engine);
	rc_bells_free(engine);
	rc_regions_free(engine);
	for (uint32_t i = 0; i < engine->cq_count; i++)
		ibv_destroy_cq(engine->cqs[i]);
	if (engine->channel)
		ibv_destroy_comp_channel(engine->channel);
	rc_async_close(engine);
	pthread_mutex_destroy(&engine->control);
	engine->ctx->rc = NULL;
	free(engine);
}

static void rc_free_context(struct ibv_context *context)
{
	struct rc_engine *engine = to_rc_engine(context);

	rc_thread_stop(engine);
	free_engine(engine);
	efa_context_ops.free_context(context);
}

static const struct verbs_context_ops rc_context_ops = {
	.alloc_mw = rc_alloc_mw,
	.alloc_parent_domain = rc_alloc_parent_domain,
	.create_ah = rc_create_ah,
	.free_context = rc_free_context,
	.open_xrcd = rc_open_xrcd,
	.query_device_ex = rc_query_device_ex,
	.query_port = rc_query_port,
};

static int learn_card(struct rc_engine *engine)
{
	struct efa_context *ctx = engine->ctx;
	struct ibv_context *context = &ctx->ibv.context;
	struct ibv_device_attr_ex device;
	struct ibv_port_attr port;
	int err = efa_context_ops.query_device_ex(context, NULL, &device,
						  sizeof(device));

	if (!err)
		err = efa_context_ops.query_port(context, 1, &port);
	if (err)
		return err;
	engine->mtu = min_t(uint32_t, port.max_msg_sz, RC_MAX_PACKET);
	if (engine->mtu < RC_MIN_PACKET)
		return efa_bad_reply(ctx, "packet size");
	if (efa_has(ctx, RDMA_READ))
		engine->read_kind =
			device.orig_attr.vendor_part_id == FIRST_CARD ? 1 : 2;
	if (!efa_has(ctx, CQ_NOTIFICATIONS))
		return 0;
	engine->channel = ibv_create_comp_channel(context);
	return engine->channel ? 0 : errno;
}

static int start(struct rc_engine *engine)
{
	int err = rc_async_prepare(&engine->ctx->ibv.context) ?:
			  learn_card(engine);
	struct ibv_cq *first;

	if (err)
		return err;
	/*
	 * Later commands name a copy of the context. A tool that watches them
	 * finds the real one through its first CQ, so that is made now.
	 */
	first = rc_claim_cq(engine);
	if (!first)
		return errno;
	rc_release_cq(engine, first);
	return rc_async_open(engine) ?: rc_thread_start(engine);
}

static int make_engine(struct efa_context *ctx, bool relaxed)
{
	static const struct verbs_context_ops *const ops[] = {
		&rc_context_ops, &rc_cq_ops,	 &rc_post_ops,	     &rc_qp_ops,
		&rc_receive_ops, &rc_region_ops, &rc_transition_ops, NULL,
	};
	struct rc_engine *engine = efa_zalloc(sizeof(*engine), 0);
	int err;

	if (!engine)
		return ENOMEM;
	ctx->rc = engine;
	engine->ctx = ctx;
	engine->relaxed = relaxed;
	engine->async_fd = -1;
	pthread_mutex_init(&engine->control, NULL);
	list_head_init(&engine->qps);
	list_head_init(&engine->busy_qps);
	for (size_t i = 0; ops[i]; i++)
		verbs_set_ops(&ctx->ibv, ops[i]);
	err = start(engine);
	if (err) {
		rc_complain(ctx, "EFA_RC cannot start: %s", strerror(err));
		free_engine(engine);
	}
	return err;
}

int rc_open(struct efa_context *ctx)
{
	const char *setting = getenv("EFA_RC");
	char word[16], more;
	/* Job scripts and files of variables leave blanks and CRs around it. */
	int words = setting ? sscanf(setting, "%15s %c", word, &more) : 0;

	if (words < 1 || (words == 1 && !strcmp(word, "0")))
		return 0;
	if (words == 1 && (!strcmp(word, "1") || !strcasecmp(word, "relaxed")))
		return make_engine(ctx, word[0] != '1');
	rc_complain(ctx, "EFA_RC is '%s'; it must be 0, 1 or relaxed", setting);
	return EINVAL;
}
