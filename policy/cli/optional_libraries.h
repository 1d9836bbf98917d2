/* Libraries whose code need not all fit a GPU, because the parts that do not are never called. */
#pragma once

#include <stdbool.h>

enum optional_kind {
    OPTIONAL_FEATURE,     /* It is called only on the GPUs that it supports. */
    OPTIONAL_ALTERNATIVE, /* It is one of several builds, and optional if another one passes. */
    OPTIONAL_DRIVER,      /* The host's driver replaces it, so even damage does not matter. */
};

struct optional_library {
    const char *pattern; /* a shell pattern for the file's name */
    enum optional_kind kind;
    const char *reason;
};

/* Returns NULL for any other file. */
const struct optional_library *optional_library_of(const char *file_name);

/* Whether a library chooses its kernels by GPU, so that a job launches other ones elsewhere. */
bool library_picks_kernels_by_gpu(const char *file_name);
