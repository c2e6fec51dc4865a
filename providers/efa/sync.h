/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The data path's lock, and every fence that the card needs. */
#ifndef EFA_SYNC_H
#define EFA_SYNC_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <util/compiler.h>
#include <util/mmio.h>
#include <util/udma_barrier.h>

#define EFA_INLINE static inline __attribute__((always_inline))
/* Out of line, so that its callers' fast paths need no stack frame. */
#define EFA_NOINLINE __attribute__((noinline))
#define EFA_COLD __attribute__((cold, noinline))
#define EFA_CACHE_ALIGNED __attribute__((aligned(64)))

#define efa_load(ptr) atomic_load_explicit(ptr, memory_order_relaxed)
#define efa_load_acquire(ptr) atomic_load_explicit(ptr, memory_order_acquire)
#define efa_store(ptr, v) atomic_store_explicit(ptr, v, memory_order_relaxed)
#define efa_store_release(ptr, v) \
	atomic_store_explicit(ptr, v, memory_order_release)

#if defined(__x86_64__) || defined(__i386__)
#define EFA_X86 1
#define efa_cpu_relax() __builtin_ia32_pause()
#else
#define EFA_X86 0
#define efa_cpu_relax() atomic_signal_fence(memory_order_seq_cst)
#endif

/* A spinlock, which an object that one thread uses at a time goes without. */
struct efa_lock {
	atomic_uchar held;
	bool needed;
};

EFA_INLINE void efa_acquire(struct efa_lock *lock)
{
	while (unlikely(
		atomic_exchange_explicit(&lock->held, 1, memory_order_acquire)))
		while (efa_load(&lock->held))
			efa_cpu_relax();
}

EFA_INLINE void efa_lock(struct efa_lock *lock)
{
	if (lock->needed)
		efa_acquire(lock);
}

/* Without a lock the store does no harm, and costs less than asking. */
EFA_INLINE void efa_unlock(struct efa_lock *lock)
{
	efa_store_release(&lock->held, 0);
}

/* Whether nobody holds it. Whoever takes it next sees what came before. */
EFA_INLINE bool efa_is_free(struct efa_lock *lock)
{
	return !atomic_fetch_or_explicit(&lock->held, 0, memory_order_acq_rel);
}

/*
 * Also keeps stores to the write-combined send ring from overtaking the last
 * doorbell. On x86 the exchange that takes the lock sees to that.
 */
EFA_INLINE void efa_lock_for_ring(struct efa_lock *lock)
{
	if (lock->needed) {
		efa_acquire(lock);
		if (EFA_X86)
			return;
	}
	mmio_wc_start();
}

/* Payload and descriptors first. The doorbell is uncached, so nothing after. */
EFA_INLINE void efa_sq_doorbell(uint32_t *doorbell, uint32_t posted)
{
	mmio_flush_writes();
	mmio_write32(doorbell, (uint16_t)posted);
}

EFA_INLINE void efa_rq_doorbell(uint32_t *doorbell, uint32_t descriptors)
{
	udma_to_device_barrier();
	mmio_write32(doorbell, (uint16_t)descriptors);
}

/*
 * Between a completion's phase bit and the rest of it. x86 keeps loads in order
 * by itself, except from device memory, which an external ring may be.
 */
EFA_INLINE void efa_cq_read_fence(bool external)
{
	atomic_signal_fence(memory_order_seq_cst);
	if (!EFA_X86 || external) {
		udma_from_device_barrier();
	}
}

/*
 * Reads part of a completion before any later store gives its slot back. x86
 * never lets a store pass a load; elsewhere acquiring loads spare a fence.
 */
EFA_INLINE void efa_cq_read_words(uint64_t *to, const uint64_t *from,
				  size_t count)
{
	if (EFA_X86)
		memcpy(to, from, count * sizeof(*to));
	for (size_t i = 0; !EFA_X86 && i < count; i++)
		to[i] = __atomic_load_n(from + i, __ATOMIC_ACQUIRE);
}

#endif
