/* GPUs by name, as people and nvidia-smi write them. Needs only glibc and allocates nothing. */
#pragma once

#include <stddef.h>

#define GPU_CANDIDATE_LIMIT 6

struct gpu_model {
    char name[40];
    unsigned arch;
};

struct gpu_candidates {
    struct gpu_model models[GPU_CANDIDATE_LIMIT];
    size_t count;
};

/* 0 if the name is not known, or stands for GPUs of different architectures. */
unsigned gpu_arch_of_name(const char *name);

/* The GPUs that the name stands for. */
void gpu_matches(const char *name, struct gpu_candidates *ret);

/* Those whose names are nearest to it; none if nothing is near. */
void gpu_neighbours(const char *name, struct gpu_candidates *ret);
