/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The context and the simple objects, and what all control verbs share. */
#ifndef EFA_H
#define EFA_H

#include <errno.h>
#include <pthread.h>

#include <ccan/minmax.h>
#include <infiniband/driver.h>
#include <kernel-abi/efa-abi.h>
#include <rdma/efa-abi.h>
#include <util/util.h>

#include "efa_io.h"
#include "efadv.h"
#include "sync.h"

enum {
	EFA_SAID_SLOTS = 64
};

struct efa_context {
	struct verbs_context ibv;

	/* What the kernel reported, cut down to what the formats can hold. */
	uint32_t caps; /* EFA_QUERY_DEVICE_CAPS_ */
	uint32_t max_sq_wr, max_rq_wr, max_sq_sge, max_rq_sge, max_rdma_sge;
	uint32_t max_inline, max_inline_ex;
	uint32_t max_llq_size, max_tx_batch, min_sq_wr;
	uint32_t max_rdma_size, max_cqe, sub_cqs;
	size_t page_size;

	struct rc_engine *rc; /* NULL unless EFA_RC is on */
	/* This context, or a copy of it whose async_fd is still the kernel's */
	struct ibv_context *for_kernel;
	atomic_bool uses_efadv; /* only ever set, without a lock */

	/* Guards which queue is on which ring, and the next two. See ring.c. */
	pthread_mutex_t rings_mutex;
	size_t queue_mask; /* live queues differ in these bits of their index */
	uint16_t *next_ids; /* by that index: where its last generation ended */

	/* Hashes of the refusals logged so far, and how many came again. */
	atomic_uint said[EFA_SAID_SLOTS];
	atomic_ulong repeats;
};

struct efa_td {
	struct ibv_td ibv;
	atomic_uint users;
};

/* A protection domain, or a parent domain around one. */
struct efa_pd {
	struct ibv_pd ibv;
	struct efa_pd *inner; /* NULL in a protection domain */
	struct efa_td *td;
	atomic_uint users; /* that the kernel does not know of */
};

struct efa_ah {
	struct ibv_ah ibv;
	uint16_t ahn;
};

/* Part of the device's file. Empty if base is NULL. */
struct efa_mapping {
	void *base;
	size_t size;
};

static inline struct efa_context *to_efa_context(struct ibv_context *context)
{
	return container_of(context, struct efa_context, ibv.context);
}

static inline struct efa_pd *to_efa_pd(struct ibv_pd *pd)
{
	return container_of(pd, struct efa_pd, ibv);
}

static inline struct efa_ah *to_efa_ah(struct ibv_ah *ah)
{
	return container_of(ah, struct efa_ah, ibv);
}

#define efa_has(ctx, cap) (!!((ctx)->caps & EFA_QUERY_DEVICE_CAPS_##cap))

/* Both take 1 to 2^31. */
static inline uint32_t efa_pow2_below(uint32_t n)
{
	return 1U << (31 - __builtin_clz(n));
}

static inline uint32_t efa_pow2_above(uint32_t n)
{
	return efa_pow2_below(2 * n - 1);
}

static inline void *efa_fail(int err)
{
	errno = err;
	return NULL;
}

/* args.c */
EFA_COLD __attribute__((format(printf, 2, 3))) void efa_explain(
	struct efa_context *ctx, const char *format, ...);
void efa_explain_repeats(struct efa_context *ctx);
/* Logs why, and gives @err. */
#define efa_refuse(ctx, err, ...) (efa_explain(ctx, __VA_ARGS__), err)
/* The same for a command: @err is the kernel's, and @what follows "to". */
int efa_kernel_refused(struct efa_context *ctx, int err, const char *what);

/*
 * The start of every direct verb: EOPNOTSUPP on another device, and EINVAL if
 * @inlen is under the first size that its struct had.
 */
int efa_check_call(struct ibv_context *context, uint32_t inlen, size_t least);
/* Fields that the caller lacks are zero; those that we lack must be. */
int efa_copy_in(struct ibv_context *context, void *ours, size_t size,
		const void *theirs, uint32_t inlen, size_t least);
/* Gives the caller @size bytes at most, and zeroes the rest of its struct. */
void efa_copy_out(void *theirs, uint32_t inlen, const void *ours, size_t size);

/* context.c */
bool efa_owns(struct ibv_context *context);
/* Zeroes @size bytes; @extra follow them, untouched. */
void *efa_zalloc(size_t size, size_t extra);
int efa_map(struct efa_context *ctx, struct efa_mapping *mapping, uint64_t key,
	    size_t size, int prot);
int efa_map_doorbell(struct efa_context *ctx, struct efa_mapping *mapping,
		     uint64_t key, uint32_t offset, uint32_t **doorbell);
void efa_unmap(struct efa_mapping *mapping);
int efa_bad_reply(struct efa_context *ctx, const char *what);

/* mr.c */
struct ibv_mr *efa_reg_mr(struct ibv_pd *pd, void *addr, size_t length,
			  uint64_t iova, int access);
int efa_dereg_mr(struct verbs_mr *mr);

/* rc/switch.c. Reads EFA_RC, and if it is on puts RC's verbs in front. */
int rc_open(struct efa_context *ctx);

/* Each object's file fills in its own verbs. */
extern const struct verbs_context_ops efa_ah_ops, efa_context_ops,
	efa_counter_ops, efa_cq_ops, efa_event_ops, efa_mr_ops, efa_pd_ops,
	efa_poll_ops, efa_qp_ops, efa_recv_ops, efa_send_ops;

#endif
