// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Rewrites a library's global offset table. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/rig.h"
#include "robust/imports.h"

static int match(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct dl_phdr_info *wanted = arg;

	if (!strstr(info->dlpi_name, wanted->dlpi_name))
		return 0;
	*wanted = *info;
	return 1;
}

struct dl_phdr_info imports_library(const char *name)
{
	struct dl_phdr_info info = { .dlpi_name = name };

	RIG_MUST(dl_iterate_phdr(match, &info));
	return info;
}

/* The loader has already turned the entries that are addresses into ours. */
static uintptr_t dynamic_entry(const struct dl_phdr_info *info, int tag)
{
	for (int i = 0; i < info->dlpi_phnum; i++) {
		const Elf64_Dyn *entry =
			(void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);

		if (info->dlpi_phdr[i].p_type != PT_DYNAMIC)
			continue;
		for (; entry->d_tag; entry++)
			if (entry->d_tag == tag)
				return entry->d_un.d_val;
	}
	return 0;
}

static bool replace_in(const struct dl_phdr_info *info, int table, int size,
		       const char *symbol, void *function)
{
	const Elf64_Sym *symbols = (void *)dynamic_entry(info, DT_SYMTAB);
	const char *names = (void *)dynamic_entry(info, DT_STRTAB);
	const Elf64_Rela *entries = (void *)dynamic_entry(info, table);
	size_t count = dynamic_entry(info, size) / sizeof(*entries);
	uintptr_t page = getpagesize();
	bool found = false;

	RIG_MUST(symbols && names && (entries || !count));
	for (size_t i = 0; i < count; i++) {
		const Elf64_Sym *used =
			&symbols[ELF64_R_SYM(entries[i].r_info)];
		uintptr_t slot = info->dlpi_addr + entries[i].r_offset;

		if (strcmp(names + used->st_name, symbol))
			continue;
		RIG_MUST(!mprotect((void *)(slot & -page), page,
				   PROT_READ | PROT_WRITE));
		*(void **)slot = function;
		found = true;
	}
	return found;
}

bool imports_replace(const char *library, const char *symbol, void *function)
{
	struct dl_phdr_info info = imports_library(library);
	bool called =
		replace_in(&info, DT_JMPREL, DT_PLTRELSZ, symbol, function);

	return replace_in(&info, DT_RELA, DT_RELASZ, symbol, function) ||
	       called;
}
