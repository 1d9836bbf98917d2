/*
 * This module finds and runs ptxas, NVIDIA's PTX assembler. It passes input and output in memory
 * files, so it needs no writable folder.
 */
#pragma once

#include "probe/code/image.h"

struct ptxas {
    char *path;
    char *banner; /* what --version prints */
    unsigned version;
};

/*
 * Finds the newest ptxas that supports `arch` and whose major version is no later than that of
 * `newest`, where 0 means any. If KIMG_JIT_PTXAS is set, only that file is tried; otherwise PATH,
 * CUDA_HOME and /usr/local/cuda are searched. `ret` is safe to deinit whatever the result.
 */
bool ptxas_find(unsigned arch, unsigned newest, struct ptxas *ret);
void ptxas_deinit(struct ptxas *ptxas);

/*
 * Compiles `ptx`, with `options` separated by spaces. Returns the messages of ptxas for the caller
 * to free, or NULL if it could not be run. `cubin_ret` is empty if the compilation failed.
 */
char *ptxas_run(const struct ptxas *ptxas, struct cursor ptx, struct arch arch,
                struct cursor options, struct blob *cubin_ret);
