// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: mpi_check LARGEST
 *
 * Point-to-point, collective and one-sided MPI traffic, with every byte
 * checked. Messages grow from 0 to LARGEST bytes.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <mpi.h>

#define WORLD MPI_COMM_WORLD

enum {
	BURST = 48,
	/* Collectives and windows hold a block for each rank. */
	LARGEST_BLOCK = 1 << 21,
};

static int rank, ranks, next, previous;
static uint8_t *out, *in;

/* Differs between senders, sizes and nearby or page-aligned offsets. */
static uint8_t pattern(int salt, size_t size, size_t i)
{
	return (uint32_t)(i + size + salt * 7919) * 2654435761U >> 24;
}

static void fill(uint8_t *data, size_t size, int salt)
{
	for (size_t i = 0; i < size; i++)
		data[i] = pattern(salt, size, i);
}

static void wrong(const char *what, size_t size, size_t where)
{
	fprintf(stderr, "rank %d: %s of %zu bytes is wrong at %zu\n", rank,
		what, size, where);
	MPI_Abort(WORLD, 1);
}

static void verify(const char *what, const uint8_t *data, size_t size, int salt)
{
	for (size_t i = 0; i < size; i++)
		if (data[i] != pattern(salt, size, i))
			wrong(what, size, i);
}

static void ring(size_t size)
{
	MPI_Status status;
	int count;

	fill(out, size, rank);
	MPI_Sendrecv(out, size, MPI_BYTE, next, 0, in, size, MPI_BYTE, previous,
		     0, WORLD, &status);
	MPI_Get_count(&status, MPI_BYTE, &count);
	if ((size_t)count != size)
		wrong("the length", size, count);
	verify("a message", in, size, previous);
}

/* Messages with one tag must match in order, though no receive awaits them. */
static void burst(size_t size)
{
	MPI_Request sends[BURST];
	MPI_Status statuses[BURST];

	for (int i = 0; i < BURST; i++) {
		fill(out + i * size, size, rank + i);
		MPI_Isend(out + i * size, size, MPI_BYTE, next, 1, WORLD,
			  &sends[i]);
	}
	MPI_Barrier(WORLD);
	for (int i = 0; i < BURST; i++) {
		MPI_Recv(in, size, MPI_BYTE, previous, 1, WORLD, statuses);
		verify("a burst", in, size, previous + i);
	}
	MPI_Waitall(BURST, sends, statuses);
}

static void collectives(size_t size)
{
	uint32_t *terms = (void *)out, *sums = (void *)in;
	size_t count = size / sizeof(*terms);

	fill(in, size, rank);
	MPI_Bcast(in, size, MPI_BYTE, ranks - 1, WORLD);
	verify("a broadcast", in, size, ranks - 1);

	for (int i = 0; i < ranks; i++)
		fill(out + i * size, size, rank * ranks + i);
	MPI_Alltoall(out, size, MPI_BYTE, in, size, MPI_BYTE, WORLD);
	for (int i = 0; i < ranks; i++)
		verify("an all-to-all", in + i * size, size, i * ranks + rank);

	for (size_t i = 0; i < count; i++)
		terms[i] = i + rank;
	MPI_Allreduce(terms, sums, count, MPI_UINT32_T, MPI_SUM, WORLD);
	for (size_t i = 0; i < count; i++)
		if (sums[i] != i * ranks + ranks * (ranks - 1) / 2)
			wrong("a sum", size, i);
}

static void one_sided(size_t size)
{
	MPI_Win window;

	MPI_Win_create(in, size, 1, MPI_INFO_NULL, WORLD, &window);
	fill(out, size, -rank);
	MPI_Win_fence(0, window);
	MPI_Put(out, size, MPI_BYTE, next, 0, size, MPI_BYTE, window);
	MPI_Win_fence(0, window);
	verify("a put", in, size, -previous);

	MPI_Get(out, size, MPI_BYTE, previous, 0, size, MPI_BYTE, window);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	verify("a get", out, size, -((previous + ranks - 1) % ranks));
	MPI_Win_free(&window);
}

/* Every rank draws a different ticket from rank 0, under a passive lock. */
static void tickets(void)
{
	long dispenser = 0, one = 1, ticket, sum;
	MPI_Win window;

	MPI_Win_create(&dispenser, sizeof(dispenser), 1, MPI_INFO_NULL, WORLD,
		       &window);
	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
	MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 0, 0, MPI_SUM, window);
	MPI_Win_unlock(0, window);
	MPI_Win_free(&window);
	MPI_Allreduce(&ticket, &sum, 1, MPI_LONG, MPI_SUM, WORLD);
	if (sum != ranks * (ranks - 1) / 2)
		wrong("a fetch-and-add", sizeof(sum), sum);
}

int main(int argc, char **argv)
{
	size_t largest = argc == 2 ? strtoul(argv[1], NULL, 0) : 0;
	size_t block = largest < LARGEST_BLOCK ? largest : LARGEST_BLOCK;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &ranks);
	next = (rank + 1) % ranks;
	previous = (rank + ranks - 1) % ranks;
	out = malloc(largest + (ranks + BURST) * block);
	in = malloc(largest + ranks * block);
	if (!largest || !out || !in)
		return MPI_Abort(WORLD, 2);

	ring(0);
	for (size_t size = 1; size <= largest; size *= 4) {
		ring(size - size / 3);
		ring(size);
	}
	for (size_t size = 8; size <= block; size *= 64) {
		if (size * BURST <= LARGEST_BLOCK)
			burst(size);
		collectives(size);
		one_sided(size);
	}
	tickets();

	if (!rank)
		printf("%d ranks agree up to %zu bytes\n", ranks, largest);
	MPI_Finalize();
	free(out);
	free(in);
	return 0;
}
