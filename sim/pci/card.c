// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Builds the PCI function, and routes each access to the part that it names. */
#include <errno.h>
#include <linux/vfio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pci/card.h"

/* Offsets in a BAR are 32 bits in the admin interface. */
#define MAX_SQ_MEMORY (1ULL << 32)

static int open_bars(struct pci_card *card)
{
	card->doorbells = calloc(1, BAR_DOORBELLS_SIZE);
	card->sq_fd = memfd_create("efasim-send-rings", MFD_CLOEXEC);
	if (!card->doorbells || card->sq_fd < 0 ||
	    ftruncate(card->sq_fd, (off_t)card->sq_memory_size))
		return errno;

	card->sq_memory =
		mmap(NULL, card->sq_memory_size, PROT_READ | PROT_WRITE,
		     MAP_SHARED, card->sq_fd, 0);
	return card->sq_memory == MAP_FAILED ? errno : 0;
}

static int open_parts(struct pci_card *card)
{
	const struct nic_callbacks callbacks = { .cq_event = events_cq_ready };
	int ret = guest_memory_open(&card->memory);

	if (!ret)
		ret = open_bars(card);
	if (ret)
		return ret;
	card->nic = nic_open(card->host, 0, &callbacks);
	return card->nic ? 0 : errno;
}

static void size_sq_memory(struct pci_card *card)
{
	const size_t mask = CARD_PAGE_SIZE - 1;

	card->sq_slot_size = (card->model->max_llq_size + mask) & ~mask;
	card->sq_memory_size = CARD_PAGE_SIZE;
	while (card->sq_memory_size < card->sq_slot_size * card->model->max_qp)
		card->sq_memory_size *= 2;
}

struct pci_card *card_open(struct nic_host *host, struct nic_error *err)
{
	struct pci_card *card = calloc(1, sizeof(*card));
	int ret;

	if (!card) {
		snprintf(err->text, sizeof(err->text), "out of memory");
		return NULL;
	}
	card->host = host;
	card->model = &nic_host_config(host)->model;
	card->sq_fd = -1;
	card->sq_memory = card->memory.window = MAP_FAILED;
	msix_init(&card->msix, 1 + card->model->num_comp_vectors);
	pthread_mutex_init(&card->event_lock, NULL);

	size_sq_memory(card);
	if (card->sq_memory_size > MAX_SQ_MEMORY) {
		snprintf(err->text, sizeof(err->text),
			 "max_qp times max_llq_size is over 4 GiB, "
			 "which is all that the card's memory BAR can hold");
		goto err_close;
	}
	ret = open_parts(card);
	if (ret) {
		snprintf(err->text, sizeof(err->text),
			 "cannot set up the card: %s", strerror(ret));
		goto err_close;
	}
	config_space_reset(card);
	card_reset(card);
	return card;

err_close:
	card_close(card);
	return NULL;
}

void card_close(struct pci_card *card)
{
	if (card->nic) {
		nic_take_leave(card->nic);
		nic_close(card->nic);
	}
	regions_free(card);
	msix_disconnect_all(&card->msix);
	if (card->memory.window != MAP_FAILED)
		guest_memory_close(&card->memory);
	if (card->sq_memory != MAP_FAILED)
		munmap(card->sq_memory, card->sq_memory_size);
	if (card->sq_fd >= 0)
		close(card->sq_fd);
	free(card->doorbells);
	free(card);
}

void card_reset(struct pci_card *card)
{
	/* First the nic, which uses the page lists and the event queues. */
	nic_reset(card->nic);
	regions_free(card);
	events_reset(card);
	memset(&card->state, 0, sizeof(card->state));
	registers_reset(card);
}

uint64_t card_region_size(const struct pci_card *card, uint32_t region)
{
	switch (region) {
	case BAR_REGISTERS:
		return BAR_REGISTERS_SIZE;
	case BAR_MEMORY:
		return card->sq_memory_size;
	case BAR_DOORBELLS:
		return BAR_DOORBELLS_SIZE;
	case VFIO_PCI_CONFIG_REGION_INDEX:
		return sizeof(card->config);
	default:
		return 0;
	}
}

static bool in_region(const struct pci_card *card, uint32_t region,
		      uint64_t offset, uint32_t size)
{
	uint64_t limit = card_region_size(card, region);

	return offset < limit && size <= limit - offset;
}

int card_read(struct pci_card *card, uint32_t region, uint64_t offset,
	      void *data, uint32_t size)
{
	uint32_t value = 0;

	if (!in_region(card, region, offset, size))
		return EINVAL;

	if (region == VFIO_PCI_CONFIG_REGION_INDEX) {
		memcpy(data, card->config + offset, size);
	} else if (region == BAR_MEMORY) {
		memcpy(data, card->sq_memory + offset, size);
	} else if (region == BAR_REGISTERS && size == sizeof(value)) {
		value = registers_read(card, offset);
		memcpy(data, &value, size);
	} else {
		memset(data, 0, size);
	}
	return 0;
}

static void ring_doorbell(struct pci_card *card, uint32_t offset,
			  uint32_t value)
{
	/* The nic's thread must not take it, for it cannot judge a batch. */
	nic_set_stopped(card->nic, true);
	__atomic_store_n(&card->doorbells[offset / sizeof(value)], value,
			 __ATOMIC_RELEASE);
	nic_step(card->nic, true);
	nic_set_stopped(card->nic, false);
}

int card_write(struct pci_card *card, uint32_t region, uint64_t offset,
	       const void *data, uint32_t size)
{
	uint32_t value;

	if (!in_region(card, region, offset, size))
		return EINVAL;

	if (region == VFIO_PCI_CONFIG_REGION_INDEX) {
		config_space_write(card, offset, data, size);
	} else if (region == BAR_MEMORY) {
		memcpy(card->sq_memory + offset, data, size);
	} else if (size != sizeof(value) || offset % sizeof(value)) {
		card_misuse(card,
			    "a store of %u bytes at %#x in BAR %u is ignored: "
			    "it takes only aligned 32-bit stores",
			    size, (unsigned int)offset, region);
	} else {
		memcpy(&value, data, size);
		if (region == BAR_REGISTERS)
			registers_write(card, offset, value);
		else
			ring_doorbell(card, offset, value);
	}
	return 0;
}
