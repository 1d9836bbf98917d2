/* This plays a third-party interposer, written the usual way. */
#include "tests/programs/cuda_api.h"

#include <dlfcn.h>
#include <stdio.h>

int cudaLaunchKernel(const void *function, struct dim3 grid, struct dim3 block, void **args,
                     size_t shared, void *stream)
{
    runtime_launch *next = dlsym(RTLD_NEXT, __func__);

    printf("chained: %s\n", __func__);
    return next(function, grid, block, args, shared, stream);
}
