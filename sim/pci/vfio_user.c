// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Receives vfio-user messages, checks them, and applies them to the card. */
#include <errno.h>
#include <linux/vfio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "pci/card.h"
#include "pci/vfio_user.h"

#define ACCESS_HEADER_SIZE offsetof(struct vfio_user_access, data)

/* A request, which its handler turns into the reply in place. */
struct message {
	struct vfio_user_header header;
	union {
		struct vfio_user_version version;
		struct vfio_iommu_type1_dma_map map; /* vaddr: a file offset */
		struct vfio_user_unmap unmap;
		struct vfio_user_device_info device;
		struct vfio_region_info region;
		struct vfio_irq_info irq;
		struct vfio_user_irq_set irq_set;
		struct vfio_user_access access;
	} body;
	size_t request_size, reply_size; /* of the body */
	/* A handler that keeps these sets num_fds to 0. */
	int fds[VFIO_USER_MAX_FDS];
	size_t num_fds;
	int reply_fd;
};

union fd_control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(VFIO_USER_MAX_FDS * sizeof(int))];
};

/* We send no requests, so the client's own limits do not concern us. */
static int negotiate(struct pci_card *card, struct message *msg)
{
	struct vfio_user_version *version = &msg->body.version;
	int length;

	if (version->major)
		return ENOTSUP;
	version->minor = 0;
	length = snprintf(version->capabilities, sizeof(version->capabilities),
			  "{\"capabilities\":{\"max_msg_fds\":%d,"
			  "\"max_data_xfer_size\":%d}}",
			  VFIO_USER_MAX_FDS, VFIO_USER_MAX_DATA);
	msg->reply_size =
		offsetof(struct vfio_user_version, capabilities) + length + 1;
	return 0;
}

static int dma_map(struct pci_card *card, struct message *msg)
{
	const struct vfio_iommu_type1_dma_map *map = &msg->body.map;

	/* ROMs and BARs are announced too. The card cannot reach them. */
	if (!msg->num_fds || !(map->flags & VFIO_DMA_MAP_FLAG_WRITE) ||
	    map->iova >> GUEST_ADDRESS_BITS)
		return 0;
	return guest_memory_add(&card->memory, map->iova, map->size,
				msg->fds[0], map->vaddr);
}

static int dma_unmap(struct pci_card *card, struct message *msg)
{
	const struct vfio_user_unmap *unmap = &msg->body.unmap;

	msg->reply_size = sizeof(*unmap);
	if (unmap->flags == VFIO_DMA_UNMAP_FLAG_ALL)
		return guest_memory_remove(&card->memory, 0, UINT64_MAX);
	if (unmap->flags)
		return ENOTSUP;
	return guest_memory_remove(&card->memory, unmap->addr, unmap->size);
}

static int device_info(struct pci_card *card, struct message *msg)
{
	msg->reply_size = sizeof(msg->body.device);
	msg->body.device = (struct vfio_user_device_info){
		.argsz = msg->reply_size,
		.flags = VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET,
		.num_regions = VFIO_PCI_NUM_REGIONS,
		.num_irqs = VFIO_PCI_NUM_IRQS,
	};
	return 0;
}

static int region_info(struct pci_card *card, struct message *msg)
{
	struct vfio_region_info *info = &msg->body.region;
	uint32_t index = info->index;

	if (index >= VFIO_PCI_NUM_REGIONS)
		return EINVAL;

	msg->reply_size = sizeof(*info);
	*info = (struct vfio_region_info){
		.argsz = sizeof(*info),
		.index = index,
		.size = card_region_size(card, index),
	};
	if (info->size)
		info->flags = VFIO_REGION_INFO_FLAG_READ |
			      VFIO_REGION_INFO_FLAG_WRITE;
	if (index == BAR_MEMORY) {
		info->flags |= VFIO_REGION_INFO_FLAG_MMAP;
		msg->reply_fd = card->sq_fd;
	}
	return 0;
}

static uint32_t count_irqs(const struct pci_card *card, uint32_t index)
{
	return index == VFIO_PCI_MSIX_IRQ_INDEX ? card->msix.num_vectors : 0;
}

static int irq_info(struct pci_card *card, struct message *msg)
{
	struct vfio_irq_info *info = &msg->body.irq;

	if (info->index >= VFIO_PCI_NUM_IRQS)
		return EINVAL;
	msg->reply_size = info->argsz = sizeof(*info);
	info->count = count_irqs(card, info->index);
	info->flags = info->count ? VFIO_IRQ_INFO_EVENTFD : 0;
	return 0;
}

static int set_irqs(struct pci_card *card, struct message *msg)
{
	const struct vfio_user_irq_set *set = &msg->body.irq_set;
	uint32_t limit = count_irqs(card, set->index);

	if (set->start > limit || set->count > limit - set->start)
		return EINVAL;

	if (set->flags ==
		    (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_NONE) &&
	    !set->count) {
		if (limit)
			msix_disconnect_all(&card->msix);
		return 0;
	}
	if (set->flags !=
	    (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD))
		return ENOTSUP;
	if (msg->num_fds && msg->num_fds != set->count)
		return EINVAL;

	for (uint32_t i = 0; i < set->count; i++)
		msix_connect(&card->msix, set->start + i,
			     msg->num_fds ? msg->fds[i] : -1);
	msg->num_fds = 0;
	return 0;
}

static int region_read(struct pci_card *card, struct message *msg)
{
	struct vfio_user_access *access = &msg->body.access;

	if (access->count > sizeof(access->data))
		return EINVAL;
	msg->reply_size = ACCESS_HEADER_SIZE + access->count;
	return card_read(card, access->region, access->offset, access->data,
			 access->count);
}

static int region_write(struct pci_card *card, struct message *msg)
{
	const struct vfio_user_access *access = &msg->body.access;

	if (access->count != msg->request_size - ACCESS_HEADER_SIZE)
		return EINVAL;
	msg->reply_size = ACCESS_HEADER_SIZE;
	return card_write(card, access->region, access->offset, access->data,
			  access->count);
}

static int reset(struct pci_card *card, struct message *msg)
{
	card_reset(card);
	config_space_reset(card);
	return 0;
}

static int handle(struct pci_card *card, struct message *msg)
{
	static const struct {
		int (*run)(struct pci_card *card, struct message *msg);
		size_t least_size;
	} handlers[] = {
		[VFIO_USER_VERSION] = { negotiate, 2 * sizeof(uint16_t) },
		[VFIO_USER_DMA_MAP] = { dma_map, sizeof(msg->body.map) },
		[VFIO_USER_DMA_UNMAP] = { dma_unmap, sizeof(msg->body.unmap) },
		[VFIO_USER_DEVICE_INFO] = { device_info,
					    sizeof(msg->body.device) },
		[VFIO_USER_REGION_INFO] = { region_info,
					    sizeof(msg->body.region) },
		[VFIO_USER_IRQ_INFO] = { irq_info, sizeof(msg->body.irq) },
		[VFIO_USER_SET_IRQS] = { set_irqs, sizeof(msg->body.irq_set) },
		[VFIO_USER_REGION_READ] = { region_read, ACCESS_HEADER_SIZE },
		[VFIO_USER_REGION_WRITE] = { region_write, ACCESS_HEADER_SIZE },
		[VFIO_USER_RESET] = { reset, 0 },
	};
	uint16_t command = msg->header.command;

	if (command >= sizeof(handlers) / sizeof(handlers[0]) ||
	    !handlers[command].run)
		return ENOTSUP;
	if (msg->request_size < handlers[command].least_size)
		return EINVAL;
	return handlers[command].run(card, msg);
}

static int check_transfer(ssize_t done, size_t wanted)
{
	if (done < 0 && errno != EPIPE)
		return errno;
	return done == (ssize_t)wanted ? 0 : ECONNRESET;
}

static int receive(int socket, struct message *msg)
{
	struct iovec iov = { &msg->header, sizeof(msg->header) };
	union fd_control control;
	struct msghdr hdr = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t done = recvmsg(socket, &hdr, MSG_WAITALL | MSG_CMSG_CLOEXEC);
	const struct cmsghdr *cmsg = done > 0 ? CMSG_FIRSTHDR(&hdr) : NULL;
	int ret = check_transfer(done, iov.iov_len);

	if (cmsg && cmsg->cmsg_type == SCM_RIGHTS) {
		msg->num_fds = (cmsg->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(msg->fds, CMSG_DATA(cmsg), msg->num_fds * sizeof(int));
	}
	if (ret)
		return ret;

	msg->request_size = (size_t)msg->header.size - sizeof(msg->header);
	if (hdr.msg_flags & MSG_CTRUNC ||
	    msg->request_size > sizeof(msg->body) ||
	    msg->header.flags & ~VFIO_USER_NO_REPLY)
		return EPROTO;
	if (!msg->request_size)
		return 0;
	done = recv(socket, &msg->body, msg->request_size, MSG_WAITALL);
	return check_transfer(done, msg->request_size);
}

static int reply(int socket, struct message *msg, int error)
{
	struct iovec iov[] = {
		{ &msg->header, sizeof(msg->header) },
		{ &msg->body, error ? 0 : msg->reply_size },
	};
	struct msghdr hdr = { .msg_iov = iov, .msg_iovlen = 2 };
	union fd_control control = { 0 };

	msg->header.size = iov[0].iov_len + iov[1].iov_len;
	msg->header.flags = VFIO_USER_REPLY | (error ? VFIO_USER_ERROR : 0);
	msg->header.error = error;
	if (msg->reply_fd >= 0) {
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(sizeof(int));
		memcpy(CMSG_DATA(&control.header), &msg->reply_fd, sizeof(int));
		hdr.msg_control = &control;
		hdr.msg_controllen = CMSG_SPACE(sizeof(int));
	}
	return check_transfer(sendmsg(socket, &hdr, MSG_NOSIGNAL),
			      msg->header.size);
}

int vfio_user_serve(struct pci_card *card, int socket)
{
	struct message msg = { .reply_fd = -1 };
	int ret = receive(socket, &msg);

	if (!ret) {
		int error = handle(card, &msg);

		if (!(msg.header.flags & VFIO_USER_NO_REPLY))
			ret = reply(socket, &msg, error);
	}
	while (msg.num_fds)
		close(msg.fds[--msg.num_fds]);
	return ret;
}
