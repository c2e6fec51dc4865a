/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The capabilities and limits of a card, by generation and as --set has them.
 */
#ifndef NIC_MODEL_H
#define NIC_MODEL_H

#include <stddef.h>
#include <stdint.h>

/* X(key, least, most, its value on 0xefa0, 0xefa1, 0xefa2, 0xefa3, 0xefa4) */
/* clang-format off */
#define NIC_MODEL_KEYS(X)						\
	X(rdma_read, 0, 1, NIC_ALL(1))					\
	X(rdma_write, 0, 1, 0, 1, 1, 1, 1)				\
	X(rnr_retry, 0, 1, NIC_ALL(1))					\
	X(cq_notifications, 0, 1, NIC_ALL(1))				\
	X(cq_with_sgid, 0, 1, NIC_ALL(1))				\
	X(cq_with_ext_mem, 0, 1, NIC_ALL(1))				\
	X(cq_doorbell, 0, 1, NIC_ALL(1))				\
	X(data_polling_128, 0, 1, 0, 1, 1, 1, 1)			\
	X(unsolicited_write_recv, 0, 1, 0, 0, 1, 1, 1)			\
	X(comp_cntr, 0, 1, 0, 0, 0, 0, 1)				\
	X(sq_64_bit_req_id, 0, 1, 0, 0, 0, 0, 1)			\
	X(max_qp, 1, 1024, NIC_ALL(256))				\
	X(max_cq, 1, 1024, NIC_ALL(512))				\
	X(max_pd, 1, 65535, NIC_ALL(256))				\
	X(max_ah, 1, 65535, NIC_ALL(1024))				\
	X(max_mr, 1, 1 << 20, NIC_ALL(1 << 18))				\
	X(max_mr_size, 4096, 1ULL << 47, NIC_ALL(96ULL << 30))		\
	X(max_comp_cntr, 1, 32767, NIC_ALL(256))			\
	X(max_comp_cntr_value, 1, UINT64_MAX, NIC_ALL(INT32_MAX))	\
	X(max_cqe, 1, 1 << 22, NIC_ALL(32768))				\
	X(max_sq_wr, 1, 1 << 20, NIC_ALL(4096))				\
	X(max_rq_wr, 1, 1 << 20, NIC_ALL(32768))			\
	X(max_sq_sge, 1, 255, NIC_ALL(2))				\
	X(max_rq_sge, 1, 16, NIC_ALL(3))				\
	X(max_llq_size, 64, 1 << 27, NIC_ALL(1 << 18))			\
	X(max_tx_batch, 0, 65535, 0, 16, 16, 16, 16)			\
	X(min_sq_wr, 0, 32768, 0, 32, 32, 32, 32)			\
	X(inline_buf_size, 0, 255, NIC_ALL(32))				\
	X(inline_buf_size_ex, 0, 255, 32, 32, 32, 32, 80)		\
	X(max_rdma_size, 1, UINT32_MAX, NIC_ALL(1 << 30))		\
	X(mtu, 256, 9216, NIC_ALL(8928))				\
	X(sub_cqs_per_cq, 1, 16, 2, 1, 1, 1, 1)				\
	X(num_comp_vectors, 1, 64, NIC_ALL(4))				\
	X(link_gbps, 1, 6400, 100, 100, 200, 400, 800)			\
	X(qpn_base, 0, 0xfc00, NIC_ALL(0))				\
	X(memlock_limit, 0, UINT64_MAX, NIC_ALL(0))			\
	X(copy_on_fork, 0, 1, NIC_ALL(1))				\
	X(netlink, 0, 1, NIC_ALL(1))					\
	X(ioctl_methods, 0, 1, NIC_ALL(1))				\
	X(dmabuf_mr, 0, 1, NIC_ALL(1))					\
	X(query_mr, 0, 1, NIC_ALL(1))					\
	X(query_port_speed, 0, 1, NIC_ALL(1))				\
	X(short_replies, 0, 1, NIC_ALL(0))				\
	X(timeout_ms, 1, 3600000, NIC_ALL(500))
/* clang-format on */

#define NIC_ALL(value) value, value, value, value, value

enum {
	NIC_PCI_VENDOR = 0x1d0f,
	NIC_FIRST_PCI_ID = 0xefa0,
	NIC_LAST_PCI_ID = 0xefa4,
};

#define NIC_DEFAULT_MODEL "0xefa1"

struct nic_model {
	uint64_t pci_id;
#define NIC_MODEL_FIELD(key, ...) uint64_t key;
	NIC_MODEL_KEYS(NIC_MODEL_FIELD)
#undef NIC_MODEL_FIELD
};

/* One line that says why an option was refused. */
struct nic_error {
	char text[512];
};

/* Both return 0, or EINVAL with @err filled in and @model as it was. */
int nic_model_init(struct nic_model *model, const char *pci_id,
		   struct nic_error *err);
int nic_model_set(struct nic_model *model, const char *key_value,
		  struct nic_error *err);

/* The @i-th key with its value, or NULL past the last. */
const char *nic_model_key(const struct nic_model *model, size_t i,
			  uint64_t *value);

#endif
