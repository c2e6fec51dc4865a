// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* efasim: runs a command on a simulated host that has EFA cards. */
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "launcher/launcher.h"
#include "frontend/report.h"

#define QP_STATS_FILE "qps"

enum {
	EXIT_MISUSE = 123
};

static const char *provider = "ours";

static const struct front_end front_end = {
	.usage =
		"Usage: efasim [OPTION...] -- COMMAND [ARGUMENT...]\n"
		"Runs COMMAND and its children on a simulated host with an Amazon EFA card.\n"
		"Each efasim is one host, and the hosts of a fabric reach each other.\n"
		"\n"
		"  --provider NAME  the libefa to use: ours (default), stock, or a path\n",
	.epilogue =
		"\n"
		"The exit status is COMMAND's, or 123 if only --check failed, 125 if efasim\n"
		"itself did, 126 if COMMAND cannot run and 127 if it is not found.\n",
	.options =
		(const struct text_option[]){ { "provider", &provider }, {} },
};

static struct nic_host *host;
static int trace_fd = -1;

static void clean_up(void)
{
	if (trace_fd >= 0)
		trace_finish(trace_fd);
	if (host)
		nic_host_close(host);
	trace_fd = -1;
	host = NULL;
	folder_remove();
}

static void start_host(struct host_options *options, const char *folder)
{
	struct nic_config *config = &options->config;
	struct handover handover = { .stats = options->stats };
	struct nic_error err;

	if (options->stats) {
		folder_write(HANDOVER_PROVIDERS, NULL, 0);
		folder_write(QP_STATS_FILE, NULL, 0);
		snprintf(config->qp_stats_path, sizeof(config->qp_stats_path),
			 "%s/" QP_STATS_FILE, folder);
	}

	host = nic_host_start(config, &err);
	if (!host)
		die("%s", err.text);
	handover.config = *config;
	folder_write(HANDOVER_FILE, &handover, sizeof(handover));
	sysfs_create(host);
}

/* Returns the status that the run ends with. */
static int report(const struct host_options *options, const char *folder,
		  int status)
{
	uint64_t misuse = report_counter(host, NIC_STAT_misuse);
	char providers[PATH_MAX];

	snprintf(providers, sizeof(providers), "%s/" HANDOVER_PROVIDERS,
		 folder);
	if (options->stats)
		report_stats(host, providers);

	report_unsent(host);
	if (options->config.check && misuse) {
		complain("--check: the card was misused %" PRIu64 " time%s",
			 misuse, misuse > 1 ? "s" : "");
		status = status ?: W_EXITCODE(EXIT_MISUSE, 0);
	}
	if (status && !options->config.quiet)
		complain("the run failed; --seed %" PRIu64
			 " repeats the card's choices",
			 options->config.seed);
	return status;
}

int main(int argc, char **argv)
{
	struct host_options options;
	struct libraries libraries;
	const char *folder;
	int first, status;
	bool started;
	mode_t mask;

	first = host_options_parse(&options, &front_end, argc, argv);
	if (first >= argc)
		die("no command to run; try 'efasim -- ibv_devices' or --help");
	libraries_find(&libraries, provider);

	signals_hold();
	atexit(clean_up);
	if (options.trace)
		trace_fd = trace_start(options.trace, &options.config);

	/* The host's files are its user's alone, whatever the command's are. */
	mask = umask(S_IRWXG | S_IRWXO);
	folder = folder_create();
	start_host(&options, folder);
	environment_set(&libraries, folder, options.config.quiet);
	umask(mask);

	status = child_run(argv + first, &started);
	if (started)
		status = report(&options, folder, status);
	clean_up();
	exit_like(status);
}
