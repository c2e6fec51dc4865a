// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Lends the program's post and poll calls to the card.
 *
 * Those calls go through public function pointers in the context, the CQ and
 * the QP. libibverbs gives the kernel each object's address as its user handle,
 * so we find them from inside a command and replace no symbol: it does not
 * matter how the libraries were loaded. The provider fills in a CQ or QP after
 * the command that creates it, so those are hooked when the QP is modified,
 * which must happen before it carries anything.
 */
#include <errno.h>

#include "kernel/objects.h"
#include "preload/preload.h"

/* NULL if the program has closed the descriptor, and so freed everything. */
static struct uverbs_file *file_of(const struct ibv_context *context)
{
	struct uverbs_file *file = atomic_load_explicit(
		&uverbs_fds[context->cmd_fd], memory_order_relaxed);

	return file && file->context == context ? file : NULL;
}

static struct uverbs_cq *cq_of(const struct uverbs_file *file, uint32_t handle)
{
	return (struct uverbs_cq *)file->objects[handle];
}

static int hook_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr,
			  struct ibv_send_wr **bad)
{
	struct uverbs_file *file = file_of(qp->context);
	int err;

	if (!file) {
		*bad = wr;
		return EBADF;
	}
	err = file->provider.post_send(qp, wr, bad);
	if (!file->inherited)
		nic_posted(file->nic);
	return err;
}

static int hook_wr_complete(struct ibv_qp_ex *ibqp)
{
	struct uverbs_file *file = file_of(ibqp->qp_base.context);
	struct uverbs_qp *qp;
	int err;

	if (!file) {
		ibv_wr_abort(ibqp);
		return EBADF;
	}
	qp = (struct uverbs_qp *)file->objects[ibqp->qp_base.handle];
	err = qp->wr_complete(ibqp);
	if (!file->inherited)
		nic_posted(file->nic);
	return err;
}

static int hook_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	struct uverbs_file *file = file_of(cq->context);
	int err =
		file ? file->provider.req_notify_cq(cq, solicited_only) : EBADF;

	if (!err && !file->inherited)
		nic_armed(cq_of(file, cq->handle)->nic_cq);
	return err;
}

static int hook_poll_cq(struct ibv_cq *ibcq, int wanted, struct ibv_wc *wc)
{
	struct uverbs_file *file = file_of(ibcq->context);
	struct nic_cq *cq;
	uint64_t mark;
	int got;

	if (!file)
		return -EBADF;
	if (file->inherited)
		return file->provider.poll_cq(ibcq, wanted, wc);

	cq = cq_of(file, ibcq->handle)->nic_cq;
	mark = nic_poll_begin(cq);
	got = file->provider.poll_cq(ibcq, wanted, wc);
	nic_poll_end(cq, mark, got > 0 ? got : 0, got >= 0 && got < wanted);
	return got;
}

static int hook_start_poll(struct ibv_cq_ex *ibcq,
			   struct ibv_poll_cq_attr *attr)
{
	struct uverbs_file *file = file_of(ibcq->context);
	struct uverbs_cq *cq;
	uint64_t mark;
	int err;

	if (!file)
		return EBADF;
	cq = cq_of(file, ibcq->handle);
	if (file->inherited)
		return cq->start_poll(ibcq, attr);

	mark = nic_poll_begin(cq->nic_cq);
	err = cq->start_poll(ibcq, attr);
	if (err)
		nic_poll_end(cq->nic_cq, mark, 0, err == ENOENT);
	else
		cq->batch = (struct poll_batch){ .mark = mark, .got = 1 };
	return err;
}

static int hook_next_poll(struct ibv_cq_ex *ibcq)
{
	struct uverbs_cq *cq = cq_of(file_of(ibcq->context), ibcq->handle);
	int err = cq->next_poll(ibcq);

	cq->batch.got += !err;
	cq->batch.drained |= err == ENOENT;
	return err;
}

static void hook_end_poll(struct ibv_cq_ex *ibcq)
{
	struct uverbs_file *file = file_of(ibcq->context);
	struct uverbs_cq *cq = cq_of(file, ibcq->handle);
	struct poll_batch batch = cq->batch;

	cq->end_poll(ibcq);
	if (!file->inherited)
		nic_poll_end(cq->nic_cq, batch.mark, batch.got, batch.drained);
}

/*
 * Keeps the provider's function in @kept. Another thread may be calling through
 * @slot, and must find that done.
 */
#define HOOK(slot, kept, hook)                                             \
	do {                                                               \
		if ((slot) && (slot) != (hook)) {                          \
			(kept) = (slot);                                   \
			__atomic_store_n(&(slot), hook, __ATOMIC_RELEASE); \
		}                                                          \
	} while (0)

/*
 * A user handle is an address only by libibverbs' habit. A CQ and a QP both
 * start with their context, which must lead back to this file.
 */
static struct ibv_context *context_of(struct uverbs_file *file,
				      uint64_t user_handle)
{
	struct ibv_context *context, copy;

	if (copy_from_user(file, &context, user_handle, sizeof(void *)) ||
	    copy_from_user(file, &copy, (uintptr_t)context, sizeof(copy)) ||
	    copy.cmd_fd != file->fd)
		return NULL;
	return context;
}

static void cq_created(struct uverbs_file *file, uint64_t user_handle)
{
	struct ibv_context *context = context_of(file, user_handle);

	if (!context || file->context)
		return;
	file->context = context;
	HOOK(context->ops.post_send, file->provider.post_send, hook_post_send);
	HOOK(context->ops.poll_cq, file->provider.poll_cq, hook_poll_cq);
	HOOK(context->ops.req_notify_cq, file->provider.req_notify_cq,
	     hook_req_notify_cq);
}

/* Providers allocate the extended struct for a plain CQ or QP too, zeroed. */
static void hook_cq(struct uverbs_file *file, struct ibv_cq *plain)
{
	struct ibv_cq_ex *ibcq = (struct ibv_cq_ex *)plain;
	struct uverbs_cq *cq;

	if (!context_of(file, (uintptr_t)ibcq) ||
	    !object_find(file, UVERBS_OBJECT_CQ, ibcq->handle))
		return;
	cq = cq_of(file, ibcq->handle);
	HOOK(ibcq->end_poll, cq->end_poll, hook_end_poll);
	HOOK(ibcq->next_poll, cq->next_poll, hook_next_poll);
	HOOK(ibcq->start_poll, cq->start_poll, hook_start_poll);
}

static void qp_modified(struct uverbs_file *file, struct uverbs_qp *qp)
{
	struct ibv_qp_ex *ibqp = (struct ibv_qp_ex *)(uintptr_t)qp->user_handle;

	if (!file->context ||
	    context_of(file, qp->user_handle) != file->context ||
	    ibqp->qp_base.handle != qp->object.handle)
		return;
	HOOK(ibqp->wr_complete, qp->wr_complete, hook_wr_complete);
	hook_cq(file, ibqp->qp_base.send_cq);
	hook_cq(file, ibqp->qp_base.recv_cq);
}

const struct uverbs_watcher hook_installer = { cq_created, qp_modified };
