/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The formats of the admin interface, as Linux's efa.ko reads and writes them.
 *
 * Everything is little-endian. A command's struct ends at its last field with a
 * meaning; the rest of its queue entry must be zero.
 */
#ifndef PCI_ADMIN_DEFS_H
#define PCI_ADMIN_DEFS_H

#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
	       "the formats are used without swapping");

/* Commands start 4 bytes off alignment, so their 64-bit fields have none. */
#define ADMIN_PACKED __attribute__((packed, aligned(4)))

enum admin_opcode {
	ADMIN_CREATE_QP = 1,
	ADMIN_MODIFY_QP = 2,
	ADMIN_QUERY_QP = 3,
	ADMIN_DESTROY_QP = 4,
	ADMIN_CREATE_AH = 5,
	ADMIN_DESTROY_AH = 6,
	ADMIN_REG_MR = 7,
	ADMIN_DEREG_MR = 8,
	ADMIN_CREATE_CQ = 9,
	ADMIN_DESTROY_CQ = 10,
	ADMIN_GET_FEATURE = 11,
	ADMIN_SET_FEATURE = 12,
	ADMIN_GET_STATS = 13,
	ADMIN_ALLOC_PD = 14,
	ADMIN_DEALLOC_PD = 15,
	ADMIN_ALLOC_UAR = 16,
	ADMIN_DEALLOC_UAR = 17,
	ADMIN_CREATE_EQ = 18,
	ADMIN_DESTROY_EQ = 19,
	ADMIN_CREATE_COUNTER = 25,
	ADMIN_DESTROY_COUNTER = 26,
	ADMIN_ATTACH_COUNTER = 27,
	ADMIN_MODIFY_COUNTER = 28,
	ADMIN_DETACH_COUNTER = 29,
	ADMIN_NUM_OPCODES,
};

enum admin_status {
	ADMIN_OK = 0,
	ADMIN_NO_RESOURCE = 1,
	ADMIN_BAD_OPCODE = 2,
	ADMIN_UNSUPPORTED = 3,
	ADMIN_MALFORMED = 4,
	ADMIN_ILLEGAL_PARAMETER = 5,
	ADMIN_UNKNOWN_ERROR = 6,
};

/* Minor versions of the interface, each named for what it brought. */
enum admin_version {
	ADMIN_VERSION_FIRST = 1,
	ADMIN_VERSION_COMPLETION_CRC = 2,
	ADMIN_VERSION_WIDE_ENTRY = 3,
};

enum {
	ADMIN_ENTRY_SIZE = 64,
	ADMIN_WIDE_ENTRY_SIZE = 128,
	ADMIN_ID_MASK = 0xfff,
};

enum admin_flags {
	ADMIN_PHASE = 1 << 0,
	ADMIN_HAS_BUFFER = 1 << 1,
	ADMIN_INDIRECT = 1 << 2,
};

/* In a narrow entry, the command follows flags at once. */
struct admin_header {
	uint16_t id;
	uint8_t opcode;
	uint8_t flags;
	uint16_t crc;
	uint8_t reserved[6];
};

struct admin_buffer {
	uint32_t length;
	uint64_t addr;
} ADMIN_PACKED;

enum {
	ADMIN_QP_UD = 1,
	ADMIN_QP_SRD = 2
};

enum admin_qp_flags {
	ADMIN_QP_UNSOLICITED_WRITE_RECV = 1 << 2,
	ADMIN_QP_REQ_ID_64 = 1 << 3,
};

struct admin_create_qp {
	uint16_t pdn;
	uint8_t type;
	uint8_t flags;
	uint64_t sq_addr; /* unused: send rings are in the card's memory */
	uint64_t rq_addr;
	uint32_t send_cqn, recv_cqn;
	uint32_t ring_keys[2]; /* unused: rings have bus addresses */
	uint32_t sq_ring_size, sq_depth;
	uint32_t rq_ring_size, rq_depth;
	uint16_t uarn;
	uint8_t sl;
	uint8_t reserved;
} ADMIN_PACKED;

struct admin_qp_created {
	uint32_t handle;
	uint16_t qpn;
	uint16_t reserved;
	uint16_t send_sub_cq, recv_sub_cq;
	uint32_t sq_doorbell, rq_doorbell; /* offsets in the doorbell BAR */
	uint32_t sq_ring; /* offset in the memory BAR */
};

enum admin_qp_mask {
	ADMIN_QP_STATE = 1 << 0,
	ADMIN_QP_CUR_STATE = 1 << 1,
	ADMIN_QP_QKEY = 1 << 2,
	ADMIN_QP_SQ_PSN = 1 << 3,
	ADMIN_QP_DRAIN_NOTIFY = 1 << 4,
	ADMIN_QP_RNR_RETRY = 1 << 5,
	ADMIN_QP_ALL = (1 << 6) - 1,
};

struct admin_modify_qp {
	uint32_t mask;
	uint32_t handle;
	uint32_t state, cur_state;
	uint32_t qkey;
	uint32_t sq_psn;
	uint8_t drain_notify;
	uint8_t rnr_retry;
	uint16_t reserved;
};

struct admin_qp_queried {
	uint32_t state;
	uint32_t qkey;
	uint32_t sq_psn;
	uint8_t sq_draining;
	uint8_t rnr_retry;
};

struct admin_create_ah {
	uint8_t gid[16];
	uint16_t pdn;
};

struct admin_destroy_ah {
	uint16_t ahn;
	uint16_t pdn;
};

enum {
	ADMIN_INLINE_PAGES = 4,
	ADMIN_MR_PAGE_SHIFT_MASK = 0x3f
};

struct admin_reg_mr {
	uint16_t pdn;
	uint16_t reserved;
	union {
		uint64_t pages[ADMIN_INLINE_PAGES];
		struct admin_buffer list; /* with ADMIN_HAS_BUFFER */
	} ADMIN_PACKED;
	uint64_t length;
	uint8_t page_shift;
	uint8_t access; /* numbered like enum nic_access */
	uint16_t reserved2;
	uint32_t num_pages; /* redundant, and Linux leaves it 0 */
	uint64_t iova;
} ADMIN_PACKED;

struct admin_mr_registered {
	uint32_t lkey, rkey;
	/* The interconnects for receives, reads and writes; a bit for each. */
	uint8_t valid_paths;
	uint8_t paths[3];
};

enum admin_cq_flags {
	ADMIN_CQ_ENTRY_WORDS_SHIFT = 8,
	ADMIN_CQ_ENTRY_WORDS = 0x1f << ADMIN_CQ_ENTRY_WORDS_SHIFT,
	ADMIN_CQ_EVENTS = 1 << 5,
	ADMIN_CQ_SGID = 1 << 13,
	ADMIN_CQ_REQ_ID_64 = 1 << 14,
};

struct admin_create_cq {
	uint16_t flags;
	uint16_t depth;
	uint16_t eqn;
	uint16_t reserved;
	uint64_t addr;
	uint32_t ring_key; /* unused: rings have bus addresses */
	uint16_t sub_cqs;
	uint16_t uarn;
} ADMIN_PACKED;

struct admin_cq_created {
	uint16_t cqn;
	uint16_t depth;
	uint32_t doorbell; /* offset in the doorbell BAR */
	uint32_t has_doorbell;
};

enum {
	ADMIN_EQ_COMPLETION_EVENTS = 1 << 0
};

struct admin_create_eq {
	uint16_t depth;
	uint8_t vector;
	uint8_t entry_words;
	uint64_t addr;
	uint32_t events;
} ADMIN_PACKED;

struct admin_create_counter {
	uint16_t uarn;
	uint16_t reserved;
	uint64_t addr;
} ADMIN_PACKED;

enum {
	ADMIN_NUM_COUNTER_EVENTS = 10
};

struct admin_attach_counter {
	uint32_t counter;
	uint32_t target_type; /* only 0, a QP, exists */
	uint32_t qp_handle;
	uint32_t events;
};

struct admin_modify_counter {
	uint32_t counter;
	uint64_t add; /* 0 sets it, and 1 adds */
	uint64_t value;
} ADMIN_PACKED;

enum admin_stats_type {
	ADMIN_STATS_BASIC,
	ADMIN_STATS_MESSAGES,
	ADMIN_STATS_RDMA_READ,
	ADMIN_STATS_RDMA_WRITE,
	ADMIN_STATS_NETWORK,
	ADMIN_NUM_STATS_TYPES,
};

struct admin_get_stats {
	struct admin_buffer buffer;
	uint8_t type;
	uint8_t scope; /* 0 is the whole card */
	uint16_t queue;
};

enum admin_feature_id {
	ADMIN_FEATURE_DEVICE = 1,
	ADMIN_FEATURE_ASYNC = 2,
	ADMIN_FEATURE_NETWORK = 3,
	ADMIN_FEATURE_QUEUES = 4,
	ADMIN_FEATURE_HINTS = 5,
	ADMIN_FEATURE_HOST_INFO = 6,
	ADMIN_FEATURE_EQ = 7,
	ADMIN_FEATURE_QUEUES_2 = 9,
};

/* The groups of asynchronous events, by bit number. */
enum admin_async_group {
	ADMIN_ASYNC_FATAL = 1,
	ADMIN_ASYNC_WARNING = 2,
	ADMIN_ASYNC_NOTIFICATION = 3,
	ADMIN_ASYNC_KEEP_ALIVE = 4,
};

struct admin_async_attr {
	uint32_t supported_groups, enabled_groups;
};

struct admin_feature {
	struct admin_buffer buffer;
	uint8_t reserved;
	uint8_t id;
	uint16_t reserved2;
	struct admin_async_attr async; /* when that is set */
};

enum admin_device_caps {
	ADMIN_CAP_RDMA_READ = 1 << 0,
	ADMIN_CAP_RNR_RETRY = 1 << 1,
	ADMIN_CAP_DATA_POLLING_128 = 1 << 2,
	ADMIN_CAP_RDMA_WRITE = 1 << 3,
	ADMIN_CAP_UNSOLICITED_WRITE_RECV = 1 << 4,
	ADMIN_CAP_COUNTERS = 1 << 5,
	ADMIN_CAP_REQ_ID_64 = 1 << 10,
};

struct admin_device_attr {
	uint64_t features; /* a bit for each admin_feature_id */
	uint64_t page_sizes;
	uint32_t firmware_version;
	uint32_t admin_version;
	uint32_t device_version;
	uint16_t doorbell_bar;
	uint8_t bus_address_bits, virtual_address_bits;
	uint32_t caps;
	uint32_t max_rdma_size;
	uint8_t guid[8];
	uint16_t link_gbps;
};

struct admin_queue_attr {
	uint32_t max_qp;
	uint32_t max_sq_depth;
	uint32_t inline_size;
	uint32_t max_rq_depth;
	uint32_t max_cq;
	uint32_t max_cq_depth;
	uint16_t sub_cqs;
	uint16_t min_sq_depth;
	uint16_t max_send_sge, max_recv_sge;
	uint32_t max_mr;
	uint32_t max_mr_pages;
	uint32_t max_pd;
	uint32_t max_ah;
	uint32_t max_sq_ring_size;
	uint16_t max_rdma_sge;
	uint16_t max_tx_batch;
};

struct admin_queue_attr_2 {
	uint16_t inline_size;
	uint8_t reserved[6];
	uint32_t counter_events;
	uint32_t max_counters;
	uint64_t max_counter_value;
};

struct admin_network_attr {
	uint8_t gid[16];
	uint32_t mtu;
};

struct admin_eq_attr {
	uint32_t max_eq;
	uint32_t max_depth;
	uint32_t events;
};

/* In milliseconds; 0 leaves the driver's own choice. */
struct admin_hints {
	uint16_t register_read_timeout;
	uint16_t watchdog_timeout;
	uint16_t command_timeout;
	uint16_t poll_interval;
};

union admin_request {
	uint8_t bytes[ADMIN_WIDE_ENTRY_SIZE - sizeof(struct admin_header)];
	uint16_t number; /* of a PD, UAR, CQ or EQ */
	uint32_t handle; /* of a QP or counter, or an MR's key */
	struct admin_create_qp create_qp;
	struct admin_modify_qp modify_qp;
	struct admin_create_ah create_ah;
	struct admin_destroy_ah destroy_ah;
	struct admin_reg_mr reg_mr;
	struct admin_create_cq create_cq;
	struct admin_create_eq create_eq;
	struct admin_create_counter create_counter;
	struct admin_attach_counter attach_counter;
	struct admin_modify_counter modify_counter;
	struct admin_get_stats get_stats;
	struct admin_feature feature;
};

union admin_response {
	uint64_t stats[7];
	uint16_t number; /* of a PD, UAR, AH, EQ or counter */
	struct admin_qp_created qp_created;
	struct admin_qp_queried qp_queried;
	struct admin_mr_registered mr;
	struct admin_cq_created cq;
	struct admin_device_attr device;
	struct admin_async_attr async;
	struct admin_network_attr network;
	struct admin_queue_attr queues;
	struct admin_queue_attr_2 queues_2;
	struct admin_hints hints;
	struct admin_eq_attr eq;
};

struct admin_completion {
	uint16_t id;
	uint8_t status;
	uint8_t phase;
	uint16_t crc;
	uint16_t reserved;
	union admin_response response;
};

struct admin_async_event {
	uint16_t group;
	uint16_t syndrome;
	uint8_t phase;
	uint8_t reserved[3];
	uint64_t timestamp;
	uint32_t data[12];
};

/* Its type, in the bits above the phase, is 0: a CQ has completions. */
struct admin_cq_event {
	uint8_t phase;
	uint8_t reserved[7];
	uint16_t cqn;
	uint8_t reserved2[6];
};

_Static_assert(sizeof(struct admin_reg_mr) == 60, "the longest command");
_Static_assert(sizeof(struct admin_completion) == 64, "a queue entry");
_Static_assert(sizeof(struct admin_async_event) == 64, "a queue entry");

#endif
