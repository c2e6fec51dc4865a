// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A fabric's file, from creation to removal, and the addresses of its cards. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fabric/layout.h"

/* Out of the way of the numbers that the program's own files get. */
enum {
	LEAST_FD = 200
};

/* A GID is fe80::/64, then these fields, most significant first. */
enum {
	GID_DEVICE_BITS = 5,
	GID_HOST_BITS = 10,
	GID_GENERATION_BITS = 22,
	GID_FABRIC_BITS = 19,
	GID_MARK = 0xe2, /* a locally administered address */
};

static const uint8_t gid_prefix[8] = { 0xfe, 0x80 };

struct address {
	uint32_t device, host, generation, fabric, mark;
};

static uint32_t take_bits(uint64_t *bits, unsigned int count)
{
	uint32_t field = *bits & ((1U << count) - 1);

	*bits >>= count;
	return field;
}

static struct address decode_gid(const uint8_t gid[16])
{
	struct address address;
	uint64_t bits;

	memcpy(&bits, gid + 8, sizeof(bits));
	bits = be64toh(bits);
	address.device = take_bits(&bits, GID_DEVICE_BITS);
	address.host = take_bits(&bits, GID_HOST_BITS);
	address.generation = take_bits(&bits, GID_GENERATION_BITS);
	address.fabric = take_bits(&bits, GID_FABRIC_BITS);
	address.mark = bits;
	return address;
}

void fabric_gid(const struct fabric *fabric, struct fabric_host_id id,
		uint32_t device, uint8_t gid[16])
{
	uint64_t bits = GID_MARK;

	bits = bits << GID_FABRIC_BITS | fabric->name_hash;
	bits = bits << GID_GENERATION_BITS | id.generation;
	bits = bits << GID_HOST_BITS | id.index;
	bits = htobe64(bits << GID_DEVICE_BITS | device);
	memcpy(gid, gid_prefix, sizeof(gid_prefix));
	memcpy(gid + 8, &bits, sizeof(bits));
}

struct fabric_host_id fabric_gid_host(const uint8_t gid[16])
{
	struct address address = decode_gid(gid);

	return (struct fabric_host_id){ address.host, address.generation };
}

enum fabric_gid_kind fabric_gid_kind(const struct fabric *fabric,
				     const uint8_t gid[16])
{
	static const uint8_t empty[16];
	struct address address = decode_gid(gid);

	if (!memcmp(gid, empty, sizeof(empty)))
		return FABRIC_GID_EMPTY;
	if (memcmp(gid, gid_prefix, sizeof(gid_prefix)) != 0 ||
	    address.mark != GID_MARK)
		return FABRIC_GID_FOREIGN;
	return address.fabric == fabric->name_hash ? FABRIC_GID_HERE :
						     FABRIC_GID_ELSEWHERE;
}

struct fabric_card *fabric_card(struct fabric *fabric, uint32_t host,
				uint32_t device)
{
	return &fabric->shared->cards[host][device];
}

struct fabric_card *fabric_find_card(struct fabric *fabric,
				     const uint8_t gid[16])
{
	struct address address = decode_gid(gid);
	struct shared_fabric *shared = fabric->shared;

	if (fabric_gid_kind(fabric, gid) != FABRIC_GID_HERE ||
	    !tenant_is(&shared->host_tenants[address.host],
		       address.generation) ||
	    address.device >= shared->host_devices[address.host])
		return NULL;
	return fabric_card(fabric, address.host, address.device);
}

int fabric_reserve(struct fabric *fabric, const void *start, size_t length)
{
	off_t offset = (const char *)start - (const char *)fabric->shared;
	int err;

	do
		err = posix_fallocate(fabric->fd, offset, (off_t)length);
	while (err == EINTR);
	return err;
}

int fabric_join(struct fabric *fabric, uint32_t devices,
		struct fabric_host_id *id)
{
	struct shared_fabric *shared = fabric->shared;
	size_t size = devices * sizeof(struct fabric_card);

	for (uint32_t i = 0; i < FABRIC_MAX_HOSTS; i++) {
		int err;

		id->index = i;
		id->generation =
			tenancy_begin(&fabric->host, &shared->host_tenants[i]);
		if (!id->generation)
			continue;
		err = fabric_reserve(fabric, shared->cards[i], size);
		if (err)
			return err;
		memset(shared->cards[i], 0, size);
		shared->host_devices[i] = devices;
		return 0;
	}
	return EUSERS;
}

/* The name goes into a path, so all but the plainest bytes are escaped. */
static void name_file(struct fabric *fabric, const char *name)
{
	char *end = fabric->path;
	uint32_t hash = 2166136261U;

	end += sprintf(end, "/dev/shm/efasim-%u-fabric-", geteuid());
	for (size_t i = 0; i < FABRIC_NAME_SIZE - 1 && name[i]; i++) {
		unsigned char c = name[i];
		bool plain = c > ' ' && c < 0x7f && c != '/' && c != '%';

		end += sprintf(end, plain ? "%c" : "%%%02x", c);
		hash = (hash ^ c) * 16777619U;
	}
	fabric->name_hash = hash >> (32 - GID_FABRIC_BITS);
}

static const char *open_file(struct fabric *fabric, bool create)
{
	int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | (create ? O_CREAT : 0);
	struct stat st;

	/* The last host to leave may unlink it between open and flock. */
	do {
		if (fabric->fd >= 0)
			close(fabric->fd);
		fabric->fd = open(fabric->path, flags, 0600);
		if (fabric->fd < 0 || fstat(fabric->fd, &st))
			return strerror(errno);
		if (st.st_uid != geteuid() || !S_ISREG(st.st_mode) ||
		    st.st_mode & 077 || st.st_nlink > 1) {
			errno = EACCES;
			return "it is not private to this user";
		}
		if (create && (TEMP_FAILURE_RETRY(flock(fabric->fd, LOCK_SH)) ||
			       fstat(fabric->fd, &st)))
			return strerror(errno);
	} while (!st.st_nlink);
	fabric->member = create;

	if (!st.st_size)
		st.st_size = sizeof(struct shared_fabric);
	if (create && ftruncate(fabric->fd, st.st_size))
		return strerror(errno);
	errno = EPROTO;
	if (st.st_size != sizeof(struct shared_fabric))
		return "another version of efasim is using it";
	return NULL;
}

static const char *map_file(struct fabric *fabric)
{
	int high = fcntl(fabric->fd, F_DUPFD_CLOEXEC, LEAST_FD);
	uint64_t magic = 0;
	void *map;

	if (high >= 0) {
		close(fabric->fd);
		fabric->fd = high;
	}
	map = mmap(NULL, sizeof(*fabric->shared), PROT_READ | PROT_WRITE,
		   MAP_SHARED, fabric->fd, 0);
	if (map == MAP_FAILED)
		return strerror(errno);
	fabric->shared = map;
	madvise(map, sizeof(*fabric->shared), MADV_DONTDUMP);

	errno = fabric_reserve(fabric, map,
			       offsetof(struct shared_fabric, cards));
	if (errno)
		return strerror(errno);
	atomic_compare_exchange_strong(&fabric->shared->magic, &magic,
				       FABRIC_MAGIC);
	errno = EPROTO;
	if (magic && magic != FABRIC_MAGIC)
		return "another version of efasim is using it";
	return NULL;
}

struct fabric *fabric_open(const char *name, bool create, char *why,
			   size_t why_size)
{
	struct fabric *fabric = calloc(1, sizeof(*fabric));
	const char *problem;
	int err;

	if (!fabric) {
		snprintf(why, why_size, "out of memory");
		return NULL;
	}
	fabric->fd = -1;
	name_file(fabric, name);
	problem = open_file(fabric, create);
	if (!problem)
		problem = map_file(fabric);
	if (!problem)
		return fabric;

	err = errno;
	snprintf(why, why_size, "cannot use the fabric's file %s: %s",
		 fabric->path, problem);
	fabric_close(fabric);
	errno = err;
	return NULL;
}

void fabric_close(struct fabric *fabric)
{
	struct stat st;

	tenancy_end(&fabric->host);
	if (fabric->shared)
		munmap(fabric->shared, sizeof(*fabric->shared));
	if (fabric->member && !flock(fabric->fd, LOCK_EX | LOCK_NB) &&
	    !fstat(fabric->fd, &st) && st.st_nlink)
		unlink(fabric->path);
	if (fabric->fd >= 0)
		close(fabric->fd);
	free(fabric);
}
