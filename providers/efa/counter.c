// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion counters, which the card keeps in memory that we give it. */
#include <stdlib.h>

#include "efa.h"

#ifdef HAVE_COMP_CNTR

enum {
	COMPLETIONS,
	ERRORS,
	CELLS
};

struct efa_counter {
	struct ibv_comp_cntr ibv;
	_Atomic uint64_t *cells[CELLS]; /* NULL if the CPU cannot see it */
	/* Unless the caller brings its own. The card writes them. */
	_Atomic uint64_t own_cells[CELLS] EFA_CACHE_ALIGNED;
};

static struct efa_counter *to_efa_counter(struct ibv_comp_cntr *counter)
{
	return container_of(counter, struct efa_counter, ibv);
}

static int locate(struct efa_context *ctx, struct efa_counter *counter,
		  int which, const struct efadv_memory_location *external,
		  struct ib_uverbs_buffer_desc *desc)
{
	void *cell = external ? (void *)external->ptr :
				(void *)&counter->own_cells[which];

	counter->cells[which] = cell;
	*desc = (struct ib_uverbs_buffer_desc){
		.type = IB_UVERBS_BUFFER_TYPE_VA,
		.addr = (uintptr_t)cell,
		.length = sizeof(uint64_t),
	};
	if (!external || external->type == EFADV_MEMORY_LOCATION_VA)
		return 0;
	if (external->type != EFADV_MEMORY_LOCATION_DMABUF)
		return efa_refuse(
			ctx, EOPNOTSUPP,
			"a counter in memory of type %u: use EFADV_MEMORY_LOCATION_VA or _DMABUF",
			external->type);
	desc->type = IB_UVERBS_BUFFER_TYPE_DMABUF;
	desc->fd = external->dmabuf.fd;
	desc->addr = external->dmabuf.offset;
	return 0;
}

static int register_cells(struct efa_context *ctx, struct efa_counter *counter,
			  const struct efadv_comp_cntr_init_attr *efa)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_COMP_CNTR,
			       UVERBS_METHOD_COMP_CNTR_CREATE, CELLS);
	bool comp = efa->flags & EFADV_COMP_CNTR_INIT_WITH_COMP_EXTERNAL_MEM;
	bool errors = efa->flags & EFADV_COMP_CNTR_INIT_WITH_ERR_EXTERNAL_MEM;
	struct ib_uverbs_buffer_desc descs[CELLS];
	int err = locate(ctx, counter, COMPLETIONS,
			 comp ? &efa->comp_cntr_ext_mem : NULL,
			 &descs[COMPLETIONS]);

	if (!err)
		err = locate(ctx, counter, ERRORS,
			     errors ? &efa->err_cntr_ext_mem : NULL,
			     &descs[ERRORS]);
	if (err)
		return err;
	fill_attr_in_ptr(cmd, EFA_IB_ATTR_CREATE_COMP_CNTR_COMP_BUFFER,
			 &descs[COMPLETIONS]);
	fill_attr_in_ptr(cmd, EFA_IB_ATTR_CREATE_COMP_CNTR_ERR_BUFFER,
			 &descs[ERRORS]);
	return efa_kernel_refused(
		ctx,
		ibv_cmd_create_comp_cntr(&ctx->ibv.context, &counter->ibv, cmd),
		"create a completion counter");
}

static struct ibv_comp_cntr *create_counter(
	struct efa_context *ctx, const struct ibv_comp_cntr_init_attr *attr,
	const struct efadv_comp_cntr_init_attr *efa)
{
	struct efa_counter *counter;
	int err;

	if (!efa_has(ctx, COMP_CNTR))
		return efa_fail(efa_refuse(
			ctx, EOPNOTSUPP,
			"this card or kernel has no completion counters; count completions in a CQ"));
	if (attr->comp_mask || attr->flags || efa->comp_mask ||
	    attr->type != IBV_COMP_CNTR_TYPE_WRS ||
	    !check_comp_mask(
		    efa->flags,
		    EFADV_COMP_CNTR_INIT_WITH_COMP_EXTERNAL_MEM |
			    EFADV_COMP_CNTR_INIT_WITH_ERR_EXTERNAL_MEM))
		return efa_fail(efa_refuse(
			ctx, EOPNOTSUPP,
			"a counter must be of IBV_COMP_CNTR_TYPE_WRS, with no comp_mask and no flags but those for external memory"));
	counter = efa_zalloc(sizeof(*counter), 0);
	if (!counter)
		return NULL;
	err = register_cells(ctx, counter, efa);
	if (!err)
		return &counter->ibv;
	free(counter);
	return efa_fail(err);
}

static struct ibv_comp_cntr *efa_create_comp_cntr(
	struct ibv_context *context, struct ibv_comp_cntr_init_attr *attr)
{
	return create_counter(to_efa_context(context), attr,
			      &(struct efadv_comp_cntr_init_attr){});
}

static int efa_destroy_comp_cntr(struct ibv_comp_cntr *counter)
{
	int err = ibv_cmd_destroy_comp_cntr(counter);

	if (err)
		return efa_kernel_refused(
			to_efa_context(counter->context), err,
			"destroy a counter (its QPs must go first)");
	free(to_efa_counter(counter));
	return 0;
}

static int read_cell(struct ibv_comp_cntr *counter, int which, uint64_t *value)
{
	_Atomic uint64_t *cell = to_efa_counter(counter)->cells[which];

	if (!cell)
		return efa_refuse(
			to_efa_context(counter->context), EOPNOTSUPP,
			"a counter in a dma-buf can be read only if it was created with a ptr to it");
	*value = efa_load_acquire(cell);
	/* The caller goes on to read the data that it counts. */
	udma_from_device_barrier();
	return 0;
}

static int efa_read_comp_cntr(struct ibv_comp_cntr *counter, uint64_t *value)
{
	return read_cell(counter, COMPLETIONS, value);
}

static int efa_read_err_comp_cntr(struct ibv_comp_cntr *counter,
				  uint64_t *value)
{
	return read_cell(counter, ERRORS, value);
}

static int efa_attach_comp_cntr(struct ibv_qp *qp,
				struct ibv_comp_cntr *counter,
				struct ibv_qp_attach_comp_cntr_attr *attr)
{
	struct efa_context *ctx = to_efa_context(qp->context);

	if (attr->comp_mask || qp->qp_type == IBV_QPT_RC)
		return efa_refuse(
			ctx, EOPNOTSUPP,
			"attaching a counter: comp_mask must be 0, and the QP UD or SRD");
	return efa_kernel_refused(
		ctx, ibv_cmd_qp_attach_comp_cntr(qp, counter, attr),
		"attach a counter (the QP must be in RESET or INIT, with none for those operations)");
}

const struct verbs_context_ops efa_counter_ops = {
	.create_comp_cntr = efa_create_comp_cntr,
	.destroy_comp_cntr = efa_destroy_comp_cntr,
	.inc_comp_cntr = ibv_cmd_inc_comp_cntr,
	.inc_err_comp_cntr = ibv_cmd_inc_err_comp_cntr,
	.qp_attach_comp_cntr = efa_attach_comp_cntr,
	.query_comp_cntr_caps = ibv_cmd_query_comp_cntr_caps,
	.read_comp_cntr = efa_read_comp_cntr,
	.read_err_comp_cntr = efa_read_err_comp_cntr,
	.set_comp_cntr = ibv_cmd_set_comp_cntr,
	.set_err_comp_cntr = ibv_cmd_set_err_comp_cntr,
};

#else

static struct ibv_comp_cntr *create_counter(
	struct efa_context *ctx, const struct ibv_comp_cntr_init_attr *attr,
	const struct efadv_comp_cntr_init_attr *efa)
{
	return efa_fail(efa_refuse(
		ctx, EOPNOTSUPP,
		"completion counters need libibverbs from rdma-core 65"));
}

const struct verbs_context_ops efa_counter_ops = {};

#endif

struct ibv_comp_cntr *efadv_create_comp_cntr(
	struct ibv_context *context, struct ibv_comp_cntr_init_attr *attr,
	struct efadv_comp_cntr_init_attr *efa_attr, uint32_t inlen)
{
	struct efadv_comp_cntr_init_attr efa;
	int err = efa_copy_in(context, &efa, sizeof(efa), efa_attr, inlen,
			      sizeof(efa));

	return err ? efa_fail(err) :
		     create_counter(to_efa_context(context), attr, &efa);
}
