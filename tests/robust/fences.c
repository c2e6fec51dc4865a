// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Holds the machine code of the data path to the order that a card needs, for
 * each kind of QP, CQ, interface and request. docs/architecture.md lists the
 * fences. The card must have one sub-CQ, and the features of 0xefa4.
 */
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "efa_io.h"
#include "efasim.h"
#include "lib/rig.h"
#include "robust/observer.h"

#ifdef __x86_64__
#define X86 true
#else
#define X86 false
#endif

enum {
	DEPTH = 32,
	CQ_DEPTH = 128, /* and max_cqe, so that no headroom is added */
	LONG_LIST = 19, /* past the batch limit */
	BLOCK = 64,
	POISON = 0xa5,
};

enum cq_kind {
	PLAIN,
	WITH_CHANNEL,
	IN_DMABUF,
	CQ_KINDS
};

static const struct shape {
	const char *name;
	int count, sges;
	enum ibv_wr_opcode opcode;
	bool is_inline, unsignalled, fails, refused, aborted;
} shapes[] = {
	{ "one SGE", 1, 1, .opcode = IBV_WR_SEND },
	{ "no SGE", 1, 0, .opcode = IBV_WR_SEND },
	{ "two SGEs", 2, 2, .opcode = IBV_WR_SEND_WITH_IMM },
	{ "inline", 1, 1, IBV_WR_SEND, .is_inline = true },
	{ "inline list", 2, 3, IBV_WR_SEND, .is_inline = true },
	{ "read", 2, 1, .opcode = IBV_WR_RDMA_READ },
	{ "write", 1, 1, .opcode = IBV_WR_RDMA_WRITE_WITH_IMM },
	{ "failure", 1, 1, IBV_WR_RDMA_WRITE, .fails = true },
	{ "refusal", 3, 1, IBV_WR_SEND, .refused = true },
	{ "abort", 2, 1, IBV_WR_SEND, .aborted = true },
	{ "long list", LONG_LIST, 1, .opcode = IBV_WR_SEND },
	{ "unsignalled", 2, 1, IBV_WR_SEND, .unsignalled = true },
	{ "long unsignalled", LONG_LIST, 1, IBV_WR_SEND, .unsignalled = true },
};

static struct rig_card card;
static struct rig_ep ep;
static struct efadv_wq_attr sq;
static enum cq_kind cq_kind;
static uint32_t sent, received, consumed;
static char current[128];
static int cases;

#define FOR_EACH_SEEN                                        \
	for (const struct observation *seen = observer.seen; \
	     seen < observer.seen + observer.count; seen++)

static void explain_failure(void)
{
	if (!*current)
		return;
	observer_show();
	fprintf(stderr, "in the case: %s\n", current);
}

/* A CQ in a dma-buf is made outside the thread domain. */
static bool has_lock(void)
{
	return !ep.td || cq_kind == IN_DMABUF;
}

static void check_only_whole_descriptors(uint32_t count)
{
	const uint32_t *words = (uint32_t *)sq.buffer;

	for (size_t i = 0; i < sq.num_entries * sq.entry_size / 4; i++)
		RIG_MUST((words[i] == POISON * 0x01010101U) ==
			 ((i * 4 / sq.entry_size - sent) % sq.num_entries >=
			  count));
}

/* A fence, whole descriptors upwards, a fence, the doorbell; all locked. */
static void check_sends(uint32_t count)
{
	uint32_t per_entry = sq.entry_size / BLOCK, last = 0;
	uint32_t blocks = sent * per_entry, rung = blocks;
	bool may_store = false, may_ring = false;

	FOR_EACH_SEEN
	{
		if (seen->range == FENCE) {
			may_ring |= seen->orders & ORDERS_COMBINED_STORES;
			may_store |= seen->orders &
				     (ORDERS_COMBINED_STORES | IS_LOCKED);
			continue;
		}
		RIG_MUST(seen->is_store && seen->lock_is_held == has_lock());
		if (seen->range == SEND_RING) {
			RIG_MUST(may_store);
			may_ring = false;
			/* aarch64 has a store as wide as a block. */
			if (seen->offset % BLOCK)
				RIG_MUST(X86 && seen->offset > last &&
					 seen->offset / BLOCK == last / BLOCK);
			else
				RIG_MUST(seen->offset / BLOCK ==
					 blocks++ %
						 (sq.num_entries * per_entry));
			last = seen->offset;
			continue;
		}
		RIG_MUST(seen->range == SEND_DOORBELL && may_ring);
		RIG_MUST(blocks > rung && seen->value * per_entry == blocks);
		RIG_MUST(blocks - rung <= sq.max_batch * per_entry);
		rung = blocks;
		may_store = false;
	}
	RIG_MUST(rung == blocks && blocks == (sent + count) * per_entry);
	check_only_whole_descriptors(count);
	sent += count;
	cases++;
}

static void check_receives(uint32_t descriptors)
{
	bool stored = false, may_ring = false, rung = false;

	received += descriptors;
	FOR_EACH_SEEN
	{
		if (seen->range == FENCE) {
			may_ring |= seen->orders & ORDERS_STORES;
			continue;
		}
		RIG_MUST(seen->is_store && !rung);
		if (seen->range == RECV_RING) {
			stored = true;
			may_ring = X86;
			continue;
		}
		RIG_MUST(seen->range == RECV_DOORBELL && stored && may_ring);
		RIG_MUST(seen->value == received);
		rung = true;
	}
	RIG_MUST(rung);
	cases++;
}

/*
 * The phase, a fence, the rest of the entry, and only then the report of it.
 * x86 keeps loads from host memory in order by itself.
 */
static void check_completions(uint32_t count)
{
	const bool by_itself = X86 && cq_kind != IN_DMABUF;
	uint32_t phases = 0, fenced = 0, reported = consumed;
	bool reading = false;

	FOR_EACH_SEEN
	{
		uint32_t entry =
			(seen->offset / EFA_IO_CQE_SIZE - consumed) % CQ_DEPTH;

		if (seen->range == CQ_DOORBELL) {
			RIG_MUST(!reading);
			reported = seen->value & EFA_IO_CQ_DB_COUNT_MASK;
			RIG_MUST(reported <= consumed + fenced);
		} else if (seen->range != FENCE) {
			RIG_MUST(seen->range == CQ_RING && !seen->is_store);
			if (seen->offset % EFA_IO_CQE_SIZE >= 4) {
				RIG_MUST(entry < fenced);
				reading |= !seen->precedes_stores;
			} else if (entry == phases && entry < count) {
				phases++;
			}
		}
		if (by_itself || seen->orders & ORDERS_LOADS) {
			fenced = phases;
			reading = false;
		}
	}
	consumed += count;
	RIG_MUST(fenced == count && !reading);
	/* The extended polls here run dry, and so report nothing. */
	RIG_MUST(cq_kind == IN_DMABUF ||
		 reported == consumed - ep.attr.extended * count);
	cases++;
}

static void post_receives(int count, int sges)
{
	struct ibv_sge list[] = { rig_sge(ep.mr, 1024, 64),
				  rig_sge(ep.mr, 2048, 64) };
	struct ibv_recv_wr wrs[LONG_LIST], *bad;

	if (!count)
		return;
	for (int i = 0; i < count; i++)
		wrs[i] = (struct ibv_recv_wr){
			i, i + 1 < count ? &wrs[i + 1] : NULL, list, sges
		};
	observer_begin();
	RIG_MUST(!ibv_post_recv(ep.qp, wrs, &bad));
	observer_end();
	check_receives(count * (sges ?: 1));
}

/* Returns how many requests were taken. */
static int post_sends(const struct shape *shape)
{
	struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(ep.qp);
	struct rig_wr wrs[LONG_LIST], *last = &wrs[shape->count - 1];
	int taken = 0, err = 0;

	for (struct rig_wr *wr = wrs; wr <= last; wr++) {
		*wr = rig_wr(&ep, shape->opcode, 1, 0, 5);
		wr->sge[2] = wr->sge[1] = wr->sge[0];
		wr->num_sge = shape->sges;
		wr->flags |= shape->is_inline ? IBV_SEND_INLINE : 0;
		wr->rkey += 1000 * shape->fails;
		if (wr < last && shape->unsignalled)
			wr->flags = 0;
		if (wr == last && shape->refused)
			wr->flags |= IBV_SEND_FENCE;
	}
	memset(sq.buffer, POISON, (size_t)sq.num_entries * sq.entry_size);
	observer_begin();
	if (shape->aborted) {
		ibv_wr_start(ex);
		rig_wr_add(ex, wrs);
		ibv_wr_abort(ex);
	} else {
		err = rig_post(&ep, wrs, shape->count, &taken);
	}
	observer_end();
	RIG_MUST(err == (shape->refused ? EINVAL : 0));
	check_sends(taken);
	return taken;
}

static void run_shape(const struct shape *shape)
{
	struct ibv_wc wc[2 * LONG_LIST + 1];
	int sends = post_sends(shape), got;
	int receives =
		shape->opcode == IBV_WR_RDMA_READ || shape->fails ? 0 : sends;

	post_receives(receives, shape->sges > 2 ? 2 : shape->sges);
	efasim_step();
	observer_begin();
	got = rig_poll(ep.cq, ep.attr.extended, RIG_COUNT(wc), wc);
	observer_end();
	RIG_MUST(got == receives + (shape->unsignalled ? 1 : sends));
	for (int i = 0; i < got; i++)
		RIG_MUST(!wc[i].status == !shape->fails);
	check_completions(sends + receives);
}

/* The byte of the QP that is set just while a batch is open. */
static const uint8_t *find_lock(void)
{
	size_t count = malloc_usable_size(ep.qp), i = 0;
	const uint8_t *bytes = (uint8_t *)ep.qp;
	uint8_t open[count];

	ibv_wr_start(ibv_qp_to_qp_ex(ep.qp));
	memcpy(open, bytes, sizeof(open));
	ibv_wr_abort(ibv_qp_to_qp_ex(ep.qp));
	while (bytes[i] || !open[i])
		RIG_MUST(++i < count);
	return bytes + i;
}

static void watch(enum range range, void *base, size_t size)
{
	observer.ranges[range].base = base;
	observer.ranges[range].size = base ? size : 0;
}

static void watch_endpoint(void)
{
	struct efadv_wq_attr rq;
	struct efadv_cq_attr cq;

	RIG_MUST(!efadv_query_qp_wqs(ep.qp, &sq, &rq, sizeof(sq)));
	RIG_MUST(!efadv_query_cq(ibv_cq_ex_to_cq(ep.cq), &cq, sizeof(cq)));
	RIG_MUST(sq.max_batch < LONG_LIST && cq.num_entries == CQ_DEPTH);
	watch(SEND_RING, sq.buffer, (size_t)sq.num_entries * sq.entry_size);
	watch(SEND_DOORBELL, sq.doorbell, sizeof(*sq.doorbell));
	watch(RECV_RING, rq.buffer, (size_t)rq.num_entries * rq.entry_size);
	watch(RECV_DOORBELL, rq.doorbell, sizeof(*rq.doorbell));
	watch(CQ_RING, cq.buffer, (size_t)CQ_DEPTH * cq.entry_size);
	watch(CQ_DOORBELL, cq.doorbell, sizeof(*cq.doorbell));
	observer.lock = has_lock() ? find_lock() : NULL;
	sent = received = consumed = 0;
}

static void run_endpoint(struct rig_ep_attr attr)
{
	rig_ep_open(&ep, &card, &attr);
	rig_ep_connect(&ep, rig_ep_address(&ep));
	watch_endpoint();
	for (size_t i = 0; i < RIG_COUNT(shapes); i++) {
		snprintf(current, sizeof(current),
			 "%s, CQ kind %d, lockless %d, extended %d, %u bytes",
			 shapes[i].name, cq_kind, attr.lockless, attr.extended,
			 sq.entry_size);
		run_shape(&shapes[i]);
	}
	memset(observer.ranges, 0, sizeof(observer.ranges));
	observer.lock = NULL;
	rig_ep_close(&ep);
}

static struct ibv_cq_ex *create_dmabuf_cq(bool lockless)
{
	struct efadv_cq_init_attr efa = {
		.flags = EFADV_CQ_INIT_FLAGS_EXT_MEM_DMABUF,
		.ext_mem_dmabuf = { .length = 65536,
				    .fd = memfd_create("ring", 0) },
	};
	struct ibv_cq_init_attr_ex attr = {
		.cqe = CQ_DEPTH,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = lockless ? IBV_CREATE_CQ_ATTR_SINGLE_THREADED : 0,
	};
	struct ibv_cq_ex *cq;

	RIG_MUST(!ftruncate(efa.ext_mem_dmabuf.fd, efa.ext_mem_dmabuf.length));
	efa.ext_mem_dmabuf.buffer =
		mmap(NULL, efa.ext_mem_dmabuf.length, PROT_READ | PROT_WRITE,
		     MAP_SHARED, efa.ext_mem_dmabuf.fd, 0);
	RIG_MUST(cq = efadv_create_cq(card.context, &attr, &efa, sizeof(efa)));
	close(efa.ext_mem_dmabuf.fd);
	return cq;
}

static void run_variant(bool lockless, bool extended, bool wide)
{
	struct rig_ep_attr attr = {
		.lockless = lockless,
		.extended = extended,
		.cap = { DEPTH, DEPTH, 2, 2,
			 wide ? EFA_IO_INLINE_SIZE_WIDE : EFA_IO_INLINE_SIZE },
		.cq_depth = CQ_DEPTH,
	};

	if (cq_kind == WITH_CHANNEL)
		RIG_MUST(attr.channel = ibv_create_comp_channel(card.context));
	if (cq_kind == IN_DMABUF)
		attr.cq = create_dmabuf_cq(lockless);
	run_endpoint(attr);
	RIG_MUST(!attr.cq || !ibv_destroy_cq(ibv_cq_ex_to_cq(attr.cq)));
	RIG_MUST(!attr.channel || !ibv_destroy_comp_channel(attr.channel));
}

#ifdef WITH_COUNTERS
/* The caller goes on to read what was counted. */
static void run_counter(void)
{
	struct ibv_mr *page = rig_mr_create(card.pd, 1, 0);
	struct efadv_comp_cntr_init_attr efa = {
		.flags = EFADV_COMP_CNTR_INIT_WITH_COMP_EXTERNAL_MEM |
			 EFADV_COMP_CNTR_INIT_WITH_ERR_EXTERNAL_MEM,
		.comp_cntr_ext_mem.ptr = page->addr,
		.err_cntr_ext_mem.ptr = page->addr + sizeof(uint64_t),
	};
	struct ibv_comp_cntr_init_attr attr = {
		.type = IBV_COMP_CNTR_TYPE_WRS
	};
	struct ibv_comp_cntr *counter =
		efadv_create_comp_cntr(card.context, &attr, &efa, sizeof(efa));
	uint64_t value;

	strcpy(current, "counter");
	RIG_MUST(counter);
	watch(COUNTER, page->addr, 2 * sizeof(value));
	for (int errors = 0; errors < 2; errors++, cases++) {
		observer_begin();
		RIG_MUST(!(errors ? ibv_read_err_comp_cntr :
				    ibv_read_comp_cntr)(counter, &value));
		observer_end();
		RIG_MUST(observer.count == 2 &&
			 observer.seen[0].range == COUNTER &&
			 observer.seen[1].orders & ORDERS_LOADS);
	}
	RIG_MUST(!ibv_destroy_comp_cntr(counter));
	rig_mr_destroy(page);
}
#endif

int main(void)
{
	enum cq_kind kinds = IN_DMABUF;

	RIG_MUST(efasim_stop);
	efasim_stop();
	rig_card_open(&card, 0);
	if (card.efa.device_caps &
	    EFADV_DEVICE_ATTR_CAPS_CQ_WITH_EXT_MEM_DMABUF)
		kinds = CQ_KINDS;
	observer_init();
	atexit(explain_failure);
	for (cq_kind = 0; cq_kind < kinds; cq_kind++)
		for (int bits = 0; bits < 8; bits++)
			run_variant(bits & 1, bits & 2, bits & 4);
#ifdef WITH_COUNTERS
	run_counter();
#endif
	*current = '\0';
	rig_card_close(&card);
	fprintf(stderr, "cases %d\n", cases);
	return 0;
}
