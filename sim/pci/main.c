// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* efasim-pci: serves one simulated card to one virtual machine. */
#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <unistd.h>

#include "frontend/options.h"
#include "frontend/report.h"
#include "pci/card.h"
#include "pci/vfio_user.h"

enum {
	EXIT_MISUSE = 123
};

static const struct front_end front_end = {
	.usage =
		"Usage: efasim-pci [OPTION...] SOCKET\n"
		"Presents a simulated Amazon EFA card to a virtual machine, as a vfio-user PCI\n"
		"device on SOCKET. Prints the card's GID once it listens, and ends when the\n"
		"machine does.\n"
		"\n",
	.epilogue =
		"\n"
		"The guest's kernel is real, so --devices, --name and the faults unplug and\n"
		"command are refused. The exit status is 123 if --check failed, and 125 if\n"
		"efasim-pci itself did.\n",
	.options = (const struct text_option[]){ {} },
};

/* What clean_up() undoes, however we come to exit. */
static struct nic_host *host;
static struct pci_card *card;
static const char *socket_path;
static int trace_fd = -1;

static void clean_up(void)
{
	if (socket_path)
		unlink(socket_path);
	if (card)
		card_close(card);
	if (trace_fd >= 0)
		trace_finish(trace_fd);
	if (host)
		nic_host_close(host);
}

static void check_config(struct nic_config *config)
{
	struct nic_config usual;

	nic_config_init(&usual);
	if (config->devices != 1)
		die("--devices: run one efasim-pci for each card");
	if (strcmp(config->name_prefix, usual.name_prefix) != 0)
		die("--name: the guest's kernel names the card");
	if (config->faults.unplug != usual.faults.unplug ||
	    config->faults.command_nth)
		die("--fault: unplug and command need efasim's own kernel");

	/* So that our messages call the card what Linux does. */
	snprintf(config->name_prefix, sizeof(config->name_prefix), "efa_");
}

static void start_card(struct host_options *options)
{
	struct nic_config *config = &options->config;
	struct nic_error err;

	if (options->trace)
		trace_fd = trace_start(options->trace, config);
	if (options->stats) {
		int table = memfd_create("efasim-qps", MFD_CLOEXEC);

		if (table < 0)
			die("--stats: %m");
		snprintf(config->qp_stats_path, sizeof(config->qp_stats_path),
			 "/proc/self/fd/%d", table);
	}

	host = nic_host_start(config, &err);
	if (host)
		card = card_open(host, &err);
	if (!card)
		die("%s", err.text);
}

static int listen_on(const char *path)
{
	struct sockaddr_un addr = { .sun_family = AF_UNIX };
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (!*path || strlen(path) >= sizeof(addr.sun_path))
		die("a socket's path has 1 to %zu bytes, unlike '%s'",
		    sizeof(addr.sun_path) - 1, path);
	memcpy(addr.sun_path, path, strlen(path));

	/* Whoever connects joins our user's fabric. */
	umask(S_IRWXG | S_IRWXO);
	if (listener < 0 ||
	    bind(listener, (struct sockaddr *)&addr, sizeof(addr)))
		die("cannot create the socket '%s': %m", path);
	socket_path = path;
	if (listen(listener, 1))
		die("cannot listen on '%s': %m", path);
	return listener;
}

static void print_gid(void)
{
	char text[INET6_ADDRSTRLEN];
	uint8_t gid[16];

	nic_host_gid(host, 0, gid);
	if (puts(inet_ntop(AF_INET6, gid, text, sizeof(text))) < 0 ||
	    fflush(stdout))
		die("cannot write to stdout: %m");
}

/* Returns a descriptor that is readable once we are asked to stop. */
static int catch_signals(void)
{
	sigset_t signals;
	int fd;

	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (fd < 0)
		die("cannot catch signals: %m");
	return fd;
}

static int start_ticking(void)
{
	const struct itimerspec each_second = { { 1, 0 }, { 1, 0 } };
	int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);

	if (fd < 0 || timerfd_settime(fd, 0, &each_second, NULL))
		die("cannot start a timer: %m");
	return fd;
}

/* Keeps the card alive until @fd is readable. False if a signal comes first. */
static bool wait_for(int fd, int signals, int timer)
{
	struct pollfd fds[] = {
		{ .fd = fd, .events = POLLIN },
		{ .fd = signals, .events = POLLIN },
		{ .fd = timer, .events = POLLIN },
	};
	uint64_t ticks;

	while (!fds[0].revents && !fds[1].revents) {
		if (poll(fds, 3, -1) < 0)
			die("poll: %m");
		if (fds[2].revents && read(timer, &ticks, sizeof(ticks)) > 0)
			events_keep_alive(card);
	}
	return !fds[1].revents;
}

static void serve(int listener, int signals)
{
	int timer = start_ticking();
	int client, ret = 0;

	if (!wait_for(listener, signals, timer))
		return;
	client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	if (client < 0)
		die("cannot accept a connection: %m");
	close(listener);

	while (!ret && wait_for(client, signals, timer))
		ret = vfio_user_serve(card, client);
	if (ret && ret != ECONNRESET)
		die("the connection to the hypervisor failed: %s",
		    strerror(ret));
}

int main(int argc, char **argv)
{
	struct host_options options;
	int first = host_options_parse(&options, &front_end, argc, argv);
	int listener, signals;
	uint64_t misuse;

	if (first >= argc)
		die("no socket is named; see --help");
	if (first < argc - 1)
		die("'%s' is not an option; see --help", argv[first]);
	check_config(&options.config);

	signals = catch_signals();
	atexit(clean_up);
	start_card(&options);
	listener = listen_on(argv[first]);
	print_gid();
	serve(listener, signals);

	card_close(card);
	card = NULL;
	if (options.stats)
		report_stats(host, NULL);
	misuse = report_counter(host, NIC_STAT_misuse);
	if (!options.config.check || !misuse)
		return EXIT_SUCCESS;
	complain("--check: the guest misused the card; the count is %" PRIu64,
		 misuse);
	return EXIT_MISUSE;
}
