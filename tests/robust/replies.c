// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each impossible reply of the kernel is refused, and leaves nothing behind. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include <rdma/efa-abi.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "lib/rig.h"
#include "robust/imports.h"
#include "robust/resources.h"

#define FIELD(object, reply, field)                   \
	UVERBS_OBJECT_##object, sizeof(struct reply), \
		offsetof(struct reply, field),        \
		sizeof(((struct reply *)NULL)->field), #field
#define CONTEXT(field) FIELD(DEVICE, efa_ibv_alloc_ucontext_resp, field)
#define CQ(field) FIELD(CQ, efa_ibv_create_cq_resp, field)
#define QP(field) FIELD(QP, efa_ibv_create_qp_resp, field)

static const struct lie {
	uint16_t object;
	size_t reply_size, offset, width;
	const char *name;
	uint64_t value;
	int err;
} lies[] = {
	{ CONTEXT(cmds_supp_udata_mask), 0, EOPNOTSUPP },
	{ CONTEXT(sub_cqs_per_cq), 0, EPROTO },
	{ CQ(q_mmap_size), 64, EPROTO },
	{ CQ(db_off), 1 << 16, EPROTO },
	{ CQ(db_off), 2, EPROTO },
	{ QP(llq_desc_offset), 1 << 16, EPROTO },
	{ QP(llq_desc_offset), 4, EPROTO },
	{ QP(sq_db_offset), 1 << 16, EPROTO },
	{ QP(rq_db_offset), 1 << 16, EPROTO },
	{ QP(rq_mmap_size), 16, EPROTO },
	{ QP(send_sub_cq_idx), 1, EPROTO },
	{ QP(recv_sub_cq_idx), 1, EPROTO },
}, *lie;

static int lying_ioctl(int fd, unsigned long request,
		       struct ib_uverbs_ioctl_hdr *command)
{
	if (ioctl(fd, request, command))
		return -1;
	for (int i = 0; lie && i < command->num_attrs; i++) {
		const struct ib_uverbs_attr *attr = &command->attrs[i];

		if (command->object_id == lie->object &&
		    attr->attr_id == UVERBS_ATTR_UHW_OUT &&
		    attr->len == lie->reply_size) {
			memcpy((void *)attr->data + lie->offset, &lie->value,
			       lie->width);
			lie = NULL;
		}
	}
	return 0;
}

static int try_qp(struct ibv_cq *cq)
{
	struct ibv_qp_init_attr attr = { .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { 32, 32, 1, 1, 0 },
					 .qp_type = IBV_QPT_UD };
	struct ibv_pd *pd = ibv_alloc_pd(cq->context);
	struct ibv_qp *qp = ibv_create_qp(pd, &attr);
	int err = qp ? ibv_destroy_qp(qp) : errno;

	RIG_MUST(!ibv_dealloc_pd(pd));
	return err;
}

/* Returns the first error on the way to a QP. */
static int try_all(struct ibv_device *device)
{
	struct ibv_context *context = ibv_open_device(device);
	struct ibv_cq *cq;
	int err;

	if (!context)
		return errno;
	cq = ibv_create_cq(context, 64, NULL, NULL, 0);
	err = cq ? try_qp(cq) : errno;
	RIG_MUST(!cq || !ibv_destroy_cq(cq));
	RIG_MUST(!ibv_close_device(context));
	return err;
}

int main(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	RIG_MUST(list && !try_all(list[0]));
	resources_watch();
	RIG_MUST(imports_replace(IMPORTS_IBVERBS, "ioctl", lying_ioctl));
	for (size_t i = 0; i < RIG_COUNT(lies); i++) {
		fprintf(stderr, "telling a lie in %s\n", lies[i].name);
		lie = &lies[i];
		RIG_MUST(try_all(list[0]) == lies[i].err);
		RIG_MUST(!lie && !resources_held());
	}
	fprintf(stderr, "cases %zu\n", RIG_COUNT(lies));
	ibv_free_device_list(list);
	return 0;
}
