/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What a receiving card answers to a packet, and what the sender makes of it.
 */
#ifndef NIC_VERDICT_H
#define NIC_VERDICT_H

#include <stdbool.h>
#include <stdint.h>

#include "efa_io.h"

/* X(name, the sender's status on SRD, the rule that was broken) */
#define VERDICTS(X)                                                                                     \
	X(OK, OK, "")                                                                                   \
	X(NO_RECEIVE, REMOTE_RNR,                                                                       \
	  "the target has no receive posted; post receives first, or on SRD raise rnr_retry")           \
	X(NO_QP, REMOTE_BAD_DEST_QPN, "the target card has no such QP")                                 \
	X(NOT_READY, REMOTE_BAD_DEST_QPN,                                                               \
	  "the target QP is in RESET, INIT or ERR; it receives from RTR on")                            \
	X(WRONG_TYPE, REMOTE_BAD_DEST_QPN, "one QP is UD and the other SRD")                            \
	X(WRONG_QKEY, REMOTE_BAD_DEST_QPN,                                                              \
	  "wrong qkey: it is not the one that the target QP was given")                                 \
	X(SHORT_BUFFER, REMOTE_BAD_LENGTH,                                                              \
	  "the receive buffer is too small; on UD it needs 40 bytes more than the message")             \
	X(BAD_RECEIVE, REMOTE_ABORT,                                                                    \
	  "the receive that it met names memory that the target may not write")                         \
	X(NO_AH, REMOTE_UNKNOWN_PEER,                                                                   \
	  "the target has no address handle for this card's GID; RDMA needs one in the target QP's PD") \
	X(BAD_RKEY, REMOTE_BAD_ADDRESS,                                                                 \
	  "the rkey names no region in the target QP's PD")                                             \
	X(BAD_RANGE, REMOTE_BAD_ADDRESS,                                                                \
	  "the remote range lies outside the rkey's region")                                            \
	X(BAD_RIGHTS, REMOTE_BAD_ADDRESS,                                                               \
	  "the rkey's region lacks IBV_ACCESS_REMOTE_READ or _WRITE")                                   \
	X(UNMAPPED, REMOTE_BAD_ADDRESS,                                                                 \
	  "the rkey's region no longer has the memory that was registered")                             \
	X(NO_FEATURE, REMOTE_FEATURE_MISMATCH,                                                          \
	  "the target card lacks this RDMA operation")                                                  \
	X(UNSOLICITED, REMOTE_FEATURE_MISMATCH,                                                         \
	  "only one of the two QPs has EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV")                          \
	X(DROPPED, UNRESP_REMOTE, "--fault drop lost the packet")                                       \
	X(SENDER_CUT_OFF, UNRESP_REMOTE,                                                                \
	  "the sending host is cut off by a partition")                                                 \
	X(TARGET_CUT_OFF, UNRESP_REMOTE,                                                                \
	  "the target's host is cut off by a partition")                                                \
	X(TARGET_UNPLUGGED, UNRESP_REMOTE, "the target's card is unplugged")                            \
	X(TARGET_ENDED, UNRESP_REMOTE, "the target's process has ended")                                \
	X(NO_HOST, UNRESP_REMOTE, "no host on the fabric has that GID")                                 \
	X(EMPTY_GID, UNRESP_REMOTE, "its address handle has an empty GID")                              \
	X(NO_SENSE, REMOTE_BAD_STATUS, "a packet or its answer was corrupt")

enum verdict {
#define VERDICT_ENUM(name, status, rule) VERDICT_##name,
	VERDICTS(VERDICT_ENUM)
#undef VERDICT_ENUM
};

static inline uint8_t verdict_status(enum verdict verdict)
{
#define VERDICT_STATUS(name, status, rule) EFA_IO_##status,
	static const uint8_t statuses[] = { VERDICTS(VERDICT_STATUS) };
#undef VERDICT_STATUS

	return statuses[verdict];
}

static inline const char *verdict_rule(enum verdict verdict)
{
#define VERDICT_RULE(name, status, rule) rule,
	static const char *const rules[] = { VERDICTS(VERDICT_RULE) };
#undef VERDICT_RULE

	return rules[verdict];
}

/* Whether it stands for a packet that never reached the target. */
static inline bool verdict_is_loss(enum verdict verdict)
{
	return verdict_status(verdict) == EFA_IO_UNRESP_REMOTE;
}

#endif
