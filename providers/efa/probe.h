/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* USDT probes of the provider "efa". Each is one no-op until it is traced. */
#ifndef EFA_PROBE_H
#define EFA_PROBE_H

#if __has_include(<sys/sdt.h>)
#define SDT_USE_VARIADIC
#include <sys/sdt.h>
#define efa_probe(name, ...) STAP_PROBEV(efa, name, __VA_ARGS__)
#else
#define efa_probe(name, ...) ((void)0)
#endif

#define efa_probe_post_send(qp_num, wr_id) efa_probe(post_send, qp_num, wr_id)
#define efa_probe_post_recv(qp_num, wr_id) efa_probe(post_recv, qp_num, wr_id)
#define efa_probe_completion(qp_num, wr_id, status) \
	efa_probe(completion, qp_num, wr_id, status)

#endif
