/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The card's insides. nic->lock guards every field here that does not say
 * otherwise, and every function here expects it held.
 *
 * A send descriptor becomes a request in sq.c, crosses the wire through
 * transport.c, and is served at the other end by responder.c and rq.c.
 * progress.c decides who runs all that, and when.
 */
#ifndef NIC_CARD_H
#define NIC_CARD_H

#include <pthread.h>
#include <semaphore.h>
#include <sys/queue.h>

#include "efa_io.h"
#include "fabric/port.h"
#include "nic/nic.h"
#include "nic/table.h"
#include "nic/verdict.h"

#define MICROSECOND 1000ULL
#define MILLISECOND 1000000ULL

enum {
	AH_BUCKETS = 256,
	DEAD_KEYS = 64,
	MAX_RX_SGE = 16,
	RNR_RETRY_FOREVER = 7,
	/* A doorbell region has a page for each kind of queue. */
	UAR_SQ_PAGE = 0,
	UAR_RQ_PAGE = 4096,
	UAR_CQ_PAGE = 8192,
};

struct nic_host {
	struct nic_config config;
	struct fabric *fabric;
};

struct uar {
	LIST_ENTRY(uar) link; /* in nic->busy_uars, while it has QPs */
	uint8_t *doorbells;
	uint32_t cqs, qps;
	uint32_t sq_limit; /* send doorbells from here on were never used */
	uint32_t sq_seen[FABRIC_MAX_QPS];
};

struct pd {
	uint32_t users;
};

struct mr {
	struct nic_mr_attr attr;
	uint32_t key;
};

struct ah {
	LIST_ENTRY(ah) link;
	uint8_t gid[16];
	uint32_t users;
	uint16_t pdn, ahn;
	bool was_heard; /* its host answered, and another has taken its slot */
};

struct nic_cq {
	struct nic *nic;
	LIST_ENTRY(nic_cq) link; /* in nic->event_cqs, if it has events */
	struct nic_cq_attr attr;
	_Atomic uint32_t *doorbell; /* or NULL */
	_Atomic uint64_t produced; /* also read without the lock */
	/* What the program has polled at least, and how many are polling. */
	_Atomic uint64_t polled; /* no lock */
	_Atomic uint32_t pollers; /* no lock */
	uint32_t users;
	uint32_t events;
	uint64_t announced; /* produced, at the latest event */
	uint16_t cqn;
	uint16_t next_sub_cq;
	bool armed, overflowed;
	uint32_t sub_produced[];
};

/* A completion of a destroyed QP, which --fault flush has yet to let out. */
struct late_entry {
	TAILQ_ENTRY(late_entry) link; /* in nic->late_entries */
	struct nic_cq *cq;
	uint64_t due;
	uint16_t sub_cq;
	struct efa_io_cqe cqe;
};

struct event_counter {
	void *cell;
	uint64_t value;
	uint32_t users;
};

TAILQ_HEAD(request_list, request);

struct qp_stats {
	uint64_t requests[3]; /* by enum efa_io_op */
	uint64_t receives, tx_bytes, rx_bytes, retries, errors;
	bool reported;
};

struct qp {
	struct nic_qp_attr attr;
	struct nic_qp_params params;
	struct uar *uar;
	struct nic_cq *send_cq, *recv_cq;
	uint32_t index; /* in nic->qps, and among the doorbells */
	uint32_t wqe_size;
	uint16_t qpn, send_sub_cq, recv_sub_cq;
	uint32_t sq_fetched, sq_outstanding, rq_fetched;
	/* Stock keeps its phase over RESET; the card follows, once. */
	bool may_skew, skew;
	/* What seeded choices depend on. RESET does not rewind the counts. */
	uint64_t ordinal, requests, arrivals;
	uint64_t last_receive;
	/* Fetched and not yet sent on their way, in the order that they go. */
	struct request_list held;
	LIST_ENTRY(qp) holding_link; /* in nic->holding, while is_holding */
	bool is_holding;
	uint32_t released; /* outstanding, and past that list */
	uint64_t held_since;
	struct event_counter *counters[NIC_COUNT_OPS][2]; /* [1] is errors */
	struct qp_stats stats;
};

struct request {
	TAILQ_ENTRY(request) all_link; /* in nic->requests or nic->spare */
	/* Where it waits: qp->held, nic->timed, a peer's queue, or nowhere. */
	TAILQ_ENTRY(request) link;
	struct request_list *list;
	struct qp *qp;
	struct efa_io_tx_wqe wqe;
	enum efa_io_op op;
	uint32_t length;
	uint8_t gid[16];
	uint64_t serial; /* differs from all that this port's slot ever sent */
	uint64_t number; /* of the QP's requests, from 1 */
	uint64_t turn; /* leaves qp->held when that request has been fetched */
	uint64_t due; /* on nic->timed */
	uint64_t first_loss;
	uint64_t checksum;
	struct fabric_card *card; /* the target's */
	uint32_t port; /* the target's */
	uint32_t sent, on_wire; /* bytes, and packets not yet answered */
	uint32_t draws, losses, rnr_retries;
	bool is_released, all_sent, has_checksum;
};

/* A packet on the wire. Its request is NULL once nobody awaits the answer. */
struct flight {
	struct request *request;
	uint64_t since;
	uint32_t port;
	uint32_t offset, length;
	uint8_t slots;
};

struct failures;

struct peer {
	struct failures *failures; /* of its requests to us, or NULL */
	struct request_list queue;
	TAILQ_ENTRY(peer) link; /* in nic->busy_peers, while is_busy */
	uint8_t slots; /* that it has on loan */
	bool is_busy;
	bool stalled; /* its process is stopped */
};

struct report;
struct trace;

struct nic {
	pthread_mutex_t lock;
	/* Constant */
	struct nic_host *host;
	const struct nic_config *config;
	const struct nic_model *model;
	struct fabric_card *card;
	struct nic_callbacks callbacks;
	uint32_t device;
	uint8_t gid[16];
	struct report *report; /* with a lock of its own */

	struct trace *trace; /* or NULL */
	struct nic_faults faults;
	efasim_tap_fn *tap;
	void *tap_arg;

	struct table uars, pds, mrs, ahs, cqs, event_counters;
	struct qp *qps[FABRIC_MAX_QPS];
	LIST_HEAD(, ah) ah_buckets[AH_BUCKETS];
	LIST_HEAD(, uar) busy_uars;
	LIST_HEAD(, nic_cq) event_cqs;
	LIST_HEAD(, qp) holding;
	TAILQ_HEAD(, late_entry) late_entries;
	uint64_t qps_created;
	uint64_t registered; /* bytes */
	uint32_t *key_tags; /* the latest of each region number, or 0 */
	uint32_t mrs_destroyed;
	uint32_t dead_keys[DEAD_KEYS]; /* the latest, to name a misuse */
	uint32_t armed_cqs;

	struct port *port; /* from the first QP on; then constant */
	struct request_list requests, spare, timed;
	uint64_t serial; /* starts from the clock, above any earlier port's */
	uint64_t next_due;
	TAILQ_HEAD(, peer) busy_peers;
	uint64_t busy_slots, first_slots; /* bit masks */
	struct flight flights[PORT_SLOTS]; /* by first slot */
	struct peer peers[FABRIC_MAX_PORTS];
	uint32_t heard[FABRIC_MAX_HOSTS]; /* the generation that has answered */

	pthread_t thread;
	sem_t thread_started;
	int thread_errno;
	bool closing, unplug_reported;
	_Atomic bool stopped; /* also read without the lock */
	bool posts_are_seen;
	uint64_t now; /* of the current step or command */
	uint64_t last_call, last_work, attended_until, hold_again_at;
};

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline bool is_power_of_2(uint64_t n)
{
	return n && !(n & (n - 1));
}

static inline uint64_t time_after(uint64_t start, uint64_t delay)
{
	return delay == NIC_NEVER ? NIC_NEVER : start + delay;
}

static inline void count(struct nic *nic, enum nic_counter counter,
			 uint64_t amount)
{
	atomic_fetch_add_explicit(&nic->card->counters[counter], amount,
				  memory_order_relaxed);
}

/* How many packets the real wire would need for that many bytes. */
static inline uint64_t wire_packets(const struct nic *nic, uint32_t length)
{
	return length > nic->model->mtu ? (length - 1) / nic->model->mtu + 1 :
					  1;
}

static inline bool card_is_cut_off(const struct fabric_card *card, uint64_t now)
{
	return (now >= card->cut_from && now < card->cut_until) ||
	       now >= card->unplugged_at;
}

static inline _Atomic uint32_t *qp_doorbell(const struct qp *qp, size_t page)
{
	return (_Atomic uint32_t *)(qp->uar->doorbells + page) + qp->index;
}

static inline struct peer *peer_of(struct nic *nic, uint32_t port)
{
	return &nic->peers[port_index(port)];
}

static inline void tap(struct nic *nic, enum efasim_tap_kind kind,
		       const struct qp *qp, void *bytes, size_t length)
{
	if (nic->tap)
		nic->tap(nic->tap_arg, kind, qp->qpn, bytes, length);
}

/* host.c */
/* A process may outlive its host, whose cards are then another host's. */
bool host_is_up(const struct nic_host *host);
struct fabric_card *host_card(const struct nic_host *host, uint32_t device);
void host_schedule_cut(struct fabric_card *card,
		       const struct nic_faults *faults, uint64_t start);

/* nic.c */
void card_lock(struct nic *nic);
/* Returns @ret, so that an operation can end in one line. */
int card_unlock(struct nic *nic, int ret);
/* Runs @call under the lock. An unplugged card only lets objects go. */
#define CLEANUP_COMMAND(nic, call) (card_lock(nic), card_unlock(nic, call))
#define COMMAND(nic, call) \
	CLEANUP_COMMAND(nic, nic_is_unplugged(nic) ? EIO : (call))
/* Explains why, and returns @err. */
#define REFUSE(nic, err, ...) (nic_explain(nic, __VA_ARGS__), err)
/* Allocates a zeroed object of @size, numbers it, or explains the limit. */
void *card_new(struct nic *nic, struct table *table, size_t size,
	       const char *limit_key, uint32_t limit, uint32_t *number);
void card_delete(struct table *table, uint32_t number);

/* mr.c */
enum mr_problem {
	MR_FINE,
	MR_BAD_KEY,
	MR_BAD_RANGE,
	MR_BAD_RIGHTS,
	MR_UNMAPPED,
};

enum dma_direction {
	DMA_FROM_MEMORY,
	DMA_TO_MEMORY
};

extern const char *const mr_local_problems[];
enum mr_problem mr_check(struct nic *nic, const struct qp *qp,
			 const struct efa_io_buf *buf, unsigned int access);
/* Moves bytes [offset, offset + length) of a list of buffers. */
enum mr_problem mr_dma(struct nic *nic, const struct qp *qp,
		       const struct efa_io_buf *bufs, unsigned int access,
		       uint32_t offset, uint32_t length, payload_t payload,
		       enum dma_direction direction);

/* ah.c */
uint16_t ah_find(struct nic *nic, uint16_t pdn, const uint8_t gid[16]);
/* Whether a host has ever been heard from decides the status of a timeout. */
void ah_note_heard(struct nic *nic, const uint8_t gid[16]);
bool ah_was_heard(struct nic *nic, uint16_t ahn);

/* cq.c */
void cq_push(struct nic *nic, struct qp *qp, struct efa_io_cqe *cqe);
/* For a request of a QP that is being destroyed. */
void cq_flush(struct nic *nic, struct qp *qp, struct efa_io_cqe *cqe);
bool cq_write_late_entries(struct nic *nic);
/* Those of @cq, or with NULL all of them. */
void cq_drop_late_entries(struct nic *nic, const struct nic_cq *cq);
void cq_scan_doorbells(struct nic *nic);
void cq_check_overflow(struct nic_cq *cq);

/* qp.c */
/* Where a card keeps that QP number, or FABRIC_MAX_QPS if it cannot exist. */
uint32_t qp_index(const struct fabric_card *card, uint16_t qpn);
struct qp *qp_find(struct nic *nic, uint16_t qpn);
void qp_destroy(struct nic *nic, struct qp *qp);

/* counter.c */
void counter_count(struct nic *nic, struct qp *qp, enum nic_count_op op,
		   bool error);

/* sq.c */
bool sq_scan_doorbells(struct nic *nic, bool saw_every_doorbell);
void sq_fetch(struct nic *nic, struct qp *qp);
/* Sends on what was held back for reordering at or before @since. */
bool sq_release(struct nic *nic, uint64_t since);

/* request.c */
struct request *request_new(struct nic *nic, struct qp *qp);
void request_wait_on(struct request *request, struct request_list *list);
void request_forget(struct nic *nic, struct request *request);
struct efa_io_cqe request_entry(const struct request *request, uint8_t status);
/* @rule says what went wrong, or is NULL. With status 0, it was dropped. */
void request_complete(struct nic *nic, struct request *request, uint8_t status,
		      const char *rule);
/* The local buffers, and how many. An inline request has none. */
const struct efa_io_buf *request_buffers(const struct request *request,
					 unsigned int *count);
void request_watch_buffers(struct nic *nic, struct request *request);
/* A number in [0, 1) that depends only on the seed and these. */
double seeded_choice(const struct nic *nic, const struct qp *qp, uint64_t n,
		     uint32_t draw);
double request_choice(const struct nic *nic, struct request *request);

/* Declares `request`, which the body may remove from the list. */
#define FOR_EACH_REQUEST_SAFE(list, field)                          \
	for (struct request *request = TAILQ_FIRST(list), *next_;   \
	     request && (next_ = TAILQ_NEXT(request, field), true); \
	     request = next_)

/* flight.c */
/* Declares `slot`, the first of each packet on the wire. */
#define FOR_EACH_FLIGHT(nic)                                 \
	for (uint64_t left_ = (nic)->first_slots, slot;      \
	     left_ && (slot = __builtin_ctzll(left_), true); \
	     left_ &= left_ - 1)

/* Whether one more stalled peer can have a slot, to show when it goes on. */
bool flight_may_probe(struct nic *nic);
/* Finds up to @slots free slots in a row. */
bool flight_find_slots(struct nic *nic, const struct peer *peer,
		       unsigned int *first, unsigned int *slots);
void flight_begin(struct nic *nic, struct request *request, unsigned int slot,
		  unsigned int slots, uint32_t length);
/* Frees a packet's slots, and returns its request, if that still waits. */
struct request *flight_end(struct nic *nic, unsigned int slot);
void flight_abandon(struct nic *nic, struct request *request);

/* transport.c */
void transport_start(struct nic *nic, struct request *request);
bool transport_run_timers(struct nic *nic);
bool transport_transmit(struct nic *nic);
bool transport_collect(struct nic *nic);

/* responder.c */
bool responder_serve(struct nic *nic);

/* rq.c */
bool rq_is_empty(struct nic *nic, struct qp *qp);
/* Completes a send, or a write's immediate, and uses up its receive if any. */
enum verdict rq_deliver(struct nic *nic, struct qp *qp,
			const struct packet *packet, payload_t payload);
void rq_flush(struct nic *nic, struct qp *qp);
void rq_flush_at_destroy(struct nic *nic, struct qp *qp);

/* progress.c */
int progress_start(struct nic *nic);
void progress_end(struct nic *nic); /* without the lock */
/* Lets the card catch up with the doorbells, unless it is stopped. */
void progress_drain(struct nic *nic);
/* The same for a QP that is about to go, but it also waits out faults. */
void progress_linger(struct nic *nic, const struct qp *qp);

/* report.c. Its functions need no lock. */
int report_open(struct nic *nic);
void report_close(struct nic *nic);
void report_flush(struct nic *nic);
__attribute__((format(printf, 2, 3))) void report_misuse(struct nic *nic,
							 const char *format,
							 ...);
void report_failure(struct nic *nic, const struct request *request,
		    uint8_t status, const char *rule);
void report_qp_stats(struct nic *nic, struct qp *qp);
/* To a file that exists, or with no @path to stderr. */
void report_append(const char *path, const char *text, size_t length);
const char *status_name(uint8_t status);
const char *op_name(enum efa_io_op op);

struct gid_text {
	char text[48];
};

struct gid_text gid_text(const uint8_t gid[16]);

/* trace.c */
int trace_open(struct nic *nic);
void trace_close(struct nic *nic);
void trace_flush(struct nic *nic);
void trace_begin(struct nic *nic, const struct request *request);
void trace_retry(struct nic *nic, const struct request *request,
		 const char *why);
void trace_end(struct nic *nic, const struct request *request, uint8_t status);
void trace_receive(struct nic *nic, const struct qp *qp, uint32_t length,
		   uint8_t status);

#endif
