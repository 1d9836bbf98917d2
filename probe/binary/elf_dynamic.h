/*
 * These functions read strings from the dynamic section of an ELF file on disk. The caller frees
 * the result, which is NULL if nothing matches or the file cannot be read.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns the first string with `tag`, such as DT_NEEDED, for which `accept` returns true. */
char *elf_dynamic_find(const char *path, uint64_t tag,
                       bool (*accept)(const void *context, const char *string),
                       const void *context);

/* Returns the first string with `tag` that equals `wanted`. A NULL `wanted` matches any. */
char *elf_dynamic_string(const char *path, uint64_t tag, const char *wanted);
