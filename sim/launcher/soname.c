// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads a library's name without loading it, which may need other libraries. */
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "launcher/launcher.h"

extern const Elf64_Ehdr __ehdr_start; /* this program's own */

static bool read_at(int fd, void *to, size_t size, uint64_t offset)
{
	return pread(fd, to, size, (off_t)offset) == size;
}

/* The first segment of that @type that holds @address, or with 0 any. */
static bool find_segment(int fd, const Elf64_Ehdr *file, uint32_t type,
			 uint64_t address, Elf64_Phdr *segment)
{
	for (size_t i = 0; i < file->e_phnum; i++)
		if (read_at(fd, segment, sizeof(*segment),
			    file->e_phoff + i * sizeof(*segment)) &&
		    segment->p_type == type &&
		    (!address ||
		     address - segment->p_vaddr < segment->p_filesz))
			return true;
	return false;
}

/* The address of the name, or 0. */
static uint64_t find_name(int fd, const Elf64_Ehdr *file)
{
	uint64_t strings = 0, name = 0;
	Elf64_Phdr segment;
	Elf64_Dyn entry;

	if (!find_segment(fd, file, PT_DYNAMIC, 0, &segment))
		return 0;
	for (uint64_t at = segment.p_offset;
	     read_at(fd, &entry, sizeof(entry), at) && entry.d_tag != DT_NULL;
	     at += sizeof(entry)) {
		if (entry.d_tag == DT_STRTAB)
			strings = entry.d_un.d_ptr;
		else if (entry.d_tag == DT_SONAME)
			name = entry.d_un.d_val;
	}
	return strings && name ? strings + name : 0;
}

bool library_is_named(const char *path, const char *soname)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t size = strlen(soname) + 1;
	char found[NAME_MAX + 1];
	uint64_t address = 0;
	Elf64_Phdr segment;
	Elf64_Ehdr file;
	bool same;

	if (fd < 0)
		die("--provider: %s: %m", path);
	if (read_at(fd, &file, sizeof(file), 0) &&
	    !memcmp(file.e_ident, __ehdr_start.e_ident, EI_VERSION) &&
	    file.e_machine == __ehdr_start.e_machine)
		address = find_name(fd, &file);
	same = address && find_segment(fd, &file, PT_LOAD, address, &segment) &&
	       read_at(fd, found, size,
		       address - segment.p_vaddr + segment.p_offset) &&
	       !memcmp(found, soname, size);
	close(fd);
	return same;
}
