/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a front end leaves for its user: the counters and the trace. */
#ifndef FRONTEND_REPORT_H
#define FRONTEND_REPORT_H

#include "nic/host.h"

/* Summed over the host's cards. */
uint64_t report_counter(const struct nic_host *host, enum nic_counter counter);

/*
 * Says so if a process has ended with requests that were not yet on the wire.
 */
void report_unsent(const struct nic_host *host);

/*
 * Prints the statistics on stderr: the distinct lines of the file @notes, which
 * may be NULL, then the counters, then the table of QPs.
 */
void report_stats(const struct nic_host *host, const char *notes);

/*
 * Starts the trace in @path and enters it in @config. Hosts that run at the
 * same time may share one. Returns what trace_finish() takes, or dies.
 */
int trace_start(const char *path, struct nic_config *config);
void trace_finish(int fd);

#endif
