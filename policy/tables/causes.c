#include "policy/tables/causes.h"

#include <stddef.h>

static const char names[CAUSE_COUNT][16] = {
    [CAUSE_ARCH_SPECIFIC] = "arch-specific",     [CAUSE_DEVICE_TOO_OLD] = "device-too-old",
    [CAUSE_DEVICE_TOO_NEW] = "device-too-new",   [CAUSE_ARCH_GAP] = "arch-gap",
    [CAUSE_PTX_TOO_NEW] = "ptx-too-new",         [CAUSE_IMAGE_TOO_NEW] = "image-too-new",
    [CAUSE_IMAGE_CORRUPT] = "image-corrupt",     [CAUSE_KERNEL_MISSING] = "kernel-missing",
    [CAUSE_JIT_DISABLED] = "jit-disabled",       [CAUSE_JIT_FORCED] = "jit-forced",
    [CAUSE_JIT_MISSING] = "jit-missing",         [CAUSE_JIT_FAILED] = "jit-failed",
    [CAUSE_DRIVER_MISSING] = "driver-missing",   [CAUSE_DRIVER_STUB] = "driver-stub",
    [CAUSE_DRIVER_TOO_OLD] = "driver-too-old",   [CAUSE_DRIVER_MISMATCH] = "driver-mismatch",
    [CAUSE_RUNTIME_MISSING] = "runtime-missing", [CAUSE_UNEXPLAINED] = "unexplained",
};

const char *cause_name(enum cause cause)
{
    return cause == CAUSE_NONE ? NULL : names[cause];
}
