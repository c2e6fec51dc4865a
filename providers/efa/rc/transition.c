// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* ibv_modify_qp and ibv_query_qp. The attributes are ours; the link has its
 * own. */
#include "qp.h"

#define ON_INIT (IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define ON_RTR                                                           \
	(IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | \
	 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define RETRIES (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY)
#define ON_RTS (RETRIES | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC)
#define WHILE_RUNNING                                                    \
	(IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER | \
	 IBV_QP_PATH_MIG_STATE)
#define WHILE_DRAINED                                                  \
	(WHILE_RUNNING | ON_INIT | RETRIES | IBV_QP_MAX_QP_RD_ATOMIC | \
	 IBV_QP_MAX_DEST_RD_ATOMIC)

/* InfiniBand's transitions, but for those to RESET and ERR, and path changes */
static const struct transition {
	enum ibv_qp_state from, to;
	int needed, allowed;
} transitions[] = {
	{ IBV_QPS_RESET, IBV_QPS_INIT, ON_INIT, 0 },
	{ IBV_QPS_INIT, IBV_QPS_INIT, 0, ON_INIT },
	{ IBV_QPS_INIT, IBV_QPS_RTR, ON_RTR,
	  IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX },
	{ IBV_QPS_RTR, IBV_QPS_RTS, ON_RTS, WHILE_RUNNING },
	{ IBV_QPS_RTS, IBV_QPS_RTS, 0, WHILE_RUNNING },
	{ IBV_QPS_RTS, IBV_QPS_SQD, 0, IBV_QP_EN_SQD_ASYNC_NOTIFY },
	{ IBV_QPS_SQD, IBV_QPS_SQD, 0, WHILE_DRAINED },
	{ IBV_QPS_SQD, IBV_QPS_RTS, 0, WHILE_RUNNING },
};

/* X(bit of the mask, field, least value, greatest value) */
#define NUMBERS(X)                                                     \
	X(ACCESS_FLAGS, qp_access_flags, 0, UINT32_MAX)                \
	X(PKEY_INDEX, pkey_index, 0, 0)                                \
	X(PORT, port_num, 1, 1)                                        \
	X(PATH_MTU, path_mtu, IBV_MTU_256, IBV_MTU_4096)               \
	X(DEST_QPN, dest_qp_num, 0, UINT16_MAX)                        \
	X(RQ_PSN, rq_psn, 0, UINT32_MAX)                               \
	X(SQ_PSN, sq_psn, 0, UINT32_MAX)                               \
	X(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, 0, RC_MAX_RD_ATOMIC) \
	X(MAX_QP_RD_ATOMIC, max_rd_atomic, 0, RC_MAX_RD_ATOMIC)        \
	X(MIN_RNR_TIMER, min_rnr_timer, 0, 31)                         \
	X(TIMEOUT, timeout, 0, 31)                                     \
	X(RETRY_CNT, retry_cnt, 0, 7)                                  \
	X(RNR_RETRY, rnr_retry, 0, 7)

static int check_transition(struct rc_qp *qp, enum ibv_qp_state from,
			    enum ibv_qp_state to, int mask)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS",
					     "SQD",   "SQE",  "ERR" };
	const struct transition *found = NULL, plain = {};

	if (to > IBV_QPS_ERR)
		return rc_qp_refuse(qp, "there is no state %u", to);
	if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET))
		found = &plain;
	for (size_t i = 0; i < sizeof(transitions) / sizeof(*transitions); i++)
		if (transitions[i].from == from && transitions[i].to == to)
			found = &transitions[i];
	if (!found)
		return rc_qp_refuse(qp, "it cannot go from %s to %s",
				    names[from], names[to]);
	if (found->needed & ~mask ||
	    mask & ~(IBV_QP_STATE | found->needed | found->allowed))
		return rc_qp_refuse(
			qp,
			"going from %s to %s with the mask %#x: it needs %#x, and may have %#x too",
			names[from], names[to], mask, found->needed,
			found->allowed);
	return 0;
}

static int check_number(struct rc_qp *qp, const char *name, uint32_t value,
			uint32_t least, uint32_t most)
{
	if (value >= least && value <= most)
		return 0;
	return rc_qp_refuse(qp, "%s is %u, and must be from %u to %u", name,
			    value, least, most);
}

static int check_values(struct rc_qp *qp, const struct ibv_qp_attr *attr,
			int mask)
{
#define CHECK(bit, field, least, most)                          \
	if (mask & IBV_QP_##bit &&                              \
	    check_number(qp, #field, attr->field, least, most)) \
		return EINVAL;
	NUMBERS(CHECK)
#undef CHECK
	if (!(mask & IBV_QP_AV))
		return 0;
	if (!attr->ah_attr.is_global)
		return rc_qp_refuse(qp, RC_NO_LIDS);
	return check_number(qp, "the GID index", attr->ah_attr.grh.sgid_index,
			    0, 0);
}

static void keep_values(struct rc_qp *qp, const struct ibv_qp_attr *attr,
			int mask)
{
	struct rc_connection *connection = &qp->connection;

	/* The peer's card does not know of a QP's rights, so the peer must. */
	if (mask & IBV_QP_ACCESS_FLAGS &&
	    attr->qp_access_flags != qp->attr.qp_access_flags) {
		connection->revision++;
		connection->owed |=
			connection->has_peer ? RC_OWED(RC_WELCOME) : 0;
	}
#define KEEP(bit, field, least, most) \
	if (mask & IBV_QP_##bit)      \
		qp->attr.field = attr->field;
	NUMBERS(KEEP)
#undef KEEP
	if (mask & IBV_QP_AV)
		qp->attr.ah_attr = attr->ah_attr;
}

/* Both let go of the lock while they are in the kernel. */
static int reset(struct rc_qp *qp)
{
	int err;

	rc_forget(qp);
	rc_unlock(qp->engine);
	err = rc_link_reset(&qp->link);
	rc_lock(qp->engine);
	if (!err)
		qp->health = RC_WORKING;
	return err;
}

static int connect_link(struct rc_qp *qp, const struct ibv_qp_attr *attr)
{
	int err;

	rc_unlock(qp->engine);
	err = rc_link_connect(qp, attr);
	rc_lock(qp->engine);
	if (!err) {
		rc_connection_start(qp);
		rc_link_open(&qp->link);
	}
	return err;
}

static int modify(struct rc_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	enum ibv_qp_state from = qp->attr.qp_state;
	enum ibv_qp_state to = mask & IBV_QP_STATE ? attr->qp_state : from;
	int err = check_transition(qp, from, to, mask) ?:
			  check_values(qp, attr, mask);

	if (!err && to == IBV_QPS_RESET)
		err = reset(qp);
	else if (!err && to == IBV_QPS_RTR)
		err = connect_link(qp, attr);
	if (err)
		return err;
	keep_values(qp, attr, mask);
	if (to != from)
		qp->owes_drained_event = mask & IBV_QP_EN_SQD_ASYNC_NOTIFY &&
					 attr->en_sqd_async_notify;
	if (to == IBV_QPS_ERR)
		rc_fail(qp);
	else
		qp->attr.qp_state = to;
	rc_settle(qp, 0);
	return 0;
}

/* A QP that is failing shows as one in ERR, once it is. */
static void lock_settled(struct rc_qp *qp)
{
	rc_lock(qp->engine);
	rc_progress(qp->engine);
	if (qp->health != RC_WORKING)
		rc_settle(qp, 0);
}

static int rc_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask)
{
	struct rc_qp *qp = to_rc_qp(ibv);
	int err;

	if (ibv->qp_type != IBV_QPT_RC)
		return efa_qp_ops.modify_qp(ibv, attr, mask);
	pthread_mutex_lock(&qp->engine->control);
	lock_settled(qp);
	err = modify(qp, attr, mask);
	rc_unlock(qp->engine);
	pthread_mutex_unlock(&qp->engine->control);
	return err;
}

static int rc_query_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask,
		       struct ibv_qp_init_attr *init_attr)
{
	struct rc_qp *qp = to_rc_qp(ibv);
	const struct rc_requester *requester = &qp->requester;

	if (ibv->qp_type != IBV_QPT_RC)
		return efa_qp_ops.query_qp(ibv, attr, mask, init_attr);
	lock_settled(qp);
	*attr = qp->attr;
	attr->sq_draining =
		attr->qp_state == IBV_QPS_SQD &&
		requester->retired != requester->issued + requester->has_begun;
	rc_unlock(qp->engine);
	attr->cur_qp_state = attr->qp_state;
	attr->cap = qp->cap;
	*init_attr = (struct ibv_qp_init_attr){
		.qp_context = ibv->qp_context,
		.send_cq = ibv->send_cq,
		.recv_cq = ibv->recv_cq,
		.srq = ibv->srq,
		.cap = qp->cap,
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = qp->sig_all,
	};
	return 0;
}

/* Only a write's last byte is ordered, and this asks about every byte. */
static int rc_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op,
				     uint32_t flags)
{
	return qp->qp_type == IBV_QPT_RC ?
		       0 :
		       efa_qp_ops.query_qp_data_in_order(qp, op, flags);
}

const struct verbs_context_ops rc_transition_ops = {
	.modify_qp = rc_modify_qp,
	.query_qp = rc_query_qp,
	.query_qp_data_in_order = rc_query_qp_data_in_order,
};
