// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: bench_rc LIBRARY 0|1|relaxed TEST SIZE MS
 *
 * Prints one figure for RC under that value of EFA_RC, or with 0 for the same
 * traffic on SRD. The two ends are two processes on one simulated host.
 */
#include <efasim.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "network.h"
#include "rc/side.h"

enum {
	DEPTH = 64,
	BURST = 16,
	MEMORY = 16 << 20,
};

/* Either kind of QP, with one CQ. Only SRD has an address handle. */
struct end {
	struct ibv_qp *qp;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	struct ibv_ah *ah;
	struct side_address peer;

	struct side rc;
	struct rig_card card;
	struct rig_ep srd;
};

static struct end ends[2], *self = ends;
static enum ibv_wr_opcode opcode;
static uint32_t size;
static bool is_rc;
static long operations;

static struct side_address open_end(struct end *end)
{
	bool extended = opcode != IBV_WR_SEND;

	if (is_rc) {
		side_open(&end->rc, (struct side_attr){ .card = end - ends,
							.extended = extended,
							.one_cq = true,
							.depth = DEPTH,
							.size = MEMORY });
		end->qp = end->rc.qp;
		end->mr = end->rc.mr;
	} else {
		rig_card_open(&end->card, end - ends);
		rig_ep_open(&end->srd, &end->card,
			    &(struct rig_ep_attr){ .extended = extended,
						   .mem_size = MEMORY });
		end->qp = end->srd.qp;
		end->mr = end->srd.mr;
	}
	end->cq = end->qp->send_cq;
	memset(end->mr->addr, 1, MEMORY);
	return is_rc ? side_address(&end->rc) :
		       (struct side_address){ end->card.gid, end->qp->qp_num,
					      end->mr->rkey,
					      (uintptr_t)end->mr->addr };
}

static void connect_end(struct end *end, struct side_address peer)
{
	end->peer = peer;
	if (is_rc)
		side_connect(&end->rc, peer);
	else
		RIG_MUST(end->ah = rig_ah_try(end->qp->pd, &peer.gid));
}

static size_t place_of(long count)
{
	return count % (MEMORY / size) * size;
}

static void post_receive(struct end *end, long count)
{
	struct ibv_sge sge = rig_sge(end->mr, place_of(count), size);
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	RIG_MUST(!ibv_post_recv(end->qp, &wr, &bad));
}

static void post_send(struct end *end, size_t place)
{
	struct ibv_sge sge = rig_sge(end->mr, place, size);
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.ud = { end->ah, end->peer.qp_num, RIG_QKEY },
	};

	RIG_MUST(!ibv_post_send(end->qp, &wr, &bad));
}

/* Requests go round the memory, so those in flight do not overlap. */
static void post(struct end *end)
{
	size_t place = place_of(operations++);
	uint64_t there = end->peer.mem + place;
	struct ibv_qp_ex *qp;

	if (opcode == IBV_WR_SEND)
		return post_send(end, place);
	qp = ibv_qp_to_qp_ex(end->qp);
	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	if (opcode == IBV_WR_RDMA_WRITE)
		ibv_wr_rdma_write(qp, end->peer.rkey, there);
	else if (opcode == IBV_WR_RDMA_READ)
		ibv_wr_rdma_read(qp, end->peer.rkey, there);
	else
		ibv_wr_atomic_fetch_add(qp, end->peer.rkey, there, 1);
	ibv_wr_set_sge(qp, end->mr->lkey, (uintptr_t)end->mr->addr + place,
		       size);
	if (end->ah)
		ibv_wr_set_ud_addr(qp, end->ah, end->peer.qp_num, RIG_QKEY);
	RIG_MUST(!ibv_wr_complete(qp));
}

/* Returns how many requests have completed, and adds to @receives. */
static int poll_end(struct end *end, long *receives)
{
	struct ibv_wc wc[BURST];
	int count = ibv_poll_cq(end->cq, BURST, wc), requests = 0;

	for (int i = 0; i < count; i++) {
		RIG_MUST(!wc[i].status);
		if (wc[i].opcode & IBV_WC_RECV)
			++*receives;
		else
			requests++;
	}
	return requests;
}

static double round_trips(void *unused)
{
	static long receives;
	uint64_t start = now_ns();

	for (int i = 0; i < TRIPS_PER_TRIAL; i++) {
		post(self);
		while (receives != operations)
			poll_end(self, &receives);
		post_receive(self, receives);
	}
	return (now_ns() - start) / 1e3 / TRIPS_PER_TRIAL;
}

/* Nanoseconds for each of @count requests, with @window of them in flight */
static double stream(int count, int window)
{
	uint64_t start = now_ns();

	for (int posted = 0, done = 0; done < count;
	     done += poll_end(self, NULL))
		for (; posted < count && posted - done < window; posted++)
			post(self);
	return (double)(now_ns() - start) / count;
}

static double bandwidth(void *unused)
{
	int places = MEMORY / size;

	return size / stream(4 * BYTES_PER_TRIAL / size,
			     places < DEPTH ? places : DEPTH);
}

static double latency(void *unused)
{
	return stream(32, 1) / 1e3;
}

/* The target of RDMA sleeps, and that of a send or atomic polls. */
static _Noreturn void serve(int socket, bool echoes)
{
	long receives = 0, seen = 0;
	char byte;

	if (opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_READ)
		_exit(read(socket, &byte, 1) != 0);
	for (long polls = 1;
	     polls % 4096 || recv(socket, &byte, 1, MSG_DONTWAIT); polls++) {
		for (poll_end(self, &receives); seen < receives; seen++) {
			if (echoes)
				post(self);
			post_receive(self, seen);
		}
	}
	_exit(0);
}

static double between_processes(trial_fn *trial, long ms)
{
	struct side_address address;
	int sockets[2], status;
	double result;
	pid_t child;

	RIG_MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	RIG_MUST((child = fork()) >= 0);
	self = &ends[!child];
	close(sockets[!!child]);
	address = open_end(self);
	RIG_MUST(write(sockets[!child], &address, sizeof(address)) > 0);
	RIG_MUST(read(sockets[!child], &address, sizeof(address)) > 0);
	connect_end(self, address);
	for (int i = 0; i < DEPTH; i++)
		post_receive(self, i);
	RIG_MUST(write(sockets[!child], "", 1) > 0);
	RIG_MUST(read(sockets[!child], &status, 1) > 0);
	if (!child)
		serve(sockets[1], trial == round_trips);
	result = measure(trial, NULL, ms);
	/* The echo's last completion must find its receiver still there. */
	usleep(10000);
	close(sockets[0]);
	RIG_MUST(waitpid(child, &status, 0) == child && !status);
	return result;
}

/* Both ends' calls for a message, with the card moving only between them. */
static double cpu_time(void *unused)
{
	uint64_t start = now_ns(), spent = 0;
	long receives = 0, sends = 0;

	for (int i = 0; i < BURST; i++) {
		post_receive(&ends[1], 0);
		post_send(&ends[0], 0);
	}
	while (sends < BURST || receives < BURST) {
		spent += now_ns() - start;
		efasim_step();
		start = now_ns();
		poll_end(&ends[1], &receives);
		sends += poll_end(&ends[0], &receives);
	}
	operations += BURST;
	return (double)(spent + now_ns() - start) / BURST;
}

static double in_one_process(long ms)
{
	struct side_address first, second;

	efasim_stop();
	first = open_end(&ends[0]);
	second = open_end(&ends[1]);
	connect_end(&ends[0], second);
	connect_end(&ends[1], first);
	for (int i = 0; i < DEPTH - BURST; i++)
		post_receive(&ends[1], 0);
	return measure(cpu_time, NULL, ms);
}

static long mapped_kib(void)
{
	FILE *file = fopen("/proc/self/statm", "r");
	long pages;

	RIG_MUST(file && fscanf(file, "%ld", &pages) == 1 && !fclose(file));
	return pages * getpagesize() / 1024;
}

/* All that a connection maps, touched or not, since a card pins it. */
static double memory(void)
{
	long before;

	connect_end(self, open_end(self));
	before = mapped_kib();
	for (int i = 0; i < 200; i++) {
		struct side sibling = side_sibling(&self->rc);

		side_connect(&sibling, side_address(&sibling));
	}
	return (mapped_kib() - before) / 200.0;
}

static int64_t card_requests(void)
{
	return efasim_counter("send_wrs") + efasim_counter("rdma_read_wrs") +
	       efasim_counter("rdma_write_wrs");
}

static double run(const char *test, long ms)
{
	static const char *const operation[] = {
		[IBV_WR_RDMA_WRITE] = "write",
		[IBV_WR_SEND] = "send",
		[IBV_WR_RDMA_READ] = "read",
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = "atomic",
	};

	opcode = IBV_WR_SEND;
	for (size_t i = 0; i < RIG_COUNT(operation); i++)
		if (operation[i] && strstr(test, operation[i]))
			opcode = i;
	if (!strcmp(test, "round_trip"))
		return between_processes(round_trips, ms);
	if (!strcmp(test, "cpu"))
		return in_one_process(ms);
	if (!strcmp(test, "memory"))
		return memory();
	if (strstr(test, "bandwidth/"))
		return between_processes(bandwidth, ms);
	if (strstr(test, "latency/"))
		return between_processes(latency, ms);
	if (!strstr(test, "requests/"))
		errx(2, "there is no test '%s'", test);
	between_processes(latency, ms);
	return (double)card_requests() / operations;
}

int main(int argc, char **argv)
{
	if (argc != 6 || !efasim_step)
		errx(2,
		     "usage, under efasim: LIBRARY 0|1|relaxed TEST SIZE MS");
	must_be_in(efadv_query_device, argv[1]);
	setenv("EFA_RC", argv[2], 1);
	is_rc = strcmp(argv[2], "0");
	size = parse_count(argv[4]);
	printf("%.4f\n", run(argv[3], parse_count(argv[5])));
	RIG_MUST(card_requests() >= operations);
	return 0;
}
