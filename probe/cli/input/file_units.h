/* All the units of one file, kept so that it can be judged for several GPUs. */
#pragma once

#include "probe/code/scan.h"

/* The most units in one file. cuFFT has 24,000. */
#define FILE_UNIT_LIMIT 500000

enum keeping {
    KEEP_NOTHING,
    KEEP_HEADERS,
    KEEP_BYTES,
};

struct file_unit {
    struct unit unit;
    enum unit_place place;
    bool linked, already_linked; /* see struct host_section */
    unsigned span;               /* how many GPU generations its cubins cover */
    enum keeping keep;           /* for file_units_detach */
    /* Unpacking is the whole cost, so what it showed is remembered. */
    bool has_kernels_known;
    enum answer has_kernels;
    uint64_t inspected;
};

struct file_units {
    struct source file;
    struct file_unit **units;
    size_t count;
    unsigned scope;          /* what has been looked for so far */
    enum read_result result; /* about the file; units carry their own damage */
    const char *why;
};

void file_units_init(const struct source *file, struct file_units *ret);
void file_units_deinit(struct file_units *list);

/* Adds the units of those parts of `scope` that have not been read yet. */
void file_units_read(struct file_units *list, unsigned scope);

/* Frees every unit that is not to be kept, and makes the others independent of the file. */
void file_units_detach(struct file_units *list);

/* True also if it cannot be told. */
bool file_unit_has_kernels(struct file_unit *entry);

void file_unit_inspect(struct file_unit *entry, const struct image *image);
