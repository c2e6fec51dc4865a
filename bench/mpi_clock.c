// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A preload that adds a line to the file "worked": the seconds from the end of
 * MPI_Init() to the start of MPI_Finalize(). It fits any MPI library.
 */
#include <dlfcn.h>
#include <stdio.h>

#include "measure.h"

int MPI_Init(int *argc, char ***argv);
int MPI_Finalize(void);

static uint64_t start;

int MPI_Init(int *argc, char ***argv)
{
	typeof(MPI_Init) *real = dlsym(RTLD_NEXT, __func__);
	int err = real(argc, argv);

	start = now_ns();
	return err;
}

int MPI_Finalize(void)
{
	typeof(MPI_Finalize) *real = dlsym(RTLD_NEXT, __func__);
	uint64_t end = now_ns();
	FILE *file = start ? fopen("worked", "a") : NULL;

	if (file) {
		fprintf(file, "%f\n", (end - start) / 1e9);
		fclose(file);
	}
	return real();
}
