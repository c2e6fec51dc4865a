// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The timeline of --trace, in the Trace Event format. A request is an
 * asynchronous slice named after its QP, which gives each QP a track. All hosts
 * read the same clock, so their files line up.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "nic/trace.h"
#include "os/clock.h"

enum {
	MAX_EVENT = 512
};

struct trace {
	const char *path;
	uint32_t device;
	pid_t pid;
	size_t length;
	char text[64 * 1024];
};

int trace_open(struct trace **trace, const struct report *report)
{
	if (!*report->config->trace_path)
		return 0;
	*trace = calloc(1, sizeof(**trace));
	if (!*trace)
		return ENOMEM;
	(*trace)->path = report->config->trace_path;
	(*trace)->device = report->device;
	(*trace)->pid = getpid();
	return 0;
}

void trace_flush(struct trace *trace)
{
	if (!trace || !trace->length)
		return;
	report_append(trace->path, trace->text, trace->length);
	trace->length = 0;
}

void trace_close(struct trace *trace)
{
	trace_flush(trace);
	free(trace);
}

/* @kind and @number tell a QP's slices apart. The rest makes its arguments. */
__attribute__((format(printf, 6, 7))) static void emit(struct trace *trace,
						       const struct qp *qp,
						       char phase, char kind,
						       uint64_t number,
						       const char *format, ...)
{
	uint64_t now = clock_now();
	char arguments[MAX_EVENT / 2];
	va_list args;

	va_start(args, format);
	vsnprintf(arguments, sizeof(arguments), format, args);
	va_end(args);
	if (sizeof(trace->text) - trace->length < MAX_EVENT)
		trace_flush(trace);
	trace->length += snprintf(
		trace->text + trace->length, MAX_EVENT,
		"{\"name\":\"card %u QP %u\",\"cat\":\"efa\",\"ph\":\"%c\",\"id2\":{\"local\":\"%u.%" PRIu64
		".%c%" PRIu64 "\"},\"pid\":%d,\"tid\":%d,\"ts\":%" PRIu64
		".%03" PRIu64 ",\"args\":{%s}},\n",
		trace->device, qp->qpn, phase, trace->device, qp->ordinal, kind,
		number, trace->pid, trace->pid, now / 1000, now % 1000,
		arguments);
}

void trace_begin(struct trace *trace, const struct qp *qp,
		 const struct work *work)
{
	if (trace)
		emit(trace, qp, 'b', 's', work->number,
		     "\"op\":\"%s\",\"request\":%" PRIu64
		     ",\"bytes\":%u,\"to\":\"%s\",\"to_qp\":%u",
		     op_name(work->op), work->number, work->length,
		     gid_text(work->gid).text, work->wqe.meta.dest_qp_num);
}

void trace_retries(struct trace *trace, const struct qp *qp,
		   const struct work *work, uint32_t count, const char *why)
{
	if (trace)
		emit(trace, qp, 'n', 's', work->number,
		     "\"retry\":\"%s\",\"times\":%u", why, count);
}

static void emit_end(struct trace *trace, const struct qp *qp, char kind,
		     uint64_t number, uint8_t status)
{
	emit(trace, qp, 'e', kind, number, "\"status\":%u,\"result\":\"%s\"",
	     status, status_name(status));
}

void trace_end(struct trace *trace, const struct qp *qp,
	       const struct work *work, uint8_t status)
{
	if (trace)
		emit_end(trace, qp, 's', work->number, status);
}

void trace_receive(struct trace *trace, const struct qp *qp, uint32_t length,
		   uint8_t status)
{
	if (!trace)
		return;
	emit(trace, qp, 'b', 'r', qp->stats.receives,
	     "\"op\":\"receive\",\"bytes\":%u", length);
	emit_end(trace, qp, 'r', qp->stats.receives, status);
}
