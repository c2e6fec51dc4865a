// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The wire, with a death placed exactly between two of its steps. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fabric/link.h"
#include "os/clock.h"
#include "sim/unit.h"

static struct fabric *fabric;
static struct port *sender, *receiver;
static uint64_t now;

static struct port *open_port(void)
{
	struct port *port = port_open(fabric);

	assert_non_null(port);
	port_tend(port, now);
	return port;
}

static int open_fabric(void **state)
{
	struct fabric_host_id id;
	char name[32], why[512];

	snprintf(name, sizeof(name), "ports-%d", getpid());
	assert_non_null(fabric = fabric_open(name, true, why, sizeof(why)));
	assert_int_equal(fabric_join(fabric,
				     &(struct fabric_offer){ .devices = 1 },
				     &id),
			 0);
	sender = open_port();
	receiver = open_port();
	return 0;
}

static void die(struct port **port)
{
	if (*port)
		port_close(*port);
	*port = NULL;
}

static int close_fabric(void **state)
{
	die(&sender);
	die(&receiver);
	fabric_close(fabric);
	return 0;
}

static struct parcel *send_number(uint32_t number, uint32_t length)
{
	struct parcel *parcel = parcel_get(sender, length);

	assert_non_null(parcel);
	assert_true(port_connect(sender, port_id(receiver)));
	memset(parcel->payload, (uint8_t)number, length);
	parcel_send(sender, parcel, port_index(port_id(receiver)),
		    &(struct packet){ .imm = number, .length = length });
	return parcel;
}

static bool next(struct port *port, struct port_event *event)
{
	return port_next(port, event) ||
	       (port_collect(port) && port_next(port, event));
}

static struct port_event expect(struct port *port, int kind)
{
	struct port_event event;

	assert_true(next(port, &event));
	assert_int_equal(event.kind, kind);
	return event;
}

static void expect_nothing(struct port *port)
{
	assert_false(next(port, &(struct port_event){}));
}

static struct delivery expect_number(uint32_t number)
{
	struct delivery delivery = expect(receiver, PORT_DELIVERY).delivery;

	assert_int_equal(delivery.packet.imm, number);
	for (uint32_t i = 0; i < delivery.packet.length; i++)
		assert_int_equal(((uint8_t *)delivery.payload)[i],
				 (uint8_t)number);
	return delivery;
}

static void answer(struct delivery delivery, uint8_t verdict)
{
	delivery_answer(receiver, &delivery,
			(struct answer){ .verdict = verdict });
}

/* Twice, since the first sight of a death is only noted. */
static void tend(struct port *port)
{
	for (int i = 0; i < 2; i++)
		port_tend(port, now += 2 * SECOND);
}

static long used_kib(void)
{
	struct stat st;

	assert_int_equal(fstat(fabric->fd, &st), 0);
	return st.st_blocks / 2;
}

static void order_does_not_depend_on_size(void **state)
{
	static const uint32_t lengths[] = { 0, PARCEL_LARGE, 1,
					    PARCEL_SMALL + 1, PARCEL_SMALL };
	struct parcel *parcels[50];
	struct delivery kept[50];

	for (uint32_t i = 0; i < 50; i++)
		parcels[i] = send_number(i, lengths[i % ARRAY_SIZE(lengths)]);
	for (uint32_t i = 0; i < 50; i++)
		kept[i] = expect_number(i);
	expect_nothing(sender);
	for (uint32_t i = 50; i--;)
		answer(kept[i], i);
	for (uint32_t i = 50; i--;) {
		struct port_event event = expect(sender, PORT_ANSWER);

		assert_ptr_equal(event.parcel, parcels[i]);
		assert_int_equal(event.answer.verdict, i);
	}
}

static void dead_sender_keeps_its_place_until_all_has_arrived(void **state)
{
	uint32_t index = port_index(port_id(sender));
	struct delivery first;

	send_number(1, 100);
	send_number(2, PARCEL_MEDIUM);
	die(&sender);
	first = expect_number(1);
	assert_false(delivery_has_sender(receiver, &first));

	/* It would overwrite them, if it had the same slabs. */
	sender = open_port();
	assert_int_not_equal(port_index(port_id(sender)), index);
	memset(parcel_get(sender, PARCEL_MEDIUM)->payload, 0, PARCEL_MEDIUM);
	answer(expect_number(2), 0);
	tend(receiver);
	die(&sender);
	sender = open_port();
	assert_int_not_equal(port_index(port_id(sender)), index);

	answer(first, 0);
	tend(receiver);
	die(&sender);
	sender = open_port();
	assert_int_equal(port_index(port_id(sender)), index);
	expect_nothing(sender);
}

static void only_a_promise_outlives_the_receiver(void **state)
{
	uint32_t id = port_id(receiver);
	struct delivery promised;

	for (uint32_t i = 0; i < 4; i++)
		send_number(i, 8);
	answer(expect_number(0), 5);
	promised = expect_number(1);
	delivery_promise(receiver, &promised, (struct answer){ .verdict = 6 });
	expect_number(2);
	assert_int_equal(expect(sender, PORT_ANSWER).answer.verdict, 5);
	tend(sender);
	expect_nothing(sender);

	die(&receiver);
	assert_false(port_connect(sender, id));
	tend(sender);
	assert_int_equal(expect(sender, PORT_ANSWER).answer.verdict, 6);
	expect(sender, PORT_NO_ANSWER);
	expect(sender, PORT_NO_ANSWER);
	expect_nothing(sender);
}

static void push_counts_once_all_before_it_has_come(void **state)
{
	uint32_t from = port_index(port_id(sender));
	uint16_t first, third;

	send_number(1, 0);
	first = expect_number(1).sequence;
	assert_false(port_is_pushed(receiver, from, first));
	send_number(2, 0);
	port_push(sender, port_index(port_id(receiver)));
	assert_false(port_is_pushed(receiver, from, first));
	send_number(3, 0);
	expect_number(2);
	third = expect_number(3).sequence;
	assert_true(port_is_pushed(receiver, from, first));
	assert_false(port_is_pushed(receiver, from, third));
}

static void withdrawal_reaches_the_keeper(void **state)
{
	struct parcel *parcel = send_number(1, 0);
	struct delivery delivery = expect_number(1);

	assert_false(delivery_is_withdrawn(receiver, &delivery));
	parcel_withdraw(sender, parcel);
	expect(receiver, PORT_WITHDRAWAL);
	assert_true(delivery_is_withdrawn(receiver, &delivery));
}

static void corrupt_cells_are_left_alone(void **state)
{
	struct stored_parcel *parcel = (void *)send_number(1, 8);

	parcel->cell->packet.length = SLAB_SIZE;
	expect_nothing(receiver);

	parcel = (void *)send_number(2, 8);
	parcel->cell->next = parcel->number;
	expect_number(2);
	expect_nothing(receiver);

	receiver->shared->inbox = FABRIC_MAX_SLABS * CELLS_PER_SLAB;
	expect_nothing(receiver);
	send_number(3, 8);
	expect_number(3);
}

static void memory_follows_the_traffic(void **state)
{
	long idle = used_kib();

	for (uint32_t i = 0; i < 4096; i++)
		send_number(i, 64);
	assert_in_range(used_kib() - idle, 900, 1100);
	for (uint32_t i = 0; i < 4096; i++) {
		answer(expect_number(i), 0);
		parcel_put(sender, expect(sender, PORT_ANSWER).parcel);
	}
	tend(sender);
	assert_int_equal(used_kib(), idle);
}

static void small_parcels_outlast_the_limit(void **state)
{
	unsigned int large = 0;

	fabric->shared->slab_limit = 10;
	while (parcel_get(sender, PARCEL_LARGE))
		large++;
	assert_int_equal(large, 10 - 4);
	assert_non_null(parcel_get(sender, PARCEL_MEDIUM));
	for (uint32_t i = 0; i < 1000; i++)
		send_number(i, PARCEL_SMALL);
}

int main(void)
{
#define TEST(name) \
	cmocka_unit_test_setup_teardown(name, open_fabric, close_fabric)
	const struct CMUnitTest tests[] = {
		TEST(order_does_not_depend_on_size),
		TEST(dead_sender_keeps_its_place_until_all_has_arrived),
		TEST(only_a_promise_outlives_the_receiver),
		TEST(push_counts_once_all_before_it_has_come),
		TEST(withdrawal_reaches_the_keeper),
		TEST(corrupt_cells_are_left_alone),
		TEST(memory_follows_the_traffic),
		TEST(small_parcels_outlast_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
