// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The set-up that the verbs examples share: one SRD queue pair and a buffer. */
#include <err.h>
#include <netdb.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <infiniband/efadv.h>

#include "srd.h"

/* Verbs that create something return NULL, and set errno. */
static void *created(void *object, const char *what)
{
	if (!object)
		err(1, "cannot create %s", what);
	return object;
}

/* The others return the error. */
static void check(int error, const char *what)
{
	if (error)
		errx(1, "cannot %s: %s", what, strerror(error));
}

static void create_qp(struct srd *srd, uint64_t ops)
{
	struct efadv_qp_init_attr efa = {
		.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD,
	};
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_DRIVER,
		.send_cq = srd->send_cq,
		.recv_cq = srd->recv_cq,
		.cap = { .max_send_wr = SRD_DEPTH,
			 .max_recv_wr = SRD_DEPTH,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.sq_sig_all = 1,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = srd->pd,
		.send_ops_flags = ops,
	};

	srd->qp = efadv_create_qp_ex(srd->context, &attr, &efa, sizeof(efa));
	srd->qpx = ibv_qp_to_qp_ex(created(srd->qp, "an SRD queue pair"));
}

static void move_qp(struct srd *srd, enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = { .qp_state = state,
				    .port_num = 1,
				    .qkey = SRD_QKEY };

	check(ibv_modify_qp(srd->qp, &attr, IBV_QP_STATE | mask),
	      "start the queue pair");
}

static struct ibv_cq *create_cq(struct srd *srd)
{
	return created(ibv_create_cq(srd->context, SRD_DEPTH, NULL, NULL, 0),
		       "a completion queue");
}

void srd_open(struct srd *srd, void *buffer, size_t size, uint64_t ops)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	unsigned int access = IBV_ACCESS_LOCAL_WRITE;

	if (!devices || !devices[0])
		errx(1,
		     "no RDMA device; without a card, run this under efasim");
	srd->context = created(ibv_open_device(devices[0]), "a context");
	ibv_free_device_list(devices);
	srd->pd = created(ibv_alloc_pd(srd->context), "a protection domain");
	srd->send_cq = create_cq(srd);
	srd->recv_cq = create_cq(srd);
	create_qp(srd, ops);
	move_qp(srd, IBV_QPS_INIT,
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	move_qp(srd, IBV_QPS_RTR, 0);
	move_qp(srd, IBV_QPS_RTS, IBV_QP_SQ_PSN);

	if (ops &
	    (IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM))
		access |= IBV_ACCESS_REMOTE_WRITE;
	srd->mr = created(ibv_reg_mr(srd->pd, buffer, size, access),
			  "a memory region");
	srd->self = (struct srd_address){ .buffer = (uintptr_t)buffer,
					  .qp_num = srd->qp->qp_num,
					  .rkey = srd->mr->rkey };
	if (ibv_query_gid(srd->context, 1, 0, &srd->self.gid))
		err(1, "cannot read the GID");
}

void srd_close(struct srd *srd)
{
	check(ibv_destroy_qp(srd->qp), "destroy the queue pair");
	check(ibv_destroy_ah(srd->ah), "destroy the address handle");
	check(ibv_dereg_mr(srd->mr), "deregister the buffer");
	check(ibv_destroy_cq(srd->send_cq), "destroy the send CQ");
	check(ibv_destroy_cq(srd->recv_cq), "destroy the receive CQ");
	check(ibv_dealloc_pd(srd->pd), "free the protection domain");
	ibv_close_device(srd->context);
}

void srd_connect(struct srd *srd, const struct srd_address *peer)
{
	/* EFA addresses a card by its GID alone. */
	struct ibv_ah_attr attr = { .is_global = 1,
				    .grh.dgid = peer->gid,
				    .port_num = 1 };

	srd->peer = *peer;
	srd->ah = created(ibv_create_ah(srd->pd, &attr), "an address handle");
}

static int tcp_open(bool server, const char *host, const char *port)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *to;
	int error = getaddrinfo(host, port, &hints, &to), on = 1, fd;

	if (error)
		errx(1, "%s port %s: %s", host, port, gai_strerror(error));
	fd = socket(to->ai_family, SOCK_STREAM, 0);
	if (server) {
		int listener = fd;

		setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
		if (bind(fd, to->ai_addr, to->ai_addrlen) || listen(fd, 1))
			err(1, "cannot listen on %s port %s", host, port);
		fd = accept(listener, NULL, NULL);
		close(listener);
	} else if (connect(fd, to->ai_addr, to->ai_addrlen)) {
		err(1, "cannot reach a server on %s port %s", host, port);
	}
	freeaddrinfo(to);
	return fd;
}

static void tcp_swap(int fd, const void *ours, void *theirs, ssize_t size)
{
	if (send(fd, ours, size, MSG_NOSIGNAL) != size ||
	    recv(fd, theirs, size, MSG_WAITALL) != size)
		errx(1, "the peer closed the connection");
}

bool srd_meet(struct srd *srd, int argc, char **argv)
{
	bool server = argc > 1 && !strcmp(argv[1], "server");
	struct srd_address peer;
	char ready = 0;
	int fd;

	if (argc < 2 || argc > 4 || (!server && strcmp(argv[1], "client")))
		errx(2, "usage: %s server|client [HOST [PORT]]", argv[0]);
	fd = tcp_open(server, argc > 2 ? argv[2] : "127.0.0.1",
		      argc > 3 ? argv[3] : "18515");
	tcp_swap(fd, &srd->self, &peer, sizeof(peer));
	srd_connect(srd, &peer);
	/* RDMA fails until its target too has an address handle for us. */
	tcp_swap(fd, &ready, &ready, 1);
	close(fd);
	return server;
}

void srd_post_recv(struct srd *srd, void *data, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)data, length, srd->mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = (uintptr_t)data,
				  .sg_list = &sge,
				  .num_sge = 1 };
	struct ibv_recv_wr *bad;

	check(ibv_post_recv(srd->qp, &wr, &bad), "post a receive");
}

void srd_wr_finish(struct srd *srd, const void *data, uint32_t length)
{
	ibv_wr_set_ud_addr(srd->qpx, srd->ah, srd->peer.qp_num, SRD_QKEY);
	ibv_wr_set_sge(srd->qpx, srd->mr->lkey, (uintptr_t)data, length);
}

void srd_wr_complete(struct srd *srd)
{
	check(ibv_wr_complete(srd->qpx), "post");
}

struct ibv_wc srd_wait(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int got;

	while (!(got = ibv_poll_cq(cq, 1, &wc)))
		;
	if (got < 0)
		errx(1, "cannot poll");
	if (wc.status != IBV_WC_SUCCESS)
		errx(1, "a request failed: %s (vendor code %u)",
		     ibv_wc_status_str(wc.status), wc.vendor_err);
	return wc;
}
