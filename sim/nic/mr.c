// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions: their keys, and the card's only way into the program. */
#include <errno.h>
#include <inttypes.h>

#include "nic/card.h"

const char *const mr_local_problems[] = {
	[MR_BAD_KEY] = "the lkey names no region in this QP's PD",
	[MR_BAD_RANGE] = "the buffer lies outside the lkey's region",
	[MR_BAD_RIGHTS] = "the lkey's region lacks IBV_ACCESS_LOCAL_WRITE",
	[MR_UNMAPPED] = "the lkey's region is no longer mapped",
};

/* A key is a region's number, under a tag that keeps old keys from working. */
static unsigned int number_bits(const struct nic *nic)
{
	return 64 - __builtin_clzll((nic->model->max_mr - 1) | 1);
}

static uint32_t number_of(const struct nic *nic, uint32_t key)
{
	return key & ((1U << number_bits(nic)) - 1);
}

static struct mr *mr_find(struct nic *nic, uint32_t key)
{
	struct mr *mr = table_get(&nic->mrs, number_of(nic, key));

	return mr && mr->key == key ? mr : NULL;
}

/* A number's tags go round, so its keys return as late as they can. */
static uint32_t next_key(struct nic *nic, uint32_t number)
{
	uint32_t tags = EFA_IO_LKEY_MASK >> number_bits(nic);
	uint32_t *tag = &nic->key_tags[number];

	*tag = (*tag ? *tag : number) % tags + 1;
	return *tag << number_bits(nic) | number;
}

static int reg_mr(struct nic *nic, const struct nic_mr_attr *attr,
		  uint32_t *key)
{
	const struct nic_model *model = nic->model;
	struct pd *pd = table_get(&nic->pds, attr->pdn);
	uint32_t number;
	struct mr *mr;

	if (!pd)
		return REFUSE(nic, EINVAL, "a region names no valid PD");
	if (!attr->length || attr->iova + (attr->length - 1) < attr->iova)
		return REFUSE(nic, EINVAL,
			      "a region is empty, or its addresses wrap");
	if ((attr->access & NIC_ACCESS_REMOTE_READ && !model->rdma_read) ||
	    (attr->access & NIC_ACCESS_REMOTE_WRITE && !model->rdma_write))
		return REFUSE(
			nic, EOPNOTSUPP,
			"a region asks for remote access of a kind that this card lacks");
	if (attr->length > model->max_mr_size - nic->registered)
		return REFUSE(
			nic, ENOMEM,
			"cannot register %" PRIu64
			" bytes more: the limit on all regions together is max_mr_size = %" PRIu64
			"; deregister some first",
			attr->length, model->max_mr_size);
	mr = card_new(nic, &nic->mrs, sizeof(*mr), "max_mr", model->max_mr,
		      &number);
	if (!mr)
		return ENOMEM;
	mr->attr = *attr;
	mr->key = next_key(nic, number);
	nic->registered += attr->length;
	pd->users++;
	*key = mr->key;
	return 0;
}

int nic_reg_mr(struct nic *nic, const struct nic_mr_attr *attr, uint32_t *key)
{
	return COMMAND(nic, reg_mr(nic, attr, key));
}

static bool uses_key(const struct request *request, uint32_t key)
{
	unsigned int n;
	const struct efa_io_buf *bufs = request_buffers(request, &n);

	while (n--)
		if (bufs[n].key == key)
			return true;
	return false;
}

static int dereg_mr(struct nic *nic, uint32_t key)
{
	struct mr *mr = mr_find(nic, key);
	struct pd *pd;

	if (!mr)
		return REFUSE(nic, EINVAL, "no region has the key %#x", key);
	FOR_EACH_REQUEST_SAFE(&nic->requests, all_link)
		if (uses_key(request, key)) {
			report_misuse(
				nic,
				"QP %u: a region was deregistered while in use by a request",
				request->qp->qpn);
			request_complete(nic, request, EFA_IO_INVALID_LKEY,
					 "its region was deregistered");
		}
	pd = table_get(&nic->pds, mr->attr.pdn);
	pd->users--;
	nic->registered -= mr->attr.length;
	nic->dead_keys[nic->mrs_destroyed++ % DEAD_KEYS] = key;
	card_delete(&nic->mrs, number_of(nic, key));
	return 0;
}

int nic_dereg_mr(struct nic *nic, uint32_t key)
{
	return CLEANUP_COMMAND(nic, dereg_mr(nic, key));
}

enum mr_problem mr_check(struct nic *nic, const struct qp *qp,
			 const struct efa_io_buf *buf, unsigned int access)
{
	const struct mr *mr = mr_find(nic, buf->key);
	uint64_t offset;

	if (!mr || mr->attr.pdn != qp->attr.pdn) {
		for (unsigned int i = 0; i < DEAD_KEYS && !mr && buf->key; i++)
			if (nic->dead_keys[i] == buf->key)
				report_misuse(
					nic,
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
	*length = min_u64(*length, contiguous);
	return start;
}

static bool copy(struct nic *nic, const struct efa_io_buf *buf,
		 payload_t payload, enum dma_direction direction)
{
	const struct mr *mr = mr_find(nic, buf->key);

	for (uint64_t done = 0, n; done < buf->length; done += n) {
		uint8_t *memory;

		n = buf->length - done;
		memory = translate(&mr->attr, buf->addr + done, &n);
		if (!(direction == DMA_TO_MEMORY ?
			      port_store(nic->port, memory, payload + done, n) :
			      port_load(nic->port, payload + done, memory, n)))
			return false;
	}
	return true;
}

enum mr_problem mr_dma(struct nic *nic, const struct qp *qp,
		       const struct efa_io_buf *bufs, unsigned int access,
		       uint32_t offset, uint32_t length, payload_t payload,
		       enum dma_direction direction)
{
	for (; length; bufs++) {
		struct efa_io_buf part = *bufs;
		enum mr_problem problem;

		if (offset >= part.length) {
			offset -= part.length;
			continue;
		}
		part.addr += offset;
		part.length = min_u64(part.length - offset, length);
		problem = mr_check(nic, qp, &part, access);
		if (problem)
			return problem;
		if (!copy(nic, &part, payload, direction)) {
			report_misuse(
				nic,
				"QP %u: a region was unmapped or protected while in use",
				qp->qpn);
			return MR_UNMAPPED;
		}
		offset = 0;
		payload += part.length;
		length -= part.length;
	}
	return MR_FINE;
}
