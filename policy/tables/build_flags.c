#include "policy/tables/build_flags.h"

#include "base/files.h"

#include <fnmatch.h>
#include <string.h>

/* NVIDIA's closed libraries, as far as they hold device code. */
#define CLOSED_FILES                                                                            \
    "libcublas* libcudnn* libcufft* libcurand* libcusolver* libcusparse* libcutensor* libnpp* " \
    "libnvinfer* libnvjpeg* cublas*.dll cudnn*.dll cufft*.dll"

/* The first row that matches counts. From each project's build files and documentation. */
// clang-format off
static const struct build_flag build_flags[] = {
    {"", CLOSED_FILES, NOTATION_NONE, "", "", ""},
    {"", "libnccl*", NOTATION_GENCODE, " ", "make src.build NVCC_GENCODE=\"", "\""},
    {"flash[-_]attn", "flash_attn*", NOTATION_NUMBER, ";",
     "FLASH_ATTN_CUDA_ARCHS=\"", "\" FLASH_ATTENTION_FORCE_BUILD=TRUE"},
    {"bitsandbytes", "libbitsandbytes*", NOTATION_NUMBER, ";", "cmake -DCOMPUTE_CAPABILITY=\"", "\""},
    {"llama[-_.]cpp* ollama*", "*ggml* libllama*", NOTATION_NUMBER, ";",
     "cmake -DGGML_CUDA=ON -DCMAKE_CUDA_ARCHITECTURES=\"", "\""},
    {"*xgboost* *faiss* lightgbm", "*xgboost* *faiss*", NOTATION_NUMBER, ";",
     "cmake -DCMAKE_CUDA_ARCHITECTURES=\"", "\""},
    {"*onnxruntime*", "*onnxruntime*", NOTATION_NUMBER, ";",
     "--cmake_extra_defines CMAKE_CUDA_ARCHITECTURES=\"", "\""},
    {"jax*", "xla_cuda_plugin*", NOTATION_SM, ",",
     "--repo_env HERMETIC_CUDA_COMPUTE_CAPABILITIES=\"", "\""},
    {"*tensorflow* tf[-_]nightly*", "*tensorflow*", NOTATION_DOTTED, ",",
     "TF_CUDA_COMPUTE_CAPABILITIES=\"", "\""},
    {"*cupy*", "", NOTATION_GENERATE, ";", "CUPY_NVCC_GENERATE_CODE=\"", "\""},
    {"*opencv*", "*opencv*", NOTATION_DOTTED, " ", "cmake -DCUDA_ARCH_BIN=\"", "\""},
    {"*torch* vllm mmcv* xformers detectron2", "*torch_cuda* libtorch*", NOTATION_DOTTED, ";",
     "TORCH_CUDA_ARCH_LIST=\"", "\""},
};

static const struct build_flag hermetic_tensorflow =
    {"", "", NOTATION_SM, ",", "--repo_env HERMETIC_CUDA_COMPUTE_CAPABILITIES=\"", "\""};
static const struct build_flag plain_nvcc = {"", "", NOTATION_GENCODE, " ", "nvcc ", ""};

static const struct cuda_library suppliers[] = {
    {"libcudart.so.9.2",  "",                          "cudatoolkit=9.2"},
    {"libcudart.so.10.0", "",                          "cudatoolkit=10.0"},
    {"libcudart.so.10.1", "",                          "cudatoolkit=10.1"},
    {"libcudart.so.10.2", "",                          "cudatoolkit=10.2"},
    {"libcudart.so.11.0", "nvidia-cuda-runtime-cu11",  "cudatoolkit=11"},
    {"libcudart.so.12",   "nvidia-cuda-runtime-cu12",  "cuda-cudart=12"},
    {"libcudart.so.13",   "nvidia-cuda-runtime==13.*", "cuda-cudart=13"},
    {"libcublas.so.10.0", "",                          "cudatoolkit=10.0"},
    {"libcublas.so.11",   "nvidia-cublas-cu11",        "cudatoolkit=11"},
    {"libcublas.so.12",   "nvidia-cublas-cu12",        "libcublas=12"},
    {"libcublas.so.13",   "nvidia-cublas==13.*",       "libcublas=13"},
    {"libcublasLt.so.11", "nvidia-cublas-cu11",        "cudatoolkit=11"},
    {"libcublasLt.so.12", "nvidia-cublas-cu12",        "libcublas=12"},
    {"libcublasLt.so.13", "nvidia-cublas==13.*",       "libcublas=13"},
    {"libnvrtc.so.11.2",  "nvidia-cuda-nvrtc-cu11",    "cudatoolkit=11"},
    {"libnvrtc.so.12",    "nvidia-cuda-nvrtc-cu12",    "cuda-nvrtc=12"},
    {"libnvrtc.so.13",    "nvidia-cuda-nvrtc==13.*",   "cuda-nvrtc=13"},
    {"libcufft.so.11",    "nvidia-cufft-cu12",         "libcufft=11"},
    {"libcufft.so.12",    "nvidia-cufft==12.*",        "libcufft=12"},
    {"libcudnn.so.7",     "",                          "cudnn=7"},
    {"libcudnn.so.8",     "",                          "cudnn=8"},
    {"libcudnn.so.9",     "",                          "cudnn=9"},
    {"libnccl.so.2",      "",                          "nccl=2"},
};
// clang-format on

/* Not CUPTI, TensorRT or NVML, which frameworks try to load and do well without. */
static const char essential[] =
    "libcuda.so* libcudart.so* libcublas.so* libcublasLt.so* libcudnn*.so* libcufft.so* "
    "libcurand.so* libcusolver.so* libcusparse*.so* libnvrtc.so* libnvJitLink.so* libnccl.so*";

static bool matches(const char *patterns, const char *name)
{
    while (*patterns) {
        char pattern[32];
        size_t length = strcspn(patterns, " ");
        string_copy(pattern, sizeof pattern, patterns, length);
        if (fnmatch(pattern, name, FNM_CASEFOLD) == 0)
            return true;
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}

/* TensorFlow has built with a hermetic CUDA since 2.18. */
static const struct build_flag *for_version(const struct build_flag *build_flag,
                                            const struct package *package)
{
    bool hermetic = package && string_starts(build_flag->before, "TF_CUDA") &&
                    matches("2.1[89].* 2.[2-9][0-9].* [3-9].*", package->version);
    return hermetic ? &hermetic_tensorflow : build_flag;
}

const struct build_flag *build_flag_for(const struct package *package, const char *file,
                                        bool uses_torch)
{
    for (size_t i = 0; i < sizeof build_flags / sizeof *build_flags; i++) {
        if ((file && matches(build_flags[i].files, path_name(file))) ||
            (package && matches(build_flags[i].packages, package->name)))
            return for_version(&build_flags[i], package);
    }
    return uses_torch ? build_flag_for(NULL, "libtorch.so", false) : &plain_nvcc;
}

const struct cuda_library *cuda_library_of(const char *library)
{
    for (size_t i = 0; i < sizeof suppliers / sizeof *suppliers; i++) {
        if (strcmp(suppliers[i].library, library) == 0)
            return &suppliers[i];
    }
    return NULL;
}

bool cuda_library_is_essential(const char *library)
{
    return matches(essential, library);
}
