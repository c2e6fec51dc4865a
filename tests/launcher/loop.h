/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An endpoint that sends to itself, as a cmocka fixture. */
#ifndef LAUNCHER_LOOP_H
#define LAUNCHER_LOOP_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "efasim.h"
#include "lib/rig.h"

struct loop {
	struct rig_card card;
	struct rig_ep ep;
};

static inline void loop_connect(struct rig_ep *ep, struct rig_card *card,
				struct rig_ep_attr attr)
{
	rig_ep_open(ep, card, &attr);
	rig_ep_connect(ep, rig_ep_address(ep));
}

static inline void loop_open(struct loop *loop)
{
	rig_card_open(&loop->card, 0);
	loop_connect(&loop->ep, &loop->card,
		     (struct rig_ep_attr){ .extended = true });
}

static inline void loop_close(struct loop *loop)
{
	rig_ep_close(&loop->ep);
	rig_card_close(&loop->card);
}

/* Sends a message round. It ends the process on failure, so a child can too. */
static inline void loop_exchange(const struct rig_ep *ep)
{
	struct rig_wr wr = rig_wr(ep, IBV_WR_SEND, 1, 0, 100);
	static uint64_t seed;
	struct ibv_wc wc[2];

	rig_fill(ep->mem, 100, ++seed);
	RIG_MUST(!rig_post_recv(ep, 2, 4096, 100));
	RIG_MUST(!rig_post(ep, &wr, 1, NULL));
	rig_wait(ep, 2, wc);
	RIG_MUST(!wc[0].status && !wc[1].status);
	RIG_MUST(!memcmp(ep->mem, ep->mem + 4096, 100));
}

static inline int loop_setup(void **state)
{
	static struct loop loop;

	loop_open(&loop);
	*state = &loop;
	return 0;
}

static inline int loop_teardown(void **state)
{
	loop_exchange(&((struct loop *)*state)->ep);
	loop_close(*state);
	return 0;
}

/* Whatever the test does, the endpoint must work afterwards. */
#define LOOP_TEST(test) \
	cmocka_unit_test_setup_teardown(test, loop_setup, loop_teardown)

#endif
