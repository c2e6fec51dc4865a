// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each rank passes 1 MiB to the next, and all then add up what they got. */
#include <stdio.h>

#include <mpi.h>

enum {
	COUNT = 1 << 18
};

static int out[COUNT], in[COUNT];

int main(int argc, char **argv)
{
	int rank, size, previous, correct = 0, total;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	previous = (rank + size - 1) % size;

	for (int i = 0; i < COUNT; i++)
		out[i] = rank + i;
	MPI_Sendrecv(out, COUNT, MPI_INT, (rank + 1) % size, 0, in, COUNT,
		     MPI_INT, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	for (int i = 0; i < COUNT; i++)
		correct += in[i] == previous + i;

	MPI_Allreduce(&correct, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	if (rank == 0)
		printf("%d ranks: %d of %d numbers arrived intact\n", size,
		       total, size * COUNT);
	MPI_Finalize();
	return total != size * COUNT;
}
