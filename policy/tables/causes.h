/* Why a program's device code does not run. The names are part of the public contract. */
#pragma once

#include <stdbool.h>

enum cause {
    CAUSE_NONE,
    CAUSE_ARCH_SPECIFIC,
    CAUSE_DEVICE_TOO_OLD,
    CAUSE_DEVICE_TOO_NEW,
    CAUSE_ARCH_GAP,
    CAUSE_PTX_TOO_NEW,
    CAUSE_IMAGE_TOO_NEW,
    CAUSE_IMAGE_CORRUPT,
    CAUSE_KERNEL_MISSING,
    CAUSE_JIT_DISABLED,
    CAUSE_JIT_FORCED,
    CAUSE_JIT_MISSING,
    CAUSE_JIT_FAILED,
    CAUSE_DRIVER_MISSING,
    CAUSE_DRIVER_STUB,
    CAUSE_DRIVER_TOO_OLD,
    CAUSE_DRIVER_MISMATCH,
    CAUSE_RUNTIME_MISSING,
    CAUSE_UNEXPLAINED,
    CAUSE_COUNT,
};

/* NULL for CAUSE_NONE. */
const char *cause_name(enum cause cause);

/* Whether the fault lies in how CUDA is installed, whatever the device code is. */
static inline bool cause_is_installation(enum cause cause)
{
    return cause >= CAUSE_DRIVER_MISSING && cause <= CAUSE_RUNTIME_MISSING;
}

/* Whether no image was built for the device's architecture. */
static inline bool cause_is_arch(enum cause cause)
{
    return cause >= CAUSE_ARCH_SPECIFIC && cause <= CAUSE_ARCH_GAP;
}
