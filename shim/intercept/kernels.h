/* Kernels being looked up, asked about and launched. */
#pragma once

#include "shim/api/entries.h"

/* Stands for the kernel of a call that names none, such as the launch of a graph. */
#define KERNEL_UNNAMED ((const void *)-1)

/* Whether launches need to be seen before they happen. True until the settings have been read. */
static inline bool kernels_are_watched(void)
{
    extern bool kernels_unwatched __attribute__((visibility("hidden")));
    return !__atomic_load_n(&kernels_unwatched, __ATOMIC_RELAXED);
}

void kernel_will_launch(const struct call *call, const void *kernel);
void kernel_requested(const struct call *call, const void *kernel);

void kernel_found(const struct call *call, const void *kernel, const void *module,
                  const char *symbol);
void kernel_aliased(const void *alias, const void *kernel);

/* `namer` is the driver function that gives a handle's name. */
void kernels_enumerated(const void *const *kernels, unsigned count, const void *module,
                        const char *namer);

/* The kernel in a parameter structure; KERNEL_UNNAMED if there is none or it cannot be read. */
const void *kernel_of_params(const void *params);
const void *kernel_of_params_v2(const void *params);
const void *kernel_of_node(const void *params);
