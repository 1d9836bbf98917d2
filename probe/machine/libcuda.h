/* Asks an initialised libcuda about its GPUs. Nothing here initialises it or changes its state. */
#pragma once

#include "probe/machine/device.h"

#include <stddef.h>

/* The most GPUs that are looked at. */
#define DEVICE_LIMIT 64

/* How to find the driver's functions: dlsym and a handle will do. */
struct libcuda {
    void *(*symbol)(void *handle, const char *name);
    void *handle;
};

/* 0 if it does not say. This alone works before cuInit. */
unsigned libcuda_version(const struct libcuda *cuda);

/* 0 if the driver has not been initialised. */
size_t libcuda_device_count(const struct libcuda *cuda);

bool libcuda_device(const struct libcuda *cuda, size_t index, struct device *ret);

/* The ordinal of the calling thread's current GPU, or -1 if it has no context. */
int libcuda_current_device(const struct libcuda *cuda);

/* Whether modules are loaded when their code is first needed. */
bool libcuda_loads_lazily(const struct libcuda *cuda);
