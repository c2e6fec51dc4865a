// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The commands that describe the card: attributes, hints and statistics. */
#include <string.h>
#include <sys/param.h>

#include "pci/admin.h"

/* Every power of two from 4 KiB to 2 GiB. */
#define PAGE_SIZES 0xfffff000

enum {
	ASYNC_GROUPS = 1 << ADMIN_ASYNC_FATAL | 1 << ADMIN_ASYNC_WARNING |
		       1 << ADMIN_ASYNC_NOTIFICATION |
		       1 << ADMIN_ASYNC_KEEP_ALIVE,
	/* We share a CPU with the guest, so ask it for patience. */
	REGISTER_READ_TIMEOUT_MS = 2000,
};

static uint64_t features_of(const struct nic_model *model)
{
	uint64_t features =
		1 << ADMIN_FEATURE_DEVICE | 1 << ADMIN_FEATURE_ASYNC |
		1 << ADMIN_FEATURE_NETWORK | 1 << ADMIN_FEATURE_QUEUES |
		1 << ADMIN_FEATURE_HINTS | 1 << ADMIN_FEATURE_HOST_INFO;

	if (model->cq_notifications)
		features |= 1 << ADMIN_FEATURE_EQ;
	if (model->comp_cntr ||
	    model->inline_buf_size_ex != model->inline_buf_size)
		features |= 1 << ADMIN_FEATURE_QUEUES_2;
	return features;
}

static uint32_t caps_of(const struct nic_model *model)
{
	return model->rdma_read * ADMIN_CAP_RDMA_READ |
	       model->rnr_retry * ADMIN_CAP_RNR_RETRY |
	       model->data_polling_128 * ADMIN_CAP_DATA_POLLING_128 |
	       model->rdma_write * ADMIN_CAP_RDMA_WRITE |
	       model->unsolicited_write_recv *
		       ADMIN_CAP_UNSOLICITED_WRITE_RECV |
	       model->comp_cntr * ADMIN_CAP_COUNTERS |
	       model->sq_64_bit_req_id * ADMIN_CAP_REQ_ID_64;
}

static bool has_rdma(const struct nic_model *model)
{
	return model->rdma_read || model->rdma_write;
}

static void describe_device(const struct pci_card *card,
			    struct admin_device_attr *attr)
{
	const struct nic_model *model = card->model;
	uint8_t gid[16];

	nic_host_gid(card->host, 0, gid);
	memcpy(attr->guid, gid + 8, sizeof(attr->guid));
	attr->features = features_of(model);
	attr->page_sizes = PAGE_SIZES;
	attr->admin_version = 1;
	attr->doorbell_bar = BAR_DOORBELLS;
	attr->bus_address_bits = GUEST_ADDRESS_BITS;
	attr->virtual_address_bits = 64;
	attr->caps = caps_of(model);
	attr->max_rdma_size = has_rdma(model) ? model->max_rdma_size : 0;
	attr->link_gbps = model->link_gbps;
}

static void describe_queues(const struct nic_model *model,
			    struct admin_queue_attr *attr)
{
	*attr = (struct admin_queue_attr){
		.max_qp = model->max_qp,
		.max_sq_depth = model->max_sq_wr,
		.inline_size = model->inline_buf_size,
		.max_rq_depth = model->max_rq_wr,
		.max_cq = model->max_cq,
		/* A CQ's depth is a power of two in 16 bits. */
		.max_cq_depth = MIN(model->max_cqe, 1 << 15),
		.sub_cqs = model->sub_cqs_per_cq,
		.min_sq_depth = model->min_sq_wr,
		.max_send_sge = model->max_sq_sge,
		.max_recv_sge = model->max_rq_sge,
		.max_mr = model->max_mr,
		.max_mr_pages =
			MIN(model->max_mr_size / CARD_PAGE_SIZE, UINT32_MAX),
		.max_pd = model->max_pd,
		.max_ah = model->max_ah,
		.max_sq_ring_size = model->max_llq_size,
		.max_rdma_sge = has_rdma(model),
		.max_tx_batch = model->max_tx_batch,
	};
}

static void describe_queues_2(const struct nic_model *model,
			      struct admin_queue_attr_2 *attr)
{
	attr->inline_size = model->inline_buf_size_ex;
	if (!model->comp_cntr)
		return;
	attr->counter_events = (1 << ADMIN_NUM_COUNTER_EVENTS) - 1;
	/* Each counter of verbs takes two: successes and errors. */
	attr->max_counters = 2 * model->max_comp_cntr;
	attr->max_counter_value = model->max_comp_cntr_value;
}

static int check_feature(const struct admin_command *cmd)
{
	const struct admin_feature *in = &cmd->in.feature;

	if (in->reserved || in->reserved2)
		return admin_refuse_reserved(cmd);
	if (in->id >= 64 || !(features_of(cmd->card->model) >> in->id & 1))
		return admin_refuse(cmd, EOPNOTSUPP, "the card lacks it");
	return 0;
}

int admin_get_feature(struct admin_command *cmd)
{
	const struct pci_card *card = cmd->card;
	union admin_response *out = &cmd->out;
	int ret = check_feature(cmd);

	if (ret)
		return ret;

	switch (cmd->in.feature.id) {
	case ADMIN_FEATURE_DEVICE:
		describe_device(card, &out->device);
		return 0;
	case ADMIN_FEATURE_ASYNC:
		out->async.supported_groups = ASYNC_GROUPS;
		out->async.enabled_groups = card->state.async_groups;
		return 0;
	case ADMIN_FEATURE_NETWORK:
		nic_host_gid(card->host, 0, out->network.gid);
		out->network.mtu = card->model->mtu;
		return 0;
	case ADMIN_FEATURE_QUEUES:
		describe_queues(card->model, &out->queues);
		return 0;
	case ADMIN_FEATURE_QUEUES_2:
		describe_queues_2(card->model, &out->queues_2);
		return 0;
	case ADMIN_FEATURE_HINTS:
		/* Linux reads command_timeout as microseconds: give none. */
		out->hints.register_read_timeout = REGISTER_READ_TIMEOUT_MS;
		return 0;
	case ADMIN_FEATURE_EQ:
		out->eq.max_eq = card->model->num_comp_vectors;
		out->eq.max_depth = CARD_MAX_EQ_DEPTH;
		out->eq.events = ADMIN_EQ_COMPLETION_EVENTS;
		return 0;
	default:
		return admin_refuse(cmd, EINVAL, "it can only be set");
	}
}

int admin_set_feature(struct admin_command *cmd)
{
	const struct admin_feature *in = &cmd->in.feature;
	struct pci_card *card = cmd->card;
	int ret = check_feature(cmd);

	if (ret)
		return ret;

	switch (in->id) {
	case ADMIN_FEATURE_ASYNC:
		if (in->async.enabled_groups & ~ASYNC_GROUPS)
			return admin_refuse(cmd, EINVAL, "no such event group");
		card->state.async_groups = in->async.enabled_groups;
		return 0;
	case ADMIN_FEATURE_HOST_INFO:
		/* The guest's versions, which change nothing that we do. */
		if (!(cmd->flags & ADMIN_HAS_BUFFER) ||
		    !guest_memory_at(&card->memory, in->buffer.addr,
				     in->buffer.length, 1))
			return admin_refuse(
				cmd, EINVAL,
				"its buffer is outside guest memory");
		return 0;
	default:
		return admin_refuse(cmd, EINVAL, "it can only be read");
	}
}

int admin_get_stats(struct admin_command *cmd)
{
	/* Each type is a run of the nic's counters, up to the next type's. */
	static const enum nic_counter first[ADMIN_NUM_STATS_TYPES + 1] = {
		[ADMIN_STATS_BASIC] = NIC_STAT_tx_bytes,
		[ADMIN_STATS_MESSAGES] = NIC_STAT_send_bytes,
		[ADMIN_STATS_RDMA_READ] = NIC_STAT_rdma_read_wrs,
		[ADMIN_STATS_RDMA_WRITE] = NIC_STAT_rdma_write_wrs,
		[ADMIN_STATS_NETWORK] = NIC_STAT_retrans_bytes,
		[ADMIN_NUM_STATS_TYPES] = NIC_FIRST_DEVICE_COUNTER,
	};
	const struct admin_get_stats *in = &cmd->in.get_stats;
	uint64_t *out = cmd->out.stats;

	if (in->type >= ADMIN_NUM_STATS_TYPES)
		return admin_refuse(cmd, EINVAL, "no such type exists");
	if (in->scope)
		return admin_refuse(cmd, EOPNOTSUPP,
				    "they are kept only for the whole card");

	for (enum nic_counter i = first[in->type]; i < first[in->type + 1]; i++)
		*out++ = nic_host_counter(cmd->card->host, 0, i);
	return 0;
}
