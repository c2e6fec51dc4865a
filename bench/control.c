// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Measures what it costs to create and destroy objects.
 *
 * It takes turns at timing them, or prints their memory, or leaves marks from
 * which calls.awk counts system calls in strace's log. All that the simulator
 * does for one ioctl, open or close counts as one call, and as no memory.
 */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "efasim.h"
#include "heap.h"
#include "measure.h"

enum {
	REGION_SIZE = 1 << 20,
	OBJECTS_WEIGHED = 32,
	MAX_NAME = 64,
};

static struct rig_card card;
static struct rig_ep ep; /* lends its CQ to new QPs, and its memory */
static __thread bool marking;

static void mark(const char *text)
{
	int saved_errno = errno;

	if (marking)
		(void)!write(-1, text, strlen(text));
	errno = saved_errno;
}

#define SIMULATED(function, ...)                            \
	({                                                  \
		static __typeof__(&(function)) next;        \
		bool watched = heap_watch(false);           \
		int result;                                 \
                                                            \
		next = next ?: dlsym(RTLD_NEXT, #function); \
		mark("enter");                              \
		result = next(__VA_ARGS__);                 \
		mark("leave");                              \
		heap_watch(watched);                        \
		result;                                     \
	})

int ioctl(int fd, unsigned long request, ...)
{
	va_list args;
	void *arg;

	va_start(args, request);
	arg = va_arg(args, void *);
	va_end(args);
	return SIMULATED(ioctl, fd, request, arg);
}

int open(const char *path, int flags, ...)
{
	mode_t mode = 0;
	va_list args;

	va_start(args, flags);
	if (flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE)
		mode = va_arg(args, mode_t);
	va_end(args);
	return SIMULATED(open, path, flags, mode);
}

int close(int fd)
{
	return SIMULATED(close, fd);
}

static void *create_context(int size)
{
	return ibv_open_device(card.context->device);
}

static void *create_mr(int size)
{
	return ibv_reg_mr(card.pd, ep.mem, size, card.access);
}

static void *create_ah(int size)
{
	return rig_ah_try(card.pd, &card.gid);
}

static void *create_cq(int size)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = size,
					    .wc_flags = IBV_WC_STANDARD_FLAGS };

	return ibv_create_cq_ex(card.context, &attr);
}

static void *create_qp(int size)
{
	struct rig_ep other = ep;

	other.attr.cap = (struct ibv_qp_cap){ size, size, 2, 1, 32 };
	rig_ep_create_qp(&other);
	return other.qp;
}

#define DESTROYER(kind, verb)                   \
	static int destroy_##kind(void *object) \
	{                                       \
		return verb(object);            \
	}
DESTROYER(context, ibv_close_device)
DESTROYER(mr, ibv_dereg_mr)
DESTROYER(ah, ibv_destroy_ah)
DESTROYER(cq, ibv_destroy_cq)
DESTROYER(qp, ibv_destroy_qp)

static const struct kind {
	const char *name;
	void *(*create)(int size);
	int (*destroy)(void *object);
	int size;
	bool is_queue;
} kinds[] = {
	{ "context", create_context, destroy_context, 0, false },
	{ "mr/1MiB", create_mr, destroy_mr, REGION_SIZE, false },
	{ "ah", create_ah, destroy_ah, 0, false },
	{ "cq/512", create_cq, destroy_cq, 512, true },
	{ "cq/8192", create_cq, destroy_cq, 8192, true },
	{ "qp/256", create_qp, destroy_qp, 256, true },
	{ "qp/4096", create_qp, destroy_qp, 4096, true },
};

/* One row: an object's life, of which one end counts. */
struct life {
	const struct kind *kind;
	bool destroying;
	char name[MAX_NAME];
};

static double live(void *arg)
{
	const struct life *life = arg;
	uint64_t start = now_ns(), created, end;
	void *object;

	mark(life->destroying ? "" : "begin");
	RIG_MUST(object = life->kind->create(life->kind->size));
	mark(life->destroying ? "begin" : "end");
	created = now_ns();
	RIG_MUST(!life->kind->destroy(object));
	mark(life->destroying ? "end" : "");
	end = now_ns();
	return (life->destroying ? end - created : created - start) / 1e3;
}

static double measure_life(void *life, long ms)
{
	return measure(live, life, ms);
}

static void count_calls(struct life *life)
{
	char label[sizeof("row ") + MAX_NAME];

	/* The first life pays for what the libraries do only once. */
	live(life);
	marking = true;
	snprintf(label, sizeof(label), "row %s", life->name);
	mark(label);
	live(life);
	marking = false;
}

static void print_size(const struct kind *kind, const char *what,
		       const char *who, size_t bytes)
{
	char row[MAX_NAME];

	snprintf(row, sizeof(row), "%s %s (KiB)", kind->name, what);
	print_sample(row, who, bytes / 1024.0 / OBJECTS_WEIGHED);
}

/* The objects stay, so that the next kind gets fresh memory too. */
static void weigh(const struct kind *kind, const char *who)
{
	struct heap_usage usage;

	for (int i = 0; i < OBJECTS_WEIGHED; i++) {
		/* Each QP gets a CQ with room for both of its queues. */
		RIG_MUST(ep.cq = create_cq(2 * kind->size));
		heap_watch(true);
		RIG_MUST(kind->create(kind->size));
		heap_watch(false);
	}
	usage = heap_take();
	RIG_MUST(usage.allocated && usage.mapped);
	print_size(kind, "allocated", who, usage.allocated);
	print_size(kind, "resident", who, usage.resident);
	print_size(kind, "rings and doorbells", who, usage.mapped);
}

int main(int argc, char **argv)
{
	const char *who, *mode, *pattern;

	if (argc != 6 || !efasim_stop)
		errx(2,
		     "usage, under efasim: WHO LIBRARY time|calls|memory PATTERN MS");
	who = argv[1];
	mode = argv[3];
	pattern = argv[4];
	efasim_stop();
	rig_card_open(&card, 0);
	rig_ep_open(&ep, &card,
		    &(struct rig_ep_attr){ .mem_size = REGION_SIZE,
					   .cq_depth = card.attr.max_cqe });
	rig_ep_destroy_qp(&ep);
	must_be_in(card.context->ops.post_send, argv[2]);

	for (size_t i = 0; i < 2 * RIG_COUNT(kinds); i++) {
		struct life life = { &kinds[i / 2], i % 2, "" };
		bool timing = !strcmp(mode, "time");

		if (!name_matches(life.kind->name, pattern))
			continue;
		snprintf(life.name, sizeof(life.name), "%s %s (%s)",
			 life.kind->name, i % 2 ? "destroy" : "create",
			 timing ? "us" : "system calls");
		if (timing)
			measure_in_turns(life.name, who, measure_life, &life,
					 parse_count(argv[5]));
		else if (!strcmp(mode, "calls"))
			count_calls(&life);
		else if (life.kind->is_queue && !life.destroying)
			weigh(life.kind, who);
	}
	return 0;
}
