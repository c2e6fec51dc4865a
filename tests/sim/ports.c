// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The wire, with a death or a stop placed exactly between two of its steps. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabric/layout.h"
#include "sim/unit.h"

static struct fabric *fabric;
static struct port *sender, *receiver;
static uint32_t arrived[PORT_SLOTS];
static unsigned int arrivals;

static int open_fabric(void **state)
{
	char name[32], why[512];

	snprintf(name, sizeof(name), "ports-%d", getpid());
	fabric = fabric_open(name, true, why, sizeof(why));
	assert_non_null(fabric);
	assert_non_null(sender = port_open(fabric));
	assert_non_null(receiver = port_open(fabric));
	arrivals = 0;
	return 0;
}

static int close_fabric(void **state)
{
	if (sender)
		port_close(sender);
	port_close(receiver);
	fabric_close(fabric);
	return 0;
}

static void send_number(unsigned int slot, uint32_t number)
{
	port_send(sender, slot, port_id(receiver),
		  &(struct packet){ .imm = number });
}

static uint8_t note(void *arg, const struct packet *packet, payload_t payload)
{
	arrived[arrivals++] = packet->imm;
	return 7;
}

static void expect_numbers(unsigned int count)
{
	while (port_receive(receiver, note, NULL, 0))
		;
	assert_int_equal(arrivals, count);
	for (unsigned int i = 0; i < count; i++)
		assert_int_equal(arrived[i], i);
}

static void order_does_not_depend_on_slots(void **state)
{
	uint8_t answer;

	for (unsigned int i = 0; i < PORT_SLOTS; i++)
		send_number(i * 37 % PORT_SLOTS, i);
	assert_int_equal(port_reply(sender, 0, port_id(receiver), &answer),
			 PORT_PENDING);
	expect_numbers(PORT_SLOTS);
	assert_int_equal(port_reply(sender, 0, port_id(receiver), &answer),
			 PORT_ANSWERED);
	assert_int_equal(answer, 7);
}

/* What a sender does while this receiver is stopped inside a packet. */
static uint8_t stall(void *arg, const struct packet *packet, payload_t payload)
{
	if (!packet->imm) {
		assert_false(port_recall(sender, 0, port_id(receiver)));
		assert_true(port_recall(sender, 5, port_id(receiver)));
		send_number(3, 1);
		send_number(5, 2);
	}
	return note(arg, packet, payload);
}

static void order_survives_a_recall(void **state)
{
	send_number(0, 0);
	send_number(5, 1);
	assert_true(port_receive(receiver, stall, NULL, 0));
	expect_numbers(3);
}

static void packet_longer_than_its_slots(void **state)
{
	struct packet packet = { .length = PORT_SLOT_SIZE + 1 };
	uint8_t answer;

	port_send(sender, PORT_SLOTS - 1, port_id(receiver), &packet);
	expect_numbers(0);
	assert_int_equal(
		port_reply(sender, PORT_SLOTS - 1, port_id(receiver), &answer),
		PORT_ANSWERED);
	assert_int_equal(answer, PORT_NO_SENSE);
}

static uint32_t next_free_index(void)
{
	struct port *port = port_open(fabric);
	uint32_t index;

	assert_non_null(port);
	index = port_index(port_id(port));
	port_close(port);
	return index;
}

static void death_between_posting_and_ringing(void **state)
{
	uint32_t index = port_index(port_id(sender));

	send_number(0, 0);
	fabric->shared->ports[port_index(port_id(receiver))].inbox[index] = 0;
	port_close(sender);
	sender = NULL;
	assert_int_not_equal(next_free_index(), index);
	expect_numbers(1);
	assert_non_null(sender = port_open(fabric));
	assert_int_equal(port_index(port_id(sender)), index);
}

/* A child whose port's thread ends while another thread is inside a packet. */
static struct {
	int pipe[2];
	pthread_t thread;
	sem_t opened, claimed;
	struct port *port;
} child;

static void *hold_port(void *arg)
{
	child.port = port_open(fabric);
	sem_post(&child.opened);
	sem_wait(&child.claimed);
	return NULL;
}

static void tell_parent(void)
{
	uint32_t id = port_id(child.port);

	if (write(child.pipe[1], &id, sizeof(id)) < 0)
		abort();
}

static uint8_t linger(void *arg, const struct packet *packet, payload_t payload)
{
	sem_post(&child.claimed);
	pthread_join(child.thread, NULL);
	tell_parent();
	return pause();
}

static _Noreturn void run_child(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sem_init(&child.opened, 0, 0);
	sem_init(&child.claimed, 0, 0);
	pthread_create(&child.thread, NULL, hold_port, NULL);
	sem_wait(&child.opened);
	tell_parent();
	for (;; usleep(100))
		port_receive(child.port, linger, NULL, 0);
}

static void slots_wait_for_the_last_thread(void **state)
{
	enum port_reply while_dying;
	uint32_t id, offered;
	uint8_t answer;
	pid_t pid;

	assert_int_equal(pipe(child.pipe), 0);
	pid = fork();
	if (!pid)
		run_child();
	close(child.pipe[1]);
	assert_int_equal(read(child.pipe[0], &id, sizeof(id)), sizeof(id));
	port_send(sender, 0, id, &(struct packet){});
	assert_int_equal(read(child.pipe[0], &id, sizeof(id)), sizeof(id));
	assert_false(port_alive(fabric, id));
	while_dying = port_reply(sender, 0, id, &answer);
	offered = next_free_index();
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);

	assert_int_equal(while_dying, PORT_PENDING);
	assert_int_not_equal(offered, port_index(id));
	assert_int_equal(port_reply(sender, 0, id, &answer), PORT_GONE);
	assert_int_equal(next_free_index(), port_index(id));
}

int main(void)
{
#define TEST(f) cmocka_unit_test_setup_teardown(f, open_fabric, close_fabric)
	const struct CMUnitTest tests[] = {
		TEST(order_does_not_depend_on_slots),
		TEST(order_survives_a_recall),
		TEST(packet_longer_than_its_slots),
		TEST(death_between_posting_and_ringing),
		TEST(slots_wait_for_the_last_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
