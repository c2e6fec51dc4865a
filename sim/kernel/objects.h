/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An open card and the objects that it owns.
 *
 * One lock, taken by uverbs_lock(), guards every field that names no other.
 */
#ifndef KERNEL_OBJECTS_H
#define KERNEL_OBJECTS_H

#include <stdatomic.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "kernel/abi.h"
#include "kernel/uverbs.h"
#include "os/fd.h"
#include "os/watch.h"

enum {
	UVERBS_MAX_MEMORIES = 2,
	UVERBS_MAX_USES = 3 + NIC_COUNT_OPS, /* a QP's PD, CQs and counters */
};

/* Memory that the card can reach. */
struct uverbs_memory {
	void *addr;
	uint64_t key; /* of a ring: where in the device file its page is */
	void *map; /* our own mapping, if we made one */
	size_t map_size;
	bool is_ring;
	struct watch watch; /* on the program's own memory */
	uint64_t locked; /* bytes charged to the locked-memory limit */
};

struct uverbs_file;
struct uverbs_object;

struct uverbs_type {
	const char *name;
	uint16_t id; /* UVERBS_OBJECT_* */
	size_t size;
	/* Takes it off the card. Its memory is given back afterwards. */
	void (*destroy)(struct uverbs_file *file, struct uverbs_object *object);
};

/* The first member of every kind of object. */
struct uverbs_object {
	LIST_ENTRY(uverbs_object) entry;
	const struct uverbs_type *type;
	uint32_t handle;
	uint32_t number; /* the card's name for it */
	uint32_t users;
	struct uverbs_object *uses[UVERBS_MAX_USES];
	struct uverbs_memory memory[UVERBS_MAX_MEMORIES];
};

/* A completion channel or an asynchronous event file: a pipe. */
struct uverbs_channel {
	LIST_ENTRY(uverbs_channel) entry; /* changed under both locks */
	struct file_id id;
	bool async;
	int user_fd; /* -1 once the program has closed it */
	struct kept_fd our_end; /* under the event lock */
	bool is_hung_up; /* likewise */
	unsigned int users;
};

struct uverbs_cq {
	struct uverbs_object object;
	struct nic_cq *nic_cq;
	uint64_t user_handle;
	struct uverbs_channel *channel;
	uint32_t events; /* queued or read so far; under the event lock */
};

struct uverbs_qp {
	struct uverbs_object object;
	uint64_t user_handle;
	struct ib_uverbs_qp_cap cap;
	bool srd;
	enum nic_qp_state state; /* the last that was set */
	unsigned int counted_ops;
};

struct uverbs_file {
	LIST_ENTRY(uverbs_file) entry; /* changed under both locks */
	int fd;
	struct file_id id;
	pid_t owner;
	uint32_t device;
	struct nic_host *host;
	const struct nic_model *model;
	struct nic *nic;
	const struct uverbs_observer *observer; /* or NULL */
	bool shows_objects; /* to that */
	bool inherited; /* through fork(): its nic must be left alone */

	bool has_context;
	uint16_t uarn;
	struct uverbs_memory doorbells;
	uint64_t scratch; /* the offset that user memory is copied through */
	uint64_t size; /* offsets are never reused, so stale maps do no harm */

	LIST_HEAD(, uverbs_object) all_objects;
	struct uverbs_object **objects; /* by handle */
	uint32_t first_free, handles_end, handles_room;
	LIST_HEAD(, uverbs_channel) channels;
};

/* The owner of each descriptor that we gave out, channels included. */
extern struct uverbs_file *_Atomic uverbs_fds[UVERBS_MAX_FDS];

/* card.c */
LIST_HEAD(uverbs_file_list, uverbs_file);
extern struct uverbs_file_list uverbs_files;

void uverbs_lock(void);
void uverbs_unlock(void);
bool uverbs_is_locked_by_me(void);
int card_attach(struct uverbs_file *file, uint32_t device);
void card_detach(struct uverbs_file *file);
/* Counts a command. Returns the errno that a fault gives it, or 0. */
int card_command_fault(void);

/* file.c */
struct uverbs_file *file_find(int fd);
int file_install(int fd, struct uverbs_file *file);

/* object.c */
extern const struct uverbs_type uverbs_pd_type, uverbs_mr_type, uverbs_ah_type,
	uverbs_cq_type, uverbs_qp_type, uverbs_counter_type;

bool object_type_exists(uint16_t type);
void objects_free(struct uverbs_file *file);
/* Under --check, says what the program did not destroy before @when. */
void objects_report(struct uverbs_file *file, const char *when);
struct uverbs_object *object_new(struct uverbs_file *file,
				 const struct uverbs_type *type);
struct uverbs_object *object_find(struct uverbs_file *file, uint16_t type,
				  uint64_t handle);
void object_use(struct uverbs_object *user, struct uverbs_object *used);
/* The first is for an object that never reached the card. */
void object_free(struct uverbs_file *file, struct uverbs_object *object);
void object_destroy(struct uverbs_file *file, struct uverbs_object *object);

/* memory.c */
size_t page_size(void);
uint64_t page_align(uint64_t size);
int memory_init(struct uverbs_file *file);
int memory_alloc_ring(struct uverbs_file *file, uint64_t size,
		      struct uverbs_memory *memory);
void memory_release(struct uverbs_memory *memory);
/* As the first card opens, and after the last has closed. */
void memory_begin(void);
void memory_end(void);
void memory_after_fork(void);
/* Both return 0 or EFAULT, and raise no signal. */
int copy_from_user(struct uverbs_file *file, void *to, uint64_t from,
		   size_t size);
int copy_to_user(struct uverbs_file *file, uint64_t to, const void *from,
		 size_t size);

/* event.c. The card's callbacks take the event lock, so it nests inside. */
void event_lock(void);
void event_unlock(void);
int channel_open(struct uverbs_file *file, bool async,
		 struct uverbs_channel **channel);
struct uverbs_channel *channel_find(struct uverbs_file *file, int64_t fd);
void channel_fd_closed(struct uverbs_channel *channel);
void channel_put(struct uverbs_channel *channel);
void channel_cq_armed(void *cq_cookie);
void channel_cq_event(void *cq_cookie, uint16_t cqn);
/* Also takes back the events of @cq that the program has not read. */
void channel_remove_cq(struct uverbs_cq *cq);
/* Needs the event lock. */
void channels_device_fatal(struct uverbs_file *file);

#endif
