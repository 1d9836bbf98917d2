/* A device is a GPU together with the driver version and settings that decide what it can load. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct device {
    int index;         /* CUDA's ordinal, or -1 for a GPU that was only named */
    char name[128];    /* "" if not known */
    unsigned arch;     /* compute capability 8.6 is 86; 0 if not known */
    unsigned driver;   /* the newest CUDA that the driver supports (see VERSION); 0 if not known */
    bool jit_disabled; /* CUDA_DISABLE_PTX_JIT */
    bool jit_forced;   /* CUDA_FORCE_PTX_JIT */
};

/* The GPUs that a process can see. */
struct gpus {
    struct device *all;
    size_t count;
    const struct device *current; /* NULL if the calling thread has none */
};
