// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The PCI configuration space: identity, the kind of each BAR, and MSI-X. The
 * hypervisor sizes and places the BARs itself.
 */
#include <string.h>

#include "pci/card.h"

enum {
	CLASS_ETHERNET = 0x0200,
	MSIX_CAPABILITY = 0x40,
};

static void put16(uint8_t *at, uint16_t value)
{
	memcpy(at, &value, sizeof(value));
}

static uint8_t *bar(struct pci_card *card, enum pci_bar index)
{
	return &card->config[PCI_BASE_ADDRESS_0 + 4 * index];
}

void config_space_reset(struct pci_card *card)
{
	uint8_t *config = card->config;
	uint8_t *msix = config + MSIX_CAPABILITY;

	memset(config, 0, sizeof(card->config));
	put16(config + PCI_VENDOR_ID, NIC_PCI_VENDOR);
	put16(config + PCI_DEVICE_ID, card->model->pci_id);
	put16(config + PCI_SUBSYSTEM_VENDOR_ID, NIC_PCI_VENDOR);
	put16(config + PCI_SUBSYSTEM_ID, card->model->pci_id);
	put16(config + PCI_CLASS_DEVICE, CLASS_ETHERNET);
	put16(config + PCI_STATUS, PCI_STATUS_CAP_LIST);

	*bar(card, BAR_REGISTERS) = PCI_BASE_ADDRESS_MEM_TYPE_32;
	*bar(card, BAR_DOORBELLS) = PCI_BASE_ADDRESS_MEM_TYPE_32;
	*bar(card, BAR_MEMORY) =
		PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH;

	config[PCI_CAPABILITY_LIST] = MSIX_CAPABILITY;
	msix[PCI_CAP_LIST_ID] = PCI_CAP_ID_MSIX;
	put16(msix + PCI_MSIX_FLAGS, card->msix.num_vectors - 1);
	put16(msix + PCI_MSIX_TABLE, MSIX_TABLE_OFFSET | BAR_REGISTERS);
	put16(msix + PCI_MSIX_PBA, MSIX_PENDING_OFFSET | BAR_REGISTERS);
}

void config_space_write(struct pci_card *card, uint32_t offset,
			const uint8_t *data, uint32_t size)
{
	static const uint8_t writable[PCI_CFG_SPACE_SIZE] = {
		[PCI_COMMAND] = PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER,
		[PCI_COMMAND + 1] = PCI_COMMAND_INTX_DISABLE >> 8,
		[PCI_CACHE_LINE_SIZE] = 0xff,
		[PCI_INTERRUPT_LINE] = 0xff,
		[MSIX_CAPABILITY + PCI_MSIX_FLAGS + 1] =
			(PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL) >> 8,
	};

	for (uint32_t i = 0; i < size; i++) {
		uint8_t *byte = &card->config[offset + i];
		uint8_t mask = writable[offset + i];

		*byte = (*byte & ~mask) | (data[i] & mask);
	}
}
