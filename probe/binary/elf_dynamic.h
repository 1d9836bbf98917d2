/* The dynamic section of an ELF file on disk. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The first string with `tag` (DT_NEEDED...) that `accept` takes. To free; or NULL. */
char *elf_dynamic_find(const char *path, uint64_t tag,
                       bool (*accept)(const void *context, const char *string),
                       const void *context);

/* The same for the first that equals `wanted`, or the first of all if that is NULL. */
char *elf_dynamic_string(const char *path, uint64_t tag, const char *wanted);
