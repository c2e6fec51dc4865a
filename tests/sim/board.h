/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What a crowd of hosts shares with its supervisor, outside the fabric. Each
 * seat holds one member at a time, and its lives are numbered from 1.
 */
#ifndef SIM_BOARD_H
#define SIM_BOARD_H

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/rig.h"

enum {
	SEATS = 9,
	MAX_LIVES = 4095,
};

/* What a member has to say about the member in another seat. */
struct view {
	_Atomic uint32_t knows; /* the life that it has an address handle for */
	_Atomic uint32_t
		mourns; /* the life to which all requests have failed */
	_Atomic uint64_t mourned_at; /* in ms */
	_Atomic uint64_t done; /* requests that succeeded, in that life */
	_Atomic uint64_t told, heard; /* sends and writes, to it and from it */
};

struct seat {
	/* Written by the supervisor */
	_Atomic uint32_t life;
	_Atomic uint32_t doomed; /* the life to which requests may fail */
	_Atomic bool detach; /* run in a child, which outlives efasim */
	_Atomic bool exec; /* become another program now */

	/* Written by the member */
	struct rig_address address;
	_Atomic pid_t pid;
	_Atomic uint32_t present; /* the life that those two belong to */
	_Atomic bool idle;
	_Atomic uint64_t children;
	_Atomic uint64_t statuses[16];
	struct view views[SEATS];
};

enum phase {
	PHASE_TALK,
	PHASE_DRAIN,
	PHASE_LEAVE,
};

struct board {
	/* Written by the supervisor */
	pid_t supervisor;
	bool forks;
	_Atomic enum phase phase;

	struct seat seats[SEATS];
};

static inline struct board *board_open(void)
{
	int fd = open("board", O_RDWR | O_CREAT, 0600);
	struct board *board;

	RIG_MUST(fd >= 0 && !ftruncate(fd, sizeof(*board)));
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED,
		     fd, 0);
	RIG_MUST(board != MAP_FAILED && !close(fd));
	return board;
}

#endif
