// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: vm-exchange first|second FOLDER
 *
 * One of two parties that exchange data of every kind and check each byte. They
 * meet through files in FOLDER, since a guest has no network.
 */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/rig.h"

enum {
	ROUNDS = 100,
	GRH_SIZE = 40,
	MAX_MESSAGE = 8000,
	RDMA_SIZE = 300000,
	/* Places in an endpoint's memory, off any page boundary. */
	OUTBOX = 1,
	INBOX = 16385,
	SOURCE = 32771,
	FETCHED = SOURCE + RDMA_SIZE,
	DELIVERED = FETCHED + RDMA_SIZE,
	MEMORY_SIZE = DELIVERED + RDMA_SIZE,
};

static const char *folder;
static bool first;
static struct rig_card card;

struct party {
	struct rig_ep ep;
	unsigned int posted, completed; /* on the send queue */
	unsigned int sent, received; /* messages */
};

static struct rig_address swap_addresses(const char *name,
					 struct rig_address address)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s.%d", folder, name, first);
	RIG_MUST(file = fopen(path, "w"));
	RIG_MUST(fwrite(&address, sizeof(address), 1, file) && !fclose(file));

	snprintf(path, sizeof(path), "%s/%s.%d", folder, name, !first);
	for (size_t got = 0; !got; usleep(10000)) {
		file = fopen(path, "r");
		if (file) {
			got = fread(&address, sizeof(address), 1, file);
			fclose(file);
		}
	}
	return address;
}

static void check_bytes(const uint8_t *data, size_t length, uint64_t seed)
{
	static uint8_t expected[RDMA_SIZE];

	rig_fill(expected, length, seed);
	RIG_MUST(!memcmp(data, expected, length));
}

static uint64_t message_seed(unsigned int number, bool from_first)
{
	return 2ULL * number + from_first;
}

static uint32_t message_length(uint64_t seed)
{
	return 1 + rig_random(&seed) % MAX_MESSAGE;
}

static void expect_message(const struct party *party)
{
	RIG_MUST(!rig_post_recv(&party->ep, 0, INBOX, GRH_SIZE + MAX_MESSAGE));
}

static void take(struct party *party, const struct ibv_wc *wc)
{
	uint32_t header = party->ep.attr.ud ? GRH_SIZE : 0;
	uint64_t seed = message_seed(party->received, !first);

	RIG_MUST(wc->status == IBV_WC_SUCCESS);
	if (!(wc->opcode & IBV_WC_RECV)) {
		party->completed++;
		return;
	}
	RIG_MUST(wc->byte_len == header + message_length(seed));
	check_bytes(party->ep.mem + INBOX + header, message_length(seed), seed);
	party->received++;
	expect_message(party);
}

/* With a channel, the CQ is polled only after the kernel reports an event. */
static void advance(struct party *party)
{
	struct rig_ep *ep = &party->ep;
	struct ibv_wc wc;
	struct ibv_cq *cq;
	void *context;

	if (!ep->attr.channel) {
		rig_wait(ep, 1, &wc);
		take(party, &wc);
		return;
	}
	RIG_MUST(!ibv_get_cq_event(ep->attr.channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
	RIG_MUST(!ibv_req_notify_cq(cq, 0));
	while (rig_poll(ep->cq, ep->attr.extended, 1, &wc) == 1)
		take(party, &wc);
}

static void post(struct party *party, const struct rig_wr *wr)
{
	RIG_MUST(!rig_post(&party->ep, wr, 1, NULL));
	party->posted++;
	while (party->completed < party->posted)
		advance(party);
}

static void await_message(struct party *party, unsigned int count)
{
	while (party->received < count)
		advance(party);
}

static void round_trip(struct party *party)
{
	uint64_t seed = message_seed(party->sent++, first);
	struct rig_wr wr = rig_wr(&party->ep, IBV_WR_SEND, 0, OUTBOX,
				  message_length(seed));

	if (!first)
		await_message(party, party->sent);
	rig_fill(party->ep.mem + OUTBOX, message_length(seed), seed);
	post(party, &wr);
	await_message(party, party->sent);
}

static void meet(struct party *party, const char *name, struct rig_ep_attr attr)
{
	*party = (struct party){ 0 };
	attr.mem_size = MEMORY_SIZE;
	rig_ep_open(&party->ep, &card, &attr);
	rig_fill(party->ep.mem + SOURCE, RDMA_SIZE, first);
	expect_message(party);
	if (attr.channel)
		RIG_MUST(!ibv_req_notify_cq(ibv_cq_ex_to_cq(party->ep.cq), 0));
	rig_ep_connect(&party->ep,
		       swap_addresses(name, rig_ep_address(&party->ep)));
}

static void ping_pong(const char *name, struct rig_ep_attr attr)
{
	struct party party;

	meet(&party, name, attr);
	for (int i = 0; i < ROUNDS; i++)
		round_trip(&party);
	rig_ep_close(&party.ep);
	printf(" %s", name);
}

static void rdma(const char *name, enum ibv_wr_opcode opcode)
{
	bool read = opcode == IBV_WR_RDMA_READ;
	struct party party;
	struct rig_wr wr;

	meet(&party, name, (struct rig_ep_attr){ .extended = true });
	/* After this, each side has the address handle that RDMA needs. */
	round_trip(&party);

	wr = rig_wr(&party.ep, opcode, 0, read ? FETCHED : SOURCE, RDMA_SIZE);
	wr.remote_addr = party.ep.peer.mem + (read ? SOURCE : DELIVERED);
	post(&party, &wr);
	round_trip(&party);
	check_bytes(party.ep.mem + (read ? FETCHED : DELIVERED), RDMA_SIZE,
		    !first);
	rig_ep_close(&party.ep);
	printf(" %s", name);
}

int main(int argc, char **argv)
{
	struct ibv_comp_channel *channel;

	RIG_MUST(argc == 3);
	first = !strcmp(argv[1], "first");
	folder = argv[2];
	rig_card_open(&card, 0);
	RIG_MUST(channel = ibv_create_comp_channel(card.context));

	printf("passed:");
	ping_pong("UD", (struct rig_ep_attr){ .ud = true });
	ping_pong("SRD", (struct rig_ep_attr){ .extended = true });
	ping_pong("events", (struct rig_ep_attr){ .channel = channel });
	rdma("read", IBV_WR_RDMA_READ);
	if (card.srd_ops & IBV_QP_EX_WITH_RDMA_WRITE)
		rdma("write", IBV_WR_RDMA_WRITE);
	printf("\n");

	RIG_MUST(!ibv_destroy_comp_channel(channel));
	rig_card_close(&card);
	return 0;
}
