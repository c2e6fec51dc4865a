/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the card reads from its rings and writes to them. Every field is
 * little-endian, except that a GID is 16 bytes in network order.
 */
#ifndef EFA_IO_H
#define EFA_IO_H

#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "EFA exists only in little-endian hosts"
#endif

enum efa_io_op {
	EFA_IO_SEND,
	EFA_IO_RDMA_READ,
	EFA_IO_RDMA_WRITE,
};

enum efa_io_queue {
	EFA_IO_SEND_QUEUE = 1,
	EFA_IO_RECV_QUEUE = 2,
};

enum {
	EFA_IO_WQE_SIZE = 64,
	EFA_IO_WQE_SIZE_WIDE = 128,
	EFA_IO_INLINE_SIZE = 32,
	EFA_IO_INLINE_SIZE_WIDE = 80,
	EFA_IO_TX_BUFS = 2,
	EFA_IO_LKEY_MASK = 0xffffff,
	/* A UD payload lands this far into the receive buffer. */
	EFA_IO_UD_OFFSET = 40,
	/* In a completion: the receiver has no AH for the sender. */
	EFA_IO_NO_AH = 0xffff,
};

/* efa_io_tx_meta.ctrl1 */
enum {
	EFA_IO_TX_OP_MASK = 0x0f,
	EFA_IO_TX_HAS_IMM = 1 << 4,
	EFA_IO_TX_INLINE = 1 << 5,
	EFA_IO_TX_META_EXTENSION = 1 << 6,
	EFA_IO_TX_META_DESC = 1 << 7,
};

/* efa_io_tx_meta.ctrl2. The phase is 0 on the ring's first lap. */
enum {
	EFA_IO_TX_PHASE = 1 << 0,
	EFA_IO_TX_FIRST = 1 << 2,
	EFA_IO_TX_LAST = 1 << 3,
	EFA_IO_TX_COMP_REQ = 1 << 4,
};

/* efa_io_tx_meta.ctrl3 */
enum {
	EFA_IO_TX_HINT_BURST_PPS = 1 << 0,
	EFA_IO_TX_HINT_MASK = 0x03,
};

struct efa_io_tx_meta {
	uint16_t req_id;
	uint8_t ctrl1;
	uint8_t ctrl2;
	uint16_t dest_qp_num;
	uint16_t length; /* inline bytes, or else local buffers */
	uint32_t imm;
	uint16_t ah;
	uint8_t ctrl3;
	uint8_t reserved;
	uint32_t qkey;
	uint8_t reserved2[6];
	uint16_t req_id_ex[3]; /* on a QP with 64-bit ids */
};

/* Local memory, under a 24-bit key, or remote memory, under a 32-bit one. */
struct efa_io_buf {
	uint32_t length;
	uint32_t key;
	uint64_t addr;
};

/* The wide form. The ordinary one is its first 64 bytes. */
struct efa_io_tx_wqe {
	struct efa_io_tx_meta meta;
	union {
		union {
			struct efa_io_buf sgl[EFA_IO_TX_BUFS];
			uint8_t data[EFA_IO_INLINE_SIZE_WIDE];
		} send;
		struct {
			struct efa_io_buf remote;
			union {
				struct efa_io_buf local;
				uint8_t data[EFA_IO_INLINE_SIZE_WIDE];
			};
		} rdma;
	};
};

/* efa_io_rx_desc.lkey_ctrl, above the key */
#define EFA_IO_RX_FIRST (1U << 30)
#define EFA_IO_RX_LAST (1U << 31)

/* One SGE of a receive. Only the first of a request carries its id. */
struct efa_io_rx_desc {
	uint64_t addr;
	uint16_t req_id;
	uint16_t length;
	uint32_t lkey_ctrl;
};

/* efa_io_cqe.flags. The phase is 1 on the ring's first lap. */
enum {
	EFA_IO_CQE_PHASE = 1 << 0,
	EFA_IO_CQE_QUEUE_SHIFT = 1,
	EFA_IO_CQE_QUEUE_MASK = 3 << EFA_IO_CQE_QUEUE_SHIFT,
	EFA_IO_CQE_HAS_IMM = 1 << 3,
	EFA_IO_CQE_OP_SHIFT = 4,
	EFA_IO_CQE_OP_MASK = 7 << EFA_IO_CQE_OP_SHIFT,
	EFA_IO_CQE_UNSOLICITED = 1 << 7,
};

enum {
	EFA_IO_CQE_SIZE_SHORT = 16,
	EFA_IO_CQE_SIZE = 32,
};

/* The long form. The short one is its first 16 bytes. */
struct efa_io_cqe {
	uint16_t req_id;
	uint8_t status;
	uint8_t flags;
	uint16_t qp_num;
	union {
		uint16_t req_id_ex[3]; /* send queue */
		struct {
			uint16_t length;
			uint16_t ah;
			uint16_t src_qp_num;
		} rx;
	};
	uint32_t imm;
	union {
		uint16_t length_hi; /* of an RDMA write */
		uint8_t src_gid[16]; /* with EFA_IO_NO_AH, if the CQ asked */
	};
};

#define EFA_IO_CQ_DB_COUNT_MASK 0xffffU
#define EFA_IO_CQ_DB_SN_SHIFT 29
#define EFA_IO_CQ_DB_SN_MASK 3U
#define EFA_IO_CQ_DB_ARM (1U << 31)

/* X(code, name, the IBV_WC_ status that it becomes, meaning) */
#define EFA_IO_STATUSES(X)                                                     \
	X(0, OK, SUCCESS, "the request succeeded")                             \
	X(1, FLUSHED, WR_FLUSH_ERR, "the request was cancelled")               \
	X(2, QP_INTERNAL_ERROR, LOC_QP_OP_ERR, "the local QP is at fault")     \
	X(3, UNSUPPORTED_OP, LOC_QP_OP_ERR,                                    \
	  "the card lacks the operation or option")                            \
	X(4, INVALID_AH, LOC_QP_OP_ERR, "there is no such address handle")     \
	X(5, INVALID_LKEY, LOC_PROT_ERR,                                       \
	  "the local key, address range or access right is wrong")             \
	X(6, BAD_LENGTH, LOC_LEN_ERR, "the message is over the size limit")    \
	X(7, REMOTE_BAD_ADDRESS, REM_ACCESS_ERR,                               \
	  "the remote key, address range or access right is wrong")            \
	X(8, REMOTE_ABORT, REM_ABORT_ERR, "the peer aborted the transfer")     \
	X(9, REMOTE_BAD_DEST_QPN, REM_INV_RD_REQ_ERR,                          \
	  "no working QP has that number at the target")                       \
	X(10, REMOTE_RNR, RNR_RETRY_EXC_ERR,                                   \
	  "the target had no receive posted, and the retries ran out")         \
	X(11, REMOTE_BAD_LENGTH, REM_INV_REQ_ERR,                              \
	  "the target's receive buffer is too small")                          \
	X(12, REMOTE_BAD_STATUS, BAD_RESP_ERR,                                 \
	  "the peer's reply made no sense")                                    \
	X(13, UNRESP_REMOTE, RESP_TIMEOUT_ERR,                                 \
	  "the peer answered before and has stopped answering")                \
	X(14, REMOTE_UNKNOWN_PEER, REM_OP_ERR,                                 \
	  "the RDMA target has no address handle for the initiator")           \
	X(15, UNREACH_REMOTE, RESP_TIMEOUT_ERR, "the peer has never answered") \
	X(18, REMOTE_FEATURE_MISMATCH, REM_INV_REQ_ERR,                        \
	  "the peer lacks a feature, or has not enabled it")

enum efa_io_status {
#define EFA_IO_STATUS_ENUM(code, name, wc, meaning) EFA_IO_##name = (code),
	EFA_IO_STATUSES(EFA_IO_STATUS_ENUM)
#undef EFA_IO_STATUS_ENUM
};

_Static_assert(sizeof(struct efa_io_tx_meta) == 32, "layout");
_Static_assert(sizeof(struct efa_io_tx_wqe) == EFA_IO_WQE_SIZE_WIDE, "layout");
_Static_assert(sizeof(struct efa_io_rx_desc) == 16, "layout");
_Static_assert(sizeof(struct efa_io_cqe) == EFA_IO_CQE_SIZE, "layout");

#endif
