/* NVIDIA's assembler, where the machine has one. It needs no writable folder. */
#pragma once

#include "probe/code/image.h"

struct ptxas {
    char *path;
    char *banner; /* what --version prints */
    unsigned version;
};

/*
 * The newest one that can compile for `arch` and is of no later major release than `newest`
 * (0: any). Looks at KIMG_JIT_PTXAS alone if that is set; else along PATH, in CUDA_HOME and in
 * /usr/local/cuda. `ret` is safe to deinit whatever the result.
 */
bool ptxas_find(unsigned arch, unsigned newest, struct ptxas *ret);
void ptxas_deinit(struct ptxas *ptxas);

/*
 * Returns its messages, for the caller to free, or NULL if it could not be run. `options` are
 * separated by spaces. `cubin_ret` is empty if it made nothing.
 */
char *ptxas_run(const struct ptxas *ptxas, struct cursor ptx, struct arch arch,
                struct cursor options, struct blob *cubin_ret);
