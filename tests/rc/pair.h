/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A cmocka program's fixture: two sides, closed after each test. */
#ifndef RC_PAIR_H
#define RC_PAIR_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "rc/side.h"

static struct side a, b;

static inline void open_pair(struct side_attr attr)
{
	side_open_pair(&a, &b, attr);
}

static inline int close_pair(void **state)
{
	if (a.context)
		side_close(&a);
	if (b.context)
		side_close(&b);
	a = b = (struct side){};
	return 0;
}

#define PAIR_TEST(test) cmocka_unit_test_teardown(test, close_pair)

static inline void take_cq_event(const struct side *side,
				 struct ibv_cq_ex *from)
{
	struct ibv_cq *cq;
	void *unused;

	assert_true(is_readable(side->channel->fd, PATIENCE_MS));
	assert_int_equal(ibv_get_cq_event(side->channel, &cq, &unused), 0);
	assert_ptr_equal(cq, from);
	ibv_ack_cq_events(cq, 1);
}

/* One checked message from @from to @to */
static inline void assert_works(const struct side *from, const struct side *to)
{
	static uint64_t calls;

	rig_fill(from->mem, 1000, ++calls);
	side_receive(to, 77, 1000, 1000);
	side_do(from, IBV_WR_SEND, 78, 0, 0, 1000);
	side_sent(from, 78, IBV_WC_SUCCESS);
	side_received(to, 77, IBV_WC_SUCCESS);
	assert_memory_equal(to->mem + 1000, from->mem, 1000);
}

#endif
