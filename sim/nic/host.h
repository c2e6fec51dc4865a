/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A simulated host: a place on a fabric, some cards and their counters. One
 * process keeps it up; that process and any other can then open its cards.
 */
#ifndef NIC_HOST_H
#define NIC_HOST_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "fabric/fabric.h"
#include "nic/fault.h"
#include "nic/model.h"

/* Plain data, so that it can pass between processes in a file. */
struct nic_config {
	/* Chosen before nic_host_start(). */
	struct nic_model model;
	struct nic_faults faults;
	uint64_t seed;
	uint32_t devices;
	bool in_order;
	bool check; /* also make the checks that cost time */
	bool quiet;
	char fabric[FABRIC_NAME_SIZE];
	char name_prefix[48]; /* card i is called name_prefix, then i */
	/* Existing files that the cards append to; empty for none. */
	char trace_path[PATH_MAX]; /* Trace Event objects, each with ",\n" */
	char qp_stats_path[PATH_MAX]; /* rows under nic_qp_stats_heading */

	/* Set by nic_host_start(). */
	struct fabric_host_id id;
	uint64_t start_ns;
};

extern const char nic_qp_stats_heading[];

/* What sysfs has in ports/1/hw_counters */
/* clang-format off */
#define NIC_PORT_COUNTERS(X)						\
	X(tx_bytes) X(tx_pkts) X(rx_bytes) X(rx_pkts) X(rx_drops)	\
	X(send_bytes) X(send_wrs) X(recv_bytes) X(recv_wrs)		\
	X(rdma_read_wrs) X(rdma_read_bytes) X(rdma_read_wr_err)		\
	X(rdma_read_resp_bytes) X(rdma_write_wrs) X(rdma_write_bytes)	\
	X(rdma_write_wr_err) X(rdma_write_recv_bytes)			\
	X(retrans_bytes) X(retrans_pkts) X(retrans_timeout_events)	\
	X(unresponsive_remote_events) X(impaired_remote_conn_events)

/* What sysfs has in hw_counters. The front end counts these. */
#define NIC_DEVICE_COUNTERS(X)						\
	X(submitted_cmds) X(completed_cmds) X(cmds_err)			\
	X(no_completion_cmds) X(keep_alive_rcvd) X(alloc_pd_err)	\
	X(create_qp_err) X(create_cq_err) X(reg_mr_err)			\
	X(alloc_ucontext_err) X(create_ah_err) X(mmap_err)

/* The simulator's own. Any misuse fails a run under --check. */
#define NIC_SIM_COUNTERS(X) X(misuse) X(error_completions) X(live_objects) \
	X(unsent_requests)

enum nic_counter {
#define NIC_COUNTER_ENUM(name) NIC_STAT_##name,
	NIC_PORT_COUNTERS(NIC_COUNTER_ENUM)
	NIC_DEVICE_COUNTERS(NIC_COUNTER_ENUM)
	NIC_SIM_COUNTERS(NIC_COUNTER_ENUM)
#undef NIC_COUNTER_ENUM
	NIC_NUM_COUNTERS,
	NIC_FIRST_DEVICE_COUNTER = NIC_STAT_submitted_cmds,
	NIC_FIRST_SIM_COUNTER = NIC_STAT_misuse,
};
/* clang-format on */

extern const char *const nic_counter_names[NIC_NUM_COUNTERS];

/* The default model, fabric and name; one card; no faults; seed 0. */
void nic_config_init(struct nic_config *config);

struct nic_host;

/*
 * Puts the host on its fabric, where it stays until nic_host_close() or the
 * death of the calling thread, which must use no robust mutex from now on.
 * Both return NULL with errno set and @err filled in.
 */
struct nic_host *nic_host_start(struct nic_config *config,
				struct nic_error *err);
/* Gives another process access to a host that has been started. */
struct nic_host *nic_host_open(const struct nic_config *config,
			       struct nic_error *err);
/* Close its cards first. The last host to leave removes the fabric. */
void nic_host_close(struct nic_host *host);

const struct nic_config *nic_host_config(const struct nic_host *host);
void nic_host_gid(const struct nic_host *host, uint32_t device,
		  uint8_t gid[16]);
/* A process may outlive its host, whose cards are then another host's. */
bool nic_host_is_up(const struct nic_host *host);
struct fabric *nic_host_fabric(const struct nic_host *host);
struct fabric_card *nic_host_card(const struct nic_host *host, uint32_t device);
/* Has a card's partition and removal count from @start. */
void nic_host_schedule_outage(struct nic_host *host, uint32_t device,
			      const struct nic_faults *faults, uint64_t start);
uint64_t nic_host_counter(const struct nic_host *host, uint32_t device,
			  enum nic_counter counter);
void nic_host_count(struct nic_host *host, uint32_t device,
		    enum nic_counter counter, uint64_t amount);

#endif
