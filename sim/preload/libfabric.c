// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Lends the program's libfabric calls to the card.
 *
 * On its direct data path libfabric writes the rings itself, and calls no verb
 * that hooks.c could see. Its objects have public tables of functions, though.
 * From fi_fabric() down to each endpoint, CQ and counter, an object of the EFA
 * provider gets a copy of its table in which some functions are ours. The
 * card's thread covers for whatever this misses.
 */
#include <pthread.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/identity.h"
#include "preload/preload.h"

/*
 * Calls that move data differ only in their integer and pointer arguments, of
 * which the longest has 14. Our machines pass those alike, and ignore extra
 * ones.
 */
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m
#define PARAMETERS                                                      \
	long a, long b, long c, long d, long e, long f, long g, long h, \
		long i, long j, long k, long l, long m
typedef ssize_t any_call(void *object, PARAMETERS);
typedef void (*entry_t)(void);

/* It lasts for ever, and serves all objects of one kind on one card. */
struct copy {
	struct copy *next;
	const void *original;
	uint32_t device;
	entry_t table[]; /* the first entry is really its size */
};

struct patch {
	size_t offset;
	entry_t function;
};

static struct copy *_Atomic copies;

static const struct copy *copy_of(const void *table)
{
	return (const void *)((const char *)table -
			      offsetof(struct copy, table));
}

#define ORIGINAL(ops) ((typeof(ops))copy_of(ops)->original)

/* @patches ends with an empty one. Without memory, this gives @original. */
static void *patched(void *original, uint32_t device,
		     const struct patch *patches)
{
	size_t size = original ? *(const size_t *)original : 0;
	struct copy *copy;

	for (copy = copies; copy; copy = copy->next)
		if (copy->table == original ||
		    (copy->original == original && copy->device == device))
			return copy->table;
	copy = size ? malloc(sizeof(*copy) + size) : NULL;
	if (!copy)
		return original;
	*copy = (struct copy){ copies, original, device };
	memcpy(copy->table, original, size);
	for (; patches->function; patches++)
		if (patches->offset < size &&
		    copy->table[patches->offset / sizeof(entry_t)])
			copy->table[patches->offset / sizeof(entry_t)] =
				patches->function;
	while (!atomic_compare_exchange_weak(&copies, &copy->next, copy))
		;
	return copy->table;
}

enum purpose {
	POSTS,
	POLLS,
	POLLS_COUNTER,
	BLOCKS,
};

static inline ssize_t lend(const void *table, size_t offset,
			   enum purpose purpose, void *object, PARAMETERS)
{
	const struct copy *copy = copy_of(table);
	any_call *call =
		(any_call *)((const entry_t *)
				     copy->original)[offset / sizeof(entry_t)];
	struct nic *nic = uverbs_nic(copy->device);
	unsigned int verbs = hooked_calls;
	static FAST_TLS ssize_t last_count;
	ssize_t ret;

	if (nic && purpose == BLOCKS)
		nic_will_block(nic, NULL);
	ret = call(object, ARGUMENTS);
	/* A call that went through verbs has been lent already. */
	if (!nic || verbs != hooked_calls)
		return ret;
	if (purpose == POSTS)
		nic_posted_somewhere(nic);
	else
		nic_polled_somewhere(nic, ret == (purpose == POLLS_COUNTER ?
							  last_count :
							  -FI_EAGAIN));
	if (purpose == POLLS_COUNTER)
		last_count = ret;
	return ret;
}

/* X(the object, its member that names the table, the table, the call, why) */
/* clang-format off */
#define SEND_CALLS(X, table)						\
	X(fid_ep, table, fi_ops_##table, recv, POSTS)			\
	X(fid_ep, table, fi_ops_##table, recvv, POSTS)			\
	X(fid_ep, table, fi_ops_##table, recvmsg, POSTS)		\
	X(fid_ep, table, fi_ops_##table, send, POSTS)			\
	X(fid_ep, table, fi_ops_##table, sendv, POSTS)			\
	X(fid_ep, table, fi_ops_##table, sendmsg, POSTS)		\
	X(fid_ep, table, fi_ops_##table, inject, POSTS)			\
	X(fid_ep, table, fi_ops_##table, senddata, POSTS)		\
	X(fid_ep, table, fi_ops_##table, injectdata, POSTS)
#define RMA_CALLS(X)							\
	X(fid_ep, rma, fi_ops_rma, read, POSTS)				\
	X(fid_ep, rma, fi_ops_rma, readv, POSTS)			\
	X(fid_ep, rma, fi_ops_rma, readmsg, POSTS)			\
	X(fid_ep, rma, fi_ops_rma, write, POSTS)			\
	X(fid_ep, rma, fi_ops_rma, writev, POSTS)			\
	X(fid_ep, rma, fi_ops_rma, writemsg, POSTS)			\
	X(fid_ep, rma, fi_ops_rma, inject, POSTS)			\
	X(fid_ep, rma, fi_ops_rma, writedata, POSTS)			\
	X(fid_ep, rma, fi_ops_rma, injectdata, POSTS)
#define ATOMIC_CALLS(X)							\
	X(fid_ep, atomic, fi_ops_atomic, write, POSTS)			\
	X(fid_ep, atomic, fi_ops_atomic, writev, POSTS)			\
	X(fid_ep, atomic, fi_ops_atomic, writemsg, POSTS)		\
	X(fid_ep, atomic, fi_ops_atomic, inject, POSTS)			\
	X(fid_ep, atomic, fi_ops_atomic, readwrite, POSTS)		\
	X(fid_ep, atomic, fi_ops_atomic, readwritev, POSTS)		\
	X(fid_ep, atomic, fi_ops_atomic, readwritemsg, POSTS)		\
	X(fid_ep, atomic, fi_ops_atomic, compwrite, POSTS)		\
	X(fid_ep, atomic, fi_ops_atomic, compwritev, POSTS)		\
	X(fid_ep, atomic, fi_ops_atomic, compwritemsg, POSTS)
#define CQ_CALLS(X)							\
	X(fid_cq, ops, fi_ops_cq, read, POLLS)				\
	X(fid_cq, ops, fi_ops_cq, readfrom, POLLS)			\
	X(fid_cq, ops, fi_ops_cq, sread, BLOCKS)			\
	X(fid_cq, ops, fi_ops_cq, sreadfrom, BLOCKS)
#define COUNTER_CALLS(X)						\
	X(fid_cntr, ops, fi_ops_cntr, read, POLLS_COUNTER)		\
	X(fid_cntr, ops, fi_ops_cntr, wait, BLOCKS)

#define WRAPPER(type, member, table, call, purpose)			\
	static ssize_t table##_##call(struct type *object, PARAMETERS)	\
	{								\
		return lend(object->member, offsetof(struct table, call), \
			    purpose, object, ARGUMENTS);		\
	}
SEND_CALLS(WRAPPER, msg)
SEND_CALLS(WRAPPER, tagged)
RMA_CALLS(WRAPPER)
ATOMIC_CALLS(WRAPPER)
CQ_CALLS(WRAPPER)
COUNTER_CALLS(WRAPPER)

#define PATCH(table, call, function) \
	{ offsetof(struct table, call), (entry_t)(function) },
#define WRAPPED(type, member, table, call, purpose) \
	PATCH(table, call, table##_##call)
static const struct patch msg_patches[] = { SEND_CALLS(WRAPPED, msg) {} };
static const struct patch tagged_patches[] = { SEND_CALLS(WRAPPED, tagged) {} };
static const struct patch rma_patches[] = { RMA_CALLS(WRAPPED) {} };
static const struct patch atomic_patches[] = { ATOMIC_CALLS(WRAPPED) {} };
static const struct patch cq_patches[] = { CQ_CALLS(WRAPPED) {} };
static const struct patch counter_patches[] = { COUNTER_CALLS(WRAPPED) {} };
/* clang-format on */

static int open_endpoint(struct fid_domain *domain, struct fi_info *info,
			 struct fid_ep **result, void *context)
{
	int err =
		ORIGINAL(domain->ops)->endpoint(domain, info, result, context);
	uint32_t device = copy_of(domain->ops)->device;
	struct fid_ep *ep;

	if (err)
		return err;
	ep = *result;
	ep->msg = patched(ep->msg, device, msg_patches);
	ep->tagged = patched(ep->tagged, device, tagged_patches);
	ep->rma = patched(ep->rma, device, rma_patches);
	ep->atomic = patched(ep->atomic, device, atomic_patches);
	return 0;
}

static int open_cq(struct fid_domain *domain, struct fi_cq_attr *attr,
		   struct fid_cq **cq, void *context)
{
	int err = ORIGINAL(domain->ops)->cq_open(domain, attr, cq, context);

	if (!err)
		(*cq)->ops = patched((*cq)->ops, copy_of(domain->ops)->device,
				     cq_patches);
	return err;
}

static int open_counter(struct fid_domain *domain, struct fi_cntr_attr *attr,
			struct fid_cntr **counter, void *context)
{
	int err = ORIGINAL(domain->ops)
			  ->cntr_open(domain, attr, counter, context);

	if (!err)
		(*counter)->ops =
			patched((*counter)->ops, copy_of(domain->ops)->device,
				counter_patches);
	return err;
}

/* A domain is named after its card, as in efa0-rdm. */
static int device_of_domain(const char *domain)
{
	const struct nic_config *config = &preload_handover()->config;
	char name[UVERBS_NAME_SIZE];

	for (uint32_t i = 0; domain && i < config->devices; i++) {
		uverbs_name(config, i, name);
		if (!strncmp(domain, name, strlen(name)) &&
		    domain[strlen(name)] == '-')
			return (int)i;
	}
	return -1;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info,
		       struct fid_domain **domain, void *context)
{
	/* clang-format off */
	static const struct patch patches[] = {
		PATCH(fi_ops_domain, endpoint, open_endpoint)
		PATCH(fi_ops_domain, cq_open, open_cq)
		PATCH(fi_ops_domain, cntr_open, open_counter)
		{}
	};
	/* clang-format on */
	int err = ORIGINAL(fabric->ops)->domain(fabric, info, domain, context);
	int device = err ? -1 : device_of_domain(info->domain_attr->name);

	if (device >= 0)
		(*domain)->ops = patched((*domain)->ops, device, patches);
	return err;
}

static int try_wait(struct fid_fabric *fabric, struct fid **fids, int count)
{
	int err = ORIGINAL(fabric->ops)->trywait(fabric, fids, count);

	for (uint32_t i = 0; !err && i < FABRIC_MAX_DEVICES; i++)
		if (uverbs_nic(i))
			nic_will_block(uverbs_nic(i), NULL);
	return err;
}

static void *find_fi_fabric(const char *library)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
	void *found = handle ? dlsym(handle, "fi_fabric") : NULL;

	if (handle)
		dlclose(handle);
	return found;
}

static int wrap_fi_fabric(struct fi_fabric_attr *attr,
			  struct fid_fabric **fabric, void *context)
{
	/* clang-format off */
	static const struct patch patches[] = {
		PATCH(fi_ops_fabric, domain, open_domain)
		PATCH(fi_ops_fabric, trywait, try_wait)
		{}
	};
	/* clang-format on */
	typeof(fi_fabric) *real = dlsym(RTLD_NEXT, "fi_fabric");
	Dl_info caller;
	int err;

	/* A plug-in, as Open MPI has them, may keep its libfabric to itself. */
	if (!real && dladdr(__builtin_return_address(0), &caller))
		real = find_fi_fabric(caller.dli_fname);
	if (!real || real == wrap_fi_fabric)
		real = find_fi_fabric("libfabric.so.1");
	if (!real)
		return -FI_ENOSYS;
	err = real(attr, fabric, context);
	if (!err && preload_handover() && !strcasecmp(attr->prov_name, "efa"))
		(*fabric)->ops = patched((*fabric)->ops, 0, patches);
	return err;
}
EXPORT(fi_fabric, wrap_fi_fabric);
