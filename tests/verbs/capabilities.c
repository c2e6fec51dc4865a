// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Each capability turned off in turn: it is not offered, asking for it is
 * refused, and the rest still works.
 */
#include "scenario.h"

static void lacks(uint32_t cap)
{
	const uint32_t all = EFADV_DEVICE_ATTR_CAPS_RDMA_READ |
			     EFADV_DEVICE_ATTR_CAPS_RNR_RETRY |
			     EFADV_DEVICE_ATTR_CAPS_CQ_WITH_SGID |
			     EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE |
			     EFADV_DEVICE_ATTR_CAPS_UNSOLICITED_WRITE_RECV;

	assert_int_equal(the_card()->efa.device_caps & (all | cap), all & ~cap);
	PAIR();
	pass_messages(tx, rx, 70);
}

static int try_qp(uint64_t more_ops, uint16_t flags)
{
	uint64_t ops = tx->card->srd_ops;
	int err;

	if (tx->qp)
		rig_ep_destroy_qp(tx);
	tx->card->srd_ops |= more_ops;
	tx->attr.efa.flags = flags;
	err = rig_ep_create_qp(tx);
	tx->card->srd_ops = ops;
	return err;
}

static void expect_no_cq(struct ibv_comp_channel *channel,
			 struct efadv_cq_init_attr efa)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 8, .channel = channel };

	expect_null(
		efadv_create_cq(the_card()->context, &attr, &efa, sizeof(efa)),
		EOPNOTSUPP);
}

static void no_rdma_read(void)
{
	lacks(EFADV_DEVICE_ATTR_CAPS_RDMA_READ);
	assert_int_equal(try_qp(IBV_QP_EX_WITH_RDMA_READ, 0), EOPNOTSUPP);
	expect_null(ibv_reg_mr(tx->pd, tx->mem, 64, IBV_ACCESS_REMOTE_READ),
		    EOPNOTSUPP);
}

static void no_rdma_write(void)
{
	lacks(EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE);
	assert_int_equal(try_qp(IBV_QP_EX_WITH_RDMA_WRITE, 0), EOPNOTSUPP);
	assert_int_equal(try_qp(IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM, 0),
			 EOPNOTSUPP);
	assert_int_equal(try_qp(0, EFADV_QP_FLAGS_INLINE_WRITE), EOPNOTSUPP);
	expect_null(
		ibv_reg_mr(tx->pd, tx->mem, 64,
			   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
		EOPNOTSUPP);
}

static void no_rnr_retry(void)
{
	lacks(EFADV_DEVICE_ATTR_CAPS_RNR_RETRY);
	post_send(tx, 1, 8);
	expect(tx, 1, EFA_IO_REMOTE_RNR);
}

static void no_cq_notifications(void)
{
	lacks(0);
	expect_no_cq(open_channel(), (struct efadv_cq_init_attr){ 0 });
}

static void no_source_gid(void)
{
	lacks(EFADV_DEVICE_ATTR_CAPS_CQ_WITH_SGID);
	expect_no_cq(NULL, (struct efadv_cq_init_attr){
				   .wc_flags = EFADV_WC_EX_WITH_SGID });
}

static void no_unsolicited_writes(void)
{
	lacks(EFADV_DEVICE_ATTR_CAPS_UNSOLICITED_WRITE_RECV);
	assert_int_equal(try_qp(0, EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV),
			 EOPNOTSUPP);
	expect_no_cq(NULL,
		     (struct efadv_cq_init_attr){
			     .wc_flags = EFADV_WC_EX_WITH_IS_UNSOLICITED });
}

static void no_external_cq_memory(void)
{
	struct efadv_cq_init_attr efa = {
		.flags = EFADV_CQ_INIT_FLAGS_EXT_MEM_DMABUF,
		.ext_mem_dmabuf.length = getpagesize(),
	};

	lacks(EFADV_DEVICE_ATTR_CAPS_CQ_WITH_EXT_MEM_DMABUF);
	efa.ext_mem_dmabuf.fd =
		open_dmabuf(getpagesize(), &efa.ext_mem_dmabuf.buffer);
	expect_no_cq(NULL, efa);
}

static void no_cq_doorbell(void)
{
	struct efadv_cq_attr attr;

	lacks(0);
	assert_int_equal(
		RIG_LATE(efadv_query_cq)(cq_of(tx), &attr, sizeof(attr)), 0);
	assert_null(attr.doorbell);
}

static void no_64_bit_ids(void)
{
	lacks(0);
	assert_int_equal(send_queue_of(tx).caps, 0);
}

/* As with a kernel that does not know the field. */
static void no_extended_inline_size(void)
{
	lacks(0);
	assert_int_equal(the_card()->efa.inline_buf_size_ex, 32);
	tx->attr.cap.max_inline_data = 33;
	assert_int_equal(try_qp(0, 0), EINVAL);
}

/* Never the whole message; 128-byte blocks, if libibverbs can say so. */
static void expect_data_in_order(bool blocks)
{
	lacks(0);
	assert_int_equal(ibv_query_qp_data_in_order(rx->qp, IBV_WR_SEND, 0), 0);
#if RELEASE >= 65
	assert_int_equal(ibv_query_qp_data_in_order(
				 rx->qp, IBV_WR_SEND,
				 IBV_QUERY_QP_DATA_IN_ORDER_RETURN_CAPS),
			 blocks ? IBV_QUERY_QP_DATA_IN_ORDER_ALIGNED_128_BYTES :
				  0);
#endif
}

static void data_in_order(void)
{
	expect_data_in_order(true);
}

static void no_data_in_order(void)
{
	expect_data_in_order(false);
}

static void no_region_query_or_dmabuf(void)
{
	struct efadv_mr_attr attr;
	uint8_t *pages;
	int fd = open_dmabuf(getpagesize(), &pages);

	lacks(0);
	assert_int_equal(RIG_LATE(efadv_query_mr)(tx->mr, &attr, sizeof(attr)),
			 EPROTONOSUPPORT);
	expect_null(ibv_reg_dmabuf_mr(tx->pd, 0, 64, 0, fd, 0),
		    EPROTONOSUPPORT);
}

/* What the kernel leaves unwritten must read as "not there". */
static void short_replies_of_the_first_driver(void)
{
	assert_int_equal(the_card()->efa.device_caps, 0);
	assert_int_equal(the_card()->efa.max_rdma_size, 0);
	PAIR();
	pass_messages(tx, rx, 1100);
	assert_int_equal(try_qp(IBV_QP_EX_WITH_RDMA_READ, 0), EOPNOTSUPP);
	expect_no_cq(open_channel(), (struct efadv_cq_init_attr){ 0 });
}

static void kernel_without_ioctl_methods_or_netlink(void)
{
	open_pair(ATTR(), ATTR(.channel = open_channel()));
	assert_int_equal(ibv_req_notify_cq(cq_of(rx), 0), 0);
	pass_messages(tx, rx, 70);
	take_event(rx);
	restart(rx, 3);
	post(tx, rig_wr(tx, IBV_WR_RDMA_READ, 1, 0, 8));
	expect(tx, 1, EFA_IO_OK);
}

#define WITHOUT(key) STOCK_65, NEWEST " --set " #key "=0"

const struct scenario scenarios[] = {
	SCENARIO(no_rdma_read, WITHOUT(rdma_read)),
	SCENARIO(no_rdma_write, WITHOUT(rdma_write)),
	SCENARIO(no_rnr_retry, WITHOUT(rnr_retry)),
	SCENARIO(no_cq_notifications, WITHOUT(cq_notifications)),
	SCENARIO(no_source_gid, WITHOUT(cq_with_sgid)),
	SCENARIO(no_unsolicited_writes, WITHOUT(unsolicited_write_recv)),
	SCENARIO(no_external_cq_memory, WITHOUT(cq_with_ext_mem)),
	SCENARIO(no_cq_doorbell, WITHOUT(cq_doorbell)),
	SCENARIO(no_64_bit_ids, WITHOUT(sq_64_bit_req_id)),
	SCENARIO(no_extended_inline_size, WITHOUT(inline_buf_size_ex)),
	SCENARIO(data_in_order, STOCK_65, NEWEST),
	SCENARIO(no_data_in_order, WITHOUT(data_polling_128)),
	SCENARIO(no_region_query_or_dmabuf,
		 WITHOUT(query_mr) " --set dmabuf_mr=0"),
	SCENARIO(short_replies_of_the_first_driver, 0,
		 "--model 0xefa0 --set short_replies=1"),
	SCENARIO(kernel_without_ioctl_methods_or_netlink, 0,
		 "--set ioctl_methods=0|--set netlink=0"),
	SCENARIOS_END,
};
