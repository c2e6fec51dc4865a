// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: vm-features ours|stock
 *
 * What leans hardest on the kernel, and so is least proven by a simulated one:
 * real dma-bufs, pinned counters, fork, and the clean-up after a killed
 * process.
 */
#include <fcntl.h>
#include <linux/udmabuf.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/rig.h"

#define PAGE 4096UL

static struct rig_card card;
static struct rig_ep tx, rx;

static void open_pair(struct rig_ep_attr rx_attr)
{
	rig_ep_open(
		&tx, &card,
		&(struct rig_ep_attr){ .stay_in_reset = rx_attr.stay_in_reset,
				       .extended = true });
	rig_ep_open(&rx, &card, &rx_attr);
	rig_ep_connect(&tx, rig_ep_address(&rx));
	rig_ep_connect(&rx, rig_ep_address(&tx));
}

static void close_pair(void)
{
	rig_ep_close(&tx);
	rig_ep_close(&rx);
}

static enum ibv_wc_status finish(struct rig_wr wr)
{
	struct ibv_wc wc;

	RIG_MUST(!rig_post(&tx, &wr, 1, NULL));
	rig_wait(&tx, 1, &wc);
	RIG_MUST(wc.wr_id == wr.id);
	return wc.status;
}

static void pass_messages(int count)
{
	struct ibv_wc wc;

	for (int i = 0; i < count; i++) {
		rig_fill(tx.mem, 100, i);
		RIG_MUST(!rig_post_recv(&rx, i, 0, 100));
		RIG_MUST(!finish(rig_wr(&tx, IBV_WR_SEND, ~0ULL - i, 0, 100)));
		rig_wait(&rx, 1, &wc);
		RIG_MUST(!wc.status && wc.wr_id == i);
		RIG_MUST(!memcmp(tx.mem, rx.mem, 100));
	}
}

static int create_dmabuf(size_t size, uint8_t **pages)
{
	int device = open("/dev/udmabuf", O_RDWR | O_CLOEXEC);
	int memfd = memfd_create("dma-buf", MFD_ALLOW_SEALING);
	struct udmabuf_create create = { .memfd = memfd, .size = size };
	int fd;

	RIG_MUST(!ftruncate(memfd, size) &&
		 !fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK));
	RIG_MUST((fd = ioctl(device, UDMABUF_CREATE, &create)) >= 0);
	*pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
	RIG_MUST(*pages != MAP_FAILED);
	close(memfd);
	close(device);
	return fd;
}

static void region_in_a_dmabuf(void)
{
	const uint64_t offset = PAGE + 8, iova = 0x70008, length = 10 * PAGE;
	uint8_t *pages;
	int fd = create_dmabuf(16 * PAGE, &pages);
	struct ibv_mr *mr = ibv_reg_dmabuf_mr(card.pd, offset, length, iova, fd,
					      card.access);
	struct rig_wr wr;

	RIG_MUST(mr);
	close(fd);
	open_pair((struct rig_ep_attr){ 0 });
	rig_fill(tx.mem, length, 1);
	wr = rig_wr(&tx, IBV_WR_RDMA_WRITE, 0, 0, length);
	wr.rkey = mr->rkey;
	wr.remote_addr = iova;
	RIG_MUST(!finish(wr) && !memcmp(pages + offset, tx.mem, length));
	close_pair();
	RIG_MUST(!ibv_dereg_mr(mr));
}

static void cq_in_a_dmabuf(void)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = PAGE / 32,
					    .wc_flags = IBV_WC_STANDARD_FLAGS };
	struct efadv_cq_init_attr efa = {
		.flags = EFADV_CQ_INIT_FLAGS_EXT_MEM_DMABUF,
		.ext_mem_dmabuf.length = PAGE,
	};
	struct ibv_cq_ex *cq;

	efa.ext_mem_dmabuf.fd = create_dmabuf(PAGE, &efa.ext_mem_dmabuf.buffer);
	RIG_MUST(cq = efadv_create_cq(card.context, &attr, &efa, sizeof(efa)));
	open_pair((struct rig_ep_attr){ .cq = cq });
	pass_messages(3 * attr.cqe);
	close_pair();
	RIG_MUST(!ibv_destroy_cq(ibv_cq_ex_to_cq(cq)));
}

static struct ibv_comp_cntr *attach_counter(struct rig_ep *ep, uint32_t ops)
{
	struct ibv_qp_attach_comp_cntr_attr attach = { .op_mask = ops };
	struct ibv_comp_cntr_init_attr attr = { 0 };
	struct ibv_comp_cntr *counter =
		ibv_create_comp_cntr(card.context, &attr);

	RIG_MUST(counter && !ibv_qp_attach_comp_cntr(ep->qp, counter, &attach));
	rig_qp_start(ep->qp, -1);
	return counter;
}

static void check_counter(struct ibv_comp_cntr *counter, uint64_t good,
			  uint64_t bad)
{
	uint64_t value;

	/* Counts may lag completions, but not a later command. */
	RIG_MUST(!ibv_inc_comp_cntr(counter, 1000));
	RIG_MUST(!ibv_read_comp_cntr(counter, &value) && value == 1000 + good);
	RIG_MUST(!ibv_read_err_comp_cntr(counter, &value) && value == bad);
}

static void counters(void)
{
	struct ibv_comp_cntr *local, *remote;
	struct rig_wr write;

	open_pair((struct rig_ep_attr){ .stay_in_reset = true });
	local = attach_counter(&tx,
			       IBV_QP_ATTACH_COMP_CNTR_OP_SEND |
				       IBV_QP_ATTACH_COMP_CNTR_OP_RDMA_WRITE);
	remote = attach_counter(&rx,
				IBV_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_WRITE);

	pass_messages(5);
	RIG_MUST(!finish(rig_wr(&tx, IBV_WR_RDMA_READ, 0, 0, 8)));
	write = rig_wr(&tx, IBV_WR_RDMA_WRITE, 0, 0, 8);
	RIG_MUST(!finish(write) && !finish(write));
	write.remote_addr = 0;
	RIG_MUST(finish(write) == IBV_WC_REM_ACCESS_ERR);
	check_counter(local, 7, 1);
	check_counter(remote, 2, 0);

	close_pair();
	RIG_MUST(!ibv_destroy_comp_cntr(local) &&
		 !ibv_destroy_comp_cntr(remote));
}

/* Many times the queue's depth, so that unreported slots must come back. */
static void unsignalled(void)
{
	open_pair((struct rig_ep_attr){ 0 });
	for (int i = 1; i <= 512; i++) {
		struct rig_wr wr = rig_wr(&tx, IBV_WR_RDMA_WRITE, i, i, 1);

		tx.mem[i] = i | 1;
		if (i % 16) {
			wr.flags = 0;
			RIG_MUST(!rig_post(&tx, &wr, 1, NULL));
		} else {
			RIG_MUST(!finish(wr));
		}
	}
	RIG_MUST(!memcmp(tx.mem, rx.mem, 513));
	close_pair();
}

static void pages_survive_fork(void)
{
	pid_t child;

	open_pair((struct rig_ep_attr){ 0 });
	RIG_MUST((child = fork()) >= 0);
	if (!child)
		for (;;)
			pause();
	pass_messages(10);
	RIG_MUST(!kill(child, SIGKILL) && waitpid(child, NULL, 0) == child);
	close_pair();
}

/* Dies with a full send queue that the card is still retrying. */
static _Noreturn void die_busy(void)
{
	struct rig_wr wr;

	rig_card_open(&card, 0);
	open_pair((struct rig_ep_attr){ 0 });
	wr = rig_wr(&tx, IBV_WR_SEND, 0, 0, 100);
	while (!rig_post(&tx, &wr, 1, NULL))
		continue;
	raise(SIGKILL);
	_exit(1);
}

static void killed_process_is_cleaned_up(void)
{
	int status;
	pid_t child = fork();

	RIG_MUST(child >= 0);
	if (!child)
		die_busy();
	RIG_MUST(waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
		 WTERMSIG(status) == SIGKILL);

	/* The numbers are free again, and nothing stale arrives under them. */
	open_pair((struct rig_ep_attr){ 0 });
	RIG_MUST(tx.qp->qp_num == 0 && rx.qp->qp_num == 1);
	pass_messages(10);
	close_pair();
}

#define RUN(test) (test(), puts("passed " #test), fflush(stdout))

int main(int argc, char **argv)
{
	RIG_MUST(argc == 2);
	rig_card_open(&card, 0);
	RUN(region_in_a_dmabuf);
	RUN(cq_in_a_dmabuf);
	RUN(counters);
	RUN(pages_survive_fork);
	RUN(killed_process_is_cleaned_up);
	if (!strcmp(argv[1], "ours"))
		RUN(unsignalled);
	rig_card_close(&card);
	return 0;
}
