/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The faults that --fault asks for:
 *
 *   drop=P            each packet is lost with probability P (0.03 or 3%)
 *   delay=T[..T]      each request waits so long (ns, us, ms or s)
 *   reorder=N         up to N later SRD requests overtake one; 0 is none
 *   rnr=P             each arrival finds the receiver not ready
 *   error=STATUS@N    each QP's Nth request, from 1, fails with that status
 *   partition=T[..T]  the host is cut off from then on, or until then
 *   unplug=T          the cards are removed
 *   flush=T           a destroyed QP's requests complete so much later
 *   command=N[:ERRNO] each process's Nth control command fails; ENOMEM
 */
#ifndef NIC_FAULT_H
#define NIC_FAULT_H

#include <stdint.h>

#include "nic/model.h"

#define NIC_NEVER UINT64_MAX

/* Times are in ns, and points in time count from the start of the host. */
struct nic_faults {
	double drop;
	double rnr;
	uint64_t delay_min, delay_max;
	uint64_t partition_from, partition_until;
	uint64_t unplug;
	uint64_t flush; /* a delay; NIC_NEVER is no fault */
	uint64_t error_nth; /* 0 is none */
	uint64_t command_nth; /* 0 is none; the front end counts commands */
	uint32_t reorder;
	int command_errno;
	uint8_t error_status;
};

/* No faults, and SRD's usual reordering. */
void nic_faults_init(struct nic_faults *faults);

/* Adds a comma-separated list. Returns 0, or EINVAL with @faults unchanged. */
int nic_faults_parse(struct nic_faults *faults, const char *spec,
		     struct nic_error *err);

#endif
