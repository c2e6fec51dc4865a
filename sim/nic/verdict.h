/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a receiving card answers to a packet, and what the sender makes of it.
 */
#ifndef NIC_VERDICT_H
#define NIC_VERDICT_H

/* X(name, the sender's status on SRD, the rule that was broken) */
#define VERDICTS(X)                                                                                     \
	X(OK, OK, "")                                                                                   \
	X(WAIT, REMOTE_RNR, "the target has no receive posted yet")                                     \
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
	  "the rkey's region is no longer mapped at the target")                                        \
	X(NO_FEATURE, REMOTE_FEATURE_MISMATCH,                                                          \
	  "the target card lacks this RDMA operation")                                                  \
	X(UNSOLICITED, REMOTE_FEATURE_MISMATCH,                                                         \
	  "only one of the two QPs has EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV")                          \
	X(NO_SENSE, REMOTE_BAD_STATUS, "a packet or its answer was corrupt")

enum verdict {
#define VERDICT_ENUM(name, status, rule) VERDICT_##name,
	VERDICTS(VERDICT_ENUM)
#undef VERDICT_ENUM
};

#endif
