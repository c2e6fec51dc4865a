/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Memory regions: their keys, and the card's only way into the program. */
#ifndef NIC_MR_H
#define NIC_MR_H

#include "nic/qp.h"

enum {
	DEAD_KEYS = 64
};

struct mr {
	struct nic_mr_attr attr;
	uint32_t key;
	uint32_t requests; /* that are outstanding on it */
};

struct regions {
	struct table table;
	struct domains *domains;
	unsigned int number_bits; /* of a key; a tag lies above them */
	uint64_t registered; /* bytes */
	uint32_t *key_tags; /* the latest of each region number, or 0 */
	uint32_t destroyed;
	uint32_t dead_keys[DEAD_KEYS]; /* the latest, to name a misuse */
};

enum mr_problem {
	MR_FINE,
	MR_BAD_KEY,
	MR_BAD_RANGE,
	MR_BAD_RIGHTS,
	MR_UNMAPPED,
};

/* A move between a list of buffers and memory of the card's. */
struct dma {
	const struct efa_io_buf *bufs;
	unsigned int access; /* that it needs; a right to write makes it one */
	uint32_t offset, length; /* in the buffers, taken as one */
	void *bytes;
};

/* The rule that a local buffer has broken, or NULL. */
extern const char *const mr_local_problems[];

int regions_open(struct regions *regions, struct report *report,
		 struct domains *domains);
void regions_clear(struct regions *regions);
void regions_close(struct regions *regions);

int mr_create(struct regions *regions, const struct nic_mr_attr *attr,
	      uint32_t *key);
/* It must have no requests. */
void mr_destroy(struct regions *regions, struct mr *mr);
struct mr *mr_find(const struct regions *regions, uint32_t key);

enum mr_problem mr_check(const struct regions *regions, const struct qp *qp,
			 const struct efa_io_buf *buf, unsigned int access);
enum mr_problem mr_dma(const struct regions *regions, const struct qp *qp,
		       struct dma dma);
/* A hint that those bytes will be written. Any arguments are harmless. */
void mr_prefetch(const struct regions *regions, uint32_t key, uint64_t addr,
		 uint32_t length);

#endif
