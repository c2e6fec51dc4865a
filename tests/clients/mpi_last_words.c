// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Rank 1 sends small messages, which complete at once, and finalizes. Rank 0
 * must get them all.
 *
 * usage: mpi_last_words COUNT
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	int count = (int)strtol(argv[1], NULL, 10), rank, good = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	/* So that no first contact is among the last messages. */
	for (int i = 0; i < 20; i++)
		MPI_Barrier(MPI_COMM_WORLD);
	for (int i = 0, got = -1; i < count; i++) {
		if (rank)
			MPI_Send(&i, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
		else
			MPI_Recv(&got, 1, MPI_INT, 1, 0, MPI_COMM_WORLD,
				 MPI_STATUS_IGNORE);
		good += got == i;
	}
	MPI_Finalize();
	if (!rank)
		printf("%d messages arrived\n", good);
	return 0;
}
