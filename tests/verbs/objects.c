// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a card reports, and creating objects up to its limits and past them. */
#include <dlfcn.h>
#include <limits.h>
#include <sys/mman.h>

#include "scenario.h"

static void each_model_describes_itself(void)
{
	/* Without the bits that depend on the release of libibverbs. */
	static const uint32_t caps[] = { 0x07, 0x0f, 0x1f, 0x1f, 0x1f };
	struct rig_card *card = the_card();
	uint32_t generation = card->attr.vendor_part_id - 0xefa0;
	struct ibv_port_attr port;
	uint16_t pkey;

	assert_in_range(generation, 0, 4);
	printf(TOLD_OUTCOME "%u\n", generation);
	assert_int_equal(card->attr.vendor_id, 0x1d0f);
	assert_string_equal(card->attr.fw_ver, "0.0.0.0");
	assert_int_equal(card->attr.max_qp_wr, 4096);
	assert_int_equal(card->efa.device_caps & 0x1f, caps[generation]);
	assert_int_equal(card->efa.max_sq_sge, 2);
	assert_int_equal(card->efa.max_rq_sge, 3);
	assert_int_equal(card->efa.inline_buf_size, 32);
	assert_int_equal(card->efa.inline_buf_size_ex,
			 generation < 4 ? 32 : 80);
	assert_int_equal(card->efa.max_rdma_size, 1 << 30);

	assert_int_equal(ibv_query_port(card->context, 1, &port), 0);
	assert_int_equal(port.state, IBV_PORT_ACTIVE);
	assert_int_equal(port.active_mtu, IBV_MTU_4096);
	assert_int_equal(port.max_msg_sz, 8928);
	assert_int_equal(ibv_query_port(card->context, 2, &port), EINVAL);
	assert_int_equal(ibv_query_pkey(card->context, 1, 0, &pkey), 0);
	assert_int_equal(pkey, 0xffff);
	PAIR();
	pass_messages(tx, rx, 1);
}

#if RELEASE >= 65
static void port_speed(void)
{
	uint64_t speed;

	assert_int_equal(ibv_query_port_speed(the_card()->context, 1, &speed),
			 0);
	assert_int_equal(speed, 8000);
	assert_int_equal(ibv_query_port_speed(the_card()->context, 2, &speed),
			 EINVAL);
}
#endif

static long sysfs_counter(const struct rig_card *card, const char *name)
{
	char path[PATH_MAX], text[32];
	FILE *file;

	snprintf(path, sizeof(path), "%s/ports/1/hw_counters/%s",
		 card->context->device->ibdev_path, name);
	RIG_MUST((file = fopen(path, "r")) && fgets(text, sizeof(text), file));
	fclose(file);
	return strtol(text, NULL, 10);
}

static void each_card_counts_its_own_traffic(void)
{
	tx = ENDPOINT();
	rx = open_endpoint(open_card(1), ATTR());
	assert_string_equal(ibv_get_device_name(rx->card->context->device),
			    "rdmap1");
	link_up(tx, rx);
	assert_int_equal(sysfs_counter(tx->card, "send_wrs"), 0);
	pass_messages(tx, rx, 5);
	post(tx, rig_wr(tx, IBV_WR_RDMA_READ, 1, 0, 300));
	expect(tx, 1, EFA_IO_OK);
	assert_int_equal(sysfs_counter(tx->card, "send_wrs"), 5);
	assert_int_equal(sysfs_counter(tx->card, "send_bytes"), 40);
	assert_int_equal(sysfs_counter(tx->card, "recv_wrs"), 0);
	assert_int_equal(sysfs_counter(tx->card, "rdma_read_bytes"), 300);
	assert_int_equal(sysfs_counter(rx->card, "send_wrs"), 0);
	assert_int_equal(sysfs_counter(rx->card, "recv_bytes"), 40);
	assert_int_equal(sysfs_counter(rx->card, "rdma_read_resp_bytes"), 300);
}

static void check_caps(struct ibv_qp_cap asked, bool valid)
{
	struct ibv_qp_cap *granted = &tx->attr.cap;

	*granted = asked;
	if (rig_ep_create_qp(tx) != (valid ? 0 : EINVAL))
		fail_msg("%u sends, %u receives, %u and %u SGEs, %u bytes: %s",
			 asked.max_send_wr, asked.max_recv_wr,
			 asked.max_send_sge, asked.max_recv_sge,
			 asked.max_inline_data, strerror(errno));
	if (!valid)
		return;
	assert_true(granted->max_send_wr >= asked.max_send_wr);
	assert_true(granted->max_recv_wr >= asked.max_recv_wr);
	assert_true(granted->max_send_sge >= asked.max_send_sge);
	assert_true(granted->max_recv_sge >= asked.max_recv_sge);
	assert_true(granted->max_inline_data >= asked.max_inline_data);
	rig_ep_destroy_qp(tx);
}

static void every_mix_of_caps(void)
{
	tx = ENDPOINT(.sig_all = true);
	rig_ep_destroy_qp(tx);
	/* Five digits in base 4: 0, 1, the limit, and one more. */
	for (int mix = 0; mix < 1024; mix++) {
		uint32_t limits[] = { 64, 128, 2, 2, 32 }, cap[5];
		bool valid = true;

		for (int i = 4; i >= 0; i--) {
			int digit = mix >> 2 * i & 3;

			cap[i] = digit < 2 ? digit : limits[i] + digit - 2;
			valid &= digit < 3;
			if (i == 3 && cap[i] > 1)
				limits[1] /= cap[i];
		}
		check_caps((struct ibv_qp_cap){ cap[0], cap[1], cap[2], cap[3],
						cap[4] },
			   valid);
	}
}

static void absurd_caps(void)
{
	tx = ENDPOINT();
	rig_ep_destroy_qp(tx);
	check_caps((struct ibv_qp_cap){ UINT32_MAX, 1, 1, 1, 0 }, false);
	check_caps((struct ibv_qp_cap){ 1, 1U << 31, 1, 2, 0 }, false);
	check_caps((struct ibv_qp_cap){ 1, 1, 65537, 1, 0 }, false);
	check_caps((struct ibv_qp_cap){ 1, 1, 1, 65537, 0 }, false);
	check_caps((struct ibv_qp_cap){ 1, 1, 1, 1, 65537 }, false);
}

static void send_only_qp(void)
{
	the_card();
	stock_dies_of(SIGFPE);
	open_pair(ATTR(.cap = { 32, 0, 1, 0, 0 }), ATTR());
	pass_messages(tx, rx, 40);
}

static void receive_on_a_qp_with_no_receive_queue(void)
{
	open_pair(ATTR(.cap = { 32, 0, 1, 2, 0 }), ATTR());
	pass_messages(tx, rx, 1);
	for (uint32_t i = 0; i < tx->attr.cap.max_recv_wr; i++)
		post_recv(tx, i, 8);
	stock_dies_of(SIGSEGV);
	assert_int_equal(rig_post_recv(tx, 1, 0, 8), ENOMEM);
}

static struct ibv_qp_init_attr plain_attr(enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr){ .send_cq = cq_of(rx),
					  .recv_cq = cq_of(rx),
					  .cap = { 33, 33, 1, 1, 0 },
					  .qp_type = type };
}

static void failed_creation_spares_its_input(void)
{
	struct ibv_qp_init_attr attr;

	rx = ENDPOINT();
	attr = plain_attr(IBV_QPT_UD);
	expect_null(ibv_create_qp(rx->pd, &attr), ENOMEM);
	assert_int_equal(attr.cap.max_send_wr, 33);
	rig_ep_destroy_qp(rx);
	rx->attr.cap = attr.cap;
	assert_int_equal(rig_ep_create_qp(rx), 0);
	assert_int_equal(rx->attr.cap.max_send_wr, 64);
}

static void failed_direct_creation_spares_its_input(void)
{
	struct ibv_qp_init_attr_ex attr = { .comp_mask = IBV_QP_INIT_ATTR_PD };
	struct efadv_qp_init_attr efa = { 0 };
	struct ibv_qp_init_attr plain;

	rx = ENDPOINT();
	plain = plain_attr(IBV_QPT_DRIVER);
	memcpy(&attr, &plain, offsetof(struct ibv_qp_init_attr, sq_sig_all));
	attr.pd = rx->pd;
	expect_null(
		efadv_create_qp_ex(rx->card->context, &attr, &efa, sizeof(efa)),
		ENOMEM);
	assert_int_equal(attr.cap.max_send_wr, DIFFER(33, 64));
}

static void query_reports_what_was_created(void)
{
	for (int sig_all = 0; sig_all < 2; sig_all++) {
		struct ibv_qp_init_attr init;
		struct ibv_qp_attr attr;

		tx = ENDPOINT(.sig_all = sig_all, .cap = { 40, 10, 2, 1, 16 });
		assert_int_equal(ibv_query_qp(tx->qp, &attr, IBV_QP_CAP, &init),
				 0);
		assert_int_equal(init.sq_sig_all, DIFFER(sig_all, 1));
		assert_memory_equal(&attr.cap, &tx->attr.cap, sizeof(attr.cap));
		assert_ptr_equal(init.send_cq, cq_of(tx));
	}
}

static void oldest_ways_to_make_a_qp(void)
{
	for (int ud = 0; ud < 2; ud++) {
		struct ibv_qp_init_attr attr;

		PAIR(.ud = ud);
		rig_ep_destroy_qp(rx);
		attr = plain_attr(ud ? IBV_QPT_UD : IBV_QPT_DRIVER);
		rx->qp = ud ? ibv_create_qp(rx->pd, &attr) :
			      efadv_create_driver_qp(rx->pd, &attr,
						     EFADV_QP_DRIVER_TYPE_SRD);
		assert_non_null(rx->qp);
		assert_true(attr.cap.max_send_wr >= 33);
		assert_null(ibv_qp_to_qp_ex(rx->qp));
		rig_qp_start(rx->qp, -1);
		link_up(tx, rx);
		pass_messages(rx, tx, 70);
		pass_messages(tx, rx, 70);
	}
}

static void low_latency_service_level(void)
{
	PAIR(.efa.sl = 8);
	pass_messages(tx, rx, 1);
}

static void domains_in_use_cannot_be_freed(void)
{
	struct ibv_context *context = the_card()->context;
	struct ibv_parent_domain_init_attr attr = { 0 };
	struct ibv_mr *mr;

	PAIR(.lockless = true);
	assert_int_equal(ibv_dealloc_td(tx->td), EBUSY);
	assert_int_equal(ibv_dealloc_pd(tx->pd), EBUSY);
	attr.pd = tx->pd;
	expect_null(ibv_alloc_parent_domain(context, &attr), EINVAL);
	attr.pd = the_card()->pd;
	attr.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS;
	expect_null(ibv_alloc_parent_domain(context, &attr), EOPNOTSUPP);

	/* A parent domain stands for its PD. */
	mr = tx->mr;
	tx->mr = rig_mr_create(tx->pd, 65536, 0);
	pass_messages(tx, rx, 1);
	rig_mr_destroy(tx->mr);
	tx->mr = mr;
}

static void regions_that_cannot_be_registered(void)
{
	struct ibv_pd *pd = the_card()->pd;
	uint8_t *mem = ENDPOINT()->mem;

	expect_null(ibv_reg_mr(pd, mem, 0, 0), EINVAL);
	expect_null(ibv_reg_mr(pd, mem, 64, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	expect_null(
		ibv_reg_mr(pd, mem, 64,
			   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC),
		EOPNOTSUPP);
	expect_null(ibv_reg_mr(pd, (void *)4096, 64, 0), EFAULT);
}

static void handles_for_one_gid_share_a_number(void)
{
	struct efadv_ah_attr first, second;

	PAIR();
	assert_int_equal(efadv_query_ah(tx->ah, &first, sizeof(first)), 0);
	assert_int_equal(efadv_query_ah(rx->ah, &second, sizeof(second)), 0);
	assert_int_equal(first.ahn, second.ahn);
	assert_int_equal(ibv_destroy_ah(rx->ah), 0);
	rx->ah = NULL;
	pass_messages(tx, rx, 1);
}

static long mapped_bytes, null_unmaps;

/* The simulator maps the card's memory too, so only a provider's calls count.
 */
static bool is_provider(void *caller)
{
	Dl_info info;

	return dladdr(caller, &info) &&
	       !strncmp(basename(info.dli_fname), "libefa.", 7);
}

__attribute__((no_sanitize("address", "thread"))) void *mmap(
	void *start, size_t size, int prot, int flags, int fd, off_t offset)
{
	__typeof__(&mmap) next = dlsym(RTLD_NEXT, "mmap");

	if (is_provider(__builtin_return_address(0)))
		mapped_bytes += size;
	return next(start, size, prot, flags, fd, offset);
}

__attribute__((no_sanitize("address", "thread"))) int munmap(void *start,
							     size_t size)
{
	__typeof__(&munmap) next = dlsym(RTLD_NEXT, "munmap");

	if (is_provider(__builtin_return_address(0))) {
		null_unmaps += !start;
		mapped_bytes -= start ? size : 0;
	}
	return next(start, size);
}

static void only_what_was_mapped_is_unmapped(void)
{
	open_pair(ATTR(), ATTR(.cq_depth = 16));
	pass_messages(tx, rx, 1);
	assert_true(mapped_bytes > 0);
	close_fixtures();
	assert_int_equal(mapped_bytes, 0);
	assert_int_equal(null_unmaps, DIFFER(0, 2));
}

const struct scenario scenarios[] = {
	SCENARIO(each_model_describes_itself, STOCK_65 | SEEDED,
		 GENERATIONS "|--model 0xefa2|--model 0xefa3"),
#if RELEASE >= 65
	SCENARIO(port_speed, IDLE, NEWEST),
#endif
	SCENARIO(
		each_card_counts_its_own_traffic, 0,
		"--devices 2 --name rdmap|--devices 2 --name rdmap --set netlink=0"),
	SCENARIO(every_mix_of_caps, IDLE | OURS_ONLY,
		 "--set max_sq_wr=64 --set max_llq_size=4096 "
		 "--set max_rq_wr=128 --set max_rq_sge=2"),
	SCENARIO(absurd_caps, IDLE),
	SCENARIO(send_only_qp, STOCK_65),
	SCENARIO(receive_on_a_qp_with_no_receive_queue, STOCK_65),
	SCENARIO(failed_creation_spares_its_input, IDLE, "--set max_qp=1"),
	SCENARIO(failed_direct_creation_spares_its_input, IDLE,
		 "--set max_qp=1"),
	SCENARIO(query_reports_what_was_created, IDLE),
	SCENARIO(oldest_ways_to_make_a_qp, 0),
	SCENARIO(low_latency_service_level, STOCK_65),
	SCENARIO(domains_in_use_cannot_be_freed, STOCK_65),
	SCENARIO(regions_that_cannot_be_registered, IDLE),
	SCENARIO(handles_for_one_gid_share_a_number, 0),
	SCENARIO(only_what_was_mapped_is_unmapped, STOCK_65,
		 "--set cq_doorbell=0"),
	SCENARIOS_END,
};
