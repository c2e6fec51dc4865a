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
 *
 * The kernel's lock guards changes to the tables here. Hooks read them without
 * it: verbs forbid using an object while it is being created or destroyed.
 */
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "preload/preload.h"

enum {
	/* The tables have two levels, so that an entry never moves. */
	PER_PAGE = 512
};

/* A CQ or a QP, with the provider's own calls. */
struct hooked_queue {
	struct nic_cq *cq;
	int (*start_poll)(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
	int (*next_poll)(struct ibv_cq_ex *cq);
	void (*end_poll)(struct ibv_cq_ex *cq);
	struct poll_batch {
		uint64_t mark;
		unsigned int got;
		bool drained;
	} batch; /* the provider lets one thread at a time into a batch */
	int (*wr_complete)(struct ibv_qp_ex *qp);
};

struct hooked_context {
	LIST_ENTRY(hooked_context) entry;
	const struct ibv_context *context;
	struct nic *nic; /* NULL in a child of fork() */
	struct ibv_context_ops provider;
	struct hooked_queue
		*queues[UVERBS_MAX_HANDLES / PER_PAGE]; /* by handle */
};

FAST_TLS unsigned int hooked_calls;

static struct hooked_context **contexts[UVERBS_MAX_FDS / PER_PAGE]; /* by fd */
static LIST_HEAD(, hooked_context) all_contexts;

static struct hooked_context *context_at(int fd)
{
	return contexts[fd / PER_PAGE] ?
		       contexts[fd / PER_PAGE][fd % PER_PAGE] :
		       NULL;
}

/* NULL if the program has closed the descriptor, and so freed everything. */
static struct hooked_context *find(const struct ibv_context *context)
{
	struct hooked_context *hooked = context_at(context->cmd_fd);

	hooked_calls++;
	return hooked && hooked->context == context ? hooked : NULL;
}

/* NULL if there was no memory for it. */
static struct hooked_queue *queue_at(const struct hooked_context *hooked,
				     uint32_t handle)
{
	struct hooked_queue *page = hooked->queues[handle / PER_PAGE];

	return page ? &page[handle % PER_PAGE] : NULL;
}

/* NULL unless the card is to hear of calls on this CQ. */
static struct nic_cq *cq_at(const struct hooked_context *hooked,
			    uint32_t handle)
{
	struct hooked_queue *queue = queue_at(hooked, handle);

	return hooked->nic && queue ? queue->cq : NULL;
}

static int hook_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr,
			  struct ibv_send_wr **bad)
{
	struct hooked_context *hooked = find(qp->context);
	int err;

	if (!hooked) {
		*bad = wr;
		return EBADF;
	}
	err = hooked->provider.post_send(qp, wr, bad);
	if (hooked->nic)
		nic_posted(hooked->nic, qp->qp_num);
	return err;
}

static int hook_wr_complete(struct ibv_qp_ex *qp)
{
	struct hooked_context *hooked = find(qp->qp_base.context);
	int err;

	if (!hooked) {
		ibv_wr_abort(qp);
		return EBADF;
	}
	err = queue_at(hooked, qp->qp_base.handle)->wr_complete(qp);
	if (hooked->nic)
		nic_posted(hooked->nic, qp->qp_base.qp_num);
	return err;
}

static int hook_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	struct hooked_context *hooked = find(cq->context);
	int err = hooked ? hooked->provider.req_notify_cq(cq, solicited_only) :
			   EBADF;

	if (!err && cq_at(hooked, cq->handle))
		nic_will_block(hooked->nic, cq_at(hooked, cq->handle));
	return err;
}

static int hook_poll_cq(struct ibv_cq *ibcq, int wanted, struct ibv_wc *wc)
{
	struct hooked_context *hooked = find(ibcq->context);
	struct nic_cq *cq;
	uint64_t mark;
	int got;

	if (!hooked)
		return -EBADF;
	cq = cq_at(hooked, ibcq->handle);
	if (!cq)
		return hooked->provider.poll_cq(ibcq, wanted, wc);

	mark = nic_poll_begin(hooked->nic, cq);
	got = hooked->provider.poll_cq(ibcq, wanted, wc);
	nic_poll_end(cq, mark, got > 0 ? got : 0, got >= 0 && got < wanted);
	return got;
}

static int hook_start_poll(struct ibv_cq_ex *ibcq,
			   struct ibv_poll_cq_attr *attr)
{
	struct hooked_context *hooked = find(ibcq->context);
	struct hooked_queue *queue;
	uint64_t mark;
	int err;

	if (!hooked)
		return EBADF;
	queue = queue_at(hooked, ibcq->handle);
	if (!hooked->nic)
		return queue->start_poll(ibcq, attr);

	mark = nic_poll_begin(hooked->nic, queue->cq);
	err = queue->start_poll(ibcq, attr);
	if (err)
		nic_poll_end(queue->cq, mark, 0, err == ENOENT);
	else
		queue->batch = (struct poll_batch){ .mark = mark, .got = 1 };
	return err;
}

static int hook_next_poll(struct ibv_cq_ex *ibcq)
{
	struct hooked_queue *queue =
		queue_at(find(ibcq->context), ibcq->handle);
	int err = queue->next_poll(ibcq);

	queue->batch.got += !err;
	queue->batch.drained |= err == ENOENT;
	return err;
}

static void hook_end_poll(struct ibv_cq_ex *ibcq)
{
	struct hooked_context *hooked = find(ibcq->context);
	struct hooked_queue *queue = queue_at(hooked, ibcq->handle);
	struct poll_batch batch = queue->batch;

	queue->end_poll(ibcq);
	if (hooked->nic)
		nic_poll_end(queue->cq, batch.mark, batch.got, batch.drained);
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
 * start with their context, which must lead back to the same descriptor.
 */
static struct ibv_context *context_of(int fd, uint64_t user_handle)
{
	struct ibv_context *context;
	int cmd_fd;

	if (!guard_copy(&context, (void *)(uintptr_t)user_handle,
			sizeof(void *)) ||
	    !context || !guard_copy(&cmd_fd, &context->cmd_fd, sizeof(cmd_fd)))
		return NULL;
	return cmd_fd == fd ? context : NULL;
}

static struct hooked_context *hook_context(int fd, struct ibv_context *context,
					   struct nic *nic)
{
	struct hooked_context ***page = &contexts[fd / PER_PAGE], *hooked;

	if (!*page)
		*page = calloc(PER_PAGE, sizeof(**page));
	hooked = *page ? calloc(1, sizeof(*hooked)) : NULL;
	if (!hooked)
		return NULL;
	hooked->context = context;
	hooked->nic = nic;
	LIST_INSERT_HEAD(&all_contexts, hooked, entry);
	(*page)[fd % PER_PAGE] = hooked;
	HOOK(context->ops.post_send, hooked->provider.post_send,
	     hook_post_send);
	HOOK(context->ops.poll_cq, hooked->provider.poll_cq, hook_poll_cq);
	HOOK(context->ops.req_notify_cq, hooked->provider.req_notify_cq,
	     hook_req_notify_cq);
	return hooked;
}

static struct hooked_queue *add_queue(struct hooked_context *hooked,
				      uint32_t handle)
{
	struct hooked_queue **page = &hooked->queues[handle / PER_PAGE];

	if (!*page)
		*page = calloc(PER_PAGE, sizeof(**page));
	return queue_at(hooked, handle);
}

void hooks_cq_created(const struct uverbs_sighting *seen, struct nic *nic,
		      struct nic_cq *cq)
{
	struct ibv_context *context = context_of(seen->fd, seen->user_handle);
	struct hooked_context *hooked = context_at(seen->fd);
	struct hooked_queue *queue;

	if (context && !hooked)
		hooked = hook_context(seen->fd, context, nic);
	queue = hooked ? add_queue(hooked, seen->handle) : NULL;
	if (queue)
		*queue = (struct hooked_queue){ .cq = cq };
}

/* Providers allocate the extended struct for a plain CQ or QP too, zeroed. */
static void hook_cq(struct hooked_context *hooked, int fd, struct ibv_cq *plain)
{
	struct ibv_cq_ex *cq = (struct ibv_cq_ex *)plain;
	struct hooked_queue *queue;

	if (!context_of(fd, (uintptr_t)cq) ||
	    cq->handle >= UVERBS_MAX_HANDLES || !cq_at(hooked, cq->handle))
		return;
	queue = queue_at(hooked, cq->handle);
	HOOK(cq->end_poll, queue->end_poll, hook_end_poll);
	HOOK(cq->next_poll, queue->next_poll, hook_next_poll);
	HOOK(cq->start_poll, queue->start_poll, hook_start_poll);
}

void hooks_qp_modified(const struct uverbs_sighting *seen)
{
	struct ibv_qp_ex *qp = (struct ibv_qp_ex *)(uintptr_t)seen->user_handle;
	struct hooked_context *hooked = context_at(seen->fd);
	struct hooked_queue *queue;

	if (!hooked ||
	    context_of(seen->fd, seen->user_handle) != hooked->context ||
	    qp->qp_base.handle != seen->handle)
		return;
	queue = add_queue(hooked, seen->handle);
	if (queue)
		HOOK(qp->wr_complete, queue->wr_complete, hook_wr_complete);
	hook_cq(hooked, seen->fd, qp->qp_base.send_cq);
	hook_cq(hooked, seen->fd, qp->qp_base.recv_cq);
}

void hooks_closed(int fd)
{
	struct hooked_context *hooked = context_at(fd);

	if (!hooked)
		return;
	contexts[fd / PER_PAGE][fd % PER_PAGE] = NULL;
	LIST_REMOVE(hooked, entry);
	for (size_t i = 0; i < UVERBS_MAX_HANDLES / PER_PAGE; i++)
		free(hooked->queues[i]);
	free(hooked);
}

void hooks_after_fork(void)
{
	struct hooked_context *hooked;

	LIST_FOREACH(hooked, &all_contexts, entry)
		hooked->nic = NULL;
}
