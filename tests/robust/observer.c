// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Breakpoints stand in for the fences. The ranges are made inaccessible, so
 * each access faults; it is noted, and let through alone: on x86 as a single
 * step, and on aarch64 with a breakpoint behind it. That works under qemu-user
 * too.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/rig.h"
#include "robust/imports.h"
#include "robust/observer.h"

struct observer observer;

static uint8_t *code, *code_end;
static uintptr_t page_size;
static volatile bool observing;
/* The access that is being let through */
static struct observation *passing;

static void protect(enum range range, int prot)
{
	uintptr_t base = (uintptr_t)observer.ranges[range].base;

	RIG_MUST(!base ||
		 !mprotect((void *)(base & -page_size),
			   base % page_size + observer.ranges[range].size,
			   prot));
}

static struct observation *note(struct observation seen)
{
	RIG_MUST(observer.count < RIG_COUNT(observer.seen));
	seen.lock_is_held = observer.lock && *observer.lock;
	observer.seen[observer.count] = seen;
	return &observer.seen[observer.count++];
}

static void note_fence(unsigned int orders)
{
	if (observing && orders)
		note((struct observation){ .range = FENCE, .orders = orders });
}

static void has_passed(void)
{
	memcpy(&passing->value,
	       observer.ranges[passing->range].base + (passing->offset & -4),
	       sizeof(passing->value));
	protect(passing->range, PROT_NONE);
	passing = NULL;
}

#if defined(__x86_64__)

enum {
	TRAP_FLAG = 1 << 8,
	FAULT_IS_WRITE = 1 << 1,
	FENCE_SIZE = 3,
	INT3 = 0xcc,
};

/* Stepping is slow, so it ends at the first locked instruction or access. */
static bool seeking_lock;

static unsigned int orders_of(const uint8_t *insn)
{
	const unsigned int stores = ORDERS_COMBINED_STORES | ORDERS_STORES;

	if (insn[0] != 0x0f || insn[1] != 0xae)
		return 0;
	return insn[2] == 0xe8 ? ORDERS_LOADS :
	       insn[2] == 0xf0 ? ORDERS_LOADS | stores :
	       insn[2] == 0xf8 ? stores :
				 0;
}

/* Past the size prefixes: a lock prefix, or an xchg with memory. */
static bool is_locked(const uint8_t *insn)
{
	while (*insn == 0x66 || (*insn & 0xf0) == 0x40)
		insn++;
	return *insn == 0xf0 || ((*insn & 0xfe) == 0x86 && insn[1] < 0xc0);
}

static uint8_t *pc_of(const mcontext_t *cpu)
{
	return (uint8_t *)cpu->gregs[REG_RIP];
}

static bool precedes_stores(const mcontext_t *cpu)
{
	return true;
}

static bool let_through(mcontext_t *cpu)
{
	seeking_lock = false;
	cpu->gregs[REG_EFL] |= TRAP_FLAG;
	return cpu->gregs[REG_ERR] & FAULT_IS_WRITE;
}

static void trapped(mcontext_t *cpu, int cause)
{
	if (cause == SI_KERNEL) {
		note_fence(*pc_of(cpu));
		cpu->gregs[REG_RIP] += FENCE_SIZE - 1;
	}
	if (passing)
		has_passed();
	if (seeking_lock && pc_of(cpu) >= code && pc_of(cpu) < code_end &&
	    is_locked(pc_of(cpu))) {
		note_fence(IS_LOCKED);
		seeking_lock = false;
	}
	cpu->gregs[REG_EFL] &= ~TRAP_FLAG;
	cpu->gregs[REG_EFL] |= observing && seeking_lock ? TRAP_FLAG : 0;
}

static void replace_fences(void)
{
	for (uint8_t *at = code; at + FENCE_SIZE <= code_end; at++)
		if (orders_of(at)) {
			at[1] = orders_of(at);
			at[0] = INT3;
		}
}

static void seek_lock(void)
{
	seeking_lock = observer.lock;
	raise(SIGTRAP);
}

#elif defined(__aarch64__)

#define BRK(number) (0xd4200000 | (number) << 5)
#define BARRIER_MASK 0xfffff0ff
#define DSB 0xd503309f
#define DMB 0xd50330bf
#define LDAR_MASK 0x3ffffc00
#define LDAR 0x08dffc00
#define IS_LOAD (1 << 22)

static uint32_t displaced;

static unsigned int orders_of(uint32_t insn)
{
	unsigned int domain = insn >> 10 & 3, loads = insn >> 8 & 1;
	unsigned int stores = insn >> 9 & 1;
	bool waits = (insn & BARRIER_MASK) == DSB;

	/* Only the outer shareable domain and the full system hold a device. */
	if ((!waits && (insn & BARRIER_MASK) != DMB) || domain % 3)
		return 0;
	return (loads ? ORDERS_LOADS : 0) | (stores ? ORDERS_STORES : 0) |
	       (stores && waits ? ORDERS_COMBINED_STORES : 0);
}

static void patch(uint32_t *at, uint32_t insn)
{
	*at = insn;
	__builtin___clear_cache((char *)at, (char *)(at + 1));
}

static uint8_t *pc_of(const mcontext_t *cpu)
{
	return (uint8_t *)cpu->pc;
}

static bool precedes_stores(const mcontext_t *cpu)
{
	return (*(uint32_t *)cpu->pc & LDAR_MASK) == LDAR;
}

static bool let_through(mcontext_t *cpu)
{
	uint32_t *insn = (uint32_t *)cpu->pc;

	displaced = insn[1];
	patch(insn + 1, BRK(0));
	return !(*insn & IS_LOAD);
}

static void trapped(mcontext_t *cpu, int cause)
{
	uint32_t *insn = (uint32_t *)cpu->pc;

	if (passing) {
		patch(insn, displaced);
		has_passed();
	} else {
		note_fence(*insn >> 5 & UINT16_MAX);
		cpu->pc += sizeof(*insn);
	}
}

static void replace_fences(void)
{
	for (uint32_t *at = (uint32_t *)code; at < (uint32_t *)code_end; at++)
		if (orders_of(*at))
			patch(at, BRK(orders_of(*at)));
}

/* Here a lock orders nothing towards a device. */
static void seek_lock(void)
{
}

#endif

static void on_trap(int number, siginfo_t *info, void *context)
{
	trapped(&((ucontext_t *)context)->uc_mcontext, info->si_code);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
	mcontext_t *cpu = &((ucontext_t *)context)->uc_mcontext;
	enum range range = 0;
	uintptr_t offset;

	while ((offset = info->si_addr - observer.ranges[range].base) >=
	       observer.ranges[range].size)
		RIG_MUST(++range < RANGES);
	/* memcpy() promises neither the order nor the width of its stores. */
	RIG_MUST(pc_of(cpu) >= code && pc_of(cpu) < code_end);
	RIG_MUST(!passing);
	passing = note(
		(struct observation){ .range = range,
				      .offset = offset,
				      .precedes_stores = precedes_stores(cpu),
				      .is_store = let_through(cpu) });
	protect(range, PROT_READ | PROT_WRITE);
}

void observer_init(void)
{
	struct dl_phdr_info provider = imports_library(IMPORTS_PROVIDER);
	struct sigaction action = { .sa_flags = SA_SIGINFO };

	page_size = getpagesize();
	for (int i = 0; i < provider.dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &provider.dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
			code = (uint8_t *)provider.dlpi_addr + segment->p_vaddr;
			code_end = code + segment->p_memsz;
		}
	}
	RIG_MUST(code && !mprotect(code, code_end - code,
				   PROT_READ | PROT_WRITE | PROT_EXEC));
	action.sa_sigaction = on_trap;
	RIG_MUST(!sigaction(SIGTRAP, &action, NULL));
	action.sa_sigaction = on_fault;
	RIG_MUST(!sigaction(SIGSEGV, &action, NULL));
	replace_fences();
}

void observer_begin(void)
{
	for (enum range range = 0; range < RANGES; range++)
		protect(range, PROT_NONE);
	observer.count = 0;
	observing = true;
	seek_lock();
}

void observer_end(void)
{
	observing = false;
	for (enum range range = 0; range < RANGES; range++)
		protect(range, PROT_READ | PROT_WRITE);
}

void observer_show(void)
{
	static const char *const names[] = {
		"send ring",	    "send doorbell", "receive ring",
		"receive doorbell", "CQ ring",	     "CQ doorbell",
		"counter",
	};

	for (size_t i = 0; i < observer.count; i++) {
		const struct observation *seen = &observer.seen[i];

		if (seen->range == FENCE)
			fprintf(stderr, "fence %#x\n", seen->orders);
		else
			fprintf(stderr, "%s %s + %u: %#x%s\n",
				seen->is_store ? "store" : "load",
				names[seen->range], seen->offset, seen->value,
				seen->lock_is_held ? ", locked" : "");
	}
}
