/*
 * This module reads and writes a fat binary, the container that holds one image per target. It also
 * defines the wrapper that nvcc puts around a container. See docs/formats.md.
 */
#pragma once

#include "base/text.h"
#include "probe/code/unit.h"

#define FATBIN_MAGIC 0xBA55ED50U
#define FATBIN_WRAPPER_MAGIC 0x466243B1U

enum {
    FATBIN_HEADER_SIZE = 16,
    FATBIN_ENTRY_SIZE = 64, /* without the optional records that follow */
};

/* Host code passes this to __cudaRegisterFatBinary. Its pointers are valid only in a process. */
struct fatbin_wrapper {
    uint32_t magic;
    uint32_t version;
    const void *container;
    const void *const *parts; /* version 2: the relocatable containers, NULL-terminated */
};

/* Returns the declared size of the container at the start of `source`, or 0 if there is none. */
uint64_t fatbin_size(const struct source *source);

/* Fills in a unit whose source starts with a container of this size, as unit_init describes. */
enum read_result fatbin_read(struct unit *unit, uint64_t size);

/*
 * Adds an uncompressed entry to `container`, which starts empty and is whole after every call.
 * `image` gives the entry's kind, target and ISA; only PTX has `options`.
 */
void fatbin_add(struct text *container, const struct image *image, struct cursor payload,
                struct cursor options);

/*
 * Adds a copy of one image of `unit`. An entry of a container is copied unchanged, and a member of
 * a concatenated entry becomes an uncompressed entry of its own.
 */
void fatbin_add_copy(struct text *container, const struct unit *unit, const struct image *image);
