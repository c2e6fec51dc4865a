/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The card as a PCI function: what a hypervisor reads and writes, in front of
 * sim/nic. Nothing that the guest supplies is trusted.
 *
 * One thread makes every call and owns every field, except that the nic's own
 * thread raises completion events: see event_lock and struct msix.
 */
#ifndef PCI_CARD_H
#define PCI_CARD_H

#include <linux/pci_regs.h>

#include "nic/nic.h"
#include "pci/guest_memory.h"
#include "pci/msix.h"
#include "pci/registers.h"
#include "pci/ring.h"

enum {
	CARD_PAGE_SHIFT = 12,
	CARD_PAGE_SIZE = 1 << CARD_PAGE_SHIFT,
	CARD_MAX_UARS = BAR_DOORBELLS_SIZE / NIC_UAR_SIZE,
	CARD_MAX_EQS = MSIX_MAX_VECTORS - 1,
	/* A CQ has one event outstanding at most, so no queue can overflow. */
	CARD_MAX_EQ_DEPTH = 1024,
};

struct event_queue {
	struct pci_card *card;
	/* The rest is under the card's event_lock. */
	struct ring ring;
	uint32_t announced; /* the ring's position at the last interrupt */
	uint8_t vector;
	bool armed;
};

/* A part of a BAR, and the nic's number for the object that has it. */
struct bar_slot {
	bool used;
	uint16_t number;
};

/* Everything that a reset puts back to zero. */
struct card_state {
	uint32_t registers[REG_END / 4];
	struct ring commands, completions, async_events;
	uint32_t async_groups; /* those that the driver has enabled */
	bool admin_interrupt_pending;
	/* The guest knows a UAR or a QP by its index here. */
	struct bar_slot uars[CARD_MAX_UARS];
	struct bar_slot qps[FABRIC_MAX_QPS];
	void *regions; /* a tsearch() tree of the MRs' page lists */
	uint64_t region_pages; /* their length in all */
};

struct pci_card {
	struct nic_host *host;
	const struct nic_model *model;
	struct nic *nic;
	struct guest_memory memory;
	struct msix msix;
	uint8_t config[PCI_CFG_SPACE_SIZE];

	/* The memory BAR, which the guest maps: a slot for each send ring. */
	int sq_fd;
	uint8_t *sq_memory;
	size_t sq_memory_size, sq_slot_size;

	/* The doorbell BAR. The guest's stores trap, so we see every one. */
	uint32_t *doorbells;

	pthread_mutex_t event_lock;
	struct event_queue eqs[CARD_MAX_EQS];

	struct card_state state;
};

/* Presents the first card of @host. Returns NULL with @err filled in. */
struct pci_card *card_open(struct nic_host *host, struct nic_error *err);
void card_close(struct pci_card *card);

/* Destroys every object and queue. The configuration space stays. */
void card_reset(struct pci_card *card);

/* Regions are numbered as in VFIO. One that does not exist has size 0. */
uint64_t card_region_size(const struct pci_card *card, uint32_t region);

/* Both return 0, or EINVAL for an access that leaves the region. */
int card_read(struct pci_card *card, uint32_t region, uint64_t offset,
	      void *data, uint32_t size);
int card_write(struct pci_card *card, uint32_t region, uint64_t offset,
	       const void *data, uint32_t size);

/* Says on stderr what the guest did wrong, and counts it for --check. */
#define card_misuse(card, ...) nic_misuse((card)->nic, __VA_ARGS__)

/* config_space.c */
void config_space_reset(struct pci_card *card);
void config_space_write(struct pci_card *card, uint32_t offset,
			const uint8_t *data, uint32_t size);

/* registers.c */
void registers_reset(struct pci_card *card);
uint32_t *card_register(struct pci_card *card, enum pci_register reg);
uint32_t registers_read(struct pci_card *card, uint32_t offset);
void registers_write(struct pci_card *card, uint32_t offset, uint32_t value);
/* Interrupts the driver for the queue whose shape is in @shape. */
void card_admin_interrupt(struct pci_card *card, enum pci_register shape);
/* Sets FATAL in the status register. Only a reset revives the admin queue. */
void card_fail(struct pci_card *card, const char *why);

/* admin_queue.c */
void admin_queue_run(struct pci_card *card, uint16_t posted);
uint16_t admin_crc(const void *bytes, size_t size);

/* events.c */
void events_reset(struct pci_card *card);
void events_arm(struct pci_card *card, uint16_t eqn);
/* NULL if the guest has no such queue. */
struct event_queue *events_find(struct pci_card *card, uint16_t eqn);
void events_cq_ready(void *event_queue, uint16_t cqn);
/* Call this once a second. */
void events_keep_alive(struct pci_card *card);

/* regions.c */
void regions_free(struct pci_card *card);

#endif
