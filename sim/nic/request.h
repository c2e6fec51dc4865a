/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A send-queue request inside the card, from its fetch to its completion. */
#ifndef NIC_REQUEST_H
#define NIC_REQUEST_H

#include "nic/fate.h"
#include "nic/trace.h"
#include "os/tree.h"

struct lane;
struct parcel;

/* How far a request has come, in the lanes and the sender. */
struct journey {
	struct fate fate;
	struct losses losses;
	struct tree_node timer; /* while it has no route */
	uint32_t port; /* the target's */
	struct lane *lane;
	TAILQ_ENTRY(request) in_lane; /* while is_queued */
	struct parcel *final_parcel; /* while that is away */
	uint32_t sent, answered; /* bytes */
	uint32_t parcels; /* that are away; they keep the request allocated */
	bool is_queued;
	bool is_unsent; /* counted as waiting for room on the wire */
	bool turns_first; /* or else its last packet takes its turn */
	bool must_restart; /* its target has died */
	bool is_doomed; /* its target will never answer */
};

struct request {
	TAILQ_ENTRY(request) entry; /* in its QP's queue, or among the spare */
	struct qp *qp; /* NULL once it has left that queue */
	struct ah *ah; /* set while it counts on that and on its regions */
	bool has_ended, has_checksum;
	uint8_t status;
	struct journey journey;
	uint64_t checksum;
	struct work work;
};

TAILQ_HEAD(request_list, request);

struct send_queue {
	struct request_list requests; /* as they were posted */
	uint32_t outstanding;
	uint32_t unsent;
};

struct requests {
	struct sq_rules rules;
	struct trace *trace;
	struct request_list spare;
	struct send_queue queues[FABRIC_MAX_QPS]; /* by the QP's index */
};

/* Declares `request`, which the body may end. */
#define FOR_EACH_REQUEST(all, qp)                                       \
	for (struct request *request =                                  \
		     TAILQ_FIRST(&(all)->queues[(qp)->index].requests), \
			    *next_;                                     \
	     request && (next_ = request_next_live(request), true);     \
	     request = next_)

/* Ending a request may take those after it that have ended with it. */
static inline struct request *request_next_live(struct request *request)
{
	do
		request = TAILQ_NEXT(request, entry);
	while (request && request->has_ended);
	return request;
}

void requests_init(struct requests *requests, struct sq_rules rules,
		   struct trace *trace);
void requests_close(struct requests *requests);

/*
 * Takes the QP's next descriptor. Gives the request, or NULL if that has failed
 * at once. Returns false, and takes nothing, if there is no memory.
 */
bool request_take(struct requests *requests, struct qp *qp,
		  struct request **taken);
/* @rule says what went wrong, or is NULL. With status 0, it was dropped. */
void request_complete(struct requests *requests, struct request *request,
		      uint8_t status, const char *rule);
/* Empties a QP's queue. With @flush, as by qp_flush() at @due. */
void requests_forget(struct requests *requests, struct qp *qp, bool flush,
		     uint64_t due);
/* Frees one that has left its queue, unless it still has parcels away. */
void request_release(struct requests *requests, struct request *request);

bool request_uses_key(const struct request *request, uint32_t key);
/*
 * Moves that part of its local bytes. Returns the rule that stops it, or NULL.
 */
const char *request_dma(const struct requests *requests,
			const struct request *request, uint32_t offset,
			uint32_t length, void *bytes);

#endif
