/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The card, as a front end sees it: operations shaped like its admin commands.
 *
 * A struct nic is one process's share of a card. Objects are named by the
 * numbers that the card gives out. An operation returns 0, or what the driver
 * makes of the card's refusal: ENOMEM, EOPNOTSUPP or EINVAL, and EIO once it is
 * unplugged, when objects can only be destroyed. It explains the refusal
 * itself. All are thread-safe. A child of fork() must forget the nics that it
 * inherits, without calling anything.
 *
 * Rings and doorbells are memory of the front end's, zeroed at first, which
 * stays mapped until their object is destroyed. Registered memory may vanish.
 */
#ifndef NIC_NIC_H
#define NIC_NIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "efasim.h"
#include "nic/host.h"

struct nic;
struct nic_cq;
struct watch;

/* Called inside the card, from any thread: these must not call back into it. */
struct nic_callbacks {
	void (*cq_event)(void *cq_cookie, uint16_t cqn);
	void (*cq_armed)(void *cq_cookie); /* optional; see nic_will_block() */
	void (*unplugged)(void *cookie); /* optional */
	void *cookie;
};

/* Returns NULL with errno set. Starts a thread only with the first QP. */
struct nic *nic_open(struct nic_host *host, uint32_t device,
		     const struct nic_callbacks *callbacks);
/* Destroys every object, as a device reset does. */
void nic_reset(struct nic *nic);
void nic_close(struct nic *nic);
/*
 * For the end of the process: waits within a bound for what is not yet on the
 * wire, and writes out repeat counts, statistics and the trace.
 */
void nic_take_leave(struct nic *nic);
bool nic_is_unplugged(struct nic *nic);

/* One line on stderr, unless --quiet. A repeat of it is only counted. */
__attribute__((format(printf, 2, 3))) void nic_explain(struct nic *nic,
						       const char *format, ...);

/*
 * The same for a breach of the card's rules, which fails a run under --check.
 */
__attribute__((format(printf, 2, 3))) void nic_misuse(struct nic *nic,
						      const char *format, ...);

/* A doorbell region of NIC_UAR_SIZE bytes. Each doorbell is an offset in it. */
enum {
	NIC_UAR_SIZE = 3 * 4096
};
int nic_alloc_uar(struct nic *nic, void *doorbells, uint16_t *uarn);
int nic_dealloc_uar(struct nic *nic, uint16_t uarn);

int nic_alloc_pd(struct nic *nic, uint16_t *pdn);
int nic_dealloc_pd(struct nic *nic, uint16_t pdn);

enum nic_access {
	NIC_ACCESS_LOCAL_WRITE = 1 << 0,
	NIC_ACCESS_REMOTE_WRITE = 1 << 1,
	NIC_ACCESS_REMOTE_READ = 1 << 2,
};

struct nic_mr_attr {
	uint16_t pdn;
	unsigned int access;
	uint64_t iova;
	uint64_t length;
	/* Where iova is, if the region is contiguous in this process. */
	void *base;
	const struct watch
		*watch; /* on that memory, or NULL. Kept until dereg. */
	/* Or else its pages, from the one that holds iova. Kept until dereg. */
	void *const *pages;
	unsigned int page_shift;
};

/* The one key serves as lkey and rkey. */
int nic_reg_mr(struct nic *nic, const struct nic_mr_attr *attr, uint32_t *key);
int nic_dereg_mr(struct nic *nic, uint32_t key);

/* Handles for one PD and GID share a number, and are counted. */
int nic_create_ah(struct nic *nic, uint16_t pdn, const uint8_t gid[16],
		  uint16_t *ahn);
int nic_destroy_ah(struct nic *nic, uint16_t ahn);

struct nic_cq_attr {
	uint16_t uarn;
	void *ring; /* entry_size * depth * sub_cqs bytes */
	uint32_t entry_size;
	uint32_t depth;
	uint16_t sub_cqs;
	bool events;
	bool sgid;
	bool no_doorbell; /* the front end will not pass it on */
	void *cookie; /* for cq_event */
};

struct nic_cq_result {
	uint16_t cqn;
	bool has_doorbell;
	uint32_t db_offset;
	struct nic_cq *cq; /* for nic_poll_begin(), until it is destroyed */
};

int nic_create_cq(struct nic *nic, const struct nic_cq_attr *attr,
		  struct nic_cq_result *result);
int nic_destroy_cq(struct nic *nic, uint16_t cqn);

struct nic_qp_attr {
	uint16_t uarn;
	uint16_t pdn;
	uint16_t send_cqn, recv_cqn;
	bool srd; /* or else UD */
	bool unsolicited_write_recv;
	bool req_id_64;
	uint8_t sl;
	void *sq_ring;
	uint32_t sq_ring_size; /* bytes */
	uint32_t sq_depth;
	void *rq_ring;
	uint32_t rq_ring_size; /* bytes; 0 for no receive queue */
};

struct nic_qp_result {
	uint16_t qpn;
	uint32_t sq_db_offset, rq_db_offset;
	uint16_t send_sub_cq, recv_sub_cq;
};

/* Numbered like enum ibv_qp_state, and like the card's own. */
enum nic_qp_state {
	NIC_QPS_RESET,
	NIC_QPS_INIT,
	NIC_QPS_RTR,
	NIC_QPS_RTS,
	NIC_QPS_SQD,
	NIC_QPS_SQE,
	NIC_QPS_ERR,
};

enum nic_qp_modify_mask {
	NIC_QP_STATE = 1 << 0,
	NIC_QP_QKEY = 1 << 1,
	NIC_QP_SQ_PSN = 1 << 2,
	NIC_QP_RNR_RETRY = 1 << 3,
};

struct nic_qp_params {
	enum nic_qp_state state;
	uint32_t qkey;
	uint32_t sq_psn;
	uint8_t rnr_retry;
	bool sq_draining; /* only reported */
};

int nic_create_qp(struct nic *nic, const struct nic_qp_attr *attr,
		  struct nic_qp_result *result);
/* Which transitions are legal is for the driver to check. */
int nic_modify_qp(struct nic *nic, uint16_t qpn, unsigned int mask,
		  const struct nic_qp_params *params);
int nic_query_qp(struct nic *nic, uint16_t qpn, struct nic_qp_params *params);
int nic_destroy_qp(struct nic *nic, uint16_t qpn);

/* What an event counter counts, numbered like the uverbs attach mask. */
enum nic_count_op {
	NIC_COUNT_SEND,
	NIC_COUNT_RECV,
	NIC_COUNT_READ,
	NIC_COUNT_REMOTE_READ,
	NIC_COUNT_WRITE,
	NIC_COUNT_REMOTE_WRITE,
	NIC_COUNT_OPS,
};

/*
 * An event counter mirrors its value in an 8-byte cell. A completion counter
 * of verbs is two of them: one attached for successes and one for errors.
 */
int nic_create_event_counter(struct nic *nic, void *cell, uint16_t *number);
int nic_destroy_event_counter(struct nic *nic, uint16_t number);
/* Sets it, or adds to it, and gives the new value; adding 0 reads it. */
int nic_modify_event_counter(struct nic *nic, uint16_t number, bool add,
			     uint64_t *value);
/* @ops has a bit for each nic_count_op. EINVAL if one is taken. */
int nic_attach_event_counter(struct nic *nic, uint16_t number, uint16_t qpn,
			     unsigned int ops, bool errors);
int nic_detach_event_counter(struct nic *nic, uint16_t number, uint16_t qpn,
			     unsigned int ops, bool errors);

/*
 * The card's thread finds all work in the end. A front end that sees the
 * program's own calls lends them to the card, which is far quicker. These keep
 * errno, are no cancellation points, and do nothing while the card is stopped.
 */
void nic_posted(struct nic *nic, uint16_t qpn); /* after a send doorbell */
/* After arming that CQ, or with NULL before a wait. Works when stopped too. */
void nic_will_block(struct nic *nic, struct nic_cq *armed);
/* After a call of a library that writes the rings itself. */
void nic_posted_somewhere(struct nic *nic);
void nic_polled_somewhere(struct nic *nic, bool found_nothing);
/* Before a poll. Pass the result on to nic_poll_end(). */
uint64_t nic_poll_begin(struct nic *nic, struct nic_cq *cq);
/* The poll gave @got entries, and @drained says that it found no more. */
void nic_poll_end(struct nic_cq *cq, uint64_t mark, unsigned int got,
		  bool drained);

/* Behind efasim.h. nic_step() returns whether the card did anything. */
void nic_set_stopped(struct nic *nic, bool stopped);
bool nic_step(struct nic *nic, bool saw_every_doorbell);
void nic_set_faults(struct nic *nic, const struct nic_faults *faults);
void nic_set_tap(struct nic *nic, efasim_tap_fn *fn, void *arg);

#endif
