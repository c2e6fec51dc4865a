// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A provider with only the locks and fences that no provider can do without.
 * It reads no request and writes no descriptor, doorbell or completion.
 */
#include <stdatomic.h>

#include "floor.h"

#if defined(__x86_64__)
#define write_fence() __asm__ volatile("sfence" ::: "memory")
#define fence_after_lock() ((void)0) /* the exchange has done it */
#define host_write_fence() atomic_signal_fence(memory_order_seq_cst)
#define read_fence() atomic_signal_fence(memory_order_seq_cst)
#elif defined(__aarch64__)
#define write_fence() __asm__ volatile("dsb st" ::: "memory")
#define fence_after_lock() write_fence()
#define host_write_fence() __asm__ volatile("dmb oshst" ::: "memory")
#define read_fence() __asm__ volatile("dmb oshld" ::: "memory")
#else
#error "EFA hosts are x86-64 or aarch64"
#endif

static atomic_uint held;

static inline void lock(bool locked)
{
	while (locked &&
	       atomic_exchange_explicit(&held, 1, memory_order_acquire))
		;
}

static inline void unlock(bool locked)
{
	if (locked)
		atomic_store_explicit(&held, 0, memory_order_release);
}

static inline void begin_sends(bool locked)
{
	lock(locked);
	if (locked)
		fence_after_lock();
	else
		write_fence();
}

static inline int end_sends(bool locked)
{
	write_fence();
	unlock(locked);
	return 0;
}

static void wr_send(struct ibv_qp_ex *qp)
{
}

static void wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr)
{
}

static void wr_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t addr,
		       uint32_t length)
{
}

static void wr_set_ud_addr(struct ibv_qp_ex *qp, struct ibv_ah *ah,
			   uint32_t qp_num, uint32_t qkey)
{
}

static int next_poll(struct ibv_cq_ex *cq)
{
	read_fence();
	return 0;
}

static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex *cq)
{
	return IBV_WC_SEND;
}

static uint32_t read_byte_len(struct ibv_cq_ex *cq)
{
	return 0;
}

static int poll_empty(struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
	return 0;
}

static int start_poll_empty(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	return ENOENT;
}

/* clang-format off */
#define VARIANT(v, locked)						\
static int v##_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr,	\
			 struct ibv_send_wr **bad)			\
	{ begin_sends(locked); return end_sends(locked); }		\
static void v##_wr_start(struct ibv_qp_ex *qp)				\
	{ begin_sends(locked); }					\
static int v##_wr_complete(struct ibv_qp_ex *qp)			\
	{ return end_sends(locked); }					\
static int v##_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr,	\
			 struct ibv_recv_wr **bad)			\
	{ lock(locked); host_write_fence(); unlock(locked); return 0; }	\
static int v##_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc)	\
	{ lock(locked); read_fence(); unlock(locked); return count; }	\
static int v##_start_poll(struct ibv_cq_ex *cq,				\
			  struct ibv_poll_cq_attr *attr)		\
	{ lock(locked); read_fence(); return 0; }			\
static void v##_end_poll(struct ibv_cq_ex *cq)				\
	{ unlock(locked); }						\
									\
static struct ibv_context v##_context = {				\
	.ops = { .post_send = v##_post_send,				\
		 .post_recv = v##_post_recv,				\
		 .poll_cq = v##_poll_cq },				\
};									\
static struct ibv_qp_ex v##_qp = {					\
	.qp_base.context = &v##_context,				\
	.wr_start = v##_wr_start, .wr_complete = v##_wr_complete,	\
	.wr_send = wr_send, .wr_rdma_write = wr_rdma_write,		\
	.wr_set_sge = wr_set_sge, .wr_set_ud_addr = wr_set_ud_addr,	\
};									\
static struct ibv_cq_ex v##_cq = {					\
	.context = &v##_context,					\
	.start_poll = v##_start_poll, .end_poll = v##_end_poll,		\
	.next_poll = next_poll,						\
	.read_opcode = read_opcode, .read_byte_len = read_byte_len,	\
}
/* clang-format on */

VARIANT(shared, true);
VARIANT(private, false);

struct ibv_qp_ex *floor_qp(bool lockless)
{
	return lockless ? &private_qp : &shared_qp;
}

struct ibv_cq_ex *floor_cq(bool lockless, bool empty)
{
	static struct ibv_context empty_context = { .ops.poll_cq = poll_empty };
	static struct ibv_cq_ex empty_cq = { .context = &empty_context,
					     .start_poll = start_poll_empty };

	if (empty)
		return &empty_cq;
	return lockless ? &private_cq : &shared_cq;
}
