/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The engine: what all RC objects of a context share.
 *
 * It carries RC queue pairs over SRD queue pairs, whose completions come to
 * hardware CQs of its own. Progress is taking those in and acting on them. The
 * caller's polls make progress, and a thread does while nobody polls.
 *
 * engine->lock guards every field in this folder that does not say otherwise,
 * and every function expects it held unless it is a verb or says otherwise.
 * The order of locks is: engine->control, a QP's batch lock or a CQ's poll
 * lock, engine->lock, and then those of the native queues. Posts and polls
 * enter the kernel through syscall(), where their thread cannot be cancelled.
 */
#ifndef EFA_RC_ENGINE_H
#define EFA_RC_ENGINE_H

#include <ccan/list.h>

#include "../qp.h"

#define RC_MICROSECOND 1000ULL
#define RC_MILLISECOND 1000000ULL
/* The longest that anything waits for the card, as when a peer is stopped */
#define RC_LONGEST_WAIT (1000 * RC_MILLISECOND)

enum {
	RC_MAX_SGE = 8,
	RC_MAX_INLINE = 512,
	RC_MAX_DEPTH = 1 << 15,
	RC_MAX_RD_ATOMIC = 16,
	RC_MAX_HARDWARE_CQS = 64,
	RC_KEY_CACHE = 64,
};

/* A lock that is held only briefly as a rule, but whose waiters can sleep. */
struct rc_lock {
	atomic_uchar held;
};

/* Registered regions, by one of their two keys. See region.c. */
struct rc_keys {
	void *tree; /* for tsearch() */
	struct rc_key *cache[RC_KEY_CACHE];
};

struct rc_engine {
	struct rc_lock lock;
	/* For control verbs that must not overlap, across their commands */
	pthread_mutex_t control;

	/* Constant */
	struct efa_context *ctx;
	bool relaxed;
	uint32_t mtu;
	uint8_t read_kind; /* as struct rc_greeting has it */
	/* The context with the kernel's async_fd, for commands that name it */
	struct verbs_context for_kernel;
	int async_fd; /* our end of the socket that the caller reads */
	int wake_fd;
	struct ibv_comp_channel *channel; /* NULL if the card has no events */
	pthread_t thread;

	struct list_head qps;
	struct list_head busy_qps; /* those with work to catch up on */
	struct rc_keys lkeys, rkeys;

	/* Appended to under control, and read without a lock */
	struct ibv_cq *cqs[RC_MAX_HARDWARE_CQS];
	atomic_uint cq_count;
	uint32_t cq_users[RC_MAX_HARDWARE_CQS]; /* under control */
	struct rc_bells *bells; /* set once, under control */

	/* See thread.c. */
	atomic_bool is_polled; /* no lock */
	uint32_t armed_cqs; /* of the caller's */
	bool is_armed; /* every hardware CQ is */
	bool is_ticking; /* the thread wakes regularly, to run the timers */
	bool has_waited; /* a QP has needed them since the last tick */
	bool is_stopping;
	bool is_forked; /* this is a child's copy, and does nothing */
	struct list_node link; /* among all engines, under their mutex */
};

static inline struct rc_engine *to_rc_engine(struct ibv_context *context)
{
	return to_efa_context(context)->rc;
}

void rc_lock_slowly(struct rc_lock *lock);

EFA_INLINE void rc_lock(struct rc_engine *engine)
{
	if (unlikely(atomic_exchange_explicit(&engine->lock.held, 1,
					      memory_order_acquire)))
		rc_lock_slowly(&engine->lock);
}

EFA_INLINE void rc_unlock(struct rc_engine *engine)
{
	efa_store_release(&engine->lock.held, 0);
}

/* Whether count @a lies beyond count @b, when both may have wrapped. */
EFA_INLINE bool rc_after(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) > 0;
}

/* Whether @count lies beyond @from, and not beyond @to. It may be very old. */
EFA_INLINE bool rc_within(uint32_t count, uint32_t from, uint32_t to)
{
	return count - from - 1 < to - from;
}

#define RC_NO_LIDS \
	"EFA has no LIDs; give the peer's GID, with is_global set and GID index 0"

#define rc_refuse(engine, err, ...) efa_refuse((engine)->ctx, err, __VA_ARGS__)

/* switch.c. A line on stderr, for what no verb's result can explain. */
__attribute__((format(printf, 2, 3))) void rc_complain(struct efa_context *ctx,
						       const char *format, ...);

/* engine.c */
/* Needs no lock. A false may be out of date, as for any poll. */
bool rc_has_completions(struct rc_engine *engine);
/* Takes in the card's completions, and lists their QPs as busy. */
void rc_collect(struct rc_engine *engine);
/* The same, and then advances those QPs. */
void rc_progress(struct rc_engine *engine);
/* Lets go of the lock for a moment, and then makes progress. */
void rc_pause(struct rc_engine *engine);
/* Asks for an event at the next completion, and misses none before it. */
void rc_arm(struct rc_engine *engine);
/* Under control only: a hardware CQ with room for one more QP, or NULL. */
struct ibv_cq *rc_claim_cq(struct rc_engine *engine);
void rc_release_cq(struct rc_engine *engine, struct ibv_cq *cq);

/* link.c. Takes a UD or SRD QP from RESET to RTS; needs no lock. */
int rc_native_start(struct ibv_qp *qp, uint32_t qkey);

/* thread.c. None needs the lock, and the first two must not have it. */
int rc_thread_start(struct rc_engine *engine);
void rc_thread_stop(struct rc_engine *engine);
void rc_thread_wake(struct rc_engine *engine);
uint64_t rc_now(void);
void rc_nap(uint64_t ns);

/* A QP waits for something that may never come, so the timers must run. */
EFA_INLINE void rc_thread_watch(struct rc_engine *engine)
{
	engine->has_waited = true;
	if (unlikely(!engine->is_ticking)) {
		engine->is_ticking = true;
		rc_thread_wake(engine);
	}
}

/* async.c. Only the first runs under the lock. */
/* Counts it in @raised, unless the caller's socket is full. */
void rc_async_raise(struct rc_engine *engine, void *element,
		    enum ibv_event_type type, uint32_t *raised);
/* Gets the kernel's descriptor, whose place rc_async_open() then takes. */
int rc_async_prepare(struct ibv_context *context);
int rc_async_open(struct rc_engine *engine);
void rc_async_close(struct rc_engine *engine);
/* Passes one of the kernel's events on. False once there can be no more. */
bool rc_async_forward(struct rc_engine *engine);
/* Takes back the unread events of @element, and returns how many. */
uint32_t rc_async_withdraw(struct rc_engine *engine, const void *element);
/* Until each event that a QP or SRQ has @raised is withdrawn or acknowledged */
#define rc_async_finish(engine, object, raised)                               \
	do {                                                                  \
		uint32_t read_ = (raised);                                    \
                                                                              \
		read_ -= read_ ? rc_async_withdraw(engine, object) : 0;       \
		pthread_mutex_lock(&(object)->mutex);                         \
		while ((object)->events_completed != read_)                   \
			pthread_cond_wait(&(object)->cond, &(object)->mutex); \
		pthread_mutex_unlock(&(object)->mutex);                       \
	} while (0)

/* Each object's file fills in its own verbs, in front of the native ones. */
extern const struct verbs_context_ops rc_cq_ops, rc_post_ops, rc_qp_ops,
	rc_receive_ops, rc_region_ops, rc_transition_ops;

#endif
