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

#include "nic/card.h"

enum {
	MAX_EVENT = 512
};

struct trace {
	pid_t pid;
	size_t length;
	char text[64 * 1024];
};

int trace_open(struct nic *nic)
{
	if (!*nic->config->trace_path)
		return 0;
	nic->trace = calloc(1, sizeof(*nic->trace));
	if (!nic->trace)
		return ENOMEM;
	nic->trace->pid = getpid();
	return 0;
}

void trace_flush(struct nic *nic)
{
	struct trace *trace = nic->trace;

	if (!trace || !trace->length)
		return;
	report_append(nic->config->trace_path, trace->text, trace->length);
	trace->length = 0;
}

void trace_close(struct nic *nic)
{
	trace_flush(nic);
	free(nic->trace);
}

/* @kind and @number tell a QP's slices apart. The rest makes its arguments. */
__attribute__((format(printf, 6, 7))) static void emit(struct nic *nic,
						       const struct qp *qp,
						       char phase, char kind,
						       uint64_t number,
						       const char *format, ...)
{
	struct trace *trace = nic->trace;
	char arguments[MAX_EVENT / 2];
	va_list args;

	va_start(args, format);
	vsnprintf(arguments, sizeof(arguments), format, args);
	va_end(args);
	if (sizeof(trace->text) - trace->length < MAX_EVENT)
		trace_flush(nic);
	trace->length += snprintf(
		trace->text + trace->length, MAX_EVENT,
		"{\"name\":\"card %u QP %u\",\"cat\":\"efa\",\"ph\":\"%c\",\"id2\":{\"local\":\"%u.%" PRIu64
		".%c%" PRIu64 "\"},\"pid\":%d,\"tid\":%d,\"ts\":%" PRIu64
		".%03" PRIu64 ",\"args\":{%s}},\n",
		nic->device, qp->qpn, phase, nic->device, qp->ordinal, kind,
		number, trace->pid, trace->pid, nic->now / 1000,
		nic->now % 1000, arguments);
}

void trace_begin(struct nic *nic, const struct request *request)
{
	if (nic->trace)
		emit(nic, request->qp, 'b', 's', request->number,
		     "\"op\":\"%s\",\"request\":%" PRIu64
		     ",\"bytes\":%u,\"to\":\"%s\",\"to_qp\":%u",
		     op_name(request->op), request->number, request->length,
		     gid_text(request->gid).text,
		     request->wqe.meta.dest_qp_num);
}

void trace_retry(struct nic *nic, const struct request *request,
		 const char *why)
{
	if (nic->trace)
		emit(nic, request->qp, 'n', 's', request->number,
		     "\"retry\":\"%s\"", why);
}

static void emit_end(struct nic *nic, const struct qp *qp, char kind,
		     uint64_t number, uint8_t status)
{
	emit(nic, qp, 'e', kind, number, "\"status\":%u,\"result\":\"%s\"",
	     status, status_name(status));
}

void trace_end(struct nic *nic, const struct request *request, uint8_t status)
{
	if (nic->trace)
		emit_end(nic, request->qp, 's', request->number, status);
}

void trace_receive(struct nic *nic, const struct qp *qp, uint32_t length,
		   uint8_t status)
{
	if (!nic->trace)
		return;
	emit(nic, qp, 'b', 'r', qp->stats.receives,
	     "\"op\":\"receive\",\"bytes\":%u", length);
	emit_end(nic, qp, 'r', qp->stats.receives, status);
}
