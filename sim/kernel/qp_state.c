// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Modifying and querying queue pairs: the driver's state machine. */
#include <linux/capability.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/call.h"

#define PRIVILEGED_QKEY 0x80000000U

enum {
	QUERY_MASK = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		     IBV_QP_QKEY | IBV_QP_SQ_PSN | IBV_QP_CAP |
		     IBV_QP_RNR_RETRY,
	MODIFY_MASK = (QUERY_MASK & ~IBV_QP_CAP) | IBV_QP_CUR_STATE |
		      IBV_QP_EN_SQD_ASYNC_NOTIFY,
};

#define FROM(state) (1U << IBV_QPS_##state)

static const struct transition {
	unsigned int from; /* a bit for each state */
	enum ibv_qp_state to;
	uint32_t required, optional;
} transitions[] = {
	{ ~0U, IBV_QPS_RESET, 0, 0 },
	{ ~FROM(RESET), IBV_QPS_ERR, 0, 0 },
	{ FROM(RESET), IBV_QPS_INIT,
	  IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, 0 },
	{ FROM(INIT), IBV_QPS_INIT, 0,
	  IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY },
	{ FROM(INIT), IBV_QPS_RTR, 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY },
	{ FROM(RTR), IBV_QPS_RTS, IBV_QP_SQ_PSN,
	  IBV_QP_CUR_STATE | IBV_QP_QKEY | IBV_QP_RNR_RETRY },
	{ FROM(RTS) | FROM(SQD) | FROM(SQE), IBV_QPS_RTS, 0,
	  IBV_QP_CUR_STATE | IBV_QP_QKEY },
	{ FROM(RTS), IBV_QPS_SQD, 0, IBV_QP_EN_SQD_ASYNC_NOTIFY },
	{ FROM(SQD), IBV_QPS_SQD, 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY },
	{},
};

static const char *const state_names[] = {
	"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR",
};

/* The lowest attribute in @mask, which is not empty. */
static const char *attr_name(uint32_t mask)
{
	static const char *const names[32] = {
		"IBV_QP_STATE",
		"IBV_QP_CUR_STATE",
		"IBV_QP_EN_SQD_ASYNC_NOTIFY",
		"IBV_QP_ACCESS_FLAGS",
		"IBV_QP_PKEY_INDEX",
		"IBV_QP_PORT",
		"IBV_QP_QKEY",
		"IBV_QP_AV",
		"IBV_QP_PATH_MTU",
		"IBV_QP_TIMEOUT",
		"IBV_QP_RETRY_CNT",
		"IBV_QP_RNR_RETRY",
		"IBV_QP_RQ_PSN",
		"IBV_QP_MAX_QP_RD_ATOMIC",
		"IBV_QP_ALT_PATH",
		"IBV_QP_MIN_RNR_TIMER",
		"IBV_QP_SQ_PSN",
		"IBV_QP_MAX_DEST_RD_ATOMIC",
		"IBV_QP_PATH_MIG_STATE",
		"IBV_QP_CAP",
		"IBV_QP_DEST_QPN",
		[25] = "IBV_QP_RATE_LIMIT",
	};

	return names[__builtin_ctz(mask)] ?: "attribute of that number";
}

static int check_mask(struct call *call, uint32_t mask, uint32_t supported)
{
	if (mask & ~supported)
		return refuse(call, EOPNOTSUPP,
			      "EFA has no %s; leave %#x out of the mask",
			      attr_name(mask & ~supported), mask & ~supported);
	return 0;
}

static bool has_net_raw(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3,
						   0 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {};

	syscall(SYS_capget, &header, data);
	return data[0].effective & CAP_TO_MASK(CAP_NET_RAW);
}

/* What the core checks before it calls the driver. */
static int check_values(struct call *call,
			const struct ib_uverbs_modify_qp *cmd)
{
	uint32_t mask = cmd->attr_mask;

	if (mask & IBV_QP_PORT && check_port(call, cmd->port_num))
		return EINVAL;
	if (mask & IBV_QP_AV && check_port(call, cmd->dest.port_num))
		return EINVAL;
	if (mask & IBV_QP_ALT_PATH &&
	    (check_port(call, cmd->alt_port_num) ||
	     check_port(call, cmd->alt_dest.port_num)))
		return EINVAL;
	if ((mask & IBV_QP_STATE && cmd->qp_state > IBV_QPS_ERR) ||
	    (mask & IBV_QP_CUR_STATE && cmd->cur_qp_state > IBV_QPS_ERR))
		return refuse(call, EINVAL, "there is no such QP state");
	if (mask & IBV_QP_QKEY && cmd->qkey & PRIVILEGED_QKEY && !has_net_raw())
		return refuse(call, EPERM,
			      "qkey %#x needs CAP_NET_RAW; clear its top bit",
			      cmd->qkey);
	return 0;
}

static int check_transition(struct call *call, const struct uverbs_qp *qp,
			    unsigned int from, unsigned int to, uint32_t mask)
{
	const struct transition *t = transitions;
	uint32_t extra;

	while (t->from && !(t->from & 1U << from && t->to == to))
		t++;
	if (!t->from)
		return refuse(call, EINVAL,
			      "a QP cannot go from %s to %s; the way is RESET, "
			      "INIT, RTR, RTS",
			      state_names[from], state_names[to]);
	if (t->required & ~mask)
		return refuse(call, EINVAL, "going from %s to %s needs %s",
			      state_names[from], state_names[to],
			      attr_name(t->required & ~mask));

	extra = mask & ~(t->required | t->optional | IBV_QP_STATE);
	if (extra)
		return refuse(call, EINVAL, "going from %s to %s cannot set %s",
			      state_names[from], state_names[to],
			      attr_name(extra));
	if (mask & IBV_QP_RNR_RETRY && !qp->srd)
		return refuse(call, EINVAL,
			      "only an SRD QP has IBV_QP_RNR_RETRY");
	return 0;
}

static int look_up_qp(struct call *call, uint32_t handle, struct uverbs_qp **qp)
{
	struct uverbs_object *object;
	int err = call_lookup(call, UVERBS_OBJECT_QP, handle, &object);

	*qp = (struct uverbs_qp *)object;
	return err;
}

static int modify_on_card(struct call *call, struct uverbs_qp *qp,
			  const struct ib_uverbs_modify_qp *cmd)
{
	const struct nic_qp_params params = {
		.state = cmd->qp_state,
		.qkey = cmd->qkey,
		.sq_psn = cmd->sq_psn,
		.rnr_retry = cmd->rnr_retry,
	};
	uint32_t mask = cmd->attr_mask;

	return nic_modify_qp(
		call->file->nic, qp->object.number,
		(mask & IBV_QP_STATE ? NIC_QP_STATE : 0) |
			(mask & IBV_QP_QKEY ? NIC_QP_QKEY : 0) |
			(mask & IBV_QP_SQ_PSN ? NIC_QP_SQ_PSN : 0) |
			(mask & IBV_QP_RNR_RETRY ? NIC_QP_RNR_RETRY : 0),
		&params);
}

static int modify_qp(struct call *call, const struct ib_uverbs_modify_qp *cmd)
{
	struct uverbs_file *file = call->file;
	uint32_t mask = cmd->attr_mask;
	unsigned int from, to;
	struct uverbs_qp *qp;
	int err;

	err = look_up_qp(call, cmd->qp_handle, &qp);
	if (err)
		return err;
	from = mask & IBV_QP_CUR_STATE ? cmd->cur_qp_state : qp->state;
	to = mask & IBV_QP_STATE ? cmd->qp_state : from;

	err = check_values(call, cmd);
	if (!err)
		err = call_no_tail(call);
	if (!err)
		err = check_mask(call, mask, MODIFY_MASK);
	if (!err)
		err = check_transition(call, qp, from, to, mask);
	if (!err && mask & IBV_QP_PKEY_INDEX && cmd->pkey_index)
		err = refuse(call, EOPNOTSUPP,
			     "there is no P_Key %u; use index 0",
			     cmd->pkey_index);
	if (!err)
		err = modify_on_card(call, qp, cmd);
	if (err)
		return err;

	qp->state = to;
	if (file->shows_objects)
		file->observer->qp_modified(&(struct uverbs_sighting){
			file->fd, qp->object.handle, qp->user_handle });
	return 0;
}

static int modify_qp_command(struct call *call)
{
	struct ib_uverbs_modify_qp cmd;
	int err = call_request(call, &cmd);

	return err ? err : modify_qp(call, &cmd);
}

static int modify_qp_ex_command(struct call *call)
{
	struct ib_uverbs_ex_modify_qp_resp resp = {
		.response_length = call_response_length(call, sizeof(resp)),
	};
	struct ib_uverbs_ex_modify_qp cmd;
	int err = call_request(call, &cmd);

	if (!err)
		err = modify_qp(call, &cmd.base);
	if (!err)
		call_respond(call, resp);
	return err;
}

static int query_qp(struct call *call)
{
	struct ib_uverbs_query_qp_resp resp;
	struct ib_uverbs_query_qp cmd;
	struct nic_qp_params params;
	struct uverbs_qp *qp;
	int err;

	err = call_request(call, &cmd);
	if (!err)
		err = look_up_qp(call, cmd.qp_handle, &qp);
	if (!err)
		err = check_mask(call, cmd.attr_mask, QUERY_MASK);
	if (!err)
		err = nic_query_qp(call->file->nic, qp->object.number, &params);
	if (err)
		return err;

	resp = (struct ib_uverbs_query_qp_resp){
		.max_send_wr = qp->cap.max_send_wr,
		.max_recv_wr = qp->cap.max_recv_wr,
		.max_send_sge = qp->cap.max_send_sge,
		.max_recv_sge = qp->cap.max_recv_sge,
		.max_inline_data = qp->cap.max_inline_data,
		.qkey = params.qkey,
		.sq_psn = params.sq_psn,
		.qp_state = params.state,
		.sq_draining = params.sq_draining,
		.port_num = 1,
		.rnr_retry = params.rnr_retry,
		/* The driver leaves a zero that the core reads this way. */
		.sq_sig_all = 1,
	};
	call_respond(call, resp);
	return 0;
}

/* clang-format off */
const struct method qp_state_methods[] = {
	{ "ibv_modify_qp", modify_qp_command, IB_USER_VERBS_CMD_MODIFY_QP,
	  .admin = true, .request_size = sizeof(struct ib_uverbs_modify_qp) },
	{ "ibv_modify_qp", modify_qp_ex_command,
	  EXTENDED(IB_USER_VERBS_EX_CMD_MODIFY_QP), .admin = true,
	  .request_size = sizeof(struct ib_uverbs_modify_qp),
	  .response_size = sizeof(struct ib_uverbs_ex_modify_qp_resp) },
	{ "ibv_query_qp", query_qp, IB_USER_VERBS_CMD_QUERY_QP, .admin = true,
	  .request_size = sizeof(struct ib_uverbs_query_qp),
	  .response_size = sizeof(struct ib_uverbs_query_qp_resp) },
	{},
};
/* clang-format on */
