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

/*
 * elf_tables.c defines the rest. These return a string of the dynamic section for the caller to
 * free, or NULL if nothing matches or the file cannot be read.
 */
typedef bool dynamic_test(const void *context, const char *string);

/* These return the first string with `tag`, such as DT_NEEDED, for which `accept` returns true. */
char *elf_dynamic_find(const char *path, uint64_t tag, dynamic_test *accept, const void *context);
char *elf_dynamic_find_in(const struct source *file, uint64_t tag, dynamic_test *accept,
                          const void *context);

/* Returns the first string with `tag` that equals `wanted`. A NULL `wanted` matches any. */
char *elf_dynamic_string(const char *path, uint64_t tag, const char *wanted);

/* Longer names of symbols are cut to this many bytes. */
#define SYMBOL_NAME_LIMIT 4096

/* Returns the name of the function at this address of the file, for the caller to free; or NULL. */
char *elf_function_at(const struct elf *elf, uint64_t address);

/* Whether the file exports or imports a symbol with this name. */
bool elf_has_dynamic_symbol(const struct elf *elf, const char *name);
