/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The server's side of vfio-user, by which a hypervisor reaches a PCI device in
 * another process. Only the messages that QEMU sends are answered. Most bodies
 * are the structs of <linux/vfio.h>.
 */
#ifndef PCI_VFIO_USER_H
#define PCI_VFIO_USER_H

#include <stdint.h>

enum vfio_user_command {
	VFIO_USER_VERSION = 1,
	VFIO_USER_DMA_MAP = 2,
	VFIO_USER_DMA_UNMAP = 3,
	VFIO_USER_DEVICE_INFO = 4,
	VFIO_USER_REGION_INFO = 5,
	VFIO_USER_IRQ_INFO = 7,
	VFIO_USER_SET_IRQS = 8,
	VFIO_USER_REGION_READ = 9,
	VFIO_USER_REGION_WRITE = 10,
	VFIO_USER_RESET = 13,
};

enum vfio_user_flags {
	VFIO_USER_REPLY = 1 << 0,
	VFIO_USER_NO_REPLY = 1 << 4,
	VFIO_USER_ERROR = 1 << 5,
};

enum {
	VFIO_USER_MAX_DATA = 4096,
	VFIO_USER_MAX_FDS = 8,
};

struct vfio_user_header {
	uint16_t id;
	uint16_t command;
	uint32_t size; /* with this header */
	uint32_t flags;
	uint32_t error;
};

struct vfio_user_version {
	uint16_t major, minor;
	char capabilities[VFIO_USER_MAX_DATA]; /* JSON */
};

struct vfio_user_device_info {
	uint32_t argsz;
	uint32_t flags;
	uint32_t num_regions;
	uint32_t num_irqs;
};

struct vfio_user_unmap {
	uint32_t argsz;
	uint32_t flags;
	uint64_t addr;
	uint64_t size;
};

struct vfio_user_irq_set {
	uint32_t argsz;
	uint32_t flags;
	uint32_t index;
	uint32_t start;
	uint32_t count;
};

struct vfio_user_access {
	uint64_t offset;
	uint32_t region;
	uint32_t count;
	uint8_t data[VFIO_USER_MAX_DATA];
};

struct pci_card;

/*
 * Waits for one message on @socket and answers it. Returns 0, ECONNRESET when
 * the client has left, or another errno if the connection is of no more use.
 */
int vfio_user_serve(struct pci_card *card, int socket);

#endif
