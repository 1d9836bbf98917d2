#include "policy/cli/optional_libraries.h"

#include "base/string.h"

#include <fnmatch.h>

static const char sparse[] = "cuSPARSELt is called only for 2:4 sparsity, on GPUs that have it";
static const char shmem[] = "NVSHMEM is called only by programs that ask for it, on newer GPUs";
static const char flash[] = "FlashAttention is called only on the GPUs that it supports";
static const char profiler[] = "CUPTI's own kernels run only under a profiler";
static const char driver[] = "it is part of NVIDIA's driver, which brings its own code";
static const char variant[] = "the package loads one of several builds, and another passes";

static const struct optional_library optionals[] = {
    {"*cusparseLt*", OPTIONAL_FEATURE, sparse},
    {"libnvshmem*", OPTIONAL_FEATURE, shmem},
    {"libtorch_nvshmem.so", OPTIONAL_FEATURE, shmem},
    {"libcupti*", OPTIONAL_FEATURE, profiler},
    {"libnvperf_*", OPTIONAL_FEATURE, profiler},
    {"libcheckpoint.so", OPTIONAL_FEATURE, profiler},
    {"libcufile*", OPTIONAL_FEATURE, "cuFile is called only for GPUDirect Storage"},
    {"libcudadevrt.a", OPTIONAL_FEATURE, "it is linked only into code that launches from the GPU"},
    {"_vllm_fa[23]_C.*", OPTIONAL_FEATURE, flash},
    {"_flashmla*_C.*", OPTIONAL_FEATURE, "vLLM calls FlashMLA only on the GPUs that it supports"},
    {"_C_flashattention*", OPTIONAL_FEATURE, flash},
    {"libbitsandbytes_cuda*", OPTIONAL_ALTERNATIVE, variant},
    {"*nvinfer_builder_resource_*", OPTIONAL_ALTERNATIVE, variant},
    {"libcuda.so*", OPTIONAL_DRIVER, driver},
    {"libcudadebugger.so*", OPTIONAL_DRIVER, driver},
    {"libnvcuvid.so*", OPTIONAL_DRIVER, driver},
    {"libnvoptix.so*", OPTIONAL_DRIVER, driver},
    {"libnvidia-*.so*", OPTIONAL_DRIVER, driver},
    {"lib*_nvidia.so*", OPTIONAL_DRIVER, driver},
};

const struct optional_library *optional_library_of(const char *file_name)
{
    for (size_t i = 0; i < sizeof optionals / sizeof *optionals; i++) {
        if (fnmatch(optionals[i].pattern, file_name, 0) == 0)
            return &optionals[i];
    }
    return NULL;
}

bool library_picks_kernels_by_gpu(const char *file_name)
{
    return string_matches_any(
        "libcublas* libcudnn* libcufft* libcusolver* libnvinfer* libcusparse* libcutensor*",
        file_name);
}
