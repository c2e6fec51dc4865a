/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the card tells the user: explanations, misuse and counters. Thread-safe.
 */
#ifndef NIC_REPORT_H
#define NIC_REPORT_H

#include <pthread.h>
#include <stdarg.h>

#include "efa_io.h"
#include "nic/host.h"

enum {
	MAX_DISTINCT_LINES = 1000
};

struct report {
	/* Constant */
	struct nic_host *host;
	const struct nic_config *config;
	const struct nic_model *model;
	uint32_t device;
	_Atomic uint64_t *counters;

	pthread_mutex_t lock; /* guards the rest; taken inside the card's */
	unsigned int count;
	uint64_t unsaid;
	struct line {
		char *text;
		uint64_t repeats;
	} lines[MAX_DISTINCT_LINES];
};

void report_open(struct report *report, struct nic_host *host, uint32_t device);
void report_close(struct report *report);
/* Says how often each line was repeated. */
void report_flush(struct report *report);

/* One line on stderr, unless --quiet. A repeat of it is only counted. */
__attribute__((format(printf, 2, 3))) void report_explain(struct report *report,
							  const char *format,
							  ...);
/* The same, and it fails a run under --check. */
__attribute__((format(printf, 2, 3))) void report_misuse(struct report *report,
							 const char *format,
							 ...);
__attribute__((format(printf, 3, 0))) void report_line(struct report *report,
						       bool misuse,
						       const char *format,
						       va_list args);
/* Explains why, and returns @err. */
#define REFUSE(report, err, ...) (report_explain(report, __VA_ARGS__), err)

static inline void report_count(struct report *report, enum nic_counter counter,
				uint64_t amount)
{
	atomic_fetch_add_explicit(&report->counters[counter], amount,
				  memory_order_relaxed);
}

/* Counts a packet of ours as the packets that a real wire would need. */
static inline void report_packets(struct report *report,
				  enum nic_counter counter, uint32_t length)
{
	uint32_t mtu = report->model->mtu;

	report_count(report, counter,
		     length > mtu ? (length - 1) / mtu + 1 : 1);
}

/* To a file that exists, or with no @path to stderr. */
void report_append(const char *path, const char *text, size_t length);

struct gid_text {
	char text[48];
};

struct gid_text gid_text(const uint8_t gid[16]);
const char *status_name(uint8_t status);
const char *op_name(enum efa_io_op op);

#endif
