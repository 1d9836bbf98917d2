/* The arguments of a call that hands an image to CUDA, to load it or to add it to a link. */
#pragma once

#include "shim/api/cuda_types.h"
#include "shim/api/entries.h"
#include "shim/track/capture.h"

struct load {
    struct call call;
    void *handle; /* where CUDA stores the module's handle; NULL for a link's input */
    /* These point to the wrapper's own parameters, and are NULL for those that the call lacks. */
    void *image;
    size_t *size;
    const char **path;
    CUjitInputType *link_type;
    const void *link;
    bool for_context; /* It loads on the current GPU alone, as modules do and libraries do not. */
    unsigned option_count;
    const int *options;
    void **option_values;

    /* Only shim/jit sets these. */
    struct load_swap *swap;
    struct rescue *rescue;
    bool replaced; /* CUDA got another image in place of the program's. */
};

/* Returns NULL for a call that takes a path. */
const void *load_image(const struct load *load);

/* Returns the architecture that the JIT options ask for, or 0. */
unsigned load_target(const struct load *load);

/* Returns a copy of the error log that the JIT options asked for, or NULL. The caller frees it. */
char *load_error_log(const struct load *load);

/* Returns false if there is nothing to judge. `ret` is safe to deinit whatever the result. */
bool load_capture(const struct load *load, struct capture *ret);
