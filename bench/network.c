// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One host of a benchmark of the running simulator. Host 0 measures, host 1
 * answers, and the others greet both and then stay idle. They find each other
 * through files in the current folder.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "network.h"

enum {
	MAX_QPS = 250,
	TRANSFER_ID = MAX_QPS,
	DEPTH = 512,
	FULL_QUEUE = 4096,
	PATIENCE_MS = 60000,
	/* A message's length says what it is. */
	GOODBYE = 0,
	GREETING = 1,
	/* The second half of the first page of a QP's memory takes receives. */
	INBOX = 2048,
};

/* What a host publishes. */
struct listing {
	pid_t pid, launcher;
	struct rig_address addresses[MAX_QPS];
};

static struct rig_card card;
static struct rig_ep eps[MAX_QPS];
static int num_qps;
static struct ibv_comp_channel *channel; /* if this host sleeps on one */

/* The file stays locked until this host ends. */
static void publish(int rank)
{
	struct listing listing = { .pid = getpid(), .launcher = getppid() };
	char name[16];
	int fd;

	for (int q = 0; q < num_qps; q++)
		listing.addresses[q] = rig_ep_address(&eps[q]);
	snprintf(name, sizeof(name), "%d", rank);
	fd = open(name, O_WRONLY | O_CREAT | O_EXCL, 0600);
	RIG_MUST(fd >= 0 && !flock(fd, LOCK_EX));
	RIG_MUST(write(fd, &listing, sizeof(listing)) == sizeof(listing));
}

static struct listing look_up(int rank)
{
	uint64_t deadline = rig_now_ms() + PATIENCE_MS;
	struct listing listing;
	char name[16];

	snprintf(name, sizeof(name), "%d", rank);
	for (;; usleep(5000)) {
		int fd = open(name, O_RDONLY);
		ssize_t got = fd < 0 ? 0 : read(fd, &listing, sizeof(listing));

		if (fd >= 0)
			close(fd);
		if (got == sizeof(listing))
			return listing;
		RIG_MUST(rig_now_ms() < deadline);
	}
}

static void sleep_on_channel(void)
{
	struct ibv_cq *cq;
	void *context;

	RIG_MUST(!ibv_get_cq_event(channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
	RIG_MUST(!ibv_req_notify_cq(cq, 0));
}

static struct ibv_wc next_completion(void)
{
	uint64_t deadline = 0;
	struct ibv_wc wc;
	int got;

	for (int i = 1; !(got = rig_poll(eps->cq, false, 1, &wc)); i++) {
		if (channel)
			sleep_on_channel();
		if (i % 1024)
			continue;
		deadline = deadline ?: rig_now_ms() + PATIENCE_MS;
		RIG_MUST(rig_now_ms() < deadline);
	}
	RIG_MUST(got == 1 && wc.status == IBV_WC_SUCCESS);
	return wc;
}

static void post(int q, enum ibv_wr_opcode opcode, size_t offset,
		 uint32_t length)
{
	struct rig_wr wr = rig_wr(&eps[q], opcode, q, offset, length);

	/* Inline, so that the buffer is free before the completion comes. */
	if (opcode == IBV_WR_SEND)
		wr.flags |= IBV_SEND_INLINE;
	else
		wr.id = TRANSFER_ID;
	RIG_MUST(!rig_post(&eps[q], &wr, 1, NULL));
}

static struct ibv_wc next_message(void)
{
	struct ibv_wc wc;

	do
		wc = next_completion();
	while (wc.opcode != IBV_WC_RECV);
	RIG_MUST(!rig_post_recv(&eps[wc.wr_id], wc.wr_id, INBOX, PING_SIZE));
	return wc;
}

static double round_trips(void *arg)
{
	static uint64_t serial;
	uint64_t start = now_ns();

	for (int i = 0; i < TRIPS_PER_TRIAL; i++) {
		int q = ++serial % num_qps;

		memcpy(eps[q].mem, &serial, PING_SIZE);
		post(q, IBV_WR_SEND, 0, PING_SIZE);
		RIG_MUST(next_message().wr_id == q);
		RIG_MUST(!memcmp(eps[q].mem + INBOX, &serial, PING_SIZE));
	}
	return (now_ns() - start) / 1e3 / TRIPS_PER_TRIAL;
}

struct transfer {
	enum ibv_wr_opcode opcode;
	uint32_t size;
};

static double transfers(void *arg)
{
	const struct transfer *transfer = arg;
	uint64_t start = now_ns();

	for (int i = BYTES_PER_TRIAL / transfer->size; i; i--) {
		post(0, transfer->opcode, 2 * INBOX, transfer->size);
		/* The last ping may complete after its answer. */
		while (next_completion().wr_id != TRANSFER_ID)
			;
	}
	return (double)BYTES_PER_TRIAL / (now_ns() - start);
}

/* What the writes took to the peer, the reads must bring back. */
static void measure_rdma(uint32_t size, long ms)
{
	uint8_t *data = eps->mem + 2 * INBOX, *expected = malloc(size);

	RIG_MUST(expected);
	rig_fill(expected, size, size);
	memcpy(data, expected, size);
	print_bandwidth("write", size, "efasim",
			measure(transfers,
				&(struct transfer){ IBV_WR_RDMA_WRITE, size },
				ms));
	memset(data, 0, size);
	print_bandwidth("read", size, "efasim",
			measure(transfers,
				&(struct transfer){ IBV_WR_RDMA_READ, size },
				ms));
	RIG_MUST(!memcmp(data, expected, size));
	free(expected);
}

/* The percentage of a core that a host takes once its traffic has ended. */
static double idle_load(void)
{
	uint64_t start;
	clock_t used;

	usleep(100000);
	start = now_ns();
	used = clock();
	sleep(1);
	return 100e9 * (clock() - used) / CLOCKS_PER_SEC / (now_ns() - start);
}

static double process_kib(pid_t pid)
{
	char path[64], line[128];
	double kib = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/smaps_rollup", pid);
	RIG_MUST(file = fopen(path, "r"));
	while (fgets(line, sizeof(line), file))
		if (name_matches(line, "^Pss_(Anon|Shmem):"))
			kib += strtod(strchr(line, ':') + 1, NULL);
	fclose(file);
	RIG_MUST(kib);
	return kib;
}

/* Pages of the fabric that a host has mapped count twice: an upper bound. */
static double mib_per_host(int hosts, const char *fabric)
{
	struct stat st;
	double kib;

	RIG_MUST(!stat(fabric, &st));
	kib = st.st_blocks / 2.0;
	for (int rank = 0; rank < hosts; rank++) {
		struct listing host = look_up(rank);

		kib += process_kib(host.pid) + process_kib(host.launcher);
	}
	return kib / 1024 / hosts;
}

/* Each on a mapping of its own. Gives the time for one, in us. */
static double add_regions(int count)
{
	size_t page = getpagesize();
	uint8_t *pages = mmap(NULL, 2 * page * count, PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t start;

	for (int i = 0; i < count; i++)
		RIG_MUST(!mprotect(pages + 2 * page * i, page, PROT_READ));
	start = now_ns();
	for (int i = 0; i < count; i++)
		RIG_MUST(ibv_reg_mr(card.pd, pages + 2 * page * i, page, 0));
	return (now_ns() - start) / 1e3 / count;
}

/* From other QPs, each to itself, which has no receive. */
static void add_waiting_sends(int count)
{
	struct rig_ep ep;

	for (int i = 0; i < count; i++) {
		struct rig_wr wr;

		if (i % FULL_QUEUE == 0) {
			rig_ep_open(
				&ep, &card,
				&(struct rig_ep_attr){
					.cap = { FULL_QUEUE, 1, 1, 1, 0 } });
			rig_ep_connect(&ep, rig_ep_address(&ep));
		}
		wr = rig_wr(&ep, IBV_WR_SEND, i, 0, PING_SIZE);
		RIG_MUST(!rig_post(&ep, &wr, 1, NULL));
	}
}

/* What a test such as "round_trip/300 regions" has beside its traffic. */
static void add_load(const char *test)
{
	int count = (int)strtol(test + strcspn(test, "123456789"), NULL, 10);
	char row[64];

	snprintf(row, sizeof(row), "ibv_reg_mr/%d regions (us)", count);
	if (name_matches(test, "regions$"))
		print_sample(row, "efasim", add_regions(count));
	else if (name_matches(test, "waiting sends$"))
		add_waiting_sends(count);
}

static void lead(const char *test, int hosts, const char *fabric, long ms)
{
	char row[64];

	for (int i = 2; i < hosts; i++)
		RIG_MUST(next_message().byte_len == GREETING);
	add_load(test);
	/* An answer shows that the peer has the AH that RDMA needs. */
	round_trips(NULL);
	snprintf(row, sizeof(row), "%s (us)", test);
	if (!strcmp(test, "bandwidth")) {
		measure_rdma(SMALL_TRANSFER, ms);
		measure_rdma(LARGE_TRANSFER, ms);
	} else if (strcmp(test, "idle") != 0) {
		print_sample(row, "efasim", measure(round_trips, NULL, ms));
	}
	if (name_matches(test, "hosts$")) {
		snprintf(row, sizeof(row), "memory/%d hosts (MiB each)", hosts);
		print_sample(row, "efasim", mib_per_host(hosts, fabric));
	}
	post(0, IBV_WR_SEND, 0, GOODBYE);
	if (!strcmp(test, "idle"))
		print_sample("idle (% of a core)", "efasim", idle_load());
}

static void answer(void)
{
	struct ibv_wc wc;

	while ((wc = next_message()).byte_len != GOODBYE) {
		uint8_t *mem = eps[wc.wr_id].mem;

		if (wc.byte_len == GREETING)
			continue;
		memcpy(mem, mem + INBOX, PING_SIZE);
		post(wc.wr_id, IBV_WR_SEND, 0, PING_SIZE);
	}
}

static void greet(void)
{
	for (int rank = 1; rank >= 0; rank--) {
		rig_ep_connect(eps, look_up(rank).addresses[0]);
		post(0, IBV_WR_SEND, 0, GREETING);
		next_completion();
	}
}

static void await_end_of(const char *rank)
{
	int fd = open(rank, O_RDONLY);

	RIG_MUST(fd >= 0 && !flock(fd, LOCK_SH));
	close(fd);
}

static void open_queues(size_t size, int receives)
{
	struct rig_ep_attr attr = { .cap = { DEPTH, DEPTH, 1, 1, PING_SIZE },
				    .cq_depth = 4096,
				    .channel = channel,
				    .mem_size = 2 * INBOX + size };

	for (int q = 0; q < num_qps; q++) {
		rig_ep_open(&eps[q], &card, &attr);
		attr.cq = eps->cq;
		for (int i = 0; i < receives; i++)
			RIG_MUST(!rig_post_recv(&eps[q], q, INBOX, PING_SIZE));
	}
	RIG_MUST(!channel || !ibv_req_notify_cq(ibv_cq_ex_to_cq(eps->cq), 0));
}

int main(int argc, char **argv)
{
	struct listing peer;
	int rank, hosts;

	if (argc != 8)
		errx(2, "usage: LIBRARY FABRIC_FILE TEST MS QPS HOSTS RANK");
	num_qps = parse_count(argv[5]);
	hosts = parse_count(argv[6]);
	rank = parse_count(argv[7]);
	RIG_MUST(num_qps && num_qps <= MAX_QPS && hosts < DEPTH);
	rig_card_open(&card, 0);
	must_be_in(card.context->ops.post_recv, argv[1]);
	if (name_matches(argv[3], "asleep$"))
		RIG_MUST(channel = ibv_create_comp_channel(card.context));
	open_queues(strcmp(argv[3], "bandwidth") ? 0 : LARGE_TRANSFER, hosts);
	publish(rank);
	if (rank > 1) {
		greet();
		await_end_of("0");
		return 0;
	}

	peer = look_up(!rank);
	for (int q = 0; q < num_qps; q++)
		rig_ep_connect(&eps[q], peer.addresses[q]);
	if (rank) {
		answer();
	} else {
		lead(argv[3], hosts, argv[2], parse_count(argv[4]));
		await_end_of("1");
	}
	return 0;
}
