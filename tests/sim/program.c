// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The card lives in the program's process, and must be a good guest there. */
#include <dirent.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "verbs/scenario.h"

enum {
	LENGTH = 4096,
	DESCRIPTORS = 900, /* past all that the simulator chooses */
};

static void move_data_every_way(struct rig_ep *from, struct rig_ep *to)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND,
						      IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_READ };
	static uint64_t seed;

	for (size_t i = 0; i < RIG_COUNT(opcodes); i++) {
		rig_fill(from->mem, LENGTH, ++seed);
		rig_fill(to->mem, LENGTH, ++seed);
		if (!i)
			RIG_MUST(!rig_post_recv(to, 2, 0, LENGTH));
		post(from, rig_wr(from, opcodes[i], 1, 0, LENGTH));
		expect(from, 1, EFA_IO_OK);
		if (!i)
			expect(to, 2, EFA_IO_OK);
		assert_memory_equal(from->mem, to->mem, LENGTH);
	}
}

static bool is_programs_own(int fd, struct rig_card *second)
{
	struct ibv_context *a = the_card()->context, *b = second->context;

	return fd == a->cmd_fd || fd == a->async_fd || fd == b->cmd_fd ||
	       fd == b->async_fd;
}

/* The second card gets its first QP only afterwards. */
static void lose_descriptors(struct rig_card *second, int replacement)
{
	struct rig_ep *late;

	for (int fd = 3; fd < DESCRIPTORS; fd++) {
		if (is_programs_own(fd, second) || fd == replacement)
			continue;
		if (replacement < 0)
			syscall(SYS_close, fd);
		else
			RIG_MUST(syscall(SYS_dup3, replacement, fd, 0) == fd);
	}
	move_data_every_way(tx, rx);
	late = open_endpoint(second, ATTR());
	link_up(tx, late);
	move_data_every_way(tx, late);
}

static void program_closes_every_descriptor(void)
{
	PAIR();
	lose_descriptors(open_card(1), -1);
}

static void program_reuses_every_descriptor(void)
{
	int file, kept = 0;
	struct stat st;

	PAIR();
	file = memfd_create("mine", 0);
	lose_descriptors(open_card(1), file);
	close_fixtures();
	for (int fd = 3; fd < DESCRIPTORS; fd++)
		kept += !fstat(fd, &st) && !st.st_size && !st.st_blocks;
	assert_int_equal(kept, DESCRIPTORS - 3 - 4);
}

enum damage {
	UNMAP,
	PROTECT,
	TRUNCATE,
	DAMAGES
};

static struct ibv_mr *damaged_region(enum damage damage)
{
	uint8_t *pages;
	int fd = open_dmabuf(LENGTH, &pages);
	struct ibv_mr *mr =
		ibv_reg_mr(the_card()->pd, pages, LENGTH, the_card()->access);

	assert_non_null(mr);
	RIG_MUST(!(damage == UNMAP   ? munmap(pages, LENGTH) :
		   damage == PROTECT ? mprotect(pages, LENGTH, PROT_NONE) :
				       ftruncate(fd, 0)));
	close(fd);
	return mr;
}

static void fails(struct rig_wr wr, unsigned int status)
{
	post(tx, wr);
	expect(tx, wr.id, status);
	expect_misuse();
}

static void use_damaged_region(struct ibv_mr *mr)
{
	struct ibv_sge sge = rig_sge(mr, 0, LENGTH);
	struct ibv_recv_wr recv = { .sg_list = &sge, .num_sge = 1 }, *bad;
	struct rig_wr wr = rig_wr(tx, IBV_WR_SEND, 1, 0, LENGTH);

	RIG_MUST(!ibv_post_recv(rx->qp, &recv, &bad));
	fails(wr, EFA_IO_REMOTE_ABORT);
	expect(rx, 0, EFA_IO_INVALID_LKEY);
	wr.sge[0] = sge;
	fails(wr, EFA_IO_INVALID_LKEY);

	for (int read = 0; read < 2; read++) {
		struct rig_wr local =
			rig_wr(tx, read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
			       1, 0, LENGTH);
		struct rig_wr remote = local;

		local.sge[0] = sge;
		fails(local, EFA_IO_INVALID_LKEY);
		remote.rkey = mr->rkey;
		remote.remote_addr = sge.addr;
		fails(remote, EFA_IO_REMOTE_BAD_ADDRESS);
	}
}

static void lost_memory_fails_in_every_role(void)
{
	PAIR();
	for (enum damage damage = 0; damage < DAMAGES; damage++) {
		struct ibv_mr *mr = damaged_region(damage);

		use_damaged_region(mr);
		RIG_MUST(!ibv_dereg_mr(mr));
		move_data_every_way(tx, rx);
	}
}

/* The argument's lower half comes first on our machines. */
#define LOAD(field) \
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))

/* As in a container on Linux before 6.11, which has no PROCMAP_QUERY. */
static void newer_calls_are_refused(void)
{
	struct sock_filter code[] = {
		LOAD(nr),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_userfaultfd, 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ioctl, 0, 3),
		LOAD(args[1]),
		BPF_JUMP(BPF_JMP | BPF_JEQ, _IOWR('f', 17, uint64_t[13]), 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { RIG_COUNT(code), code };

	RIG_MUST(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	RIG_MUST(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
	RIG_MUST(syscall(SYS_userfaultfd, 1) < 0 && errno == EPERM);
	card_says("cannot see whether registered memory is replaced");
	lost_memory_fails_in_every_role();
	close_fixtures();
	program_reuses_every_descriptor();
}

static void explanation_into_a_broken_pipe(void)
{
	int ends[2], saved = dup(STDERR_FILENO);
	struct rig_wr wr;
	sigset_t set;

	PAIR();
	signal(SIGPIPE, SIG_DFL);
	RIG_MUST(!pipe(ends) && !close(ends[0]));
	RIG_MUST(dup2(ends[1], STDERR_FILENO) >= 0);
	wr = rig_wr(tx, IBV_WR_SEND, 1, 0, 8);
	wr.qkey++;
	efasim_stop();
	post(tx, wr);
	efasim_step();
	RIG_MUST(dup2(saved, STDERR_FILENO) >= 0);
	expect(tx, 1, EFA_IO_REMOTE_BAD_DEST_QPN);
	sigprocmask(SIG_BLOCK, NULL, &set);
	assert_false(sigismember(&set, SIGPIPE));
}

static long count_entries(const char *path)
{
	DIR *dir = opendir(path);
	long count = 0;

	assert_non_null(dir);
	while (readdir(dir))
		count++;
	closedir(dir);
	return count;
}

/* Whatever else maps memory, such as malloc, does so without a name. */
static long count_shared_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[4400];
	long count = 0;

	assert_non_null(maps);
	while (fgets(line, sizeof(line), maps))
		count += strchr(line, ' ')[4] == 's';
	fclose(maps);
	return count;
}

struct usage {
	long descriptors, threads, mappings, heap;
};

static struct usage measure(long threads)
{
	struct mallinfo2 heap = mallinfo2();

	/* A thread that has been joined is listed for a moment longer. */
	for (int i = 0; i < 5000 && count_entries("/proc/self/task") > threads;
	     i++)
		usleep(1000);
	return (struct usage){ count_entries("/proc/self/fd"),
			       count_entries("/proc/self/task"),
			       count_shared_mappings(),
			       (long)(heap.uordblks + heap.hblkhd) };
}

/* A leak of one smallest allocation in each round would show. */
static void stays_level(void (*round)(void), long threads)
{
	const char *wanted = getenv("LEVEL_ROUNDS");
	long rounds = wanted ? strtol(wanted, NULL, 10) : 200;
	struct usage before, after;

	for (int i = 0; i < 30; i++)
		round();
	before = measure(threads + 2);
	for (long i = 0; i < rounds; i++)
		round();
	after = measure(threads + 2);
	assert_int_equal(after.descriptors, before.descriptors);
	assert_int_equal(after.threads, threads + 2);
	assert_int_equal(after.mappings, before.mappings);
	assert_true(after.heap - before.heap < 4096);
}

static void use_objects_once(void)
{
	struct ibv_comp_channel *channel =
		ibv_create_comp_channel(the_card()->context);
	struct rig_ep ep;

	assert_non_null(channel);
	rig_ep_open(&ep, the_card(), &ATTR(.channel = channel));
	link_up(tx, &ep);
	RIG_MUST(!ibv_req_notify_cq(cq_of(&ep), 0));
	move_data_every_way(tx, &ep);
	/* It goes with an unread event, and a request that cannot end. */
	post_send(&ep, 1, 8);
	rig_ep_close(&ep);
	RIG_MUST(!ibv_destroy_comp_channel(channel));
}

static void objects_stay_level(void)
{
	/* Of the file that holds the rings; libc would show a device node. */
	struct stat before, after;

	/* The flag spares its CQ the headroom, whose pages would fill. */
	tx = ENDPOINT(.efa_wc_flags = EFADV_WC_EX_WITH_SGID);
	use_objects_once();
	RIG_MUST(!syscall(SYS_fstat, the_card()->context->cmd_fd, &before));
	stays_level(use_objects_once, 3);
	RIG_MUST(!syscall(SYS_fstat, the_card()->context->cmd_fd, &after));
	assert_in_range(after.st_blocks, 1, before.st_blocks + 64);
}

static void use_card_once(void)
{
	PAIR();
	move_data_every_way(tx, rx);
	close_fixtures();
}

static void cards_stay_level(void)
{
	stays_level(use_card_once, 1);
}

const struct scenario scenarios[] = {
	SCENARIO(program_closes_every_descriptor, 0, "--devices 2"),
	SCENARIO(program_reuses_every_descriptor, 0, "--devices 2"),
	SCENARIO(lost_memory_fails_in_every_role, 0),
	SCENARIO(newer_calls_are_refused, 0, "--devices 2"),
	SCENARIO(explanation_into_a_broken_pipe, 0),
	SCENARIO(objects_stay_level, 0),
	SCENARIO(cards_stay_level, 0),
	SCENARIOS_END,
};
