// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The steps and checks that scenarios are made of. */
#include <poll.h>
#include <sys/mman.h>

#include "scenario.h"

enum {
	SLOTS = 1024,
	BURST = 16,
	PATIENCE_MS = 20000,
	SETTLE_US = 2000,
};

static void step(void)
{
	if (!on_card)
		efasim_step();
}

int try_post(struct rig_ep *ep, struct rig_wr wr)
{
	return rig_post(ep, &wr, 1, NULL);
}

void post(struct rig_ep *ep, struct rig_wr wr)
{
	assert_int_equal(try_post(ep, wr), 0);
}

void post_send(struct rig_ep *ep, uint64_t id, uint32_t length)
{
	post(ep, rig_wr(ep, IBV_WR_SEND, id, 0, length));
}

void post_recv(struct rig_ep *ep, uint64_t id, uint32_t length)
{
	assert_int_equal(rig_post_recv(ep, id, 0, length), 0);
}

size_t slot_offset(uint64_t id)
{
	return id % SLOTS * SLOT;
}

void post_sends(struct rig_ep *ep, uint64_t first, int count)
{
	struct rig_wr wrs[RIG_MAX_LIST];

	assert_in_range(count, 1, RIG_MAX_LIST);
	for (int i = 0; i < count; i++)
		wrs[i] = rig_wr(ep, IBV_WR_SEND, first + i,
				slot_offset(first + i), 8);
	assert_int_equal(rig_post(ep, wrs, count, NULL), 0);
}

void post_recvs(struct rig_ep *ep, uint64_t first, int count)
{
	for (uint64_t id = first; id < first + count; id++)
		assert_int_equal(rig_post_recv(ep, id, slot_offset(id), SLOT),
				 0);
}

void pass_messages(struct rig_ep *from, struct rig_ep *to, int count)
{
	for (int done = 0; done < count; done += BURST) {
		int burst = count - done < BURST ? count - done : BURST;

		post_recvs(to, 2000000 + done, burst);
		post_sends(from, 1000000 + done, burst);
		expect_all(from, 1000000 + done, burst, EFA_IO_OK);
		expect_all(to, 2000000 + done, burst, EFA_IO_OK);
	}
}

void restart(struct rig_ep *ep, int rnr_retry)
{
	assert_int_equal(rig_qp_move(ep->qp, IBV_QPS_RESET), 0);
	rig_qp_start(ep->qp, rnr_retry);
}

struct ibv_cq *cq_of(const struct rig_ep *ep)
{
	return ibv_cq_ex_to_cq(ep->cq);
}

static struct efadv_wq_attr queue_of(const struct rig_ep *ep, int which)
{
	struct efadv_wq_attr queues[2] = { 0 };

	assert_int_equal(RIG_LATE(efadv_query_qp_wqs)(ep->qp, &queues[0],
						      &queues[1],
						      sizeof(*queues)),
			 0);
	return queues[which];
}

struct efadv_wq_attr send_queue_of(const struct rig_ep *ep)
{
	return queue_of(ep, 0);
}

struct efadv_wq_attr recv_queue_of(const struct rig_ep *ep)
{
	return queue_of(ep, 1);
}

int open_dmabuf(size_t size, uint8_t **pages)
{
	int fd = memfd_create("dma-buf", MFD_CLOEXEC);

	RIG_MUST(fd >= 0 && !ftruncate(fd, size));
	*pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	RIG_MUST(*pages != MAP_FAILED);
	return fd;
}

void *take_event(struct rig_ep *ep)
{
	struct ibv_comp_channel *from = ep->attr.channel ?: cq_of(ep)->channel;
	struct pollfd channel = { from->fd, POLLIN };
	struct ibv_cq *cq;
	void *context;

	assert_int_equal(poll(&channel, 1, PATIENCE_MS), 1);
	assert_int_equal(ibv_get_cq_event(from, &cq, &context), 0);
	assert_ptr_equal(cq, cq_of(ep));
	ibv_ack_cq_events(cq, 1);
	return context;
}

int poll_now(struct rig_ep *ep, int count, struct ibv_wc *wc)
{
	if (on_card)
		usleep(SETTLE_US);
	step();
	return rig_poll(ep->cq, ep->attr.extended, count, wc);
}

static void check_status(const struct ibv_wc *wc, unsigned int status)
{
	enum ibv_wc_status wanted = IBV_WC_GENERAL_ERR;

	switch (status) {
#define STATUS_CASE(code, name, verbs_name, meaning) \
	case code:                                   \
		wanted = IBV_WC_##verbs_name;        \
		break;
		EFA_IO_STATUSES(STATUS_CASE)
#undef STATUS_CASE
	}
	assert_int_equal(wc->vendor_err, status);
	assert_int_equal(wc->status, wanted);
}

struct ibv_wc expect(struct rig_ep *ep, uint64_t id, unsigned int status)
{
	struct ibv_wc wc = { 0 };

	step();
	rig_wait(ep, 1, &wc);
	assert_int_equal(wc.wr_id, id);
	check_status(&wc, status);
	return wc;
}

bool expect_all(struct rig_ep *ep, uint64_t first, int count,
		unsigned int status)
{
	bool seen[RIG_MAX_LIST] = { 0 }, in_order = true;
	struct ibv_wc wc[RIG_MAX_LIST];

	assert_in_range(count, 1, RIG_MAX_LIST);
	step();
	rig_wait(ep, count, wc);
	for (int i = 0; i < count; i++) {
		check_status(&wc[i], status);
		assert_in_range(wc[i].wr_id, first, first + count - 1);
		assert_false(seen[wc[i].wr_id - first]);
		seen[wc[i].wr_id - first] = true;
		in_order &= wc[i].wr_id == first + i;
	}
	return in_order;
}

void expect_nothing(struct rig_ep *ep)
{
	assert_int_equal(poll_now(ep, 1, &(struct ibv_wc){ 0 }), 0);
}

void expect_filled(const void *data, size_t length, uint8_t byte)
{
	for (size_t i = 0; i < length; i++)
		if (((const uint8_t *)data)[i] != byte)
			fail_msg("byte %zu of %zu is not %#x", i, length, byte);
}

void await_counter(const char *name, int64_t least)
{
	uint64_t deadline = rig_now_ms() + PATIENCE_MS;

	for (efasim_step(); efasim_counter(name) < least; efasim_step()) {
		if (rig_now_ms() > deadline)
			fail_msg("%s stays at %lld", name,
				 (long long)efasim_counter(name));
		usleep(200);
	}
}
