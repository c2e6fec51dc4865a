// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the card tells the user: explanations, misuse and statistics. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "nic/card.h"

enum {
	MAX_LINE = 512,
	MAX_DISTINCT_LINES = 1000,
};

struct report {
	pthread_mutex_t lock; /* guards the rest; taken inside nic->lock */
	unsigned int count;
	uint64_t unsaid;
	struct line {
		char *text;
		uint64_t repeats;
	} lines[MAX_DISTINCT_LINES];
};

const char nic_qp_stats_heading[] =
	"card         pid    qp type      sends      reads     writes   receives       tx_bytes       rx_bytes    retries     errors\n";

const char *status_name(uint8_t status)
{
	static const char *const names[UINT8_MAX + 1] = {
#define NAME(code, name, wc, meaning) [code] = #name,
		EFA_IO_STATUSES(NAME)
#undef NAME
	};

	return names[status] ? names[status] : "unknown";
}

const char *op_name(enum efa_io_op op)
{
	static const char *const names[] = { "send", "RDMA read",
					     "RDMA write" };

	return op <= EFA_IO_RDMA_WRITE ? names[op] : "request";
}

struct gid_text gid_text(const uint8_t gid[16])
{
	struct gid_text out;

	inet_ntop(AF_INET6, gid, out.text, sizeof(out.text));
	return out;
}

/* The program did not ask for this write, so it must get no signal from it. */
static void write_quietly(int fd, const char *text, size_t length)
{
	sigset_t set, mask, pending;
	long done;

	sigemptyset(&set);
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &set, &mask);
	sigpending(&pending);
	done = TEMP_FAILURE_RETRY(syscall(SYS_write, fd, text, length));
	if (done < 0 && (errno == EPIPE || errno == EFBIG)) {
		int raised = errno == EPIPE ? SIGPIPE : SIGXFSZ;

		sigemptyset(&set);
		sigaddset(&set, raised);
		if (!sigismember(&pending, raised))
			sigtimedwait(&set, NULL, &(struct timespec){});
	}
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

/* Bare system calls, because libc's may lead back into the simulator. */
void report_append(const char *path, const char *text, size_t length)
{
	int cancel_state, fd = STDERR_FILENO;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (path)
		fd = syscall(SYS_openat, AT_FDCWD, path,
			     O_WRONLY | O_APPEND | O_CLOEXEC);
	/* One write, so that the lines of several processes do not mix. */
	if (fd >= 0)
		write_quietly(fd, text, length);
	if (fd >= 0 && path)
		syscall(SYS_close, fd);
	pthread_setcancelstate(cancel_state, NULL);
}

static void say(const struct nic *nic, const char *prefix, const char *text)
{
	char line[MAX_LINE + 160];
	int length =
		snprintf(line, sizeof(line), "efasim: %s%u: %s%s\n",
			 nic->config->name_prefix, nic->device, prefix, text);

	report_append(NULL, line, min_u64(length, sizeof(line) - 1));
}

static void say_once(struct nic *nic, const char *text)
{
	struct report *report = nic->report;
	unsigned int i = 0;

	while (i < report->count && strcmp(report->lines[i].text, text) != 0)
		i++;
	if (i < report->count) {
		report->lines[i].repeats++;
	} else if (i == MAX_DISTINCT_LINES) {
		report->unsaid++;
	} else {
		report->lines[i].text = strdup(text);
		report->count += !!report->lines[i].text;
		say(nic, "", text);
	}
}

__attribute__((format(printf, 3, 0))) static void explain(struct nic *nic,
							  const char *prefix,
							  const char *format,
							  va_list args)
{
	int saved_errno = errno;
	char text[MAX_LINE];
	int length = snprintf(text, sizeof(text), "%s", prefix);

	vsnprintf(text + length, sizeof(text) - length, format, args);
	pthread_mutex_lock(&nic->report->lock);
	say_once(nic, text);
	pthread_mutex_unlock(&nic->report->lock);
	errno = saved_errno;
}

void nic_explain(struct nic *nic, const char *format, ...)
{
	va_list args;

	if (nic->config->quiet)
		return;
	va_start(args, format);
	explain(nic, "", format, args);
	va_end(args);
}

void report_misuse(struct nic *nic, const char *format, ...)
{
	va_list args;

	nic_host_count(nic->host, nic->device, NIC_STAT_misuse, 1);
	/* A run that fails for it has to say why. */
	if (nic->config->quiet && !nic->config->check)
		return;
	va_start(args, format);
	explain(nic, "misuse: ", format, args);
	va_end(args);
}

void report_failure(struct nic *nic, const struct request *request,
		    uint8_t status, const char *rule)
{
	char outcome[64] = "was dropped";

	if (nic->config->quiet)
		return;
	if (status)
		snprintf(outcome, sizeof(outcome), "failed with status %u (%s)",
			 status, status_name(status));
	nic_explain(nic, "QP %u: %s to QP %u at %s %s: %s", request->qp->qpn,
		    op_name(request->op), request->wqe.meta.dest_qp_num,
		    gid_text(request->gid).text, outcome, rule);
}

void report_qp_stats(struct nic *nic, struct qp *qp)
{
	struct qp_stats *stats = &qp->stats;
	char card[64], row[MAX_LINE];
	int length;

	if (!*nic->config->qp_stats_path || stats->reported)
		return;
	stats->reported = true;
	snprintf(card, sizeof(card), "%s%u", nic->config->name_prefix,
		 nic->device);
	length = snprintf(row, sizeof(row),
			  "%-8s %7d %5u %-4s %10" PRIu64 " %10" PRIu64
			  " %10" PRIu64 " %10" PRIu64 " %14" PRIu64
			  " %14" PRIu64 " %10" PRIu64 " %10" PRIu64 "\n",
			  card, getpid(), qp->qpn, qp->attr.srd ? "SRD" : "UD",
			  stats->requests[EFA_IO_SEND],
			  stats->requests[EFA_IO_RDMA_READ],
			  stats->requests[EFA_IO_RDMA_WRITE], stats->receives,
			  stats->tx_bytes, stats->rx_bytes, stats->retries,
			  stats->errors);
	report_append(nic->config->qp_stats_path, row, length);
}

void report_flush(struct nic *nic)
{
	struct report *report = nic->report;
	char prefix[128];

	pthread_mutex_lock(&report->lock);
	for (unsigned int i = 0; i < report->count; i++) {
		struct line *line = &report->lines[i];

		if (!line->repeats)
			continue;
		/* Enough to recognise it by, since it has been said in full. */
		snprintf(prefix, sizeof(prefix),
			 "repeated %" PRIu64 " more times: %.48s",
			 line->repeats, line->text);
		say(nic, prefix, "...");
		line->repeats = 0;
	}
	if (report->unsaid) {
		snprintf(prefix, sizeof(prefix), "%" PRIu64, report->unsaid);
		say(nic, prefix, " further explanations were left out");
		report->unsaid = 0;
	}
	pthread_mutex_unlock(&report->lock);
}

int report_open(struct nic *nic)
{
	nic->report = calloc(1, sizeof(*nic->report));
	if (!nic->report)
		return ENOMEM;
	pthread_mutex_init(&nic->report->lock, NULL);
	return 0;
}

void report_close(struct nic *nic)
{
	if (!nic->report)
		return;
	report_flush(nic);
	for (unsigned int i = 0; i < nic->report->count; i++)
		free(nic->report->lines[i].text);
	free(nic->report);
}
