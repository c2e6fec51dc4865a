// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: hostile SEED CONNECTIONS
 *
 * A plain SRD QP plays the peer of an RC one, and sends what no correct peer
 * would. That may break its own connection, and nothing else.
 */
#include <stdlib.h>
#include <unistd.h>

#include "rc/packet.h"
#include "rc/pair.h"

enum {
	NONCE = 12345,
	PACKET = 1024,
	/* What the peer may touch of b's memory; the rest must stay zero. */
	WINDOW = 8192,
	WINDOW_SIZE = 4096,
};

struct packet {
	struct rc_header header;
	union {
		struct rc_greeting greeting;
		struct rc_target target;
	};
	uint8_t data[PACKET - RC_MAX_HEADERS];
};

static struct rig_card card;
static struct rig_ep fake;
static struct side victim;
static uint32_t connection, connections;
static uint64_t seed;

static uint32_t below(uint32_t limit)
{
	return rig_random(&seed) % limit;
}

/* The qkey is no secret: anybody can work it out as the link does. */
static uint32_t qkey_of_sender(const union ibv_gid *gid, uint32_t qp_num)
{
	for (size_t i = 0; i < sizeof(gid->raw); i++)
		qp_num = (qp_num ^ gid->raw[i]) * 16777619U;
	return qp_num & INT32_MAX;
}

/* Sends from @from, under the qkey that the victim expects of the fake. */
static void send_from(struct rig_ep *from, const struct packet *packet,
		      uint32_t size)
{
	struct rig_wr wr = rig_wr(from, IBV_WR_SEND, 0, 0, size);
	struct ibv_wc wc;

	memcpy(from->mem, packet, size);
	wr.qkey = qkey_of_sender(&card.gid, fake.qp->qp_num);
	assert_int_equal(rig_post(from, &wr, 1, NULL), 0);
	WAIT_UNTIL(rig_poll(from->cq, false, 1, &wc));
}

static const struct packet *next_packet(void)
{
	struct ibv_wc wc;

	WAIT_UNTIL(rig_poll(fake.attr.recv_cq, false, 1, &wc));
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	return (void *)fake.mem + wc.wr_id;
}

static void open_fake(struct rig_ep *ep, struct rig_card *on)
{
	struct side_address address = side_address(&victim);
	struct ibv_qp_attr attr = { .qkey = qkey_of_sender(&address.gid,
							   address.qp_num) };

	rig_ep_open(ep, on,
		    &(struct rig_ep_attr){ .own_recv_cq = true,
					   .cap = { 64, 256, 1, 1 },
					   .mem_size = 257 * PACKET });
	assert_int_equal(ibv_modify_qp(ep->qp, &attr, IBV_QP_QKEY), 0);
	rig_ep_connect(ep, (struct rig_address){ address.gid, address.qp_num });
	for (int i = 1; i <= 256; i++)
		assert_int_equal(
			rig_post_recv(ep, i * PACKET, i * PACKET, PACKET), 0);
}

static void meet(void)
{
	victim = side_sibling(&b);
	open_fake(&fake, &card);
	side_connect(&victim,
		     (struct side_address){ card.gid, fake.qp->qp_num });
}

static void greet(void)
{
	struct packet hello = { .header = { RC_VERSION, RC_HELLO,
					    .connection = NONCE },
				.greeting = { NONCE, PACKET } };
	const struct packet *welcome;

	send_from(&fake, &hello, sizeof(hello.header) + sizeof(hello.greeting));
	welcome = next_packet();
	assert_int_equal(welcome->header.type, RC_WELCOME);
	connection = welcome->header.connection;
}

static void part(void)
{
	assert_int_equal(ibv_destroy_qp(victim.qp), 0);
	rig_ep_close(&fake);
	assert_works(&a, &b);
}

static int set_up(void **state)
{
	rig_card_open(&card, 0);
	open_pair((struct side_attr){});
	return 0;
}

static int tear_down(void **state)
{
	rig_card_close(&card);
	return close_pair(state);
}

static void another_version_is_refused(void **state)
{
	const struct packet hello = { .header = { RC_VERSION + 1, RC_HELLO } };

	meet();
	send_from(&fake, &hello, 40);
	assert_int_equal(next_packet()->header.type, RC_REFUSAL);
	side_expect_event(&victim, IBV_EVENT_QP_FATAL);
	part();

	meet();
	side_do(&victim, IBV_WR_SEND, 1, 0, 0, 1);
	assert_int_equal(next_packet()->header.type, RC_HELLO);
	send_from(&fake,
		  &(struct packet){ .header = { RC_VERSION + 1, RC_REFUSAL } },
		  2);
	side_sent(&victim, 1, IBV_WC_BAD_RESP_ERR);
	part();
}

/* Each stranger knows everything that the peer does. */
static void p8_only_the_peer_is_heard(void **state)
{
	struct rig_card other;
	struct packet send;

	meet();
	greet();
	side_receive(&victim, 1, 0, 0);
	send = (struct packet){ .header = { RC_VERSION, RC_SEND, RC_HAS_IMM, 7,
					    connection, .imm = 1 } };
	rig_card_open(&other, 2);
	for (int i = 0; i < 2; i++) {
		struct rig_ep strangers[8];
		int count = 0;

		/* One has the peer's GID, and the other its QP number. */
		do
			open_fake(&strangers[count++], i ? &other : &card);
		while (i && strangers[count - 1].qp->qp_num < fake.qp->qp_num);
		send_from(&strangers[count - 1], &send, sizeof(send.header));
		while (count--)
			rig_ep_close(&strangers[count]);
	}
	rig_card_close(&other);
	/* The peer's earlier life is a stranger too. */
	send.header.connection++;
	send_from(&fake, &send, sizeof(send.header));
	assert_int_equal(next_packet()->header.type, RC_REFUSAL);
	send.header.connection--;
	send.header.imm = 2;
	send_from(&fake, &send, sizeof(send.header));
	assert_int_equal(side_received(&victim, 1, IBV_WC_SUCCESS).imm_data, 2);
	part();
}

static uint64_t near(uint64_t value)
{
	static const int64_t steps[] = {
		-1, 1, 8, WINDOW_SIZE, -WINDOW_SIZE, INT32_MAX, UINT32_MAX
	};

	if (below(24))
		return value;
	return below(4) ? value + steps[below(RIG_COUNT(steps))] :
			  rig_random(&seed);
}

/* Mostly right, so that it gets far. Returns its size. */
static uint32_t invent(struct packet *packet, uint32_t *number, uint32_t rkey)
{
	enum rc_type type = below(5) ? RC_SEND + below(RC_TYPES - RC_SEND) :
				       below(RC_TYPES + 1);
	uint32_t length =
		type >= RC_COMPARE_SWAP || type == RC_RESPONSE ? 8 : below(600);
	bool has_data =
		type == RC_SEND || type == RC_WRITE || type == RC_RESPONSE;

	rig_fill(packet, sizeof(*packet), rig_random(&seed));
	packet->header = (struct rc_header){
		RC_VERSION,
		type,
		below(8),
		below(16),
		near(connection),
		near(rc_is_request(type) ? (*number)++ : below(3)),
		near(0),
		near(0),
		near(0),
		0,
		near(length),
	};
	if (rc_has_target(type))
		packet->target = (struct rc_target){
			near((uintptr_t)b.mem + WINDOW + 8 * below(512)),
			near(rkey), near(0), near(length)
		};
	return near(sizeof(packet->header) +
		    rc_has_target(type) * sizeof(packet->target) +
		    has_data * length) %
	       (PACKET + 1);
}

static void nonsense_stays_in_its_connection(void **state)
{
	struct ibv_mr *window =
		ibv_reg_mr(b.pd, b.mem + WINDOW, WINDOW_SIZE, ALL_ACCESS);
	struct ibv_mr *whole = b.mr;
	uint32_t broken = 0, delivered = 0;

	b.mr = ibv_reg_mr(b.pd, b.mem, whole->length, IBV_ACCESS_LOCAL_WRITE);
	assert_int_equal(ibv_dereg_mr(whole), 0);
	for (uint32_t i = 0; i < connections; i++) {
		uint32_t number = 0;
		struct packet packet;
		struct ibv_wc wc;

		meet();
		greet();
		for (int j = below(12); j; j--)
			side_receive(&victim, 1, WINDOW + WINDOW_SIZE - 550,
				     550);
		for (int j = below(4); j; j--)
			side_do(&victim, below(7), 2, WINDOW + WINDOW_SIZE - 8,
				0, 8);
		for (int j = 0; j < 40 && side_state(&victim) == IBV_QPS_RTS;
		     j++)
			send_from(&fake, &packet,
				  invent(&packet, &number, window->rkey));
		broken += side_state(&victim) == IBV_QPS_ERR;
		while (side_poll(&victim, victim.recv_cq, &wc))
			delivered += !wc.status;
		part();
	}
	assert_true(broken > connections / 2 && delivered > connections / 4);
	memset(b.mem + WINDOW, 0, WINDOW_SIZE);
	memset(b.mem + 1000, 0, 1000);
	assert_int_equal(b.mem[0] | memcmp(b.mem, b.mem + 1, b.mr->length - 1),
			 0);
	assert_int_equal(ibv_dereg_mr(window), 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(another_version_is_refused),
		cmocka_unit_test(p8_only_the_peer_is_heard),
		cmocka_unit_test(nonsense_stays_in_its_connection),
	};

	RIG_MUST(argc == 3);
	seed = strtoull(argv[1], NULL, 0);
	connections = atoi(argv[2]);
	return cmocka_run_group_tests(tests, set_up, tear_down);
}
