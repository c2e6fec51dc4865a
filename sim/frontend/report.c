// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Prints the statistics, and frames the cards' events as a JSON array. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "frontend/options.h"
#include "frontend/report.h"

/* Bytes of the trace that serve as locks among the hosts that share it. */
enum {
	LOCK_WRITERS,
	LOCK_FRAME
};

uint64_t report_counter(const struct nic_host *host, enum nic_counter counter)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; i < nic_host_config(host)->devices; i++)
		sum += nic_host_counter(host, i, counter);
	return sum;
}

void report_unsent(const struct nic_host *host)
{
	uint64_t unsent = report_counter(host, NIC_STAT_unsent_requests);

	if (unsent && !nic_host_config(host)->quiet)
		complain(
			"%" PRIu64
			" request%s discarded: a process ended before there was room on the wire",
			unsent, unsent > 1 ? "s were" : " was");
}

/* The whole file, to be freed; NULL if it is empty or missing. */
static char *read_text(const char *path)
{
	FILE *file = path ? fopen(path, "re") : NULL;
	char *text = NULL;
	size_t size = 0;

	if (!file)
		return NULL;
	if (getdelim(&text, &size, '\0', file) <= 0) {
		free(text);
		text = NULL;
	}
	fclose(file);
	return text;
}

static void print_distinct_lines(FILE *out, const char *text)
{
	const char *end;

	for (const char *line = text; (end = strchr(line, '\n'));
	     line = end + 1)
		if (!memmem(text, line - text, line, end + 1 - line))
			fwrite(line, 1, end + 1 - line, out);
}

void report_stats(const struct nic_host *host, const char *notes)
{
	char *rows = read_text(nic_host_config(host)->qp_stats_path);
	char *lines = read_text(notes);
	char *text = NULL;
	size_t size = 0;
	/* One write, so that hosts which share stderr do not interleave. */
	FILE *out = open_memstream(&text, &size);

	if (!out)
		die("cannot print the statistics: %m");
	if (lines)
		print_distinct_lines(out, lines);
	for (int i = 0; i < NIC_NUM_COUNTERS; i++)
		fprintf(out, "%s %" PRIu64 "\n", nic_counter_names[i],
			report_counter(host, i));
	if (rows)
		fprintf(out, "%.*s\n%s",
			(int)strcspn(nic_qp_stats_heading, "\n"),
			nic_qp_stats_heading, rows);
	fclose(out);

	fwrite(text, 1, size, stderr);
	free(text);
	free(lines);
	free(rows);
}

static bool lock_byte(int fd, int command, short type, off_t byte)
{
	struct flock lock = { .l_type = type, .l_start = byte, .l_len = 1 };

	return !fcntl(fd, command, &lock);
}

static bool is_only_writer(int fd)
{
	return lock_byte(fd, F_OFD_SETLK, F_WRLCK, LOCK_WRITERS);
}

int trace_start(const char *path, struct nic_config *config)
{
	int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	struct stat st;

	if (fd < 0 || fstat(fd, &st))
		die("--trace: cannot write '%s': %m", path);
	if (!S_ISREG(st.st_mode) || !realpath(path, config->trace_path))
		die("--trace: '%s' is not a regular file", path);

	if (!lock_byte(fd, F_OFD_SETLKW, F_WRLCK, LOCK_FRAME) ||
	    (is_only_writer(fd) &&
	     (ftruncate(fd, 0) || dprintf(fd, "[\n") < 0)))
		die("--trace: cannot write '%s': %m", path);
	lock_byte(fd, F_OFD_SETLK, F_RDLCK, LOCK_WRITERS);
	lock_byte(fd, F_OFD_SETLK, F_UNLCK, LOCK_FRAME);
	return fd;
}

/* Each event ends in a comma, so JSON needs one more after the last. */
void trace_finish(int fd)
{
	static const char last[] =
		"{\"name\":\"trace_end\",\"ph\":\"M\",\"pid\":0,\"args\":{}}\n]\n";

	lock_byte(fd, F_OFD_SETLKW, F_WRLCK, LOCK_FRAME);
	if (is_only_writer(fd) && dprintf(fd, "%s", last) < 0)
		complain("--trace: the file is incomplete: %m");
	close(fd);
}
