/* Loading and linking images through the driver or the runtime's library calls. */
#pragma once

#include "shim/api/cuda_types.h"
#include "shim/api/entries.h"
#include "shim/jit/compile_notice.h"

struct load {
    struct call call;
    void *handle; /* where the module's handle is stored; NULL for a link's input */
    /* These point to the wrapper's own parameters; those that the call lacks are NULL. */
    void *image;
    size_t *size;
    const char **path;
    CUjitInputType *link_type;
    const void *link;
    bool for_context; /* loads on the current GPU alone, as modules do and libraries do not */
    unsigned option_count;
    const int *options;
    void **option_values;

    /* Under KIMG_POLICY=jit: the rescue in use or refused, and the arguments that it displaced. */
    struct rescue *rescue;
    struct {
        bool active;
        const void *image_or_path;
        size_t size;
        CUjitInputType type;
        int fd;
        char path[32];
    } swap;
    struct patience patience;
};

void load_begin(struct load *load);

/* Whether to make the call again. */
bool load_end(struct load *load, int code);

/* `options` has only the call and its options set. */
void link_created(const void *link, const struct load *options);
