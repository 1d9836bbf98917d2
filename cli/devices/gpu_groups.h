/* Names for several architectures at once: "all", a generation, or a lower bound such as sm_75+. */
#pragma once

#include <stdbool.h>

/* Jetsons have another processor and their own cubins, so only their own group has them. */
struct gpu_group {
    unsigned first, last;
    bool jetson;
    bool first_is_named; /* The user gave `first`, so it counts whatever GPUs have it. */
};

/* Fermi is left out, because no CUDA release in the tables can build for it. */
#define ALL_GPUS ((struct gpu_group){.first = 30, .last = 399})

/* Finds "all", "jetson" or a generation such as "ampere", in any case. Others give zero. */
struct gpu_group gpu_group_of_name(const char *name);

/* Whether a known GPU has this architecture, and it is in the group. */
bool gpu_group_holds(struct gpu_group group, unsigned arch);
