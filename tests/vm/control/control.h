/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Sends control commands straight to the uverbs device, with no provider in
 * between, and prints a line for each outcome. Two kernels that behave alike
 * print the same text.
 */
#ifndef CONTROL_H
#define CONTROL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <infiniband/verbs.h>
#include <rdma/efa-abi.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_verbs.h>

/* Numbers of Linux 7.3 that older headers lack. */
enum {
	OBJECT_COUNTER = 19,
	COUNTER_CREATE = 0,
	COUNTER_DESTROY,
	COUNTER_MODIFY,
	COUNTER_READ,
	QP_ATTACH_COUNTER = 2,
	DEVICE_QUERY_PORT_SPEED = 7,
	DEVICE_QUERY_COUNTER_CAPS,
	MR_REG = 5,
};

struct buffer_desc {
	uint32_t type; /* 0 is a dma-buf, and 1 an address */
	int32_t fd;
	uint32_t flags, optional_flags;
	uint64_t addr, length;
};

/* Indexes of call.arg: a core attribute's id, or TAIL plus a driver's. */
enum {
	HANDLE = 0,
	CORE_IN = UVERBS_ATTR_CORE_IN,
	CORE_OUT = UVERBS_ATTR_CORE_OUT,
	WRITE_CMD = UVERBS_ATTR_WRITE_CMD,
	CQE = UVERBS_ATTR_CREATE_CQ_CQE,
	CQ_CHANNEL = UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL,
	CQ_VECTOR = UVERBS_ATTR_CREATE_CQ_COMP_VECTOR,
	CQ_FLAGS = UVERBS_ATTR_CREATE_CQ_FLAGS,
	CQ_RESP = UVERBS_ATTR_CREATE_CQ_RESP_CQE,
	CQ_VA = 8,
	CQ_LENGTH = 9,
	QP_PD = UVERBS_ATTR_CREATE_QP_PD_HANDLE,
	QP_SRQ = UVERBS_ATTR_CREATE_QP_SRQ_HANDLE,
	QP_SEND_CQ = UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE,
	QP_RECV_CQ = UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE,
	QP_CAP = UVERBS_ATTR_CREATE_QP_CAP,
	QP_TYPE = UVERBS_ATTR_CREATE_QP_TYPE,
	QP_FLAGS = UVERBS_ATTR_CREATE_QP_FLAGS,
	QP_SOURCE = UVERBS_ATTR_CREATE_QP_SOURCE_QPN,
	MR_IOVA = 3,
	MR_ADDR,
	MR_LENGTH,
	MR_ACCESS,
	UNKNOWN = 31,
	TAIL = 32,
	TAIL_OUT,
	NUM_ARGS = TAIL + 5,
};

enum {
	PAGE = 4096,
	NO_SUCH = 9999, /* as a handle or a file descriptor */
};

struct arg {
	enum {
		ABSENT,
		VALUE,
		INPUT,
		OUTPUT
	} kind;
	uint16_t len;
	uint16_t flags;
	uint16_t reserved;
	uint64_t value; /* a VALUE, which the kernel may replace */
	void *ptr;
};

/* One ioctl, with the buffers that its attributes point at. */
struct call {
	int fd;
	uint16_t object, method;
	uint32_t driver;
	uint32_t reserved;
	int extra_length;
	struct arg arg[NUM_ARGS];

	union {
		uint8_t bytes[256];
		struct ib_uverbs_ex_query_device device;
		struct ib_uverbs_query_port port;
		struct ib_uverbs_reg_mr mr;
		struct ib_uverbs_create_ah ah;
		struct ib_uverbs_create_cq cq;
		struct ib_uverbs_create_qp qp;
		struct ib_uverbs_qp_cap cap;
		struct ib_uverbs_modify_qp modify;
		struct ib_uverbs_query_qp query;
		struct buffer_desc cells[2];
	} in;
	union {
		uint8_t bytes[64];
		struct efa_ibv_alloc_ucontext_cmd context;
		struct efa_ibv_create_cq cq;
		struct efa_ibv_create_qp qp;
	} tail;
	union {
		uint32_t words[128];
		struct ib_uverbs_ex_query_device_resp device;
		struct ib_uverbs_query_qp_resp query;
		struct ib_uverbs_gid_entry gid;
	} out;
	union {
		uint32_t words[32];
		struct efa_ibv_alloc_ucontext_resp context;
		struct efa_ibv_create_cq_resp cq;
		struct efa_ibv_create_qp_resp qp;
		struct efa_ibv_create_ah_resp ah;
	} tail_out;

	/* If it creates an object: its type. If a file: owns_fd. */
	uint16_t creates;
	bool owns_fd;
	/* Zeroes what two correct kernels may answer differently. */
	void (*scrub)(void);
};

/* A context, and an object of each kind for commands to name. */
struct fixture {
	const char *path;
	int fd, channel;
	uint16_t sub_cqs;
	uint8_t gid[16];
	uint32_t pd, cq, qp, mr, counter;
	/* Pages in this order: 8 writable, 1 read-only, 1 unmapped. */
	uint64_t memory, read_only, unmapped;
};

/* The command under construction, and what it can refer to. */
extern struct call c;
extern struct fixture f;

/* call.c */
void begin(uint16_t object, uint16_t method);
struct arg value(uint64_t number, uint16_t len);
struct arg input(void *ptr, uint16_t len);
struct arg output(void *ptr, uint16_t len);
/* Returns the errno. */
int submit(void);
/* The handle of the object that the last command made. */
uint32_t new_handle(void);
/* Submits a command that must work, and returns the handle that it made. */
uint32_t must(void);
int destroy(uint16_t object, uint32_t handle);
void report(const char *what, int error);
void try_call(const char *what, bool show);

/*
 * A row of the table: a good command, and the changes that are made to it. TRY
 * prints how much of each reply was written, and SHOW its contents too.
 */
#define TRY(command, ...) \
	(command(), __VA_ARGS__, try_call(#command ", " #__VA_ARGS__, false))
#define SHOW(command, ...) \
	(command(), __VA_ARGS__, try_call(#command ", " #__VA_ARGS__, true))
#define MAKE(command) (command(), must())
#define AS_IS ((void)0)
#define OMIT(index) (c.arg[index].kind = ABSENT)

/* commands.c: each makes c a good command. */
void get_context(void);
void query_context(void);
void query_device(void);
void query_device_ex(void);
void query_port(void);
void query_port_ex(void);
void query_port_speed(void);
void query_gid(void);
void create_channel(void);
void alloc_pd(void);
void reg_mr(void);
void reg_mr_ex(void);
void query_mr(void);
void query_mr_efa(void);
void create_ah(void);
void create_cq(void);
void create_cq_old(void);
void create_qp(void);
void create_qp_old(void);
void modify_qp(void);
void query_qp(void);
void query_counter_caps(void);
void create_counter(void);
void modify_counter(void);
void read_counter(void);
void attach_counter(void);

void run_table(void);
void run_sequences(void);

#endif
