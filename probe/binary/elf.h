/*
 * This module reads the headers and sections of 64-bit little-endian ELF files. It serves both host
 * files and cubins, and trusts nothing in them.
 */
#pragma once

#include "base/source.h"

#include <elf.h>

/* Old C libraries lack this constant. */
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
    uint32_t names_index; /* the section that holds the sections' names */
    struct blob sections, names;
};

struct elf_section {
    const char *name; /* "" if it has none */
    uint32_t type, link;
    uint64_t flags, address, offset, size;
};

bool elf_has_magic(const struct source *source);

/*
 * Reads only the file header, so `ret` needs no deinit. Returns READ_OPAQUE for 32-bit and
 * big-endian files.
 */
enum read_result elf_read_header(const struct source *source, struct elf *ret);

/* Reads the header, the section table and its names. `ret` is safe to deinit in any case. */
enum read_result elf_init(const struct source *source, struct elf *ret);
void elf_deinit(struct elf *elf);

/*
 * Returns a section header, or zeros for an index past the last one. The offset and the size are
 * not checked against the file.
 */
struct elf_section elf_section_at(const struct elf *elf, uint32_t index);

/* Reads a program header. Returns false if it lies outside the file. */
bool elf_segment_at(const struct elf *elf, uint32_t index, Elf64_Phdr *ret);

/* Returns the offset at which the later of the two header tables ends. A cubin ends there. */
uint64_t elf_tables_end(const struct elf *elf);

/*
 * Returns true if every segment lies inside the file. In a file without sections, this is the only
 * way to detect truncation.
 */
bool elf_segments_are_whole(const struct elf *elf);
