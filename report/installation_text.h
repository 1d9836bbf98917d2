/* The driver and the CUDA libraries: what is wrong with them, the facts, and how to mend them. */
#pragma once

#include "base/text.h"
#include "policy/diagnosis/remedy.h"

/* The summary of a diagnosis for which cause_is_installation holds. */
void describe_installation(struct text *out, const struct diagnosis *diagnosis);

/* Whole rows, for whatever the diagnosis knows of the installation. */
void describe_installation_rows(struct text *out, const struct diagnosis *diagnosis);

/* Whole rows: libcuda and the kernel module; and with `parts`, the JIT libraries. */
void describe_driver_rows(struct text *out, const struct driver *driver, bool parts);

/* "/opt/lib/libcuda.so.1, through LD_LIBRARY_PATH entry /opt/lib" */
void describe_library(struct text *out, const struct library *library);

/* "10.1", "13.2"; or "13", since a name that ends in .13 or .11.0 gives only the major release. */
void describe_runtime_version(struct text *out, unsigned version);

/* "a driver for CUDA 12.4 (550.54.14) or later" */
void describe_driver_for(struct text *out, unsigned cuda);

/* The remedies from REMEDY_NEWER_DRIVER on. */
void describe_installation_remedy(struct text *out, const struct diagnosis *diagnosis,
                                  const struct remedy *remedy);
