// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registering memory under RC, and finding it by key. */
#include <search.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "qp.h"

static int by_key(const void *a, const void *b)
{
	uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;

	return (first > second) - (first < second);
}

struct rc_key *rc_keys_search(struct rc_keys *keys, uint32_t key)
{
	struct rc_key **node = tfind(&key, &keys->tree, by_key);

	return node ? *rc_keys_cached(keys, key) = *node : NULL;
}

static void remove_key(struct rc_keys *keys, struct rc_key *entry)
{
	if (rc_keys_search(keys, entry->key) != entry)
		return;
	*rc_keys_cached(keys, entry->key) = NULL;
	tdelete(entry, &keys->tree, by_key);
}

static void remove_region(struct rc_engine *engine, struct rc_region *region)
{
	remove_key(&engine->lkeys, &region->lkey);
	remove_key(&engine->rkeys, &region->rkey);
	free(region);
}

void rc_regions_free(struct rc_engine *engine)
{
	while (engine->lkeys.tree)
		remove_region(engine,
			      (*(struct rc_key **)engine->lkeys.tree)->region);
}

/* Takes over @mr, which may be NULL, and enters it as @like describes it. */
static struct ibv_mr *add_region(struct rc_engine *engine, struct ibv_mr *mr,
				 struct rc_region like)
{
	struct rc_region *region = mr ? malloc(sizeof(*region)) : NULL;
	bool added = region;

	if (region) {
		*region = like;
		region->lkey = (struct rc_key){ mr->lkey, region };
		region->rkey = (struct rc_key){ mr->rkey, region };
		/* The region that last had these keys may be on its way out. */
		pthread_mutex_lock(&engine->control);
		rc_lock(engine);
		added = tsearch(&region->lkey, &engine->lkeys.tree, by_key) &&
			tsearch(&region->rkey, &engine->rkeys.tree, by_key);
		if (!added)
			remove_region(engine, region);
		rc_unlock(engine);
		pthread_mutex_unlock(&engine->control);
	}
	if (added || !mr)
		return mr;
	efa_dereg_mr(verbs_get_mr(mr));
	return efa_fail(ENOMEM);
}

/* Leaves out the remote rights that only software gives on this card. */
static int rights_for_card(const struct efa_context *ctx, int access)
{
	int ours = IBV_ACCESS_REMOTE_ATOMIC |
		   (efa_has(ctx, RDMA_READ) ? 0 : IBV_ACCESS_REMOTE_READ) |
		   (efa_has(ctx, RDMA_WRITE) ? 0 : IBV_ACCESS_REMOTE_WRITE);

	/* The kernel is left to refuse remote writes with no local ones. */
	if (!(access & IBV_ACCESS_LOCAL_WRITE))
		ours &= IBV_ACCESS_REMOTE_READ;
	return access & ~ours;
}

/* efa.ko can register a GPU's addresses, which the CPU cannot follow. */
static bool is_reachable(void *addr)
{
	char byte;
	struct iovec to = { &byte, 1 }, from = { addr, 1 };

	return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1 ||
	       errno != EFAULT;
}

static struct ibv_mr *rc_reg_mr(struct ibv_pd *pd, void *addr, size_t length,
				uint64_t iova, int access)
{
	struct rc_engine *engine = to_rc_engine(pd->context);
	struct rc_region region = { .pd_handle = pd->handle,
				    .access = access,
				    .iova = iova,
				    .length = length,
				    .memory =
					    is_reachable(addr) ? addr : NULL };

	return add_region(engine,
			  efa_reg_mr(pd, addr, length, iova,
				     rights_for_card(engine->ctx, access)),
			  region);
}

static struct ibv_mr *rc_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset,
				       size_t length, uint64_t iova, int fd,
				       int access)
{
	struct rc_engine *engine = to_rc_engine(pd->context);
	struct rc_region region = { .pd_handle = pd->handle,
				    .access = access,
				    .iova = iova,
				    .length = length };

	return add_region(
		engine,
		efa_mr_ops.reg_dmabuf_mr(pd, offset, length, iova, fd,
					 rights_for_card(engine->ctx, access)),
		region);
}

/* Whether the card is still sending a peer's read its data from that region. */
static bool is_being_read(struct rc_engine *engine, uint32_t lkey)
{
	struct rc_qp *qp;

	list_for_each(&engine->qps, qp, link_all) {
		if (!qp->connection.responses || !qp->link.is_open)
			continue;
		for (size_t i = 0; i < RC_SLOTS; i++) {
			const struct rc_slot *slot = &qp->link.slots[i];

			if (slot->purpose == RC_FOR_RESPONSE &&
			    slot->sges > 1 && slot->sge[1].lkey == lkey)
				return true;
		}
	}
	return false;
}

/*
 * The peer may have said that its read is over before our card has completed
 * the response, and the card would fail that with the region.
 */
static int rc_dereg_mr(struct verbs_mr *mr)
{
	struct rc_engine *engine = to_rc_engine(mr->ibv_mr.context);
	uint64_t end = rc_now() + RC_LONGEST_WAIT;
	struct rc_region *region;
	unsigned int access;
	int err;

	pthread_mutex_lock(&engine->control);
	rc_lock(engine);
	region = rc_keys_search(&engine->lkeys, mr->ibv_mr.lkey)->region;
	access = region->access;
	region->access = 0;
	while (is_being_read(engine, region->lkey.key) && rc_now() < end)
		rc_pause(engine);
	rc_unlock(engine);
	err = efa_dereg_mr(mr);
	rc_lock(engine);
	region->access = access;
	if (!err)
		remove_region(engine, region);
	rc_unlock(engine);
	pthread_mutex_unlock(&engine->control);
	return err;
}

const struct verbs_context_ops rc_region_ops = {
	.dereg_mr = rc_dereg_mr,
	.reg_dmabuf_mr = rc_reg_dmabuf_mr,
	.reg_mr = rc_reg_mr,
};
