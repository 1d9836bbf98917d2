/*
 * The few CUDA types that the entry points need, so that no toolkit is needed to build.
 * tests/real/test_headers.py compiles the entry points against NVIDIA's own headers instead.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifndef KIMG_NVIDIA_HEADERS
/* The ABI passes these three 32-bit numbers as two words, and this form keeps them in registers. */
typedef struct {
    uint64_t x_and_y, z;
} dim3, uint3;

typedef uint64_t cuuint64_t;
typedef unsigned long long CUdeviceptr;
typedef int CUdevice;

/* These are enumerations, which are passed as ints. */
typedef int CUresult, CUjit_option, CUjitInputType, CUlibraryOption, CUfunction_attribute,
    CUfunc_cache, CUdriverProcAddressQueryResult;
typedef int cudaError_t, cudaMemcpyKind, cudaFuncAttribute, cudaFuncCache, cudaJitOption,
    cudaLibraryOption, cudaDriverEntryPointQueryResult;

/* These are handles. */
typedef void *CUmodule, *CUlibrary, *CUfunction, *CUkernel, *CUstream, *CUlinkState, *CUgraph,
    *CUgraphNode, *CUgraphExec, *CUoccupancyB2DSize;
typedef void *cudaStream_t, *cudaEvent_t, *cudaLibrary_t, *cudaKernel_t, *cudaFunction_t,
    *cudaGraph_t, *cudaGraphNode_t, *cudaGraphExec_t;

/* These are structures that the entry points only take pointers to. */
typedef void CUlaunchConfig, CUDA_LAUNCH_PARAMS, CUDA_KERNEL_NODE_PARAMS_v1,
    CUDA_KERNEL_NODE_PARAMS_v2, CUgraphNodeParams, CUgraphEdgeData;
typedef void cudaLaunchConfig_t, cudaLaunchParams, cudaKernelNodeParams, cudaGraphNodeParams,
    cudaGraphEdgeData, cudaFuncAttributes, textureReference, surfaceReference;
#endif

/* These are the offsets and values inside those types that the shim relies on. */
enum {
    NODE_FUNCTION_OFFSET = 0, /* in every kernel node and launch parameter structure */
    NODE_KERNEL_OFFSET = 56,  /* CUDA_KERNEL_NODE_PARAMS_v2.kern, used if the function is NULL */
    NODE_TYPE_KERNEL = 0,     /* CUgraphNodeParams.type */
    NODE_UNION_OFFSET = 16,
    ATTRIBUTES_PTX_VERSION_OFFSET = 32, /* cudaFuncAttributes.ptxVersion */
    ATTRIBUTE_PTX_VERSION = 5,
    JIT_ERROR_LOG = 5,
    JIT_ERROR_LOG_SIZE = 6,
    JIT_TARGET = 9,
    JIT_INPUT_CUBIN = 0,
    JIT_INPUT_PTX = 1,
    JIT_INPUT_FATBINARY = 2,
};
