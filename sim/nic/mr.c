// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions: their keys, and the card's only way into the program. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "nic/mr.h"
#include "os/guard.h"
#include "os/watch.h"

enum {
	CACHE_LINE = 64
};

const char *const mr_local_problems[] = {
	[MR_BAD_KEY] = "the lkey names no region in this QP's PD",
	[MR_BAD_RANGE] = "the buffer lies outside the lkey's region",
	[MR_BAD_RIGHTS] = "the lkey's region lacks IBV_ACCESS_LOCAL_WRITE",
	[MR_UNMAPPED] =
		"the lkey's region no longer has the memory that was registered",
};

int regions_open(struct regions *regions, struct report *report,
		 struct domains *domains)
{
	uint64_t limit = report->model->max_mr;

	table_init(&regions->table, report, "max_mr", limit);
	regions->domains = domains;
	regions->number_bits = 64 - __builtin_clzll((limit - 1) | 1);
	regions->key_tags = calloc(limit, sizeof(*regions->key_tags));
	return regions->key_tags ? 0 : ENOMEM;
}

void regions_clear(struct regions *regions)
{
	table_clear(&regions->table);
	regions->registered = 0;
}

void regions_close(struct regions *regions)
{
	free(regions->key_tags);
}

/* A key is a region's number, under a tag that keeps old keys from working. */
static uint32_t number_of(const struct regions *regions, uint32_t key)
{
	return key & ((1U << regions->number_bits) - 1);
}

struct mr *mr_find(const struct regions *regions, uint32_t key)
{
	struct mr *mr = table_get(&regions->table, number_of(regions, key));

	return mr && mr->key == key ? mr : NULL;
}

/* A number's tags go round, so its keys return as late as they can. */
static uint32_t next_key(struct regions *regions, uint32_t number)
{
	uint32_t tags = EFA_IO_LKEY_MASK >> regions->number_bits;
	uint32_t *tag = &regions->key_tags[number];

	*tag = (*tag ? *tag : number) % tags + 1;
	return *tag << regions->number_bits | number;
}

int mr_create(struct regions *regions, const struct nic_mr_attr *attr,
	      uint32_t *key)
{
	struct report *report = regions->table.report;
	const struct nic_model *model = report->model;
	struct pd *pd = pd_find(regions->domains, attr->pdn);
	uint32_t number;
	struct mr *mr;

	if (!pd)
		return REFUSE(report, EINVAL, "a region names no valid PD");
	if (!attr->length || attr->iova + (attr->length - 1) < attr->iova)
		return REFUSE(report, EINVAL,
			      "a region is empty, or its addresses wrap");
	if ((attr->access & NIC_ACCESS_REMOTE_READ && !model->rdma_read) ||
	    (attr->access & NIC_ACCESS_REMOTE_WRITE && !model->rdma_write))
		return REFUSE(
			report, EOPNOTSUPP,
			"a region asks for remote access of a kind that this card lacks");
	if (attr->length > model->max_mr_size - regions->registered)
		return REFUSE(
			report, ENOMEM,
			"cannot register %" PRIu64
			" bytes more: the limit on all regions together is max_mr_size = %" PRIu64
			"; deregister some first",
			attr->length, model->max_mr_size);
	mr = table_new(&regions->table, sizeof(*mr), &number);
	if (!mr)
		return ENOMEM;
	mr->attr = *attr;
	mr->key = next_key(regions, number);
	regions->registered += attr->length;
	pd->users++;
	*key = mr->key;
	return 0;
}

void mr_destroy(struct regions *regions, struct mr *mr)
{
	pd_find(regions->domains, mr->attr.pdn)->users--;
	regions->registered -= mr->attr.length;
	regions->dead_keys[regions->destroyed++ % DEAD_KEYS] = mr->key;
	table_delete(&regions->table, number_of(regions, mr->key));
}

enum mr_problem mr_check(const struct regions *regions, const struct qp *qp,
			 const struct efa_io_buf *buf, unsigned int access)
{
	const struct mr *mr = mr_find(regions, buf->key);
	uint64_t offset;

	if (!mr || mr->attr.pdn != qp->attr.pdn) {
		for (unsigned int i = 0; i < DEAD_KEYS && !mr && buf->key; i++)
			if (regions->dead_keys[i] == buf->key)
				report_misuse(
					qp->report,
					"QP %u: a region was deregistered while still in use",
					qp->qpn);
		return MR_BAD_KEY;
	}
	if (access & ~mr->attr.access)
		return MR_BAD_RIGHTS;
	offset = buf->addr - mr->attr.iova;
	if (buf->length && (offset > mr->attr.length ||
			    buf->length > mr->attr.length - offset))
		return MR_BAD_RANGE;
	return MR_FINE;
}

/* Where @addr is in this process, cutting @length to what follows it there. */
static uint8_t *translate(const struct nic_mr_attr *attr, uint64_t addr,
			  uint64_t *length)
{
	unsigned int shift = attr->page_shift;
	uint64_t size = 1ULL << shift, in_page = addr & (size - 1);
	uint64_t contiguous = size - in_page;
	void *const *page;
	uint8_t *start;

	if (!attr->pages)
		return (uint8_t *)attr->base + (addr - attr->iova);
	page = &attr->pages[(addr >> shift) - (attr->iova >> shift)];
	start = (uint8_t *)*page + in_page;
	while (contiguous < *length && *++page == start + contiguous)
		contiguous += size;
	*length = MIN(*length, contiguous);
	return start;
}

/*
 * A program may watch memory for an RDMA write to land, and with
 * data_polling_128 for anything else too. Other stores take the quicker way.
 */
static bool move(const struct nic_model *model, unsigned int access,
		 uint8_t *memory, uint8_t *bytes, size_t length)
{
	if (!(access & (NIC_ACCESS_LOCAL_WRITE | NIC_ACCESS_REMOTE_WRITE)))
		return guard_copy(bytes, memory, length);
	if (access & NIC_ACCESS_REMOTE_WRITE || model->data_polling_128)
		return guard_copy_ascending(memory, bytes, length);
	return guard_copy(memory, bytes, length);
}

/* Returns what has become of the memory, if it cannot be reached. */
static const char *copy(const struct regions *regions,
			const struct efa_io_buf *buf, unsigned int access,
			uint8_t *bytes)
{
	const struct nic_mr_attr *attr = &mr_find(regions, buf->key)->attr;

	for (uint64_t done = 0, n; done < buf->length; done += n) {
		uint8_t *memory;

		n = buf->length - done;
		memory = translate(attr, buf->addr + done, &n);
		if (attr->watch && !watch_is_intact(attr->watch, memory, n))
			return "was used after its pages had been unmapped, replaced or discarded; a card would go on using the old ones, so register the memory again";
		if (!move(regions->table.report->model, access, memory,
			  bytes + done, n))
			return "was unmapped or protected while in use";
	}
	return NULL;
}

enum mr_problem mr_dma(const struct regions *regions, const struct qp *qp,
		       struct dma dma)
{
	for (; dma.length; dma.bufs++) {
		struct efa_io_buf part = *dma.bufs;
		enum mr_problem problem;
		const char *loss;

		if (dma.offset >= part.length) {
			dma.offset -= part.length;
			continue;
		}
		part.addr += dma.offset;
		part.length = MIN(part.length - dma.offset, dma.length);
		problem = mr_check(regions, qp, &part, dma.access);
		if (problem)
			return problem;
		loss = copy(regions, &part, dma.access, dma.bytes);
		if (loss) {
			report_misuse(qp->report,
				      "QP %u: the region of key %#x %s",
				      qp->qpn, part.key, loss);
			return MR_UNMAPPED;
		}
		dma.offset = 0;
		dma.bytes = (uint8_t *)dma.bytes + part.length;
		dma.length -= part.length;
	}
	return MR_FINE;
}

void mr_prefetch(const struct regions *regions, uint32_t key, uint64_t addr,
		 uint32_t length)
{
	const struct mr *mr = mr_find(regions, key);
	uintptr_t start;

	if (!mr || mr->attr.pages)
		return;
	start = (uintptr_t)mr->attr.base + (addr - mr->attr.iova);
	for (uint32_t at = 0; at < length; at += CACHE_LINE)
		__builtin_prefetch((void *)(start + at), 1, 2);
}
