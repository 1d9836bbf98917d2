/* All the units of one file, kept so that it can be judged for several GPUs. */
#pragma once

#include "probe/code/scan.h"

/* The most units in one file. cuFFT has 24,000. */
#define CONTENTS_UNIT_LIMIT 500000

enum keeping {
    KEEP_NOTHING,
    KEEP_HEADERS,
    KEEP_BYTES,
};

struct held {
    struct unit unit;
    enum unit_place place;
    bool linked, spent; /* see struct region */
    unsigned span;      /* how many GPU generations its cubins cover */
    enum keeping keep;  /* for contents_detach */
    /* Unpacking is the whole cost, so what it showed is remembered. */
    bool asked;
    enum answer has_kernels;
    uint64_t inspected;
};

struct contents {
    struct source file;
    struct held **units;
    size_t count;
    unsigned scope;          /* what has been looked for so far */
    enum read_result result; /* about the file; units carry their own damage */
    const char *why;
};

void contents_init(const struct source *file, struct contents *ret);
void contents_deinit(struct contents *contents);

/* Adds the units of those parts of `scope` that have not been read yet. */
void contents_read(struct contents *contents, unsigned scope);

/* Frees every unit that is not to be kept, and makes the others independent of the file. */
void contents_detach(struct contents *contents);

/* True also if it cannot be told. */
bool held_has_kernels(struct held *held);

void held_inspect(struct held *held, const struct image *image);
