/* Faults of the installation, as opposed to the images: the driver and the CUDA libraries. */
#pragma once

#include <stdbool.h>

/* An outermost call returned an ERROR_OF_INSTALLATION. `function` is the real one. */
void installation_call_failed(const char *call, int code, bool from_runtime, const void *function);

/* Sees every message that dlerror returns. */
void installation_saw_dlerror(const char *message);
