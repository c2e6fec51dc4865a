/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Stands between one loaded library and a function that it calls. Unlike a
 * preload, this leaves every other caller alone, and works under a sanitizer.
 */
#ifndef IMPORTS_H
#define IMPORTS_H

#include <link.h>
#include <stdbool.h>

#define IMPORTS_PROVIDER "/libefa.so"
#define IMPORTS_IBVERBS "/libibverbs.so"
#define IMPORTS_SIMULATOR "/libefasim_preload.so"

/* The loaded library that has @name in its path. It must be there. */
struct dl_phdr_info imports_library(const char *name);

/* Returns whether the library calls @symbol at all. */
bool imports_replace(const char *library, const char *symbol, void *function);

#endif
