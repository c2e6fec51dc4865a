/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The uverbs interface. What is newer than Linux 5.15 is spelled out here,
 * under names that cannot clash with those of newer system headers.
 */
#ifndef KERNEL_ABI_H
#define KERNEL_ABI_H

#include <stdint.h>

#include <infiniband/verbs.h>
#include <rdma/efa-abi.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

enum {
	ABI_OBJECT_DMAH = 17,
	ABI_OBJECT_COMP_CNTR = 19,
};

enum {
	ABI_METHOD_QUERY_PORT_SPEED = 7,
	ABI_METHOD_QUERY_COMP_CNTR_CAPS = 8,
	ABI_METHOD_QP_ATTACH_COMP_CNTR = 2,
	ABI_METHOD_REG_MR = 5,
};

enum {
	ABI_METHOD_COMP_CNTR_CREATE,
	ABI_METHOD_COMP_CNTR_DESTROY,
	ABI_METHOD_COMP_CNTR_MODIFY,
	ABI_METHOD_COMP_CNTR_READ,
};

enum {
	ABI_PORT_SPEED_PORT,
	ABI_PORT_SPEED_RESP
};
enum {
	ABI_CNTR_CAPS_COUNTERS,
	ABI_CNTR_CAPS_VALUE,
	ABI_CNTR_CAPS_OPS
};
enum {
	ABI_CNTR_HANDLE,
	ABI_CNTR_ENTRY,
	ABI_CNTR_OP,
	ABI_CNTR_VALUE,
	ABI_CNTR_READ_RESP = 2,
};
enum {
	ABI_CNTR_ENTRY_COMP,
	ABI_CNTR_ENTRY_ERR,
	ABI_CNTR_ENTRIES
};
enum {
	ABI_CNTR_OP_SET,
	ABI_CNTR_OP_INC
};
enum {
	ABI_ATTACH_QP,
	ABI_ATTACH_CNTR,
	ABI_ATTACH_OPS
};

enum {
	ABI_CQ_BUFFER_VA = 8,
	ABI_CQ_BUFFER_LENGTH,
	ABI_CQ_BUFFER_FD,
	ABI_CQ_BUFFER_OFFSET,
	ABI_CQ_BUFFER_DESC,
};

enum {
	ABI_REG_MR_HANDLE,
	ABI_REG_MR_PD,
	ABI_REG_MR_DMAH,
	ABI_REG_MR_IOVA,
	ABI_REG_MR_ADDR,
	ABI_REG_MR_LENGTH,
	ABI_REG_MR_ACCESS,
	ABI_REG_MR_FD,
	ABI_REG_MR_FD_OFFSET,
	ABI_REG_MR_RESP_LKEY,
	ABI_REG_MR_RESP_RKEY,
};

enum {
	ABI_BUFFER_DMABUF,
	ABI_BUFFER_VA
};

struct abi_buffer {
	uint32_t type;
	int32_t fd;
	uint32_t flags;
	uint32_t optional_flags;
	uint64_t addr; /* or the offset in a dma-buf */
	uint64_t length;
};

struct abi_port_resp {
	struct ib_uverbs_query_port_resp legacy;
	uint16_t port_cap_flags2;
	uint8_t reserved[2];
	uint32_t active_speed_ex;
};

#endif
