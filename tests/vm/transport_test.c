// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the vfio-user server does with messages that QEMU never sends. */
#include <linux/vfio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "pci/vfio_user.h"
#include "vm/driver.h"

#define ACCESS_SIZE offsetof(struct vfio_user_access, data)

/* Gives the server these bytes and then end of file; returns its verdict. */
static int deliver(struct vfio_user_header *header, void *body, size_t size,
		   int fd)
{
	struct iovec iov[] = { { header, sizeof(*header) }, { body, size } };
	struct msghdr hdr = { .msg_iov = iov, .msg_iovlen = 2 };
	union {
		struct cmsghdr cmsg;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { .cmsg = { CMSG_LEN(sizeof(int)), SOL_SOCKET,
				SCM_RIGHTS } };
	int ends[2], ret;

	if (fd >= 0) {
		memcpy(CMSG_DATA(&control.cmsg), &fd, sizeof(fd));
		hdr.msg_control = &control;
		hdr.msg_controllen = sizeof(control);
	}
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	assert_int_equal(sendmsg(ends[0], &hdr, 0), sizeof(*header) + size);
	shutdown(ends[0], SHUT_WR);

	ret = vfio_user_serve(driver.card, ends[1]);
	if (!ret)
		assert_int_equal(read(ends[0], header, sizeof(*header)),
				 sizeof(*header));
	close(ends[0]);
	close(ends[1]);
	return ret;
}

/* Returns the errno in the reply to a well-framed message. */
static int ask(uint16_t command, void *body, size_t size, int fd)
{
	struct vfio_user_header header = { .id = 77,
					   .command = command,
					   .size = sizeof(header) + size };

	assert_int_equal(deliver(&header, body, size, fd), 0);
	assert_int_equal(header.id, 77);
	assert_int_equal(header.flags,
			 VFIO_USER_REPLY |
				 (header.error ? VFIO_USER_ERROR : 0));
	return (int)header.error;
}

static void bad_framing_ends_the_connection(void **state)
{
	struct vfio_user_header header = { .command = VFIO_USER_RESET };

	header.size = sizeof(header) - 1;
	assert_int_equal(deliver(&header, NULL, 0, -1), EPROTO);
	header.size = UINT32_MAX;
	assert_int_equal(deliver(&header, NULL, 0, -1), EPROTO);
	header.size = sizeof(header) + 1;
	assert_int_equal(deliver(&header, NULL, 0, -1), ECONNRESET);
	header.size = sizeof(header);
	header.flags = VFIO_USER_REPLY;
	assert_int_equal(deliver(&header, NULL, 0, -1), EPROTO);
}

static void bad_requests_get_an_error(void **state)
{
	struct vfio_user_version version = { .major = 1 };
	struct vfio_region_info region = { .index = VFIO_PCI_NUM_REGIONS };
	struct vfio_irq_info irq = { .index = VFIO_PCI_NUM_IRQS };

	assert_int_equal(ask(0, NULL, 0, -1), ENOTSUP);
	assert_int_equal(ask(UINT16_MAX, NULL, 0, -1), ENOTSUP);
	assert_int_equal(ask(VFIO_USER_DMA_MAP, NULL, 0, -1), EINVAL);
	assert_int_equal(ask(VFIO_USER_VERSION, &version, 4, -1), ENOTSUP);
	assert_int_equal(
		ask(VFIO_USER_REGION_INFO, &region, sizeof(region), -1),
		EINVAL);
	assert_int_equal(ask(VFIO_USER_IRQ_INFO, &irq, sizeof(irq), -1),
			 EINVAL);
}

static int access_region(uint16_t command, uint32_t region, uint64_t offset,
			 uint32_t count, size_t data_size)
{
	struct vfio_user_access access = { .offset = offset,
					   .region = region,
					   .count = count };

	return ask(command, &access, ACCESS_SIZE + data_size, -1);
}

static void accesses_stay_in_their_region(void **state)
{
	const uint32_t config = VFIO_PCI_CONFIG_REGION_INDEX;

	for (int write = 0; write <= 1; write++) {
		uint16_t command = VFIO_USER_REGION_READ + write;
		size_t data = write ? 4 : 0;

		assert_int_equal(access_region(command, config, 252, 4, data),
				 0);
		assert_int_equal(access_region(command, config, 253, 4, data),
				 EINVAL);
		assert_int_equal(access_region(command, BAR_MEMORY,
					       UINT64_MAX - 1, 4, data),
				 EINVAL);
		assert_int_equal(access_region(command, BAR_DOORBELLS,
					       BAR_DOORBELLS_SIZE, 4, data),
				 EINVAL);
		assert_int_equal(access_region(command, 1, 0, 4, data), EINVAL);
		assert_int_equal(access_region(command, BAR_MEMORY, 0,
					       VFIO_USER_MAX_DATA + 1, data),
				 EINVAL);
	}
	/* The identity is read-only. */
	assert_int_equal(access_region(VFIO_USER_REGION_WRITE, config, 0, 4, 4),
			 0);
	assert_memory_equal(driver.card->config, "\x0f\x1d\xa4\xef", 4);
}

static int map(uint64_t addr, uint64_t size, uint64_t offset)
{
	struct vfio_iommu_type1_dma_map request = {
		.flags = VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE,
		.vaddr = offset,
		.iova = addr,
		.size = size,
	};

	return ask(VFIO_USER_DMA_MAP, &request, sizeof(request), driver.ram_fd);
}

static void only_real_memory_is_mapped(void **state)
{
	const struct guest_memory *memory = &driver.card->memory;
	struct vfio_user_unmap unmap = { .addr = RAM_END, .size = PAGE };

	assert_int_equal(map(RAM_END - PAGE, 2UL * PAGE, 0), EEXIST);
	assert_int_equal(map(RAM_END, RAM_SIZE + PAGE, 0), EINVAL);
	assert_int_equal(map(RAM_END, PAGE, RAM_SIZE), EINVAL);
	assert_int_equal(map(RAM_END, UINT64_MAX, 0), EINVAL);
	assert_int_equal(map(RAM_END + 1, PAGE, 0), EINVAL);

	assert_int_equal(map(RAM_END, PAGE, 0), 0);
	assert_non_null(guest_memory_at(memory, RAM_END - 1, 2, 1));
	assert_int_equal(ask(VFIO_USER_DMA_UNMAP, &unmap, sizeof(unmap), -1),
			 0);
	assert_null(guest_memory_at(memory, RAM_END - 1, 2, 1));
	assert_non_null(guest_memory_at(memory, RAM_END - 1, 1, 1));

	for (uint64_t i = 1; i < GUEST_MAX_RANGES; i++)
		assert_int_equal(map(RAM_END + i * PAGE, PAGE, 0), 0);
	assert_int_equal(map(RAM_END, PAGE, 0), ENOSPC);
}

static int set_irqs(uint32_t start, uint32_t count, int fd)
{
	struct vfio_user_irq_set set = {
		.flags =
			VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD,
		.index = VFIO_PCI_MSIX_IRQ_INDEX,
		.start = start,
		.count = count,
	};

	return ask(VFIO_USER_SET_IRQS, &set, sizeof(set), fd);
}

static void vectors_must_exist(void **state)
{
	int fd = driver.interrupts[1];

	assert_int_equal(set_irqs(5, 1, fd), EINVAL);
	assert_int_equal(set_irqs(1, UINT32_MAX, -1), EINVAL);
	assert_int_equal(set_irqs(0, 2, fd), EINVAL);

	assert_int_equal(set_irqs(4, 1, fd), 0);
	msix_raise(&driver.card->msix, 4);
	assert_int_equal(take_interrupts(1), 1);
	assert_int_equal(set_irqs(4, 1, -1), 0);
	msix_raise(&driver.card->msix, 4);
	assert_int_equal(take_interrupts(1), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(bad_framing_ends_the_connection),
		TEST(bad_requests_get_an_error),
		TEST(accesses_stay_in_their_region),
		TEST(only_real_memory_is_mapped),
		TEST(vectors_must_exist),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
