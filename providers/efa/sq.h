/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What ibv_post_send and ibv_wr_* share: composing a descriptor as whole words,
 * storing it in the write-combined ring, and the reasons to refuse one.
 */
#ifndef EFA_SQ_H
#define EFA_SQ_H

#include <string.h>

#include "probe.h"
#include "unsignalled.h"

/* Where struct efa_io_tx_meta has its fields, in its first two words. */
enum {
	EFA_W0_CTRL1_SHIFT = 16,
	EFA_W0_CTRL2_SHIFT = 24,
	EFA_W0_QP_SHIFT = 32,
	EFA_W0_LENGTH_SHIFT = 48,
	EFA_W1_AH_SHIFT = 32,
	EFA_W1_CTRL3_SHIFT = 48,
};

#define EFA_W0_CTRL1(bits) ((uint64_t)(bits) << EFA_W0_CTRL1_SHIFT)
#define EFA_W0_PHASE (EFA_IO_TX_PHASE << EFA_W0_CTRL2_SHIFT)
#define EFA_W0_LENGTH(length) ((uint64_t)(length) << EFA_W0_LENGTH_SHIFT)

enum efa_send_problem {
	EFA_SEND_FINE,
	EFA_SEND_FULL,
	EFA_SEND_STATE,
	EFA_SEND_OPCODE,
	EFA_SEND_NOT_ENABLED,
	EFA_SEND_FLAGS,
	EFA_SEND_UNSIGNALLED,
	EFA_SEND_ADDRESS,
	EFA_SEND_SGES,
	EFA_SEND_RDMA_SGES,
	EFA_SEND_INLINE_SIZE,
	EFA_SEND_INLINE_RDMA,
};

/* Logs it, unless the queue is only full, and returns the errno. */
int efa_send_refuse(struct efa_qp *qp, enum efa_send_problem problem,
		    uint64_t asked);

/* libibverbs keeps the state, and changes it on a query too. */
EFA_INLINE bool efa_may_send(const struct efa_qp *qp)
{
	return qp->ibv.qp.state == IBV_QPS_RTS ||
	       qp->ibv.qp.state == IBV_QPS_SQD;
}

/* Whether the request is signalled, and has no flag that EFA lacks. */
EFA_INLINE bool efa_flags_are_plain(const struct efa_sq *sq, unsigned int flags)
{
	return (flags & sq->flag_mask) == sq->flag_value;
}

/* send.c */
enum efa_send_problem efa_check_room(struct efa_sq *sq, uint64_t *needed);

/*
 * Flags that are not plain may pass as those of an unsignalled request. If they
 * do not, @asked gets the value to explain.
 */
EFA_INLINE enum efa_send_problem efa_check_flags(struct efa_sq *sq,
						 unsigned int flags,
						 uint64_t *asked)
{
	struct efa_cq *cq = to_efa_cq(efa_sq_qp(sq)->ibv.qp.send_cq);

	*asked = flags;
	if (flags & ~(IBV_SEND_SIGNALED | IBV_SEND_INLINE))
		return EFA_SEND_FLAGS;
	return likely(efa_load(&cq->can_hide)) ? EFA_SEND_FINE :
						 efa_check_room(sq, asked);
}

/* The first word's control bytes, but for the phase. */
EFA_INLINE uint64_t efa_control(uint32_t ctrl1)
{
	return EFA_W0_CTRL1(ctrl1 | EFA_IO_TX_META_DESC) |
	       (EFA_IO_TX_FIRST | EFA_IO_TX_LAST | EFA_IO_TX_COMP_REQ)
		       << EFA_W0_CTRL2_SHIFT;
}

/* Two words, as struct efa_io_buf has them. */
EFA_INLINE void efa_put_buf(uint64_t *words, uint32_t key, uint64_t addr,
			    uint32_t length)
{
	words[0] = length | (uint64_t)key << 32;
	words[1] = addr;
}

/* A descriptor holds only the low 24 bits of an lkey. */
EFA_INLINE void efa_put_sge(uint64_t *words, const struct ibv_sge *sge)
{
	efa_put_buf(words, sge->lkey & EFA_IO_LKEY_MASK, sge->addr,
		    sge->length);
}

#define efa_read_unaligned(type, from)                 \
	({                                             \
		type value_;                           \
		memcpy(&value_, from, sizeof(value_)); \
		(uint64_t) value_;                     \
	})

/* The bytes after the last whole word, read without passing either end. */
EFA_INLINE uint64_t efa_inline_tail(const uint8_t *data, size_t length)
{
	if (!(length % 8))
		return 0;
	if (length > 8)
		return efa_read_unaligned(uint64_t, data + length - 8) >>
		       (-length * 8 & 63);
	if (length >= 4)
		return efa_read_unaligned(uint32_t, data) |
		       efa_read_unaligned(uint32_t, data + length - 4)
			       << (length - 4) * 8;
	return data[0] | data[length / 2] << length / 2 * 8 |
	       data[length - 1] << (length - 1) * 8;
}

/*
 * Fills @count words with the data and then zeroes. A memcpy() would cost a
 * call, and then a stall when its narrow stores were read back as words.
 */
EFA_INLINE void efa_put_inline(uint64_t *words, size_t count, const void *data,
			       size_t length)
{
	uint64_t tail = efa_inline_tail(data, length);

#pragma GCC unroll 12
	for (size_t i = 0; i < count; i++) {
		if (length >= (i + 1) * 8) {
			words[i] = efa_read_unaligned(uint64_t, data + i * 8);
		} else {
			words[i] = tail;
			tail = 0;
		}
	}
}

/* Adds a piece to inline data in @bytes. False if it would pass the limit. */
EFA_INLINE bool efa_append_inline(const struct efa_sq *sq, void *bytes,
				  size_t *total, const void *data,
				  size_t length)
{
	if (length > sq->max_inline - *total)
		return false;
	if (length)
		memcpy(bytes + *total, data, length);
	*total += length;
	return true;
}

EFA_INLINE size_t efa_body_words(bool wide)
{
	return wide ? EFA_BODY_WORDS_WIDE : EFA_BODY_WORDS;
}

/*
 * Stores 64 bytes of the ring in ascending order. Arm does so with one vector
 * instruction; elsewhere, word by word leaves the compiler its registers.
 */
EFA_INLINE void efa_store_line(uint64_t *line, const uint64_t *first_half,
			       const uint64_t *second_half)
{
#ifdef __aarch64__
	uint64_t words[8];

	memcpy(words, first_half, sizeof(words) / 2);
	memcpy(words + 4, second_half, sizeof(words) / 2);
	mmio_memcpy_x64(line, words, 64);
#else
#pragma GCC unroll 8
	for (size_t i = 0; i < 8; i++)
		mmio_write64(line + i,
			     i < 4 ? first_half[i] : second_half[i - 4]);
#endif
}

/* Where a request goes. Until the ring wraps, the next one's is next to it. */
struct efa_place {
	uint64_t *slot;
	uint32_t phase;
};

EFA_INLINE struct efa_place efa_sq_place(const struct efa_sq *sq,
					 uint32_t posted, bool wide)
{
	size_t size = wide ? EFA_IO_WQE_SIZE_WIDE : EFA_IO_WQE_SIZE;

	return (struct efa_place){
		.slot = sq->ring + (posted & sq->poster.id_mask) * size,
		.phase = posted * sq->phase_factor & EFA_W0_PHASE,
	};
}

/* A checked request, with the id that efa_wq_take_id() gave it. */
struct efa_send {
	uint64_t control, options;
	uint32_t id, qkey;
	uint16_t qp_num, ahn;
	bool signalled;
	const uint64_t *body;
};

/* Stores a whole descriptor. The ring is never read. */
EFA_INLINE void efa_sq_put(struct efa_sq *sq, struct efa_place place,
			   const struct efa_send *send, bool wide, bool general)
{
	uint32_t id =
		general && (!send->signalled || sq->mode & EFA_SQ_TRACKING) ?
			efa_track_post(sq, send->id, send->signalled) :
			send->id;
	uint64_t header[4] = {
		(id | place.phase) | send->control |
			(uint64_t)send->qp_num << EFA_W0_QP_SHIFT,
		send->options | (uint64_t)send->ahn << EFA_W1_AH_SHIFT,
		send->qkey,
	};

	if (general && unlikely(sq->mode & EFA_SQ_UNUSED)) {
		sq->mode &= ~EFA_SQ_UNUSED;
		efa_store(&sq->poster.wq->is_used, true);
	}
	efa_store_line(place.slot, header, send->body);
	if (wide)
		efa_store_line(place.slot + 8, send->body + 4, send->body + 8);
}

/* Between two descriptors: rings if the batch is as long as the card allows. */
EFA_INLINE void efa_sq_keep_batch_limit(struct efa_sq *sq, uint32_t posted)
{
	if (likely((uint16_t)(posted - sq->poster.posted) != sq->max_batch))
		return;
	efa_sq_doorbell(sq->doorbell, posted);
	sq->poster.posted = posted;
	mmio_wc_start();
}

/* Rings, and only then lets go: a fence drains only its own core. */
EFA_INLINE void efa_sq_finish(struct efa_sq *sq, uint32_t posted)
{
	sq->poster.posted = posted;
	efa_sq_doorbell(sq->doorbell, posted);
	efa_unlock(&sq->poster.lock);
}

#endif
