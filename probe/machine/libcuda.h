/* These functions ask libcuda about its GPUs. They neither initialise it nor change its state. */
#pragma once

#include "probe/machine/device.h"

#include <stddef.h>

/* GPUs beyond this number are ignored. */
#define DEVICE_LIMIT 64

/* The caller says how to find the driver's functions, for example with dlsym and a handle. */
struct libcuda {
    void *(*symbol)(void *handle, const char *name);
    void *handle;
};

/* Returns the driver's CUDA version, or 0. Only this function works before cuInit. */
unsigned libcuda_version(const struct libcuda *cuda);

/* Returns 0 if the driver has not been initialised. */
size_t libcuda_device_count(const struct libcuda *cuda);

bool libcuda_device(const struct libcuda *cuda, size_t index, struct device *ret);

/* Returns the ordinal of the calling thread's current GPU, or -1 if it has no context. */
int libcuda_current_device(const struct libcuda *cuda);

/* Returns true if the driver loads a module only when its code is first needed. */
bool libcuda_loads_lazily(const struct libcuda *cuda);
