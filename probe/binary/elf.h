/* Headers and sections of 64-bit little-endian ELF files, which hosts' files and cubins both are.
 */
#pragma once

#include "base/source.h"

#include <elf.h>

/* Old C libraries lack it. */
#ifndef EM_CUDA
#define EM_CUDA 190
#endif

struct elf {
    struct source source;
    uint8_t abi_version;
    uint16_t type, machine;
    uint32_t version, flags;
    uint64_t segments_offset, sections_offset;
    uint32_t segment_count, section_count;
    struct blob sections, names;
};

struct elf_section {
    const char *name; /* "" if it has none */
    uint32_t type, link;
    uint64_t flags, address, offset, size;
};

bool elf_has_magic(const struct source *source);

/* Reads the file header alone, so `ret` needs no deinit. READ_OPAQUE for other classes of ELF. */
enum read_result elf_read_header(const struct source *source, struct elf *ret);

/* Also loads the section table and its names. `ret` is safe to deinit whatever the result. */
enum read_result elf_init(const struct source *source, struct elf *ret);
void elf_deinit(struct elf *elf);

/* All zero past the last section. The offset and size are not checked against the file. */
struct elf_section elf_section_at(const struct elf *elf, uint32_t index);

/* Reads a program header. Returns false if it lies outside the file. */
bool elf_segment_at(const struct elf *elf, uint32_t index, Elf64_Phdr *ret);

/* Where the later of the two header tables ends, which is where a cubin ends. */
uint64_t elf_tables_end(const struct elf *elf);

/* Whether every segment lies inside the file: all that shows a cut where there are no sections. */
bool elf_segments_are_whole(const struct elf *elf);
