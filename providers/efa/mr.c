// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions. */
#include <stdlib.h>
#include <string.h>

#include "efa.h"

static const char *hint_for(struct ibv_pd *pd, int err, int access)
{
	if (err == ENOMEM)
		return "; see the locked-memory limit (ulimit -l), max_mr and max_mr_size";
	if (access & (IBV_ACCESS_MW_BIND | IBV_ACCESS_ON_DEMAND))
		return "; EFA has no memory windows or on-demand paging";
	if (err == EOPNOTSUPP && !to_efa_context(pd->context)->rc)
		return "; with EFA_RC=1, atomics and any RDMA that the card lacks work on RC QPs";
	return "";
}

static struct ibv_mr *finish(struct ibv_pd *pd, struct verbs_mr *mr, int err,
			     size_t length, int access)
{
	if (err) {
		free(mr);
		return efa_fail(efa_refuse(
			to_efa_context(pd->context), err,
			"the kernel refused to register %zu bytes with access %#x: %s%s",
			length, access, strerror(err),
			hint_for(pd, err, access)));
	}
	return &mr->ibv_mr;
}

struct ibv_mr *efa_reg_mr(struct ibv_pd *pd, void *addr, size_t length,
			  uint64_t iova, int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	struct ib_uverbs_reg_mr_resp resp = {};
	struct ibv_reg_mr cmd = {};

	if (!mr)
		return efa_fail(ENOMEM);
	return finish(pd, mr,
		      ibv_cmd_reg_mr(pd, addr, length, iova, access, mr, &cmd,
				     sizeof(cmd), &resp, sizeof(resp)),
		      length, access);
}

static struct ibv_mr *efa_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset,
					size_t length, uint64_t iova, int fd,
					int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	int err;

	if (!mr)
		return efa_fail(ENOMEM);
#ifdef HAVE_DMABUF_MR_DRIVER
	err = ibv_cmd_reg_dmabuf_mr(pd, offset, length, iova, fd, access, mr,
				    NULL);
#else
	err = ibv_cmd_reg_dmabuf_mr(pd, offset, length, iova, fd, access, mr);
#endif
	/* Clients ask with no descriptor, to learn whether dma-bufs work. */
	if (err && fd < 0) {
		free(mr);
		return efa_fail(err);
	}
	return finish(pd, mr, err, length, access);
}

int efa_dereg_mr(struct verbs_mr *mr)
{
	int err = ibv_cmd_dereg_mr(mr);

	if (err)
		return efa_kernel_refused(to_efa_context(mr->ibv_mr.context),
					  err, "deregister a region");
	free(mr);
	return 0;
}

int efadv_query_mr(struct ibv_mr *mr, struct efadv_mr_attr *attr,
		   uint32_t inlen)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_MR, EFA_IB_METHOD_MR_QUERY,
			       5);
	int err = efa_check_call(mr->context, inlen, sizeof(*attr));
	struct efadv_mr_attr ours = {};
	uint16_t valid = 0;

	if (err)
		return err;
	fill_attr_in_obj(cmd, EFA_IB_ATTR_QUERY_MR_HANDLE, mr->handle);
	fill_attr_out_ptr(cmd, EFA_IB_ATTR_QUERY_MR_RESP_IC_ID_VALIDITY,
			  &valid);
	fill_attr_out_ptr(cmd, EFA_IB_ATTR_QUERY_MR_RESP_RECV_IC_ID,
			  &ours.recv_ic_id);
	fill_attr_out_ptr(cmd, EFA_IB_ATTR_QUERY_MR_RESP_RDMA_READ_IC_ID,
			  &ours.rdma_read_ic_id);
	fill_attr_out_ptr(cmd, EFA_IB_ATTR_QUERY_MR_RESP_RDMA_RECV_IC_ID,
			  &ours.rdma_recv_ic_id);
	err = execute_ioctl(mr->context, cmd);
	if (err)
		return efa_kernel_refused(to_efa_context(mr->context), err,
					  "describe a region");

#define KEEP_IF_VALID(id, bit)                                               \
	do {                                                                 \
		if (valid & EFA_QUERY_MR_VALIDITY_##bit)                     \
			ours.ic_id_validity |= EFADV_MR_ATTR_VALIDITY_##bit; \
		else                                                         \
			ours.id = 0;                                         \
	} while (0)
	KEEP_IF_VALID(recv_ic_id, RECV_IC_ID);
	KEEP_IF_VALID(rdma_read_ic_id, RDMA_READ_IC_ID);
	KEEP_IF_VALID(rdma_recv_ic_id, RDMA_RECV_IC_ID);
#undef KEEP_IF_VALID
	efa_copy_out(attr, inlen, &ours, sizeof(ours));
	return 0;
}

const struct verbs_context_ops efa_mr_ops = {
	.dereg_mr = efa_dereg_mr,
	.reg_dmabuf_mr = efa_reg_dmabuf_mr,
	.reg_mr = efa_reg_mr,
};
