// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the card tells the user: explanations and misuse. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "nic/report.h"
#include "os/fd.h"

enum {
	MAX_LINE = 512
};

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
		fd = fd_open(path, O_WRONLY | O_APPEND);
	/* One write, so that the lines of several processes do not mix. */
	if (fd >= 0)
		write_quietly(fd, text, length);
	if (fd >= 0 && path)
		fd_close(fd);
	pthread_setcancelstate(cancel_state, NULL);
}

static void say(const struct report *report, const char *prefix,
		const char *text)
{
	char line[MAX_LINE + 160];
	int length = snprintf(line, sizeof(line), "efasim: %s%u: %s%s\n",
			      report->config->name_prefix, report->device,
			      prefix, text);

	report_append(NULL, line, MIN(length, sizeof(line) - 1));
}

static void say_once(struct report *report, const char *text)
{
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
		say(report, "", text);
	}
}

void report_line(struct report *report, bool misuse, const char *format,
		 va_list args)
{
	const struct nic_config *config = report->config;
	int saved_errno = errno, length;
	char text[MAX_LINE];

	if (misuse)
		nic_host_count(report->host, report->device, NIC_STAT_misuse,
			       1);
	/* A run that fails for a misuse has to say why. */
	if (config->quiet && !(misuse && config->check))
		return;
	length = snprintf(text, sizeof(text), "%s", misuse ? "misuse: " : "");
	vsnprintf(text + length, sizeof(text) - length, format, args);
	pthread_mutex_lock(&report->lock);
	say_once(report, text);
	pthread_mutex_unlock(&report->lock);
	errno = saved_errno;
}

void report_explain(struct report *report, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report_line(report, false, format, args);
	va_end(args);
}

void report_misuse(struct report *report, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report_line(report, true, format, args);
	va_end(args);
}

void report_flush(struct report *report)
{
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
		say(report, prefix, "...");
		line->repeats = 0;
	}
	if (report->unsaid) {
		snprintf(prefix, sizeof(prefix), "%" PRIu64, report->unsaid);
		say(report, prefix, " further explanations were left out");
		report->unsaid = 0;
	}
	pthread_mutex_unlock(&report->lock);
}

void report_open(struct report *report, struct nic_host *host, uint32_t device)
{
	report->host = host;
	report->config = nic_host_config(host);
	report->model = &report->config->model;
	report->device = device;
	report->counters = fabric_card_counters(nic_host_card(host, device));
	pthread_mutex_init(&report->lock, NULL);
}

void report_close(struct report *report)
{
	report_flush(report);
	for (unsigned int i = 0; i < report->count; i++)
		free(report->lines[i].text);
	pthread_mutex_destroy(&report->lock);
}
