// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What loopback TCP makes of network.c's traffic, between two processes. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "network.h"

static uint8_t data[LARGE_TRANSFER];
static bool sleeps; /* even for short messages */

/* The client sends some messages of one size, and gets a short answer. */
struct stream {
	int fd;
	uint32_t size;
	int messages;
};

/* Returns false at the end of the stream. Short messages are spun for. */
static bool receive(int fd, size_t size)
{
	int flags = size == PING_SIZE && !sleeps ? MSG_DONTWAIT : MSG_WAITALL;

	for (size_t have = 0; have < size;) {
		ssize_t got = recv(fd, data + have, size - have, flags);

		if (!got)
			return false;
		RIG_MUST(got > 0 || errno == EAGAIN);
		have += got > 0 ? got : 0;
	}
	return true;
}

static _Noreturn void serve(const struct stream *stream)
{
	for (int i = 1; receive(stream->fd, stream->size); i++)
		if (i % stream->messages == 0)
			RIG_MUST(write(stream->fd, data, PING_SIZE) ==
				 PING_SIZE);
	_exit(0);
}

static void exchange(const struct stream *stream)
{
	for (int i = 0; i < stream->messages; i++)
		RIG_MUST(write(stream->fd, data, stream->size) == stream->size);
	RIG_MUST(receive(stream->fd, PING_SIZE));
}

static double round_trips(void *stream)
{
	uint64_t start = now_ns();

	for (int i = 0; i < TRIPS_PER_TRIAL; i++)
		exchange(stream);
	return (now_ns() - start) / 1e3 / TRIPS_PER_TRIAL;
}

static double transfers(void *stream)
{
	uint64_t start = now_ns();

	exchange(stream);
	return (double)BYTES_PER_TRIAL / (now_ns() - start);
}

static void connect_pair(int fds[2])
{
	struct sockaddr_in at = { .sin_family = AF_INET,
				  .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
	socklen_t size = sizeof(at);

	fds[0] = socket(AF_INET, SOCK_STREAM, 0);
	RIG_MUST(listener >= 0 && fds[0] >= 0);
	RIG_MUST(!bind(listener, &at, size) && !listen(listener, 1));
	RIG_MUST(!getsockname(listener, &at, &size));
	RIG_MUST(!connect(fds[0], &at, size));
	RIG_MUST((fds[1] = accept(listener, NULL, NULL)) >= 0);
	close(listener);
	for (int i = 0; i < 2; i++)
		RIG_MUST(!setsockopt(fds[i], IPPROTO_TCP, TCP_NODELAY, &on,
				     sizeof(on)));
}

static double run(trial_fn *trial, uint32_t size, int messages, long ms)
{
	struct stream stream = { .size = size, .messages = messages };
	int fds[2], status;
	double result;
	pid_t child;

	connect_pair(fds);
	RIG_MUST((child = fork()) >= 0);
	stream.fd = fds[!child];
	close(fds[!!child]);
	/* Pages of its own for each process, as the simulator's hosts have */
	memset(data, 1, size);
	if (!child)
		serve(&stream);
	result = measure(trial, &stream, ms);
	close(stream.fd);
	RIG_MUST(waitpid(child, &status, 0) == child && !status);
	return result;
}

static void measure_bandwidth(uint32_t size, long ms)
{
	double result = run(transfers, size, BYTES_PER_TRIAL / size, ms);

	print_bandwidth("write", size, "tcp", result);
	print_bandwidth("read", size, "tcp", result);
}

int main(int argc, char **argv)
{
	long ms;

	if (argc != 3)
		errx(2,
		     "usage: round_trip/verbs[_asleep]|bandwidth|MESSAGE_SIZE MS");
	ms = parse_count(argv[2]);
	if (!strcmp(argv[1], "bandwidth")) {
		measure_bandwidth(SMALL_TRANSFER, ms);
		measure_bandwidth(LARGE_TRANSFER, ms);
	} else if (name_matches(argv[1], "^round_trip")) {
		char row[64];

		sleeps = name_matches(argv[1], "asleep$");
		snprintf(row, sizeof(row), "%s (us)", argv[1]);
		print_sample(row, "tcp", run(round_trips, PING_SIZE, 1, ms));
	} else {
		long size = parse_count(argv[1]);

		RIG_MUST(size && size <= LARGE_TRANSFER);
		printf("%.4f\n",
		       run(transfers, size, BYTES_PER_TRIAL / size, ms));
	}
	return 0;
}
