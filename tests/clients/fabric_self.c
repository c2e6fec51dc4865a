// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: fabric_self any-order|ordered|fork
 *
 * A libfabric endpoint sends numbered messages to itself and prints them in
 * the order of its receives. The status is 0 if that is the order of sending.
 * "ordered" asks for FI_ORDER_SAS. "fork" does too, and forks with the
 * messages under way; the child overwrites its copy of them and exits.
 */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#define MUST(call) must(call, #call)

enum {
	MESSAGES = 16
}; /* one doorbell, so that timing plays no part */

static struct {
	int out[MESSAGES], in[MESSAGES];
} buffer;

static struct fi_context2 send_contexts[MESSAGES], recv_contexts[MESSAGES];
static struct fid_ep *ep;
static struct fid_cq *cq;
static struct fid_mr *mr;
static fi_addr_t self;
static int completions;

static void must(ssize_t result, const char *call)
{
	if (result < 0)
		errx(2, "%s: %s", call, fi_strerror(-result));
}

static struct fi_info *find_efa(bool ordered)
{
	struct fi_info *hints = fi_allocinfo(), *info;

	hints->caps = FI_MSG;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->fabric_attr->prov_name = strdup("efa");
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_ALLOCATED |
				      FI_MR_VIRT_ADDR | FI_MR_PROV_KEY;
	hints->tx_attr->msg_order = ordered ? FI_ORDER_SAS : 0;
	hints->rx_attr->msg_order = hints->tx_attr->msg_order;
	MUST(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
	fi_freeinfo(hints);
	return info;
}

static void open_endpoint(struct fi_info *info)
{
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_CONTEXT };
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE };
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	char name[64];
	size_t length = sizeof(name);

	MUST(fi_fabric(info->fabric_attr, &fabric, NULL));
	MUST(fi_domain(fabric, info, &domain, NULL));
	MUST(fi_cq_open(domain, &cq_attr, &cq, NULL));
	MUST(fi_av_open(domain, &av_attr, &av, NULL));
	MUST(fi_endpoint(domain, info, &ep, NULL));
	MUST(fi_ep_bind(ep, &cq->fid, FI_SEND | FI_RECV));
	MUST(fi_ep_bind(ep, &av->fid, 0));
	MUST(fi_enable(ep));
	MUST(fi_mr_reg(domain, &buffer, sizeof(buffer), FI_SEND | FI_RECV, 0, 0,
		       0, &mr, NULL));
	MUST(fi_getname(&ep->fid, name, &length));
	MUST(fi_av_insert(av, name, 1, &self, 0, NULL));
}

static void poll_once(void)
{
	struct fi_cq_entry entry;
	ssize_t got = fi_cq_read(cq, &entry, 1);

	if (got == -FI_EAGAIN)
		return;
	must(got, "fi_cq_read");
	completions++;
}

static void post_message(int i)
{
	struct iovec data = { &buffer.out[i], sizeof(int) };
	void *key = fi_mr_desc(mr);
	struct fi_msg message = { &data, &key, 1, self, &send_contexts[i], 0 };
	uint64_t flags = FI_COMPLETION | (i < MESSAGES - 1 ? FI_MORE : 0);
	ssize_t result;

	buffer.out[i] = i + 1;
	while ((result = fi_sendmsg(ep, &message, flags)) == -FI_EAGAIN)
		poll_once();
	must(result, "fi_sendmsg");
}

static void fork_and_scribble(void)
{
	pid_t child = fork();
	int status;

	if (!child) {
		memset(&buffer, 0xff, sizeof(buffer));
		exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0 || status)
		errx(2, "the child failed");
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: fabric_self any-order|ordered|fork");
	open_endpoint(find_efa(strcmp(argv[1], "any-order")));
	for (int i = 0; i < MESSAGES; i++)
		MUST(fi_recv(ep, &buffer.in[i], sizeof(int), fi_mr_desc(mr),
			     FI_ADDR_UNSPEC, &recv_contexts[i]));
	for (int i = 0; i < MESSAGES; i++)
		post_message(i);
	if (!strcmp(argv[1], "fork"))
		fork_and_scribble();
	while (completions < 2 * MESSAGES)
		poll_once();

	for (int i = 0; i < MESSAGES; i++)
		printf("%d%c", buffer.in[i], i < MESSAGES - 1 ? ' ' : '\n');
	MUST(fi_close(&ep->fid));
	return memcmp(buffer.in, buffer.out, sizeof(buffer.in)) != 0;
}
