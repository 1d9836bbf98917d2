/* Reads memory through the program's pointers, which may be wrong, without ever faulting. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Readability is tested in steps of this size, which divides every page size. */
#define SAFE_READ_STEP 4096

/* Copies `size` bytes if all of them can be read. */
bool safe_read(const void *address, size_t size, void *ret);

/* Returns how many of the `wanted` bytes at `address` can be read. */
size_t safe_read_size(const void *address, uint64_t wanted);

/* Returns the length of the string as far as it can be read. It stops soon after `limit` bytes. */
size_t safe_strlen(const char *text, uint64_t limit);
