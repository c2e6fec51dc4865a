/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A test program is a table of scenarios. Each runs in a process of its own,
 * on a simulated host of its own, under --check. It passes only if the wanted
 * provider drove the card, traffic crossed it, and the card had no complaint.
 *
 * tests/card also runs those marked ON_CARD on a machine's own card. They must
 * call nothing of efasim.h, and not expect the card to be done at any moment.
 */
#ifndef SCENARIO_H
#define SCENARIO_H

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "efa_io.h"
#include "efasim.h"
#include "lib/rig.h"

#include <cmocka.h>

/* An older libibverbs cannot put a CQ in a dma-buf. */
#define HAS_DMABUF_CQ (RELEASE >= 59)

enum scenario_flags {
	OURS_ONLY = 1 << 0,
	STOCK_65 = 1 << 1, /* an older stock provider lacks what it needs */
	VARIANTS = 1 << 2, /* both interfaces, each with and without locks */
	IDLE = 1 << 3, /* sends nothing */
	SEEDED = 1 << 4, /* its outcomes are equal only under equal options */
	ON_CARD = 1 << 5,
	/* The same, if the card has that feature */
	IF_READ = ON_CARD | 1 << 6,
	IF_WRITE = ON_CARD | 1 << 7,
	IF_EVENTS = ON_CARD | 1 << 8,
	IF_WIDE = ON_CARD | 1 << 9,
	IF_UNSOLICITED = ON_CARD | 1 << 10,
	IF_SCATTER = ON_CARD | 1 << 11,
	/* Ours rests on something about the card that stock does not. */
	UNVERIFIED = ON_CARD | 1 << 12,
};

struct scenario {
	const char *name;
	void (*run)(void);
	unsigned int flags;
	const char *hosts; /* efasim's options; after each '|', another run's */
	void (*peer)(void); /* runs meanwhile on a second host */
};

/* Ends with SCENARIOS_END. */
extern const struct scenario scenarios[];
/* clang-format off */
#define SCENARIO(function, ...) { #function, function, .flags = __VA_ARGS__ }
#define SCENARIOS_END { NULL }
/* clang-format on */

/* Two sub-CQs; a batch limit; 64-bit ids and wide descriptors. */
#define GENERATIONS "--model 0xefa0|--model 0xefa1|--model 0xefa4"
#define NEWEST "--model 0xefa4"
#define BOTH_ID_WIDTHS "--model 0xefa2|--model 0xefa4"

/* What a scenario tells the runner, as lines on its stdout. */
#define TOLD_PASSED "> passed"
#define TOLD_SIGNAL "> signal "
#define TOLD_SAYS "> says "
#define TOLD_OUTCOME "> outcome "

/* Runs a scenario, or its peer, in this process. Returns the exit status. */
int play(const struct scenario *scenario, bool as_peer);

extern bool on_stock;
/* The card is the machine's own, and runs by itself. */
extern bool on_card;
/* Where the providers differ on purpose. */
#define DIFFER(ours, stock) (on_stock ? (stock) : (ours))
/* The stock provider must now die of @signal; SPINS if it loops for ever. */
void stock_dies_of(int signal);
#define SPINS SIGVTALRM

/* One line of stderr must match; under --quiet none, unless it is misuse. */
void card_says(const char *regex);
void provider_says(const char *regex);
/* The card must have found new misuse since the last call. */
void expect_misuse(void);

/* Fixtures, which are closed when the scenario ends. */
struct rig_card *the_card(void);
struct rig_card *open_card(int index);
struct rig_ep *open_endpoint(struct rig_card *card, struct rig_ep_attr attr);
struct ibv_comp_channel *open_channel(void);
void open_pair(struct rig_ep_attr tx_attr, struct rig_ep_attr rx_attr);
void close_fixtures(void);
void link_up(struct rig_ep *a, struct rig_ep *b);

/* What open_endpoint() adds to the attributes, in a scenario with VARIANTS. */
extern struct rig_ep_attr variant;
/* The two ends that open_pair() has connected. */
extern struct rig_ep *tx, *rx;

/* clang-format off */
#define ATTR(...) ((struct rig_ep_attr){ __VA_ARGS__ })
/* clang-format on */
#define ENDPOINT(...) open_endpoint(the_card(), ATTR(__VA_ARGS__))
#define PAIR(...) open_pair(ATTR(__VA_ARGS__), ATTR(__VA_ARGS__))

/* Between a scenario and its peer. */
void connect_to_peer(struct rig_ep *ep);
void meet_peer(void);
void await_peer_exit(void);

/* Steps that must succeed. */
void post(struct rig_ep *ep, struct rig_wr wr);
void post_send(struct rig_ep *ep, uint64_t id, uint32_t length);
/* Numbered from @first, each with a SLOT-byte buffer of its own. */
void post_sends(struct rig_ep *ep, uint64_t first, int count);
void post_recvs(struct rig_ep *ep, uint64_t first, int count);
void post_recv(struct rig_ep *ep, uint64_t id, uint32_t length);
enum {
	SLOT = 64
};
size_t slot_offset(uint64_t id);
/* Passes @count messages and reaps them, which shows that both ends work. */
void pass_messages(struct rig_ep *from, struct rig_ep *to, int count);
void restart(struct rig_ep *ep, int rnr_retry);
struct ibv_cq *cq_of(const struct rig_ep *ep);
struct efadv_wq_attr send_queue_of(const struct rig_ep *ep);
struct efadv_wq_attr recv_queue_of(const struct rig_ep *ep);
/* An unlinked file, which the simulator takes for a dma-buf, and its pages. */
int open_dmabuf(size_t size, uint8_t **pages);

/* Waits for an event of the endpoint's CQ, acknowledges it, and gives its
 * cq_context. */
void *take_event(struct rig_ep *ep);

int try_post(struct rig_ep *ep, struct rig_wr wr);
int poll_now(struct rig_ep *ep, int count, struct ibv_wc *wc);

/* The next completion is this one. @status is the card's, not that of verbs. */
struct ibv_wc expect(struct rig_ep *ep, uint64_t id, unsigned int status);
/* The next @count are these, once each. Returns whether they came in order. */
bool expect_all(struct rig_ep *ep, uint64_t first, int count,
		unsigned int status);
void expect_nothing(struct rig_ep *ep);
void expect_filled(const void *data, size_t length, uint8_t byte);
/* Waits for a counter of the card to reach @least. */
void await_counter(const char *name, int64_t least);

/* @call returns NULL and sets errno to @err. */
#define expect_null(call, err)                \
	do {                                  \
		errno = 0;                    \
		assert_null(call);            \
		assert_int_equal(errno, err); \
	} while (0)

#endif
