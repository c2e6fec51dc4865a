// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The exported efadv calls. Programs are bound to them before guard.c knows
 * whether this provider can drive the card, so each jumps through a pointer.
 * guard.cmake renames the provider's own functions, to make room for these.
 */
#include <dlfcn.h>

#include <infiniband/efadv.h>

#include "forward.h"

/* X(result, name, parameters, arguments) */
/* clang-format off */
#define CALLS(X)								\
	X(struct efadv_cq *, efadv_cq_from_ibv_cq_ex, (struct ibv_cq_ex *a), (a)) \
	X(struct efadv_qp *, efadv_qp_from_ibv_qp_ex, (struct ibv_qp_ex *a), (a)) \
	X(struct ibv_qp *, efadv_create_driver_qp,				\
	  (struct ibv_pd *a, struct ibv_qp_init_attr *b, uint32_t c), (a, b, c)) \
	X(struct ibv_qp *, efadv_create_qp_ex,					\
	  CREATE(ibv_qp_init_attr_ex, efadv_qp_init_attr), (a, b, c, d))	\
	X(struct ibv_cq_ex *, efadv_create_cq,					\
	  CREATE(ibv_cq_init_attr_ex, efadv_cq_init_attr), (a, b, c, d))	\
	X(struct ibv_comp_cntr *, efadv_create_comp_cntr,			\
	  CREATE(ibv_comp_cntr_init_attr, efadv_comp_cntr_init_attr), (a, b, c, d)) \
	X(int, efadv_query_device, QUERY(ibv_context, efadv_device_attr), (a, b, c)) \
	X(int, efadv_query_ah, QUERY(ibv_ah, efadv_ah_attr), (a, b, c))		\
	X(int, efadv_query_mr, QUERY(ibv_mr, efadv_mr_attr), (a, b, c))		\
	X(int, efadv_query_cq, QUERY(ibv_cq, efadv_cq_attr), (a, b, c))		\
	X(int, efadv_get_max_sq_depth,						\
	  QUERY(ibv_context, efadv_sq_depth_attr), (a, b, c))			\
	X(int, efadv_get_max_rq_depth,						\
	  QUERY(ibv_context, efadv_rq_depth_attr), (a, b, c))			\
	X(int, efadv_query_qp_wqs,						\
	  (struct ibv_qp *a, struct efadv_wq_attr *b, struct efadv_wq_attr *c,	\
	   uint32_t d), (a, b, c, d))

#define CREATE(attr, efa_attr) \
	(struct ibv_context *a, struct attr *b, struct efa_attr *c, uint32_t d)
#define QUERY(object, attr) (struct object *a, struct attr *b, uint32_t c)
/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators. */
/* Only the library's constructor writes the pointers. */
#define EXPORT(result, name, parameters, arguments)       \
	static result(*to_##name) parameters = name;      \
	result exported_##name parameters __asm__(#name); \
	result exported_##name parameters                 \
	{                                                 \
		return to_##name arguments;               \
	}
CALLS(EXPORT)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A call that an older library lacks stays ours, and refuses its devices. */
void forward_calls(void *library)
{
#define FORWARD(result, name, parameters, arguments) \
	to_##name = dlsym(library, #name) ?: (void *)(name);
	CALLS(FORWARD)
}
