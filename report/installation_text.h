/* Describes the NVIDIA driver and the CUDA libraries as they are installed. */
#pragma once

#include "policy/diagnosis/remedy.h"

/* Adds whole rows for whatever the diagnosis knows about the installation. */
void describe_installation_rows(struct text *out, const struct diagnosis *diagnosis);

/* Adds whole rows for libcuda and the kernel module, and with `parts` for the JIT libraries. */
void describe_driver_rows(struct text *out, const struct driver *driver, bool parts);

/* Adds "/opt/lib/libcuda.so.1, through LD_LIBRARY_PATH entry /opt/lib". */
void describe_library(struct text *out, const struct library *library);

/* Returns "10.1" or "13.2", or just "13" since a soname ending in .13 or .11.0 tells no more. */
struct label runtime_label(unsigned version);

/* Adds "torch 2.8.0+cu128 (pip)". */
void describe_package(struct text *out, const struct package *package);
