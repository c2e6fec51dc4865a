// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel's share of the verbs. Needs a memlock_limit of 1 MiB. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "loop.h"

enum {
	MIB = 1 << 20
};

/* The errno of registering; a region that results is deregistered. */
static int try_reg(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	struct ibv_mr *mr =
		ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);

	return mr ? ibv_dereg_mr(mr) : errno;
}

static void registers_only_what_can_be_pinned(void **state)
{
	struct ibv_pd *pd = ((struct loop *)*state)->card.pd;
	const int write = IBV_ACCESS_LOCAL_WRITE;
	size_t page = getpagesize();
	char *mem = mmap(NULL, 5 * page, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(mem + page, page, PROT_READ);
	mprotect(mem + 2 * page, page, PROT_NONE);
	munmap(mem + 4 * page, page);

	assert_int_equal(try_reg(pd, mem, page, write), 0);
	assert_int_equal(try_reg(pd, mem, page + 1, write), EFAULT);
	assert_int_equal(try_reg(pd, mem, 2 * page, 0), 0);
	assert_int_equal(try_reg(pd, mem, 2 * page + 1, 0), EFAULT);
	assert_int_equal(try_reg(pd, mem + 3 * page, page, write), 0);
	assert_int_equal(try_reg(pd, mem + 3 * page, page + 1, write), EFAULT);
	assert_int_equal(try_reg(pd, NULL, 1, 0), EFAULT);
	assert_int_equal(try_reg(pd, mem, 0, 0), EINVAL);
	assert_int_equal(try_reg(pd, mem, SIZE_MAX, 0), EINVAL);
	assert_int_equal(try_reg(pd, mem, 1, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	assert_int_equal(try_reg(pd, mem, 1, write | IBV_ACCESS_REMOTE_ATOMIC),
			 EOPNOTSUPP);
	assert_int_equal(try_reg(pd, mem, 1, IBV_ACCESS_RELAXED_ORDERING), 0);
	munmap(mem, 4 * page);
}

static void enforces_the_locked_memory_limit(void **state)
{
	struct loop *loop = *state;
	struct ibv_mr *rest =
		rig_mr_create(loop->card.pd, MIB - loop->ep.mr->length, 0);

	assert_int_equal(try_reg(loop->card.pd, loop->ep.mem, 1, 0), ENOMEM);
	rig_mr_destroy(rest);
	assert_int_equal(try_reg(loop->card.pd, loop->ep.mem, 1, 0), 0);
}

static void checks_transitions(void **state)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	const int init =
		IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
	struct loop *loop = *state;
	struct rig_ep ep;

	rig_ep_open(&ep, &loop->card,
		    &(struct rig_ep_attr){ .stay_in_reset = true });
	assert_int_equal(rig_qp_move(ep.qp, IBV_QPS_RTR), EINVAL);
	assert_int_equal(rig_qp_move(ep.qp, IBV_QPS_ERR), EINVAL);
	assert_int_equal(ibv_modify_qp(ep.qp, &attr, init & ~IBV_QP_PORT),
			 EINVAL);
	assert_int_equal(ibv_modify_qp(ep.qp, &attr, init | IBV_QP_SQ_PSN),
			 EINVAL);
	assert_int_equal(ibv_modify_qp(ep.qp, &attr, init | IBV_QP_TIMEOUT),
			 EOPNOTSUPP);
	attr.pkey_index = 1;
	assert_int_equal(ibv_modify_qp(ep.qp, &attr, init), EOPNOTSUPP);
	attr.pkey_index = 0;
	assert_int_equal(ibv_modify_qp(ep.qp, &attr, init), 0);
	rig_ep_close(&ep);
}

/* The preload would report a device node, which has no blocks. */
static blkcnt_t blocks_of(const struct rig_card *card)
{
	struct stat st;

	RIG_MUST(!syscall(SYS_fstat, card->context->cmd_fd, &st));
	return st.st_blocks;
}

static void gives_back_the_memory_of_rings(void **state)
{
	struct loop *loop = *state;
	struct rig_ep ep;
	blkcnt_t before;

	loop_exchange(&loop->ep);
	before = blocks_of(&loop->card);
	loop_connect(&ep, &loop->card, (struct rig_ep_attr){});
	loop_exchange(&ep);
	assert_true(blocks_of(&loop->card) > before);
	rig_ep_close(&ep);
	assert_int_equal(blocks_of(&loop->card), before);
}

static bool is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, timeout_ms) == 1;
}

/* Else destroying would wait for ever, or an event would name a freed CQ. */
static void withdraws_the_events_of_a_destroyed_cq(void **state)
{
	struct loop *loop = *state;
	struct ibv_comp_channel *channel =
		ibv_create_comp_channel(loop->card.context);
	struct rig_ep eps[3];
	struct ibv_cq *cq;
	void *context;

	assert_false(is_readable(channel->fd, 0));
	for (size_t i = 0; i < RIG_COUNT(eps); i++) {
		loop_connect(&eps[i], &loop->card,
			     (struct rig_ep_attr){ .channel = channel });
		RIG_MUST(!ibv_req_notify_cq(ibv_cq_ex_to_cq(eps[i].cq), 0));
		loop_exchange(&eps[i]);
	}
	rig_ep_close(&eps[1]);

	for (size_t i = 0; i < RIG_COUNT(eps); i += 2) {
		assert_true(is_readable(channel->fd, 20000));
		assert_int_equal(ibv_get_cq_event(channel, &cq, &context), 0);
		assert_ptr_equal(cq, eps[i].cq);
		ibv_ack_cq_events(cq, 1);
		rig_ep_close(&eps[i]);
	}
	fcntl(channel->fd, F_SETFL, O_NONBLOCK);
	assert_int_equal(ibv_get_cq_event(channel, &cq, &context), -1);
	assert_int_equal(errno, EAGAIN);
	assert_int_equal(ibv_destroy_comp_channel(channel), 0);
}

static int (*provider_req_notify)(struct ibv_cq *cq, int solicited_only);
static int (*provider_poll)(struct ibv_cq *cq, int wanted, struct ibv_wc *wc);

/* What another thread may do before the card has seen the arming. */
static int arm_then_poll(struct ibv_cq *cq, int solicited_only)
{
	int err = provider_req_notify(cq, solicited_only);
	struct ibv_wc wc;

	RIG_MUST(provider_poll(cq, 1, &wc) == 1);
	return err;
}

/*
 * A poll overwrites the arming in the doorbell. The CQ is too small for what
 * the QP may leave unsignalled, so our provider gives it a second kernel CQ.
 */
static void keeps_an_arming_that_a_poll_overwrites(void **state)
{
	int64_t sent = efasim_counter("send_wrs");
	struct ibv_comp_channel *channel;
	struct rig_card card;
	struct ibv_cq *cq;
	struct rig_ep ep;
	struct rig_wr wr;
	void *context;

	rig_card_open(&card, 0);
	provider_req_notify = card.context->ops.req_notify_cq;
	provider_poll = card.context->ops.poll_cq;
	card.context->ops.req_notify_cq = arm_then_poll;
	channel = ibv_create_comp_channel(card.context);
	loop_connect(&ep, &card,
		     (struct rig_ep_attr){
			     .ud = true, .channel = channel, .cq_depth = 2 });

	wr = rig_wr(&ep, IBV_WR_SEND, 1, 0, 8);
	assert_int_equal(rig_post(&ep, &wr, 1, NULL), 0);
	efasim_step();
	assert_int_equal(efasim_counter("send_wrs"), sent + 1);
	assert_int_equal(ibv_req_notify_cq(ep.qp->send_cq, 0), 0);

	assert_true(is_readable(channel->fd, 5000));
	assert_int_equal(ibv_get_cq_event(channel, &cq, &context), 0);
	ibv_ack_cq_events(cq, 1);
	rig_ep_close(&ep);
	assert_int_equal(ibv_destroy_comp_channel(channel), 0);
	rig_card_close(&card);
}

/* Stock unmaps a CQ before it asks, so that one is of no use afterwards. */
static void keeps_what_is_in_use(void **state)
{
	static struct loop loop;

	loop_open(&loop);
	assert_int_equal(ibv_dealloc_pd(loop.card.pd), EBUSY);
	loop_exchange(&loop.ep);
	assert_int_equal(ibv_destroy_cq(ibv_cq_ex_to_cq(loop.ep.cq)), EBUSY);
	assert_int_equal(ibv_close_device(loop.card.context), 0);
}

static void fails_the_nth_command(void **state)
{
	struct ibv_context *context = ((struct loop *)*state)->card.context;
	int64_t errors = efasim_counter("alloc_pd_err");
	struct ibv_pd *pd;

	assert_int_equal(efasim_fault("command=0"), EINVAL);
	assert_int_equal(efasim_fault("command=2"), 0);
	pd = ibv_alloc_pd(context);
	assert_non_null(pd);
	assert_null(ibv_alloc_pd(context));
	assert_int_equal(errno, ENOMEM);
	assert_int_equal(efasim_counter("alloc_pd_err"), errors + 1);

	assert_int_equal(efasim_fault("command=1:EBUSY"), 0);
	assert_int_equal(ibv_dealloc_pd(pd), EBUSY);
	assert_int_equal(ibv_dealloc_pd(pd), 0);
}

/* The card does not come back, so this runs last. */
static void announces_an_unplugged_card(void **state)
{
	static struct ibv_comp_channel *channel;
	static struct loop loop;
	struct ibv_async_event event;
	struct ibv_cq *cq;
	void *context;

	loop_open(&loop);
	channel = ibv_create_comp_channel(loop.card.context);
	assert_false(is_readable(loop.card.context->async_fd, 0));
	assert_int_equal(efasim_fault("unplug=1ms"), 0);

	assert_int_equal(ibv_get_async_event(loop.card.context, &event), 0);
	assert_int_equal(event.event_type, IBV_EVENT_DEVICE_FATAL);
	ibv_ack_async_event(&event);
	assert_int_equal(ibv_get_cq_event(channel, &cq, &context), -1);
	assert_null(ibv_alloc_pd(loop.card.context));
	assert_int_equal(errno, EIO);
	assert_int_equal(ibv_close_device(loop.card.context), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		LOOP_TEST(registers_only_what_can_be_pinned),
		LOOP_TEST(enforces_the_locked_memory_limit),
		LOOP_TEST(checks_transitions),
		LOOP_TEST(gives_back_the_memory_of_rings),
		LOOP_TEST(withdraws_the_events_of_a_destroyed_cq),
		cmocka_unit_test(keeps_an_arming_that_a_poll_overwrites),
		LOOP_TEST(keeps_what_is_in_use),
		LOOP_TEST(fails_the_nth_command),
		cmocka_unit_test(announces_an_unplugged_card),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
